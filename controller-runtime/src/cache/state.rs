//! The health of watches.

use futures::future::select_all;
use tokio::{sync::watch, time::Instant};

/// How a watch is doing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WatchState {
    /// The first list is complete, or showed that an optional kind is not installed.
    pub synced: bool,
    /// The kind was served when that was last known.
    pub served: bool,
    /// Why the cache is not being kept current, if it is not.
    pub error: Option<WatchError>,
    pub(super) sighted_since: Option<Instant>,
}

/// Why a list or watch failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct WatchError {
    /// The HTTP status, if the API server answered. 404 means that the kind is not served.
    pub code: Option<u16>,
    /// The cause, for a person.
    pub message: String,
}

impl WatchState {
    /// Follows several watches as one, which is only as well as the worst, until any of them ends.
    pub fn of_all(mut parts: Vec<watch::Receiver<Self>>) -> watch::Receiver<Self> {
        let (report, state) = watch::channel(Self::worst(&mut parts));
        tokio::spawn(async move {
            while !parts.is_empty()
                && select_all(parts.iter_mut().map(|part| Box::pin(part.changed()))).await.0.is_ok()
            {
                report.send_replace(Self::worst(&mut parts));
            }
        });
        state
    }

    fn worst(parts: &mut [watch::Receiver<Self>]) -> Self {
        let states = parts.iter_mut().map(|part| part.borrow_and_update().clone());
        let worse = |a: Self, b: Self| Self {
            synced: a.synced && b.synced,
            served: a.served && b.served,
            error: a.error.or(b.error),
            sighted_since: a.sighted_since.zip(b.sighted_since).map(|(a, b)| a.max(b)),
        };
        states.reduce(worse).unwrap_or_default()
    }
}
