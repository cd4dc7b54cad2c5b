//! The guarantees, under any mix of late caches, lost replies, crashes and users' changes.

use oarlock_api::workload::{Phase, condition::QUOTA_RESERVED, kinds::Verdict};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::model::{BARE_POD, JOB, Mishaps, Model, State};

#[derive(Clone, Debug)]
enum Event {
    Reconcile(Mishaps),
    Progress,
    Wait(u64),
    /// The controller is down, and nothing else happens either.
    Outage(u64),
    Suspend(bool),
    Delete,
    FinishWork,
    FailPod(usize),
}

fn events(with_failures: bool) -> impl Strategy<Value = Vec<Event>> {
    let lag = || prop_oneof![2 => Just(0), 1 => 0..40usize];
    let mishaps = (lag(), lag(), prop::option::weighted(0.3, 0..5usize), prop::bool::weighted(0.2));
    let event = prop_oneof![
        24 => mishaps.prop_map(|(own, others, dies_after, loses_replies)| {
            Event::Reconcile(Mishaps { lags: (own, others), dies_after, loses_replies })
        }),
        10 => Just(Event::Progress),
        3 => (0..200u64).prop_map(Event::Wait),
        2 => (2..2000u64).prop_map(Event::Outage),
        6 => any::<bool>().prop_map(Event::Suspend),
        1 => prop_oneof![Just(Event::Delete), Just(Event::FinishWork)],
        3 => (JOB..=BARE_POD).prop_map(move |component| if with_failures { Event::FailPod(component) } else { Event::Progress }),
    ];
    prop::collection::vec(event, 0..80)
}

fn play(events: Vec<Event>) -> Model {
    let mut model = Model::new(&[]);
    for event in events {
        match event {
            Event::Reconcile(mishaps) => drop(model.reconcile(mishaps)),
            Event::Progress => model.progress(),
            Event::Wait(seconds) => model.wait(seconds),
            Event::Outage(seconds) => {
                model.now += std::time::Duration::from_secs(seconds);
                model.sighted_since = Some(model.now);
            }
            Event::Suspend(suspend) => model.edit(|wrapper| wrapper.spec.suspend = suspend),
            Event::Delete => model.edit(|wrapper| wrapper.metadata.deletion_timestamp = Some(String::new())),
            Event::FinishWork => {
                [JOB, BARE_POD].into_iter().for_each(|component| model.finish_pods(component));
                model.judge_job(Verdict::Succeeded);
            }
            Event::FailPod(component) => model.fail_pod(component, 1),
        }
    }
    model.wait(1000);
    model
}

fn assert_safe(State { wrapper, objects, pods }: &State) -> Result<(), TestCaseError> {
    let status = wrapper.as_ref().map(|wrapper| &wrapper.status);
    let holds_quota = status.is_some_and(|status| status.conditions.is_true(QUOTA_RESERVED));
    prop_assert!(holds_quota || pods.iter().all(|(_, pod)| !pod.is_active()), "a pod runs on free quota");
    prop_assert!(objects.len() <= 2 && pods.len() <= 3, "a duplicate");
    let is_recorded = |name: &String| {
        status.is_some_and(|status| status.component_status.iter().any(|entry| entry.name == *name))
    };
    prop_assert!(objects.iter().all(|(name, _)| is_recorded(name)), "an orphan");
    prop_assert!(wrapper.is_some() || pods.is_empty(), "an orphaned pod");
    Ok(())
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_is_doubled_orphaned_or_uncovered_and_all_comes_to_rest(events in events(true)) {
        let mut model = play(events);
        let writes = model.writes;
        model.wait(1000);
        prop_assert_eq!(model.writes, writes, "writes while nothing changes");
        model.edit(|wrapper| wrapper.metadata.deletion_timestamp = Some(String::new()));
        model.wait(1);
        prop_assert_eq!(model.summary(), "gone");
        model.past.iter().chain([&model.state]).try_for_each(assert_safe)?;
    }

    #[test]
    fn a_healthy_gang_is_never_reset_or_failed(events in events(false)) {
        let model = play(events);
        for status in model.past.iter().filter_map(|state| Some(&state.wrapper.as_ref()?.status)) {
            prop_assert!(status.resetting_count == 0 && status.phase != Some(Phase::Failed), "{status:?}");
        }
        let allowed: &[&str] = match &model.state.wrapper {
            Some(wrapper) if wrapper.spec.suspend => &["Suspended", "Succeeded"],
            Some(_) => &["Running", "Succeeded"],
            None => &["gone"],
        };
        prop_assert!(allowed.contains(&&*model.summary()), "{}", model.summary());
    }
}
