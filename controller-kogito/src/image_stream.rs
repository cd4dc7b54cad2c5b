//! OpenShift's ImageStreams, each shared by the services of a namespace whose images have its name.

use std::{collections::BTreeMap, sync::Arc};

use oarlock_api::{image::Image, names::to_dns_label, pod_template::items, problem::Quoted};
use oarlock_controller_runtime::{
    Action, Key, Reconciler,
    dependent::{Error, Owner, Result},
};
use serde_json::{Value, json};

use crate::{
    Settings, service,
    world::{Kogito, World},
};

/// The tag that one service runs.
pub struct Wanted {
    pub stream: Key,
    pub tag: String,
    /// `None` for a runtime with no image, which a build is to push.
    from: Option<String>,
}

pub fn wanted(settings: &Settings, user: &Kogito) -> Option<Wanted> {
    let text = service::image(settings, user.name(), &user.spec);
    let image = Image::parse(&text).ok()?;
    Some(Wanted {
        stream: user.key().sibling(&to_dns_label(image.name.rsplit('/').next()?)),
        tag: image.digest.or(image.tag)?.replace(':', "-"),
        from: (!user.spec.image.is_empty() || user.spec.service_type.is_some()).then(|| text.clone()),
    })
}

impl Wanted {
    /// The reference that the tag's ImageStreamTag has, which cannot itself be watched.
    pub fn resolve(&self, stream: &Value) -> std::result::Result<String, String> {
        let tagged = |part: &str, field: &str| {
            items(&stream[part]["tags"]).iter().find(|tag| tag[field] == *self.tag).unwrap_or(&Value::Null)
        };
        let (spec, status, name) =
            (tagged("spec", "name"), tagged("status", "tag"), format!("{}:{}", self.stream.name(), self.tag));
        let from = spec["from"]["name"].as_str();
        if let Some(image) = self.from.as_deref().filter(|image| !stream.is_null() && from != Some(image)) {
            return Err(format!("ImageStreamTag {name} does not come from {}", Quoted(image)));
        }
        let newest = &status["items"][0];
        let is_stale = self.from.is_some() && newest["generation"].as_i64() < spec["generation"].as_i64();
        let Some(reference) = newest["dockerImageReference"].as_str().filter(|_| !is_stale) else {
            let why = status["conditions"][0]["message"].as_str().map(|why| format!(": {why}"));
            return Err(format!("ImageStreamTag {name} has no image yet{}", why.unwrap_or_default()));
        };
        let registry = stream["status"]["dockerImageRepository"].as_str().filter(|it| !it.is_empty());
        let local =
            registry.zip(newest["image"].as_str()).filter(|_| spec["referencePolicy"]["type"] == "Local");
        Ok(local.map_or(reference.to_owned(), |(registry, digest)| format!("{registry}@{digest}")))
    }
}

/// Never deletes a stream, which may hold built images. It is collected with the last of its users.
pub struct ImageStreams(pub Arc<World>);

impl Reconciler for ImageStreams {
    type Error = Error;

    async fn reconcile(&self, key: &Key) -> Result<Action> {
        let World { streams, stream_users, settings, .. } = &*self.0;
        if !streams.cache().is_served() {
            return Ok(Action::Done);
        }
        let mut users: Vec<_> =
            stream_users.iter().flat_map(|users| users.get(key)).map(|(_, user)| user).collect();
        if users.is_empty() || users.iter().any(|user| user.deleted.is_some()) {
            return Ok(Action::Done);
        }
        users.sort_by_key(|user| user.seniority());
        let mut tags = BTreeMap::new();
        for (user, Wanted { tag, from, .. }) in
            users.iter().filter_map(|user| Some((user, wanted(settings, user)?)))
        {
            tags.entry(tag.clone()).or_insert(json!({
                "name": tag,
                "from": from.map(|image| json!({"kind": "DockerImage", "name": image})),
                "referencePolicy": {"type": "Local"},
                "importPolicy": {"insecure": user.spec.insecure_image_registry},
            }));
        }
        let stream = json!({
            "metadata": {"ownerReferences": users.iter().filter_map(|user| user.owner_reference()).collect::<Value>()},
            "spec": {"lookupPolicy": {"local": true}, "tags": tags.into_values().collect::<Value>()},
        });
        match streams.apply(&Owner::detached(key.clone(), "image-stream"), stream).await {
            // Its users report it if it lacks their tag.
            Ok(_) | Err(Error::Foreign(..)) => Ok(Action::Done),
            Err(error) => Err(error),
        }
    }
}
