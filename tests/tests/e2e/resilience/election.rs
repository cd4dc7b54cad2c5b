//! Which replica of a controller acts, and how the Lease passes between them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use oarlock_testbed::{Fault, FaultProxy, ProxiedRequest, Rule, RuleId, Signal, eventually};
use oarlock_tests::{Cluster, History, Team, Version, manifest::*};
use oarlock_xtask::{
    Binary, NAMESPACE,
    stack::{Replica, http_get},
};
use serde_json::{Value, json};

const LEASE: &str = "f134c674.codeflare.dev";
/// In seconds. No test outlasts it, so only a release can end such a term.
const ENDLESS: u64 = 3600;

/// A cluster with a webhook and no controller, and the history of the Lease.
struct Office {
    team: Team,
    leases: Api<DynamicObject>,
    terms: History,
    _webhook: Replica,
}

/// A controller whose calls are on record.
struct Candidate {
    replica: Replica,
    proxy: FaultProxy,
}

impl Office {
    async fn vacant() -> Self {
        let team = Team::on(&Arc::new(Cluster::installed().await)).await;
        let webhook = team.cluster.stack.start(Binary::Webhook, &[]).await.unwrap();
        team.cluster.stack.route_admission(webhook.admission_port).await.unwrap();
        let leases = Api::namespaced_with(team.client.clone(), NAMESPACE, &ApiResource::erase::<Lease>(&()));
        Self { terms: History::record(leases.clone()).await, team, leases, _webhook: webhook }
    }

    async fn candidate(&self, lease_seconds: u64) -> Candidate {
        let stack = &self.team.cluster.stack;
        let proxy = FaultProxy::start(&stack.plane).await.unwrap();
        let direct = stack.kubeconfig(Binary::AppWrapper).await.unwrap();
        let args = ["--metrics-plain-http", &format!("--lease-duration={lease_seconds}")];
        let replica = stack.spawn(Binary::AppWrapper, &proxy.kubeconfig_for(direct).unwrap(), &args);
        Candidate { replica: replica.unwrap().ready().await.unwrap(), proxy }
    }

    /// The first version of the Lease after `last` that has another holder, or none.
    async fn after(&self, last: &Version) -> Version {
        self.terms.first(LEASE, |next| next.revision > last.revision && holder(next) != holder(last)).await
    }

    /// Writes the Lease as client-go does on a machine whose clock shows this year.
    async fn renew_as_go(&self, year: u32, second: u32, lease_seconds: u64) -> Version {
        let spec = json!({
            "holderIdentity": "appwrapper-controller-manager-5d8f7c9b6-x2x7k_0b1c7a52-6f0e-4c1d-9a53-3e1f4b8d2c70",
            "leaseDurationSeconds": lease_seconds,
            "acquireTime": format!("{year}-01-01T00:00:00.000000Z"),
            "renewTime": format!("{year}-01-01T00:00:{second:02}.123456Z"),
            "leaseTransitions": 7,
        });
        let patch = Patch::Merge(json!({"spec": spec}));
        self.leases.patch(LEASE, &PatchParams::default(), &patch).await.unwrap();
        self.terms.first(LEASE, |lease| lease.object["spec"] == spec).await
    }
}

impl Candidate {
    async fn reports_leading(&self, leading: bool) {
        let line = format!("leader_election_master_status{{name=\"{LEASE}\"}} {}", u8::from(leading));
        let shown =
            || async { http_get(self.replica.metrics_port, "/metrics").await.unwrap().contains(&line) };
        self.replica.process.wait_until(&line, shown).await.unwrap();
    }

    /// Creates a wrapper, and keeps its reconcile waiting for the pod until the rule is removed.
    async fn stall_on(&self, team: &Team, name: &str) -> RuleId {
        let delay = Fault::Delay(Duration::from_secs(ENDLESS));
        let id =
            self.proxy.add(Rule::new(delay, |method, path, _| method == "POST" && path.ends_with("/pods")));
        team.create(&solo(name)).await;
        eventually("the call for the pod", || async { self.proxy.hits(id) > 0 }).await.unwrap();
        id
    }

    /// Without Events, which tell of earlier work and are sent whoever leads.
    fn writes(&self) -> Vec<ProxiedRequest> {
        let mut calls = self.proxy.requests();
        calls.retain(|call| call.method != "GET" && !call.path.contains("/events"));
        calls
    }

    async fn exits_cleanly(&self) {
        assert!(self.replica.process.wait().await.unwrap().success(), "{}", self.replica.process.logs());
    }

    fn signal(&self, signal: Signal) {
        self.replica.process.signal(signal).unwrap();
    }
}

fn holder(lease: &Version) -> &Value {
    &lease.object["spec"]["holderIdentity"]
}

#[tokio::test]
async fn sigterm_finishes_the_reconcile_in_flight_and_then_hands_the_lease_to_a_warm_standby() {
    let office = Office::vacant().await;
    let (team, leader) = (&office.team, office.candidate(ENDLESS).await);
    let first = office.terms.first(LEASE, |_| true).await;
    let standby = office.candidate(ENDLESS).await;
    let stalled = leader.stall_on(team, "in-flight").await;

    leader.signal(Signal::Term);
    eventually("readiness to fail", || async { leader.replica.probe("/readyz").await.is_err() })
        .await
        .unwrap();
    team.create(&solo("waiting")).await;
    assert_eq!(standby.writes(), []);
    let warm = standby.proxy.requests().len();
    leader.proxy.remove(stalled);
    leader.exits_cleanly().await;

    let released = office.after(&first).await;
    assert_eq!(holder(&released), "");
    assert!(team.phase("in-flight", "Running").await.revision < released.revision);
    let second = office.after(&released).await;
    assert_ne!(holder(&second), holder(&first));
    assert_eq!(second.object["spec"]["leaseTransitions"], 1);
    let acted = team.phase("waiting", "Resuming").await;
    assert!(acted.revision > second.revision);
    println!("from the release to the standby's first status: {:?}", acted.heard_at - released.heard_at);
    for name in ["in-flight", "waiting"] {
        team.ready_after(0, name).await;
        assert_eq!(team.wrappers.phases(name), ["Resuming", "Running"]);
    }
    let relisted = standby.proxy.requests()[warm..]
        .iter()
        .any(|call| !call.is_watch && call.path.ends_with("/appwrappers"));
    assert!(!relisted, "the standby's cache was cold");
}

#[tokio::test]
async fn a_leader_that_is_cut_off_or_frozen_starts_no_write_and_can_lead_again() {
    let office = Office::vacant().await;
    let (team, leader) = (&office.team, office.candidate(3).await);
    for (name, frozen) in [("cut-off", false), ("frozen", true)] {
        // The answer to this call comes too late, and invites a status write.
        let stalled = leader.stall_on(team, name).await;
        if frozen {
            leader.signal(Signal::Stop);
        } else {
            leader.proxy.add(Rule::new(Fault::Status(500), |method, path, _| {
                method == "PUT" && path.ends_with(LEASE)
            }));
            leader.reports_leading(false).await;
        }
        let on_wrappers = || leader.writes().into_iter().filter(|call| !call.path.ends_with(LEASE));
        let before = on_wrappers().count();
        leader.proxy.remove(stalled);
        let unseen = format!("after-{name}");
        team.create(&solo(&unseen)).await;

        let started = Instant::now();
        let successor = office.candidate(ENDLESS).await;
        let is_successors = |lease: &Version| lease.object["spec"]["leaseDurationSeconds"] == ENDLESS;
        let taken = office.terms.first(LEASE, |lease| lease.heard_at > started && is_successors(lease)).await;
        taken.assert_waited(started, 3);
        leader.proxy.clear();
        leader.signal(Signal::Cont);
        leader.reports_leading(false).await;
        for wrapper in [name, &unseen] {
            assert!(team.ready_after(0, wrapper).await.revision > taken.revision);
        }
        team.run(&solo(&format!("beside-{name}"))).await;
        leader.replica.probe("/readyz").await.unwrap();
        assert_eq!(on_wrappers().skip(before).collect::<Vec<_>>(), [], "{name}");

        successor.signal(Signal::Term);
        successor.exits_cleanly().await;
        assert_eq!(holder(&office.after(&taken).await), "");
        team.run(&solo(&format!("again-{name}"))).await;
    }

    // The Go operator takes the Lease, with a clock by which each of its terms ended long ago.
    drop(leader);
    office.renew_as_go(2001, 0, ENDLESS).await;
    let hasty = office.candidate(1).await;
    team.create(&solo("under-go")).await;
    for second in 1..=2 {
        // The time in which a claim would show, were it counted by the candidate's own duration.
        tokio::time::sleep(Duration::from_millis(1200)).await;
        office.renew_as_go(2001, second, ENDLESS).await;
    }
    assert_eq!(hasty.writes(), []);
    drop(hasty);

    // Its last renewal is dated far ahead, and expires all the same.
    let _patient = office.candidate(ENDLESS).await;
    let renewed = Instant::now();
    let taken = office.after(&office.renew_as_go(2999, 0, 2).await).await;
    taken.assert_waited(renewed, 2);
    assert_eq!(taken.object["spec"]["leaseTransitions"], 8);
    assert!(team.phase("under-go", "Resuming").await.revision > taken.revision);
}
