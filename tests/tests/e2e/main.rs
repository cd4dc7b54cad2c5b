//! The end-to-end tests, in one binary so that they share a cluster and link once.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod admission;
mod binding;
mod chart;
mod creation;
mod dependents;
mod disruptions;
mod evidence;
mod faults;
mod frameworks;
mod gateway;
mod health;
mod kogito;
mod kueue;
mod lifecycle;
mod monitoring;
mod operations;
mod outages;
mod plugin;
mod real_node;
mod resilience;
mod retries;
mod upstream;
