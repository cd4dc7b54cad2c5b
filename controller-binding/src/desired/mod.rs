//! The objects of a binding on one cluster. No I/O.

mod component;
mod not_run;
mod system;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use oarlock_api::binding::{BindingSpec, ModelSpec, SYSTEM_BINDING};
use oarlock_controller_runtime::Key;
use serde_json::{Value, json};

pub use self::{
    not_run::not_run,
    system::{operator_key, operators, system},
};
use crate::{Settings, connection::Kind};

/// The namespace of the pushers.
pub const MONITORING: &str = oarlock_api::binding::SYSTEM_NAMESPACES[1];
/// The Secret with the pushers' password.
pub const PUSHER_SECRET: &str = "verrazzano";
/// The account in each namespace, and the name of the micro-operators' namespace and roles.
const SYSTEM: &str = oarlock_api::binding::SYSTEM_NAMESPACES[0];

/// A binding's name and one of its clusters.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub settings: &'a Settings,
    pub binding: &'a str,
    pub cluster: &'a str,
}

impl Site<'_> {
    fn labels(self) -> Value {
        let mut labels = json!({"k8s-app": "verrazzano.io", "verrazzano.cluster": self.cluster});
        if self.binding != SYSTEM_BINDING {
            labels["verrazzano.binding"] = self.binding.into();
        }
        labels
    }

    fn pull_secrets(self) -> Value {
        self.settings.pull_secrets.iter().map(|name| json!({"name": name})).collect()
    }
}

pub struct Desired {
    labels: Value,
    all: BTreeMap<(Kind, Key), Value>,
    /// The Secrets to copy, by where they go, and whether each is required.
    copies: BTreeMap<Key, bool>,
    pusher: Option<(Key, Value)>,
}

impl Desired {
    fn new(site: Site<'_>) -> Self {
        Self {
            labels: site.labels(),
            all: BTreeMap::new(),
            copies: BTreeMap::new(),
            pusher: system::pusher(site),
        }
    }

    fn add(&mut self, kind: Kind, key: Key, object: Value) {
        let metadata =
            json!({"metadata": {"name": key.name(), "namespace": key.namespace(), "labels": self.labels}});
        self.all.insert((kind, key), oarlock_api::pod_template::merge(object, &metadata));
    }

    fn copy(&mut self, to: Key, is_required: bool) {
        *self.copies.entry(to).or_default() |= is_required;
    }

    /// A namespace, with the account that pulls the installation's images.
    fn add_namespace(&mut self, site: Site<'_>, name: &str, namespace: Value) {
        self.add(Kind::Namespace, Key::new("", name), namespace);
        self.add(Kind::Account, Key::new(name, SYSTEM), json!({"imagePullSecrets": site.pull_secrets()}));
        site.settings.pull_secrets.iter().for_each(|secret| self.copy(Key::new(name, secret), false));
    }

    /// The names of the Secrets that the copies and the pusher want, in the binding's own namespace.
    pub fn secrets(&self) -> BTreeSet<String> {
        let copied = self.copies.keys().map(|key| key.name());
        copied.chain(self.pusher.as_ref().map(|_| PUSHER_SECRET)).map(str::to_owned).collect()
    }

    /// Adds the copies. Returns where each required one was to go that has no source.
    pub fn add_copies(&mut self, secrets: &BTreeMap<String, Arc<Value>>) -> Vec<Key> {
        let mut missing = Vec::new();
        for (key, is_required) in std::mem::take(&mut self.copies) {
            match secrets.get(key.name()) {
                Some(secret) => {
                    self.add(Kind::Secret, key, json!({"type": secret["type"], "data": secret["data"]}))
                }
                None => missing.extend(is_required.then_some(key)),
            }
        }
        missing
    }

    /// Adds the pusher, or says why it cannot run.
    pub fn add_pusher(&mut self, secrets: &BTreeMap<String, Arc<Value>>, has_monitoring: bool) -> String {
        let password = secrets.get(PUSHER_SECRET).and_then(|secret| secret["data"].get("password"));
        match (self.pusher.take(), password) {
            (None, _) => String::new(),
            (_, None) => format!("no pusher runs: there is no Secret {PUSHER_SECRET} with the key password"),
            _ if !has_monitoring => format!("no pusher runs until there is a namespace {MONITORING}"),
            (Some((key, pusher)), Some(password)) => {
                self.add(Kind::Secret, key.clone(), json!({"data": {"password": password}}));
                self.add(Kind::Deployment, key, pusher);
                String::new()
            }
        }
    }

    pub fn of(&self, kind: Kind) -> impl Iterator<Item = (&Key, &Value)> {
        self.all.iter().filter(move |((of, _), _)| *of == kind).map(|((_, key), object)| (key, object))
    }

    pub fn has(&self, kind: Kind, key: &Key) -> bool {
        self.all.contains_key(&(kind, key.clone()))
    }
}

pub fn binding(site: Site<'_>, spec: &BindingSpec, model: &ModelSpec) -> Desired {
    let (mut objects, components) = (Desired::new(site), model.by_name());
    let places = spec.placed().map(|placed| (placed.component, placed)).collect();
    for (_, namespace) in spec.claims().filter(|(cluster, _)| *cluster == site.cluster) {
        objects.add_namespace(
            site,
            &namespace.name,
            json!({"metadata": {"labels": {"istio-injection": "enabled"}}}),
        );
        for &component in namespace
            .components
            .iter()
            .filter_map(|it| components.get(it.name.as_str()))
            .filter(|it| site.settings.runs(**it))
        {
            let key = Key::new(&namespace.name, &component.common().name);
            for (secret, is_required) in component.secrets() {
                objects.copy(key.sibling(&secret), is_required);
            }
            let env = component::connections(component, site.cluster, &components, &places);
            if let Some(service) = component::service(component) {
                objects.add(Kind::Service, key.clone(), service);
            }
            objects.add(Kind::Deployment, key, component::deployment(component, spec, &env));
        }
    }
    objects
}
