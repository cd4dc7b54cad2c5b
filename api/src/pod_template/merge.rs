//! A partial pod template over a whole one, as a strategic merge patch.

use serde_json::{Map, Value};

use super::PROBE_HANDLERS;

const DIRECTIVE: &str = "$patch";

/// The field by which the items of a list are merged. Other lists are replaced.
fn merge_key(list: &str) -> Option<&'static str> {
    Some(match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" => "name",
        "schedulingGates" | "resourceClaims" => "name",
        "ports" => "containerPort",
        "volumeMounts" => "mountPath",
        "volumeDevices" => "devicePath",
        "hostAliases" => "ip",
        "topologySpreadConstraints" => "topologyKey",
        _ => return None,
    })
}

/// Whether a field is one of those of which the map at `parent` may have only one.
fn is_alternative(parent: &str, field: &str) -> bool {
    match parent {
        "env" | "volumes" | "valueFrom" => field != "name",
        "preStop" | "postStart" => true,
        "livenessProbe" | "readinessProbe" | "startupProbe" => PROBE_HANDLERS.contains(&field),
        _ => false,
    }
}

/// Merges as `kubectl patch` does, with null and `$patch` too. Where that would leave two alternatives,
/// such as a variable's `value` and `valueFrom`, and so an invalid pod, the patch's takes the other's place.
pub fn merge(base: Value, patch: &Value) -> Value {
    if patch.is_null() { base } else { merge_field("", base, patch) }
}

fn merge_field(name: &str, base: Value, patch: &Value) -> Value {
    match (patch, merge_key(name)) {
        (Value::Object(fields), _) => merge_map(name, base, fields),
        (Value::Array(items), Some(key)) => merge_list(name, key, base, items),
        _ => patch.clone(),
    }
}

fn merge_map(name: &str, base: Value, patch: &Map<String, Value>) -> Value {
    let mut merged = match base {
        Value::Object(fields) if !patch.contains_key(DIRECTIVE) => fields,
        _ => Map::new(),
    };
    if patch.get(DIRECTIVE).is_some_and(|directive| directive == "delete") {
        return merged.into();
    }
    if patch.iter().any(|(field, value)| is_alternative(name, field) && !value.is_null()) {
        merged.retain(|field, _| !is_alternative(name, field) || patch.contains_key(field));
    }
    for (field, value) in patch.iter().filter(|(field, _)| *field != DIRECTIVE) {
        let base = merged.remove(field).unwrap_or_default();
        if !value.is_null() {
            merged.insert(field.clone(), merge_field(field, base, value));
        }
    }
    merged.into()
}

/// The patch's items keep their order. One that only the base has stays ahead of those that it preceded.
fn merge_list(name: &str, key: &str, base: Value, patch: &[Value]) -> Value {
    let base = match base {
        Value::Array(items) if !patch.iter().any(|item| item[DIRECTIVE] == "replace") => items,
        _ => Vec::new(),
    };
    let unpatched = |(_, item): &(usize, &Value)| patch.iter().all(|patched| patched[key] != item[key]);
    let (mut unpatched, mut merged) = (base.iter().enumerate().filter(unpatched).peekable(), Vec::new());
    for item in patch.iter().filter(|item| item[DIRECTIVE].is_null()) {
        let place = base.iter().position(|based| based[key] == item[key]);
        while let Some((_, kept)) = unpatched.next_if(|(at, _)| Some(*at) < place) {
            merged.push(kept.clone());
        }
        merged.push(merge_field(name, place.map(|place| base[place].clone()).unwrap_or_default(), item));
    }
    merged.into_iter().chain(unpatched.map(|(_, kept)| kept.clone())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    // The end-to-end tests hold the rest against kubectl.
    #[test]
    fn an_alternative_takes_the_place_of_ours() {
        let cases = [
            (
                json!({"env": [{"name": "A", "value": "1"}]}),
                json!({"env": [{"name": "A", "valueFrom": {"fieldRef": {}}}]}),
                json!({"env": [{"name": "A", "valueFrom": {"fieldRef": {}}}]}),
            ),
            (
                json!({"readinessProbe": {"httpGet": {"port": 1}, "periodSeconds": 9}}),
                json!({"readinessProbe": {"exec": {"command": ["true"]}}}),
                json!({"readinessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 9}}),
            ),
            (
                json!({"volumes": [{"name": "a", "secret": {}}, {"name": "b", "secret": {}}]}),
                json!({"volumes": [{"name": "a"}, {"name": "b", "emptyDir": {}}]}),
                json!({"volumes": [{"name": "a", "secret": {}}, {"name": "b", "emptyDir": {}}]}),
            ),
        ];
        for (base, patch, expected) in cases {
            assert_eq!(merge(base, &patch), expected);
        }
    }
}
