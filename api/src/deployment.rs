//! Reading the status of a Deployment, given as JSON, or as null if there is none.

use serde_json::Value;

/// One of the counts in its status, such as `availableReplicas`.
pub fn count(deployment: &Value, field: &str) -> i32 {
    deployment["status"][field].as_i64().and_then(|count| count.try_into().ok()).unwrap_or(0)
}

/// Whether its status is about its present spec, and no pod of an older template is left.
pub fn is_rolled_out(deployment: &Value) -> bool {
    deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"]
        && count(deployment, "updatedReplicas") == count(deployment, "replicas")
}

/// Whether it has as many available pods as it asks for, which may be none.
pub fn is_available(deployment: &Value) -> bool {
    deployment["spec"]["replicas"]
        .as_i64()
        .is_some_and(|wanted| i64::from(count(deployment, "availableReplicas")) >= wanted)
}

/// Whether an update changes what the functions above say of it.
pub fn has_progressed(old: &Value, new: &Value) -> bool {
    let counts = |it| ["replicas", "readyReplicas", "availableReplicas"].map(|field| count(it, field));
    counts(old) != counts(new) || is_rolled_out(old) != is_rolled_out(new)
}
