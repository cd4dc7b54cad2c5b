//! What a component looks like when it is created, and what stops that.

use futures::future::join_all;
use oarlock_api::workload::{API_VERSION, label};
use oarlock_testbed::eventually;
use oarlock_tests::{History, Team, assert_mentions, condition, manifest::*};
use oarlock_xtask::root;
use serde_json::{Value, json};

const INFOS: &str = "/spec/components/0/podSetInfos";

#[tokio::test]
async fn components_are_recorded_then_created_podless_first_with_owner_and_labels() {
    let team = Team::shared().await;
    let services = History::record(team.api("v1", "Service")).await;
    let components = [pod("pod"), job("job", 1, pod_template()), service("service")];
    let ready = team.run(&wrapper("gang", components.clone())).await;
    let (resuming, running) = (team.phase("gang", "Resuming").await, team.phase("gang", "Running").await);
    assert_eq!((resuming.deployed(), running.deployed()), (vec!["Unknown"; 3], vec!["True"; 3]));
    let (service, pod) = (services.first("service", |_| true).await, team.pods.first("pod", |_| true).await);
    assert!([&resuming, &service, &pod, &running].is_sorted_by_key(|version| version.revision));

    let uid = &ready.object["metadata"]["uid"];
    let owner = json!([{"apiVersion": API_VERSION, "kind": "AppWrapper", "name": "gang", "uid": uid, "controller": true, "blockOwnerDeletion": true}]);
    for (index, component) in components.iter().enumerate() {
        let (made, entry) =
            (team.get(component).await.unwrap(), &resuming.object["status"]["componentStatus"][index]);
        assert_eq!(made["metadata"]["ownerReferences"], owner);
        assert_eq!(made["metadata"]["labels"][label::WRAPPER], "gang");
        assert_eq!(
            [&entry["apiVersion"], &entry["kind"], &entry["name"]],
            [&made["apiVersion"], &made["kind"], &made["metadata"]["name"]]
        );
    }
    let pods = team.pods_of("gang").await;
    assert_eq!(
        Vec::from_iter(pods.iter().map(|pod| &pod["metadata"]["labels"][label::WRAPPER_UID])),
        [uid; 2]
    );
}

#[tokio::test]
async fn pod_set_infos_are_merged_and_all_else_passes_through_whole() {
    let team = Team::shared().await;
    let (own, added) =
        (json!({"key": "own", "operator": "Exists"}), json!({"key": "added", "operator": "Exists"}));
    let template = pod_template()
        .label("same", "1")
        .with("/spec/nodeSelector/disk", "ssd")
        .with("/spec/tolerations", json!([own]))
        .with("/spec/schedulingGates", json!([{"name": "first"}]))
        .with("/spec/fromTheFuture", json!({"big": 9_007_199_254_740_993_i64}));
    let place = "/spec/pytorchReplicaSpecs/Master/template";
    let torch =
        pytorch_job("torch").with(place, template.clone()).with("/spec/novel", json!([1, {"a": "b"}]));
    let info = json!({
        "labels": {"same": "1", "new": "2"},
        "annotations": {"note": "3"},
        "nodeSelector": {"zone": "a"},
        "tolerations": [added],
        "schedulingGates": [{"name": "first"}, {"name": "second"}],
    });
    let manifest = wrapper("torch", [torch.clone()]).with(INFOS, json!([info]));
    team.kubectl(&["create", "--validate=ignore"], &manifest).await.success().unwrap();
    let running = team.phase("torch", "Running").await;

    let expected = template
        .label("new", "2")
        .label(label::WRAPPER, "torch")
        .label(label::WRAPPER_UID, running.object["metadata"]["uid"].as_str().unwrap())
        .label(label::COMPONENT, "0")
        .label(label::ATTEMPT, "1")
        .with("/spec/containers/0/env", json!([{"name": "APPWRAPPER_ATTEMPT", "value": "1"}]))
        .annotation("note", "3")
        .with("/spec/nodeSelector/zone", "a")
        .with("/spec/tolerations", json!([own, added]))
        .with("/spec/schedulingGates", info["schedulingGates"].clone());
    assert_eq!(team.get(&torch).await.unwrap()["spec"], torch.with(place, expected)["spec"]);
}

#[tokio::test]
async fn what_no_retry_can_mend_fails_the_wrapper_at_once() {
    let clash = |pod, info: Value| wrapper("it", [pod]).with(INFOS, json!([info]));
    let cases = [
        (clash(pod("it").label("a", "1"), json!({"labels": {"a": "2"}})), "labels"),
        (clash(pod("it").annotation("a", "1"), json!({"annotations": {"a": "2"}})), "annotations"),
        (
            clash(pod("it").with("/spec/nodeSelector/a", "1"), json!({"nodeSelector": {"a": "2"}})),
            "nodeSelector",
        ),
        (wrapper("it", [pod("it"), object("example.com/v1", "Unheard", "it", json!({}))]), "does not serve"),
        (wrapper("it", [pod("it"), service("it").with("/spec/type", "Wrong")]), "spec.type"),
    ];
    join_all(cases.map(async |(doomed, why)| {
        let team = Team::shared().await;
        team.create(&doomed).await;
        let released = team.turned(0, "it", "QuotaReserved", "False").await;
        assert_eq!(released.says("Unhealthy"), "True CreateFailed");
        assert_mentions(released.message("Unhealthy"), &[why]);
        assert_eq!(team.wrappers.phases("it"), ["Resuming", "Failed"]);
        assert!(team.pods.of("it").is_empty());
    }))
    .await;
}

#[tokio::test]
async fn gpu_pods_avoid_marked_nodes_in_every_affinity_term() {
    let team = Team::shared().await;
    let zone = |name| json!({"key": "zone", "operator": "In", "values": [name]});
    let not_in = |values: &[&str]| json!({"key": "autopilot.ibm.com/gpuhealth", "operator": "NotIn", "values": values});
    let required = |terms: &[Value]| {
        let terms: Value = terms.iter().map(|term| json!({"matchExpressions": term})).collect();
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}})
    };
    let elsewhere = json!({"key": "kubernetes.io/hostname", "operator": "NotIn", "values": ["bad"]});
    let zoned = gpu_pod("zoned").with("/spec/affinity", required(&[json!([zone("a")]), json!([elsewhere])]));
    let pods = [zoned, gpu_pod("plain"), pod("cpu")].map(|pod| pod.script("hold", "pending"));
    team.create(&wrapper("gang", pods.clone())).await;
    team.phase("gang", "Running").await;

    let healthy = not_in(&["TESTING", "EVICT"]);
    let preferred = json!([{"weight": 50, "preference": {"matchExpressions": [not_in(&["WARN"])]}}]);
    let both = |terms: &[Value]| {
        required(terms)
            .with("/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution", preferred.clone())
    };
    let expected = [
        both(&[json!([zone("a"), healthy]), json!([elsewhere, healthy])]),
        both(&[json!([healthy])]),
        Value::Null,
    ];
    for (pod, affinity) in pods.iter().zip(expected) {
        assert_eq!(team.get(pod).await.unwrap()["spec"]["affinity"], affinity);
    }
}

#[tokio::test]
async fn a_component_that_loses_its_labels_is_still_ours() {
    let team = Team::shared().await;
    let components = [service("bare"), pod("bare")];
    let running = team.run(&wrapper("bare", components.clone())).await;
    for component in &components {
        team.try_patch(component, json!({"metadata": {"labels": null}})).await.unwrap();
        let is_labelled =
            || async { team.get(component).await.unwrap()["metadata"]["labels"][label::WRAPPER] == "bare" };
        eventually("the label to return", is_labelled).await.unwrap();
    }
    team.suspend(&running.object, true).await;
    assert_eq!(team.ended(&running).await.object["status"]["phase"], "Suspending");
    team.phase("bare", "Suspended").await;
    assert_eq!([team.get(&components[0]).await, team.get(&components[1]).await], [None, None]);
}

#[tokio::test]
async fn a_missing_right_is_named_and_retried_until_the_aggregated_role_grants_it() {
    let team = Team::shared().await;
    let needy = |name| wrapper(name, [config_map(name).with("/kind", "Secret"), pod(name)]);
    let start = std::time::Instant::now();
    team.create(&needy("hasty").setting("admissionGracePeriodDuration", "1s")).await;
    for name in ["patient", "withdrawn"] {
        team.create(&needy(name)).await;
        let explains =
            |w: &Value| condition(w, "ResourcesDeployed")["message"].as_str().is_some_and(|m| !m.is_empty());
        let waiting = team.reached(name, explains).await;
        assert_mentions(
            waiting.message("ResourcesDeployed"),
            &["secrets", "aggregate-to-appwrapper-controller"],
        );
    }
    team.suspend(&needy("withdrawn"), true).await;
    team.phase("withdrawn", "Suspended").await;
    assert_eq!(team.event("withdrawn", "Suspending").await, "Suspended while Resuming");
    let reset = team.phase("hasty", "Resetting").await;
    reset.assert_waited(start, 1);
    assert_eq!(reset.says("Unhealthy"), "True CreateFailed");

    let role = std::fs::read_to_string(root().join("deploy/examples/added-kind-role.yaml")).unwrap();
    team.cluster.stack.plane.apply(&role).await.unwrap();
    team.ready_after(0, "patient").await;
    assert_eq!(team.wrappers.phases("patient"), ["Resuming", "Running"]);
}
