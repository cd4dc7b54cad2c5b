//! The objects that an operator reconciles.

use std::{ops::Deref, sync::Arc};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::core::ApiResource;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    Error, Result,
    own_writes::{OwnWrites, Versioned},
};
use crate::{Cache, Change, Index, Key, Manager, Objects, Priority, Queue, Raw, Watch, status_code};

/// Whom a dependent is made for.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    key: Key,
    uid: String,
    resource: Option<Arc<ApiResource>>,
}

impl Owner {
    /// An owner that is no object, for dependents that several share, or that outlived theirs. `id` must
    /// be a label's value, and `key` gives the default name and namespace. Nothing collects its dependents.
    pub fn detached(key: Key, id: &str) -> Self {
        Self { key, uid: id.to_owned(), resource: None }
    }

    /// Its namespace and name.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.key.name()
    }

    /// Empty if it is cluster-scoped.
    pub fn namespace(&self) -> &str {
        self.key.namespace()
    }

    /// Its UID.
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// What an Event about it refers to.
    pub fn reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: self.resource.as_ref().map(|resource| resource.api_version.clone()),
            kind: self.resource.as_ref().map(|resource| resource.kind.clone()),
            namespace: Some(self.namespace().to_owned()).filter(|namespace| !namespace.is_empty()),
            name: Some(self.name().to_owned()),
            uid: Some(self.uid.clone()),
            ..Default::default()
        }
    }

    /// A reference that makes it one of an object's owners, but not the controller.
    pub fn owner_reference(&self) -> Option<Value> {
        let ApiResource { api_version, kind, .. } = &**self.resource.as_ref()?;
        Some(json!({"apiVersion": api_version, "kind": kind, "name": self.name(), "uid": self.uid}))
    }

    /// `None` where a reference from `namespace` would be illegal.
    pub(super) fn controller_reference(&self, namespace: &str) -> Option<Value> {
        let mut reference = self.owner_reference().filter(|_| ["", namespace].contains(&self.namespace()))?;
        reference["controller"] = true.into();
        reference["blockOwnerDeletion"] = true.into();
        Some(reference)
    }
}

/// One version of an object that is reconciled. It derefs to its [`Owner`].
#[derive(Debug, PartialEq)]
pub struct Primary<Spec, Status = Value> {
    /// What is asked for.
    pub spec: Spec,
    /// The default if there is none, or none that can be read.
    pub status: Status,
    /// Counts the changes of its spec, and its deletion.
    pub generation: i64,
    /// When it was created.
    pub created: Timestamp,
    /// When it was asked to go.
    pub deleted: Option<Timestamp>,
    /// What keeps it until then.
    pub finalizers: Vec<String>,
    owner: Owner,
    version: String,
}

impl<Spec, Status> Deref for Primary<Spec, Status> {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.owner
    }
}

impl<'a, Spec, Status> Change<'a, Primary<Spec, Status>> {
    /// The old version, if the spec has changed since or the object is gone.
    pub fn superseded(&self) -> Option<&'a Arc<Primary<Spec, Status>>> {
        self.old.filter(|old| {
            self.new.is_none_or(|new| (new.uid(), new.generation) != (old.uid(), old.generation))
        })
    }
}

/// What [`Owners`] need of a spec or status.
pub trait Part: DeserializeOwned + Default + PartialEq + Send + Sync + 'static {}

impl<T: DeserializeOwned + Default + PartialEq + Send + Sync + 'static> Part for T {}

impl<Spec: Part, Status: Part> Versioned for Primary<Spec, Status> {
    fn version(&self) -> &str {
        &self.version
    }
}

impl<Spec: Part, Status: Part> Primary<Spec, Status> {
    /// Of two that want the same thing, the one for which this is less came first.
    pub fn seniority(&self) -> (Timestamp, Key) {
        (self.created, self.key.clone())
    }

    fn new(raw: &Raw, resource: &Arc<ApiResource>) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Object<Spec> {
            metadata: Metadata,
            spec: Option<Spec>,
            #[serde(default)]
            status: Value,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Metadata {
            generation: i64,
            creation_timestamp: Timestamp,
            deletion_timestamp: Option<Timestamp>,
            finalizers: Vec<String>,
        }
        let Object { metadata, spec, status } = raw.decode()?;
        Ok(Self {
            spec: spec.unwrap_or_default(),
            status: serde_json::from_value(status).unwrap_or_default(),
            generation: metadata.generation,
            created: metadata.creation_timestamp,
            deleted: metadata.deletion_timestamp,
            finalizers: metadata.finalizers,
            owner: Owner { key: raw.key(), uid: raw.uid().to_owned(), resource: Some(resource.clone()) },
            version: raw.resource_version().to_owned(),
        })
    }
}

/// The objects of one kind that an operator reconciles, and their queue. Each is queued when it appears
/// or goes, and when anyone else changes it. Clones share everything.
pub struct Owners<Spec, Status = Value> {
    writes: OwnWrites<Primary<Spec, Status>>,
    pub(super) by_uid: Index<String, Primary<Spec, Status>>,
    queue: Queue,
    objects: Objects,
    resource: Arc<ApiResource>,
}

impl<Spec, Status> Clone for Owners<Spec, Status> {
    fn clone(&self) -> Self {
        Self {
            writes: self.writes.clone(),
            by_uid: self.by_uid.clone(),
            queue: self.queue.clone(),
            objects: self.objects.clone(),
            resource: self.resource.clone(),
        }
    }
}

impl<Spec: Part, Status: Part> Owners<Spec, Status> {
    /// Starts the watch. An object whose spec cannot be read is logged and left out.
    pub fn new(manager: &mut Manager, watch: Watch) -> Self {
        let resource = Arc::new(watch.resource().clone());
        let (queue, kind) = (Queue::new(&resource.kind), resource.clone());
        let writes = OwnWrites::new(manager.cache(watch, move |raw| Primary::new(raw, &kind).map(Some)));
        let woken = queue.clone();
        writes.listen(move |change| woken.add_for(change, [change.key.clone()]));
        let by_uid = writes.cache.index(|_, primary| [primary.uid.clone()]);
        Self { objects: Objects::new(manager.client(), (*resource).clone()), writes, by_uid, queue, resource }
    }

    /// The queue, for [`Manager::controller`] and for more things to follow.
    pub fn queue(&self) -> Queue {
        self.queue.clone()
    }

    /// The same objects for a second controller: what is set to wake the result adds to `queue`.
    pub fn on(&self, queue: Queue) -> Self {
        Self { queue, ..self.clone() }
    }

    /// The cache. Its listeners hear of our own writes too.
    pub fn cache(&self) -> &Cache<Primary<Spec, Status>> {
        &self.writes.cache
    }

    /// An object, unless it is gone or being deleted.
    pub fn active(&self, key: &Key) -> Option<Arc<Primary<Spec, Status>>> {
        self.cache().get(key).filter(|primary| primary.deleted.is_none())
    }

    /// The key of the object with a UID.
    pub fn key_of(&self, uid: &str) -> Option<Key> {
        self.by_uid.keys(&uid.to_owned()).pop()
    }

    /// The UID that the API server now has under this key. For before a step that a late cache must not cause.
    pub async fn live_uid(&self, key: &Key) -> Result<Option<String>> {
        let found = self.objects.get_metadata(key).await.map_err(|error| self.failed(key, &error))?;
        Ok(found.map(|raw| raw.uid().to_owned()))
    }

    /// Whether the API server now has any in a namespace.
    pub async fn any_live(&self, namespace: &str) -> Result<bool> {
        let listed = self.objects.list_metadata(namespace).await;
        Ok(!listed.map_err(|error| self.failed(&Key::new(namespace, ""), &error))?.is_empty())
    }

    /// Wakes each owner at any change to the objects of `cache` that `reads` names for it. Returns the
    /// index of owners by those keys.
    pub fn reading<T, I>(
        &self,
        cache: &Cache<T>,
        reads: impl Fn(&Primary<Spec, Status>) -> I + Send + Sync + 'static,
    ) -> Index<Key, Primary<Spec, Status>>
    where
        T: PartialEq + Send + Sync + 'static,
        I: IntoIterator<Item = Key>,
    {
        let index = self.cache().index(move |_, primary| reads(primary));
        let readers = index.clone();
        self.queue.follow(cache, move |change| readers.keys(change.key));
        index
    }

    /// Wakes every owner when the optional kind in `cache` is installed or removed.
    pub fn awaiting<T: PartialEq + Send + Sync + 'static>(&self, cache: &Cache<T>) {
        let (mut state, owners, queue) = (cache.state(), self.cache().clone(), self.queue());
        tokio::spawn(async move {
            let Ok(mut served) = state.wait_for(|state| state.synced).await.map(|state| state.served) else {
                return;
            };
            while state.wait_for(|state| state.served != served).await.is_ok() {
                served = !served;
                owners.all().into_iter().for_each(|(key, _)| queue.add(key, Priority::Low));
            }
        });
    }

    /// Writes a status, unless it is so already. Returns the object as it is then, or `None` if it had
    /// changed or gone, in which case it is on its way to the queue.
    pub async fn set_status(
        &self,
        primary: &Arc<Primary<Spec, Status>>,
        status: Status,
    ) -> Result<Option<Arc<Primary<Spec, Status>>>>
    where
        Status: Serialize,
    {
        if status == primary.status {
            return Ok(Some(primary.clone()));
        }
        let ApiResource { api_version, kind, .. } = &*self.resource;
        let metadata = json!({"name": primary.name(), "resourceVersion": primary.version});
        let status = serde_json::to_value(status)?;
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "status": status});
        self.write(&primary.key, self.objects.replace_status(&primary.key, &object)).await
    }

    /// Adds the finalizers that it lacks. Call it before making what no owner reference will collect.
    /// Returns as [`set_status`](Self::set_status) does. One that is being deleted can take no more.
    pub async fn hold(
        &self,
        primary: &Arc<Primary<Spec, Status>>,
        finalizers: &[&str],
    ) -> Result<Option<Arc<Primary<Spec, Status>>>> {
        let finalizers = if primary.deleted.is_some() { &[] } else { finalizers };
        let held = primary.finalizers.iter().map(String::as_str);
        let lacking =
            finalizers.iter().copied().filter(|name| !primary.finalizers.iter().any(|it| it == name));
        self.set_finalizers(primary, held.chain(lacking).collect()).await
    }

    /// Takes these finalizers off, and no others.
    pub async fn release(&self, primary: &Arc<Primary<Spec, Status>>, finalizers: &[&str]) -> Result<()> {
        let kept = primary.finalizers.iter().map(String::as_str).filter(|name| !finalizers.contains(name));
        self.set_finalizers(primary, kept.collect()).await.map(drop)
    }

    async fn set_finalizers(
        &self,
        primary: &Arc<Primary<Spec, Status>>,
        finalizers: Vec<&str>,
    ) -> Result<Option<Arc<Primary<Spec, Status>>>> {
        if finalizers == primary.finalizers {
            return Ok(Some(primary.clone()));
        }
        let patch = json!({"metadata": {"resourceVersion": primary.version, "finalizers": finalizers}});
        self.write(&primary.key, self.objects.merge(&primary.key, &patch)).await
    }

    async fn write(
        &self,
        key: &Key,
        call: impl Future<Output = kube::Result<Raw>>,
    ) -> Result<Option<Arc<Primary<Spec, Status>>>> {
        match self.writes.turn(key).await.write(call).await {
            Ok(reply) => Ok(Some(Arc::new(Primary::new(&reply, &self.resource)?))),
            Err(error) if status_code(&error) == Some(409) => Ok(None),
            // A CRD with no status subresource answers so too.
            Err(error) if status_code(&error) == Some(404) && self.live_uid(key).await?.is_none() => Ok(None),
            Err(error) => Err(self.failed(key, &error)),
        }
    }

    fn failed(&self, key: &Key, error: &kube::Error) -> Error {
        Error::call(&self.resource.kind, key, error)
    }
}
