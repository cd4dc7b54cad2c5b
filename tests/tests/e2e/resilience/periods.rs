//! Grace periods across an outage.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use oarlock_testbed::{Fault, FaultProxy, Rule, eventually};
use oarlock_tests::{Cluster, Team, manifest::*};
use oarlock_xtask::Binary;
use serde_json::json;
use tokio::time::sleep;

use super::PATIENT;

/// Has three periods run out during an outage, which `begin` starts and `end` ends.
async fn assert_periods_are_extended<T>(
    cluster: &Arc<Cluster>,
    begin: impl AsyncFnOnce() -> T,
    end: impl AsyncFnOnce(T),
) {
    const GRACE: u64 = 2;
    let team = Team::on(cluster).await;
    let cases = [
        (solo("failed"), "retryLimit"),
        (wrapper("pending", [pod("pending").script("hold", "pending")]), "warmupGracePeriodDuration"),
        (
            wrapper("stuck", [pod("stuck").script("stop-after", "never")]),
            "forcefulDeletionGracePeriodDuration",
        ),
    ];
    team.run(&cases[0].0.clone().setting("failureGracePeriodDuration", "1h")).await;
    team.create(&cases[1].0).await;
    team.run(&cases[2].0).await;
    team.exit("failed", 1).await;
    team.delete(&cases[2].0).await;
    team.turned(0, "failed", "Unhealthy", "True").await;
    team.phase("pending", "Running").await;
    team.pods.first("stuck", |pod| pod.object["metadata"]["deletionTimestamp"].is_string()).await;

    let outage = begin().await;
    // Shortened only now, so that none can end before the outage.
    for (wrapper, setting) in &cases {
        let short =
            json!({}).setting(setting, "0").setting("failureGracePeriodDuration", &format!("{GRACE}s"));
        team.try_patch(wrapper, short).await.unwrap();
    }
    sleep(Duration::from_secs(GRACE + 1)).await;
    let back = Instant::now();
    end(outage).await;
    team.phase("failed", "Failed").await.assert_waited(back, GRACE);
    team.phase("pending", "Resetting").await.assert_waited(back, GRACE);
    team.pods.first("stuck", |pod| pod.removed).await.assert_waited(back, GRACE);
}

#[tokio::test]
async fn after_being_down_or_blind_no_period_ends_before_one_failure_grace_period() {
    let cluster = Arc::new(Cluster::installed().await);
    let stack = &cluster.stack;
    stack.configure(PATIENT).await.unwrap();
    let webhook = stack.start(Binary::Webhook, &[]).await.unwrap();
    stack.route_admission(webhook.admission_port).await.unwrap();
    let proxy = FaultProxy::start(&stack.plane).await.unwrap();
    let kubeconfig = proxy.kubeconfig_for(stack.kubeconfig(Binary::AppWrapper).await.unwrap()).unwrap();
    let start = || stack.spawn(Binary::AppWrapper, &kubeconfig, &["--leader-elect=false"]).unwrap();

    let (first, mut second) = (start(), None);
    assert_periods_are_extended(&cluster, async || drop(first), async |()| second = Some(start())).await;

    // It sees the wrappers and can write, but has lost sight of the pods.
    let blind = async || {
        let rule = proxy.add(Rule::new(Fault::Status(500), |_, path, _| path == "/api/v1/pods"));
        proxy.expire_watches();
        eventually("a failed list of pods", || async { proxy.hits(rule) > 0 }).await.unwrap();
        rule
    };
    assert_periods_are_extended(&cluster, blind, async |rule| proxy.remove(rule)).await;
}
