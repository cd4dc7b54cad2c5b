//! Why a dependent or its owner could not be written.

use crate::{Key, describe, describe_guardedly};

/// The result of a call on dependents or owners.
pub type Result<T> = std::result::Result<T, Error>;

/// The text of each is fit for a status, and holds nothing of a Secret's data.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// An object of this kind and key exists, and is not this owner's. It was left alone.
    #[error("{0} {1} already exists and is not ours to change")]
    Foreign(String, Key),
    /// The object must go before it can be made again.
    #[error("{0} {1} is still being deleted")]
    Leaving(String, Key),
    /// Others kept changing the object between our reads and writes.
    #[error("{0} {1} was changed meanwhile")]
    Contended(String, Key),
    /// An optional kind is not installed.
    #[error("the cluster does not serve {0}")]
    NotServed(String),
    /// The API server refused a call, or did not answer.
    #[error("{kind} {key}: {why}")]
    Call {
        /// The object's kind.
        kind: String,
        /// The object.
        key: Key,
        /// The HTTP status, if there was an answer.
        code: Option<u16>,
        /// The cause, for a person.
        why: String,
    },
    /// A desired object or a reply does not have the form of an object.
    #[error("malformed object: {0}")]
    Malformed(String),
}

impl Error {
    /// The failure of a call on an object.
    pub fn call(kind: &str, key: &Key, error: &kube::Error) -> Self {
        let why = if kind == "Secret" { describe_guardedly(error) } else { describe(error) };
        Self::Call { kind: kind.to_owned(), key: key.clone(), code: crate::status_code(error), why }
    }
}

/// The error's own text may quote the object.
impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(format!("{:?} error at byte {}", error.classify(), error.column()))
    }
}
