//! A runtime for Kubernetes controllers, built on kube's `watcher`.
//!
//! ```text
//! watch ─▶ Cache ─▶ listener ─▶ Queue ─▶ Reconciler ─▶ write ─┐
//!            ▲                                                │
//!            └───────────── Cache::write ─────────────────────┘
//! ```
//!
//! - A [`Cache`] holds a projection of each watched object, with any number of [`Index`]es. Its
//!   listeners are the predicates and mappers: they see the old and the new value, may read any
//!   cache, and put keys on a [`Queue`]. [`OnDemand`] starts a cache for a kind when it is first needed.
//! - The [`Queue`] merges repeats, keeps deadlines, backs off per object and takes namespaces in turn.
//! - The [`Manager`] runs each [`Reconciler`] while it holds the Lease. It also owns the client, the
//!   [`Recorder`], probes, metrics, logs and shutdown.
//! - [`dependent`] builds on these, for an operator that makes objects for its own.
//!
//! A whole controller, which writes the number of keys of a ConfigMap into an annotation:
//!
//! ```no_run
#![doc = include_str!("../examples/count_keys.rs")]
//! ```

mod backoff;
mod cache;
mod client;
mod controller;
pub mod dependent;
mod discovery;
mod election;
mod events;
mod fence;
mod flags;
mod key;
mod logging;
mod manager;
pub mod metrics;
mod objects;
mod probes;
mod queue;
mod raw;
pub mod rbac;
mod remote;
mod server;

pub use backoff::Backoff;
pub use cache::{Cache, Change, Index, OnDemand, Packed, Watch, WatchError, WatchState};
pub use controller::{Action, Reconciler};
pub use discovery::{Discovery, ServedKind};
pub use events::{EventType, Recorder};
pub use fence::Fence;
pub use flags::{Address, Flags, LogFormat};
pub use key::Key;
pub use manager::{Error, Manager};
pub use objects::{Deleted, Objects, describe, describe_guardedly, root_cause, status_code};
pub use queue::{Priority, Queue};
pub use raw::Raw;
pub use remote::{Remote, Remotes};
pub use server::{TlsServer, crypto_provider};
