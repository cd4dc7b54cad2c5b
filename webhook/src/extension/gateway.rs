//! Kong's rules that need the API server: no object gives anyone a right that its author lacks.

use oarlock_api::gateway::{
    CONTROL_PLANE, ControlPlaneSpec, DATA_PLANE, FINALIZERS, Scope, WEBHOOK_LISTEN, check_control_plane,
    check_data_plane, controller_rules, default_control_plane, default_data_plane,
};
use oarlock_controller_runtime::rbac::Rights;

use super::{Admitted, Extension, Review, Unchecked};
use crate::author::Right;

pub const EXTENSION: Extension = Extension {
    name: "gateway",
    kinds: &[
        Admitted { finalizers: &FINALIZERS, ..Admitted::new(CONTROL_PLANE, default_control_plane) },
        Admitted::new(DATA_PLANE, default_data_plane),
    ],
    rights: Rights::default,
};

pub(super) async fn validate(review: &mut Review<'_>) -> Result<(), Unchecked> {
    let own = [("apps", "deployments"), ("", "services")]
        .map(|(group, plural)| Right::new("create", group, plural, review.namespace));
    if review.kind == DATA_PLANE {
        review.answer.include(check_data_plane(review.name(), &review.object.spec()?));
        return Ok(review.require("spec", "it runs pods behind a Service", own.into()).await?);
    }
    let spec: ControlPlaneSpec = review.object.spec()?;
    review.answer.include(check_control_plane(review.name(), &spec));
    if !review.is_sound() {
        return Ok(());
    }
    // A namespace that has no grant yet may get one at any time.
    let (namespaces, rules) =
        (spec.namespaces(review.namespace).unwrap_or([""].into()), controller_rules(Scope::Namespaced));
    let namespaced = namespaces.into_iter().flat_map(|namespace| Right::all_in(&rules, namespace));
    let rights = own
        .into_iter()
        .chain(namespaced)
        .chain(Right::all_in(&controller_rules(Scope::Cluster), ""))
        .collect();
    review
        .require("spec.watchNamespaces", "its pods would have an ingress controller's rights", rights)
        .await?;
    if spec.has_webhook() {
        let right =
            Right::new("create", "admissionregistration.k8s.io", "validatingwebhookconfigurations", "");
        let why =
            format!("unless {WEBHOOK_LISTEN} is \"off\", its pods would see and could refuse others' writes");
        review.require("spec.deployment.podTemplateSpec", &why, vec![right]).await?;
    }
    Ok(())
}
