//! The image and the chart on a real node, with real pods.

mod node;

use std::{cell::Cell, env, time::Duration};

use kube::api::PostParams;
use oarlock_testbed::{ControlPlane, eventually};
use oarlock_tests::{Plugin, assert_mentions, helm, kubectl, manifest::*};
use oarlock_xtask::{NAMESPACE, cargo::IMAGE_ARCHIVE, root, stack::wrappers};
use serde_json::{Value, json};

use self::node::{BUSYBOX, RealNode};

fn shell_job(name: &str, pods: u32, script: &str) -> Value {
    let container = json!({"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script]});
    job(name, pods, pod_template().with("/spec/containers/0", container))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs `cargo xtask real-node`"]
async fn the_chart_installs_runs_and_retries_real_jobs_and_upgrades_under_load() {
    let node = RealNode::start(env::var_os(IMAGE_ARCHIVE).unwrap().as_ref()).await;
    let (plane, user) = (&node.plane, Plugin::new(node.plane.kubeconfig()));
    plane.create_namespace(NAMESPACE).await.unwrap();
    kubectl(plane, &format!("label namespace {NAMESPACE} pod-security.kubernetes.io/enforce=restricted"))
        .await;
    let install = async |values: &str| {
        let line = format!("upgrade --install oarlock ./deploy -n {NAMESPACE} --wait --timeout=4m -f -");
        let helm = helm(plane, &line, values).await;
        assert_eq!(helm.code, 0, "{}{}", helm.stderr, kubectl(plane, "get pods,events -A").await);
    };
    install("").await;
    let ready = format!("get deployments -n {NAMESPACE} -o jsonpath={{..readyReplicas}}");
    assert_eq!(kubectl(plane, &ready).await, "2 2 2");

    // The API server now reaches the webhook through its Service.
    let example = std::fs::read_to_string(root().join("deploy/examples/job.yaml")).unwrap();
    eventually("kube-proxy to route the Service", || plane.apply(&example)).await.unwrap();
    assert_eq!(user.run("wait job --timeout=2m").await.success(), "job Succeeded 2/2\n");

    a_failing_job_is_retried_and_its_logs_are_followed(plane, &user).await;

    let certificate =
        format!("get secret appwrapper-webhook-server-cert -n {NAMESPACE} -o jsonpath={{.data}}");
    let pods = format!("get pods -n {NAMESPACE} -o name");
    plane.apply(&wrapper("long", [shell_job("long", 1, "sleep 3600")]).to_string()).await.unwrap();
    user.run("wait long --for=ready --timeout=2m").await.success();
    let (certificate_before, old_pods) = (kubectl(plane, &certificate).await, kubectl(plane, &pods).await);
    let admitted = admissions_during(plane, async {
        install("config: {appwrapper: {defaultQueueName: after}}").await;
        let are_replaced =
            || async { !kubectl(plane, &pods).await.lines().any(|pod| old_pods.contains(pod)) };
        eventually("the old pods to go", are_replaced).await.unwrap();
    })
    .await;
    println!("{admitted} admissions during the upgrade");
    assert!(admitted > 100);
    assert_eq!(kubectl(plane, &certificate).await, certificate_before);
    plane.apply(&wrapper("after", [shell_job("after", 1, "true")]).to_string()).await.unwrap();
    user.run("wait after --timeout=2m").await.success();
    assert_mentions(&user.run("status after").await.success(), &["Queue:", "after"]);

    helm(plane, &format!("uninstall oarlock -n {NAMESPACE} --wait"), "").await.success();
    assert_mentions(
        &user.run("status long").await.success(),
        &["Running   on real", "1 (retries: 0, disruptions: 0)"],
    );
}

async fn a_failing_job_is_retried_and_its_logs_are_followed(plane: &ControlPlane, user: &Plugin) {
    // Process 1 ignores a signal until it has a trap for it.
    let script = "trap 'echo still here' USR2; trap 'echo no GPU >/dev/termination-log; exit 42' USR1; \
                  echo attempt $APPWRAPPER_ATTEMPT; while sleep 0.1; do :; done";
    let flags = "--retries=1 --retry-pause=0s --set=deletionOnFailureGracePeriodDuration=1h";
    let wrapped = user.feed(&format!("wrap -f - {flags}"), shell_job("fails", 1, script).to_string()).await;
    plane.apply(&wrapped.success()).await.unwrap();
    let following = user.start("logs -f fails");
    for attempt in 1..=2 {
        following.prints(&format!("/main] attempt {attempt}\n")).await;
        let pod = kubectl(plane, &format!("get pods -l workload.codeflare.dev/appwrapper=fails,workload.codeflare.dev/attempt={attempt} -o name")).await;
        let signal = async |name: &str| {
            plane.kubectl(["exec", pod.trim(), "--", "sh", "-c", &format!("kill -{name} 1")]).await.unwrap()
        };
        if attempt == 2 {
            plane.start_api_server().await.unwrap();
            signal("USR2").await.success().unwrap();
            following.prints("/main] still here\n").await;
        }
        // kubectl may fail, since the container ends under it.
        signal("USR1").await;
    }
    assert_eq!(user.run("wait fails --timeout=2m").await.code, 3);
    let (code, printed) = following.end().await;
    assert_eq!(
        (code, printed.lines().filter(|line| line.starts_with("[fails-")).count()),
        (0, 3),
        "{printed}"
    );
    let logs = user.run("logs fails").await.success();
    assert!(logs.starts_with("[fails-") && logs.contains("/main] attempt 2\n"), "{logs}");
    assert_eq!(user.run("logs fails --tail=0").await.success(), "");

    let status = kubectl(plane, "get appwrapper fails -o jsonpath={.status.attempts}").await;
    let attempts: Vec<Value> = serde_json::from_str(&status).unwrap();
    assert_eq!(attempts.len(), 2);
    for pod in attempts.iter().map(|attempt| &attempt["pod"]) {
        assert_eq!((&pod["exitCode"], &pod["node"]), (&json!(42), &json!("real")), "{status}");
        assert_mentions(pod["message"].as_str().unwrap(), &["no GPU"]);
    }
}

/// Has four clients create wrappers as dry runs until `work` is done. None may fail. Returns how many there were.
async fn admissions_during(plane: &ControlPlane, work: impl Future<Output = ()>) -> usize {
    let (api, wrapper) =
        (wrappers(plane.client().unwrap(), "default"), serde_json::from_value(gang("load")).unwrap());
    let (is_done, admitted) = (Cell::new(false), Cell::new(0));
    let client = async || {
        while !is_done.get() {
            api.create(&PostParams { dry_run: true, ..Default::default() }, &wrapper).await.unwrap();
            admitted.set(admitted.get() + 1);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let work = async {
        work.await;
        is_done.set(true);
    };
    tokio::join!(work, client(), client(), client(), client());
    admitted.get()
}
