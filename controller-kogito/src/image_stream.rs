//! OpenShift's ImageStreams, each shared by the services of a namespace whose images have its name.

use std::{collections::BTreeMap, sync::Arc};

use oarlock_api::{
    image::Image,
    json::items,
    names::to_dns_label,
    problem::{Quoted, cut},
};
use oarlock_controller_runtime::{
    Action, Key, Reconciler,
    dependent::{Error, OWNER_LABEL, Owner, Result, digest},
};
use serde_json::{Value, json};

use crate::{
    Settings, service,
    world::{Kogito, World},
};

/// The tag that one service runs.
pub struct Wanted {
    pub stream: Key,
    tag: String,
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
    /// For when its own tag is that of an image from another repository.
    fn second_tag(&self) -> String {
        format!("{}-{}", cut(&self.tag, 100), &digest(&self.from)[..8])
    }

    /// The name of its ImageStreamTag, which cannot itself be watched, and the reference that that has.
    pub fn resolve(&self, stream: &Value) -> std::result::Result<(String, String), String> {
        let tagged = |part: &str, field: &str, tag: &str| {
            items(&stream[part]["tags"]).iter().find(|it| it[field] == tag).unwrap_or(&Value::Null)
        };
        // In someone else's stream, a runtime with no image takes its tag from wherever that comes.
        let is_theirs = stream["metadata"]["labels"][OWNER_LABEL].is_null();
        let fits = |tag: &String| {
            tagged("spec", "name", tag)["from"]["name"].as_str() == self.from.as_deref()
                || is_theirs && self.from.is_none()
        };
        let Some(tag) =
            [self.tag.clone()].into_iter().chain(self.from.as_ref().map(|_| self.second_tag())).find(fits)
        else {
            let image = Quoted(self.from.as_deref().unwrap_or("a build"));
            return Err(format!("ImageStream {} has no tag for {image}", self.stream.name()));
        };
        let (spec, status, name) = (
            tagged("spec", "name", &tag),
            tagged("status", "tag", &tag),
            format!("{}:{tag}", self.stream.name()),
        );
        let newest = &status["items"][0];
        let is_stale = self.from.is_some() && newest["generation"].as_i64() < spec["generation"].as_i64();
        let Some(reference) = newest["dockerImageReference"].as_str().filter(|_| !is_stale) else {
            let why = status["conditions"][0]["message"].as_str().map(|why| format!(": {why}"));
            return Err(format!("ImageStreamTag {name} has no image yet{}", why.unwrap_or_default()));
        };
        let registry = stream["status"]["dockerImageRepository"].as_str().filter(|it| !it.is_empty());
        let local =
            registry.zip(newest["image"].as_str()).filter(|_| spec["referencePolicy"]["type"] == "Local");
        Ok((name, local.map_or(reference.to_owned(), |(registry, digest)| format!("{registry}@{digest}"))))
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
        // A build pushes to the plain tag, so that goes to its runtime first.
        users.sort_by_key(|user| (!user.spec.image.is_empty(), user.seniority()));
        let mut tags = BTreeMap::<_, Value>::new();
        for (user, wanted) in users.iter().filter_map(|user| Some((user, wanted(settings, user)?))) {
            let is_taken =
                tags.get(&wanted.tag).is_some_and(|it| it["from"]["name"].as_str() != wanted.from.as_deref());
            let tag = if is_taken { wanted.second_tag() } else { wanted.tag };
            tags.entry(tag.clone()).or_insert(json!({
                "name": tag,
                "from": wanted.from.map(|image| json!({"kind": "DockerImage", "name": image})),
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
