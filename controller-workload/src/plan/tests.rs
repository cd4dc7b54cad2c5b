use oarlock_api::{
    config::Config,
    kueue::{Configuration, Served},
    workload::topology,
};

use super::*;

struct Known;

impl Catalog for Known {
    fn flavor(&self, name: &str) -> Option<Arc<Flavor>> {
        let flavor = json!({"nodeLabels": {"pool": name}, "tolerations": [{"key": "gpu", "value": "yes"}]});
        (name != "missing").then(|| serde_json::from_value(flavor).unwrap())
    }

    fn workload_priority(&self, class: &str) -> Option<i32> {
        (class == "high").then_some(100)
    }

    fn pod_priority(&self, class: &str) -> Option<i32> {
        (class == "batch").then_some(7)
    }

    fn default_pod_class(&self) -> Option<String> {
        None
    }
}

/// JSON pointers and the values to put there.
type Edits<'a> = &'a [(&'a str, Value)];

fn edited(mut object: Value, edits: Edits) -> Value {
    for (pointer, value) in edits {
        let place =
            pointer.split('/').skip(1).fold(&mut object, |parent, step| match step.parse::<usize>() {
                Ok(index) => &mut parent[index],
                Err(_) => &mut parent[step.replace("~1", "/")],
            });
        *place = value.clone();
    }
    object
}

/// Each is `Type`, or `Type/Reason`; a leading `!` makes it False.
fn conditions(listed: &str) -> (&'static str, Value) {
    let one = |word: &str| {
        let (type_, reason) = word.trim_start_matches('!').split_once('/').unwrap_or((word, "Why"));
        let status = if word.starts_with('!') { "False" } else { "True" };
        json!({"type": type_, "status": status, "reason": reason, "message": "", "lastTransitionTime": "2027-01-01T00:00:00Z"})
    };
    ("/status/conditions", listed.split_whitespace().map(one).collect())
}

fn wrapper(edits: Edits) -> AppWrapper {
    let spec =
        json!({"containers": [{"name": "main", "image": "train", "resources": {"limits": {"cpu": 0.5}}}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec});
    let metadata = json!({"name": "gang.v2", "uid": "u", "labels": {key::QUEUE: "q"}});
    let wrapper = json!({"metadata": metadata, "spec": {"suspend": true, "components": [{"template": pod}]}});
    serde_json::from_str(&edited(wrapper, edits).to_string()).unwrap()
}

fn setup() -> Setup {
    let kueue = "integrations: {externalFrameworks: [AppWrapper.v1beta2.workload.codeflare.dev], labelKeysToCopy: [team]}";
    Setup::decide(&Config::default(), Served::Current, Configuration::read(kueue))
}

fn created(wrapper: AppWrapper) -> Value {
    match decide(&Snapshot { wrapper: Some(wrapper.into()), ..Snapshot::default() }, &setup(), true, &Known) {
        Some(Step::Create(workload)) => workload,
        other => panic!("{other:?}"),
    }
}

/// The step for a wrapper and the Workload that the plain wrapper was given, each with its edits.
fn step(of_wrapper: Edits, of_workload: Option<Edits>) -> Option<Step> {
    let admission =
        json!({"clusterQueue": "cq", "podSetAssignments": [{"name": "gang-v2-0", "flavors": {"cpu": "a"}}]});
    let plain =
        edited(created(wrapper(&[])), &[("/status/admission", admission), ("/metadata/name", json!("w"))]);
    let workload =
        of_workload.map(|edits| Arc::new(serde_json::from_value::<Workload>(edited(plain, edits)).unwrap()));
    let workloads = workload.iter().filter(|workload| workload.wrapper().is_some()).cloned().collect();
    decide(
        &Snapshot { wrapper: Some(wrapper(of_wrapper).into()), workloads, prebuilt: workload },
        &setup(),
        true,
        &Known,
    )
}

fn named(step: Option<Step>) -> String {
    match step {
        None => "nothing".into(),
        Some(Step::Finish(_, reason, _) | Step::SetPodsReady(_, _, reason) | Step::Report(_, reason, _)) => {
            reason.into()
        }
        Some(Step::Update(_, patch)) => patch.to_string(),
        Some(step) => format!("{step:?}").split('(').next().unwrap().into(),
    }
}

#[test]
fn the_step_for_each_state() {
    let unsuspended = ("/spec/suspend", json!(false));
    let infos = ("/spec/components/0/podSetInfos", json!([{}]));
    let (active, ready) =
        (conditions("QuotaReserved ResourcesDeployed"), conditions("QuotaReserved PodsReady"));
    let running = [unsuspended.clone(), infos.clone(), active.clone()];
    let is_ready = [unsuspended.clone(), infos, ready];
    let deleting = ("/metadata/deletionTimestamp", json!("2027-01-01T00:00:00Z"));
    let label = |name: &str, value: Value| (format!("/metadata/labels/kueue.x-k8s.io~1{name}"), value);
    let [queue, priority, prebuilt] =
        ["queue-name", "priority-class", "prebuilt-workload-name"].map(|name| label(name, json!(null)).0);
    let (admitted, evicted) =
        (conditions("QuotaReserved Admitted"), conditions("QuotaReserved Admitted Evicted"));
    let bigger = ("/spec/podSets/0/count", json!(2));
    let phase = |phase: &str| ("/status/phase", json!(phase));
    let sidecar_dropped = ("/spec/components/0/template/spec/resources", json!({"requests": {"cpu": 4}}));
    let undercounted = sidecar_dropped.clone();
    let odd_topology = (
        "/spec/components/0/template/metadata/annotations",
        json!({"kueue.x-k8s.io/podset-unconstrained-topology": "maybe"}),
    );
    let ownerless = ("/metadata/ownerReferences", json!([]));

    let cases: Vec<(Vec<_>, Option<Vec<_>>, &str)> = vec![
        (vec![], None, "Create"),
        (vec![(&*queue, json!(""))], None, "nothing"),
        (vec![(&*priority, json!("missing"))], None, "CannotQueue"),
        (vec![unsuspended.clone()], None, "Stop"),
        (vec![active.clone()], None, "nothing"),
        (vec![], Some(vec![]), "nothing"),
        (vec![], Some(vec![conditions("QuotaReserved")]), "nothing"),
        (vec![], Some(vec![admitted.clone()]), "Start"),
        (vec![unsuspended.clone(), active.clone()], Some(vec![admitted.clone()]), "Start"),
        (
            vec![],
            Some(vec![
                admitted.clone(),
                ("/status/admission/podSetAssignments/0/flavors/cpu", json!("missing")),
            ]),
            "CannotStart",
        ),
        (
            vec![],
            Some(vec![admitted.clone(), ("/status/admission/podSetAssignments", json!([]))]),
            "FailedToStart",
        ),
        (running.to_vec(), Some(vec![]), "Stop"),
        (running.to_vec(), Some(vec![admitted.clone()]), "nothing"),
        (is_ready.to_vec(), Some(vec![admitted.clone()]), "Started"),
        (
            running.to_vec(),
            Some(vec![conditions("QuotaReserved Admitted PodsReady/Started")]),
            "WaitForRecovery",
        ),
        (
            is_ready.to_vec(),
            Some(vec![conditions("QuotaReserved Admitted !PodsReady/WaitForRecovery")]),
            "Recovered",
        ),
        (vec![], Some(vec![conditions("PodsReady/Started")]), "WaitForStart"),
        // Quota is never given back under a wrapper that is active.
        (running.to_vec(), Some(vec![evicted.clone()]), "Stop"),
        (vec![active.clone()], Some(vec![evicted.clone()]), "nothing"),
        (vec![], Some(vec![evicted]), "Release"),
        (vec![active.clone()], Some(vec![admitted.clone(), deleting.clone()]), "nothing"),
        (vec![], Some(vec![admitted.clone(), deleting.clone()]), "RemoveFinalizer"),
        (vec![deleting.clone(), active.clone()], Some(vec![admitted.clone()]), "nothing"),
        (vec![deleting], Some(vec![admitted.clone()]), "OwnerNotFound"),
        (vec![("/metadata/uid", json!("successor"))], Some(vec![admitted.clone()]), "OwnerNotFound"),
        (vec![phase("Succeeded")], Some(vec![admitted.clone()]), "Succeeded"),
        (vec![phase("Succeeded")], Some(vec![conditions("Finished")]), "RemoveFinalizer"),
        ([&running[..], &[phase("Failed")]].concat(), Some(vec![admitted.clone()]), "nothing"),
        (vec![phase("Failed")], Some(vec![admitted.clone()]), "Failed"),
        (running.to_vec(), Some(vec![conditions("Finished")]), "Stop"),
        (running.to_vec(), Some(vec![admitted.clone(), bigger.clone()]), "Stop"),
        (vec![active], Some(vec![admitted.clone(), bigger.clone()]), "nothing"),
        (vec![], Some(vec![admitted.clone(), bigger.clone()]), "Delete"),
        (vec![], Some(vec![bigger.clone()]), r#"{"spec":{"podSets""#),
        // What the Go operator undercounted runs on, and is put right once it waits.
        (
            [&running[..], std::slice::from_ref(&sidecar_dropped)].concat(),
            Some(vec![admitted.clone()]),
            "nothing",
        ),
        (vec![sidecar_dropped], Some(vec![]), r#"{"spec":{"podSets""#),
        (vec![(&*queue, json!("other"))], Some(vec![]), r#"{"spec":{"queueName":"other"}}"#),
        (vec![(&*queue, json!("other"))], Some(vec![conditions("QuotaReserved")]), "nothing"),
        (vec![(&*queue, json!(""))], Some(vec![]), "Delete"),
        (vec![(&*priority, json!("high"))], Some(vec![]), r#"{"spec":{"priority":100"#),
        (vec![(&*priority, json!("high"))], Some(vec![conditions("QuotaReserved")]), "nothing"),
        (vec![odd_topology.clone(), unsuspended.clone()], None, "Stop"),
        (
            [&running[..], &[odd_topology]].concat(),
            Some(vec![conditions("QuotaReserved Admitted Evicted")]),
            "Stop",
        ),
        (vec![(&*prebuilt, json!("w"))], None, "CannotQueue"),
        (vec![(&*prebuilt, json!("other"))], Some(vec![]), "Delete"),
        (vec![(&*prebuilt, json!("w")), undercounted], Some(vec![admitted.clone()]), "OutOfSync"),
        (vec![(&*prebuilt, json!("w"))], Some(vec![ownerless]), "Adopt"),
        (
            vec![(&*prebuilt, json!("w"))],
            Some(vec![("/metadata/ownerReferences/0", json!({"uid": "x", "controller": true}))]),
            "CannotQueue",
        ),
        (vec![(&*prebuilt, json!("w"))], Some(vec![bigger]), "OutOfSync"),
        (vec![(&*prebuilt, json!("w"))], Some(vec![admitted]), "Start"),
    ];
    for (of_wrapper, of_workload, expected) in cases {
        let found = named(step(&of_wrapper, of_workload.as_deref()));
        assert!(found.starts_with(expected), "{found} for {of_wrapper:?} and {of_workload:?}");
    }
}

#[test]
fn a_workload_carries_all_that_bears_on_quota() {
    let sidecar = json!({"name": "log", "image": "log:1", "restartPolicy": "Always", "env": [], "resources": {"claims": [{"name": "c"}]}});
    let workload = created(wrapper(&[
        ("/metadata/labels/team", json!("vision")),
        ("/metadata/labels/other", json!("not copied")),
        ("/metadata/labels/kueue.x-k8s.io~1max-exec-time-seconds", json!("60")),
        ("/metadata/annotations", json!({"provreq.kueue.x-k8s.io/size": "l", key::PREBUILT_WORKLOAD: ""})),
        ("/spec/components/0/template/spec/initContainers", json!([sidecar])),
        ("/spec/components/0/template/spec/runtimeClassName", json!("kata")),
        ("/spec/components/0/template/spec/priorityClassName", json!("batch")),
        ("/spec/components/0/template/spec/resourceClaims", json!([{"name": "c"}])),
    ]));
    let expected = [
        ("/metadata/labels", json!({"team": "vision", key::JOB_UID: "u"})),
        ("/metadata/annotations", json!({"provreq.kueue.x-k8s.io/size": "l"})),
        ("/spec/priority", json!(7)),
        ("/spec/priorityClassRef/kind", json!("PriorityClass")),
        ("/spec/maximumExecutionTimeSeconds", json!(60)),
        ("/spec/podSets/0/name", json!("gang-v2-0")),
        ("/spec/podSets/0/template/spec/runtimeClassName", json!("kata")),
        ("/spec/podSets/0/template/spec/resourceClaims/0/name", json!("c")),
        ("/spec/podSets/0/template/spec/containers/0/resources", json!({"limits": {"cpu": "500m"}})),
        ("/spec/podSets/0/template/spec/containers/0/imagePullPolicy", json!("Always")),
        ("/spec/podSets/0/template/spec/initContainers/0/imagePullPolicy", json!("IfNotPresent")),
        ("/spec/podSets/0/template/spec/initContainers/0/restartPolicy", json!("Always")),
        ("/spec/podSets/0/template/spec/initContainers/0/resources/claims/0/name", json!("c")),
        ("/spec/podSets/0/template/spec/initContainers/0/env", json!(null)),
    ];
    for (pointer, value) in expected {
        assert_eq!(workload.pointer(pointer).unwrap_or(&Value::Null), &value, "{pointer}");
    }
}

#[test]
fn topology_requests_follow_the_annotations() {
    let layers = r#"[{"topology": "rack", "size": 2}]"#;
    let cases = [
        (json!({"group-name": "g"}), json!({}), json!(null)),
        (
            json!({"required-topology": "rack", "preferred-topology": "zone", "group-name": "g"}),
            json!({}),
            json!({"required": "rack", "podSetGroupName": "g"}),
        ),
        (
            json!({"unconstrained-topology": "True", "group-name": "g"}),
            json!({}),
            json!({"unconstrained": true}),
        ),
        (
            json!({"slice-required-topology": "rack", "slice-size": "4"}),
            json!({}),
            json!({"podSetSliceRequiredTopology": "rack", "podSetSliceSize": 4}),
        ),
        (
            json!({"slice-required-topology-constraints": layers}),
            json!({}),
            json!({"podsetSliceRequiredTopologyConstraints": [{"topology": "rack", "size": 2}]}),
        ),
        (
            json!({}),
            json!({topology::POD_INDEX_LABEL: "rank", topology::SUB_GROUP_COUNT: "2"}),
            json!({"podIndexLabel": "rank", "subGroupCount": 2}),
        ),
    ];
    for (on_template, on_set, expected) in cases {
        let prefixed = on_template
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| (format!("kueue.x-k8s.io/podset-{name}"), value.clone()));
        let workload = created(wrapper(&[
            ("/spec/components/0/template/metadata/annotations", prefixed.collect()),
            ("/spec/components/0/podSets", json!([{"path": "template", "annotations": on_set}])),
        ]));
        assert_eq!(workload["spec"]["podSets"][0]["topologyRequest"], expected);
    }
}

#[test]
fn an_admission_becomes_pod_set_infos() {
    let with_update = |update: Value| {
        let checks =
            json!([{"name": "check", "state": "Ready", "podSetUpdates": [{"name": "other"}, update]}]);
        let placed = ("/status/admission/podSetAssignments/0/topologyAssignment", json!({"levels": []}));
        step(&[], Some(&[conditions("QuotaReserved Admitted"), ("/status/admissionChecks", checks), placed]))
    };
    let tolerations =
        json!([{"key": "gpu", "operator": "Equal", "value": "yes"}, {"key": "spot", "operator": "Exists"}]);
    let update = json!({"name": "gang-v2-0", "nodeSelector": {"zone": "z"}, "tolerations": tolerations});
    let Some(Step::Start(infos, _)) = with_update(update) else { panic!("not started") };
    let expected = json!([[{
        "labels": {"kueue.x-k8s.io/podset": "gang-v2-0", "kueue.x-k8s.io/local-queue-name": "q", "kueue.x-k8s.io/cluster-queue-name": "cq"},
        "annotations": {"kueue.x-k8s.io/workload": "w", "kueue.x-k8s.io/podset-unconstrained-topology": "true"},
        "nodeSelector": {"pool": "a", "zone": "z"},
        "schedulingGates": [{"name": "kueue.x-k8s.io/topology"}],
        "tolerations": [{"key": "gpu", "value": "yes"}, tolerations[1]],
    }]]);
    assert_eq!(json!(infos), expected);
    assert_eq!(
        named(with_update(json!({"name": "gang-v2-0", "nodeSelector": {"pool": "b"}}))),
        "FailedToStart"
    );
}
