//! Stories under the default periods, which no end-to-end test could wait for.

use std::time::Duration;

use oarlock_api::workload::{Deadline, kinds::Verdict};

use super::model::{BARE_POD, JOB, Model};
use crate::observe::pod::PodPhase;

struct Case {
    name: &'static str,
    settings: &'static [(&'static str, &'static str)],
    /// Happens to a gang that has been ready for an hour.
    event: fn(&mut Model),
    /// Seconds after the event, and how things stand then.
    expected: &'static [(u64, &'static str)],
}

const CASES: &[Case] = &[
    Case {
        name: "a failed pod has the failure grace period, and the pause counts from the failure",
        settings: &[],
        event: |model| model.fail_pod(BARE_POD, 1),
        expected: &[
            (60, "Running FoundFailedPods"),
            (61, "Resetting FoundFailedPods 1"),
            (90, "Resetting FoundFailedPods 1"),
            (91, "Running 1"),
        ],
    },
    Case {
        name: "a terminal exit code is not retried",
        settings: &[("terminalExitCodes", "3")],
        event: |model| model.fail_pod(JOB, 3),
        expected: &[(60, "Running FoundFailedPods"), (61, "Failed FoundFailedPods")],
    },
    Case {
        name: "a failed component has no grace, and no retry past the limit",
        settings: &[("retryLimit", "0")],
        event: |model| model.judge_job(Verdict::Failed(String::new())),
        expected: &[(0, "Failed FailedComponent")],
    },
    Case {
        name: "a pod that is replaced has the failure grace period",
        settings: &[],
        event: |model| {
            model.is_stalled = true;
            model.edit_pods(JOB, 1, |pod| pod.phase = PodPhase::Pending);
        },
        expected: &[(60, "Running"), (61, "Resetting InsufficientPodsReady 1")],
    },
    Case {
        name: "the failed pod of a Job that succeeded does not count against the rest",
        settings: &[],
        event: |model| {
            model.fail_pod(JOB, 1);
            model.finish_pods(JOB);
            model.judge_job(Verdict::Succeeded);
        },
        expected: &[(0, "Running"), (86_400, "Running")],
    },
    Case {
        name: "pods that succeeded do not speak for their Job",
        settings: &[],
        event: |model| [JOB, BARE_POD].into_iter().for_each(|component| model.finish_pods(component)),
        expected: &[(86_400, "Running")],
    },
    Case {
        name: "pods that outstay a success are ended after the failure grace period",
        settings: &[],
        event: |model| {
            model.finish_pods(BARE_POD);
            model.judge_job(Verdict::Succeeded);
        },
        expected: &[(60, "Running"), (61, "Succeeded")],
    },
    Case {
        name: "a deletion that hangs is forced",
        settings: &[],
        event: |model| {
            model.is_stalled = true;
            model.edit(|wrapper| wrapper.spec.suspend = true);
        },
        expected: &[(600, "Suspending"), (601, "Suspended")],
    },
    Case {
        name: "after an outage, a grace period that ran out meanwhile starts over",
        settings: &[],
        event: |model| {
            model.fail_pod(JOB, 1);
            model.wait(0);
            model.now += Duration::from_secs(600);
            model.sighted_since = Some(model.now);
        },
        expected: &[(59, "Running FoundFailedPods"), (60, "Running 1")],
    },
    Case {
        name: "a period that begins during an outage does not end in it, however short",
        settings: &[("forcefulDeletionGracePeriodDuration", "0")],
        event: |model| {
            (model.is_stalled, model.sighted_since) = (true, None);
            model.edit(|wrapper| wrapper.spec.suspend = true);
        },
        expected: &[(0, "Suspending"), (3600, "Suspending")],
    },
];

#[test]
fn periods_end_on_time_and_lead_to_the_right_verdict() {
    for Case { name, settings, event, expected } in CASES {
        let mut model = Model::new(settings);
        model.wait(3600);
        assert_eq!(model.summary(), "Running", "{name}");
        event(&mut model);
        let mut waited = 0;
        for (seconds, summary) in *expected {
            model.wait(seconds - waited);
            waited = *seconds;
            assert_eq!(model.summary(), *summary, "{name}, after {seconds} s");
        }
    }
}

#[test]
fn the_status_shows_each_period_that_runs_and_a_passing_one_costs_no_write() {
    let mut model = Model::new(&[("activeDeadlineDuration", "2h")]);
    let shown = |model: &mut Model, seconds| {
        model.wait(seconds);
        let deadlines = model.state.wrapper.as_ref().unwrap().status.deadlines.iter();
        let left = |deadline: &Deadline| deadline.time.timestamp().duration_since(model.now).as_secs();
        deadlines.map(|deadline| format!("{} {}", deadline.setting, left(deadline))).collect::<Vec<_>>()
    };
    model.is_stalled = true;
    let starting =
        ["admissionGracePeriodDuration 60", "warmupGracePeriodDuration 300", "activeDeadlineDuration 7200"];
    assert_eq!(shown(&mut model, 0), starting);
    let writes = model.writes;
    model.wait(100);
    assert_eq!(model.writes, writes);
    model.is_stalled = false;
    assert_eq!(shown(&mut model, 0), ["activeDeadlineDuration 7100"]);
    model.fail_pod(JOB, 1);
    assert_eq!(shown(&mut model, 0), ["failureGracePeriodDuration 60", "activeDeadlineDuration 7100"]);
    assert_eq!(shown(&mut model, 61), ["retryPausePeriodDuration 29", "activeDeadlineDuration 7039"]);
    model.edit(|wrapper| wrapper.spec.suspend = true);
    assert_eq!(shown(&mut model, 1), [""; 0]);
}
