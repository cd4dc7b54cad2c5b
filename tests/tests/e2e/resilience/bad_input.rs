//! Odd objects, limits, floods and broken neighbours.

use std::sync::Arc;

use futures::future::join_all;
use kube::{Client, api::PostParams, core::Request};
use oarlock_api::{
    kueue::key,
    workload::{API_VERSION, FINALIZER, KIND},
};
use oarlock_controller_runtime::describe;
use oarlock_testbed::eventually;
use oarlock_tests::{Cluster, Team, assert_mentions, manifest::*};
use oarlock_xtask::Binary;
use serde_json::{Value, json};

/// Whether the API server calls the webhook for a team's namespace. Needs [`make_admission_optional`].
async fn set_admission(team: &Team, on: bool) {
    let label = if on { "unchecked-" } else { "unchecked=true" };
    team.cluster
        .stack
        .plane
        .kubectl(["label", "namespace", &team.namespace, label])
        .await
        .unwrap()
        .success()
        .unwrap();
    let (api, probe) = (team.api(API_VERSION, KIND), serde_json::from_value(solo("probe")).unwrap());
    let dry_run = PostParams { dry_run: true, ..Default::default() };
    let switched = || async {
        api.create(&dry_run, &probe).await.is_ok_and(|made| made.metadata.finalizers.is_some() == on)
    };
    eventually("admission to switch", switched).await.unwrap();
}

async fn make_admission_optional(cluster: &Cluster) {
    let selector = json!({"matchExpressions": [{"key": "unchecked", "operator": "DoesNotExist"}]});
    let patch =
        json!([{"op": "add", "path": "/webhooks/0/namespaceSelector", "value": selector}]).to_string();
    for kind in ["mutating", "validating"] {
        let target = format!("{kind}webhookconfiguration/appwrapper-{kind}-webhook-configuration");
        cluster
            .stack
            .plane
            .kubectl(["patch", &target, "--type=json", "-p", &patch])
            .await
            .unwrap()
            .success()
            .unwrap();
    }
}

async fn unchecked_team(cluster: &Arc<Cluster>) -> Team {
    let team = Team::on(cluster).await;
    set_admission(&team, false).await;
    team
}

/// A wrapper of a Pod and one more component.
fn beside_a_pod(component: Value) -> Value {
    wrapper("it", [pod("").with("/metadata/generateName", "it-"), component])
}

fn with_components(count: usize) -> Value {
    wrapper("it", (1..count).map(|index| service(&format!("s{index}"))).chain([pod("it")]))
}

fn with_pod_sets(count: usize) -> Value {
    wrapper("it", (0..count).map(|index| pod(&format!("p{index}"))))
}

fn with_pods(count: u32) -> Value {
    wrapper("it", [job("it", count, pod_template())])
}

/// A wrapper with a template that has so many levels.
fn nested(levels: usize) -> Value {
    beside_a_pod(service("it").with("/deep", (1..levels).fold(json!(0), |inner, _| json!([inner]))))
}

/// Wrappers that can never run, each with a part of the cause.
fn doomed() -> Vec<(Value, &'static str)> {
    let odd_pod = |pointer, value: Value| wrapper("it", [pod("it").with(pointer, value)]);
    let odd_job = |pointer, value: Value| wrapper("it", [job("it", 1, pod_template()).with(pointer, value)]);
    let named = |name: &str| beside_a_pod(object("v1", "Endpoints", name, json!({})));
    let versioned = |api_version: &str| beside_a_pod(object(api_version, "Pod", "it", json!({})));
    let declared = |path: &str| solo("it").with("/spec/components/0/podSets", json!([{"path": path}]));
    vec![
        (json!({"apiVersion": API_VERSION, "kind": KIND}), "no pod set"),
        (wrapper("it", []), "no pod set"),
        (odd_pod("/spec", json!("text")), "spec"),
        (odd_pod("/spec/containers", json!({"name": "main"})), "containers"),
        (odd_pod("/spec/containers/0/resources/requests/cpu", json!([1])), "cpu"),
        (odd_pod("/spec/tolerations", json!(7)), "tolerations"),
        (odd_job("/spec/template/metadata", json!([])), "metadata"),
        (odd_job("/spec/parallelism", json!("many")), "parallelism"),
        (odd_job("/spec/parallelism", json!(1e30)), "parallelism"),
        (with_pods(1_000_001), "the limit is 1000000"),
        (with_components(129), "the limit is 128"),
        (with_pod_sets(19), "the limit is 18"),
        (declared("template[99999999999999999999]"), "is not a path"),
        (declared("template.\u{0}"), "is not a pod template"),
        (named("a/b"), "metadata.name"),
        (named("a%2Fb"), "metadata.name"),
        (named("a?watch=true"), "metadata.name"),
        (named("a#b"), "metadata.name"),
        (named("a b"), "metadata.name"),
        (named("a\u{7}\n"), "metadata.name"),
        (
            beside_a_pod(object("v1", "Endpoints", "", json!({})).with("/metadata/generateName", "a b")),
            "generateName",
        ),
        (versioned("a/b/c"), "apiVersion"),
        (versioned("../v1"), "does not serve"),
        (versioned("v1?x= y"), "does not serve"),
        (versioned("/v1"), "does not serve"),
        (
            beside_a_pod(
                service("it").annotation("big", &"x".repeat(200_000)).with("/spec/type", "x".repeat(900_000)),
            ),
            "spec.type",
        ),
    ]
}

/// Each is refused with its cause or fails with it, and can then be deleted through the webhook.
async fn assert_doomed_ones_say_why(team: &Team, checked: bool) {
    let stored = join_all(doomed().into_iter().enumerate().map(async |(index, (odd, why))| {
        let name = format!("odd-{index}");
        let odd = odd.with("/metadata/name", &*name);
        if let Err(refusal) = team.try_create(&odd).await {
            assert_mentions(&describe(&refusal), &[why]);
            return vec![];
        }
        let failed = team.phase(&name, "Failed").await;
        assert_mentions(failed.message("Unhealthy"), &[why]);
        team.turned(failed.revision - 1, &name, "QuotaReserved", "False").await;
        if checked {
            return vec![odd];
        }
        // This one is for the Workload controller to read, and has a finalizer to lose.
        let queued = odd.clone().with("/metadata/name", format!("queued-{index}")).label(key::QUEUE, "queue");
        vec![odd, team.create(&queued.with("/metadata/finalizers", json!([FINALIZER]))).await]
    }))
    .await;
    if !checked {
        set_admission(team, true).await;
    }
    join_all(stored.iter().flatten().map(|odd| remove(team, odd))).await;
}

async fn remove(team: &Team, wrapper: &Value) {
    team.delete(wrapper).await;
    team.gone(wrapper).await;
}

async fn assert_limits_are_exact(cluster: &Arc<Cluster>) {
    let team = Team::on(cluster).await;
    let dry_run = ["create", "--dry-run=server"];
    for largest in [with_components(128), with_pod_sets(18), with_pods(1_000_000), nested(127)] {
        team.kubectl(&dry_run, &largest).await.success().unwrap();
    }
    assert_mentions(&team.kubectl(&dry_run, &nested(128)).await.stderr, &["nested too deeply", "128"]);

    // The API server itself sends nothing this large.
    let mut config = kube::Config::new(
        format!("https://127.0.0.1:{}", cluster.replicas[0].admission_port).parse().unwrap(),
    );
    config.accept_invalid_certs = true;
    let (webhook, path) =
        (Client::try_from(config).unwrap(), "/validate-workload-codeflare-dev-v1beta2-appwrapper");
    for (size, why) in [(7 << 20, "not an AdmissionReview"), ((7 << 20) + 1, "limit is 7340032 bytes")] {
        let request = Request::new(path).create(&PostParams::default(), vec![b'x'; size]).unwrap();
        assert_mentions(&describe(&webhook.request_text(request).await.unwrap_err()), &[why]);
    }
}

/// Through kubectl, since the test's own client cannot decode it.
async fn assert_a_bottomless_template_fails(cluster: &Arc<Cluster>) {
    let team = unchecked_team(cluster).await;
    let deep = nested(300).with("/metadata/finalizers", json!([FINALIZER]));
    team.kubectl(&["create"], &deep).await.success().unwrap();
    let said = async || team.kubectl(&["get", "-o=json"], &deep).await.stdout;
    let status =
        eventually("a status", || async { Some(said().await).filter(|stored| stored.contains("\"phase\"")) });
    assert_mentions(&status.await.unwrap(), &["\"Failed\"", "nested too deeply"]);
    set_admission(&team, true).await;
    team.kubectl(&["delete", "--timeout=60s"], &deep).await.success().unwrap();
}

async fn assert_tampered_ones_can_be_deleted(cluster: &Arc<Cluster>) {
    let team = unchecked_team(cluster).await;
    let held = |type_, time| json!({"type": type_, "status": "True", "reason": "X", "message": "", "lastTransitionTime": time});
    let deployed = json!([held("ResourcesDeployed", "0000-01-01T00:00:00Z")]);
    let entry = |api_version, kind, name| {
        let sets = json!([{"path": "?", "replicas": i32::MIN}]);
        json!({"componentStatus": [{"apiVersion": api_version, "kind": kind, "name": name, "podSets": sets, "conditions": deployed}]})
    };
    let statuses = [
        json!({"phase": "Dancing", "resettingCount": -5}),
        json!({"phase": "Terminating"}),
        json!({"phase": "Resetting", "resettingCount": i32::MAX, "conditions": [held("Unhealthy", "9999-12-31T23:59:59Z")]}),
        json!({"conditions": null, "componentStatus": null}),
        entry("", "", ""),
        entry("v1", "Pod", "a b\n"),
        entry("v1", "Service", "?watch=true"),
        entry("v1", "Service", ".."),
        entry("v1", "Namespace", "default"),
    ];
    let changes = [
        json!([]),
        json!([{"template": service("other")}]),
        json!([{"template": pod("a").with("/spec", 1)}]),
    ];
    let changes =
        changes.map(|components| json!({"components": components})).into_iter().chain([Value::Null]);
    let cases =
        statuses.map(|status| ("status", status)).into_iter().chain(changes.map(|spec| ("spec", spec)));
    join_all(cases.enumerate().map(async |(index, (part, content))| {
        let name = format!("tampered-{index}");
        // A pod that the status no longer names goes only by force.
        let victim = solo(&name).impatient(0).setting("forcefulDeletionGracePeriodDuration", "1s");
        team.run(&victim).await;
        match part {
            "status" => team.patch_status(&victim, content).await,
            _ => team.try_patch(&victim, json!({"spec": content})).await.unwrap(),
        };
        remove(&team, &victim).await;
        assert_eq!(team.pods_of(&name).await, [] as [Value; 0]);
    }))
    .await;
}

async fn assert_an_unavailable_api_breaks_only_its_own_kinds(cluster: &Arc<Cluster>) {
    let (team, plane) = (Team::on(cluster).await, &cluster.stack.plane);
    let spec = json!({
        "group": "down.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": "default", "name": "absent"},
    });
    plane
        .apply(&object("apiregistration.k8s.io/v1", "APIService", "v1.down.example.com", spec).to_string())
        .await
        .unwrap();
    let is_down = || async {
        plane
            .kubectl(["get", "--raw=/apis/down.example.com/v1"])
            .await
            .unwrap()
            .stderr
            .contains("ServiceUnavailable")
    };
    eventually("the API to be unavailable", is_down).await.unwrap();

    // Neither binary has looked up the group `apps` before.
    team.run(&wrapper("fine", [deployment("fine", 1, pod_template())])).await;
    let needy = beside_a_pod(object("down.example.com/v1", "Thing", "it", json!({})));
    assert_mentions(
        &describe(&team.try_create(&needy).await.unwrap_err()),
        &["cannot check access", "Thing"],
    );
    set_admission(&team, false).await;
    team.create(&needy.clone().impatient(0).setting("admissionGracePeriodDuration", "0s")).await;
    assert_mentions(team.phase("it", "Failed").await.message("Unhealthy"), &["Thing", "unavailable"]);
    remove(&team, &needy).await;
}

#[tokio::test]
async fn odd_wrappers_are_refused_or_fail_with_the_cause_can_be_deleted_and_harm_no_other() {
    let cluster = Cluster::installed().await;
    let _kueue = cluster.start_kueue().await;
    let cluster = cluster.start("").await;
    make_admission_optional(&cluster).await;
    let (team, unchecked) = (Team::on(&cluster).await, unchecked_team(&cluster).await);
    let healthy = team.run(&gang("healthy")).await;

    tokio::join!(
        assert_doomed_ones_say_why(&team, true),
        assert_doomed_ones_say_why(&unchecked, false),
        assert_limits_are_exact(&cluster),
        assert_a_bottomless_template_fails(&cluster),
        assert_tampered_ones_can_be_deleted(&cluster),
    );
    assert_an_unavailable_api_breaks_only_its_own_kinds(&cluster).await;

    assert_eq!(team.get(&gang("healthy")).await.unwrap(), healthy.object);
    for replica in &cluster.replicas {
        assert_eq!(replica.process.exit_status(), None);
        let logs = replica.process.logs();
        assert!(!logs.contains("panicked"), "{logs}");
    }
}

#[tokio::test]
async fn a_bad_configuration_stops_start_up_and_the_backlog_of_one_namespace_starves_no_other() {
    const FLOOD: usize = 150;
    let cluster = Arc::new(Cluster::installed().await);
    let stack = &cluster.stack;
    for (config, said) in [
        (
            "appwrapper: {faultTolerance: {resetPause: soon}}",
            ["appwrapper.faultTolerance.resetPause", "not a duration"],
        ),
        (
            "controllerManager: {health: {bindAddress: here}}",
            ["controllerManager.health.bindAddress", "not an address"],
        ),
        ("appwrapper: [", ["YAML", "line 1"]),
    ] {
        stack.configure(config).await.unwrap();
        for binary in Binary::CORE {
            let process = stack.spawn(binary, &stack.kubeconfig(binary).await.unwrap(), &[]).unwrap().process;
            assert_eq!(process.wait().await.unwrap().code(), Some(1));
            assert_mentions(&process.logs(), &said);
        }
    }
    stack.configure("").await.unwrap();

    let webhook = stack.start(Binary::Webhook, &[]).await.unwrap();
    stack.route_admission(webhook.admission_port).await.unwrap();
    // The quiet one is last both by age and by name.
    let (flood, quiet) = (Team::named(&cluster, "flood").await, Team::named(&cluster, "quiet").await);
    let names: Vec<_> = (0..FLOOD).map(|index| format!("w{index}")).collect();
    for name in &names {
        flood.create(&wrapper(name, [pod(name).script("hold", "pending")])).await;
    }
    quiet.create(&solo("it")).await;
    let _controller = stack.start(Binary::AppWrapper, &[]).await.unwrap();
    let served = quiet.phase("it", "Resuming").await.revision;
    let mut ahead = 0;
    for name in &names {
        ahead += usize::from(flood.phase(name, "Resuming").await.revision < served);
    }
    assert!(ahead < FLOOD / 2, "{ahead} of the flood went first");
}
