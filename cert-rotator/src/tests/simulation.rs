//! Replicas with late watches and skewed clocks, through rollovers and damage.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::{
    foreign::GO,
    world::{Cluster, FAST, NAME, Replica, SECOND, settings},
};
use crate::{
    certificate::Certificate,
    secret::{CA_CRT, CA_KEY, Data, ROTATION, Stored, TLS_CRT, TLS_KEY},
};

const REPLICAS: usize = 3;
/// No watch is later than this. With the skew it stays well within the overlap.
const ROUND: Duration = Duration::from_millis(400);
const SKEW_MILLIS: i64 = 100;

#[derive(Clone, Debug)]
enum Step {
    /// One watch of one replica catches up: that of a configuration, or with 2 the Secret's.
    Deliver(usize, usize),
    Restart(usize),
    DeleteSecret,
    EmptySecret,
    Corrupt(&'static str),
    /// Puts back the Secret from the start of the run.
    Restore,
    Wipe(usize),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        60 => (0..REPLICAS, 0..3usize).prop_map(|(replica, watch)| Step::Deliver(replica, watch)),
        2 => (0..REPLICAS).prop_map(Step::Restart),
        1 => select(&[Step::DeleteSecret, Step::EmptySecret, Step::Restore][..]),
        1 => select(&[CA_CRT, CA_KEY, TLS_CRT, TLS_KEY, ROTATION][..]).prop_map(Step::Corrupt),
        1 => (0..2usize).prop_map(Step::Wipe),
    ]
}

struct Simulation {
    cluster: Cluster,
    replicas: Vec<Replica>,
    backup: Option<Data>,
    /// Whose calls have worked since it started or a bundle was wiped, and so must go on working.
    promised: [bool; REPLICAS],
    /// When each CA last vouched for the Secret's leaf.
    needed: Vec<(Certificate, Timestamp)>,
}

impl Simulation {
    fn new(from_go: bool, skews: &[i64]) -> Self {
        let mut cluster = Cluster::new(Timestamp::constant(1_800_000_000, 0));
        if from_go {
            cluster.now = Stored::parse("", &GO).leaf.unwrap().certificate.not_after - 8 * SECOND;
            cluster.install(&GO);
        }
        let names: [&[&str]; REPLICAS] = [&[NAME], &[NAME], &[NAME, "extra"]];
        let replica = |(names, &skew)| Replica {
            skew: SignedDuration::from_millis(skew),
            wake_at: Some(cluster.now),
            ..Replica::new(settings(names, FAST), &cluster)
        };
        let replicas = names.into_iter().zip(skews).map(replica).collect();
        Self { cluster, replicas, backup: None, promised: [false; REPLICAS], needed: Vec::new() }
    }

    fn apply(&mut self, step: &Step) {
        match *step {
            Step::Deliver(replica, watch) => self.deliver(replica, watch),
            Step::Restart(index) => {
                let replica = &mut self.replicas[index];
                (replica.served, replica.view) = (None, self.cluster.truth.clone());
                self.promised[index] = false;
                self.reconcile(index);
            }
            Step::DeleteSecret => self.cluster.set_secret(None),
            Step::EmptySecret => self.cluster.set_secret(Some(Data::new())),
            Step::Corrupt(key) => self.cluster.set_key(key, b"junk"),
            // Go's Secret is published as it is, without an overlap.
            Step::Restore if self.backup.as_ref() == Some(&*GO) => {}
            Step::Restore => self.cluster.set_secret(self.backup.clone()),
            Step::Wipe(place) => {
                self.cluster.set_bundle(place, b"");
                self.promised = [false; REPLICAS];
            }
        }
    }

    /// Reconciles only if that brings news, as the controller does.
    fn deliver(&mut self, index: usize, watch: usize) {
        let (view, truth) = (&mut self.replicas[index].view, &self.cluster.truth);
        match view.configurations.get_mut(watch) {
            Some(seen) if *seen != truth.configurations[watch] => {
                seen.clone_from(&truth.configurations[watch])
            }
            None if !Arc::ptr_eq(&view.secret, &truth.secret) => view.secret = truth.secret.clone(),
            _ => return,
        }
        self.reconcile(index);
    }

    fn reconcile(&mut self, index: usize) {
        let before = self.cluster.truth.clone();
        let last = self.replicas[index].served.clone();
        self.replicas[index].reconcile(&mut self.cluster);
        // Signatures are slow to verify in a debug build.
        let same_leaf = last.is_some_and(|last| self.replicas[index].serves(&last.leaf));
        if same_leaf && before.configurations == self.cluster.truth.configurations {
            return;
        }
        let Cluster { truth, now, .. } = &self.cluster;
        let skew = Duration::from_millis(2 * SKEW_MILLIS.unsigned_abs());
        for (old, new) in before.present().zip(truth.present()) {
            for (ca, at) in &self.needed {
                let dropped = old.entries[0].cas.contains(ca) && !new.entries[0].cas.contains(ca);
                assert!(
                    !dropped || *at + FAST.overlap - skew <= *now,
                    "a CA left before the overlap was over"
                );
            }
        }
        self.check();
    }

    fn check(&mut self) {
        for (replica, promised) in self.replicas.iter().zip(&mut self.promised) {
            let reachable = replica.reachable(&self.cluster);
            assert!(reachable.is_ok() || !*promised, "{reachable:?} after {:?}", self.cluster.writes);
            *promised = reachable.is_ok();
        }
    }

    /// Deadlines fire, the steps happen, and then every watch catches up.
    fn round(&mut self, steps: &[Step]) {
        self.cluster.now += ROUND;
        self.check();
        for index in 0..REPLICAS {
            if self.replicas[index].wake_at.is_some_and(|time| time <= self.cluster.now) {
                self.reconcile(index);
            }
        }
        steps.iter().for_each(|step| self.apply(step));
        let settled = (0..10).any(|_| {
            let before = self.cluster.writes.len();
            (0..REPLICAS * 3).for_each(|watch| self.deliver(watch / 3, watch % 3));
            self.cluster.writes.len() == before
        });
        assert!(settled, "the writes do not end: {:?}", self.cluster.writes);
        let leaf = self.cluster.leaf();
        assert!(self.cluster.in_step() && self.promised == [true; REPLICAS], "not healed");
        assert!(self.replicas.iter().all(|replica| replica.serves(&leaf)));

        let ca = leaf.anchor(&self.cluster.truth.secret.cas, self.cluster.now).unwrap();
        self.needed.retain(|(other, _)| other != ca);
        self.needed.push((ca.clone(), self.cluster.now));
        self.backup = self.backup.take().or_else(|| self.cluster.data.clone());
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: std::env::var("PROPTEST_CASES").map_or(8, |cases| cases.parse().unwrap()),
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_served_stays_trusted_and_the_writes_end(
        from_go: bool,
        skews in vec(-SKEW_MILLIS..=SKEW_MILLIS, REPLICAS),
        rounds in vec(vec(step(), 0..8), 0..60),
    ) {
        let mut simulation = Simulation::new(from_go, &skews);
        rounds.iter().for_each(|steps| simulation.round(steps));

        // Left alone, it comes down to one CA, and has nothing to write before its next deadline.
        let at_rest = (0..30).any(|_| {
            simulation.round(&[]);
            simulation.cluster.truth.secret.cas.len() == 1
        });
        prop_assert!(at_rest);
        let Simulation { cluster, replicas, .. } = &mut simulation;
        cluster.writes.clear();
        cluster.now = replicas.iter().filter_map(|it| it.wake_at).min().unwrap() - Duration::from_millis(1);
        prop_assert!(cluster.settle(replicas).is_empty());
    }
}
