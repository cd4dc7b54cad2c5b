//! What the webhook refuses, and the controller reports if it was stored all the same.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::{Value, json};

use super::{
    CONTROLLER_CONTAINER, CONTROLLER_NAME, ControlPlaneSpec, DataPlaneSpec, GROUP, Ingress, PROXY_CONTAINER,
    PUBLISH_SERVICE, Pods, ServiceType, WATCH_NAMESPACE, WatchType,
};
use crate::{
    image::Image,
    json::fill,
    json::items,
    names::{DNS_LABEL, LABEL_KEY, LABEL_VALUE, OBJECT_NAME, SERVICE_NAME},
    pod_template::{self, containers, handlers, merge},
    problem::{Findings, Quoted},
};

const TEMPLATE: &str = "spec.deployment.podTemplateSpec";
/// The author's rights are reviewed in each, within the time of one admission.
const MOST_NAMESPACES: usize = 32;

/// The container that we make, and that a template is merged with.
struct Main {
    name: &'static str,
    oldest: (u64, u64, u64),
    probes: &'static [&'static str],
    /// The label that selects its pods, beside `app`.
    selector: &'static str,
}

const CONTROLLER: Main = Main {
    name: CONTROLLER_CONTAINER,
    oldest: (3, 1, 2),
    probes: &["livenessProbe", "readinessProbe"],
    selector: "managed-by",
};
const PROXY: Main =
    Main { name: PROXY_CONTAINER, oldest: (3, 0, 0), probes: &["readinessProbe"], selector: "selector" };

/// Fills in the spec of a new ControlPlane.
pub fn default_control_plane(spec: &mut Value) {
    fill(spec, &["deployment", "replicas"], 1);
    fill(spec, &["watchNamespaces"], json!({"type": "all"}));
}

/// Fills in the spec of a new DataPlane.
pub fn default_data_plane(spec: &mut Value) {
    fill(spec, &["deployment", "replicas"], 1);
    fill(spec, &["network", "services", "ingress", "type"], json!(ServiceType::default()));
}

/// The rules on a ControlPlane, but for its author's rights.
pub fn check_control_plane(name: &str, spec: &ControlPlaneSpec) -> Findings {
    let mut found = check_pods(name, &spec.deployment, CONTROLLER);
    if !spec.deployment.pod_template_spec.0["spec"]["serviceAccountName"].is_null() {
        found.warn(
            TEMPLATE,
            "with a serviceAccountName, the pods have only the rights that you give that account",
        );
    }
    unsupported([("extensions", !spec.extensions.is_empty())], &mut found);
    if !spec.dataplane.is_empty() {
        found.name("spec.dataplane", &spec.dataplane, OBJECT_NAME);
    }
    if !spec.gateway_class.is_empty() {
        found.warn("spec.gatewayClass", "has no effect; a GatewayClass chooses by its controllerName");
    }
    let is_limited = spec.watch_namespaces.type_ != WatchType::All;
    let enforced =
        [PUBLISH_SERVICE, CONTROLLER_NAME].into_iter().chain(is_limited.then_some(WATCH_NAMESPACE));
    for name in enforced.filter(|name| spec.deployment.turns_off(CONTROLLER_CONTAINER, name).is_some()) {
        found.warn(TEMPLATE, format_args!("{name} has no effect, since it follows from the spec"));
    }
    let (list, field) = (&spec.watch_namespaces.list, "spec.watchNamespaces.list");
    if (spec.watch_namespaces.type_ == WatchType::List) == list.is_empty() {
        found.refuse(field, "must be set if the type is list, and only then");
    }
    if list.len() > MOST_NAMESPACES {
        found.refuse(field, format_args!("may have at most {MOST_NAMESPACES} namespaces"));
    }
    list.iter().for_each(|namespace| found.name(field, namespace, DNS_LABEL));
    found
}

/// The rules on a DataPlane.
pub fn check_data_plane(name: &str, spec: &DataPlaneSpec) -> Findings {
    let mut found = check_pods(name, &spec.deployment, PROXY);
    let fields = [
        ("extensions", !spec.extensions.is_empty()),
        ("pluginsToInstall", !spec.plugins_to_install.is_empty()),
        ("resources.podDisruptionBudget", spec.resources.0.as_object().is_some_and(|set| !set.is_empty())),
        ("network.konnectCertificate", !spec.network.konnect_certificate.is_absent()),
    ];
    unsupported(fields, &mut found);
    if spec.deployment.turns_off(PROXY_CONTAINER, "KONG_DATABASE") == Some(false) {
        found.refuse(TEMPLATE, "KONG_DATABASE must be \"off\"");
    }
    check_ingress(&spec.network.services.ingress, &mut found);
    found
}

fn unsupported<const N: usize>(fields: [(&str, bool); N], found: &mut Findings) {
    for (field, _) in fields.into_iter().filter(|(_, is_set)| *is_set) {
        found.refuse(format_args!("spec.{field}"), "is not supported");
    }
}

fn check_pods(name: &str, pods: &Pods, Main { name: main, oldest, probes, selector }: Main) -> Findings {
    let (mut found, template) = (Findings::default(), &pods.pod_template_spec.0);
    found.name("metadata.name", name, LABEL_VALUE);
    unsupported(
        [
            ("deployment.scaling", !pods.scaling.is_absent()),
            ("deployment.rollout", !pods.rollout.is_absent()),
        ],
        &mut found,
    );
    if pods.replicas.is_some_and(|replicas| replicas < 0) {
        found.refuse("spec.deployment.replicas", "must not be negative");
    }
    let container = pods.container(main);
    let Some(text) = container["image"].as_str().filter(|_| container["$patch"].is_null()) else {
        found.refuse(TEMPLATE, format_args!("must have a container named {main}, with an image"));
        return found;
    };
    pod_template::check(template, TEMPLATE, &mut found);
    found.unknown_fields.retain(|unknown| !unknown.field.ends_with("$patch"));
    // What stands beside the spec, once a merge has taken its nulls and directives out.
    found.decode::<PodTemplateSpec>(TEMPLATE, &merge(merge(json!({}), template), &json!({"spec": null})));
    let labels = &template["metadata"]["labels"];
    for label in ["app".to_owned(), format!("{GROUP}/{selector}")] {
        if labels.get(&label).is_some_and(|value| value != name) {
            found.warn(TEMPLATE, format_args!("the label {label} has no effect, since it selects the pods"));
        }
    }
    let (image, (major, minor, patch)) = (Quoted(text), oldest);
    match Image::parse(text).map(|image| image.version()) {
        Err(why) => found.refuse(TEMPLATE, why),
        Ok(Some(version)) if (version.0, version.1, version.2.unwrap_or(u64::MAX)) < oldest => {
            found.refuse(TEMPLATE, format_args!("{image} is older than {major}.{minor}.{patch}"));
        }
        Ok(Some(_)) => {}
        Ok(None) => found.warn(
            TEMPLATE,
            format_args!("the tag of {image} does not show that it is {major}.{minor}.{patch} or later"),
        ),
    }
    for (list, index, container) in containers(&template["spec"]) {
        let field = format!("{TEMPLATE}.spec.{list}[{index}]");
        let mut named = BTreeSet::new();
        for twice in items(&container["env"])
            .iter()
            .filter_map(|it| it["name"].as_str())
            .filter(|name| !named.insert(*name))
        {
            found.refuse(format_args!("{field}.env"), format_args!("{} is set twice", Quoted(twice)));
        }
        for probe in ["livenessProbe", "readinessProbe", "startupProbe"] {
            let is_merged = container["name"] == main && probes.contains(&probe);
            if !is_merged && container[probe].is_object() && handlers(&container[probe]) != 1 {
                found.refuse(
                    format_args!("{field}.{probe}"),
                    "needs one of exec, grpc, httpGet and tcpSocket",
                );
            }
        }
    }
    found
}

fn check_ingress(ingress: &Ingress, found: &mut Findings) {
    let field = |name: &str| format!("spec.network.services.ingress.{name}");
    let (is_internal, mut numbers) = (ingress.type_ == ServiceType::ClusterIP, BTreeSet::new());
    if !ingress.name.is_empty() {
        found.name(field("name"), &ingress.name, SERVICE_NAME);
    }
    if let Some(start) =
        ["dataplane-admin-", "controlplane-webhook-"].iter().find(|it| ingress.name.starts_with(**it))
    {
        found.refuse(field("name"), format_args!("may not begin with {start}, as generated Services do"));
    }
    ingress
        .annotations
        .keys()
        .for_each(|key| found.name(field("annotations"), &key.to_lowercase(), LABEL_KEY));
    match ingress.external_traffic_policy.as_deref() {
        Some(_) if is_internal => {
            found.refuse(field("externalTrafficPolicy"), "cannot be set with the type ClusterIP")
        }
        None | Some("Cluster" | "Local") => {}
        Some(_) => found.refuse(field("externalTrafficPolicy"), "must be Cluster or Local"),
    }
    for (index, port) in ingress.ports.iter().enumerate() {
        if !(1..=65535).contains(&port.port) || !numbers.insert(port.port) {
            found.refuse(
                field(&format!("ports[{index}].port")),
                "must be from 1 to 65535, and differ from the others",
            );
        }
        if !port.name.is_empty() {
            found.name(field(&format!("ports[{index}].name")), &port.name, DNS_LABEL);
        }
        if port.target_port.as_i64().is_some_and(|number| !(0..=65535).contains(&number)) {
            found.refuse(field(&format!("ports[{index}].targetPort")), "must be a name, or from 1 to 65535");
        }
        if is_internal && port.node_port.is_some() {
            found.refuse(field(&format!("ports[{index}].nodePort")), "cannot be set with the type ClusterIP");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::assert_finds;

    fn spec(containers: Value, mut rest: Value) -> Value {
        rest["deployment"]["podTemplateSpec"] = json!({"spec": {"containers": containers}});
        rest
    }

    #[test]
    fn each_mistake_in_a_control_plane_is_named() {
        let running = |image: &str| spec(json!([{"name": "controller", "image": image}]), json!({}));
        let with = |rest| spec(json!([{"name": "controller", "image": "kic:3.4.8"}]), rest);
        let many: Vec<_> = (0..33).map(|index| format!("n{index}")).collect();
        let cases = [
            (running("example.com:5000/kic:3.1"), ""),
            (running(&format!("kic@sha256:{}", "0".repeat(64))), ""),
            (running("kic:3.1.1"), TEMPLATE),
            (running("KIC"), TEMPLATE),
            (json!({}), TEMPLATE),
            (with(json!({"extensions": [{}]})), "spec.extensions"),
            (with(json!({"watchNamespaces": {"type": "list"}})), "spec.watchNamespaces.list"),
            (with(json!({"watchNamespaces": {"type": "all", "list": ["a"]}})), "spec.watchNamespaces.list"),
            (
                with(json!({"watchNamespaces": {"type": "list", "list": ["a,b"]}})),
                "spec.watchNamespaces.list",
            ),
            (with(json!({"watchNamespaces": {"type": "list", "list": many}})), "spec.watchNamespaces.list"),
        ];
        assert_finds(cases, |spec| check_control_plane("it", spec));
    }

    #[test]
    fn each_mistake_in_a_data_plane_is_named() {
        let proxy = json!({"name": "proxy", "image": "kong:3.9", "readinessProbe": {"periodSeconds": 1}});
        let ingress = |ingress| spec(json!([proxy]), json!({"network": {"services": {"ingress": ingress}}}));
        let database = json!({"name": "proxy", "image": "kong:3.9", "env": [{"name": "KONG_DATABASE", "value": "postgres"}]});
        let cases = [
            (ingress(json!({"ports": [{"port": 80, "nodePort": 30080}]})), ""),
            (
                ingress(json!({"type": "ClusterIP", "ports": [{"port": 80, "nodePort": 30080}]})),
                "spec.network.services.ingress.ports[0].nodePort",
            ),
            (
                ingress(json!({"type": "ClusterIP", "externalTrafficPolicy": "Local"})),
                "spec.network.services.ingress.externalTrafficPolicy",
            ),
            (
                ingress(json!({"ports": [{"port": 80}, {"port": 80}]})),
                "spec.network.services.ingress.ports[1].port",
            ),
            (
                ingress(json!({"ports": [{"port": 80, "name": "HTTP_x"}]})),
                "spec.network.services.ingress.ports[0].name",
            ),
            (
                ingress(json!({"ports": [{"port": 80, "targetPort": 99999}]})),
                "spec.network.services.ingress.ports[0].targetPort",
            ),
            (
                spec(
                    json!([{"name": "proxy", "image": "kong:3.9", "livenessProbe": {"periodSeconds": 1}}]),
                    json!({}),
                ),
                "spec.deployment.podTemplateSpec.spec.containers[0].livenessProbe",
            ),
            (ingress(json!({"name": "dataplane-admin-it"})), "spec.network.services.ingress.name"),
            (spec(json!([{"name": "first"}, database]), json!({})), TEMPLATE),
            (spec(json!([{"name": "proxy", "image": "kong:2.8"}]), json!({})), TEMPLATE),
            (
                spec(json!([proxy, {"name": "side", "startupProbe": {}}]), json!({})),
                "spec.deployment.podTemplateSpec.spec.containers[1].startupProbe",
            ),
            (spec(json!([proxy]), json!({"deployment": {"scaling": {}}})), "spec.deployment.scaling"),
            (spec(json!([proxy]), json!({"pluginsToInstall": [{}]})), "spec.pluginsToInstall"),
        ];
        assert_finds(cases, |spec| check_data_plane("it", spec));
    }

    #[test]
    fn no_part_of_a_template_is_passed_over_in_silence() {
        let cases = [
            (json!({"metadata": {"labels": {"app": "it", "a": null}, "$patch": "replace"}}), [0, 0, 0]),
            (json!({"metadata": {"labels": {"a": 1}}}), [1, 0, 0]),
            (json!({"metdata": {}}), [0, 1, 0]),
            (json!({"spec": {"volumes": [{"name": "a", "$retainKeys": []}]}}), [0, 1, 0]),
            (json!({"metadata": {"labels": {"app": "mine"}}}), [0, 0, 1]),
            (json!({"spec": {"serviceAccountName": "mine"}}), [0, 0, 1]),
        ];
        for (mut template, expected) in cases {
            template["spec"]["containers"] = json!([{"name": "controller", "image": "kic:3.4.8"}]);
            let spec = serde_json::from_value(json!({"deployment": {"podTemplateSpec": template}})).unwrap();
            let Findings { problems, unknown_fields, warnings } = check_control_plane("it", &spec);
            assert_eq!([problems, unknown_fields, warnings].map(|found| found.len()), expected, "{template}");
        }
    }
}
