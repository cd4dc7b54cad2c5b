//! The Deployment and Service of a component.

use std::collections::{BTreeMap, BTreeSet};

use oarlock_api::{
    binding::{BindingSpec, Component, DEFAULT_PORT, Placed},
    json::items,
    pod_template::{set_variable, variable},
};
use serde_json::{Value, json};

/// The variables that tell it where its targets are. One that is not placed is nowhere.
pub fn connections(
    component: Component<'_>,
    cluster: &str,
    components: &BTreeMap<&str, Component<'_>>,
    places: &BTreeMap<&str, Placed<'_>>,
) -> Vec<Value> {
    let variables = component.rest().filter_map(|rest| {
        let (place, (service, port)) =
            (places.get(rest.target.as_str())?, components.get(rest.target.as_str())?.address()?);
        let domain = if place.cluster == cluster { "svc.cluster.local" } else { "global" };
        Some([
            variable(&rest.environment_variable_for_host, format!("{service}.{}.{domain}", place.namespace)),
            variable(&rest.environment_variable_for_port, port.to_string()),
        ])
    });
    variables.flatten().collect()
}

pub fn deployment(component: Component<'_>, binding: &BindingSpec, connections: &[Value]) -> Value {
    let (common, mut pod) = (component.common(), component.pod().unwrap_or_default());
    for list in ["containers", "initContainers"] {
        for container in pod.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            // First, so that the container's own variables can refer to them.
            let own = items(&container["env"])
                .iter()
                .filter(|own| connections.iter().all(|it| it["name"] != own["name"]));
            let mut env = Vec::new();
            connections.iter().chain(own).for_each(|variable| set_variable(&mut env, variable.clone()));
            container["env"] = env.into();
        }
    }
    let replicas = match component {
        Component::Generic(generic) => generic.replicas,
        _ => binding.helidon_bindings.iter().find(|it| it.name == common.name).and_then(|it| it.replicas),
    };
    let annotations = json!({
        "prometheus.io/scrape": "true",
        "prometheus.io/port": pod["containers"][0]["ports"][0]["containerPort"].as_i64().unwrap_or(DEFAULT_PORT.into()).to_string(),
        "prometheus.io/path": if common.metrics.endpoint.is_empty() { "/metrics" } else { &common.metrics.endpoint },
    });
    let labels = json!({"app": common.name});
    json!({
        "metadata": {"annotations": annotations},
        "spec": {
            "replicas": replicas.unwrap_or(1),
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
        },
    })
}

/// `None` if it has no ports.
pub fn service(component: Component<'_>) -> Option<Value> {
    let (pod, (name, first)) = (component.pod()?, component.address()?);
    let (mut ports, mut numbers, mut names) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for port in items(&pod["containers"]).iter().flat_map(|container| items(&container["ports"])) {
        let (target, protocol) =
            (port["containerPort"].as_i64()?, port["protocol"].as_str().unwrap_or("TCP"));
        // Containers may repeat each other's ports and names, and need name none. A Service may not.
        if numbers.insert((target, protocol)) {
            let own = port["name"].as_str().filter(|name| !name.is_empty() && names.insert(*name));
            let name = own.map_or(format!("{}-{target}", protocol.to_lowercase()), str::to_owned);
            ports.push(json!({"name": name, "protocol": protocol, "port": if ports.is_empty() { first } else { target }, "targetPort": target}));
        }
    }
    Some(json!({"spec": {"type": "ClusterIP", "selector": {"app": name}, "ports": ports}}))
}
