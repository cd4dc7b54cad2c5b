//! Nothing is lost under faults.

mod takeover;
