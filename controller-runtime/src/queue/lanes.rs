//! Waiting keys, with namespaces taken in turn.

use std::collections::{HashMap, VecDeque};

use crate::Key;

#[derive(Default)]
pub(super) struct Lanes {
    turns: VecDeque<String>,
    by_namespace: HashMap<String, VecDeque<Key>>,
}

impl Lanes {
    pub fn push(&mut self, key: Key) {
        if let Some(lane) = self.by_namespace.get_mut(key.namespace()) {
            return lane.push_back(key);
        }
        self.turns.push_back(key.namespace().to_owned());
        self.by_namespace.insert(key.namespace().to_owned(), [key].into());
    }

    /// The oldest key of the next namespace that `may_run`.
    pub fn pop(&mut self, may_run: impl Fn(&str) -> bool) -> Option<Key> {
        let place = self.turns.iter().position(|namespace| may_run(namespace))?;
        let namespace = self.turns.remove(place)?;
        let lane = self.by_namespace.get_mut(&namespace)?;
        let key = lane.pop_front();
        if lane.is_empty() {
            self.by_namespace.remove(&namespace);
        } else {
            self.turns.push_back(namespace);
        }
        key
    }
}
