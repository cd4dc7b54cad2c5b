//! The API server's own record of the calls that it answered.

use std::fs;

use jiff::Timestamp;
use serde_json::Value;

use crate::{ControlPlane, Error, Result, error::During};

pub(super) const POLICY_FILE: &str = "audit-policy.yaml";

/// One event per call: a watch when it opens, anything else when it is answered.
pub(super) const POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, users: ['system:apiserver']}
- {level: Metadata, verbs: [watch], omitStages: [ResponseComplete]}
- {level: Metadata, omitStages: [ResponseStarted]}
";

pub(super) const FLAGS: [&str; 3] = [
    "--audit-policy-file=audit-policy.yaml",
    "--audit-log-path=audit.log",
    // In megabytes: never rotate.
    "--audit-log-maxsize=1000000",
];

/// A call to the API server. Fields that do not apply to it are empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditCall {
    /// The caller, or the user that it impersonated.
    pub user: String,
    /// The Kubernetes verb, such as `list` or `patch`.
    pub verb: String,
    /// The plural name, such as `pods`.
    pub resource: String,
    /// The subresource, such as `status`.
    pub subresource: String,
    /// The object's namespace.
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// The HTTP status of the answer.
    pub code: u16,
    /// When the call arrived.
    pub time: Timestamp,
}

impl AuditCall {
    fn parse(line: &[u8]) -> Option<Self> {
        let event: Value = serde_json::from_slice(line).ok()?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let object = &event["objectRef"];
        Some(Self {
            user: text(&event.get("impersonatedUser").unwrap_or(&event["user"])["username"]),
            verb: text(&event["verb"]),
            resource: text(&object["resource"]),
            subresource: text(&object["subresource"]),
            namespace: text(&object["namespace"]),
            name: text(&object["name"]),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default().try_into().ok()?,
            time: event["requestReceivedTimestamp"].as_str()?.parse().ok()?,
        })
    }
}

impl ControlPlane {
    /// Every call so far, except those of the API server to itself.
    ///
    /// A call is logged as it is answered, so the very latest may be missing for a moment.
    pub fn audit_log(&self) -> Result<Vec<AuditCall>> {
        if !self.options.audit {
            return Err(Error::Usage("start the control plane with `.audit(true)`".into()));
        }
        let log = fs::read(self.dir().join("audit.log")).during("read the audit log")?;
        // The last line may be half written.
        Ok(log.split(|byte| *byte == b'\n').filter_map(AuditCall::parse).collect())
    }
}
