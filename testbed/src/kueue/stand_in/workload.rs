//! Reading and editing a Workload as JSON.

use jiff::Timestamp;
use serde_json::{Value, json};

/// The conditions that Kueue applies as `kueue-admission`.
const CONDITIONS: [&str; 8] = [
    "QuotaReserved",
    "Admitted",
    "Evicted",
    "Preempted",
    "Requeued",
    "Finished",
    "PodsReady",
    "DeactivationTarget",
];

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Times are whole seconds since the epoch, as on the wire.
pub fn seconds(time: &Value) -> i64 {
    text(time).parse().map_or(0, Timestamp::as_second)
}

pub fn time(seconds: i64) -> Value {
    Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX).to_string().into()
}

pub struct Workload {
    pub object: Value,
    /// Whether to write `spec.active: false` rather than the status.
    pub deactivate: bool,
    pub now: i64,
}

impl Workload {
    pub fn status(&self, field: &str) -> &Value {
        &self.object["status"][field]
    }

    pub fn put(&mut self, field: &str, value: Value) {
        self.object["status"][field] = value;
    }

    pub fn priority(&self) -> i64 {
        self.object["spec"]["priority"].as_i64().unwrap_or(0)
    }

    pub fn condition(&self, kind: &str) -> &Value {
        items(self.status("conditions")).iter().find(|one| one["type"] == kind).unwrap_or(&Value::Null)
    }

    pub fn is(&self, kind: &str) -> bool {
        self.condition(kind)["status"] == "True"
    }

    pub fn since(&self, kind: &str) -> i64 {
        seconds(&self.condition(kind)["lastTransitionTime"])
    }

    pub fn set(&mut self, kind: &str, on: bool, reason: &str, message: &str) {
        let status = if on { "True" } else { "False" };
        let since = if self.condition(kind)["status"] == status { self.since(kind) } else { self.now };
        let mut conditions = self.conditions_where(|other| other != kind);
        conditions.push(json!({
            "type": kind,
            "status": status,
            "reason": reason,
            "message": message,
            "lastTransitionTime": time(since),
            "observedGeneration": self.object["metadata"]["generation"],
        }));
        self.put("conditions", conditions.into());
    }

    pub fn conditions_where(&self, keep: impl Fn(&str) -> bool) -> Vec<Value> {
        items(self.status("conditions")).iter().filter(|one| keep(text(&one["type"]))).cloned().collect()
    }

    pub fn pending_check(&self, name: &Value) -> Value {
        json!({"name": name, "state": "Pending", "message": "", "lastTransitionTime": time(self.now)})
    }

    pub fn evict(&mut self, reason: &str, message: &str) {
        self.set("Evicted", true, reason, message);
        let checks = items(self.status("admissionChecks")).iter();
        self.put("admissionChecks", checks.map(|check| self.pending_check(&check["name"])).collect());
    }

    /// What to apply. The job's controller shares the field manager, so anything left out is deleted.
    pub fn admission_status(&self) -> Value {
        let kept = fields(&self.object["status"])
            .filter(|(key, value)| *key != "reclaimablePods" && !value.is_null() && **value != json!([]));
        let mut status = Value::Object(kept.map(|(key, value)| (key.clone(), value.clone())).collect());
        status["conditions"] = self.conditions_where(|kind| CONDITIONS.contains(&kind)).into();
        status
    }
}
