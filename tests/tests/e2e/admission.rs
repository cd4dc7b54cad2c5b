//! What the webhook adds, refuses and warns of.

use kube::api::PostParams;
use oarlock_api::workload::{FINALIZER, label};
use oarlock_tests::{Cluster, Team, assert_mentions, manifest::*};
use oarlock_xtask::stack::wrappers;
use serde_json::{Value, json};

const SETS: &str = "/spec/components/0/podSets";

fn queued(templates: impl IntoIterator<Item = Value>) -> Value {
    wrapper("it", templates).with("/spec/suspend", true)
}

fn with_pod_sets(count: usize) -> Value {
    queued((0..count).map(|index| pod(&format!("pod-{index}"))))
}

/// The fields that a refusal blames, sorted.
#[track_caller]
fn blamed(result: kube::Result<Value>) -> Vec<String> {
    let Err(kube::Error::Api(status)) = result else { panic!("not refused: {result:?}") };
    assert_mentions(&status.message, &["admission webhook"]);
    let mut fields: Vec<_> = status.details.unwrap().causes.into_iter().map(|cause| cause.field).collect();
    fields.sort();
    fields
}

/// Lets the group `makers` create wrappers and Pods, and the group `wrappers` only wrappers.
async fn team_with_groups() -> Team {
    let team = Team::shared().await;
    for (group, resources) in [("makers", "appwrappers,pods"), ("wrappers", "appwrappers")] {
        for args in [
            format!("create role {group} --verb=create --resource={resources}"),
            format!("create rolebinding {group} --role={group} --group={group}"),
        ] {
            let args = args.split(' ').chain(["--namespace", &team.namespace]);
            team.cluster.stack.plane.kubectl(args).await.unwrap().success().unwrap();
        }
    }
    team
}

async fn create_as(team: &Team, [user, uid, group]: [&str; 3], wrapper: Value) -> kube::Result<Value> {
    let api = wrappers(team.cluster.stack.plane.client_as(user, uid, &[group]).unwrap(), &team.namespace);
    let dry_run = PostParams { dry_run: true, ..Default::default() };
    api.create(&dry_run, &serde_json::from_value(wrapper).unwrap()).await.map(|made| json!(made))
}

#[tokio::test]
async fn a_wrapper_is_labelled_with_its_author_who_must_be_able_to_create_each_kind() {
    let team = team_with_groups().await;
    let claimed = || queued([pod("it")]).label(label::USER, "someone-else");
    for group in ["wrappers", "makers"] {
        let rules =
            ["auth", "can-i", "create", "appwrappers", "--as=u", "--as-group", group, "-n", &team.namespace];
        let plane = &team.cluster.stack.plane;
        oarlock_testbed::eventually("the role", || async { plane.kubectl(rules).await?.success() })
            .await
            .unwrap();
    }
    let long = "x".repeat(70);
    for (user, expected) in [
        ("ann", "ann"),
        ("IAM#ann@example.com", "IAM_ann_example.com"),
        (":odd:name:", "odd_name"),
        (&long, &long[..63]),
    ] {
        let made = create_as(&team, [user, "id:7", "makers"], claimed()).await.unwrap();
        assert_eq!(made["metadata"]["labels"], json!({label::USER: expected, label::USER_ID: "id_7"}));
        assert_eq!(made["metadata"]["finalizers"], json!([FINALIZER]));
    }
    let made = create_as(&team, ["ann", &long, "makers"], claimed()).await.unwrap();
    assert_eq!(made["metadata"]["labels"][label::USER_ID], long[..63]);
    assert_eq!(
        blamed(create_as(&team, ["ann", "", "wrappers"], claimed()).await),
        ["spec.components[0].template"]
    );
    let more = queued([pod("it"), service("it")]);
    assert_eq!(blamed(create_as(&team, ["ann", "", "makers"], more).await), ["spec.components[1].template"]);
}

#[tokio::test]
async fn each_mistake_in_a_new_wrapper_is_refused_with_its_path() {
    let team = Team::shared().await;
    let second = |template| queued([pod("it"), template]);
    let declared = |sets: Value| queued([job("it", 2, pod_template())]).with(SETS, sets);
    let set = |replicas: i32| json!({"path": "template.spec.template", "replicas": replicas});
    let other =
        |api_version, kind| second(config_map("it").with("/apiVersion", api_version).with("/kind", kind));
    let huge = job_set("it")
        .with("/spec/replicatedJobs/0/replicas", 65536)
        .with("/spec/replicatedJobs/0/template/spec/parallelism", 65536);
    let custom = object("scheduling.x-k8s.io/v1alpha1", "PodGroup", "it", json!({"size": 1}));
    let cases = [
        (second(solo("inner")), "spec.components[1].template"),
        (other("v1", "Namespace"), "spec.components[1].template"),
        (other("rbac.authorization.k8s.io/v1", "Role"), "spec.components[1].template"),
        (
            second(service("it").with("/metadata/namespace", "default")),
            "spec.components[1].template.metadata.namespace",
        ),
        (second(pod("it")), "spec.components[1].template.metadata.name"),
        (
            queued([custom]).with(SETS, json!([{"path": "template.spec.size"}])),
            "spec.components[0].podSets[0].path",
        ),
        (declared(json!([set(2), set(2)])), "spec.components[0].podSets[1].path"),
        (declared(json!([set(3)])), "spec.components[0].podSets[0].replicas"),
        (declared(json!([set(-1)])), "spec.components[0].podSets[0].replicas"),
        (
            queued([job("it", 1, pod_template()).with("/spec/parallelism", -1)]),
            "spec.components[0].template.spec.parallelism",
        ),
        (
            queued([pod("it").with("/spec/nodeSelecter", json!({}))]),
            "spec.components[0].template.spec.nodeSelecter",
        ),
        (queued([service("it")]), "spec.components"),
        (with_pod_sets(19), "spec.components"),
        (queued([huge]), "spec.components"),
        (queued([pod("it")]).with("/metadata/name", "x".repeat(64)), "metadata.name"),
    ];
    for (wrapper, field) in cases {
        assert_eq!(blamed(team.try_create(&wrapper).await), [field], "{wrapper}");
    }
}

#[tokio::test]
async fn kubectl_shows_every_problem_at_once() {
    let team = Team::shared().await;
    let wrong = queued([pod("it").with("/metadata/namespace", "default"), pod("it"), solo("inner")]);
    let wrong = wrong.setting("warmupGracePeriodDuration", "5 minutes").setting("terminalExitCodes", "three");
    let output = team.kubectl(&["apply"], &wrong).await;
    assert!(!output.status.success());
    let fields = [
        "[0].template.metadata.namespace",
        "[1].template.metadata.name",
        "[2].template",
        "warmupGracePeriodDuration",
        "terminalExitCodes",
    ];
    assert_mentions(&output.stderr, &fields);
}

#[tokio::test]
async fn doubtful_wrappers_are_admitted_with_a_warning() {
    let team = Team::shared().await;
    let typo = || queued([pod("it").with("/spec/nodeSelecter", json!({}))]);
    let cases = [
        (with_pod_sets(8), "strict", None),
        (with_pod_sets(9), "strict", Some("9 pod sets")),
        (with_pod_sets(18), "strict", Some("18 pod sets")),
        (solo("it").setting("retryLimt", "1"), "strict", Some("retryLimit")),
        (solo("it").setting("successTTLDuration", "200h"), "strict", Some("168h")),
        (typo(), "warn", Some("nodeSelecter")),
        (typo(), "ignore", None),
    ];
    for (wrapper, validation, warning) in cases {
        let output = team
            .kubectl(&["create", "--dry-run=server", &format!("--validate={validation}")], &wrapper)
            .await;
        assert!(output.status.success(), "{}", output.stderr);
        match warning {
            Some(warning) => assert_mentions(&output.stderr, &["Warning", warning]),
            None => assert_eq!(output.stderr, ""),
        }
    }
}

#[tokio::test]
async fn an_update_may_not_change_what_was_admitted() {
    let team = Team::shared().await;
    let admitted = queued([pod("it")]);
    team.create(&admitted).await;
    let edited = |pointer, value: Value| admitted.clone().with(pointer, value);
    let cases = [
        (queued([pod("it"), service("it")]), "spec.components"),
        (queued([gpu_pod("it")]), "spec.components[0].template"),
        (edited(SETS, json!([{"path": "template"}])), "spec.components[0].podSets"),
        (edited("/spec/managedBy", json!("example.com/other")), "spec.managedBy"),
        (json!({}).label(label::USER, "other"), label::USER),
        (json!({}).label(label::USER_ID, "other"), label::USER_ID),
        (json!({}).setting("retryLimit", "many"), "retryLimit"),
    ];
    for (patch, field) in cases {
        let fields = blamed(team.try_patch(&admitted, patch).await);
        assert!(matches!(&fields[..], [only] if only.trim_end_matches(']').ends_with(field)), "{fields:?}");
    }
    let as_kueue_does = edited("/spec/components/0/podSetInfos", json!([{"nodeSelector": {"zone": "a"}}]));
    team.try_patch(&admitted, as_kueue_does.label("team", "red").setting("retryLimit", "1")).await.unwrap();
    team.try_patch(&admitted, json!({"metadata": {"finalizers": null}})).await.unwrap();
}

#[tokio::test]
async fn the_same_file_can_be_applied_twice() {
    for args in [&["apply"][..], &["apply", "--server-side"]] {
        let team = Team::shared().await;
        let file =
            wrapper("it", [job("it", 1, pod_template().with("/metadata/creationTimestamp", Value::Null))]);
        team.kubectl(args, &file).await.success().unwrap();
        let running = team.ready_after(0, "it").await;
        team.kubectl(args, &file).await.success().unwrap();
        let stored = team.get(&file).await.unwrap();
        for field in ["generation", "labels", "finalizers"] {
            assert_eq!(stored["metadata"][field], running.object["metadata"][field], "{args:?}");
        }
    }
}

#[tokio::test]
async fn wrappers_submitted_all_at_once_just_after_start_up_are_all_admitted() {
    let team = Team::on(&Cluster::running("").await).await;
    let submissions = (0..24).map(async |index| {
        let kinds =
            [pod("it"), service("it"), job("it", 1, pod_template()), deployment("it", 1, pod_template())];
        team.create(&queued(kinds).with("/metadata/name", format!("it-{index}"))).await
    });
    futures::future::join_all(submissions).await;
    assert_eq!(team.cluster.replicas[0].probe("/healthz").await.unwrap(), "ok");
}
