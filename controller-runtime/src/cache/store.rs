//! The map behind a cache, and the rules that order watch events, relists and our own writes.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use parking_lot::{Mutex, RwLock};
use tracing::warn;

use crate::{Key, Raw};

/// What a listener is told.
pub struct Change<'a, T> {
    /// The object that changed.
    pub key: &'a Key,
    /// `None` if it was not in the cache.
    pub old: Option<&'a Arc<T>>,
    /// `None` if it was deleted or is no longer selected.
    pub new: Option<&'a Arc<T>>,
    /// The object was there at start-up, and is not news.
    pub initial: bool,
}

impl<'a, T> Change<'a, T> {
    /// The old value, then the new. A mapper reads both, so that a former owner hears of it too.
    pub fn both(&self) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        self.old.into_iter().chain(self.new)
    }
}

pub(super) type Project<T> = Arc<dyn Fn(&Raw) -> serde_json::Result<Option<T>> + Send + Sync>;
pub(crate) type Listener<T> = Arc<dyn Fn(&Change<'_, T>) + Send + Sync>;

struct Entry<T> {
    value: Arc<T>,
    revision: Option<u64>,
    uid_hash: u64,
    epoch: u32,
}

struct Writer<T> {
    /// Indexes come first, so that a mapper never reads one that is behind.
    listeners: Vec<Listener<T>>,
    /// Counts lists. What a list did not stamp with its epoch is gone.
    epoch: u32,
    listing: bool,
    synced: bool,
    /// The newest revision that the watch has delivered.
    delivered: Option<u64>,
}

pub(super) struct Store<T> {
    kind: String,
    /// Empty for all of them.
    namespace: String,
    project: Project<T>,
    hasher: RandomState,
    entries: RwLock<HashMap<Key, Entry<T>>>,
    /// Held through a change and its listeners; `entries` is not, so that they can read.
    writer: Mutex<Writer<T>>,
}

impl<T: PartialEq> Store<T> {
    pub fn new(kind: String, namespace: String, project: Project<T>) -> Self {
        let writer =
            Writer { listeners: Vec::new(), epoch: 0, listing: true, synced: false, delivered: None };
        Self {
            kind,
            namespace,
            project,
            hasher: RandomState::new(),
            entries: RwLock::default(),
            writer: Mutex::new(writer),
        }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn covers(&self, key: &Key) -> bool {
        self.namespace.is_empty() || self.namespace == key.namespace()
    }

    pub fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.entries.read().get(key).map(|entry| entry.value.clone())
    }

    pub fn all(&self) -> Vec<(Key, Arc<T>)> {
        self.entries.read().iter().map(|(key, entry)| (key.clone(), entry.value.clone())).collect()
    }

    pub fn listen(&self, listener: Listener<T>, first: bool) {
        let mut writer = self.writer.lock();
        for (key, value) in self.all() {
            listener(&Change { key: &key, old: None, new: Some(&value), initial: true });
        }
        let place = if first { 0 } else { writer.listeners.len() };
        writer.listeners.insert(place, listener);
    }

    pub fn begin_list(&self) {
        let mut writer = self.writer.lock();
        writer.epoch = writer.epoch.wrapping_add(1);
        writer.listing = true;
        writer.delivered = None;
    }

    /// Updates in place, so that a relist needs no second copy and a listener never reads stale data.
    pub fn listed(&self, object: &Raw) {
        let mut writer = self.writer.lock();
        writer.delivered = writer.delivered.max(object.revision());
        self.put(&writer, object.key(), object);
    }

    /// Reports what was deleted while no watch was open.
    pub fn end_list(&self) {
        let mut writer = self.writer.lock();
        let unlisted: Vec<_> =
            self.entries.write().extract_if(|_, entry| entry.epoch != writer.epoch).collect();
        for (key, entry) in unlisted {
            writer.tell(&key, Some(&entry.value), None);
        }
        writer.listing = false;
        writer.synced = true;
    }

    pub fn applied(&self, object: &Raw) {
        let (mut writer, key) = (self.writer.lock(), object.key());
        writer.delivered = writer.delivered.max(object.revision());
        if !self.holds(&key, object, u64::ge) {
            self.put(&writer, key, object);
        }
    }

    pub fn deleted(&self, object: &Raw) {
        let (mut writer, key) = (self.writer.lock(), object.key());
        writer.delivered = writer.delivered.max(object.revision());
        if !self.holds(&key, object, u64::gt) {
            self.remove(&writer, &key);
        }
    }

    /// The epoch in which a write begins; `None` during a list, whose snapshot may yet pass the write.
    pub fn epoch(&self) -> Option<u32> {
        let writer = self.writer.lock();
        Some(writer.epoch).filter(|_| !writer.listing)
    }

    /// Takes in the reply to a write begun in `epoch`, unless the watch may already have passed it:
    /// that could bring a deleted object back for good.
    pub fn written(&self, reply: &Raw, epoch: Option<u32>) {
        let (writer, key) = (self.writer.lock(), reply.key());
        let ahead = !writer.listing && Some(writer.epoch) == epoch && reply.revision() > writer.delivered;
        if ahead && !self.holds(&key, reply, u64::ge) {
            self.put(&writer, key, reply);
        }
    }

    pub fn forget(&self, key: &Key, uid: &str) {
        let writer = self.writer.lock();
        let same =
            self.entries.read().get(key).is_some_and(|entry| entry.uid_hash == self.hasher.hash_one(uid));
        if same {
            self.remove(&writer, key);
        }
    }

    /// Whether the cached revision stands to the object's as `compare` says.
    fn holds(&self, key: &Key, object: &Raw, compare: fn(&u64, &u64) -> bool) -> bool {
        let held = self.entries.read().get(key).and_then(|entry| entry.revision);
        held.zip(object.revision()).is_some_and(|(held, offered)| compare(&held, &offered))
    }

    fn put(&self, writer: &Writer<T>, key: Key, object: &Raw) {
        let projected = (self.project)(object).unwrap_or_else(|error| {
            // The error's own text may quote the object, which may be a Secret.
            warn!(kind = self.kind, object = %key, at_byte = error.column(), "leaving out an undecodable object");
            None
        });
        let Some(projected) = projected else { return self.remove(writer, &key) };
        let unchanged = self.get(&key).filter(|old| **old == projected);
        let value = unchanged.clone().unwrap_or_else(|| Arc::new(projected));
        let uid_hash = self.hasher.hash_one(object.uid());
        let entry =
            Entry { value: value.clone(), revision: object.revision(), uid_hash, epoch: writer.epoch };
        let old = self.entries.write().insert(key.clone(), entry);
        if unchanged.is_none() {
            writer.tell(&key, old.as_ref().map(|entry| &entry.value), Some(&value));
        }
    }

    fn remove(&self, writer: &Writer<T>, key: &Key) {
        let old = self.entries.write().remove(key);
        if let Some(old) = old {
            writer.tell(key, Some(&old.value), None);
        }
    }
}

impl<T> Writer<T> {
    fn tell(&self, key: &Key, old: Option<&Arc<T>>, new: Option<&Arc<T>>) {
        let change = Change { key, old, new, initial: !self.synced };
        self.listeners.iter().for_each(|listener| listener(&change));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(serde::Deserialize)]
    struct Object {
        value: i32,
    }

    enum Step {
        List(&'static [(&'static str, u64, i32)]),
        Applied(u64, i32),
        Deleted(u64),
        Written(u64, i32),
        WrittenBeforeList(u64, i32),
        Forget(&'static str),
    }
    use Step::*;

    fn raw(name: &str, revision: u64, value: impl serde::Serialize) -> Raw {
        let metadata = json!({"name": name, "uid": "u", "resourceVersion": revision.to_string()});
        serde_json::from_str(&json!({"metadata": metadata, "value": value}).to_string()).unwrap()
    }

    fn store() -> Store<i32> {
        Store::new("Test".into(), String::new(), Arc::new(|raw| Ok(Some(raw.decode::<Object>()?.value))))
    }

    /// The values of `a` that a listener hears, from a first list in which it is 0 at revision 1.
    fn heard(steps: &[Step]) -> Vec<Option<i32>> {
        let (store, log) = (store(), Arc::new(Mutex::new(Vec::new())));
        let run = |step: &Step| match *step {
            List(objects) => {
                store.begin_list();
                objects.iter().for_each(|&(name, revision, value)| store.listed(&raw(name, revision, value)));
                store.end_list();
            }
            Applied(revision, value) => store.applied(&raw("a", revision, value)),
            Deleted(revision) => store.deleted(&raw("a", revision, 0)),
            Written(revision, value) => store.written(&raw("a", revision, value), store.epoch()),
            WrittenBeforeList(revision, value) => {
                store.written(&raw("a", revision, value), store.epoch().map(|epoch| epoch - 1))
            }
            Forget(uid) => store.forget(&Key::new("", "a"), uid),
        };
        run(&List(&[("a", 1, 0)]));
        let sink = log.clone();
        let listener = move |change: &Change<'_, i32>| {
            if change.key.name() == "a" && !change.initial {
                sink.lock().push(change.new.map(|value| **value));
            }
        };
        store.listen(Arc::new(listener), false);
        steps.iter().for_each(run);
        let log = log.lock().clone();
        assert_eq!(store.get(&Key::new("", "a")).map(|value| *value), log.last().copied().unwrap_or(Some(0)));
        log
    }

    #[test]
    fn events_lists_and_writes_are_put_in_order() {
        type Case = (&'static str, &'static [Step], &'static [Option<i32>]);
        let cases: &[Case] = &[
            ("an equal projection is not news", &[Applied(2, 0), Applied(3, 1)], &[Some(1)]),
            ("a write shows at once, and once", &[Written(3, 2), Applied(2, 1), Applied(3, 2)], &[Some(2)]),
            ("a late reply revives nothing", &[Applied(2, 1), Deleted(3), Written(2, 1)], &[Some(1), None]),
            ("nor does one from before a relist", &[List(&[]), WrittenBeforeList(2, 1)], &[None]),
            ("a late deletion spares the successor", &[Written(3, 1), Deleted(2)], &[Some(1)]),
            ("a deletion ends its own reply", &[Written(2, 1), Deleted(2)], &[Some(1), None]),
            ("a relist reports what went meanwhile", &[List(&[("b", 5, 0)])], &[None]),
            (
                "a restored server wins",
                &[Applied(9, 1), List(&[("a", 4, 2)]), Applied(5, 3)],
                &[Some(1), Some(2), Some(3)],
            ),
            ("forgetting goes by UID", &[Forget("other"), Applied(2, 1), Forget("u")], &[Some(1), None]),
        ];
        for (name, steps, expected) in cases {
            assert_eq!(heard(steps), *expected, "{name}");
        }
    }

    #[test]
    fn a_write_that_began_during_a_list_revives_nothing() {
        let store = store();
        store.begin_list();
        let epoch = store.epoch();
        store.end_list();
        store.written(&raw("deleted-before-the-snapshot", 1, 0), epoch);
        assert_eq!(store.all(), []);
    }

    #[test]
    fn an_undecodable_object_is_left_out_alone() {
        let store = store();
        store.begin_list();
        store.listed(&raw("odd", 1, "text"));
        store.listed(&raw("fine", 2, 7));
        store.end_list();
        assert_eq!(store.all(), [(Key::new("", "fine"), Arc::new(7))]);
    }
}
