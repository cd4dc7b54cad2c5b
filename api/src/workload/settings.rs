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
    /// The wait between a fault and the next attempt.
    pub retry_pause: Duration,
    /// How many faults are retried.
    pub retry_limit: i64,
    /// How long a deletion may take before it is forced.
    pub forceful_deletion_grace: Duration,
    /// How long a failed wrapper keeps its resources and quota.
    pub deletion_on_failure_grace: Duration,
    /// How long a wrapper that succeeded keeps its resources.
    pub success_ttl: Duration,
    terminal_exit_codes: ExitCodes,
    retryable_exit_codes: ExitCodes,
}

enum Field {
    Period(fn(&mut Settings) -> &mut Duration),
    SuccessTtl,
    RetryLimit,
    Codes(fn(&mut Settings) -> &mut ExitCodes),
}

const ANNOTATIONS: [(&str, Field); 10] = [
    ("admissionGracePeriodDuration", Field::Period(|s| &mut s.admission_grace)),
    ("warmupGracePeriodDuration", Field::Period(|s| &mut s.warmup_grace)),
    ("failureGracePeriodDuration", Field::Period(|s| &mut s.failure_grace)),
    ("retryPausePeriodDuration", Field::Period(|s| &mut s.retry_pause)),
    ("forcefulDeletionGracePeriodDuration", Field::Period(|s| &mut s.forceful_deletion_grace)),
    ("deletionOnFailureGracePeriodDuration", Field::Period(|s| &mut s.deletion_on_failure_grace)),
    ("successTTLDuration", Field::SuccessTtl),
    ("retryLimit", Field::RetryLimit),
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
        match ANNOTATIONS.iter().find(|(known, _)| *known == name).map(|(_, field)| field) {
            Some(Field::Period(field)) => capped(field(self), defaults.grace_period_ceiling.0),
            Some(Field::SuccessTtl) => capped(&mut self.success_ttl, defaults.success_ttl_ceiling.0),
            Some(Field::RetryLimit) => {
                let limit = value.trim().parse::<i32>().ok().filter(|limit| *limit >= 0);
                self.retry_limit =
                    limit.ok_or_else(|| format!("{} is not a count, such as \"3\"", Quoted(value)))?.into();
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
