//! Paths into a manifest: `.field` and `[index]` steps.

use std::{fmt, str::FromStr};

use serde::Deserialize;
use serde_json::Value;

use crate::problem::Quoted;

/// The word with which a pod set's path names the whole manifest.
const ROOT: &str = "template";

/// A way from one JSON value to another inside it. The empty path is the value itself.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Path(Vec<Step>);

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Field(String),
    Index(usize),
}

impl Path {
    /// Reads the path of a pod set, such as `template.spec.tasks[0].template`.
    pub fn of_pod_set(text: &str) -> Result<Self, String> {
        let steps = text.strip_prefix(ROOT).and_then(|steps| steps.parse().ok());
        steps.ok_or_else(|| {
            format!("{} is not a path such as \"template.spec.tasks[0].template\"", Quoted(text))
        })
    }

    /// The path as a pod set has it.
    pub fn to_pod_set(&self) -> String {
        format!("{ROOT}{self}")
    }

    /// The value at the end of the path. Null is absent.
    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        let found = self.0.iter().try_fold(root, |value, step| match step {
            Step::Field(name) => value.get(name),
            Step::Index(index) => value.get(index),
        });
        found.filter(|value| !value.is_null())
    }

    /// The value at the end of the path, to change.
    pub fn get_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        descend(&self.0, root)
    }

    /// Takes out the field at the end of the path.
    pub fn remove(&self, root: &mut Value) -> Option<Value> {
        let (Step::Field(name), parent) = self.0.split_last()? else { return None };
        descend(parent, root)?.as_object_mut()?.remove(name)
    }

    /// This path, then `rest`.
    pub fn join(&self, rest: &Self) -> Self {
        Self([&self.0[..], &rest.0].concat())
    }

    /// The path to an item of the list at this path.
    pub fn item(&self, index: usize) -> Self {
        self.join(&Self(vec![Step::Index(index)]))
    }
}

fn descend<'a>(steps: &[Step], root: &'a mut Value) -> Option<&'a mut Value> {
    steps.iter().try_fold(root, |value, step| match step {
        Step::Field(name) => value.get_mut(name),
        Step::Index(index) => value.get_mut(index),
    })
}

impl FromStr for Path {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut steps, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let (step, after) = first_step(rest)
                .ok_or_else(|| format!("{} is not a path such as \".spec.tasks[0]\"", Quoted(text)))?;
            steps.push(step);
            rest = after;
        }
        Ok(Self(steps))
    }
}

fn first_step(text: &str) -> Option<(Step, &str)> {
    if let Some(text) = text.strip_prefix('[') {
        let (index, rest) = text.split_once(']')?;
        return Some((Step::Index(index.parse().ok()?), rest));
    }
    let text = text.strip_prefix('.')?;
    let (name, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
    (!name.is_empty()).then(|| (Step::Field(name.to_owned()), rest))
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| match step {
            Step::Field(name) => write!(f, ".{name}"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_lead_to_values() {
        let root = json!({"a": [{"b": 1}, [2]], "none": null});
        let cases = [
            ("template", Some(&root)),
            ("template.a[0].b", Some(&json!(1))),
            ("template.a[1][0]", Some(&json!(2))),
            ("template.a[2]", None),
            ("template.a.b", None),
            ("template[0]", None),
            ("template.none", None),
        ];
        for (text, expected) in cases {
            assert_eq!(Path::of_pod_set(text).unwrap().get(&root), expected, "{text}");
        }
    }

    #[test]
    fn malformed_paths_are_refused() {
        for text in [
            "",
            "spec.template",
            "templates",
            "template.",
            "template..a",
            "template[",
            "template[-1]",
            "template[0]a",
        ] {
            assert!(Path::of_pod_set(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn any_text_is_read_stably_or_refused(text in r"template([.\[\]aé+-]|[0-9]{1,22}|\[[0-9]\]|\.a){0,8}") {
            if let Ok(path) = Path::of_pod_set(&text) {
                prop_assert_eq!(Path::of_pod_set(&path.to_pod_set()), Ok(path));
            }
        }
    }
}
