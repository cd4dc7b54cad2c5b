//! Reading and filling in objects whose form nothing has checked yet.

use serde_json::{Value, json};

/// The items of a list, or none if it is anything else.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// An object's `apiVersion` and `kind`, each empty unless it is text.
pub fn type_of(object: &Value) -> [&str; 2] {
    ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default())
}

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
