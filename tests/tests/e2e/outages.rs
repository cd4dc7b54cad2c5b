//! The binaries behind an API server that is late, loses replies or fails.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use oarlock_api::workload::{FINALIZER, label};
use oarlock_testbed::{Fault, FaultProxy, Rule, eventually};
use oarlock_tests::{Cluster, History, Team, assert_mentions, manifest::*};
use oarlock_xtask::{Binary, stack::Replica};
use serde_json::{Value, json};

const LATE: Fault = Fault::DelayEvents(Duration::from_secs(2));

async fn start_behind(proxy: &FaultProxy, cluster: &Cluster, binary: Binary) -> Replica {
    let kubeconfig = proxy.kubeconfig_for(cluster.stack.kubeconfig(binary).await.unwrap()).unwrap();
    cluster.stack.spawn(binary, &kubeconfig, &["--leader-elect=false"]).unwrap().ready().await.unwrap()
}

fn on_create(fault: Fault, resource: &'static str) -> Rule {
    Rule::new(fault, move |method, path, _| method == "POST" && path.ends_with(resource))
}

/// Runs and deletes a wrapper of a Job with a generated name, which must be made exactly once.
async fn run_once(cluster: &Arc<Cluster>, meanwhile: impl AsyncFnOnce()) {
    let team = Team::on(cluster).await;
    let jobs = History::record(team.api("batch/v1", "Job")).await;
    let generated = job("", 1, pod_template()).with("/metadata", json!({"generateName": "made-"}));
    let gang = wrapper("gang", [service("gang"), generated]);
    team.create(&gang).await;
    meanwhile().await;
    team.ready_after(0, "gang").await;
    team.delete(&gang).await;
    team.wrappers.first("gang", |wrapper| wrapper.removed).await;

    assert_eq!(team.wrappers.phases("gang"), ["Resuming", "Running", "Terminating"]);
    let resuming = team.phase("gang", "Resuming").await;
    let name = resuming.object["status"]["componentStatus"][1]["name"].as_str().unwrap();
    jobs.first(name, |job| job.removed).await;
    let uid = jobs.of(name)[0].object["metadata"]["uid"].clone();
    assert!(jobs.matching(|job| job.object["metadata"]["uid"] != uid).is_empty());
    assert_eq!(team.list("batch/v1", "Job").await, [] as [Value; 0]);
    team.assert_quota_covered().await;
}

#[tokio::test]
async fn a_stale_view_or_a_lost_reply_makes_no_false_failure_and_no_duplicate() {
    let cluster = Arc::new(Cluster::installed().await);
    let webhook = cluster.stack.start(Binary::Webhook, &[]).await.unwrap();
    cluster.stack.route_admission(webhook.admission_port).await.unwrap();
    let proxy = FaultProxy::start(&cluster.stack.plane).await.unwrap();
    let controller = start_behind(&proxy, &cluster, Binary::AppWrapper).await;

    for rule in [
        Rule::new(LATE, |_, path, _| !path.ends_with("/appwrappers")),
        Rule::new(LATE, |_, path, _| path.ends_with("/appwrappers")),
        on_create(Fault::DropReply, "/jobs").times(3),
    ] {
        let id = proxy.add(rule);
        join_all([(); 3].map(|()| run_once(&cluster, async || {}))).await;
        assert!(proxy.hits(id) > 0);
        proxy.remove(id);
    }

    // Killed when its Job exists and the status does not say so yet.
    let created = proxy.requests().len();
    let has_job = |proxy: &FaultProxy| {
        proxy.requests()[created..].iter().any(|call| call.path.ends_with("/jobs") && call.code == Some(201))
    };
    let after_resuming = std::sync::atomic::AtomicBool::new(false);
    proxy.add(Rule::new(Fault::Hang, move |_, path, _| {
        path.ends_with("/status") && after_resuming.swap(true, std::sync::atomic::Ordering::Relaxed)
    }));
    let mut successor = None;
    run_once(&cluster, async || {
        eventually("the Job", || async { has_job(&proxy) }).await.unwrap();
        drop(controller);
        successor = Some(cluster.stack.start(Binary::AppWrapper, &["--leader-elect=false"]).await.unwrap());
    })
    .await;
}

#[tokio::test]
async fn an_unanswered_access_review_refuses_and_without_a_webhook_the_controller_copes() {
    let cluster = Arc::new(Cluster::installed().await);
    let (plane, team) = (&cluster.stack.plane, Team::on(&cluster).await);
    let proxy = FaultProxy::start(plane).await.unwrap();
    let webhook = start_behind(&proxy, &cluster, Binary::Webhook).await;
    cluster.stack.route_admission(webhook.admission_port).await.unwrap();
    for fault in [Fault::Status(500), Fault::Hang] {
        let id = proxy.add(on_create(fault, "/subjectaccessreviews"));
        assert_mentions(
            &team.try_create(&solo("it")).await.unwrap_err().to_string(),
            &["cannot check access"],
        );
        proxy.remove(id);
    }

    drop(webhook);
    assert_mentions(
        &team.try_create(&solo("it")).await.unwrap_err().to_string(),
        &["failed calling webhook"],
    );
    let kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations";
    plane.kubectl(["delete", kinds, "--all"]).await.unwrap().success().unwrap();
    let unchecked = solo("it").setting("retryLimit", "many");
    let made = eventually("admission to be off", || team.try_create(&unchecked)).await.unwrap();
    assert_eq!(
        [&made["metadata"]["finalizers"], &made["metadata"]["labels"][label::USER]],
        [&Value::Null; 2]
    );
    team.create(&wrapper("twins", [pod("twin"), pod("twin")])).await;

    let _controller = cluster.stack.start(Binary::AppWrapper, &[]).await.unwrap();
    assert_eq!(team.phase("it", "Resuming").await.object["metadata"]["finalizers"], json!([FINALIZER]));
    team.ready_after(0, "it").await;
    assert_mentions(&team.event("it", "InvalidSetting").await, &["retryLimit"]);
    assert_eq!(team.phase("twins", "Failed").await.says("Unhealthy"), "True CreateFailed");
}
