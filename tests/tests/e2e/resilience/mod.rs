//! Nothing is lost under faults.

mod bad_input;
mod certificates;
mod chaos;
mod election;
mod takeover;
