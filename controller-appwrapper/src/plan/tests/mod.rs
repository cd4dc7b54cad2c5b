//! The state machine against a model of the cluster, with no I/O.

mod cases;
mod model;
mod properties;
