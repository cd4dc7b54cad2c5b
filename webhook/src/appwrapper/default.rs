//! What a new wrapper is given.

use std::sync::Arc;

use oarlock_api::{
    names::to_label_value,
    workload::{FINALIZER, is_managed_by_us, label},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Admission;
use crate::review::{Addition, Admit, Answer, Request};

pub struct Defaulter(pub Arc<Admission>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
    uid: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpecHead {
    managed_by: Option<String>,
}

impl Admit for Defaulter {
    async fn admit(&self, request: &Request<'_>) -> serde_json::Result<Answer> {
        let mut answer = Answer::default();
        let Some(object) = request.object.as_ref().filter(|_| request.old_object.is_none()) else {
            return Ok(answer);
        };
        // The schema is checked after this, and says better what is wrong with a spec that has no such head.
        let Ok(spec) = object.spec::<SpecHead>() else { return Ok(answer) };
        let (metadata, user) = (&object.metadata, request.user::<User>()?);
        let mut add = |path: String, value: Value| answer.patch.push(Addition { path, value });

        let mut labels =
            vec![(label::USER, to_label_value(&user.username)), (label::USER_ID, to_label_value(&user.uid))];
        if metadata.label(label::QUEUE).is_none() && !self.0.config.default_queue_name.is_empty() {
            labels.push((label::QUEUE, self.0.config.default_queue_name.clone()));
        }
        if metadata.labels.is_empty() {
            add("/metadata/labels".into(), labels.into_iter().collect());
        } else {
            for (key, value) in labels {
                add(format!("/metadata/labels/{}", key.replace('/', "~1")), value.into());
            }
        }
        // Here it costs nothing; from the controller, one write for each wrapper.
        if is_managed_by_us(spec.managed_by.as_deref()) && !metadata.has_our_finalizer() {
            match metadata.finalizers.is_empty() {
                true => add("/metadata/finalizers".into(), json!([FINALIZER])),
                false => add("/metadata/finalizers/-".into(), json!(FINALIZER)),
            }
        }
        Ok(answer)
    }
}
