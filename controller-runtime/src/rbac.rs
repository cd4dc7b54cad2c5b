//! Rights: those that a binary declares for itself, and asking about another's.

use k8s_openapi::api::{
    authentication::v1::UserInfo,
    authorization::v1::{SubjectAccessReview, SubjectAccessReviewSpec},
    rbac::v1::PolicyRule,
};
use kube::{Api, Client, api::PostParams};
use serde_json::{Value, json};

use crate::Key;

/// The API group of roles and bindings.
pub const GROUP: &str = "rbac.authorization.k8s.io";
/// The verbs that a cache needs.
pub const WATCH: &[&str] = &["list", "watch"];
/// The verbs for a cache and live reads.
pub const READ: &[&str] = &["get", "list", "watch"];
/// The verbs for dependents.
pub const MANAGE: &[&str] = &["get", "list", "watch", "create", "update", "patch", "delete"];

/// What a binary needs, from which its roles are generated.
#[derive(Clone, Debug, Default)]
pub struct Rights {
    /// Rules for its ClusterRole.
    pub cluster: Vec<PolicyRule>,
    /// Rules for the Role in its own namespace.
    pub own_namespace: Vec<PolicyRule>,
}

impl Rights {
    /// What every [`Manager`](crate::Manager) needs: the reviews that guard `/metrics`.
    pub fn of_manager() -> Self {
        let cluster = vec![
            rule("authentication.k8s.io", &["tokenreviews"], &["create"]),
            rule("authorization.k8s.io", &["subjectaccessreviews"], &["create"]),
        ];
        Self { cluster, own_namespace: Vec::new() }
    }

    /// Adds what a controller needs to record Events and to hold the Lease of this name.
    pub fn with_controller(mut self, lease: &str) -> Self {
        self.cluster.push(rule("", &["events"], &["create", "patch"]));
        self.own_namespace.extend([
            // RBAC cannot limit `create` to a name.
            rule("coordination.k8s.io", &["leases"], &["create"]),
            named_rule("coordination.k8s.io", "leases", &[lease], &["get", "list", "watch", "update"]),
        ]);
        self
    }

    /// Adds what [`Owners`](crate::dependent::Owners) of these kinds need.
    pub fn with_owners(mut self, group: &str, plurals: &[&str]) -> Self {
        let below =
            plurals.iter().flat_map(|plural| ["status", "finalizers"].map(|part| format!("{plural}/{part}")));
        self.cluster.extend([
            rule(group, plurals, &[READ, &["patch"]].concat()),
            PolicyRule { resources: Some(below.collect()), ..rule(group, &[], &["update"]) },
        ]);
        self
    }

    /// Adds what [`Dependents`](crate::dependent::Dependents) of these kinds need.
    pub fn with_dependents(mut self, group: &str, plurals: &[&str]) -> Self {
        self.cluster.push(rule(group, plurals, MANAGE));
        self
    }

    /// Adds what an [optional](crate::Watch::optional) watch needs to wait for these CRDs.
    pub fn with_optional(mut self, crds: &[&str]) -> Self {
        self.cluster.push(named_rule("apiextensions.k8s.io", "customresourcedefinitions", crds, WATCH));
        self
    }
}

/// A rule on every object of some resources.
pub fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> PolicyRule {
    PolicyRule {
        api_groups: Some(owned(&[group])),
        resources: Some(owned(resources)),
        verbs: owned(verbs),
        ..Default::default()
    }
}

/// A rule on the objects with these names only.
pub fn named_rule(group: &str, resource: &str, names: &[&str], verbs: &[&str]) -> PolicyRule {
    PolicyRule { resource_names: Some(owned(names)), ..rule(group, &[resource], verbs) }
}

/// The content of a binding that gives a Role or ClusterRole to one ServiceAccount.
pub fn binding(kind: &str, role: &str, account: &Key) -> Value {
    json!({
        "roleRef": {"apiGroup": GROUP, "kind": kind, "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": account.name(), "namespace": account.namespace()}],
    })
}

/// Asks the API server whether `user` may do what the attributes in `access` describe.
pub async fn may(client: &Client, user: UserInfo, access: SubjectAccessReviewSpec) -> kube::Result<bool> {
    let UserInfo { username, uid, groups, extra } = user;
    let spec = SubjectAccessReviewSpec { user: username, uid, groups, extra, ..access };
    let review = SubjectAccessReview { spec, ..Default::default() };
    let review = Api::all(client.clone()).create(&PostParams::default(), &review).await?;
    Ok(review.status.is_some_and(|status| status.allowed))
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}
