//! What the cluster says of the kinds in a wrapper, and of its author's right to create them.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use k8s_openapi::api::{
    authentication::v1::UserInfo,
    authorization::v1::{ResourceAttributes, SubjectAccessReviewSpec},
};
use kube::Client;
use oarlock_api::{
    problem::{Problem, Quoted},
    workload::{
        Examined,
        kinds::{self, Kinds},
    },
};
use oarlock_controller_runtime::{Discovery, describe, rbac};

use crate::review::{Answer, Refusal};

/// Well inside the API server's 10 s for the whole admission, so that the user hears the cause.
const PATIENCE: Duration = Duration::from_secs(6);

pub struct Access {
    client: Client,
    discovery: Discovery,
    kinds: Kinds,
}

enum Finding {
    Fine,
    NotServed,
    ClusterScoped,
    Denied(String),
}

impl Access {
    pub fn new(client: Client, kinds: Kinds) -> Self {
        Self { discovery: Discovery::new(client.clone()), client, kinds }
    }

    /// Checks each distinct kind once, all at the same time. With no `user`, rights are not checked.
    /// No answer about rights is ever kept for another request.
    pub async fn check(
        &self,
        user: Option<&UserInfo>,
        namespace: &str,
        components: &[Examined],
        answer: &mut Answer,
    ) {
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        for (index, component) in
            components.iter().enumerate().filter(|(_, component)| !component.kind.is_empty())
        {
            by_kind.entry((component.api_version.as_str(), component.kind.as_str())).or_default().push(index);
        }
        let checks = by_kind
            .keys()
            .map(|&(api_version, kind)| within_time(self.check_kind(user, namespace, api_version, kind)));
        for (((api_version, kind), indexes), finding) in by_kind.iter().zip(join_all(checks).await) {
            let (api_version, kind) = (Quoted(api_version), Quoted(kind));
            for index in indexes {
                let problem =
                    |why: String| Problem::new(format_args!("spec.components[{index}].template"), why);
                match &finding {
                    Ok(Finding::Fine) => {}
                    Ok(Finding::NotServed) => answer.findings.warnings.push(problem(format!(
                        "this cluster does not serve {kind} in {api_version}; the AppWrapper fails unless it does by the start"
                    ))),
                    Ok(Finding::ClusterScoped) => {
                        answer.refuse(Refusal::Invalid, problem(format!("{kind} is cluster-scoped, so it cannot be wrapped")));
                    }
                    Ok(Finding::Denied(why)) => answer.refuse(Refusal::Forbidden, problem(why.clone())),
                    Err(why) => answer.refuse(Refusal::InternalError, problem(format!("cannot check access to {kind}: {why}"))),
                }
            }
        }
    }

    async fn check_kind(
        &self,
        user: Option<&UserInfo>,
        namespace: &str,
        api_version: &str,
        kind: &str,
    ) -> kube::Result<Finding> {
        let served = self.discovery.resolve(api_version, kind).await?;
        if served.as_ref().is_some_and(|served| !served.namespaced) {
            return Ok(Finding::ClusterScoped);
        }
        let known = self.kinds.find(api_version, kind).map(|known| known.resource.as_str());
        // A kind that may be installed later under any plural takes the right to all of its group.
        let resource = served.as_ref().map(|served| served.resource.plural.as_str()).or(known).unwrap_or("*");
        if let Some(user) = user {
            let attributes = ResourceAttributes {
                verb: Some("create".into()),
                namespace: Some(namespace.into()),
                group: Some(kinds::group_of(api_version).into()),
                version: api_version.rsplit('/').next().map(Into::into),
                resource: Some(resource.into()),
                ..Default::default()
            };
            let access =
                SubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
            if !rbac::may(&self.client, user.clone(), access).await? {
                let (name, namespace) =
                    (Quoted(user.username.as_deref().unwrap_or_default()), Quoted(namespace));
                return Ok(Finding::Denied(match resource {
                    "*" => format!(
                        "this cluster does not serve {} in {}, so user {name} has no right to it",
                        Quoted(kind),
                        Quoted(api_version)
                    ),
                    _ => {
                        format!("user {name} is not authorized to create {resource} in namespace {namespace}")
                    }
                }));
            }
        }
        Ok(if served.is_some() { Finding::Fine } else { Finding::NotServed })
    }
}

/// Gives a question to the API server a deadline.
pub async fn within_time<T>(question: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
    match tokio::time::timeout(PATIENCE, question).await {
        Ok(answered) => answered.map_err(|error| describe(&error)),
        Err(_elapsed) => Err("the API server did not answer in time".into()),
    }
}
