//! Nothing is lost under faults.

mod certificates;
mod election;
mod takeover;
