//! What the webhook refuses, and the controller reports if it was stored all the same.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    BindingSpec, ClusterSpec, Component, DEFAULT_PORT, ModelSpec, Rest, SYSTEM_BINDING, SYSTEM_NAMESPACES,
};
use crate::{
    image::Image,
    json::fill,
    json::items,
    names::{DNS_LABEL, LABEL_VALUE, OBJECT_NAME, SERVICE_NAME, VARIABLE_NAME, is_dns_subdomain},
    pod_template::{check_privileges, check_spec, check_variables, containers},
    problem::{Findings, Quoted},
};

/// The webhook asks the API server about each of these, within the time of one admission.
const MOST_CLUSTERS: usize = 256;
const MOST_SECRETS: usize = 256;

/// Fills in the spec of a new model.
pub fn default_model(spec: &mut Value) {
    for (list, field, default) in [
        ("genericComponents", "replicas", 1),
        ("helidonApplications", "port", DEFAULT_PORT),
        ("helidonApplications", "targetPort", DEFAULT_PORT),
    ] {
        let components = spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        components.for_each(|component| fill(component, &[field], default));
    }
}

/// The rules on a managed cluster.
pub fn check_cluster(name: &str, spec: &ClusterSpec) -> Findings {
    let mut found = Findings::default();
    found.name("metadata.name", name, LABEL_VALUE);
    found.name("spec.kubeconfigSecret", &spec.kubeconfig_secret, OBJECT_NAME);
    found
}

/// The rules on a model that need no other object.
pub fn check_model(spec: &ModelSpec) -> Findings {
    let (mut found, by_name) = (Findings::default(), spec.by_name());
    let (mut names, mut secrets) = (BTreeSet::new(), BTreeSet::new());
    for (field, component) in spec.components() {
        let name = &component.common().name;
        found.name(format_args!("{field}.name"), name, SERVICE_NAME);
        if !names.insert(name) {
            found.refuse(
                format_args!("{field}.name"),
                format_args!("{} is another component's name too", Quoted(name)),
            );
        }
        for secret in component.secrets().into_keys() {
            found.name(&field, &secret, OBJECT_NAME);
            secrets.insert(secret);
        }
        component
            .rest()
            .for_each(|rest| check_rest(rest, &by_name, &format!("{field}.connections"), &mut found));
        check_component(component, &field, &mut found);
    }
    if secrets.len() > MOST_SECRETS {
        found.refuse("spec", format_args!("may name at most {MOST_SECRETS} Secrets"));
    }
    found
}

fn check_rest(rest: &Rest, components: &BTreeMap<&str, Component<'_>>, field: &str, found: &mut Findings) {
    let (host, port, target) =
        (&rest.environment_variable_for_host, &rest.environment_variable_for_port, Quoted(&rest.target));
    found.name(format_args!("{field}: environmentVariableForHost"), host, VARIABLE_NAME);
    found.name(format_args!("{field}: environmentVariableForPort"), port, VARIABLE_NAME);
    if host == port && !host.is_empty() {
        found.refuse(field, format_args!("{} cannot be the variable of both host and port", Quoted(host)));
    }
    match components.get(rest.target.as_str()).map(|target| target.address()) {
        None => found.refuse(field, format_args!("the target {target} is not a component of the model")),
        Some(None) => found.refuse(field, format_args!("the target {target} has no port for REST")),
        Some(Some(_)) => {}
    }
}

fn check_component(component: Component<'_>, field: &str, found: &mut Findings) {
    let mut ports: Vec<Option<i64>> = Vec::new();
    match component {
        Component::Generic(generic) => {
            let (pod, field) = (&generic.deployment.0, format!("{field}.deployment"));
            check_spec(pod, &field, found);
            check_privileges(pod, &field, found);
            if !matches!(pod["restartPolicy"].as_str(), None | Some("" | "Always")) {
                found.refuse(format_args!("{field}.restartPolicy"), "must be Always, as in any Deployment");
            }
            for (list, index, container) in containers(pod) {
                let field = format!("{field}.{list}[{index}]");
                found.name(
                    format_args!("{field}.name"),
                    container["name"].as_str().unwrap_or_default(),
                    DNS_LABEL,
                );
                check_image(container["image"].as_str().unwrap_or_default(), &field, found);
                for variable in items(&container["env"]) {
                    found.name(
                        format_args!("{field}.env"),
                        variable["name"].as_str().unwrap_or_default(),
                        VARIABLE_NAME,
                    );
                }
                ports.extend(
                    items(&container["ports"]).iter().map(|port| port["containerPort"].as_i64().or(Some(0))),
                );
            }
        }
        Component::Helidon(helidon) => {
            check_image(&helidon.image, field, found);
            check_variables(&helidon.env, &format!("{field}.env"), found);
            ports.extend([helidon.port, helidon.target_port].map(|port| port.map(i64::from)));
        }
        Component::Coherence(coherence) => {
            ports.extend(coherence.ports.iter().map(|port| port.0["port"].as_i64()))
        }
        Component::WebLogic(weblogic) => {
            if items(&weblogic.domain.0["clusters"]).len() > 1 {
                found.refuse(format_args!("{field}.domainCRValues.clusters"), "may have only one cluster");
            }
            if weblogic.admin_port.is_some() && weblogic.admin_port == weblogic.t3_port {
                found.refuse(format_args!("{field}.t3Port"), "must differ from adminPort");
            }
            ports.extend([weblogic.admin_port, weblogic.t3_port].map(|port| port.map(i64::from)));
        }
    }
    for port in ports.into_iter().flatten().filter(|port| !(1..=65535).contains(port)) {
        found.refuse(field, format_args!("the port {port} is not from 1 to 65535"));
    }
}

fn check_image(image: &str, field: &str, found: &mut Findings) {
    if let Err(why) = Image::parse(image) {
        found.refuse(format_args!("{field}.image"), why);
    }
}

/// The rules on a binding and its model, which is `None` if it does not exist.
pub fn check_binding(name: &str, spec: &BindingSpec, model: Option<&ModelSpec>) -> Findings {
    let mut found = Findings::default();
    found.name("metadata.name", name, LABEL_VALUE);
    if name == SYSTEM_BINDING {
        found.refuse("metadata.name", format_args!("{SYSTEM_BINDING} is the binding that every cluster has"));
    }
    if spec.placement.len() > MOST_CLUSTERS || spec.database_bindings.len() > MOST_SECRETS {
        found.refuse(
            "spec",
            format_args!("may have at most {MOST_CLUSTERS} placements and {MOST_SECRETS} databases"),
        );
    }
    spec.placement.iter().for_each(|placement| found.name("spec.placement", &placement.name, OBJECT_NAME));
    for (_, namespace) in spec.claims() {
        let name = namespace.name.as_str();
        found.name("spec.placement", name, DNS_LABEL);
        let is_prefixed = ["kube-", "openshift-"].iter().any(|prefix| name.starts_with(prefix));
        if is_prefixed || ["default", "istio-system"].contains(&name) || SYSTEM_NAMESPACES.contains(&name) {
            found.refuse("spec.placement", format_args!("the namespace {} is reserved", Quoted(name)));
        }
    }
    spec.database_bindings
        .iter()
        .for_each(|it| found.name("spec.databaseBindings", &it.credentials, OBJECT_NAME));
    for host in spec.ingress_bindings.iter().map(|ingress| &ingress.dns_name) {
        if host != "*" && !is_dns_subdomain(host.strip_prefix("*.").unwrap_or(host)) {
            found.refuse("spec.ingressBindings", format_args!("{} is not a host name", Quoted(host)));
        }
    }
    match model {
        Some(model) => check_references(spec, &model.by_name(), &mut found),
        None => found.refuse(
            "spec.modelName",
            format_args!("there is no VerrazzanoModel {} in this namespace", Quoted(&spec.model_name)),
        ),
    }
    found
}

fn check_references(spec: &BindingSpec, components: &BTreeMap<&str, Component<'_>>, found: &mut Findings) {
    let mut check = |field: &str, what: &str, names: Vec<&str>, fits: fn(&Component<'_>) -> bool| {
        let mut seen = BTreeSet::new();
        for name in names {
            if !components.get(name).is_some_and(fits) {
                found.refuse(field, format_args!("the model has no {what} {}", Quoted(name)));
            } else if !seen.insert(name) {
                found.refuse(field, format_args!("{} is named twice", Quoted(name)));
            }
        }
    };
    let [helidon, coherence, weblogic] =
        [&spec.helidon_bindings, &spec.coherence_bindings, &spec.weblogic_bindings]
            .map(|bound| bound.iter().map(|it| it.name.as_str()).collect());
    check("spec.placement", "component", spec.placed().map(|placed| placed.component).collect(), |_| true);
    check("spec.helidonBindings", "Helidon application", helidon, |it| matches!(it, Component::Helidon(_)));
    check("spec.coherenceBindings", "Coherence cluster", coherence, |it| {
        matches!(it, Component::Coherence(_))
    });
    check("spec.weblogicBindings", "WebLogic domain", weblogic, |it| matches!(it, Component::WebLogic(_)));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::problem::assert_finds;

    #[test]
    fn each_mistake_in_a_model_is_named() {
        let pod = |pod| json!({"genericComponents": [{"name": "a", "deployment": pod}]});
        let container = |mut more: Value| {
            (more["name"], more["image"]) = ("c".into(), "i".into());
            pod(json!({"containers": [more]}))
        };
        let rest = |target, host, port| {
            let rest = json!({"target": target, "environmentVariableForHost": host, "environmentVariableForPort": port});
            json!({"helidonApplications": [{"name": "a", "image": "i", "connections": [{"rest": [rest]}]}], "coherenceClusters": [{"name": "cache"}]})
        };
        let containers = json!([{"name": "c", "image": "i"}]);
        let cases = [
            (container(json!({"securityContext": {"capabilities": {"add": ["CHOWN"]}}})), ""),
            (rest("a", "HOST", "PORT"), ""),
            (
                pod(json!({"containers": containers, "restartPolicy": "Never"})),
                "spec.genericComponents[0].deployment.restartPolicy",
            ),
            (pod(json!({})), "spec.genericComponents[0].deployment.containers"),
            (pod(Value::Null), "spec.genericComponents[0].deployment"),
            (
                pod(json!({"containers": containers, "hostPID": true})),
                "spec.genericComponents[0].deployment.hostPID",
            ),
            (
                pod(json!({"containers": containers, "volumes": [{"hostPath": {}}]})),
                "spec.genericComponents[0].deployment.volumes[0].hostPath",
            ),
            (
                container(json!({"securityContext": {"privileged": true}})),
                "spec.genericComponents[0].deployment.containers[0].securityContext.privileged",
            ),
            (container(json!({"ports": [{"containerPort": 70000}]})), "spec.genericComponents[0]"),
            (
                container(
                    json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "other/a"}}}]}),
                ),
                "spec.genericComponents[0]",
            ),
            (rest("b", "HOST", "PORT"), "spec.helidonApplications[0].connections"),
            (rest("cache", "HOST", "PORT"), "spec.helidonApplications[0].connections"),
            (rest("a", "SAME", "SAME"), "spec.helidonApplications[0].connections"),
            (rest("a", "HOST", ""), "spec.helidonApplications[0].connections: environmentVariableForPort"),
            (
                json!({"coherenceClusters": [{"name": "a"}], "weblogicDomains": [{"name": "a"}]}),
                "spec.weblogicDomains[0].name",
            ),
            (
                json!({"weblogicDomains": [{"name": "a", "adminPort": 1, "t3Port": 1}]}),
                "spec.weblogicDomains[0].t3Port",
            ),
            (
                json!({"weblogicDomains": [{"name": "a", "domainCRValues": {"clusters": [{}, {}]}}]}),
                "spec.weblogicDomains[0].domainCRValues.clusters",
            ),
        ];
        assert_finds(cases, check_model);
    }

    #[test]
    fn each_mistake_in_a_binding_is_named() {
        let model = serde_json::from_value(json!({"helidonApplications": [{"name": "a"}]})).unwrap();
        let placing = |namespace: &str, components: &[&str]| {
            let components: Value = components.iter().map(|name| json!({"name": name})).collect();
            json!({"placement": [{"name": "one", "namespaces": [{"name": namespace, "components": components}]}]})
        };
        let cases = [
            (placing("shop", &["a"]), ""),
            (json!({"ingressBindings": [{"dnsName": "*"}, {"dnsName": "*.example.com"}]}), ""),
            (placing("default", &["a"]), "spec.placement"),
            (placing("kube-system", &["a"]), "spec.placement"),
            (placing("Shop", &["a"]), "spec.placement"),
            (placing("shop", &["a", "a"]), "spec.placement"),
            (placing("shop", &["b"]), "spec.placement"),
            (json!({"helidonBindings": [{"name": "a"}, {"name": "a"}]}), "spec.helidonBindings"),
            (json!({"weblogicBindings": [{"name": "a"}]}), "spec.weblogicBindings"),
            (json!({"ingressBindings": [{"dnsName": "a.*"}]}), "spec.ingressBindings"),
        ];
        assert_finds(cases, |spec| check_binding("it", spec, Some(&model)));
        assert_finds([(json!({}), "metadata.name")], |spec| check_binding("system", spec, Some(&model)));
        assert_finds([(json!({}), "spec.modelName")], |spec| check_binding("it", spec, None));
    }
}
