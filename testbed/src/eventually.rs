use std::{fmt::Display, time::Duration};

use tokio::time::{sleep, timeout};

use crate::{Error, Result};

/// What a probe of [`eventually`] may return: a `bool`, an `Option` or a `Result`.
pub trait Outcome {
    /// What the probe yields once it succeeds.
    type Value;

    /// The value, or a description of what was seen instead.
    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();

    fn into_result(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "false".into())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(|| "None".into())
    }
}

impl<T, E: Display> Outcome for Result<T, E> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| format!("{error:#}"))
    }
}

/// Repeats `probe` until it gives `true`, `Some` or `Ok`, for up to 60 seconds.
///
/// The error names `what` and quotes the probe's last `Err`, so a probe that says what it saw makes
/// the most useful failure.
pub async fn eventually<O: Outcome, F: Future<Output = O>>(
    what: &str,
    probe: impl FnMut() -> F,
) -> Result<O::Value> {
    eventually_within(Duration::from_secs(60), what, probe).await
}

/// [`eventually`] with another time limit, which also cuts off a probe that hangs.
pub async fn eventually_within<O: Outcome, F: Future<Output = O>>(
    limit: Duration,
    what: &str,
    mut probe: impl FnMut() -> F,
) -> Result<O::Value> {
    let mut last_seen = "the probe never returned".to_owned();
    let attempts = async {
        let mut pause = Duration::from_millis(5);
        loop {
            match probe().await.into_result() {
                Ok(value) => return value,
                Err(seen) => last_seen = seen,
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    };
    timeout(limit, attempts).await.map_err(|_| Error::Timeout {
        what: what.into(),
        timeout: limit,
        last_seen,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_timeout_says_what_was_awaited_and_seen() {
        let error = eventually("Running", || async { Err::<(), _>("Pending") }).await.unwrap_err();
        assert_eq!(error.to_string(), "waited 60s for Running; last seen: Pending");
    }

    #[tokio::test(start_paused = true)]
    async fn a_hung_probe_is_cut_off() {
        assert!(eventually("anything", std::future::pending::<bool>).await.is_err());
    }
}
