//! What a new wrapper is given.

use std::sync::Arc;

use oarlock_api::{
    json::{items, type_of},
    kueue::{MULTI_KUEUE, Mode, POD_SETS_GATE, gates, key::ADMISSION_GATED_BY, queue_name},
    names::to_label_value,
    workload::{FINALIZER, is_managed_by_us, label},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Admission, SpecHead, quota_unknown};
use crate::{
    author::within_time,
    review::{Addition, Admit, Answer, Object, Request},
};

pub struct Defaulter(pub Arc<Admission>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
    uid: String,
}

impl Defaulter {
    /// Whether a wrapper has a kind whose pods Kueue's own integration may count otherwise than we do.
    fn is_miscounted(&self, wrapper: &Object<'_>) -> bool {
        let spec = wrapper.spec::<Value>().unwrap_or_default();
        items(&spec["components"]).iter().any(|component| {
            let [api_version, kind] = type_of(&component["template"]);
            self.0.config.kinds.find(api_version, kind).is_some_and(|kind| kind.has_pods() && !kind.exact)
        })
    }
}

impl Admit for Defaulter {
    async fn admit(&self, request: &Request<'_>) -> serde_json::Result<Answer> {
        let mut answer = Answer::default();
        let Some(object) = request.created() else {
            return Ok(answer);
        };
        // The schema is checked after this, and says better what is wrong with a spec that has no such head.
        let Ok(spec) = object.spec::<SpecHead>() else { return Ok(answer) };
        let (metadata, user) = (&object.metadata, request.user::<User>()?);
        let standing = match within_time(self.0.queueing.standing(&request.namespace)).await {
            Ok(standing) => standing,
            Err(why) => return Ok(quota_unknown(answer, why)),
        };
        let mut add = |path: String, value: Value| answer.patch.push(Addition { path, value });

        let mut labels =
            vec![(label::USER, to_label_value(&user.username)), (label::USER_ID, to_label_value(&user.uid))];
        let default_queue = standing.default_queue(metadata).filter(|_| queue_name(metadata).is_none());
        labels.extend(default_queue.map(|name| (label::QUEUE, name.to_owned())));
        if metadata.labels.is_empty() {
            add("/metadata/labels".into(), labels.into_iter().collect());
        } else {
            for (key, value) in labels {
                add(format!("/metadata/labels/{}", key.replace('/', "~1")), value.into());
            }
        }

        let (queue, mut is_ours) =
            (queue_name(metadata).or(default_queue), is_managed_by_us(spec.managed_by.as_deref()));
        if object.has_spec() && !spec.suspend && standing.needs_quota(queue.is_some()) {
            add("/spec/suspend".into(), true.into());
        }
        if object.has_spec() && is_ours && queue.is_some_and(|queue| standing.is_multi_kueue(queue)) {
            add("/spec/managedBy".into(), MULTI_KUEUE.into());
            is_ours = false;
        }
        if is_ours
            && standing.setup.mode == Mode::BuiltIn
            && standing.needs_quota(queue.is_some())
            && self.is_miscounted(object)
        {
            let mut gates = gates(metadata);
            gates.retain(|gate| *gate != POD_SETS_GATE);
            let gates = [gates, vec![POD_SETS_GATE]].concat().join(",");
            match metadata.annotations.is_empty() {
                true => add("/metadata/annotations".into(), json!({ADMISSION_GATED_BY: gates})),
                false => add(
                    format!("/metadata/annotations/{}", ADMISSION_GATED_BY.replace('/', "~1")),
                    gates.into(),
                ),
            }
        }
        if is_ours {
            answer.add_finalizers(metadata, &[FINALIZER]);
        }
        Ok(answer)
    }
}
