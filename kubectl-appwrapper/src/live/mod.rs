//! The commands that talk to a cluster.

mod explain;
pub mod list;
pub mod logs;
mod pod;
mod report;
pub mod status;
pub mod suspend;
mod view;
pub mod wait;
mod workload;
