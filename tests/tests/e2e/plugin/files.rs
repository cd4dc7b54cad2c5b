//! `wrap` and `check`.

use oarlock_api::kueue::key;
use oarlock_tests::{Finished, Plugin, Team, assert_mentions, manifest::*};
use oarlock_xtask::root;
use serde_json::{Value, json};

const PLAIN: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: script}
data:
  run.sh: |
    echo "a: b"   # two  spaces

      indented
  tricky: "yes"
  octal: "0644"
  float: "1e3"
  time: "12:30"
  empty: ""
  tab: "\ta\nb\n"
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels: {kueue.x-k8s.io/queue-name: gpus, team: vision}
spec:
  suspend: true
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: no
      volumes: [{name: script, configMap: {name: script, defaultMode: 0755}}]
      initContainers:
      - {name: sidecar, image: s, restartPolicy: Always, resources: {requests: {cpu: 0.5}}}
      containers:
      - name: main
        image: m
        resources: {limits: {cpu: 2, memory: 1536Mi, nvidia.com/gpu: 4}}
"#;

fn offline() -> Plugin {
    Plugin::new("absent")
}

#[tokio::test]
async fn a_wrapped_file_runs_with_what_kubectl_would_have_read_in_it() {
    let (user, team) = (offline(), Team::shared().await);
    let windows = format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"));
    user.save("job.yaml", &windows);
    let wrapped = user.run("wrap -f job.yaml --retries 5 --set activeDeadlineDuration=8h").await.success();
    assert_eq!(
        user.feed("wrap -f - --retries=5 --set=activeDeadlineDuration=8h", PLAIN).await.success(),
        wrapped
    );
    let checked = user.feed("check -f -", wrapped.clone()).await.success();
    assert_mentions(
        &checked,
        &["train is valid: 2 pods, cpu=5 memory=3Gi nvidia.com/gpu=8", "2 x cpu=2500m"],
    );

    let plane = &team.cluster.stack.plane;
    let as_kubectl_reads = async |yaml: &str| {
        let args = ["create", "-n", &team.namespace, "--dry-run=client", "-o", "json", "-f", "-"];
        let objects = plane.kubectl_with_stdin(args, yaml).await.unwrap().success().unwrap();
        serde_json::Deserializer::from_str(&objects).into_iter().map(Result::unwrap).collect::<Vec<Value>>()
    };
    let (plain, wrapper) = (as_kubectl_reads(PLAIN).await, as_kubectl_reads(&wrapped).await.remove(0));
    let components = &wrapper["spec"]["components"];
    assert_eq!(components[0]["template"]["data"], plain[0]["data"]);
    assert_eq!(components[1]["template"]["spec"]["template"], plain[1]["spec"]["template"]);
    assert_eq!(components[1]["template"]["metadata"]["labels"], json!({"team": "vision"}));
    assert_eq!(wrapper["metadata"]["labels"], json!({key::QUEUE: "gpus"}));
    assert_eq!(wrapper["metadata"]["annotations"]["workload.codeflare.dev.appwrapper/retryLimit"], "5");
    team.run(&wrapper).await;
}

#[tokio::test]
async fn objects_as_the_cluster_prints_them_can_be_wrapped() {
    let team = Team::shared().await;
    let stored = team.create(&job("again", 1, pod_template())).await;
    team.delete(&stored).await;
    // The original keeps its address.
    let service = team.create(&object("v1", "Service", "first", json!({"ports": [{"port": 80}]}))).await;
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [stored, service.with("/metadata/name", "second")]});
    let wrapped = offline().feed("wrap -f - -o json --name renamed", list.to_string()).await.success();
    team.run(&serde_json::from_str(&wrapped).unwrap()).await;
}

#[tokio::test]
async fn check_and_the_api_server_agree() {
    let (user, team) = (offline(), Team::shared().await);
    let container = "/spec/components/0/template/spec/containers/0";
    let cases = [
        (solo("it"), None),
        (solo("it").with("/metadata/annotations", Value::Null), None),
        (solo("it").with("/metadata", json!({"generateName": "it-"})), None),
        (solo("it").setting("retryLimit", "many"), Some("retryLimit]: \"many\" is not a count")),
        (solo("it").with("/metadata/annotations/a", 3), Some("metadata.annotations.a: invalid type")),
        (
            solo("it").with(&format!("{container}/comand"), json!([])),
            Some("containers[0].comand: unknown field"),
        ),
        (
            solo("it").with("/spec/components/0/podsets", json!([])),
            Some("spec.components[0].podsets: unknown field"),
        ),
        (
            solo("it").with("/spec/components/0/template/metadata/namespace", "other"),
            Some("must be the AppWrapper's own"),
        ),
        (solo("it").with("/metadata/name", "It"), Some("metadata.name: must be lower-case")),
        (solo("it").with("/kind", "Appwrapper"), Some("kind: must be AppWrapper")),
        (wrapper("it", [job("it", 1, pod_template()).with("/spec/parallelism", 1.0)]), None),
        (solo("it").with("/kind", "AppWraper"), Some("kind: must be AppWrapper")),
        (solo("it").label("a b", "c"), Some("metadata.labels[a b]: is not a key")),
        (solo("it").annotation("Example.com/a", "b c"), None),
        (solo("it").label("a", "b c"), Some("metadata.labels[a]")),
        (wrapper("it", [service("it")]), Some("has no pod set")),
    ];
    for (wrapper, problem) in cases {
        let Finished { code, stderr, .. } = user.feed("check -f -", wrapper.to_string()).await;
        let admitted = team.kubectl(&["create", "--dry-run=server"], &wrapper).await;
        assert_eq!(
            (code == 0, admitted.status.success()),
            (problem.is_none(), problem.is_none()),
            "{wrapper}: {stderr}"
        );
        assert_mentions(&stderr, problem.as_slice());
    }
}

#[tokio::test]
async fn each_mistake_is_reported_with_its_file_and_line() {
    let user = offline();
    user.save(
        "bad.yaml",
        PLAIN.replace("1536Mi", "2GB").replace("image: m", "imag: m").replace("ConfigMap", "configmap"),
    );
    let Finished { code, stdout, stderr } = user.run("wrap -f bad.yaml --retry-pause=soon").await;
    assert_eq!((code, stdout.as_str()), (1, ""));
    assert_mentions(
        &stderr,
        &[
            "bad.yaml:2: warning: kind: \"configmap\" is not spelt like a kind",
            "bad.yaml:33: error: spec.template.spec.containers[0].imag: unknown field",
            "bad.yaml:34: error: spec.template.spec.containers[0].resources.limits[memory]: \"2GB\"",
            "retryPausePeriodDuration]: \"soon\" is not a duration",
        ],
    );
    let example = std::fs::read_to_string(root().join("deploy/examples/job.yaml")).unwrap();
    user.save(
        "aw.yaml",
        example.replace("successTTLDuration", "successTTL").replace("parallelism: 2", "parallelism: -2"),
    );
    let report: Value = serde_json::from_str(&user.run("check -f aw.yaml -o json").await.stdout).unwrap();
    let findings = report["items"][0]["findings"].as_array().unwrap().iter();
    let places: Vec<_> = findings.map(|finding| json!([finding["at"], finding["severity"]])).collect();
    assert_eq!(places, [json!(["aw.yaml:17", "error"]), json!(["aw.yaml:8", "warning"])]);
    for (line, error) in [
        ("check -f bad.yaml", "error: found no AppWrapper"),
        ("check -f none.yaml", "error: cannot read none.yaml"),
        ("check -f aw.yaml --config aw.yaml", "error: aw.yaml: must be one ConfigMap"),
        ("list", "absent"),
    ] {
        let finished = user.run(line).await;
        assert_eq!(finished.code, 1);
        assert_mentions(&finished.stderr, &[error]);
    }
    user.run(&format!("check -f {}", root().join("deploy/examples").display())).await.success();
}

#[tokio::test]
async fn a_kind_that_the_cluster_adds_is_counted_given_its_config_map() {
    let user = offline();
    let kind = json!({"apiVersion": "x.io/v1", "kind": "X", "resource": "xs", "podSets": [{"template": ".spec.pod", "count": {"field": ".spec.size"}}]});
    user.save(
        "config.json",
        config_map("c")
            .with("/data/config.yaml", json!({"appwrapper": {"kinds": [kind]}}).to_string())
            .to_string(),
    );
    user.save(
        "aw.json",
        wrapper("x", [object("x.io/v1", "X", "x", json!({"size": 3, "pod": pod_template()}))]).to_string(),
    );
    assert_mentions(&user.run("check -f aw.json").await.stderr, &["has no pod set"]);
    assert_mentions(&user.run("check -f aw.json --config config.json").await.success(), &["3 pods, cpu=3"]);
}

#[tokio::test]
async fn a_closed_pipe_does_not_turn_a_refusal_into_success() {
    let user = offline();
    user.save("both.json", format!("{}{}", solo("good"), solo("Bad")));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut check = user.kubectl(&["appwrapper", "check", "-f", "both.json"]);
    assert_eq!(check.stdout(writer).output().unwrap().status.code(), Some(1));
}
