use serde_json::json;

use super::*;
use crate::{problem::Problem, workload::label};

fn pod_template() -> Value {
    json!({"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": 0.5}}}], "tolerations": null}})
}

/// A component with a Job, and `value` at `pointer` in it.
fn job(pointer: &str, value: Value) -> Value {
    let mut component = json!({"template": {
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"},
        "spec": {"parallelism": 2, "template": pod_template()},
    }});
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    component.pointer_mut(parent).unwrap()[key] = value;
    component
}

fn custom(pod_sets: Value) -> Value {
    let spec = json!({"worker": pod_template(), "other": {"spec": {"size": 1}}});
    json!({"podSets": pod_sets, "template": {"apiVersion": "x.io/v1", "kind": "X", "metadata": {"name": "x"}, "spec": spec}})
}

fn examined(name: &str, components: Value) -> Examination {
    examine(
        "team",
        name,
        &serde_json::from_str::<Vec<Component>>(&components.to_string()).unwrap(),
        &Kinds::default(),
    )
}

#[test]
fn sound_components_have_no_findings() {
    let declared = json!([{"path": "template.spec.template", "replicas": 2}]);
    let cases = [
        job("/template/metadata/namespace", json!("team")),
        job("/template/metadata", json!({"generateName": "job-"})),
        job("/template/spec/template/metadata", json!({"labels": {"version": 1, label::WRAPPER: "gang"}})),
        job("/podSets", declared),
        custom(json!([{"path": "template.spec.worker", "replicas": 2}])),
    ];
    for component in cases {
        let examination = examined("gang", json!([component]));
        assert_eq!(examination.findings, Default::default(), "{component}");
        assert_eq!(examination.components[0].pod_sets[0].count(), 2);
    }
}

#[test]
fn each_problem_is_found_at_its_field() {
    let worker = json!({"path": "template.spec.worker"});
    let container = "/template/spec/template/spec/containers/0";
    let cases = [
        (job("/template/apiVersion", json!("rbac.authorization.k8s.io/v1")), "template: RBAC"),
        (job("/template/metadata/namespace", json!("other")), "template.metadata.namespace: must be"),
        (job("/template/metadata/name", json!("")), "template.metadata.name: a name or generateName"),
        (job("/template/metadata/name", json!("j".repeat(64))), "template.metadata.name: must be at most 63"),
        (job("/template/metadata/name", json!("My_Job")), "template.metadata.name: must be lower-case"),
        (
            job("/template/metadata/ownerReferences", json!([{"controller": true}])),
            "template.metadata.ownerReferences",
        ),
        (job("/template/spec/parallelism", json!(-1)), "template.spec.parallelism: must be a whole number"),
        (job("/template/spec/parallelism", json!("2")), "template.spec.parallelism: must be a whole number"),
        (
            job("/template/spec/completions", json!(1u64 << 32)),
            "template.spec.completions: must be a whole number",
        ),
        (job("/template/spec/template", json!(null)), "template.spec.template: must be a pod template"),
        (
            job("/template/spec/template/metadata", json!([])),
            "template.spec.template.metadata: must be a map",
        ),
        (
            job("/template/spec/template/metadata", json!({"labels": {label::WRAPPER: "other"}})),
            "template.spec.template.metadata.labels[workload.codeflare.dev/appwrapper]",
        ),
        (
            job(&format!("{container}/args"), json!([1])),
            "template.spec.template.spec.containers[0].args[0]: invalid type",
        ),
        (
            job(&format!("{container}/resources/limits"), json!({"memory": "8GB"})),
            "template.spec.template.spec.containers[0].resources.limits[memory]: \"8GB\" is not a quantity",
        ),
        (
            job("/podSets", json!([{"path": "template.spec.template"}])),
            "podSets[0].replicas: is 1, but the template makes 2",
        ),
        (
            job("/podSets", json!([{"path": "template.spec"}])),
            "podSets: lacks the pod set at template.spec.template",
        ),
        (custom(json!([worker, worker])), "podSets[1].path: repeats"),
        (custom(json!([{"path": "spec.worker"}])), "podSets[0].path: \"spec.worker\" is not a path"),
        (
            custom(json!([{"path": "template.spec.none"}])),
            "podSets[0].path: \"template.spec.none\" is not a pod template",
        ),
        (
            custom(json!([{"path": "template.spec.other"}])),
            "template.spec.other.spec.containers: at least one",
        ),
        (
            custom(json!([{"path": "template.spec.worker", "replicas": -1}])),
            "podSets[0].replicas: must not be negative",
        ),
    ];
    for (component, expected) in cases {
        let problems = examined("gang", json!([component])).findings.problems;
        let expected = format!("spec.components[0].{expected}");
        assert!(
            problems.iter().any(|problem| problem.to_string().starts_with(&expected)),
            "{expected}: {problems:?}"
        );
    }
}

#[test]
fn the_wrapper_as_a_whole_is_checked() {
    let jobs = |count: usize| {
        (0..count).map(|n| job("/template/metadata/name", json!(format!("j{n}")))).collect::<Value>()
    };
    let nested = json!({"template": {"apiVersion": "workload.codeflare.dev/v1beta2", "kind": KIND, "metadata": {"name": "n"}}});
    let deep = job("/template/spec/deep", (0..200).fold(json!(1), |inner, _| json!([inner])));
    let cases = [
        (&*"g".repeat(64), jobs(1), "metadata.name: must be at most 63"),
        ("gang", jobs(0), "spec.components: has no pod set"),
        ("gang", jobs(19), "spec.components: has 19 pod sets; the limit is 18"),
        ("gang", jobs(129), "spec.components: has 129 components"),
        (
            "gang",
            json!([jobs(1)[0], jobs(1)[0]]),
            "spec.components[1].template.metadata.name: \"j0\" is also",
        ),
        ("gang", json!([jobs(1)[0], nested]), "spec.components[1].template: an AppWrapper cannot contain"),
        ("gang", json!([jobs(1)[0], deep]), "spec.components[1].template: is nested too deeply"),
        (
            "gang",
            json!([job("/template/spec/parallelism", json!(i32::MAX))]),
            "spec.components: asks for 2147483647 pods",
        ),
    ];
    for (name, components, expected) in cases {
        let problems = examined(name, components).findings.problems;
        assert!(
            problems.len() == 1 && problems[0].to_string().starts_with(expected),
            "{expected}: {problems:?}"
        );
    }
    assert_eq!(examined("gang", jobs(8)).findings.warnings, []);
    assert_eq!(examined("gang", jobs(9)).findings.warnings.len(), 1);
}

#[test]
fn what_the_go_operator_cannot_count_is_admitted_and_reserved_in_full() {
    let groups = json!({"replicas": 2, "leaderWorkerTemplate": {"size": 3, "leaderTemplate": pod_template(), "workerTemplate": pod_template()}});
    let template = json!({"apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet", "metadata": {"name": "l"}, "spec": groups});
    let workers = |count: u32| json!([{"path": "template.spec.leaderWorkerTemplate.workerTemplate", "replicas": count}]);
    for (declared, expected, warnings) in
        [(json!([]), [2, 4], 0), (workers(3), [4, 2], 2), (workers(4), [4, 2], 1), (workers(9), [9, 2], 2)]
    {
        let examination = examined("gang", json!([{"podSets": declared, "template": template}]));
        let counts: Vec<_> = examination.components[0].pod_sets.iter().map(PodSet::count).collect();
        assert_eq!(
            (counts, examination.findings.warnings.len()),
            (expected.to_vec(), warnings),
            "{declared}"
        );
        assert_eq!(examination.findings.problems, []);
    }
}

#[test]
fn a_bad_count_hides_no_mistake_in_its_template() {
    let mut component = job("/template/spec/template/spec/containers/0/imag", json!("x"));
    component["template"]["spec"]["parallelism"] = json!(-1);
    let examination = examined("gang", json!([component]));
    assert_eq!((examination.findings.problems.len(), examination.findings.unknown_fields.len()), (1, 1));
}

#[test]
fn unknown_pod_fields_are_listed_apart() {
    let examination =
        examined("gang", json!([job("/template/spec/template/spec/containers/0/comand", json!([]))]));
    let field = "spec.components[0].template.spec.template.spec.containers[0].comand";
    assert_eq!(examination.findings.unknown_fields, [Problem::new(field, "unknown field")]);
    assert_eq!(examination.findings.problems, []);
}
