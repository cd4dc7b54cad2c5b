//! Whether the author of an object has the rights that it would use or hand out.

use std::{collections::BTreeSet, fmt, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{
    authentication::v1::UserInfo,
    authorization::v1::{ResourceAttributes, SubjectAccessReviewSpec},
    rbac::v1::PolicyRule,
};
use kube::Client;
use oarlock_api::problem::Quoted;
use oarlock_controller_runtime::{describe, rbac};

/// Well inside the API server's 10 s for the whole admission, so that the user hears the cause.
const PATIENCE: Duration = Duration::from_secs(6);
const REVIEWS_AT_ONCE: usize = 32;
/// The reviews stop at this many refusals.
const MOST_NAMED: usize = 4;
/// With more rights than this, asking first for all of them at once saves reviews.
const FEW: usize = 4;

/// One verb on one resource. An empty version, namespace or name stands for any.
#[derive(Clone)]
pub struct Right {
    verb: String,
    group: String,
    version: String,
    resource: String,
    namespace: String,
    name: String,
}

impl Right {
    pub fn new(verb: &str, group: &str, resource: &str, namespace: &str) -> Self {
        Self {
            verb: verb.into(),
            group: group.into(),
            version: String::new(),
            resource: resource.into(),
            namespace: namespace.into(),
            name: String::new(),
        }
    }

    /// RBAC ignores the version, but an authorization webhook is told it.
    pub fn in_version(verb: &str, api_version: &str, resource: &str, namespace: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { version: version.into(), ..Self::new(verb, group, resource, namespace) }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Each that these rules give in a namespace.
    pub fn all_in(rules: &[PolicyRule], namespace: &str) -> Vec<Self> {
        let mut rights = Vec::new();
        for PolicyRule { api_groups, resources, verbs, .. } in rules {
            for (group, resource) in api_groups
                .iter()
                .flatten()
                .flat_map(|group| resources.iter().flatten().map(move |it| (group, it)))
            {
                rights.extend(verbs.iter().map(|verb| Self::new(verb, group, resource, namespace)));
            }
        }
        rights
    }
}

impl From<Right> for ResourceAttributes {
    fn from(Right { verb, group, version, resource, namespace, name }: Right) -> Self {
        let (resource, subresource) = resource.split_once('/').unwrap_or((&resource, ""));
        Self {
            verb: Some(verb),
            group: Some(group),
            version: Some(version),
            resource: Some(resource.into()),
            subresource: Some(subresource.into()),
            namespace: Some(namespace),
            name: Some(name),
            ..Default::default()
        }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { verb, group, resource, namespace, name, .. } = self;
        write!(f, "{verb} {resource}")?;
        for (word, part) in
            [(" of ", group), (" named ", name)].into_iter().filter(|(_, part)| !part.is_empty())
        {
            write!(f, "{word}{part}")?;
        }
        if namespace.is_empty() { f.write_str(" across the cluster") } else { write!(f, " in {namespace}") }
    }
}

pub struct Author<'a> {
    pub client: &'a Client,
    pub user: UserInfo,
}

impl Author<'_> {
    /// A sentence that names some of those rights that the author lacks, if there are any.
    pub async fn lacking(&self, mut rights: Vec<Right>) -> kube::Result<Option<String>> {
        if rights.len() > FEW {
            let everything = |namespace: &str| Right::new("*", "*", "*", namespace);
            if self.may(everything("")).await? {
                return Ok(None);
            }
            let namespaces: BTreeSet<_> =
                rights.iter().map(|right| right.namespace.as_str()).filter(|it| !it.is_empty()).collect();
            let limited = self.refused(namespaces.into_iter().map(everything).collect(), usize::MAX).await?;
            rights.retain(|right| {
                right.namespace.is_empty() || limited.iter().any(|it| it.namespace == right.namespace)
            });
        }
        let refused: Vec<_> = self.refused(rights, MOST_NAMED).await?.iter().map(Right::to_string).collect();
        let user = Quoted(self.user.username.as_deref().unwrap_or_default());
        Ok((!refused.is_empty()).then(|| format!("user {user} may not {}", refused.join(", nor "))))
    }

    async fn refused(&self, rights: Vec<Right>, most: usize) -> kube::Result<Vec<Right>> {
        let reviews = stream::iter(rights)
            .map(|right| async move { Ok((!self.may(right.clone()).await?).then_some(right)) });
        reviews
            .buffered(REVIEWS_AT_ONCE)
            .filter_map(|refusal| async { refusal.transpose() })
            .take(most)
            .try_collect()
            .await
    }

    pub async fn may(&self, right: Right) -> kube::Result<bool> {
        let access =
            SubjectAccessReviewSpec { resource_attributes: Some(right.into()), ..Default::default() };
        rbac::may(self.client, self.user.clone(), access).await
    }
}

/// Gives a question to the API server a deadline.
pub async fn within_time<T>(question: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
    match tokio::time::timeout(PATIENCE, question).await {
        Ok(answered) => answered.map_err(|error| describe(&error)),
        Err(_elapsed) => Err("the API server did not answer in time".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_review_names_the_version_and_the_subresource() {
        for (right, expected) in [
            (Right::in_version("create", "batch/v1", "jobs", "a"), ["batch", "v1", "jobs", ""]),
            (Right::in_version("create", "v1", "pods", "a"), ["", "v1", "pods", ""]),
            (Right::new("patch", "", "services/status", "a"), ["", "", "services", "status"]),
        ] {
            let ResourceAttributes { group, version, resource, subresource, .. } = right.into();
            assert_eq!([group, version, resource, subresource].map(Option::unwrap_or_default), expected);
        }
    }
}
