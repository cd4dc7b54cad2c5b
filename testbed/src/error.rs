use std::{fmt::Display, io, process::ExitStatus, time::Duration};

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What can go wrong in the testbed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The control plane's programs are absent, and so is anything that could install them.
    #[error(
        "install micromamba, mamba or conda, or put etcd, kube-apiserver, kube-controller-manager, kubectl \
         and, if needed, helm on PATH or in KUBEBUILDER_ASSETS"
    )]
    ToolsMissing,

    /// A program failed, or ended when it should have kept running.
    #[error("{program} ended with {status}:\n{output}")]
    Exited {
        /// The program.
        program: String,
        /// How it ended.
        status: ExitStatus,
        /// The end of what it wrote.
        output: String,
    },

    /// Something that was awaited did not happen in time.
    #[error("waited {timeout:?} for {what}; last seen: {last_seen}")]
    Timeout {
        /// What was awaited.
        what: String,
        /// How long it was awaited.
        timeout: Duration,
        /// What was seen instead.
        last_seen: String,
    },

    /// A call does not fit the state of the testbed.
    #[error("{0}")]
    Usage(String),

    /// An operation on a file, socket or process failed.
    #[error("cannot {action}: {cause}")]
    Io {
        /// The step that failed.
        action: String,
        /// Why it failed.
        cause: io::Error,
    },

    /// A call to the API server failed.
    #[error(transparent)]
    Kube(#[from] kube::Error),
}

/// Names the step that an error came from.
pub(crate) trait During<T> {
    fn during(self, action: impl Display) -> Result<T>;
}

impl<T, E: std::error::Error + Send + Sync + 'static> During<T> for Result<T, E> {
    fn during(self, action: impl Display) -> Result<T> {
        self.map_err(|error| {
            // An I/O error keeps its kind; anything else is wrapped in one.
            let cause = io::Error::other(error).downcast().unwrap_or_else(|wrapped| wrapped);
            Error::Io { action: action.to_string(), cause }
        })
    }
}
