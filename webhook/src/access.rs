//! What the cluster says of the kinds in a wrapper, and of its author's right to create them.

use std::collections::BTreeMap;

use futures::future::join_all;
use k8s_openapi::api::authentication::v1::UserInfo;
use kube::Client;
use oarlock_api::{
    problem::{Problem, Quoted},
    workload::{Examined, kinds::Kinds},
};
use oarlock_controller_runtime::Discovery;

use crate::{
    author::{Author, Right, within_time},
    review::{Answer, Refusal},
};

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
            let author = Author { client: &self.client, user: user.clone() };
            if !author.may(Right::in_version("create", api_version, resource, namespace)).await? {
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
