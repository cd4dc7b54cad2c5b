//! Environment variables.

use k8s_openapi::api::core::v1::EnvVar;
use serde_json::{Value, json};

use crate::{crd::Open, names::VARIABLE_NAME, problem::Findings};

/// Checks a list of environment variables.
pub(crate) fn check_variables(variables: &[Open], field: &str, found: &mut Findings) {
    for (index, Open(variable)) in variables.iter().enumerate() {
        if let Some(variable) = found.decode::<EnvVar>(&format!("{field}[{index}]"), variable) {
            found.name(format_args!("{field}[{index}].name"), &variable.name, VARIABLE_NAME);
            if variable.value_from.is_some() && variable.value.is_some_and(|value| !value.is_empty()) {
                found.refuse(format_args!("{field}[{index}]"), "may have only one of value and valueFrom");
            }
        }
    }
}

/// Sets a variable in a container's `env`. It keeps its place ahead of those that refer to it, unless it
/// refers to others itself.
pub fn set_variable(env: &mut Vec<Value>, variable: Value) {
    if variable["value"].as_str().is_some_and(|value| value.contains("$(")) {
        env.retain(|earlier| earlier["name"] != variable["name"]);
    }
    match env.iter_mut().find(|earlier| earlier["name"] == variable["name"]) {
        Some(earlier) => *earlier = variable,
        None => env.push(variable),
    }
}

/// A variable with a plain value.
pub fn variable(name: &str, value: impl Into<String>) -> Value {
    json!({"name": name, "value": value.into()})
}

/// A variable with a field of the pod, such as `metadata.name`.
pub fn field_variable(name: &str, path: &str) -> Value {
    json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}})
}

/// A variable with a key of a Secret.
pub fn secret_variable(name: &str, secret: &str, key: &str) -> Value {
    json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_that_is_set_again_can_still_be_expanded() {
        let mut env = vec![variable("FIRST", "1"), variable("HOST", "a"), variable("URL", "$(HOST)")];
        set_variable(&mut env, variable("HOST", "b"));
        set_variable(&mut env, variable("FIRST", "$(URL)"));
        assert_eq!(env, [variable("HOST", "b"), variable("URL", "$(HOST)"), variable("FIRST", "$(URL)")]);
    }
}
