//! A binary's Deployment, and the Service for its metrics.

use serde_json::{Value, json};

use super::{labels, object};
use crate::{Binary, IMAGE};

const HEALTH_PORT: u16 = 8081;
const METRICS_PORT: u16 = 8443;

pub fn objects(binary: Binary) -> Vec<Value> {
    let (name, labels) = (binary.object_name(), labels(binary.name()));
    let ports = [("health", HEALTH_PORT), ("metrics", METRICS_PORT)].into_iter();
    let ports = ports.chain((binary == Binary::Webhook).then_some(("admission", oarlock_webhook::PORT)));
    let probe = |path: &str, period: u32| json!({"httpGet": {"path": path, "port": "health"}, "periodSeconds": period, "timeoutSeconds": 3});
    let mut startup = probe("/healthz", 1);
    // Longer than a binary waits for the API server to give out its configuration.
    startup["failureThreshold"] = 120.into();
    // The probes' port is not left to the ConfigMap, which could move it away from them.
    let mut args = vec![format!("--health-addr=:{HEALTH_PORT}"), "--log-format=json".into()];
    // Nor is election: a ConfigMap written for one replica of the Go operator may turn it off.
    args.extend((binary != Binary::Webhook).then(|| "--leader-elect=true".into()));
    let container = json!({
        "name": binary.name(),
        "image": IMAGE,
        "command": [format!("/{}", binary.name())],
        "args": args,
        "ports": ports.map(|(name, port)| json!({"name": name, "containerPort": port, "protocol": "TCP"})).collect::<Value>(),
        "startupProbe": startup,
        "livenessProbe": probe("/healthz", 20),
        "readinessProbe": probe("/readyz", 2),
        "resources": {"requests": {"cpu": "50m", "memory": "32Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": true,
        },
    });
    let pod = json!({
        "serviceAccountName": name,
        "containers": [container],
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "topologySpreadConstraints": [{
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": labels},
        }],
    });
    let deployment = json!({"spec": {
        "replicas": 2,
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }});
    let metrics = json!({"name": "https", "port": METRICS_PORT, "protocol": "TCP", "targetPort": "metrics"});
    vec![
        object("apps/v1", "Deployment", &name, true, deployment),
        object(
            "v1",
            "Service",
            &format!("{name}-metrics"),
            true,
            json!({"spec": {"selector": labels, "ports": [metrics]}}),
        ),
    ]
}
