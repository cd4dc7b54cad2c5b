//! Runs a reconciler on the keys of its queue.

use std::{fmt::Display, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{error, warn};

use crate::{Key, Queue, metrics::ControllerMetrics};

const RECONCILE_DEADLINE: Duration = Duration::from_secs(300);

/// Brings one object to the state that it asks for.
pub trait Reconciler: Send + Sync + 'static {
    /// Why a reconcile failed.
    type Error: Display;

    /// Called for each key on the queue, also when the object has been deleted, and never twice at a
    /// time for one key.
    ///
    /// An error, a panic or five minutes without an answer has the key tried again, after a delay
    /// that doubles from 10 ms to a minute. Waiting for something is not an error: return
    /// [`Action::Done`] and let its event add the key. The future is dropped if leadership is lost.
    fn reconcile(&self, key: &Key) -> impl Future<Output = Result<Action, Self::Error>> + Send;
}

/// What a reconcile wants next. It replaces any earlier deadline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Nothing until an event adds the key.
    Done,
    /// Another run after this time, or at an event before it.
    After(Duration),
}

impl Action {
    /// Another run at a time of the wall clock.
    pub fn at(time: Timestamp) -> Self {
        Self::After(time.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    }
}

type Reconcile = dyn Fn(Key) -> BoxFuture<'static, Result<Action, String>> + Send + Sync;

pub(crate) struct Controller {
    pub queue: Queue,
    workers: usize,
    per_namespace: usize,
    reconcile: Box<Reconcile>,
    metrics: ControllerMetrics,
}

/// Hands its key back to the queue however the run ends; one that was cut short counts as failed.
struct Run {
    controller: Arc<Controller>,
    key: Key,
    action: Option<Action>,
}

impl Controller {
    pub fn new(queue: Queue, workers: usize, per_namespace: usize, reconciler: impl Reconciler) -> Arc<Self> {
        let (workers, per_namespace, reconciler) =
            (workers.max(1), per_namespace.max(1), Arc::new(reconciler));
        let reconcile = move |key: Key| {
            let reconciler = reconciler.clone();
            async move { reconciler.reconcile(&key).await.map_err(|error| error.to_string()) }.boxed()
        };
        let metrics = ControllerMetrics::new(queue.name(), workers);
        Arc::new(Self { queue, workers, per_namespace, reconcile: Box::new(reconcile), metrics })
    }

    /// Runs until `stop`, then finishes what is in flight. Dropping the future aborts that instead.
    pub async fn run(self: Arc<Self>, stop: &CancellationToken) {
        let mut runs = JoinSet::new();
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(_) = runs.join_next() => {}
                key = self.queue.next(self.per_namespace), if runs.len() < self.workers => {
                    self.metrics.active.inc();
                    runs.spawn(Run { controller: self.clone(), key, action: None }.complete());
                }
            }
        }
        while runs.join_next().await.is_some() {}
    }
}

impl Run {
    async fn complete(mut self) {
        let Controller { queue, reconcile, metrics, .. } = &*self.controller;
        let (controller, object, started) = (queue.name(), &self.key, Instant::now());
        let guarded = AssertUnwindSafe(reconcile(object.clone())).catch_unwind();
        match timeout(RECONCILE_DEADLINE, guarded).await {
            Ok(Ok(Ok(action))) => self.action = Some(action),
            Ok(Ok(Err(error))) => warn!(controller, %object, error, "reconcile failed"),
            Ok(Err(_panic)) => {
                metrics.panics.inc();
                error!(controller, %object, "reconcile panicked");
            }
            Err(_elapsed) => {
                metrics.timeouts.inc();
                error!(controller, %object, "reconcile timed out");
            }
        }
        metrics.record(self.action, started.elapsed());
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.controller.metrics.active.dec();
        self.controller.queue.finish(self.key.clone(), self.action);
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;
    use tokio::time::sleep;

    use super::*;
    use crate::Priority;

    /// Takes a second per key, panics on its first try of `panics`, and notes each end.
    #[derive(Clone, Default)]
    struct Slow(Arc<Mutex<(bool, Vec<String>)>>);

    impl Reconciler for Slow {
        type Error = String;

        async fn reconcile(&self, key: &Key) -> Result<Action, String> {
            if key.name() == "panics" && !std::mem::replace(&mut self.0.lock().0, true) {
                panic!("first try");
            }
            sleep(Duration::from_secs(1)).await;
            self.0.lock().1.push(key.to_string());
            Ok(Action::Done)
        }
    }

    fn controller(names: &[&str], workers: usize) -> (Arc<Controller>, Slow) {
        let (queue, slow) = (Queue::new("test"), Slow::default());
        names.iter().for_each(|name| queue.add(Key::new("", name), Priority::Normal));
        (Controller::new(queue, workers, workers, slow.clone()), slow)
    }

    async fn run_for(controller: Arc<Controller>, millis: u64) {
        let stop = CancellationToken::new();
        tokio::join!(controller.run(&stop), async {
            sleep(Duration::from_millis(millis)).await;
            stop.cancel();
        });
    }

    #[tokio::test(start_paused = true)]
    async fn stopping_finishes_what_the_workers_hold_and_starts_no_more() {
        let (controller, slow) = controller(&["a", "b", "c"], 2);
        run_for(controller, 500).await;
        assert_eq!(slow.0.lock().1, ["a", "b"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_is_retried_and_stalls_no_other_key() {
        let (controller, slow) = controller(&["panics", "a"], 1);
        run_for(controller, 5000).await;
        assert_eq!(slow.0.lock().1, ["a", "panics"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_run_cut_short_is_repeated_in_the_next_term() {
        let (controller, slow) = controller(&["a"], 1);
        let cut =
            timeout(Duration::from_millis(500), controller.clone().run(&CancellationToken::new())).await;
        sleep(Duration::from_secs(5)).await;
        assert!(cut.is_err() && slow.0.lock().1.is_empty());
        run_for(controller, 5000).await;
        assert_eq!(slow.0.lock().1, ["a"]);
    }
}
