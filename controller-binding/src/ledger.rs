//! What passes between a binding and its placements: leave to act one way, and outcomes the other.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use oarlock_api::binding::State;
use oarlock_controller_runtime::Key;
use parking_lot::Mutex;

use crate::world::{Binding, Model};

/// How a placement ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// Nothing of the binding is left on the cluster.
    Gone,
    Is(State, String),
}

/// What placements work from.
#[derive(Clone)]
pub struct Basis {
    pub binding: Arc<Binding>,
    /// `None` if the binding is being deleted, or cannot be acted on.
    pub model: Option<Arc<Model>>,
}

impl PartialEq for Basis {
    fn eq(&self, other: &Self) -> bool {
        let identity = |it: &Self| {
            (it.binding.uid().to_owned(), it.binding.generation, it.model.as_ref().map(Arc::as_ptr))
        };
        identity(self) == identity(other)
    }
}

#[derive(Clone)]
pub struct Page {
    pub basis: Basis,
    /// The clusters that status lists. `None` until a placement has reported on this basis.
    pub outcomes: BTreeMap<String, Option<Outcome>>,
}

#[derive(Default)]
pub struct Ledger(Mutex<HashMap<Key, Page>>);

impl Ledger {
    pub fn page(&self, binding: &Key) -> Option<Page> {
        self.0.lock().get(binding).cloned()
    }

    /// Lets placements act on these clusters and no others. Returns those for which that is new.
    pub fn open(&self, basis: &Basis, clusters: impl Iterator<Item = String>) -> Vec<String> {
        let (mut pages, key) = (self.0.lock(), basis.binding.key());
        let mut known = pages
            .remove(key)
            .filter(|page| page.basis == *basis)
            .map(|page| page.outcomes)
            .unwrap_or_default();
        let mut new = Vec::new();
        let outcomes = clusters.map(|cluster| {
            let outcome = known.remove(&cluster);
            new.extend(outcome.is_none().then(|| cluster.clone()));
            (cluster, outcome.flatten())
        });
        pages.insert(key.clone(), Page { basis: basis.clone(), outcomes: outcomes.collect() });
        new
    }

    pub fn close(&self, binding: &Key) -> Option<Page> {
        self.0.lock().remove(binding)
    }

    /// `None` unless a placement may act on this cluster.
    pub fn basis(&self, binding: &Key, cluster: &str) -> Option<Basis> {
        self.0
            .lock()
            .get(binding)
            .filter(|page| page.outcomes.contains_key(cluster))
            .map(|page| page.basis.clone())
    }

    /// Says whether that is news.
    pub fn report(&self, basis: &Basis, cluster: &str, outcome: Outcome) -> bool {
        let mut pages = self.0.lock();
        let page = pages.get_mut(basis.binding.key()).filter(|page| page.basis == *basis);
        let entry = page.and_then(|page| page.outcomes.get_mut(cluster));
        entry.is_some_and(|entry| entry.replace(outcome.clone()) != Some(outcome))
    }
}
