//! The Helm chart.

use oarlock_api::{config::Config, workload::FINALIZER};
use oarlock_testbed::{ControlPlane, eventually};
use oarlock_tests::{assert_mentions, helm, kubectl, manifest::*};
use oarlock_xtask::{Binary, NAMESPACE, cargo, root, stack::Stack};
use serde_json::{Value, json};

const EVERYTHING: &str = r#"
image: {repository: example.invalid/oarlock, tag: "7", digest: "sha256:00", pullPolicy: Always, pullSecrets: [key]}
config: {appwrapper: {defaultQueueName: "no", faultTolerance: {retryLimit: 1000000}}}
webhook: {replicas: 3, resources: {limits: {memory: 64Mi}}, extraArgs: [--drain=9]}
controller-workload: {enabled: false}
pods:
  annotations: {a: b}
  labels: {team: platform, app.kubernetes.io/name: not-this}
  nodeSelector: {pool: system}
  tolerations: [{operator: Exists}]
  affinity: {nodeAffinity: {}}
  priorityClassName: system-cluster-critical
  spread: [{topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}]
networkPolicy: {enabled: true, admissionFrom: [{ipBlock: {cidr: 10.0.0.0/8}}]}
certManager: {enabled: true}
monitoring: {serviceMonitor: true, prometheusRule: true, dashboard: true, labels: {release: prometheus}}
"#;

async fn get(plane: &ControlPlane, what: &str) -> Value {
    serde_json::from_str(&kubectl(plane, &format!("get {what} -o json")).await).unwrap()
}

async fn restricted_plane(namespace: &str) -> ControlPlane {
    let plane = ControlPlane::builder().start().await.unwrap();
    plane.create_namespace(namespace).await.unwrap();
    kubectl(&plane, &format!("label namespace {namespace} pod-security.kubernetes.io/enforce=restricted"))
        .await;
    plane
}

/// Without what only one of the two forms has.
fn sorted(yaml: String) -> Vec<Value> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&yaml).unwrap();
    objects.retain(|object| object["kind"] != "Namespace" && object["kind"] != "PodDisruptionBudget");
    objects.sort_by_key(|object| format!("{}{}", object["kind"], object["metadata"]["name"]));
    objects
}

async fn assert_as_kustomize(plane: &ControlPlane, chart: &[Value], folder: &str) {
    let folder = root().join(folder);
    let base =
        sorted(plane.kubectl(["kustomize", folder.to_str().unwrap()]).await.unwrap().success().unwrap());
    assert_eq!(chart.len(), base.len());
    for (ours, base) in chart.iter().zip(base) {
        let expected = match base["kind"].as_str().unwrap() {
            "CustomResourceDefinition" => base.annotation("helm.sh/resource-policy", "keep"),
            "Deployment" => base.with("/spec/template/spec/containers/0/imagePullPolicy", "IfNotPresent"),
            _ => base,
        };
        assert_eq!(*ours, expected);
    }
}

#[tokio::test]
async fn by_default_it_installs_what_kustomize_does_and_upgrade_and_uninstall_keep_what_matters() {
    let plane = restricted_plane(NAMESPACE).await;
    let chart = helm(&plane, &format!("template oarlock ./deploy -n {NAMESPACE}"), "").await.success();
    assert_as_kustomize(&plane, &sorted(chart), "deploy").await;
    let empty = "{config: , webhook: {extraArgs: }, pods: {labels: , nodeSelector: , spread: }, monitoring: {labels: , dashboard: true}}";
    helm(&plane, "template oarlock ./deploy -f -", empty).await.success();
    helm(&plane, "lint --strict ./deploy", "").await.success();

    let install = format!("upgrade --install oarlock ./deploy -n {NAMESPACE} -f -");
    helm(&plane, &install, "").await.success();
    let stack = Stack::on(plane, cargo::binaries().unwrap());
    let (plane, _webhook) = (&stack.plane, stack.start(Binary::Webhook, &[]).await.unwrap());
    let kinds = "secret/appwrapper-webhook-server-cert mutatingwebhookconfiguration/appwrapper-mutating-webhook-configuration";
    let certificate = format!("get {kinds} -n {NAMESPACE} -o jsonpath={{..data}}{{..caBundle}}");
    let before = kubectl(plane, &certificate).await;
    // So that it cannot mend what the upgrade might break.
    drop(_webhook);
    helm(plane, &install, "{webhook: {replicas: 1}, config: {appwrapper: {schedulerName: gang}}}")
        .await
        .success();
    assert_eq!(kubectl(plane, &certificate).await, before);
    assert_mentions(&before, &["tls.crt", "\"}LS0t"]);

    kubectl(plane, "delete mutatingwebhookconfigurations,validatingwebhookconfigurations --all").await;
    plane.apply(&solo("kept").with("/metadata/finalizers", json!([FINALIZER])).to_string()).await.unwrap();
    helm(plane, &format!("uninstall oarlock -n {NAMESPACE}"), "").await.success();
    let ours = "get deployments,clusterroles,crds -A -l app.kubernetes.io/name=oarlock -o name";
    assert_eq!(kubectl(plane, ours).await.lines().count(), 1);
    assert_eq!(get(plane, "appwrapper kept").await["metadata"]["deletionTimestamp"], Value::Null);
    helm(plane, &install, "").await.success();
}

#[tokio::test]
async fn every_value_takes_effect_in_a_restricted_namespace_of_another_name() {
    let plane = restricted_plane("007").await;
    for [group, kind, plural] in [
        ["cert-manager.io", "Certificate", "certificates"],
        ["cert-manager.io", "Issuer", "issuers"],
        ["monitoring.coreos.com", "ServiceMonitor", "servicemonitors"],
        ["monitoring.coreos.com", "PrometheusRule", "prometheusrules"],
    ] {
        plane.stand_in_crd(group, "v1", kind, plural).await.unwrap();
    }
    let install = "install oarlock ./deploy -n 007 -f -";
    assert_mentions(
        &helm(&plane, install, "webhook: {replica: 3}").await.stderr,
        &["replica", "not allowed"],
    );
    helm(&plane, install, EVERYTHING).await.success();
    let manifest = helm(&plane, "get manifest oarlock -n 007", "").await.success();
    assert!(!manifest.contains(NAMESPACE) && !manifest.contains("oarlock-controller-workload"));

    // Pod security is enforced on the pods that the Deployments make.
    let pods =
        || async { Some(get(&plane, "pods -n 007").await).filter(|pods| pods["items"][4].is_object()) };
    let pod = eventually("five pods", pods).await.unwrap()["items"][4].take();
    let [metadata, spec, container] = [&pod["metadata"], &pod["spec"], &pod["spec"]["containers"][0]];
    let selector = json!({"matchLabels": {"app.kubernetes.io/name": "oarlock", "app.kubernetes.io/component": "webhook"}});
    let spread = json!([{"topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule", "maxSkew": 1, "labelSelector": selector}]);
    for (found, expected) in [
        (&container["image"], json!("example.invalid/oarlock:7@sha256:00")),
        (&container["imagePullPolicy"], json!("Always")),
        (&container["resources"]["limits"], json!({"memory": "64Mi"})),
        (&container["args"][2], json!("--drain=9")),
        (&metadata["annotations"]["a"], json!("b")),
        (&metadata["labels"]["team"], json!("platform")),
        (&spec["imagePullSecrets"], json!([{"name": "key"}])),
        (&spec["nodeSelector"], json!({"kubernetes.io/os": "linux", "pool": "system"})),
        (&spec["tolerations"], json!([{"operator": "Exists"}])),
        (&spec["affinity"], json!({"nodeAffinity": {}})),
        (&spec["priorityClassName"], json!("system-cluster-critical")),
        (&spec["topologySpreadConstraints"], spread),
        (&get(&plane, "pdb oarlock-webhook -n 007").await["spec"]["selector"], selector),
        (
            &get(&plane, "netpol oarlock -n 007").await["spec"]["ingress"][0]["from"][0]["ipBlock"]["cidr"],
            json!("10.0.0.0/8"),
        ),
        (
            &get(&plane, "certificate oarlock-webhook -n 007").await["spec"]["dnsNames"],
            json!(["appwrapper-webhook-service.007.svc"]),
        ),
        (
            &get(&plane, "servicemonitor oarlock -n 007").await["metadata"]["labels"]["release"],
            json!("prometheus"),
        ),
        (&get(&plane, "prometheusrule oarlock -n 007").await["spec"]["groups"][0]["name"], json!("oarlock")),
    ] {
        assert_eq!(*found, expected);
    }
    assert_eq!(manifest.matches("cert-manager.io/inject-ca-from: 007/oarlock-webhook").count(), 2);
    let may_scrape = "auth can-i get /metrics --as system:serviceaccount:007:oarlock-scraper";
    assert_eq!(kubectl(&plane, may_scrape).await, "yes\n");

    let stored = async |name: &str, key: &str| {
        get(&plane, &format!("configmap {name} -n 007")).await["data"][key].as_str().unwrap().to_owned()
    };
    let dashboard = std::fs::read_to_string(root().join("deploy/monitoring/dashboard.json")).unwrap();
    assert_eq!(stored("oarlock-dashboard", "oarlock.json").await.trim(), dashboard.trim());
    let (Config { appwrapper, cert_management, .. }, warnings) =
        Config::read(&stored("appwrapper-operator-config", "config.yaml").await).unwrap();
    assert_eq!(
        (appwrapper.default_queue_name.as_str(), appwrapper.fault_tolerance.retry_limit),
        ("no", 1_000_000)
    );
    assert_eq!((cert_management.rotate, warnings), (false, Vec::new()));
}

#[tokio::test]
async fn the_opt_in_controllers_are_installed_as_kustomize_installs_them_and_only_if_asked_for() {
    let plane = restricted_plane(NAMESPACE).await;
    let template = async |values: &str| {
        helm(&plane, &format!("template oarlock ./deploy -n {NAMESPACE} -f -"), values).await.success()
    };
    let (plain, mut all) = (sorted(template("").await), String::new());
    for (binary, (extension, crds)) in
        Binary::OPT_IN.map(|binary| (binary.name(), binary.extension().unwrap()))
    {
        let added = async |values: String| {
            Vec::from_iter(sorted(template(&values).await).into_iter().filter(|it| !plain.contains(it)))
        };
        let with_crds = added(format!("{binary}: {{enabled: true}}")).await;
        assert_as_kustomize(&plane, &with_crds, &format!("deploy/{}", extension.name)).await;
        assert_eq!(
            added(format!("{binary}: {{enabled: true, crds: false}}")).await.len(),
            with_crds.len() - crds.len()
        );
        all += &format!("{binary}: {{enabled: true, replicas: 1}}\n");
    }
    helm(&plane, &format!("install oarlock ./deploy -n {NAMESPACE} -f -"), &all).await.success();
    let has_pods = || async { kubectl(&plane, "get pods -A -o name").await.lines().count() == 9 };
    eventually("a pod of each, within the restricted level", has_pods).await.unwrap();
    let stack = Stack::on(plane, cargo::binaries().unwrap());
    for binary in Binary::OPT_IN {
        let _leader = stack.start(binary, &[]).await.unwrap();
        let lease = format!("get lease {}.oarlock.dev -n {NAMESPACE}", binary.name());
        eventually("its Lease", || async { stack.plane.kubectl(lease.split(' ')).await?.success() })
            .await
            .unwrap();
    }
}
