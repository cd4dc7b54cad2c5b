//! A DataPlane's objects. No I/O.

use std::collections::BTreeSet;

use oarlock_api::{
    gateway::{Ingress, PROXY_CONTAINER},
    names::to_dns_label,
    pod_template::{merge, variable},
};
use serde_json::{Value, json};

use crate::{
    certificates::ADMIN,
    children::{CERTIFICATES, Parent, certificate_volume, label, ports, probe, resources},
    world::DataPlane,
};

const PROXY_PORT: u16 = 8000;
const PROXY_TLS_PORT: u16 = 8443;
const STATUS_PORT: u16 = 8100;
const ADMIN_PORT: u16 = 8444;

pub fn parent(plane: &DataPlane) -> Parent<'_> {
    Parent { kind: "dataplane", owner: plane }
}

/// Its UID, unless another operator has chosen one.
pub fn selector_value(plane: &DataPlane) -> &str {
    if plane.status.selector.is_empty() { plane.uid() } else { &plane.status.selector }
}

fn selector(plane: &DataPlane) -> Value {
    json!({"app": plane.name(), label("selector"): selector_value(plane)})
}

pub fn ingress_name(plane: &DataPlane) -> String {
    let name = &plane.spec.network.services.ingress.name;
    if name.is_empty() { parent(plane).name_for("ingress") } else { name.clone() }
}

pub fn services(plane: &DataPlane) -> [Value; 2] {
    let (parent, ingress) = (parent(plane), &plane.spec.network.services.ingress);
    let mut metadata = parent.metadata(ingress_name(plane), &[("dataplane-service-type", "ingress")]);
    metadata["annotations"] = json!(ingress.annotations);
    [
        json!({
            "metadata": parent.metadata(parent.name_for(ADMIN), &[("dataplane-service-type", ADMIN)]),
            "spec": {
                "type": "ClusterIP",
                "clusterIP": "None",
                // A proxy is not ready until it has been configured through this.
                "publishNotReadyAddresses": true,
                "selector": selector(plane),
                "ports": [{"name": ADMIN, "port": ADMIN_PORT, "targetPort": ADMIN_PORT, "protocol": "TCP"}],
            },
        }),
        json!({
            "metadata": metadata,
            "spec": {
                "type": ingress.type_,
                "externalTrafficPolicy": ingress.external_traffic_policy,
                "selector": selector(plane),
                "ports": ingress_ports(ingress),
            },
        }),
    ]
}

fn ingress_ports(ingress: &Ingress) -> Value {
    let port = |name: &str, port: i32, target: Value, node_port: Option<i32>| json!({"name": name, "port": port, "targetPort": target, "nodePort": node_port, "protocol": "TCP"});
    if ingress.ports.is_empty() {
        return json!([
            port("http", 80, PROXY_PORT.into(), None),
            port("https", 443, PROXY_TLS_PORT.into(), None)
        ]);
    }
    let mut taken = BTreeSet::new();
    let ports = ingress.ports.iter().map(|own| {
        let name = match own.name.as_str() {
            "" => format!("port-{}", own.port),
            name if taken.insert(name) => name.to_owned(),
            name => to_dns_label(&format!("{name}-{}", own.port)),
        };
        let is_unset = own.target_port.is_null() || own.target_port == 0;
        port(
            &name,
            own.port,
            if is_unset { PROXY_PORT.into() } else { own.target_port.clone() },
            own.node_port,
        )
    });
    ports.collect()
}

pub fn deployment(plane: &DataPlane, secret: &Value) -> Value {
    let parent = parent(plane);
    let (volume, mount) = certificate_volume("cluster-certificate", parent.name_for(ADMIN), CERTIFICATES);
    let container = json!({
        "name": PROXY_CONTAINER,
        "env": environment(),
        "ports": ports(&[("proxy", PROXY_PORT), ("proxy-ssl", PROXY_TLS_PORT), ("metrics", STATUS_PORT), ("admin-ssl", ADMIN_PORT)]),
        "readinessProbe": probe("/status", STATUS_PORT),
        "lifecycle": {"preStop": {"exec": {"command": ["/bin/sh", "-c", "kong quit"]}}},
        "resources": resources("1000m", "1000Mi"),
        "volumeMounts": [mount],
    });
    let pod = json!({"containers": [container], "volumes": [volume]});
    let mut deployment = parent.deployment(&plane.spec.deployment, selector(plane), pod, &[secret]);
    deployment["spec"]["strategy"] =
        json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
    // After the user's template, which may have emptied or removed it.
    let enforced = json!({"name": PROXY_CONTAINER, "env": [variable("KONG_DATABASE", "off")]});
    merge(deployment, &json!({"spec": {"template": {"spec": {"containers": [enforced]}}}}))
}

fn environment() -> Vec<Value> {
    let (tuning, file) = ("reuseport backlog=16384", |name: &str| format!("{CERTIFICATES}/{name}"));
    let mut env = vec![
        variable("KONG_CLUSTER_LISTEN", "off"),
        variable("KONG_PLUGINS", "bundled"),
        variable("KONG_NGINX_WORKER_PROCESSES", "2"),
        variable("KONG_PORT_MAPS", format!("80:{PROXY_PORT}, 443:{PROXY_TLS_PORT}")),
        variable("KONG_STATUS_LISTEN", format!("0.0.0.0:{STATUS_PORT}")),
        variable(
            "KONG_PROXY_LISTEN",
            format!("0.0.0.0:{PROXY_PORT} {tuning}, 0.0.0.0:{PROXY_TLS_PORT} http2 ssl {tuning}"),
        ),
        variable("KONG_ADMIN_LISTEN", format!("0.0.0.0:{ADMIN_PORT} ssl {tuning}")),
        variable("KONG_NGINX_ADMIN_SSL_CLIENT_CERTIFICATE", file("ca.crt")),
        variable("KONG_NGINX_ADMIN_SSL_VERIFY_CLIENT", "on"),
        variable("KONG_NGINX_ADMIN_SSL_VERIFY_DEPTH", "3"),
    ];
    for prefix in ["KONG_ADMIN_SSL", "KONG_CLUSTER"] {
        env.extend([
            variable(&format!("{prefix}_CERT"), file("tls.crt")),
            variable(&format!("{prefix}_CERT_KEY"), file("tls.key")),
        ]);
    }
    for server in ["PROXY", "ADMIN", "ADMIN_GUI", "PORTAL_API"] {
        env.push(variable(&format!("KONG_{server}_ACCESS_LOG"), "/dev/stdout"));
        env.push(variable(&format!("KONG_{server}_ERROR_LOG"), "/dev/stderr"));
    }
    env
}
