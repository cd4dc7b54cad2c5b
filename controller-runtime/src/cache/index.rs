//! Look-ups in a cache by something other than the name.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::RwLock;

use crate::{Change, Key};

type Entries<V, T> = BTreeMap<(V, Key), Arc<T>>;

/// The objects of a [`Cache`](crate::Cache) by a value of type `V`, such as their owner.
pub struct Index<V, T>(Arc<RwLock<Entries<V, T>>>);

impl<V, T> Clone for Index<V, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<V, T> Default for Index<V, T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<V: Ord + Clone, T> Index<V, T> {
    /// The objects that have this value, in the order of their keys.
    pub fn get(&self, value: &V) -> Vec<(Key, Arc<T>)> {
        let entries = self.0.read();
        let matches =
            entries.range((value.clone(), Key::default())..).take_while(|((held, _), _)| held == value);
        matches.map(|((_, key), object)| (key.clone(), object.clone())).collect()
    }

    /// Whether any object has this value.
    pub fn has(&self, value: &V) -> bool {
        self.0
            .read()
            .range((value.clone(), Key::default())..)
            .next()
            .is_some_and(|((held, _), _)| held == value)
    }

    /// The keys of the objects that have this value.
    pub fn keys(&self, value: &V) -> Vec<Key> {
        self.get(value).into_iter().map(|(key, _)| key).collect()
    }

    pub(super) fn update<I: IntoIterator<Item = V>>(
        &self,
        change: &Change<'_, T>,
        values: &impl Fn(&Key, &T) -> I,
    ) {
        let mut entries = self.0.write();
        for value in change.old.into_iter().flat_map(|old| values(change.key, old)) {
            entries.remove(&(value, change.key.clone()));
        }
        if let Some(new) = change.new {
            entries.extend(
                values(change.key, new).into_iter().map(|value| ((value, change.key.clone()), new.clone())),
            );
        }
    }
}
