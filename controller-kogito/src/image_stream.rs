//! OpenShift's ImageStreams, each shared by the services of a namespace whose images have its name.

use std::{collections::BTreeMap, sync::Arc};

use oarlock_api::{
    image::Image,
    json::items,
    kogito::{RUNTIME, SUPPORTING_SERVICE},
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

    /// The tag of a stream that has its image.
    fn tag_in(&self, stream: &Value) -> Option<String> {
        // In someone else's stream, a runtime with no image takes its tag from wherever that comes.
        let fits = |tag: &String| {
            tagged(&stream["spec"], "name", tag)["from"]["name"].as_str() == self.from.as_deref()
                || is_theirs(stream) && self.from.is_none()
        };
        [self.tag.clone()].into_iter().chain(self.from.as_ref().map(|_| self.second_tag())).find(fits)
    }

    /// The name of its ImageStreamTag, which cannot itself be watched, and the reference that that has.
    pub fn resolve(&self, stream: &Value) -> std::result::Result<(String, String), String> {
        let Some(tag) = self.tag_in(stream) else {
            let image = Quoted(self.from.as_deref().unwrap_or("a build"));
            let whose =
                if stream.is_object() && is_theirs(stream) { ", which is someone else's," } else { "" };
            return Err(format!("ImageStream {}{whose} has no tag for {image}", self.stream.name()));
        };
        let (spec, status, name) = (
            tagged(&stream["spec"], "name", &tag),
            tagged(&stream["status"], "tag", &tag),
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

fn tagged<'a>(part: &'a Value, field: &str, tag: &str) -> &'a Value {
    items(&part["tags"]).iter().find(|it| it[field] == tag).unwrap_or(&Value::Null)
}

fn is_theirs(stream: &Value) -> bool {
    stream["metadata"]["labels"][OWNER_LABEL].is_null()
}

/// Kogito's operator gave a stream no mark but its users as owners.
fn is_left_by_kogito(stream: &Value) -> bool {
    let owners = items(&stream["metadata"]["ownerReferences"]);
    let is_service = |owner: &Value| [RUNTIME, SUPPORTING_SERVICE].iter().any(|it| owner["kind"] == it.kind);
    !owners.is_empty() && owners.iter().all(is_service)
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
        users.retain(|user| user.deleted.is_none());
        if users.is_empty() {
            return Ok(Action::Done);
        }
        let owner = Owner::detached(key.clone(), "image-stream");
        if let Some(seen) = streams.cache().get(key).filter(|seen| seen.owner().is_none()) {
            let stream = seen.object();
            let mut wants = users.iter().filter_map(|user| wanted(settings, user));
            // Only when that is needed, since a tag that is ours no longer takes whatever was pushed to it.
            if is_left_by_kogito(&stream) && wants.any(|wanted| wanted.tag_in(&stream).is_none()) {
                streams.adopt(&owner, key, &seen).await?;
            }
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
        match streams.apply(&owner, stream).await {
            // Its users report it if it lacks their tag.
            Ok(_) | Err(Error::Foreign(..)) => Ok(Action::Done),
            Err(error) => Err(error),
        }
    }
}
