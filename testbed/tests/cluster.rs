//! The testbed against a real control plane, which all tests here share.
#![allow(clippy::unwrap_used)]

use std::{
    path::Path,
    pin::pin,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt};
use http_body_util::Empty;
use hyper_util::rt::TokioExecutor;
use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{ConfigMap, ContainerStatus, Node, Pod, PodStatus},
};
use kube::{
    Api, Client, Config,
    api::{DeleteParams, ListParams, WatchEvent, WatchParams},
    client::ConfigExt,
    config::Kubeconfig,
};
use oarlock_testbed::{ControlPlane, Fault, FaultProxy, Rule, SimulatedNode, eventually};
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{OnceCell, RwLock, RwLockReadGuard},
    time::timeout,
};

static PLANE: OnceCell<RwLock<ControlPlane>> = OnceCell::const_new();

/// Long enough to see that something does not happen.
const PAUSE: Duration = Duration::from_millis(300);

async fn shared() -> &'static RwLock<ControlPlane> {
    PLANE
        .get_or_init(|| async { RwLock::new(ControlPlane::builder().audit(true).start().await.unwrap()) })
        .await
}

async fn plane(namespace: &str) -> RwLockReadGuard<'static, ControlPlane> {
    let plane = shared().await.read().await;
    plane.create_namespace(namespace).await.unwrap();
    plane
}

fn template(script: &[(&str, &str)]) -> Value {
    let annotations = script.iter().map(|(key, value)| (format!("testbed.oarlock.dev/{key}"), *value));
    json!({
        "metadata": {"annotations": annotations.collect::<Value>()},
        "spec": {
            "restartPolicy": "Never",
            "initContainers": [{"name": "init", "image": "none"}],
            "containers": [{"name": "main", "image": "none"}],
        },
    })
}

async fn create_pod(pods: &Api<Pod>, name: &str, mut pod: Value) {
    pod["metadata"]["name"] = json!(name);
    pods.create(&Default::default(), &serde_json::from_value(pod).unwrap()).await.unwrap();
}

async fn reaches(pods: &Api<Pod>, name: &str, phase: &str) -> PodStatus {
    let probe = || async { pods.get(name).await.ok()?.status.filter(|s| s.phase.as_deref() == Some(phase)) };
    eventually(&format!("{name} to be {phase}"), probe).await.unwrap()
}

async fn goes(pods: &Api<Pod>, name: &str) {
    eventually(&format!("{name} to go"), || async { matches!(pods.get_opt(name).await, Ok(None)) })
        .await
        .unwrap();
}

async fn config_from(kubeconfig: &Path) -> Config {
    let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.unwrap();
    config.default_retry = false;
    config.proxy_url = None;
    config
}

async fn create_map(maps: &Api<ConfigMap>, name: &str) -> kube::Result<ConfigMap> {
    let map = serde_json::from_value(json!({"metadata": {"name": name}})).unwrap();
    maps.create(&Default::default(), &map).await
}

fn code<T>(result: kube::Result<T>) -> Option<u16> {
    match result {
        Err(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}

#[tokio::test]
async fn a_job_completes_and_its_deletion_cascades() {
    // Alone, since a node takes the pods of every namespace.
    let plane = shared().await.write().await;
    let _node = SimulatedNode::start(&plane, "simulated").await.unwrap();
    let client = plane.client().unwrap();
    let node = Api::<Node>::all(client.clone()).get("simulated").await.unwrap();
    assert_eq!(node.status.unwrap().allocatable.unwrap()["nvidia.com/gpu"].0, "8");

    for (name, script) in [("short", &[("run-for", "100ms")][..]), ("endless", &[])] {
        let spec = json!({"parallelism": 3, "completions": 3, "template": template(script)});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec});
        plane.apply(&job.to_string()).await.unwrap();
    }
    let (jobs, pods) =
        (Api::<Job>::default_namespaced(client.clone()), Api::<Pod>::default_namespaced(client));
    let status = async |name| jobs.get(name).await.unwrap().status.unwrap();
    eventually("completion", || async { status("short").await.completion_time }).await.unwrap();
    eventually("ready pods", || async { status("endless").await.ready == Some(3) }).await.unwrap();

    jobs.delete_collection(&DeleteParams::background(), &ListParams::default()).await.unwrap();
    let no_pods = || async { pods.list(&ListParams::default()).await.unwrap().items.is_empty() };
    eventually("the pods to go", no_pods).await.unwrap();
}

#[tokio::test]
async fn pods_follow_their_scripts_also_after_a_restart() {
    let plane = shared().await.write().await;
    plane.create_namespace("scripts").await.unwrap();
    let node = SimulatedNode::start(&plane, "simulated").await.unwrap();
    let pods = Api::<Pod>::namespaced(plane.client().unwrap(), "scripts");
    let mut gated = template(&[]);
    gated["spec"]["schedulingGates"] = json!([{"name": "example.com/gate"}]);
    let mut elsewhere = template(&[]);
    elsewhere["spec"]["nodeName"] = json!("another");
    for (name, pod) in [
        ("gated", gated),
        ("elsewhere", elsewhere),
        ("held", template(&[("hold", "pending")])),
        ("init", template(&[("hold", "pending")])),
        ("stuck", template(&[("stop-after", "never")])),
        ("slow", template(&[("stop-after", "300ms")])),
        ("typo", template(&[("run-for", "soon")])),
    ] {
        create_pod(&pods, name, pod).await;
    }
    reaches(&pods, "stuck", "Running").await;
    pods.delete("stuck", &DeleteParams::default()).await.unwrap();

    plane.stop_api_server();
    assert!(pods.get("held").await.is_err());
    plane.start_api_server().await.unwrap();

    let ending = |statuses: Option<Vec<ContainerStatus>>| {
        let ended = statuses.unwrap().remove(0).state.unwrap().terminated.unwrap();
        format!("{} {}", ended.exit_code, ended.reason.unwrap())
    };
    create_pod(&pods, "fails", template(&[("run-for", "50ms"), ("exit-code", "3")])).await;
    assert_eq!(ending(reaches(&pods, "fails", "Failed").await.container_statuses), "3 Error");
    assert_eq!(ending(reaches(&pods, "typo", "Failed").await.container_statuses), "1 InvalidScript");
    for name in ["gated", "elsewhere", "held"] {
        reaches(&pods, name, "Pending").await;
    }

    assert!(node.start_pod("scripts", "gated").await.is_err());
    node.start_pod("scripts", "held").await.unwrap();
    reaches(&pods, "held", "Running").await;
    node.finish_pod("scripts", "held", 137, "OOMKilled").await.unwrap();
    assert_eq!(ending(reaches(&pods, "held", "Failed").await.container_statuses), "137 OOMKilled");
    node.fail_init_container("scripts", "init", 2).await.unwrap();
    assert_eq!(ending(reaches(&pods, "init", "Failed").await.init_container_statuses), "2 Error");

    reaches(&pods, "slow", "Running").await;
    let deleted = Instant::now();
    pods.delete("slow", &DeleteParams::default()).await.unwrap();
    goes(&pods, "slow").await;
    assert!(deleted.elapsed() >= Duration::from_millis(300));
    reaches(&pods, "stuck", "Running").await;
    pods.delete("stuck", &DeleteParams::default().grace_period(0)).await.unwrap();
    goes(&pods, "stuck").await;
}

#[tokio::test]
async fn identities_meet_rbac_and_are_audited() {
    let plane = plane("identities").await;
    plane
        .kubectl(["create", "serviceaccount", "robot", "-n", "identities"])
        .await
        .unwrap()
        .success()
        .unwrap();
    let kubeconfig = plane.service_account_kubeconfig("identities", "robot").await.unwrap();
    let robot = Client::try_from(config_from(&kubeconfig).await).unwrap();
    let alice = plane.client_as("alice", "42", &["staff"]).unwrap();

    for (client, user) in [(robot, "system:serviceaccount:identities:robot"), (alice, "alice")] {
        assert_eq!(code(Api::<Pod>::namespaced(client, "identities").get("x").await), Some(403));
        let logged = || async { plane.audit_log().unwrap().into_iter().find(|call| call.user == user) };
        let call = eventually("the call to be logged", logged).await.unwrap();
        assert_eq!([call.verb, call.resource, call.namespace, call.name], ["get", "pods", "identities", "x"]);
        assert_eq!(call.code, 403);
    }
}

#[tokio::test]
async fn custom_kinds_are_usable_at_once() {
    let plane = plane("kinds").await;
    plane.stand_in_crd("example.k8s.io", "v1", "Gadget", "gadgets").await.unwrap();
    plane.kubectl(["get", "gadgets"]).await.unwrap().success().unwrap();

    let dir = tempfile::tempdir().unwrap();
    let manifests = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: first, namespace: kinds}}
";
    std::fs::write(dir.path().join("all.yaml"), manifests).unwrap();
    std::fs::write(dir.path().join("kustomization.yaml"), "resources: [all.yaml]").unwrap();
    plane.apply_kustomization(dir.path()).await.unwrap();
    plane.kubectl(["get", "widget", "first", "-n", "kinds"]).await.unwrap().success().unwrap();
    assert!(
        plane.apply("{apiVersion: v1, kind: Nonsense}").await.unwrap_err().to_string().contains("Nonsense")
    );
}

#[tokio::test]
async fn a_routed_webhook_is_called_on_the_local_port() {
    let plane = plane("routed").await;
    let manifests = "
apiVersion: v1
kind: Service
metadata: {name: hook, namespace: routed}
spec: {selector: {app: hook}, ports: [{port: 443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: routed}
webhooks:
- name: hook.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 1
  clientConfig: {service: {namespace: routed, name: hook}}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: routed}}
  rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
";
    plane.apply(manifests).await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    plane.route_service("routed", "hook", listener.local_addr().unwrap().port()).await.unwrap();

    let maps = Api::namespaced(plane.client().unwrap(), "routed");
    let called = || async {
        create_map(&maps, &format!("map-{}", fastrand::u64(..))).await.ok();
        timeout(PAUSE, listener.accept()).await
    };
    eventually("a webhook call", called).await.unwrap().unwrap();
}

#[tokio::test]
async fn the_proxy_fails_requests() {
    let plane = plane("requests").await;
    let proxy = FaultProxy::start(&plane).await.unwrap();
    let kubeconfig = proxy.kubeconfig_for(plane.kubeconfig()).unwrap();
    let config = config_from(&kubeconfig).await;
    let maps = Api::<ConfigMap>::namespaced(config.clone().try_into().unwrap(), "requests");
    let once = |fault| proxy.add(Rule::new(fault, |method, _, _| method == "POST").times(1));

    for status in [403, 429, 500] {
        let rule = once(Fault::Status(status));
        assert_eq!(code(create_map(&maps, "refused").await), Some(status));
        assert_eq!(proxy.hits(rule), 1);
    }
    once(Fault::DropReply);
    assert!(create_map(&maps, "dropped").await.is_err());
    maps.get("dropped").await.unwrap();

    once(Fault::Delay(PAUSE));
    let sent = Instant::now();
    create_map(&maps, "delayed").await.unwrap();
    assert!(sent.elapsed() >= PAUSE);

    let hang = once(Fault::Hang);
    let struck = async {
        eventually("the hang", || async { proxy.hits(hang) == 1 }).await.unwrap();
        tokio::time::sleep(PAUSE).await;
    };
    let hung = tokio::select! { _ = create_map(&maps, "hung") => false, () = struck => true };
    assert!(hung);
    let codes: Vec<_> = proxy.requests().iter().map(|request| request.code.unwrap_or(0)).collect();
    assert_eq!(codes, [403, 429, 500, 201, 200, 201, 0]);

    let tls =
        hyper_rustls::HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config().unwrap());
    let http2 = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .build::<_, Empty<bytes::Bytes>>(tls.https_only().enable_http2().build());
    let response = http2.get(format!("{}version", config.cluster_url).parse().unwrap()).await.unwrap();
    assert_eq!((response.version(), response.status().as_u16()), (http::Version::HTTP_2, 200));
}

#[tokio::test]
async fn the_proxy_disturbs_open_watches() {
    let plane = plane("watches").await;
    let proxy = FaultProxy::start(&plane).await.unwrap();
    let config = config_from(&proxy.kubeconfig_for(plane.kubeconfig()).unwrap()).await;
    let maps = Api::<ConfigMap>::namespaced(config.try_into().unwrap(), "watches");
    let params = WatchParams::default().disable_bookmarks();
    let mut events = pin!(maps.watch(&params, "0").await.unwrap());

    let rule = proxy.add(Rule::new(Fault::DelayEvents(PAUSE), |_, _, is_watch| is_watch));
    let sent = Instant::now();
    create_map(&maps, "late").await.unwrap();
    assert!(matches!(events.try_next().await, Ok(Some(WatchEvent::Added(_)))));
    assert!(sent.elapsed() >= PAUSE);
    proxy.remove(rule);

    proxy.add(Rule::new(Fault::HoldEvents, |_, path, _| path.ends_with("/configmaps")));
    create_map(&maps, "held").await.unwrap();
    assert!(timeout(PAUSE, events.next()).await.is_err());
    proxy.clear();
    assert!(matches!(events.try_next().await, Ok(Some(WatchEvent::Added(_)))));

    proxy.expire_watches();
    assert!(matches!(events.try_next().await, Ok(Some(WatchEvent::Error(status))) if status.code == 410));
    assert!(events.next().await.is_none());
}
