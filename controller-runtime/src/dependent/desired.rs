//! A desired object, completed with the marks that tie it to its owner.

use k8s_openapi::ByteString;
use kube::core::ApiResource;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{DIGEST, Error, OPERATOR_LABEL, OWNER_LABEL, Owner, Result, matcher::is_empty};
use crate::Key;

/// What a kind's dependents have in common.
pub(super) struct Kind {
    pub resource: ApiResource,
    pub namespaced: bool,
    /// The field manager.
    pub operator: String,
    /// In another cluster than the owners.
    pub remote: bool,
}

/// How an object is written and matched.
#[derive(Clone, Copy)]
pub(super) enum Method<'a> {
    Apply,
    Update(&'a (dyn Fn(&Value, &Value) -> bool + Sync)),
    CreateOnly,
}

pub(super) struct Desired {
    pub key: Key,
    pub owner: String,
    /// Of all that is desired.
    pub digest: String,
    /// Without its type, name and namespace, which the server records as nobody's.
    pub content: Value,
}

/// 128 bits of SHA-256 over a value's JSON, in hex. For an annotation that rolls pods when it changes.
pub fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    let hash = ring::digest::digest(&ring::digest::SHA256, &json);
    hash.as_ref().iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

impl Kind {
    /// The name and namespace are the owner's unless the object has its own.
    pub fn key_of(&self, owner: &Owner, object: &Value) -> Key {
        let own = |field: &str| object["metadata"][field].as_str();
        let namespace = if self.namespaced { own("namespace").unwrap_or(owner.namespace()) } else { "" };
        Key::new(namespace, own("name").unwrap_or(owner.name()))
    }

    /// The object to send for `content`.
    pub fn addressed(&self, key: &Key, mut content: Value, version: Option<&str>) -> Value {
        content["apiVersion"] = self.resource.api_version.as_str().into();
        content["kind"] = self.resource.kind.as_str().into();
        content["metadata"]["name"] = key.name().into();
        if self.namespaced {
            content["metadata"]["namespace"] = key.namespace().into();
        }
        if let Some(version) = version {
            content["metadata"]["resourceVersion"] = version.into();
        }
        content
    }
}

impl Desired {
    pub fn new(kind: &Kind, owner: &Owner, mut object: Value, method: Method<'_>) -> Result<Self> {
        let key = kind.key_of(owner, &object);
        if !key.is_addressable() || kind.namespaced && key.namespace().is_empty() {
            return Err(Error::Malformed(format!(
                "{:?} cannot name a {}",
                key.to_string(),
                kind.resource.kind
            )));
        }
        drop_nulls(&mut object);
        let fields = object.as_object_mut().ok_or_else(|| Error::Malformed("not a JSON object".into()))?;
        fields.retain(|name, _| !matches!(name.as_str(), "apiVersion" | "kind" | "status"));
        if kind.resource.api_version == "v1" && kind.resource.kind == "Secret" {
            fold_string_data(fields)?;
        }
        let metadata = map_at(fields, "metadata")?;
        metadata.retain(|name, _| {
            matches!(name.as_str(), "labels" | "annotations" | "ownerReferences" | "finalizers")
        });
        let labels = map_at(metadata, "labels")?;
        labels.insert(OPERATOR_LABEL.into(), kind.operator.as_str().into());
        labels.insert(OWNER_LABEL.into(), owner.uid().into());
        map_at(metadata, "annotations")?.remove(DIGEST);
        if let Some(reference) = owner.controller_reference(key.namespace()).filter(|_| !kind.remote) {
            let references = metadata.entry("ownerReferences").or_insert_with(|| json!([]));
            references.as_array_mut().into_iter().for_each(|all| all.push(reference.clone()));
        }
        let digest = digest(&object);
        // A matcher judges the values. It cannot see that a field is no longer desired.
        let stamp =
            if matches!(method, Method::Apply) { digest.clone() } else { self::digest(&shape(&object)) };
        object["metadata"]["annotations"][DIGEST] = stamp.into();
        Ok(Self { key, owner: owner.uid().to_owned(), digest, content: object })
    }

    /// Whether `actual` was last written from a desired object like this one, and still has its marks.
    pub fn stamped<'a>(&'a self, actual: &'a Value) -> bool {
        let marks = [("annotations", DIGEST), ("labels", OPERATOR_LABEL), ("labels", OWNER_LABEL)];
        let (wanted, found) = (&self.content["metadata"], &actual["metadata"]);
        let references = |metadata: &'a Value| metadata["ownerReferences"].as_array().into_iter().flatten();
        marks.iter().all(|(map, key)| found[map][key] == wanted[map][key])
            && references(wanted).all(|ours| references(found).any(|it| it["uid"] == ours["uid"]))
    }

    /// What replaces `actual`: our content, with the metadata that others have added to it. `ours` is our
    /// record of fields.
    pub fn replacing(&self, actual: &Value, ours: &Value) -> Value {
        let (mut object, mut metadata) = (self.content.clone(), actual["metadata"].clone());
        let wanted = object["metadata"].take();
        for map in ["labels", "annotations"] {
            let mut entries = metadata[map].as_object().cloned().unwrap_or_default();
            entries.retain(|key, _| ours["f:metadata"][format!("f:{map}")][format!("f:{key}")].is_null());
            entries.extend(wanted[map].as_object().cloned().unwrap_or_default());
            metadata[map] = entries.into();
        }
        for list in ["ownerReferences", "finalizers"] {
            let mut items = wanted[list].as_array().cloned().unwrap_or_default();
            let same = |a: &Value, b: &Value| a.get("uid").unwrap_or(a) == b.get("uid").unwrap_or(b);
            let mut others = metadata[list].as_array().cloned().unwrap_or_default();
            others.retain(|other| !items.iter().any(|item| same(item, other)));
            items.extend(others);
            metadata[list] = items.into();
        }
        object["metadata"] = metadata;
        object
    }
}

fn map_at<'a>(parent: &'a mut Map<String, Value>, name: &str) -> Result<&'a mut Map<String, Value>> {
    let map = parent.entry(name).or_insert_with(|| json!({})).as_object_mut();
    map.ok_or_else(|| Error::Malformed(format!("{name} is not a map")))
}

/// The server stores `stringData` as `data`, which would then be nobody's: never repaired or removed.
fn fold_string_data(secret: &mut Map<String, Value>) -> Result<()> {
    let texts: Option<std::collections::BTreeMap<String, String>> =
        secret.remove("stringData").map(serde_json::from_value).transpose()?;
    for (key, text) in texts.into_iter().flatten() {
        map_at(secret, "data")?.insert(key, json!(ByteString(text.into_bytes())));
    }
    Ok(())
}

/// Leaves out each field that is null, as the API server does.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Which fields say something, whatever they say.
fn shape(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !is_empty(field))
            .map(|(name, field)| (name, shape(field)))
            .collect(),
        Value::Array(items) => items.iter().map(shape).collect(),
        _ => Value::Null,
    }
}
