//! The objects of one kind that an operator makes.

use std::{collections::HashSet, sync::Arc};

use futures::{StreamExt, stream};
use kube::{Client, Resource};
use serde_json::{Value, json};

use super::{
    Error, OPERATOR_LABEL, OWNER_LABEL, Owner, Owners, Part, Result, Seen,
    desired::{Desired, Kind, Method},
    own_writes::OwnWrites,
    seen::{is_makers, is_transient, repairer},
    step::{self, Step},
};
use crate::{
    Cache, Change, Deleted, Index, Key, Manager, Objects, Raw, Remote, Watch, objects::found, status_code,
};

/// Enough to inherit an object and repair it, with two conflicts on the way.
const MOST_STEPS: usize = 9;
/// For the objects of one set.
const CALLS_AT_ONCE: usize = 8;

/// The objects of one kind that an operator makes, for any number of owners and kinds of owner. Clones
/// share the cache.
///
/// A desired object is JSON; `json!(typed)` makes that of a typed one. Its type is filled in, its name
/// and namespace are its owner's unless it has its own, and a null field is left out. It gets two
/// labels, a digest and, where that is legal, an owner reference.
#[derive(Clone)]
pub struct Dependents {
    kind: Arc<Kind>,
    namespaces: Arc<[String]>,
    writes: OwnWrites<Seen>,
    by_owner: Index<String, Seen>,
    objects: Objects,
}

impl Dependents {
    /// The dependents of kind `K`, in any namespace.
    pub fn of<K: Resource<DynamicType = (), Scope: 'static>>(manager: &mut Manager) -> Self {
        Self::new(manager, Watch::of::<K>())
    }

    /// A watch with no selector gets one for this operator's label. One that has its own must select
    /// every desired object; `labels("")` selects others' objects too.
    pub fn new(manager: &mut Manager, watch: Watch) -> Self {
        let dependents = Self::start(manager.client(), manager.name(), watch, false);
        let cache = dependents.cache();
        manager.wait_for(&dependents.kind.resource.plural, cache.state(), Box::new(cache.clone()));
        dependents
    }

    /// In another cluster. Wait for the cache to sync before using them.
    pub fn remote(remote: &Remote, watch: Watch) -> Self {
        Self::start(remote.client(), &remote.binary, watch, true)
    }

    fn start(client: Client, operator: &str, mut watch: Watch, remote: bool) -> Self {
        if !watch.has_selector() {
            watch = watch.labels(&format!("{OPERATOR_LABEL}={operator}"));
        }
        let (resource, namespaces) = (watch.resource().clone(), watch.namespaces.as_slice().into());
        let objects = Objects::new(client.clone(), resource.clone());
        let kind =
            Arc::new(Kind { resource, namespaced: watch.namespaced, operator: operator.into(), remote });
        let operator = operator.to_owned();
        let cache = Cache::start(client, watch, move |raw| Seen::new(raw, &operator).map(Some));
        cache.listen(|change| change.new.zip(change.old).into_iter().for_each(|(new, old)| new.inherit(old)));
        let by_owner = cache.index(|_, seen| seen.owner.clone());
        Self { kind, namespaces, writes: OwnWrites::new(cache), by_owner, objects }
    }

    /// Has others' changes to a dependent wake its owner, and the kind's arrival wake all owners.
    pub fn waking<Spec: Part, Status: Part>(self, owners: &Owners<Spec, Status>) -> Self {
        self.waking_for(owners, |_, _| true)
    }

    /// Like [`waking`](Self::waking), but an update that leaves our own fields alone counts only if
    /// `matters(old, new)`.
    pub fn waking_if<Spec: Part, Status: Part>(
        self,
        owners: &Owners<Spec, Status>,
        matters: impl Fn(&Value, &Value) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.waking_for(owners, move |old, new| {
            old.claim != new.claim || matters(&old.object(), &new.object())
        })
    }

    fn waking_for<Spec: Part, Status: Part>(
        self,
        owners: &Owners<Spec, Status>,
        counts: impl Fn(&Seen, &Seen) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (by_uid, queue) = (owners.by_uid.clone(), owners.queue());
        self.listen(move |change| {
            let uids = change.both().filter_map(|seen| seen.owner.as_ref());
            let owners: Vec<_> = uids.flat_map(|uid| by_uid.keys(uid)).collect();
            if !owners.is_empty() && change.old.zip(change.new).is_none_or(|(old, new)| counts(old, new)) {
                queue.add_for(change, owners);
            }
        });
        owners.awaiting(self.cache());
        self
    }

    /// Calls `listener` for each change that is not a write of ours, as [`Cache::listen`] does.
    pub fn listen(&self, listener: impl Fn(&Change<'_, Seen>) + Send + Sync + 'static) {
        self.writes.listen(listener);
    }

    /// The cache. Its listeners hear of our own writes too.
    pub fn cache(&self) -> &Cache<Seen> {
        &self.writes.cache
    }

    /// An owner's object, from the cache.
    pub fn get(&self, owner: &Owner, key: &Key) -> Option<Value> {
        self.cache().get(key).filter(|seen| seen.owner() == Some(owner.uid())).map(|seen| seen.object())
    }

    /// An owner's objects, from the cache.
    pub fn cached(&self, owner: &Owner) -> Vec<(Key, Arc<Seen>)> {
        let mut all = self.by_owner.get(&owner.uid().to_owned());
        all.retain(|(_, seen)| seen.written_by_us);
        all
    }

    /// Makes an object as desired by server-side apply, and returns it as stored. Others' fields stay.
    pub async fn apply(&self, owner: &Owner, desired: Value) -> Result<Value> {
        self.ensure(owner, desired, Method::Apply).await
    }

    /// Creates an object, and replaces all of it but others' metadata unless `matches(desired, actual)`.
    /// It is also replaced when the desired object gains or loses a field.
    /// [`ignoring_empty`](super::ignoring_empty) suits most kinds.
    pub async fn update(
        &self,
        owner: &Owner,
        desired: Value,
        matches: impl Fn(&Value, &Value) -> bool + Sync,
    ) -> Result<Value> {
        self.ensure(owner, desired, Method::Update(&matches)).await
    }

    /// Creates an object if it is absent, and never changes it.
    pub async fn create(&self, owner: &Owner, desired: Value) -> Result<Value> {
        self.ensure(owner, desired, Method::CreateOnly).await
    }

    /// Makes these the owner's only objects of the kind: applies each and, if all went well, deletes its
    /// others. Returns them as stored, in order.
    pub async fn apply_set(
        &self,
        owner: &Owner,
        desired: impl IntoIterator<Item = Value>,
    ) -> Result<Vec<Value>> {
        let desired: Vec<_> = desired.into_iter().collect();
        let wanted: HashSet<_> = desired.iter().map(|object| self.kind.key_of(owner, object)).collect();
        let stored = self.apply_each(owner, desired).await?;
        self.prune(owner, |key| wanted.contains(key)).await.map(|_| stored)
    }

    /// The same, with nothing deleted. One failure stops none of the rest.
    pub async fn apply_each(&self, owner: &Owner, desired: Vec<Value>) -> Result<Vec<Value>> {
        each(desired.into_iter().map(|object| self.apply(owner, object)).collect()).await
    }

    /// Deletes the owner's objects but those to `keep`, and says whether they are gone by now.
    pub async fn prune(&self, owner: &Owner, keep: impl Fn(&Key) -> bool) -> Result<bool> {
        let mut surplus = self.cached(owner);
        surplus.retain(|(key, _)| !keep(key));
        self.remove_each(&surplus).await
    }

    /// Deletes one object if it is the owner's, and says whether none of the owner's is left there.
    pub async fn delete(&self, owner: &Owner, key: &Key) -> Result<bool> {
        match self.cache().get(key).filter(|seen| seen.owner() == Some(owner.uid()) && seen.written_by_us) {
            Some(seen) => self.remove(key, &seen).await,
            None => Ok(true),
        }
    }

    /// Deletes all of an owner's objects, and says whether they are gone. It asks the API server and not
    /// the cache, so a finalizer can come off on its word. What is slow to go wakes the owner when it has.
    pub async fn clean_up(&self, owner: &Owner) -> Result<bool> {
        self.remove_each(&self.list(owner).await?).await
    }

    /// An owner's objects as the API server has them now.
    pub async fn list(&self, owner: &Owner) -> Result<Vec<(Key, Arc<Seen>)>> {
        let selector = format!("{OPERATOR_LABEL}={},{OWNER_LABEL}={}", self.kind.operator, owner.uid());
        let mut all = Vec::new();
        for namespace in &*self.namespaces {
            let listed = found(self.objects.list(namespace, &selector).await);
            for raw in listed.map_err(|error| self.failed(owner.key(), &error))?.unwrap_or_default() {
                all.push((raw.key(), self.project(&raw)?));
            }
        }
        all.retain(|(_, seen)| seen.owner() == Some(owner.uid()) && seen.written_by_us);
        Ok(all)
    }

    /// Puts an owner's labels on an object that has no owner, so that the owner may write it.
    pub async fn adopt(&self, owner: &Owner, key: &Key, seen: &Seen) -> Result<()> {
        self.label(key, seen, json!({OPERATOR_LABEL: self.kind.operator, OWNER_LABEL: owner.uid()})).await
    }

    /// Takes our labels off an object that is to outlive its owner. It must have no owner reference.
    pub async fn disown(&self, key: &Key, seen: &Seen) -> Result<()> {
        self.label(key, seen, json!({OPERATOR_LABEL: null, OWNER_LABEL: null})).await
    }

    async fn label(&self, key: &Key, seen: &Seen, labels: Value) -> Result<()> {
        let patch = json!({"metadata": {"resourceVersion": seen.version, "labels": labels}});
        self.objects.merge(key, &patch).await.map(drop).map_err(|error| self.failed(key, &error))
    }

    async fn ensure(&self, owner: &Owner, desired: Value, method: Method<'_>) -> Result<Value> {
        let (desired, kind) = (Desired::new(&self.kind, owner, desired, method)?, &self.kind.resource.kind);
        if !self.cache().is_served() {
            return Err(Error::NotServed(kind.clone()));
        }
        let (key, operator) = (&desired.key, &self.kind.operator);
        let mut turn = self.writes.turn(key).await;
        let (mut seen, mut refused) = (self.cache().get(key), false);
        for _ in 0..MOST_STEPS {
            let mut step = step::next(&self.kind, &desired, method, seen.as_deref(), refused)?;
            let written = match &mut step {
                Step::Done(object) => return Ok(object.take()),
                Step::Apply(object) => turn.write(self.objects.apply(key, operator, object)).await,
                Step::Create(object) => {
                    turn.write(self.objects.create_as(key.namespace(), Some(operator), object)).await
                }
                Step::Replace(object) => turn.write(self.objects.replace(key, operator, object)).await,
                Step::Repair(object) => {
                    turn.write(self.objects.replace(key, &repairer(operator), object)).await
                }
                Step::Tidy => turn.write(self.tidy(key)).await,
                Step::Inherit => turn.write(self.inherit(key, owner)).await,
            };
            let was_refused = std::mem::take(&mut refused);
            match written.as_ref().map_err(|error| (status_code(error), error)) {
                Ok(reply) => {
                    let taken_in = self.cache().get(key).filter(|it| it.version == reply.resource_version());
                    let written = taken_in.map_or_else(|| self.project(reply), Ok)?;
                    if !matches!(step, Step::Repair(_) | Step::Tidy | Step::Inherit) {
                        *written.accepted.lock() = Some(desired.digest.clone());
                    }
                    // The watch may have brought a later version meanwhile.
                    self.cache().get(key).into_iter().for_each(|cached| cached.inherit(&written));
                    seen = Some(written);
                }
                Err((Some(422), _)) if seen.is_some() && !was_refused && matches!(method, Method::Apply) => {
                    refused = true
                }
                Err((Some(409), _)) => seen = self.read(key).await?,
                Err((Some(404), _)) if seen.is_some() => seen = self.read(key).await?,
                Err((_, error)) => return Err(self.failed(key, error)),
            }
        }
        Err(Error::Contended(kind.clone(), key.clone()))
    }

    async fn tidy(&self, key: &Key) -> kube::Result<Raw> {
        let lasts =
            |it: &Value| !is_transient(it["manager"].as_str().unwrap_or_default(), &self.kind.operator);
        self.edit_records(key, |records| records.retain(lasts)).await
    }

    async fn inherit(&self, key: &Key, owner: &Owner) -> kube::Result<Raw> {
        self.edit_records(key, |records| {
            if let Some(makers) = records.iter_mut().find(|it| is_makers(&it["fieldsV1"], owner.uid())) {
                (makers["manager"], makers["operation"]) =
                    (self.kind.operator.as_str().into(), "Apply".into());
            }
        })
        .await
    }

    async fn edit_records(&self, key: &Key, edit: impl FnOnce(&mut Vec<Value>)) -> kube::Result<Raw> {
        let live = self.objects.get_metadata(key).await?.map(|raw| raw.metadata::<Value>());
        let metadata = live.transpose().map_err(kube::Error::SerdeError)?.unwrap_or_default();
        let mut records = metadata["managedFields"].as_array().cloned().unwrap_or_default();
        edit(&mut records);
        let patch = json!({"resourceVersion": metadata["resourceVersion"], "managedFields": records});
        self.objects.merge(key, &json!({"metadata": patch})).await
    }

    async fn remove_each(&self, objects: &[(Key, Arc<Seen>)]) -> Result<bool> {
        let gone = each(objects.iter().map(|(key, seen)| self.remove(key, seen)).collect()).await?;
        Ok(gone.into_iter().all(|gone| gone))
    }

    /// Deletes an object that [`cached`](Self::cached) or [`list`](Self::list) gave, and says whether it is gone.
    pub async fn remove(&self, key: &Key, seen: &Seen) -> Result<bool> {
        if seen.leaving {
            return Ok(false);
        }
        let mut turn = self.writes.turn(key).await;
        match self.objects.delete(key, &seen.uid, None).await.map_err(|error| self.failed(key, &error))? {
            Deleted::Leaving(_) => Ok(false),
            Deleted::Gone => {
                turn.removed(&seen.uid);
                Ok(true)
            }
        }
    }

    async fn read(&self, key: &Key) -> Result<Option<Arc<Seen>>> {
        let live = self.objects.get(key).await.map_err(|error| self.failed(key, &error))?;
        live.map(|raw| self.project(&raw)).transpose()
    }

    fn project(&self, raw: &Raw) -> Result<Arc<Seen>> {
        Ok(Arc::new(Seen::new(raw, &self.kind.operator)?))
    }

    fn failed(&self, key: &Key, error: &kube::Error) -> Error {
        Error::call(&self.kind.resource.kind, key, error)
    }
}

/// Runs them all to their end, and returns the first failure.
async fn each<T>(calls: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(calls).buffered(CALLS_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
}
