//! What the installation itself runs on a cluster: the system binding, micro-operators and pushers.

use std::collections::BTreeSet;

use oarlock_api::{
    binding::{BindingSpec, Component, ModelSpec, SYSTEM_BINDING, SYSTEM_NAMESPACES},
    names::to_dns_label,
    pod_template::{field_variable, merge, secret_variable, variable},
};
use oarlock_controller_runtime::{
    Key,
    rbac::{self, READ, rule},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Desired, MONITORING, SYSTEM, Site};
use crate::{Settings, connection::Kind, settings::MicroOperator};

const PROMETHEUS: &str = "prometheus.istio-system.svc.cluster.local";

pub fn system(site: Site<'_>, operators: BTreeSet<MicroOperator<'_>>) -> Desired {
    let mut objects = Desired::new(site);
    SYSTEM_NAMESPACES.iter().for_each(|name| objects.add_namespace(site, name, json!({})));
    let own = [
        "wlsoperators",
        "cohclusters",
        "helidonapps",
        "wlsoperators/status",
        "cohclusters/status",
        "helidonapps/status",
    ];
    // Enough to elect a leader and to watch. They are given no resource to act on, so no right to act.
    let watching = [
        rule("verrazzano.io", &own, &[READ, &["update"]].concat()),
        rule("", &["namespaces", "services", "serviceaccounts"], READ),
        rule("apps", &["deployments"], READ),
    ];
    let electing = [rule("", &["configmaps"], &["get", "create"]), rule("", &["pods"], &["get"])];
    for (role, binding, key, rules) in [
        (Kind::ClusterRole, Kind::ClusterRoleBinding, Key::new("", SYSTEM), &watching[..]),
        (Kind::Role, Kind::RoleBinding, Key::new(SYSTEM, SYSTEM), &electing),
    ] {
        objects.add(role, key.clone(), json!({"rules": rules}));
        objects.add(binding, key, rbac::binding(&format!("{role:?}"), SYSTEM, &Key::new(SYSTEM, SYSTEM)));
    }
    for operator in operators {
        objects.add(Kind::Deployment, operator_key(&operator), micro_operator(site, operator));
    }
    objects
}

pub fn operator_key(operator: &MicroOperator<'_>) -> Key {
    Key::new(SYSTEM, operator.name)
}

/// Those that a binding needs on a cluster.
pub fn operators<'a>(
    settings: &'a Settings,
    cluster: &str,
    spec: &BindingSpec,
    model: &ModelSpec,
) -> Vec<MicroOperator<'a>> {
    let components = model.by_name();
    let here = spec
        .placed()
        .filter(|placed| placed.cluster == cluster)
        .filter_map(|placed| components.get(placed.component));
    let is_bound = |component: &&Component<'_>| {
        !matches!(component, Component::Coherence(_))
            || spec.coherence_bindings.iter().any(|it| it.name == component.common().name)
    };
    here.filter(is_bound).filter_map(|component| settings.operator_of(*component)).collect()
}

/// One pod, selected by its name.
fn single(site: Site<'_>, name: &str, container: Value, pod: Value) -> Value {
    let container = merge(json!({"imagePullPolicy": "IfNotPresent"}), &container);
    let pod = merge(
        json!({"containers": [container], "serviceAccountName": SYSTEM, "terminationGracePeriodSeconds": 1}),
        &pod,
    );
    let labels = merge(site.labels(), &json!({"app": name}));
    json!({"spec": {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": {"metadata": {"labels": labels}, "spec": pod}}})
}

fn micro_operator(site: Site<'_>, MicroOperator { name, image, memory }: MicroOperator<'_>) -> Value {
    let env = [
        variable("WATCH_NAMESPACE", ""),
        field_variable("POD_NAME", "metadata.name"),
        variable("OPERATOR_NAME", name),
    ];
    let container = json!({"name": name, "image": image, "command": [name], "env": env, "resources": {"requests": {"memory": memory}}});
    let mut deployment = single(site, name, container, Value::Null);
    deployment["spec"]["strategy"] = json!({"type": "Recreate"});
    deployment
}

/// Its password is in a Secret of its own name.
pub fn pusher(site: Site<'_>) -> Option<(Key, Value)> {
    let (settings, name) = (site.settings, to_dns_label(&format!("prom-pusher-{}", site.binding)));
    // A job is named `<binding>_<cluster>_...`, and no binding's name has an underscore.
    let jobs = format!(r#"{{job=~"{}(_.*)?"}}"#, site.binding.replace('.', "[.]"));
    let gateway = if settings.use_system_vmi { SYSTEM_BINDING } else { site.binding };
    let direct = format!("localhost,{PROMETHEUS},127.0.0.1,/var/run/docker.sock");
    let env = [
        variable(
            "PULL_URL_prometheus_pusher",
            format!(
                "http://{PROMETHEUS}:9090/federate?match%5B%5D={}",
                utf8_percent_encode(&jobs, NON_ALPHANUMERIC)
            ),
        ),
        variable(
            "PUSHGATEWAY_URL",
            format!("http://vmi-{gateway}-prometheus-gw.{SYSTEM}.svc.cluster.local:9091"),
        ),
        variable("PUSHGATEWAY_USER", "verrazzano"),
        secret_variable("PUSHGATEWAY_PASSWORD", &name, "password"),
        variable("LOGLEVEL", "4"),
        variable("SPLIT_SIZE", "1000"),
        variable("PROM_CERT", "/verrazzano/certs/ca.crt"),
        variable("no_proxy", &direct),
        variable("NO_PROXY", &direct),
    ];
    let container = json!({
        "name": "prometheus-pusher",
        "image": settings.pusher_image,
        "ports": [{"name": "master", "containerPort": 9091, "protocol": "TCP"}],
        "env": env,
        "volumeMounts": [{"name": "cert-vol", "mountPath": "/verrazzano/certs"}],
    });
    let volume = json!({"name": "cert-vol", "secret": {"secretName": "system-tls", "defaultMode": 0o644}});
    let pod = json!({"volumes": [volume], "automountServiceAccountToken": false});
    settings.has_pushers().then(|| (Key::new(MONITORING, &name), single(site, &name, container, pod)))
}
