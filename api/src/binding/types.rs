//! Bindings and managed clusters. The doc comments are the descriptions in the CRDs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::condition::Conditions;

/// Where the components of a model run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BindingSpec {
    /// For people.
    pub description: String,
    /// The VerrazzanoModel in this namespace.
    pub model_name: String,
    /// A component that is not placed is not run.
    pub placement: Vec<Placement>,
    /// The replicas of Helidon applications.
    pub helidon_bindings: Vec<Scaled>,
    /// Coherence clusters. Their micro-operator runs only for those named here.
    pub coherence_bindings: Vec<Scaled>,
    /// WebLogic domains.
    pub weblogic_bindings: Vec<Scaled>,
    /// Checked, and listed in status.notRun.
    pub database_bindings: Vec<Database>,
    /// Checked, and listed in status.notRun.
    pub ingress_bindings: Vec<IngressBinding>,
}

/// Where one component runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placed<'a> {
    /// The managed cluster.
    pub cluster: &'a str,
    /// The namespace there.
    pub namespace: &'a str,
    /// The component.
    pub component: &'a str,
}

impl BindingSpec {
    /// Each cluster and namespace that it takes, in order, with the components there.
    pub fn claims(&self) -> impl Iterator<Item = (&str, &PlacedNamespace)> {
        self.placement
            .iter()
            .flat_map(|at| at.namespaces.iter().map(|namespace| (at.name.as_str(), namespace)))
    }

    /// Each component that it places.
    pub fn placed(&self) -> impl Iterator<Item = Placed<'_>> {
        self.claims().flat_map(|(cluster, namespace)| {
            namespace.components.iter().map(move |it| Placed {
                cluster,
                namespace: &namespace.name,
                component: &it.name,
            })
        })
    }
}

/// What runs on one cluster.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Placement {
    /// The VerrazzanoManagedCluster in this namespace.
    pub name: String,
    /// Namespaces there, which no other binding may use.
    pub namespaces: Vec<PlacedNamespace>,
}

/// What runs in one namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PlacedNamespace {
    /// It is created if it does not exist.
    pub name: String,
    /// Components of the model.
    pub components: Vec<Named>,
}

/// A reference by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Named {
    /// The name.
    pub name: String,
}

/// A component and its size.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Scaled {
    /// The component.
    pub name: String,
    /// How many pods; 1 if unset.
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
}

/// A database that components connect to.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Database {
    /// The target of their connections.
    pub name: String,
    /// A Secret in this namespace.
    pub credentials: String,
    /// Its JDBC URL.
    pub url: String,
}

/// The host of an ingress connection.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressBinding {
    /// The connection.
    pub name: String,
    /// A host name, which may begin with a wildcard, or *.
    pub dns_name: String,
}

/// How it is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BindingStatus {
    /// Ready.
    pub conditions: Conditions,
    /// Each cluster that may have objects of this binding. It is listed before any is made there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<ClusterEntry>,
    /// What the model or the binding asks for that nothing runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_run: Vec<String>,
}

/// How a binding is doing on one cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClusterEntry {
    /// The managed cluster.
    pub name: String,
    /// Pending until it is first tried, and Progressing until its pods are available or its objects gone.
    pub state: State,
    /// Why, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// The state of a binding on a cluster, from the best to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a doc comment would turn the schema's enum into a oneOf")]
pub enum State {
    Ready,
    Progressing,
    #[default]
    Pending,
    Unreachable,
    Failed,
}

/// How a cluster is reached.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    /// For people.
    pub description: String,
    /// For people.
    #[serde(rename = "type")]
    pub type_: String,
    /// For people. It is never dialled.
    pub server_address: String,
    /// A Secret in this namespace with the key kubeconfig, whose credentials must be inline.
    pub kubeconfig_secret: String,
}

/// How it is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClusterStatus {
    /// Ready: it is connected, and has the system binding.
    pub conditions: Conditions,
}
