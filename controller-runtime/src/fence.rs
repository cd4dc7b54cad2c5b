//! The leader's right to write.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Says whether this process may write. The manager's client asks before each write, and the answer
/// turns to no by the monotonic clock alone, so a leader that was frozen starts none when it wakes.
#[derive(Clone, Debug, Default)]
pub struct Fence(Arc<Mutex<Option<Term>>>);

#[derive(Clone, Copy, Debug)]
struct Term {
    since: Instant,
    until: Option<Instant>,
}

impl Fence {
    /// When this process became the leader, if it is the leader now.
    pub fn open_since(&self) -> Option<Instant> {
        let term = (*self.0.lock())?;
        term.until.is_none_or(|until| Instant::now() < until).then_some(term.since)
    }

    /// Starts or extends a term; `None` never ends.
    pub(crate) fn open_until(&self, until: Option<Instant>) {
        self.0.lock().get_or_insert(Term { since: Instant::now(), until }).until = until;
    }

    pub(crate) fn close(&self) {
        *self.0.lock() = None;
    }
}
