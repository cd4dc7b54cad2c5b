//! Reading the status of a Deployment, given as JSON, or as null if there is none.

use serde_json::Value;

use crate::json::items;

/// One of the counts in its status, such as `availableReplicas`.
pub fn count(deployment: &Value, field: &str) -> i32 {
    deployment["status"][field].as_i64().and_then(|count| count.try_into().ok()).unwrap_or(0)
}

/// Whether its status is about its present spec, and no pod of an older template is left.
pub fn is_rolled_out(deployment: &Value) -> bool {
    deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"]
        && count(deployment, "updatedReplicas") == count(deployment, "replicas")
}

/// `None` once its spec is rolled out and every pod is available, which may be none. Until then, what
/// Kubernetes says is in the way, if anything.
pub fn unready(deployment: &Value) -> Option<&str> {
    let available = i64::from(count(deployment, "availableReplicas"));
    if is_rolled_out(deployment)
        && deployment["spec"]["replicas"].as_i64().is_some_and(|wanted| available >= wanted)
    {
        return None;
    }
    let said = |(type_, status): (&str, &str)| {
        items(&deployment["status"]["conditions"])
            .iter()
            .find(|it| it["type"] == type_ && it["status"] == status)?["message"]
            .as_str()
    };
    Some(
        [("ReplicaFailure", "True"), ("Progressing", "False")].into_iter().find_map(said).unwrap_or_default(),
    )
}

/// Whether an update changes what the functions above say of it.
pub fn has_progressed(old: &Value, new: &Value) -> bool {
    let counts = |it| ["replicas", "readyReplicas", "availableReplicas"].map(|field| count(it, field));
    counts(old) != counts(new) || unready(old) != unready(new)
}
