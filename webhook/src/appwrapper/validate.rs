//! Which wrappers, and which changes to them, are refused.

use std::sync::Arc;

use k8s_openapi::api::authentication::v1::UserInfo;
use oarlock_api::{
    StringMap,
    workload::{Spec, check_annotations, check_changed_metadata, check_changed_spec, examine},
};

use super::Admission;
use crate::review::{Admit, Answer, Object, Request};

pub struct Validator(pub Arc<Admission>);

impl Admit for Validator {
    async fn admit(&self, request: &Request<'_>) -> serde_json::Result<Answer> {
        match (&request.old_object, &request.object) {
            (None, Some(new)) => self.0.validate_create(request, new).await,
            (Some(old), Some(new)) => self.0.validate_update(old, new),
            (_, None) => Ok(Answer::default()),
        }
    }
}

impl Admission {
    async fn validate_create(&self, request: &Request<'_>, new: &Object<'_>) -> serde_json::Result<Answer> {
        let (metadata, spec) = (&new.metadata, new.spec::<Spec>()?);
        let examination = examine(&request.namespace, &metadata.name, &spec.components);
        let mut answer = Answer { findings: examination.findings, ..Default::default() };
        match request.options.as_ref().map(|options| options.field_validation.as_str()) {
            Some("Ignore") => {}
            Some("Warn") => answer.findings.warnings.extend(examination.unknown_fields),
            _ => answer.findings.problems.extend(examination.unknown_fields),
        }
        answer.include(check_annotations(
            &StringMap::new(),
            &metadata.annotations,
            &self.config.fault_tolerance,
        ));
        let user = Some(request.user::<UserInfo>()?)
            .filter(|_| self.config.user_rbac_admission_check != Some(false));
        self.access.check(user.as_ref(), &request.namespace, &examination.components, &mut answer).await;
        Ok(answer)
    }

    /// Looks only at what changed, so that a wrapper which today's rules would refuse can still be
    /// suspended, mended and deleted.
    fn validate_update(&self, old: &Object<'_>, new: &Object<'_>) -> serde_json::Result<Answer> {
        let mut answer = Answer::default();
        // Nothing is ever created for a wrapper that is being deleted, whatever else the update holds.
        if old.metadata.is_deleting() && new.metadata.finalizers.len() < old.metadata.finalizers.len() {
            return Ok(answer);
        }
        answer.findings.problems = check_changed_metadata(&old.metadata, &new.metadata);
        answer.include(check_annotations(
            &old.metadata.annotations,
            &new.metadata.annotations,
            &self.config.fault_tolerance,
        ));
        if old.spec_json() != new.spec_json() {
            answer.findings.problems.extend(check_changed_spec(&old.spec()?, &new.spec()?));
        }
        Ok(answer)
    }
}
