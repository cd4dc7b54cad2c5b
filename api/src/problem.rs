//! What is wrong with an object, and where.

use std::fmt::{self, Display};

use serde::Deserialize;
use serde_json::Value;

use crate::names::NameRule;

/// Users' text is cut to this many bytes where a message quotes it.
const LONGEST_QUOTE: usize = 100;

/// One finding about one field.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Problem {
    /// The field's path, such as `spec.components[0].template`.
    pub field: String,
    /// What is wrong and, where that is not plain, what to do.
    pub message: String,
}

impl Problem {
    /// A finding about `field`.
    pub fn new(field: impl Display, message: impl Display) -> Self {
        Self { field: field.to_string(), message: message.to_string() }
    }

    /// A finding about a label of the object.
    pub fn label(key: &str, message: impl Display) -> Self {
        Self::new(format_args!("metadata.labels[{key}]"), message)
    }

    /// A finding about an annotation of the object.
    pub fn annotation(key: &str, message: impl Display) -> Self {
        Self::new(format_args!("metadata.annotations[{key}]"), message)
    }
}

/// All that was found in one object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// Reasons to refuse it.
    pub problems: Vec<Problem>,
    /// What its author should know.
    pub warnings: Vec<Problem>,
    /// Fields that we do not know: mistyped, or newer than our bindings. Whether they refuse is the caller's call.
    pub unknown_fields: Vec<Problem>,
}

impl Findings {
    /// Adds a reason to refuse.
    pub fn refuse(&mut self, field: impl Display, message: impl Display) {
        self.problems.push(Problem::new(field, message));
    }

    /// Adds a warning.
    pub fn warn(&mut self, field: impl Display, message: impl Display) {
        self.warnings.push(Problem::new(field, message));
    }

    /// Refuses `text` unless it keeps to a rule of [`names`](crate::names).
    pub(crate) fn name(&mut self, field: impl Display, text: &str, rule: NameRule) {
        if !(rule.holds)(text) {
            self.refuse(field, format_args!("{} is not {}", Quoted(text), rule.what));
        }
    }

    /// Refuses what does not decode as `T`, and notes each field that `T` lacks.
    pub fn decode<'a, T: Deserialize<'a>>(&mut self, field: &str, value: &'a Value) -> Option<T> {
        decode_strictly(value, field, &mut self.unknown_fields)
            .map_err(|problem| self.problems.push(problem))
            .ok()
    }

    /// The problems in one line, if there are any.
    pub fn verdict(&self) -> Result<(), String> {
        if self.problems.is_empty() { Ok(()) } else { Err(summary(&self.problems)) }
    }
}

/// Several problems in one line.
pub fn summary(problems: &[Problem]) -> String {
    problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("; ")
}

/// Decodes `value`, which is at `field`, and adds each field that `T` does not have to `unknown`.
pub fn decode_strictly<'a, T: Deserialize<'a>>(
    value: &'a Value,
    field: &str,
    unknown: &mut Vec<Problem>,
) -> Result<T, Problem> {
    let below = |path: &str| format!("{field}.{}", path.trim_start_matches('.')).trim_matches('.').to_owned();
    let mut note =
        |path: serde_ignored::Path<'_>| unknown.push(Problem::new(below(&steps(&path)), "unknown field"));
    serde_path_to_error::deserialize(serde_ignored::Deserializer::new(value, &mut note))
        .map_err(|error| Problem::new(below(&error.path().to_string()), cut(&error.inner().to_string(), 200)))
}

fn steps(path: &serde_ignored::Path<'_>) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", steps(parent)),
        Path::Map { parent, key } => format!("{}.{}", steps(parent), cut(key, 100).escape_debug()),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => {
            steps(parent)
        }
    }
}

/// Shows a user's text in a message: quoted, escaped and short.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = cut(self.0, LONGEST_QUOTE);
        write!(f, "{shown:?}{}", if shown.len() < self.0.len() { "..." } else { "" })
    }
}

/// At most `bytes` of `text`, ending between characters.
pub fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The known name that is most like a mistyped one.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = cut(typed, LONGEST_QUOTE).to_lowercase();
    let likeness = |name: &&str| strsim::sorensen_dice(&typed, &name.to_lowercase());
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// Checks that each spec has problems in the field beside it and no other, or none if that is empty.
#[cfg(test)]
pub(crate) fn assert_finds<Spec: serde::de::DeserializeOwned>(
    cases: impl IntoIterator<Item = (Value, &'static str)>,
    check: impl Fn(&Spec) -> Findings,
) {
    for (spec, field) in cases {
        let problems = check(&serde_json::from_value(spec.clone()).unwrap()).problems;
        let as_expected = problems.iter().all(|problem| problem.field == field);
        assert!(as_expected && problems.is_empty() == field.is_empty(), "{spec}: {problems:?}");
    }
}
