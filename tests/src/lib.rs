//! What the end-to-end tests share. They run the real binaries on a real API server, under the shipped RBAC.
//!
//! A test takes a [`Team`]: a namespace on the [shared](Team::shared) installation, or on a [`Cluster`]
//! of its own if it needs other settings or disturbs the binaries. It asserts on the [`History`] of
//! what the API server stored, so that nothing depends on how fast the machine is.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a panic is how a test fails")]

mod cluster;
mod history;
mod managed;
pub mod manifest;
mod operator;
mod pods;
mod pods_server;
mod programs;
mod space;
mod team;

pub use cluster::{Cluster, replace_crds, serve_neighbours};
pub use history::{History, Version, assert_quota_covered};
pub use managed::{Managed, inline_kubeconfig, register};
pub use operator::Operator;
pub use pods_server::{Page, PodsServer};
pub use programs::{Finished, Plugin, Running, helm, kubectl};
pub use space::Space;
pub use team::{Team, condition};

/// Panics unless the text has each of the parts.
#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text:?}");
    }
}

/// Panics unless `actual` has all that `expected` says. Lists must have the same length.
#[track_caller]
pub fn assert_has(actual: &serde_json::Value, expected: serde_json::Value) {
    assert!(
        oarlock_controller_runtime::dependent::ignoring_empty(&expected, actual),
        "expected {expected:#}\nin {actual:#}"
    );
}
