//! Pod templates, given as JSON.

mod env;
mod merge;
mod privileges;
mod resources;

use k8s_openapi::api::core::v1::PodSpec;
use serde_json::Value;

pub(crate) use self::{env::check_variables, privileges::check_privileges, resources::check_amounts};
pub use self::{
    env::{field_variable, secret_variable, set_variable, variable},
    merge::merge,
    resources::{amounts, pod_requests, requests, uses},
};
use crate::{StringMap, json::items, problem::Findings};

/// The containers of a pod spec, then its init containers, each with its list's name and its index.
pub fn containers(spec: &Value) -> impl Iterator<Item = (&'static str, usize, &Value)> {
    ["containers", "initContainers"].into_iter().flat_map(|list| {
        items(&spec[list]).iter().enumerate().map(move |(index, container)| (list, index, container))
    })
}

/// Labels or annotations. An unquoted number or boolean is taken as its text, and null is absent.
pub fn string_map(map: &Value) -> StringMap {
    let entries = map.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    entries
        .map(|(key, value)| (key.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
        .collect()
}

/// Checks that `template`, found at `field`, is a pod template.
pub(crate) fn check(template: &Value, field: &str, found: &mut Findings) {
    let spec = &template["spec"];
    if !spec.is_object() {
        return found.refuse(field, "must be a pod template, with a spec");
    }
    for path in ["/metadata", "/metadata/labels", "/metadata/annotations"] {
        if template.pointer(path).is_some_and(|value| !value.is_object() && !value.is_null()) {
            found.refuse(format_args!("{field}{}", path.replace('/', ".")), "must be a map");
        }
    }
    check_spec(spec, &format!("{field}.spec"), found);
}

/// The same, for a pod's spec.
pub(crate) fn check_spec(spec: &Value, field: &str, found: &mut Findings) {
    if found.decode::<PodSpec>(field, spec).is_some_and(|spec| spec.containers.is_empty()) {
        found.refuse(format_args!("{field}.containers"), "at least one is required");
    }
    for (list, index, container) in containers(spec) {
        check_amounts(
            &container["resources"],
            &format!("{field}.{list}[{index}].resources"),
            &mut found.problems,
        );
    }
}

/// The ways in which a probe can ask, of which it must have one.
const PROBE_HANDLERS: [&str; 4] = ["exec", "grpc", "httpGet", "tcpSocket"];

/// How many of those a probe has.
pub fn handlers(probe: &Value) -> usize {
    PROBE_HANDLERS.iter().filter(|handler| !probe[handler].is_null()).count()
}
