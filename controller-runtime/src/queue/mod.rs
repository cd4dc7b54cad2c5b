//! The work queue of one controller.

mod lanes;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use self::lanes::Lanes;
use crate::{Action, Backoff, Cache, Change, Key, metrics::QueueMetrics};

const BACKOFF: Backoff = Backoff { first: Duration::from_millis(10), longest: Duration::from_secs(60) };
/// Keeps arithmetic on instants in range. A reconciler that is woken early asks again.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);
/// After so many keys of normal priority, one of low priority has its turn.
const LONGEST_STREAK: u32 = 4;

/// Keys of higher priority go first, but never keep the others waiting for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Objects that were there at start-up.
    Low,
    /// News and deadlines.
    Normal,
}

/// Keys that wait to be reconciled. Clones share the queue.
///
/// A key waits once however often it is added, and is never reconciled twice at a time: added while
/// it runs, it runs again afterwards. Namespaces take turns, so a flood in one delays no other.
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

struct Shared {
    name: String,
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    entries: HashMap<Key, Entry>,
    /// By priority. A promoted key stays in its old lane, where it is skipped.
    lanes: [Lanes; 2],
    deadlines: BTreeSet<(Instant, Key)>,
    running: HashMap<Key, Instant>,
    /// The keys started since the last of low priority.
    streak: u32,
    metrics: QueueMetrics,
}

#[derive(Default)]
struct Entry {
    waiting: Option<(Priority, Instant)>,
    deadline: Option<Instant>,
    failures: u32,
}

impl Queue {
    /// An empty queue. `name` is the controller's, in logs and metrics.
    pub fn new(name: &str) -> Self {
        let state = State {
            entries: HashMap::new(),
            lanes: Default::default(),
            deadlines: BTreeSet::new(),
            running: HashMap::new(),
            streak: 0,
            metrics: QueueMetrics::new(name),
        };
        Self(Arc::new(Shared { name: name.to_owned(), state: Mutex::new(state), changed: Notify::new() }))
    }

    /// Has the key reconciled as soon as its turn comes, also if it is backing off.
    pub fn add(&self, key: Key, priority: Priority) {
        self.0.state.lock().add(key, priority);
        self.0.changed.notify_one();
    }

    /// Adds the keys that `map` gives for each change in a cache. It may read any cache, and is a
    /// predicate too: it gives none for a change that does not matter.
    pub fn follow<T, I>(&self, cache: &Cache<T>, map: impl Fn(&Change<'_, T>) -> I + Send + Sync + 'static)
    where
        T: PartialEq + Send + Sync + 'static,
        I: IntoIterator<Item = Key>,
    {
        let queue = self.clone();
        cache.listen(move |change| queue.add_for(change, map(change)));
    }

    /// Adds keys on account of a change, which is urgent unless it is from the first list.
    pub fn add_for<T>(&self, change: &Change<'_, T>, keys: impl IntoIterator<Item = Key>) {
        let priority = if change.initial { Priority::Low } else { Priority::Normal };
        // All at once: a key that the old and the new value both give would else run twice, if another
        // thread started it in between.
        let keys: Vec<_> = keys.into_iter().collect();
        if !keys.is_empty() {
            let mut state = self.0.state.lock();
            keys.into_iter().for_each(|key| state.add(key, priority));
            self.0.changed.notify_one();
        }
    }

    /// The controller's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The next key to reconcile, from a namespace with fewer than `per_namespace` running. For one
    /// caller at a time; safe to cancel.
    pub(crate) async fn next(&self, per_namespace: usize) -> Key {
        loop {
            let wake_at = {
                let mut state = self.0.state.lock();
                if let Some(key) = state.start_next(per_namespace) {
                    return key;
                }
                state.deadlines.first().map_or_else(|| Instant::now() + LONGEST_WAIT, |(at, _)| *at)
            };
            let _ = timeout_at(wake_at, self.0.changed.notified()).await;
        }
    }

    /// Ends the run of a key: with what the reconciler asked for, or with `None` if it failed.
    pub(crate) fn finish(&self, key: Key, action: Option<Action>) {
        self.0.state.lock().finish(key, action);
        self.0.changed.notify_one();
    }

    /// Puts all that waits behind what comes next. A standby has gathered every key that its leader
    /// has already dealt with.
    pub(crate) fn demote_all(&self) {
        let state = &mut *self.0.state.lock();
        while let Some(key) = state.lanes[Priority::Normal as usize].pop(|_| true) {
            if let Some((priority @ Priority::Normal, _)) =
                state.entries.get_mut(&key).and_then(|e| e.waiting.as_mut())
            {
                *priority = Priority::Low;
                state.metrics.depth(Priority::Normal).dec();
                state.metrics.depth(Priority::Low).inc();
                state.lanes[Priority::Low as usize].push(key);
            }
        }
    }

    /// Updates the metrics that grow with time alone.
    pub(crate) fn measure(&self) {
        let state = self.0.state.lock();
        let ages = || state.running.values().map(|started| started.elapsed().as_secs_f64());
        state.metrics.unfinished.set(ages().fold(0.0, |sum, age| sum + age));
        state.metrics.longest.set(ages().fold(0.0, f64::max));
    }
}

impl State {
    fn add(&mut self, key: Key, priority: Priority) {
        let entry = self.entries.entry(key.clone()).or_default();
        let since = match entry.waiting {
            Some((held, _)) if held >= priority => return,
            Some((held, since)) => {
                self.metrics.depth(held).dec();
                since
            }
            None => {
                self.metrics.adds.inc();
                Instant::now()
            }
        };
        entry.waiting = Some((priority, since));
        self.metrics.depth(priority).inc();
        if !self.running.contains_key(&key) {
            self.lanes[priority as usize].push(key);
        }
    }

    fn start_next(&mut self, per_namespace: usize) -> Option<Key> {
        let now = Instant::now();
        while self.deadlines.first().is_some_and(|(at, _)| *at <= now) {
            let (_, key) = self.deadlines.pop_first()?;
            self.add(key, Priority::Normal);
        }
        let mut order = [Priority::Normal, Priority::Low];
        if self.streak >= LONGEST_STREAK {
            order.reverse();
        }
        for priority in order {
            let running = &self.running;
            let may_run = |namespace: &str| {
                namespace.is_empty()
                    || running.keys().filter(|key| key.namespace() == namespace).count() < per_namespace
            };
            while let Some(key) = self.lanes[priority as usize].pop(may_run) {
                let Some(entry) = self.entries.get_mut(&key).filter(|_| !running.contains_key(&key)) else {
                    continue;
                };
                let Some((_, since)) = entry.waiting.take_if(|(held, _)| *held == priority) else { continue };
                if let Some(deadline) = entry.deadline.take() {
                    self.deadlines.remove(&(deadline, key.clone()));
                }
                self.metrics.depth(priority).dec();
                self.metrics.waited.observe((now - since).as_secs_f64());
                self.running.insert(key.clone(), now);
                self.streak = if priority == Priority::Low { 0 } else { self.streak.saturating_add(1) };
                return Some(key);
            }
        }
        None
    }

    fn finish(&mut self, key: Key, action: Option<Action>) {
        let (Some(started), Some(entry)) = (self.running.remove(&key), self.entries.get_mut(&key)) else {
            return;
        };
        self.metrics.worked.observe(started.elapsed().as_secs_f64());
        entry.failures = if action.is_some() { 0 } else { entry.failures.saturating_add(1) };
        let wait = match action {
            Some(Action::Done) => None,
            Some(Action::After(wait)) => Some(wait.min(LONGEST_WAIT)),
            None => {
                self.metrics.retries.inc();
                Some(BACKOFF.delay(entry.failures))
            }
        };
        if let Some((priority, _)) = entry.waiting {
            self.lanes[priority as usize].push(key);
        } else if let Some(wait) = wait {
            let deadline = Instant::now() + wait;
            entry.deadline = Some(deadline);
            self.deadlines.insert((deadline, key));
        } else {
            self.entries.remove(&key);
        }
    }
}
