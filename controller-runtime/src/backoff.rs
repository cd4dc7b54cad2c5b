//! Exponential delays between tries.

use std::time::Duration;

/// Doubles from `first` up to `longest`.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The delay after one failure.
    pub first: Duration,
    /// The cap.
    pub longest: Duration,
}

impl Backoff {
    /// The delay after `failures` in a row, less up to a quarter, so that callers spread out.
    pub fn delay(self, failures: u32) -> Duration {
        let doubled = self.first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.longest).mul_f64(1.0 - fastrand::f64() / 4.0)
    }
}
