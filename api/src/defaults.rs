//! Filling in a spec, as JSON, before the API server has checked its form.

use serde_json::{Value, json};

/// Sets the field at `path` if it is absent. Anything on the way that is not a map is left for the schema
/// to refuse.
pub(crate) fn fill(object: &mut Value, path: &[&str], default: impl Into<Value>) {
    let (Some(fields), [name, rest @ ..]) = (object.as_object_mut(), path) else { return };
    if rest.is_empty() {
        fields.entry(*name).or_insert(default.into());
    } else {
        fill(fields.entry(*name).or_insert_with(|| json!({})), rest, default);
    }
}
