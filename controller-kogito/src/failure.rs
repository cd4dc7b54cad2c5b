//! Why an object is not as its spec asks.

use oarlock_controller_runtime::{Action, dependent::Error};

/// The reason for what has no better one.
pub const UNCLASSIFIED: &str = "ReconciliationFailure";

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub reason: &'static str,
    pub message: String,
    /// Set unless an event will tell of the end of it.
    cause: Option<Error>,
}

impl Failure {
    pub fn new(reason: &'static str, message: impl ToString) -> Self {
        Self { reason, message: message.to_string(), cause: None }
    }

    /// What a reconcile returns once it has reported its outcome.
    pub fn settle(outcome: Result<(), Self>) -> Result<Action, Error> {
        outcome.err().and_then(|failure| failure.cause).map_or(Ok(Action::Done), Err)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { reason: UNCLASSIFIED, message: error.to_string(), cause: Some(error) }
    }
}
