//! A wrapper's fault-tolerance settings: its annotations over the configured defaults.

use std::{ops::RangeInclusive, str::FromStr, time::Duration};

use super::ANNOTATION_PREFIX;
use crate::{
    StringMap,
    config::FaultTolerance,
    duration::{self, Shown},
    problem::{Findings, Problem, Quoted, nearest},
};

/// The settings in force for one wrapper.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// How long after deployment all pods must exist.
    pub admission_grace: Duration,
    /// How long after deployment all pods must run.
    pub warmup_grace: Duration,
    /// How long a component's own controller gets to mend a failure.
    pub failure_grace: Duration,
    /// The wait before the first retry, and after a disruption.
    pub retry_pause: Duration,
    /// How many faults are retried.
    pub retry_limit: i64,
    /// How long a deletion may take before it is forced.
    pub forceful_deletion_grace: Duration,
    /// How long a failed wrapper keeps its resources and quota.
    pub deletion_on_failure_grace: Duration,
    /// How long a wrapper that succeeded keeps its resources.
    pub success_ttl: Duration,
    /// How many disruptions are retried, apart from the faults.
    pub disruption_limit: i64,
    /// Whether one member's restart or replacement restarts them all.
    pub restart_whole_gang: bool,
    /// Whether an attempt prefers to stay off the node on which the last one first failed.
    pub avoid_failed_node: bool,
    /// How long the wrapper may hold quota at a stretch.
    pub active_deadline: Option<Duration>,
    /// How long after its end the wrapper deletes itself.
    pub ttl_after_finished: Option<Duration>,
    retry_pause_factor: f64,
    retry_pause_cap: Duration,
    terminal_exit_codes: ExitCodes,
    retryable_exit_codes: ExitCodes,
}

/// The settings that are periods, each by the name of its annotation.
#[expect(missing_docs, reason = "the fields of Settings say what they are")]
pub mod period {
    pub const ADMISSION_GRACE: &str = "admissionGracePeriodDuration";
    pub const WARMUP_GRACE: &str = "warmupGracePeriodDuration";
    pub const FAILURE_GRACE: &str = "failureGracePeriodDuration";
    pub const RETRY_PAUSE: &str = "retryPausePeriodDuration";
    pub const FORCEFUL_DELETION: &str = "forcefulDeletionGracePeriodDuration";
    pub const DELETION_ON_FAILURE: &str = "deletionOnFailureGracePeriodDuration";
    pub const SUCCESS_TTL: &str = "successTTLDuration";
    pub const ACTIVE_DEADLINE: &str = "activeDeadlineDuration";
    pub const TTL_AFTER_FINISHED: &str = "ttlAfterFinishedDuration";
}

enum Field {
    Period(fn(&mut Settings) -> &mut Duration),
    SuccessTtl,
    Deadline,
    TtlAfterFinished,
    Factor,
    Limit(fn(&mut Settings) -> &mut i64),
    Switch(fn(&mut Settings) -> &mut bool),
    Codes(fn(&mut Settings) -> &mut ExitCodes),
}

const ANNOTATIONS: [(&str, Field); 17] = [
    (period::ADMISSION_GRACE, Field::Period(|s| &mut s.admission_grace)),
    (period::WARMUP_GRACE, Field::Period(|s| &mut s.warmup_grace)),
    (period::FAILURE_GRACE, Field::Period(|s| &mut s.failure_grace)),
    (period::RETRY_PAUSE, Field::Period(|s| &mut s.retry_pause)),
    (period::FORCEFUL_DELETION, Field::Period(|s| &mut s.forceful_deletion_grace)),
    (period::DELETION_ON_FAILURE, Field::Period(|s| &mut s.deletion_on_failure_grace)),
    (period::SUCCESS_TTL, Field::SuccessTtl),
    ("retryLimit", Field::Limit(|s| &mut s.retry_limit)),
    ("retryPauseFactor", Field::Factor),
    ("retryPauseCap", Field::Period(|s| &mut s.retry_pause_cap)),
    ("disruptionLimit", Field::Limit(|s| &mut s.disruption_limit)),
    ("restartWholeGang", Field::Switch(|s| &mut s.restart_whole_gang)),
    ("avoidFailedNode", Field::Switch(|s| &mut s.avoid_failed_node)),
    (period::ACTIVE_DEADLINE, Field::Deadline),
    (period::TTL_AFTER_FINISHED, Field::TtlAfterFinished),
    ("terminalExitCodes", Field::Codes(|s| &mut s.terminal_exit_codes)),
    ("retryableExitCodes", Field::Codes(|s| &mut s.retryable_exit_codes)),
];

impl Settings {
    /// The settings of a wrapper with these annotations. A malformed one keeps its default and is a
    /// problem; an unknown or capped one is a warning.
    pub fn resolve<'a>(
        annotations: impl IntoIterator<Item = (&'a String, &'a String)>,
        defaults: &FaultTolerance,
    ) -> (Self, Findings) {
        let ceiling = defaults.grace_period_ceiling.0;
        let mut settings = Self {
            admission_grace: defaults.admission_grace_period.0.min(ceiling),
            warmup_grace: defaults.warmup_grace_period.0.min(ceiling),
            failure_grace: defaults.failure_grace_period.0.min(ceiling),
            retry_pause: defaults.reset_pause.0.min(ceiling),
            retry_limit: defaults.retry_limit.into(),
            forceful_deletion_grace: defaults.deletion_grace_period.0.min(ceiling),
            deletion_on_failure_grace: Duration::ZERO,
            success_ttl: defaults.success_ttl_ceiling.0,
            disruption_limit: defaults.disruption_limit.into(),
            restart_whole_gang: defaults.restart_whole_gang,
            avoid_failed_node: defaults.avoid_failed_node,
            active_deadline: defaults.active_deadline.map(|period| period.0),
            ttl_after_finished: defaults.ttl_after_finished.map(|period| period.0),
            retry_pause_factor: defaults.reset_pause_factor,
            retry_pause_cap: defaults.reset_pause_cap.0.min(ceiling),
            terminal_exit_codes: ExitCodes::default(),
            retryable_exit_codes: ExitCodes::default(),
        };
        let mut findings = Findings::default();
        for (key, value) in annotations {
            let Some(name) = key.strip_prefix(ANNOTATION_PREFIX) else { continue };
            match settings.set(name, value, defaults) {
                Ok(warning) => {
                    findings.warnings.extend(warning.map(|warning| Problem::annotation(key, warning)))
                }
                Err(why) => findings.problems.push(Problem::annotation(key, why)),
            }
        }
        (settings, findings)
    }

    /// The wait before the retry with this number, counted from 1. The cap never shortens the first.
    pub fn pause_before_retry(&self, retry: i64) -> Duration {
        let growth =
            self.retry_pause_factor.powi(retry.saturating_sub(1).clamp(0, 1000) as i32).min(f64::MAX);
        let grown =
            Duration::try_from_secs_f64(self.retry_pause.as_secs_f64() * growth).unwrap_or(Duration::MAX);
        grown.min(self.retry_pause_cap).max(self.retry_pause)
    }

    /// Whether a container that ends with this code rules out a retry.
    pub fn is_terminal(&self, exit_code: i32) -> bool {
        let retryable = &self.retryable_exit_codes;
        let not_retryable = !retryable.0.is_empty() && !retryable.contains(exit_code);
        exit_code != 0 && (not_retryable || self.terminal_exit_codes.contains(exit_code))
    }

    /// Returns a warning, if there is one.
    fn set(&mut self, name: &str, value: &str, defaults: &FaultTolerance) -> Result<Option<String>, String> {
        let capped = |field: &mut Duration, ceiling: Duration| {
            let asked = duration::parse(value)?;
            *field = asked.min(ceiling);
            Ok((asked > ceiling)
                .then(|| format!("is above this cluster's ceiling, so {} applies", Shown(ceiling))))
        };
        let wrong = |what: &str| format!("{} is not {what}", Quoted(value));
        match ANNOTATIONS.iter().find(|(known, _)| *known == name).map(|(_, field)| field) {
            Some(Field::Period(field)) => capped(field(self), defaults.grace_period_ceiling.0),
            Some(Field::SuccessTtl) => capped(&mut self.success_ttl, defaults.success_ttl_ceiling.0),
            Some(Field::Limit(field)) => {
                let limit = value.trim().parse::<i32>().ok().filter(|limit| *limit >= 0);
                *field(self) = limit.ok_or_else(|| wrong("a count, such as \"3\""))?.into();
                Ok(None)
            }
            Some(Field::Switch(field)) => {
                *field(self) =
                    serde_saphyr::from_str(value.trim()).map_err(|_| wrong("\"true\" or \"false\""))?;
                Ok(None)
            }
            Some(Field::Factor) => {
                let factor =
                    value.trim().parse::<f64>().ok().filter(|factor| factor.is_finite() && *factor >= 1.0);
                self.retry_pause_factor = factor.ok_or_else(|| wrong("a number from 1 up, such as \"2\""))?;
                Ok(None)
            }
            Some(Field::Deadline) => {
                let deadline = Some(duration::parse(value)?).filter(|deadline| !deadline.is_zero());
                self.active_deadline = Some(deadline.ok_or_else(|| wrong("above zero"))?);
                Ok(None)
            }
            Some(Field::TtlAfterFinished) => {
                self.ttl_after_finished = Some(duration::parse(value)?);
                Ok(None)
            }
            Some(Field::Codes(field)) => value.parse().map(|codes| *field(self) = codes).map(|()| None),
            None => {
                let nearest = nearest(name, ANNOTATIONS.iter().map(|(known, _)| *known)).unwrap_or_default();
                Ok(Some(format!("is unknown and has no effect; the nearest setting is {nearest}")))
            }
        }
    }
}

/// Checks the settings that are in `new` and were not the same in `old`.
pub fn check_annotations(old: &StringMap, new: &StringMap, defaults: &FaultTolerance) -> Findings {
    Settings::resolve(new.iter().filter(|&(key, value)| old.get(key) != Some(value)), defaults).1
}

/// Exit codes and ranges of them, such as `3, 10, 128-255`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExitCodes(Vec<RangeInclusive<i32>>);

impl ExitCodes {
    fn contains(&self, code: i32) -> bool {
        self.0.iter().any(|range| range.contains(&code))
    }
}

impl FromStr for ExitCodes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |word: &str| {
            // A leading minus is a sign: Windows has negative codes.
            let (first, last) =
                word.split_once('-').filter(|(first, _)| !first.is_empty()).unwrap_or((word, word));
            let range = first.parse().ok().zip(last.parse().ok()).map(|(first, last)| first..=last);
            range.filter(|range| !range.is_empty()).ok_or_else(|| {
                format!(
                    "{} is not an exit code or a range of them; write a list such as \"3, 10, 128-255\"",
                    Quoted(word)
                )
            })
        };
        let list = text.trim();
        let list = list.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(list);
        let words =
            list.split(|c: char| c == ',' || c == ';' || c.is_whitespace()).filter(|word| !word.is_empty());
        words.map(range).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn resolved(annotations: &[(&str, &str)]) -> (Settings, Findings) {
        let annotations: StringMap = annotations
            .iter()
            .map(|(name, value)| (format!("{ANNOTATION_PREFIX}{name}"), (*value).to_owned()))
            .collect();
        Settings::resolve(&annotations, &FaultTolerance::default())
    }

    #[test]
    fn each_annotation_sets_its_own_setting_up_to_the_ceiling() {
        type Read = fn(&Settings) -> Duration;
        let cases: [(&str, Read, u64, u64); 7] = [
            ("admissionGracePeriodDuration", |s| s.admission_grace, 60, 24),
            ("warmupGracePeriodDuration", |s| s.warmup_grace, 300, 24),
            ("failureGracePeriodDuration", |s| s.failure_grace, 60, 24),
            ("retryPausePeriodDuration", |s| s.retry_pause, 90, 24),
            ("forcefulDeletionGracePeriodDuration", |s| s.forceful_deletion_grace, 600, 24),
            ("deletionOnFailureGracePeriodDuration", |s| s.deletion_on_failure_grace, 0, 24),
            ("successTTLDuration", |s| s.success_ttl, 168 * 3600, 168),
        ];
        for (name, read, default_seconds, ceiling_hours) in cases {
            let outcome = |value| {
                let (settings, findings) = resolved(&[(name, value)]);
                (read(&settings).as_secs(), findings.problems.len(), findings.warnings.len())
            };
            assert_eq!(outcome("7s"), (7, 0, 0), "{name}");
            assert_eq!(outcome("1000h"), (ceiling_hours * 3600, 0, 1), "{name}");
            assert_eq!(outcome("soon"), (default_seconds, 1, 0), "{name}");
        }
    }

    #[test]
    fn the_retry_limit_is_a_count() {
        for (value, limit, problems) in
            [(" 0 ", 0, 0), ("10", 10, 0), ("-1", 3, 1), ("4294967297", 3, 1), ("three", 3, 1)]
        {
            let (settings, findings) = resolved(&[("retryLimit", value)]);
            assert_eq!((settings.retry_limit, findings.problems.len()), (limit, problems), "{value}");
        }
    }

    #[test]
    fn the_pause_grows_by_its_factor_up_to_its_cap() {
        let cases = [
            ("90s", "1", [90, 90, 90, 90]),
            ("90s", "2", [90, 180, 360, 3600]),
            ("2h", "2", [7200; 4]),
            ("0s", "1e300", [0; 4]),
        ];
        for (pause, factor, expected) in cases {
            let (settings, _) =
                resolved(&[("retryPausePeriodDuration", pause), ("retryPauseFactor", factor)]);
            assert_eq!(
                [1, 2, 3, i64::MAX].map(|retry| settings.pause_before_retry(retry).as_secs()),
                expected
            );
        }
    }

    #[test]
    fn malformed_switches_factors_and_deadlines_are_problems() {
        let cases = [
            ("restartWholeGang", "True", "maybe"),
            ("avoidFailedNode", "no", ""),
            ("retryPauseFactor", "1.5", "0.5"),
            ("retryPauseFactor", " 2", "NaN"),
            ("disruptionLimit", "0", "-1"),
            ("activeDeadlineDuration", "30d", "0s"),
            ("ttlAfterFinishedDuration", "0s", "3600"),
        ];
        for (name, sound, malformed) in cases {
            let (settings, findings) = resolved(&[(name, sound)]);
            assert!(settings != resolved(&[]).0 && findings == Findings::default(), "{name}={sound}");
            assert_eq!(resolved(&[(name, malformed)]).1.problems.len(), 1, "{name}={malformed}");
        }
    }

    #[test]
    fn exit_codes_decide_what_is_terminal() {
        type Case = (&'static [(&'static str, &'static str)], &'static [i32]);
        let cases: [Case; 7] = [
            (&[], &[]),
            (&[("terminalExitCodes", "3, 10")], &[3, 10]),
            (&[("terminalExitCodes", "[3 10,]")], &[3, 10]),
            (&[("terminalExitCodes", "0;10-137")], &[10, 137]),
            (&[("retryableExitCodes", "1,137")], &[3, 10]),
            (&[("retryableExitCodes", "")], &[]),
            (&[("retryableExitCodes", "1,3"), ("terminalExitCodes", "3")], &[3, 10, 137]),
        ];
        for (annotations, expected) in cases {
            let (settings, findings) = resolved(annotations);
            let terminal: Vec<_> =
                [0, 1, 3, 10, 137].into_iter().filter(|code| settings.is_terminal(*code)).collect();
            assert_eq!((&terminal[..], findings), (expected, Findings::default()), "{annotations:?}");
        }
        for text in ["3, ten", "10-3", "1 - 5", "3.5", "4294967296"] {
            assert!(text.parse::<ExitCodes>().is_err(), "{text}");
        }
    }

    #[test]
    fn an_unknown_annotation_is_told_its_nearest() {
        let cases = [
            ("delectionOnFailureGracePeriodDuration", "deletionOnFailureGracePeriodDuration"),
            ("resetPauseDuration", "retryPausePeriodDuration"),
            ("retrylimit", "retryLimit"),
        ];
        for (typed, meant) in cases {
            let warnings = resolved(&[(typed, "1")]).1.warnings;
            assert!(warnings[0].message.ends_with(meant), "{warnings:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn no_listed_code_is_lost(codes in prop::collection::vec((any::<i32>(), "[,; \t\n]{1,3}"), 0..8)) {
            let text: String = codes.iter().map(|(code, gap)| format!("{code}{gap}")).collect();
            prop_assert_eq!(text.parse(), Ok(ExitCodes(codes.iter().map(|(code, _)| *code..=*code).collect())));
        }

        #[test]
        fn any_text_gives_sound_ranges_or_is_refused(text in r"[-+,; \[\]0-9é]{0,24}") {
            prop_assert!(text.parse::<ExitCodes>().map_or(true, |codes| codes.0.iter().all(|range| !range.is_empty())));
        }
    }
}
