//! Registers a real Kueue's admission webhooks.

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
};
use serde_json::{Value, json};

use super::{GROUP, VERSION};
use crate::{ControlPlane, Result};

/// Not Kueue's usual name, under which it would replace our CA with its own.
const NAME: &str = "testbed-kueue";

const KINDS: [(&str, &str, &str); 4] = [
    (GROUP, VERSION, "workload"),
    (GROUP, VERSION, "clusterqueue"),
    ("batch", "v1", "job"),
    ("workload.codeflare.dev", "v1beta2", "appwrapper"),
];

pub async fn register(plane: &ControlPlane, url: &str, ca: &str) -> Result<()> {
    let hooks = |verb: &str, operations: &[&str]| -> Value {
        let hooks = KINDS.map(|(group, version, kind)| {
            let mut resources = vec![format!("{kind}s")];
            if (verb, kind) == ("validate", "workload") {
                resources.push("workloads/status".into());
            }
            json!({
                "name": format!("{}{kind}.kb.io", &verb[..1]),
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "failurePolicy": "Fail",
                "clientConfig": {
                    "url": format!("{url}/{verb}-{}-{version}-{kind}", group.replace('.', "-")),
                    "caBundle": ByteString(ca.into()),
                },
                "rules": [{"apiGroups": [group], "apiVersions": [version], "operations": operations, "resources": resources}],
            })
        });
        json!({"webhooks": hooks})
    };
    plane.apply_cluster_scoped::<MutatingWebhookConfiguration>(NAME, hooks("mutate", &["CREATE"])).await?;
    plane
        .apply_cluster_scoped::<ValidatingWebhookConfiguration>(
            NAME,
            hooks("validate", &["CREATE", "UPDATE"]),
        )
        .await
}
