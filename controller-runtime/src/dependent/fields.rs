//! Reading `managedFields`.
//!
//! The API server records each field that we apply as ours, whatever it then stores, and takes one from
//! us when another writer changes or removes it. So drift shows in the record, and no value has to be
//! compared, which defaults and canonical forms would defeat.

use serde_json::Value;

use super::ignoring_empty;

/// Whether `fields`, a `fieldsV1` of `actual`, still has every field of `desired`.
pub(super) fn cover(fields: &Value, desired: &Value, actual: &Value) -> bool {
    let Some(members) = fields.as_object() else {
        // An empty list has no field to record.
        return desired.as_array().is_some_and(Vec::is_empty);
    };
    match desired {
        // An atomic struct looks the same as a map that has lost all its entries.
        Value::Object(_) if members.is_empty() => ignoring_empty(desired, actual),
        Value::Object(wanted) => {
            wanted.iter().all(|(name, field)| cover(&fields[format!("f:{name}")], field, &actual[name]))
        }
        Value::Array(wanted) if !members.is_empty() => {
            let stored = actual.as_array().map_or(&[][..], Vec::as_slice);
            let entries: Vec<_> = (members.iter())
                .filter_map(|(name, fields)| Some((serde_json::from_str(name.get(2..)?).ok()?, fields)))
                .collect();
            wanted.iter().all(|item| {
                entries.iter().filter(|(key, _)| is_key_of(key, item)).any(|(key, fields)| {
                    stored.iter().find(|it| is_key_of(key, it)).is_some_and(|it| cover(fields, item, it))
                })
            })
        }
        _ => true,
    }
}

/// A key field that an item leaves out was defaulted, as a port's protocol is.
fn is_key_of(key: &Value, item: &Value) -> bool {
    match key {
        Value::Object(parts) => parts.iter().all(|(name, part)| item.get(name).is_none_or(|it| it == part)),
        _ => key == item,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_ours_until_the_record_loses_it() {
        let ports = json!({"ports": [{"port": 80, "name": "http"}]});
        let stored_ports = json!({"ports": [{"port": 80, "protocol": "TCP", "name": "web"}]});
        let port = |fields| json!({"f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: fields}});
        let cases = [
            ("a canonical value", json!({"cpu": "1000m"}), json!({"f:cpu": {}}), json!({"cpu": "1"}), true),
            ("a dropped empty", json!({"value": ""}), json!({"f:value": {}}), json!({}), true),
            ("a taken field", json!({"a": 1, "b": 1}), json!({"f:a": {}}), json!({"a": 1, "b": 2}), false),
            ("an empty list", json!({"a": 1, "env": []}), json!({"f:a": {}}), json!({"a": 1}), true),
            ("an atomic list", json!({"args": ["a"]}), json!({"f:args": {}}), json!({"args": ["a"]}), true),
            ("an atomic map", json!({"m": {"a": 1}}), json!({"f:m": {}}), json!({"m": {"a": 1}}), true),
            ("an emptied map", json!({"m": {"a": 1}}), json!({"f:m": {}}), json!({"m": {"a": 2}}), false),
            (
                "a defaulted key",
                ports.clone(),
                port(json!({".": {}, "f:port": {}, "f:name": {}})),
                stored_ports.clone(),
                true,
            ),
            ("a field of an item", ports.clone(), port(json!({".": {}, "f:port": {}})), stored_ports, false),
            (
                "a path that is not stored",
                ports,
                port(json!({".": {}, "f:port": {}, "f:name": {}})),
                json!({}),
                false,
            ),
            ("a set", json!({"s": ["a"]}), json!({"f:s": {r#"v:"a""#: {}}}), json!({"s": ["b", "a"]}), true),
            (
                "a set's item",
                json!({"s": ["a", "c"]}),
                json!({"f:s": {r#"v:"a""#: {}}}),
                json!({"s": ["a"]}),
                false,
            ),
            ("no record", json!({"a": 1}), Value::Null, json!({"a": 1}), false),
        ];
        for (name, desired, fields, actual, expected) in cases {
            assert_eq!(cover(&fields, &desired, &actual), expected, "{name}");
        }
    }
}
