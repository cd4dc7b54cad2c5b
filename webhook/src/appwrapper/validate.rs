//! Which wrappers, and which changes to them, are refused.

use std::sync::Arc;

use k8s_openapi::api::authentication::v1::UserInfo;
use oarlock_api::{
    StringMap,
    kueue::{Change, Mode, check_labels, queue_name},
    problem::Problem,
    workload::{AppWrapper, Spec, check_annotations, check_changed_metadata, check_changed_spec, examine},
};

use super::{Admission, SpecHead, quota_unknown};
use crate::{
    author::within_time,
    review::{Admit, Answer, Object, Refusal, Request},
};

pub struct Validator(pub Arc<Admission>);

impl Admit for Validator {
    async fn admit(&self, request: &Request<'_>) -> serde_json::Result<Answer> {
        match (&request.old_object, &request.object) {
            (None, Some(new)) => self.0.validate_create(request, new).await,
            (Some(old), Some(new)) => self.0.validate_update(&request.namespace, old, new).await,
            (_, None) => Ok(Answer::default()),
        }
    }
}

impl Admission {
    async fn validate_create(&self, request: &Request<'_>, new: &Object<'_>) -> serde_json::Result<Answer> {
        let (metadata, spec) = (&new.metadata, new.spec::<Spec>()?);
        let examination = examine(&request.namespace, &metadata.name, &spec.components, &self.config.kinds);
        let mut answer = Answer { findings: examination.findings, ..Default::default() };
        let standing = match within_time(self.queueing.standing(&request.namespace)).await {
            Ok(standing) => standing,
            Err(why) => return Ok(quota_unknown(answer, why)),
        };
        let needs_quota = standing.needs_quota(queue_name(metadata).is_some());
        if needs_quota && standing.setup.mode == Mode::BuiltIn {
            // Kueue's own integration cannot read such a template, so the wrapper would never be queued.
            answer.findings.problems.append(&mut answer.findings.unknown_fields);
        }
        answer.judge_unknown(request);
        if needs_quota && !spec.suspend {
            answer.refuse(
                Refusal::Invalid,
                Problem::new("spec.suspend", "must be true for an AppWrapper that is queued"),
            );
        }
        if standing.setup.is_managing() {
            answer.findings.problems.extend(check_labels(metadata, None));
        }
        answer.findings.warnings.extend(standing.warning(metadata));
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
    async fn validate_update(
        &self,
        namespace: &str,
        old: &Object<'_>,
        new: &Object<'_>,
    ) -> serde_json::Result<Answer> {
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
        let (was, is) = (&old.metadata, &new.metadata);
        let (was_suspended, is_suspended) = if old.spec_json() != new.spec_json() {
            let (old, new) = (old.spec::<Spec>()?, new.spec::<Spec>()?);
            answer.findings.problems.extend(check_changed_spec(&old, &new));
            (old.suspend, new.suspend)
        } else if (&was.labels, &was.annotations, &was.owner_references)
            != (&is.labels, &is.annotations, &is.owner_references)
        {
            new.spec::<SpecHead>().map(|spec| (spec.suspend, spec.suspend))?
        } else {
            return Ok(answer);
        };
        let quota_checked = within_time(async {
            let standing = self.queueing.standing(namespace).await?;
            if standing.setup.is_managing() {
                let has_default_queue = standing.default_queue(is).is_some();
                let change = Change { old: was, was_suspended, is_suspended, has_default_queue };
                answer.findings.problems.extend(check_labels(is, Some(change)));
            }
            if queue_name(was) != queue_name(is) {
                answer.findings.warnings.extend(standing.warning(is));
            }
            let [needed, needs] =
                [was, is].map(|metadata| standing.needs_quota(queue_name(metadata).is_some()));
            if needs
                && !is_suspended
                && (was_suspended || !needed)
                && !standing.is_admitted(&whole(new).map_err(kube::Error::SerdeError)?).await?
            {
                let why =
                    "a queued AppWrapper runs only once Kueue has admitted its Workload, for all its pods";
                answer.refuse(Refusal::Forbidden, Problem::new("spec.suspend", why));
            }
            Ok(())
        });
        Ok(match quota_checked.await {
            Ok(()) => answer,
            Err(why) => quota_unknown(answer, why),
        })
    }
}

fn whole(object: &Object<'_>) -> serde_json::Result<AppWrapper> {
    Ok(AppWrapper { metadata: object.metadata.clone(), spec: object.spec()?, status: object.status()? })
}
