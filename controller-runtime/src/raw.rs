//! An object as the API server sent it.

use std::{borrow::Cow, fmt};

use kube::{
    Resource,
    core::{ApiResource, DynamicResourceScope, ObjectMeta},
};
use serde::{Deserialize, Deserializer, de::DeserializeOwned, de::Error as _};
use serde_json::value::RawValue;

use crate::Key;

/// An object's JSON with only its identity decoded, so that one odd object cannot fail a list and
/// each reader pays only for the fields that it wants.
#[derive(Clone)]
pub struct Raw {
    identity: ObjectMeta,
    json: Box<RawValue>,
}

#[derive(Deserialize)]
struct Envelope {
    #[serde(default)]
    metadata: Identity,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    namespace: Option<String>,
    name: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
}

impl Raw {
    /// Decodes the object as `T`, which may borrow from it.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(self.json.get())
    }

    /// Decodes only its `spec`. A projection for a cache of objects that are only read.
    pub fn spec<T: DeserializeOwned>(&self) -> serde_json::Result<Option<T>> {
        #[derive(Deserialize)]
        struct Object<T> {
            spec: Option<T>,
        }
        Ok(self.decode::<Object<T>>()?.spec)
    }

    /// Decodes only its `metadata`.
    pub fn metadata<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        #[derive(Deserialize)]
        struct Object<T> {
            metadata: T,
        }
        Ok(self.decode::<Object<T>>()?.metadata)
    }

    /// Its namespace and name.
    pub fn key(&self) -> Key {
        Key::new(self.identity.namespace.as_deref().unwrap_or_default(), self.name())
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.identity.name.as_deref().unwrap_or_default()
    }

    /// Its UID.
    pub fn uid(&self) -> &str {
        self.identity.uid.as_deref().unwrap_or_default()
    }

    /// Its resourceVersion.
    pub fn resource_version(&self) -> &str {
        self.identity.resource_version.as_deref().unwrap_or_default()
    }

    /// Whether it has been asked to go.
    pub(crate) fn is_deleting(&self) -> bool {
        self.metadata::<serde_json::Value>().is_ok_and(|metadata| !metadata["deletionTimestamp"].is_null())
    }

    /// The resourceVersion as a number, which orders the writes to one resource. An extension
    /// server may use something else.
    pub(crate) fn revision(&self) -> Option<u64> {
        self.resource_version().parse().ok()
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let envelope: Envelope = serde_json::from_str(json.get()).map_err(D::Error::custom)?;
        let Identity { namespace, name, uid, resource_version } = envelope.metadata;
        Ok(Self {
            identity: ObjectMeta { namespace, name, uid, resource_version, ..Default::default() },
            json,
        })
    }
}

/// Leaves the content out: it may be a Secret's.
impl fmt::Debug for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Raw({} at {})", self.key(), self.resource_version())
    }
}

/// Lets kube list and watch [`Raw`] objects of any kind, whole or as metadata only.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct Wire<const METADATA_ONLY: bool>(pub Raw);

impl<const METADATA_ONLY: bool> Resource for Wire<METADATA_ONLY> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn metadata_api() -> bool {
        METADATA_ONLY
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0.identity
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0.identity
    }
}
