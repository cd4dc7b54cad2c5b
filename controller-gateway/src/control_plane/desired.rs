//! A ControlPlane's pods and webhook. No I/O.

use std::collections::BTreeSet;

use oarlock_api::{
    gateway::{CONTROLLER_CONTAINER, CONTROLLER_NAME, PUBLISH_SERVICE, WATCH_NAMESPACE, WEBHOOK_LISTEN},
    pod_template::{field_variable, set_variable, variable},
};
use oarlock_controller_runtime::Key;
use serde_json::{Value, json};

use crate::{
    Settings,
    certificates::ADMIN,
    children::{CERTIFICATES, Parent, certificate_volume, ports, probe, resources},
    world::ControlPlane,
};

/// The purpose of the webhook's Service and Secret.
pub const WEBHOOK: &str = "webhook";
const WEBHOOK_PORT: u16 = 8080;
const HEALTH_PORT: u16 = 10254;
const KONG: &str = "configuration.konghq.com";

/// What the controller validates: the start of each webhook's name, the group and the versions. The
/// resource is the name's first word.
const VALIDATED: [(&str, &str, &[&str]); 12] = [
    ("secrets.credentials", "", &["v1"]),
    ("secrets.plugins", "", &["v1"]),
    ("services", "", &["v1"]),
    ("ingresses", "networking.k8s.io", &["v1"]),
    ("httproutes", "gateway.networking.k8s.io", &["v1", "v1beta1"]),
    ("kongplugins", KONG, &["v1"]),
    ("kongclusterplugins", KONG, &["v1"]),
    ("kongconsumers", KONG, &["v1"]),
    ("kongingresses", KONG, &["v1"]),
    ("kongconsumergroups", KONG, &["v1beta1"]),
    ("kongcustomentities", KONG, &["v1alpha1"]),
    ("kongvaults", KONG, &["v1alpha1"]),
];

/// The DataPlane that is configured.
pub struct Target {
    pub ingress: Key,
    pub admin: Key,
    pub is_available: bool,
}

pub fn parent(plane: &ControlPlane) -> Parent<'_> {
    Parent { kind: "controlplane", owner: plane }
}

/// The name in its certificate for the admin API.
pub fn client_name(plane: &ControlPlane) -> String {
    format!("{}.{}", plane.name(), plane.namespace())
}

pub fn webhook_service(plane: &ControlPlane) -> Value {
    let parent = parent(plane);
    json!({
        "metadata": parent.metadata(parent.name_for(WEBHOOK), &[("service", WEBHOOK)]),
        "spec": {
            "type": "ClusterIP",
            "selector": parent.labels(),
            "ports": [{"name": WEBHOOK, "port": WEBHOOK_PORT, "targetPort": WEBHOOK_PORT, "protocol": "TCP"}],
        },
    })
}

/// It is shown the writes of the watched namespaces only.
pub fn webhook_configuration(
    plane: &ControlPlane,
    watched: Option<&BTreeSet<&str>>,
    secret: &Value,
) -> Value {
    let service = json!({"namespace": plane.namespace(), "name": parent(plane).name_for(WEBHOOK), "port": WEBHOOK_PORT});
    let among = watched
        .map(|names| json!([{"key": "kubernetes.io/metadata.name", "operator": "In", "values": names}]));
    let webhooks = VALIDATED.map(|(name, group, versions)| {
        json!({
            "name": format!("{name}.validation.ingress-controller.konghq.com"),
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": service, "caBundle": secret["data"]["ca.crt"]},
            "failurePolicy": "Ignore",
            "matchPolicy": "Equivalent",
            "sideEffects": "None",
            "namespaceSelector": {"matchExpressions": among},
            "rules": [{"apiGroups": [group], "apiVersions": versions, "resources": [name.split('.').next()], "operations": ["CREATE", "UPDATE"]}],
        })
    });
    json!({"metadata": parent(plane).distant_metadata(None), "webhooks": webhooks})
}

/// With no target it has no pods.
pub fn deployment(
    plane: &ControlPlane,
    settings: &Settings,
    target: Option<&Target>,
    watched: Option<&BTreeSet<&str>>,
    mounted: &[&Value],
) -> Value {
    let (parent, has_webhook) = (parent(plane), plane.spec.has_webhook());
    let admin = certificate_volume("cluster-certificate", parent.name_for(ADMIN), CERTIFICATES);
    let webhook =
        certificate_volume("admission-webhook-certificate", parent.name_for(WEBHOOK), "/admission-webhook");
    let (volumes, mounts): (Vec<_>, Vec<_>) =
        [admin].into_iter().chain(has_webhook.then_some(webhook)).unzip();
    let container = json!({
        "name": CONTROLLER_CONTAINER,
        "env": default_environment(plane, settings, target),
        "ports": ports(&[("health", HEALTH_PORT), (WEBHOOK, WEBHOOK_PORT)][..if has_webhook { 2 } else { 1 }]),
        "livenessProbe": probe("/healthz", HEALTH_PORT),
        "readinessProbe": probe("/readyz", HEALTH_PORT),
        "resources": resources("200m", "100Mi"),
        "volumeMounts": mounts,
    });
    let pod = json!({"serviceAccountName": parent.name(), "containers": [container], "volumes": volumes});
    let mut deployment = parent.deployment(&plane.spec.deployment, parent.labels(), pod, mounted);
    if target.is_none() {
        deployment["spec"]["replicas"] = 0.into();
    }
    let containers =
        deployment["spec"]["template"]["spec"]["containers"].as_array_mut().into_iter().flatten();
    for env in containers.filter(|it| it["name"] == CONTROLLER_CONTAINER).map(|it| &mut it["env"]) {
        *env = enforced(env.as_array().cloned().unwrap_or_default(), target, watched).into();
    }
    deployment
}

fn default_environment(plane: &ControlPlane, settings: &Settings, target: Option<&Target>) -> Vec<Value> {
    let file = |name: &str| format!("{CERTIFICATES}/{name}");
    let mut env = vec![
        field_variable("POD_NAME", "metadata.name"),
        field_variable("POD_NAMESPACE", "metadata.namespace"),
        variable("CONTROLLER_KONG_ADMIN_SVC_PORT_NAMES", ADMIN),
        variable("CONTROLLER_GATEWAY_DISCOVERY_DNS_STRATEGY", "service"),
        variable("CONTROLLER_KONG_ADMIN_TLS_CLIENT_CERT_FILE", file("tls.crt")),
        variable("CONTROLLER_KONG_ADMIN_TLS_CLIENT_KEY_FILE", file("tls.key")),
        variable("CONTROLLER_KONG_ADMIN_CA_CERT_FILE", file("ca.crt")),
        variable("CONTROLLER_ELECTION_ID", format!("{}.konghq.com", plane.name())),
        variable("CONTROLLER_ANONYMOUS_REPORTS", settings.anonymous_reports.to_string()),
    ];
    // Left out while it is off, so that a user's entry with no value does not get ours.
    env.extend(plane.spec.has_webhook().then(|| variable(WEBHOOK_LISTEN, format!("0.0.0.0:{WEBHOOK_PORT}"))));
    env.extend(target.map(|target| variable("CONTROLLER_KONG_ADMIN_SVC", target.admin.to_string())));
    env.extend(
        Some(&plane.spec.ingress_class)
            .filter(|it| !it.is_empty())
            .map(|class| variable("CONTROLLER_INGRESS_CLASS", class)),
    );
    env
}

/// The variables in which the user's template has no say.
fn enforced(mut env: Vec<Value>, target: Option<&Target>, watched: Option<&BTreeSet<&str>>) -> Vec<Value> {
    set_variable(&mut env, variable(CONTROLLER_NAME, "konghq.com/gateway-operator"));
    if let Some(target) = target {
        set_variable(&mut env, variable(PUBLISH_SERVICE, target.ingress.to_string()));
    }
    if let Some(names) = watched {
        set_variable(&mut env, variable(WATCH_NAMESPACE, Vec::from_iter(names.iter().copied()).join(",")));
    }
    env
}
