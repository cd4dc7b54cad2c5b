//! Admission for the controllers that are opt-in. Nothing here runs unless one's configurations are installed.

mod binding;
mod gateway;
mod kogito;

use std::sync::Arc;

use futures::FutureExt;
use kube::Client;
use oarlock_api::{crd::CustomKind, problem::Problem};
use oarlock_controller_runtime::rbac::Rights;
use serde_json::Value;

use crate::{
    author::{Author, Right, within_time},
    review::{Addition, Admit, Answer, Object, Refusal, Request},
};

/// An opt-in controller's part in admission.
pub struct Extension {
    /// Its name, such as `kogito`.
    pub name: &'static str,
    /// Its kinds that have rules.
    pub kinds: &'static [Admitted],
    /// What the webhook needs for them, beyond its usual rights.
    pub rights: fn() -> Rights,
}

/// A kind that has rules.
pub struct Admitted {
    /// Its names.
    pub kind: CustomKind,
    /// Whether its deletion is checked too.
    pub guards_deletion: bool,
    finalizers: &'static [&'static str],
    default: fn(&mut Value),
}

impl Admitted {
    const fn new(kind: CustomKind, default: fn(&mut Value)) -> Self {
        Self { kind, guards_deletion: false, finalizers: &[], default }
    }
}

impl Extension {
    /// Kogito's.
    pub const KOGITO: Self = kogito::EXTENSION;
    /// Kong's.
    pub const GATEWAY: Self = gateway::EXTENSION;
    /// Verrazzano's.
    pub const BINDING: Self = binding::EXTENSION;
    pub(crate) const ALL: [Self; 3] = [Self::KOGITO, Self::GATEWAY, Self::BINDING];

    /// The name of its mutating and of its validating configuration.
    pub fn configuration(&self) -> String {
        format!("oarlock-{}", self.name)
    }
}

/// What the rules of one request work with.
struct Review<'a> {
    client: &'a Client,
    kind: CustomKind,
    namespace: &'a str,
    object: &'a Object<'a>,
    author: Author<'a>,
    answer: Answer,
}

/// Why the rules could not be applied.
enum Unchecked {
    Malformed(serde_json::Error),
    Unanswered(kube::Error),
}

impl From<serde_json::Error> for Unchecked {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error)
    }
}

impl From<kube::Error> for Unchecked {
    fn from(error: kube::Error) -> Self {
        Self::Unanswered(error)
    }
}

/// Defaults or validates any of their kinds.
pub enum Extensions {
    Defaulter,
    Validator(Client, Arc<binding::Neighbours>),
}

impl Extensions {
    pub fn validator(client: Client) -> Self {
        Self::Validator(client.clone(), Arc::new(binding::Neighbours::new(client)))
    }
}

impl Admit for Extensions {
    async fn admit(&self, request: &Request<'_>) -> serde_json::Result<Answer> {
        let mut kinds = Extension::ALL.iter().flat_map(|extension| extension.kinds);
        let Some(admitted) =
            kinds.find(|it| (it.kind.group, it.kind.kind) == (&request.kind.group, &request.kind.kind))
        else {
            return Err(serde::de::Error::custom("this path is not for its kind"));
        };
        match self {
            Self::Defaulter => default(admitted, request),
            Self::Validator(client, neighbours) => {
                validate(client, neighbours, admitted.kind, request).boxed().await
            }
        }
    }
}

fn default(admitted: &Admitted, request: &Request<'_>) -> serde_json::Result<Answer> {
    let mut answer = Answer::default();
    let Some(object) = request.created() else {
        return Ok(answer);
    };
    let given: Value = object.spec()?;
    let mut spec = given.clone();
    (admitted.default)(&mut spec);
    if spec != given {
        answer.patch.push(Addition { path: "/spec".into(), value: spec });
    }
    answer.add_finalizers(&object.metadata, admitted.finalizers);
    Ok(answer)
}

async fn validate(
    client: &Client,
    neighbours: &binding::Neighbours,
    kind: CustomKind,
    request: &Request<'_>,
) -> serde_json::Result<Answer> {
    let (new, old) = (request.object.as_ref(), request.old_object.as_ref());
    // So that one which has turned invalid can still be labelled, and lose its finalizers.
    if let Some((new, old)) = new.zip(old)
        && new.spec::<Value>()? == old.spec::<Value>()?
    {
        return Ok(Answer::default());
    }
    let Some(object) = new.or(old) else { return Ok(Answer::default()) };
    let author = Author { client, user: request.user()? };
    let mut review =
        Review { client, kind, namespace: &request.namespace, object, author, answer: Answer::default() };
    let rules = async {
        let checked = match kind.group {
            _ if new.is_none() => binding::validate_deletion(&mut review, neighbours).await,
            oarlock_api::kogito::GROUP => kogito::validate(&mut review).await,
            oarlock_api::gateway::GROUP => gateway::validate(&mut review).await,
            _ => binding::validate(&mut review, neighbours).await,
        };
        match checked {
            Ok(()) => Ok(Ok(())),
            Err(Unchecked::Malformed(error)) => Ok(Err(error)),
            Err(Unchecked::Unanswered(error)) => Err(error),
        }
    };
    match within_time(rules).await {
        Ok(decoded) => decoded?,
        Err(why) => review
            .answer
            .refuse(Refusal::InternalError, Problem::new("spec", format!("cannot be checked: {why}"))),
    }
    review.answer.judge_unknown(request);
    Ok(review.answer)
}

impl Review<'_> {
    fn name(&self) -> &str {
        &self.object.metadata.name
    }

    /// Names from the spec may go into URLs only after this.
    fn is_sound(&self) -> bool {
        self.answer.findings.problems.is_empty()
    }

    /// Refuses the request unless its author has every one of the rights.
    async fn require(&mut self, field: &str, why: &str, rights: Vec<Right>) -> kube::Result<()> {
        if let Some(lacking) = self.author.lacking(rights).await? {
            self.answer.refuse(Refusal::Forbidden, Problem::new(field, format!("{why}, but {lacking}")));
        }
        Ok(())
    }
}
