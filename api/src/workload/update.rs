//! What an update to a wrapper may change.

use super::{PodSet, Spec, label};
use crate::metadata::Metadata;
use crate::problem::Problem;

const FIXED: &str = "cannot be changed after creation";

/// The fixed labels that an update changes.
pub fn check_changed_metadata(old: &Metadata, new: &Metadata) -> Vec<Problem> {
    let changed = |key: &&str| old.label(key).unwrap_or_default() != new.label(key).unwrap_or_default();
    [label::USER, label::USER_ID].into_iter().filter(changed).map(|key| Problem::label(key, FIXED)).collect()
}

/// The fixed fields of the spec that an update changes.
pub fn check_changed_spec(old: &Spec, new: &Spec) -> Vec<Problem> {
    let mut changed = Vec::new();
    if old.managed_by != new.managed_by {
        changed.push("spec.managedBy".to_owned());
    }
    if old.components.len() != new.components.len() {
        changed.push("spec.components".to_owned());
    } else {
        for (index, (old, new)) in old.components.iter().zip(&new.components).enumerate() {
            if old.template != new.template {
                changed.push(format!("spec.components[{index}].template"));
            }
            if !old.pod_sets.iter().map(shape).eq(new.pod_sets.iter().map(shape)) {
                changed.push(format!("spec.components[{index}].podSets"));
            }
        }
    }
    changed.into_iter().map(|field| Problem::new(field, FIXED)).collect()
}

fn shape(set: &PodSet) -> (&str, i64) {
    (&set.path, set.count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_of_meaning_is_refused() {
        let spec = |text: &str| serde_json::from_str::<Spec>(text).unwrap();
        let old = spec(r#"{"components": [{"template": {"a": 1, "b": "<"}, "podSets": [{"path": "p"}]}]}"#);
        let cases: [(&str, &[&str]); 4] = [
            (
                r#"{"suspend": true, "components": [{"template": {"b":"\u003c","a":1}, "podSetInfos": [{}],
                    "podSets": [{"path": "p", "replicas": 1, "annotations": {"k": "v"}}]}]}"#,
                &[],
            ),
            (r#"{"components": []}"#, &["spec.components"]),
            (
                r#"{"components": [{"template": {"a": 2, "b": "<"}, "podSets": [{"path": "p", "replicas": 2}]}]}"#,
                &["spec.components[0].template", "spec.components[0].podSets"],
            ),
            (
                r#"{"managedBy": "x", "components": [{"template": {"a": 1, "b": "<"}}]}"#,
                &["spec.managedBy", "spec.components[0].podSets"],
            ),
        ];
        for (new, expected) in cases {
            let fields: Vec<_> =
                check_changed_spec(&old, &spec(new)).into_iter().map(|problem| problem.field).collect();
            assert_eq!(fields, expected, "{new}");
        }
    }
}
