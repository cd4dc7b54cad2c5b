//! Rules on one pod template, given as JSON.

mod merge;
mod privileges;

use k8s_openapi::api::core::v1::{EnvVar, PodSpec};
use serde_json::Value;

pub use self::merge::merge;
pub(crate) use self::privileges::check_privileges;
use crate::{
    StringMap,
    crd::Open,
    names::VARIABLE_NAME,
    problem::{Findings, Problem, decode_strictly},
    quantity::{Amounts, Quantity, add},
};

/// The containers of a pod spec, then its init containers, each with its list's name and its index.
pub fn containers(spec: &Value) -> impl Iterator<Item = (&'static str, usize, &Value)> {
    ["containers", "initContainers"].into_iter().flat_map(|list| {
        items(&spec[list]).iter().enumerate().map(move |(index, container)| (list, index, container))
    })
}

/// Whether a container's `resources` request, or are limited to, more than none of a resource.
pub fn uses(resources: &Value, resource: &str) -> bool {
    let amounts = ["requests", "limits"].into_iter().filter_map(|bound| resources[bound].get(resource));
    amounts.filter_map(|amount| Quantity::from_json(amount).ok()).any(|amount| amount > Quantity::ZERO)
}

/// What a container's or a pod's `resources` ask for: each request, or else its limit.
pub fn requests(resources: &Value) -> Amounts {
    let mut asked = amounts(&resources["limits"]);
    asked.extend(amounts(&resources["requests"]));
    asked
}

/// What a pod takes from its node, as the scheduler reckons it.
pub fn pod_requests(spec: &Value) -> Amounts {
    let (mut steady, mut peak_at_start) = (Amounts::new(), Amounts::new());
    for init in spec["initContainers"].as_array().into_iter().flatten() {
        // An init container runs beside the sidecars that come before it.
        let mut running = steady.clone();
        add(&mut running, &requests(&init["resources"]), 1);
        if init["restartPolicy"] == "Always" {
            steady = running.clone();
        }
        raise(&mut peak_at_start, running);
    }
    for container in spec["containers"].as_array().into_iter().flatten() {
        add(&mut steady, &requests(&container["resources"]), 1);
    }
    raise(&mut steady, peak_at_start);
    for (resource, limit) in amounts(&spec["resources"]["limits"]) {
        steady.entry(resource).or_insert(limit);
    }
    steady.extend(amounts(&spec["resources"]["requests"]));
    add(&mut steady, &amounts(&spec["overhead"]), 1);
    steady
}

/// A list of resources as the API server would store it. What is not a quantity is left out.
pub fn amounts(list: &Value) -> Amounts {
    let entries = list.as_object().into_iter().flatten();
    entries
        .filter_map(|(name, amount)| {
            Some((name.clone(), Quantity::from_json(amount).ok()?.rounded_to_milli()))
        })
        .collect()
}

fn raise(floor: &mut Amounts, to: Amounts) {
    for (resource, amount) in to {
        let held = floor.entry(resource).or_default();
        *held = amount.max(*held);
    }
}

/// Labels or annotations. An unquoted number or boolean is taken as its text, and null is absent.
pub fn string_map(map: &Value) -> StringMap {
    let entries = map.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    entries
        .map(|(key, value)| (key.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
        .collect()
}

/// Checks that `template`, found at `field`, is a pod template.
pub(crate) fn check(
    template: &Value,
    field: &str,
    problems: &mut Vec<Problem>,
    unknown_fields: &mut Vec<Problem>,
) {
    let spec = &template["spec"];
    if !spec.is_object() {
        return problems.push(Problem::new(field, "must be a pod template, with a spec"));
    }
    for path in ["/metadata", "/metadata/labels", "/metadata/annotations"] {
        if template.pointer(path).is_some_and(|value| !value.is_object() && !value.is_null()) {
            problems.push(Problem::new(format!("{field}{}", path.replace('/', ".")), "must be a map"));
        }
    }
    check_spec(spec, &format!("{field}.spec"), problems, unknown_fields);
}

/// The same, for a pod's spec.
pub(crate) fn check_spec(
    spec: &Value,
    field: &str,
    problems: &mut Vec<Problem>,
    unknown_fields: &mut Vec<Problem>,
) {
    match decode_strictly::<PodSpec>(spec, field, unknown_fields) {
        Err(problem) => problems.push(problem),
        Ok(spec) if spec.containers.is_empty() => {
            problems.push(Problem::new(format!("{field}.containers"), "at least one is required"));
        }
        Ok(_) => {}
    }
    for (list, index, container) in containers(spec) {
        check_amounts(&container["resources"], &format!("{field}.{list}[{index}].resources"), problems);
    }
}

/// Checks the quantities in a container's `resources`.
pub(crate) fn check_amounts(resources: &Value, field: &str, problems: &mut Vec<Problem>) {
    for bound in ["requests", "limits"] {
        for (resource, amount) in resources[bound].as_object().into_iter().flatten() {
            let why = match Quantity::from_json(amount) {
                Ok(amount) if amount < Quantity::ZERO => "must not be negative".to_owned(),
                Err(why) if amount.is_string() => why,
                _ => continue,
            };
            problems.push(Problem::new(format!("{field}.{bound}[{resource}]"), why));
        }
    }
}

/// Checks a list of environment variables.
pub(crate) fn check_variables(variables: &[Open], field: &str, found: &mut Findings) {
    for (index, Open(variable)) in variables.iter().enumerate() {
        if let Some(variable) = found.decode::<EnvVar>(&format!("{field}[{index}]"), variable) {
            found.name(format_args!("{field}[{index}].name"), &variable.name, VARIABLE_NAME);
        }
    }
}

/// The ways in which a probe can ask, of which it must have one.
pub const PROBE_HANDLERS: [&str; 4] = ["exec", "grpc", "httpGet", "tcpSocket"];

/// How many of those a probe has.
pub fn handlers(probe: &Value) -> usize {
    PROBE_HANDLERS.iter().filter(|handler| !probe[handler].is_null()).count()
}

/// Sets a variable in a container's `env`. It goes last, after all that it may refer to.
pub fn set_variable(env: &mut Vec<Value>, variable: Value) {
    env.retain(|earlier| earlier["name"] != variable["name"]);
    env.push(variable);
}

/// A variable with a plain value.
pub fn variable(name: &str, value: impl Into<String>) -> Value {
    serde_json::json!({"name": name, "value": value.into()})
}

/// A variable with a field of the pod, such as `metadata.name`.
pub fn field_variable(name: &str, path: &str) -> Value {
    serde_json::json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}})
}

/// A variable with a key of a Secret.
pub fn secret_variable(name: &str, secret: &str, key: &str) -> Value {
    serde_json::json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
}

/// The items of a list, or none if it is anything else.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_asks_for_what_the_scheduler_would_reserve() {
        let cpu = |amount: u32| json!({"resources": {"requests": {"cpu": amount}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"limits": {"cpu": 2}}});
        let cases = [
            (json!({"containers": [cpu(1), cpu(2)]}), "3"),
            (
                json!({"containers": [{"resources": {"requests": {"cpu": "0.0001"}, "limits": {"cpu": 9}}}]}),
                "1m",
            ),
            (json!({"containers": [cpu(1)], "initContainers": [cpu(4), cpu(3)]}), "4"),
            (json!({"containers": [cpu(1)], "initContainers": [sidecar]}), "3"),
            (json!({"containers": [cpu(1)], "initContainers": [cpu(5), sidecar, cpu(4)]}), "6"),
            (
                json!({"containers": [cpu(1)], "resources": {"requests": {"cpu": 7}}, "overhead": {"cpu": "250m"}}),
                "7250m",
            ),
            (json!({"containers": [{}], "resources": {"limits": {"cpu": 8}}}), "8"),
        ];
        for (spec, expected) in cases {
            assert_eq!(json!(pod_requests(&spec)), json!({"cpu": expected}), "{spec}");
        }
    }
}
