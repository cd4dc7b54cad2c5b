//! Pods as they were when they were deleted.
//!
//! An evicted pod can be gone before the next reconcile, and a Job that fails takes its pods with it.
//! What they showed is kept here until the attempt ends.

use std::{collections::HashMap, sync::Arc};

use oarlock_api::workload::Phase;
use oarlock_controller_runtime::{Cache, Key};
use parking_lot::Mutex;

use super::{
    object::Life,
    pod::{Pod, PodPhase},
};
use crate::wrapper::Stored;

/// Above the number of bare Pods that a wrapper can have.
const MOST_FOR_ONE_WRAPPER: usize = 64;

type Departed = Vec<(Key, Arc<Pod>)>;

#[derive(Clone, Default)]
pub struct Departures(Arc<Mutex<HashMap<Key, Departed>>>);

impl Departures {
    /// Must come before the listeners that queue a wrapper.
    pub fn start(wrappers: &Cache<Stored>, pods: &Cache<Pod>) -> Self {
        let departures = Self::default();
        let (kept, known) = (departures.clone(), wrappers.clone());
        pods.listen(move |change| {
            let last_alive = change.old.filter(|old| old.object.life == Life::Alive);
            if let Some((pod, before)) =
                change.new.filter(|new| new.object.life != Life::Alive).zip(last_alive)
            {
                let pod = &if before.phase == PodPhase::Failed {
                    pod.clone()
                } else {
                    Arc::new(pod.before_it_was_killed())
                };
                let (wrapper, mut by_wrapper) = (change.key.sibling(&pod.object.wrapper), kept.0.lock());
                // The wrapper's own watch may be behind its pods'.
                if known
                    .get(&wrapper)
                    .is_some_and(|held| is_under_way(&held) || held.attempt < pod.object.attempt)
                {
                    keep(by_wrapper.entry(wrapper).or_default(), change.key, pod);
                }
            }
        });
        let cleared = departures.clone();
        wrappers.listen(move |change| {
            let mut by_wrapper = cleared.0.lock();
            let Some(pods) = by_wrapper.get_mut(change.key) else { return };
            pods.retain(|(_, pod)| {
                change.new.is_some_and(|held| is_under_way(held) || held.attempt < pod.object.attempt)
            });
            if pods.is_empty() {
                by_wrapper.remove(change.key);
            }
        });
        departures
    }

    pub fn of(&self, wrapper: &Key) -> Departed {
        self.0.lock().get(wrapper).cloned().unwrap_or_default()
    }
}

fn is_under_way(wrapper: &Stored) -> bool {
    matches!(wrapper.phase, Some(Phase::Resuming | Phase::Running))
}

/// When full, gives up the oldest pod that says least.
fn keep(pods: &mut Departed, key: &Key, pod: &Arc<Pod>) {
    pods.retain(|(_, held)| held.object.attempt >= pod.object.attempt);
    if pods.len() == MOST_FOR_ONE_WRAPPER {
        let says_little =
            |held: &Pod| held.troubles.is_empty() && held.object.controller_uid != held.object.wrapper_uid;
        pods.remove(pods.iter().position(|(_, held)| says_little(held)).unwrap_or(0));
    }
    pods.push((key.clone(), pod.clone()));
}
