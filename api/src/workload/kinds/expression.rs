//! The small language in which the table reads counts and states from an object.

use serde::Deserialize;
use serde_json::Value;

use crate::{problem::Problem, workload::path::Path};

/// A number of pods. A field that is absent and has no default is left out of the list that it is in.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a number, {field, default}, {min}, {max}, {sum}, {product} or {if, then, else}"
)]
pub(super) enum Count {
    Fixed(i64),
    Field { field: Path, default: Option<i64> },
    Min { min: Vec<Count> },
    Max { max: Vec<Count> },
    Sum { sum: Vec<Count> },
    Product { product: Vec<Count> },
    If { r#if: Signal, then: Box<Count>, r#else: Box<Count> },
}

/// Something that an object may show.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected {condition}, {field}, {field, is}, {absent} or {all}"
)]
pub(super) enum Signal {
    /// The entry of this type in `status.conditions` is True.
    Condition {
        condition: String,
    },
    /// A field is set, to one of these values if there are any.
    Field {
        field: Path,
        is: Option<Vec<Value>>,
    },
    Absent {
        absent: Path,
    },
    All {
        all: Vec<Signal>,
    },
}

impl Count {
    /// Fields are read from `base` on.
    pub fn evaluate(&self, base: &Path, manifest: &Value) -> Result<Option<i64>, Problem> {
        let fold = |counts: &[Self], combine: fn(i64, i64) -> i64| {
            let terms = counts.iter().filter_map(|count| count.evaluate(base, manifest).transpose());
            Ok(terms.collect::<Result<Vec<_>, _>>()?.into_iter().reduce(combine))
        };
        match self {
            Self::Fixed(count) => Ok(Some(*count)),
            Self::Min { min } => fold(min, i64::min),
            Self::Max { max } => fold(max, i64::max),
            Self::Sum { sum } => fold(sum, i64::saturating_add),
            Self::Product { product } => fold(product, i64::saturating_mul),
            Self::If { r#if, then, r#else } => {
                let holds = base.get(manifest).and_then(|part| r#if.detail(part)).is_some();
                if holds { then } else { r#else }.evaluate(base, manifest)
            }
            Self::Field { field, default } => {
                let path = base.join(field);
                let Some(value) = path.get(manifest) else { return Ok(*default) };
                let count = value.as_i64().filter(|count| (0..=i32::MAX.into()).contains(count));
                let wrong = || {
                    Problem::new(path.to_pod_set(), format!("must be a whole number from 0 to {}", i32::MAX))
                };
                count.map(Some).ok_or_else(wrong)
            }
        }
    }
}

impl Signal {
    /// What the object says, if it shows this.
    pub fn detail(&self, object: &Value) -> Option<String> {
        let joined = |words: Vec<String>| {
            words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(": ")
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match self {
            Self::Condition { condition } => {
                let conditions = object["status"]["conditions"].as_array()?;
                let found = conditions
                    .iter()
                    .find(|entry| entry["type"] == *condition && entry["status"] == "True")?;
                Some(joined(vec![text(&found["reason"]), text(&found["message"])]))
            }
            Self::Field { field, is } => {
                field.get(object).filter(|value| is.as_ref().is_none_or(|is| is.contains(value))).map(text)
            }
            Self::Absent { absent } => absent.get(object).is_none().then(String::new),
            Self::All { all } => {
                all.iter().map(|signal| signal.detail(object)).collect::<Option<_>>().map(joined)
            }
        }
    }
}
