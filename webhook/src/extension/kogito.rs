//! Kogito's rules that need the API server.

use oarlock_api::kogito::{
    Backend, GROUP, INFRA, InfraSpec, RUNTIME, SUPPORTING_SERVICE, ServiceSpec, check_infra, check_service,
    default_service,
};
use oarlock_controller_runtime::{
    Objects,
    rbac::{Rights, rule},
};

use super::{Admitted, Extension, Review, Unchecked};
use crate::author::Right;

pub const EXTENSION: Extension = Extension {
    name: "kogito",
    kinds: &[
        Admitted::new(RUNTIME, default_service),
        Admitted::new(SUPPORTING_SERVICE, default_service),
        Admitted::new(INFRA, |_| {}),
    ],
    rights: || Rights {
        cluster: vec![rule(GROUP, &[SUPPORTING_SERVICE.plural], &["list"])],
        ..Default::default()
    },
};

pub(super) async fn validate(review: &mut Review<'_>) -> Result<(), Unchecked> {
    if review.kind == INFRA {
        return validate_infra(review).await;
    }
    let spec: ServiceSpec = review.object.spec()?;
    review.answer.include(check_service(review.name(), &spec));
    let Some(type_) = spec.service_type else { return Ok(()) };
    for other in
        Objects::new(review.client.clone(), review.kind.resource()).list(review.namespace, "").await?
    {
        if other.name() != review.name()
            && other.spec::<ServiceSpec>()?.is_some_and(|it| it.service_type == Some(type_))
        {
            review
                .answer
                .findings
                .refuse("spec.serviceType", format_args!("{} is this namespace's {type_:?}", other.name()));
        }
    }
    Ok(())
}

async fn validate_infra(review: &mut Review<'_>) -> Result<(), Unchecked> {
    let spec: InfraSpec = review.object.spec()?;
    review.answer.include(check_infra(review.name(), &spec));
    let distant = spec
        .resource
        .filter(|it| review.is_sound() && !["", review.namespace].contains(&it.namespace.as_str()));
    let Some((place, resource)) = distant.and_then(|it| Some((it.place().ok()?, it))) else { return Ok(()) };
    let (backend, api_version, _, plural) = Backend::SERVED[place];
    let mut rights =
        vec![Right::in_version("get", api_version, plural, &resource.namespace).named(&resource.name)];
    rights.extend((backend != Backend::Kafka).then(|| Right::new("get", "", "secrets", &resource.namespace)));
    Ok(review
        .require("spec.resource.namespace", "its address and credentials would be copied from there", rights)
        .await?)
}
