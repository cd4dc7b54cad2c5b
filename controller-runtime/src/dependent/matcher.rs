//! Comparing a desired object with a stored one by value.

use serde_json::Value;

/// Whether `actual` has all that `desired` says. Null, `""`, `[]` and `{}` say nothing, and neither does
/// a field that only `actual` has. Lists must have the same length and order.
pub fn ignoring_empty(desired: &Value, actual: &Value) -> bool {
    match (desired, actual) {
        _ if is_empty(desired) => true,
        (Value::Object(fields), _) => fields.iter().all(|(name, field)| ignoring_empty(field, &actual[name])),
        (Value::Array(wanted), Value::Array(found)) => {
            wanted.len() == found.len() && wanted.iter().zip(found).all(|(a, b)| ignoring_empty(a, b))
        }
        // Most built-in fields store their zero as absent.
        (_, Value::Null) => *desired == 0 || *desired == false,
        _ => desired == actual,
    }
}

pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_desired_object_says_counts() {
        let cases = [
            (json!({"a": "", "b": null, "c": [], "d": {}}), json!({"a": 1, "b": 1, "c": [1], "d": 1}), true),
            (json!({"a": 1}), json!({"a": 1, "b": 2}), true),
            (json!({"a": [{"b": 1}]}), json!({"a": [{"b": 1, "c": 2}]}), true),
            (json!({"a": {"b": 0, "c": false}}), json!({}), true),
            (json!({"a": 0}), json!({"a": 1}), false),
            (json!({"a": false}), json!({"a": true}), false),
            (json!({"a": {"b": 1}}), json!({"a": "text"}), false),
            (json!({"a": [1]}), json!({"a": [1, 2]}), false),
            (json!({"a": [1, 2]}), json!({"a": [2, 1]}), false),
            (json!({"a": [1]}), json!({}), false),
        ];
        for (desired, actual, expected) in cases {
            assert_eq!(ignoring_empty(&desired, &actual), expected, "{desired} in {actual}");
        }
    }
}
