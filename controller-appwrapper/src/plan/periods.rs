//! When periods end, and showing that in the status.

use std::time::Duration;

use jiff::Timestamp;
use oarlock_api::{condition::Time, workload::Deadline};

use super::Planner;

impl Planner<'_> {
    /// Whether a moment has come. If not, the wrapper is woken then.
    pub(super) fn has_passed(&mut self, moment: Timestamp) -> bool {
        if self.now < moment && moment < Timestamp::MAX {
            self.plan.wake_at = Some(self.plan.wake_at.map_or(moment, |earlier| earlier.min(moment)));
        }
        self.now >= moment
    }

    /// Whether the period that a setting gives is over.
    pub(super) fn period_is_over(&mut self, setting: &str, start: Time, length: Duration) -> bool {
        self.note_deadline(setting, after(start, length));
        self.has_passed(after(start, length))
    }

    /// The same, for a period in which others may put things right.
    pub(super) fn grace_is_over(&mut self, setting: &str, start: Time, length: Duration) -> bool {
        self.note_deadline(setting, after(start, length));
        self.has_passed(self.end_of_grace(start, length))
    }

    /// If we were down or blind in the period, so probably were the others, and they get one more
    /// failure grace period.
    pub(super) fn end_of_grace(&self, start: Time, length: Duration) -> Timestamp {
        let gap_ended = match self.snapshot.sighted_since {
            Some(since) => Some(since).filter(|since| *since > after(start, Duration::from_nanos(1))),
            None => Some(self.now),
        };
        let extension = gap_ended.map(|ended| later(ended, self.wrapper.settings.failure_grace));
        after(start, length).max(extension.unwrap_or_default())
    }

    fn note_deadline(&mut self, setting: &str, end: Timestamp) {
        let time = Time::from(end);
        if self.now < time.timestamp() && end < Timestamp::MAX {
            self.deadlines.push(Deadline { time, setting: setting.to_owned() });
        }
    }

    /// Neither the passing of a deadline nor a takeover from the Go operator is worth a write.
    pub(super) fn show_deadlines(&mut self) {
        let (mut deadlines, held) = (std::mem::take(&mut self.deadlines), &self.wrapper.status);
        deadlines.sort();
        let to_come = held.deadlines.iter().filter(|deadline| self.now < deadline.time.timestamp());
        if self.plan.status != *held || (held.ready_pods_time.is_some() && !to_come.eq(&deadlines)) {
            self.plan.status.deadlines = deadlines;
        }
    }
}

/// The end of a period. Its start was rounded down, so a second is added: a period never ends early.
pub(super) fn after(start: Time, period: Duration) -> Timestamp {
    later(
        start.timestamp(),
        if period.is_zero() { period } else { period.saturating_add(Duration::from_secs(1)) },
    )
}

pub(super) fn later(moment: Timestamp, by: Duration) -> Timestamp {
    moment.checked_add(by).unwrap_or(Timestamp::MAX)
}
