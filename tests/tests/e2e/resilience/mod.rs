//! Nothing is lost under faults.

mod bad_input;
mod certificates;
mod chaos;
mod election;
mod opt_in;
mod periods;
mod takeover;

/// No period ends because the machine is slow.
const PATIENT: &str = "appwrapper: {faultTolerance: {admissionGracePeriod: 1h, warmupGracePeriod: 1h}}";
