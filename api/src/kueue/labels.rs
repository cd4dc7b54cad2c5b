//! Kueue's labels and annotations on a wrapper: what they say, and how they may change.

use super::key::*;
use crate::{
    metadata::Metadata,
    names::{LONGEST_LABEL, is_dns_subdomain},
    problem::{Problem, Quoted},
};

/// The LocalQueue that a wrapper names.
pub fn queue_name(wrapper: &Metadata) -> Option<&str> {
    wrapper.label(QUEUE).filter(|name| !name.is_empty())
}

/// The Workload that someone else made for a wrapper.
pub fn prebuilt_workload(wrapper: &Metadata) -> Option<&str> {
    [wrapper.annotation(PREBUILT_WORKLOAD), wrapper.label(PREBUILT_WORKLOAD)]
        .into_iter()
        .flatten()
        .find(|name| !name.is_empty())
}

/// How long a wrapper may run, if it has a valid limit.
pub fn max_execution_seconds(wrapper: &Metadata) -> Option<i32> {
    wrapper.label(MAX_EXECUTION_TIME)?.parse().ok().filter(|seconds| *seconds > 0)
}

/// The circumstances of an update.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// The metadata before it.
    pub old: &'a Metadata,
    /// `spec.suspend` before it.
    pub was_suspended: bool,
    /// `spec.suspend` after it.
    pub is_suspended: bool,
    /// Whether a new wrapper would be given a queue.
    pub has_default_queue: bool,
}

/// What Kueue's rules refuse in a new wrapper or, with `change`, in what an update changes.
pub fn check_labels(new: &Metadata, change: Option<Change<'_>>) -> Vec<Problem> {
    let blank = Metadata::default();
    let old = change.map_or(&blank, |change| change.old);
    let is_running = change.is_some_and(|change| !change.is_suspended);
    let label_changed = |key| old.label(key) != new.label(key);
    let mut problems = Vec::new();
    let mut label_rule =
        |broken: bool, key, why: &str| problems.extend(broken.then(|| Problem::label(key, why)));
    let (a_name, fixed) = (
        "must be lower-case letters, digits, '-' and '.'",
        "cannot be changed while the AppWrapper is not suspended",
    );

    if queue_name(old) != queue_name(new) {
        label_rule(queue_name(new).is_some_and(|name| !is_dns_subdomain(name)), QUEUE, a_name);
        label_rule(is_running, QUEUE, fixed);
        let leaves_default =
            queue_name(new).is_none() && change.is_some_and(|change| change.has_default_queue);
        label_rule(leaves_default, QUEUE, "cannot be removed where there is a default queue");
    }
    if prebuilt_workload(old) != prebuilt_workload(new) {
        label_rule(
            prebuilt_workload(new).is_some_and(|name| !is_dns_subdomain(name)),
            PREBUILT_WORKLOAD,
            a_name,
        );
        label_rule(is_running, PREBUILT_WORKLOAD, fixed);
    }
    if label_changed(MAX_EXECUTION_TIME) {
        let malformed = new.label(MAX_EXECUTION_TIME).is_some() && max_execution_seconds(new).is_none();
        label_rule(malformed, MAX_EXECUTION_TIME, "must be a whole number of seconds above 0");
        label_rule(
            is_running || change.is_some_and(|change| !change.was_suspended),
            MAX_EXECUTION_TIME,
            fixed,
        );
    }
    if label_changed(PRIORITY_CLASS) {
        label_rule(
            new.label(PRIORITY_CLASS).is_none_or(str::is_empty) && change.is_some(),
            PRIORITY_CLASS,
            "cannot be removed",
        );
        label_rule(
            is_running && old.label(PRIORITY_CLASS).is_none(),
            PRIORITY_CLASS,
            "can be added only while suspended",
        );
    }
    if [old, new].map(|of| of.annotation(ELASTIC_JOB) == Some("true")) == [false, true] {
        problems.push(Problem::annotation(ELASTIC_JOB, "an AppWrapper cannot be elastic"));
    } else if change.is_some()
        && old.annotation(ELASTIC_JOB) == Some("true")
        && new.annotation(ELASTIC_JOB) != Some("true")
    {
        problems.push(Problem::annotation(ELASTIC_JOB, "cannot be changed"));
    }
    if old.annotation(ADMISSION_GATED_BY) != new.annotation(ADMISSION_GATED_BY) {
        problems.extend(
            check_gates(&gates(new), change.map(|_| gates(old)))
                .map(|why| Problem::annotation(ADMISSION_GATED_BY, why)),
        );
    }
    problems
}

/// Who must let a wrapper through before Kueue considers it.
pub fn gates(wrapper: &Metadata) -> Vec<&str> {
    let listed = wrapper.annotation(ADMISSION_GATED_BY).filter(|list| !list.is_empty());
    listed.into_iter().flat_map(|list| list.split(',')).map(str::trim).collect()
}

fn check_gates(gates: &[&str], before: Option<Vec<&str>>) -> Option<String> {
    let mut seen = std::collections::HashSet::new();
    let before: Option<std::collections::HashSet<_>> = before.map(|gates| gates.into_iter().collect());
    gates.iter().find_map(|gate| {
        let is_path = gate.split_once('/').is_some_and(|(domain, path)| {
            is_dns_subdomain(domain)
                && !path.is_empty()
                && path.chars().all(|c| c.is_ascii_alphanumeric() || "/-._~%!$&'()*+;=:".contains(c))
        });
        let why = if before.as_ref().is_some_and(|before| !before.contains(gate)) {
            "cannot be added after creation"
        } else if !is_path || gate.len() > LONGEST_LABEL {
            "must be a path under a domain, such as example.com/gate, of up to 63 characters"
        } else if !seen.insert(gate) {
            "is listed twice"
        } else {
            return None;
        };
        Some(format!("{} {why}", Quoted(gate)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn metadata(key: &str, value: Option<&str>) -> Metadata {
        let entries = value.map(|value| (key.to_owned(), value.to_owned())).into_iter().collect();
        match key {
            ADMISSION_GATED_BY | ELASTIC_JOB => Metadata { annotations: entries, ..Metadata::default() },
            _ => Metadata { labels: entries, ..Metadata::default() },
        }
    }

    #[test]
    fn values_on_create() {
        let cases = [
            (QUEUE, "team.a", true),
            (QUEUE, "Team_A", false),
            (PREBUILT_WORKLOAD, "Mine", false),
            (MAX_EXECUTION_TIME, "60", true),
            (MAX_EXECUTION_TIME, "0", false),
            (MAX_EXECUTION_TIME, "1h", false),
            (PRIORITY_CLASS, "high", true),
            (ELASTIC_JOB, "true", false),
            (ELASTIC_JOB, "false", true),
            (ADMISSION_GATED_BY, "a.io/x, b.io/y", true),
            (ADMISSION_GATED_BY, "a.io/x,a.io/x", false),
            (ADMISSION_GATED_BY, "gate", false),
        ];
        for (key, value, valid) in cases {
            assert_eq!(check_labels(&metadata(key, Some(value)), None).is_empty(), valid, "{key}={value}");
        }
    }

    #[test]
    fn changes_while_suspended_and_while_running() {
        let cases = [
            (QUEUE, Some("a"), Some("b"), [true, false]),
            (QUEUE, Some("a"), None, [false, false]),
            (QUEUE, Some("Odd_One"), Some("Odd_One"), [true, true]),
            (PREBUILT_WORKLOAD, None, Some("w"), [true, false]),
            (MAX_EXECUTION_TIME, Some("1"), Some("2"), [true, false]),
            (PRIORITY_CLASS, None, Some("high"), [true, false]),
            (PRIORITY_CLASS, Some("low"), Some("high"), [true, true]),
            (PRIORITY_CLASS, Some("low"), None, [false, false]),
            (ELASTIC_JOB, Some("true"), None, [false, false]),
            (ADMISSION_GATED_BY, Some("a.io/x,b.io/y"), Some("b.io/y"), [true, true]),
            (ADMISSION_GATED_BY, Some("a.io/x"), Some("b.io/y"), [false, false]),
        ];
        for (key, old, new, expected) in cases {
            let old = metadata(key, old);
            let allowed = [true, false].map(|suspended| {
                let change = Change {
                    old: &old,
                    was_suspended: suspended,
                    is_suspended: suspended,
                    has_default_queue: true,
                };
                check_labels(&metadata(key, new), Some(change)).is_empty()
            });
            assert_eq!(allowed, expected, "{key}: {new:?}");
        }
    }
}
