//! The runtime's dependent resources, through the example and through an operator that makes what it is told.

use std::path::Path;

use oarlock_controller_runtime::rbac::Rights;
use oarlock_testbed::{Fault, FaultProxy, Rule, eventually};
use oarlock_tests::{Operator, Team, assert_has, assert_mentions, manifest::*};
use oarlock_xtask::cargo;
use serde_json::{Value, json};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// A kubeconfig with the rights that the library says it needs.
async fn account(team: &Team) -> std::path::PathBuf {
    let rights = (Rights::default().with_owners("example.com", &["puppets"]))
        .with_dependents("", &["configmaps", "secrets", "services"])
        .with_dependents("apps", &["deployments", "statefulsets"])
        .with_dependents("networking.k8s.io", &["ingresses"])
        .with_dependents("rbac.authorization.k8s.io", &["clusterroles"])
        .with_dependents("example.com", &["widgets"])
        .with_optional(&["widgets.example.com"]);
    let name = format!("puppet-{}", team.namespace);
    team.create(&named("v1", "ServiceAccount", "puppet")).await;
    team.at("").create(&named(RBAC, "ClusterRole", &name).with("/rules", json!(rights.cluster))).await;
    let binding = named(RBAC, "ClusterRoleBinding", &name)
        .with("/roleRef", json!({"kind": "ClusterRole", "name": name}))
        .with(
            "/subjects",
            json!([{"kind": "ServiceAccount", "name": "puppet", "namespace": team.namespace}]),
        );
    team.at("").create(&binding).await;
    team.cluster.stack.plane.service_account_kubeconfig(&team.namespace, "puppet").await.unwrap()
}

async fn start_with(team: &Team, kubeconfig: &Path) -> Operator {
    start_given(team, kubeconfig, &["--namespaces", &format!("{0},{0}-other", team.namespace)]).await
}

async fn start_given(team: &Team, kubeconfig: &Path, args: &[&str]) -> Operator {
    Operator::start_program(&team.cluster, Path::new(env!("CARGO_BIN_EXE_puppet")), kubeconfig, args).await
}

async fn start() -> (Team, Operator) {
    let team = Team::extended().await;
    let operator = start_with(&team, &account(&team).await).await;
    (team, operator)
}

fn puppet(name: &str, method: &str, objects: &[&Value]) -> Value {
    object("example.com/v1", "Puppet", name, json!({"method": method, "stages": [objects]}))
}

/// Stores a Puppet, and returns the error in its status once it has been reconciled.
async fn make(team: &Team, puppet: &Value) -> String {
    let stored = match team.get(puppet).await {
        Some(_) => team.patch(puppet, json!({"spec": puppet["spec"]})).await,
        None => team.create(puppet).await,
    };
    let done = team.until(puppet, |it| it["status"]["generation"] == stored["metadata"]["generation"]).await;
    done["status"]["error"].as_str().unwrap().to_owned()
}

/// Has a Puppet reconciled once more, and returns how many calls that took.
async fn calls_of_a_reconcile(team: &Team, operator: &Operator, puppet: &Value) -> u64 {
    let (done, calls) = (operator.idle_after("Puppet", 0).await, operator.calls().await);
    team.patch(puppet, json!({"metadata": {"annotations": {"nudge": fastrand::u64(..).to_string()}}})).await;
    operator.idle_after("Puppet", done + 1).await;
    operator.calls().await - calls
}

fn idle(name: &str) -> Value {
    deployment(name, 0, pod_template())
}

fn map(name: &str, data: Value) -> Value {
    config_map(name).with("/data", data)
}

#[tokio::test]
async fn the_example_serves_repairs_and_is_collected() {
    let (team, program) =
        (Team::extended().await, tokio::task::spawn_blocking(|| cargo::example("website")).await);
    let stack = &team.cluster.stack;
    let kubeconfig = stack.plane.service_account_kubeconfig("default", "website").await.unwrap();
    let _operator =
        stack.spawn_program(&program.unwrap().unwrap(), &kubeconfig, &["--namespace=default"]).unwrap();
    let site = team.create(&object("example.com/v1", "Website", "hello", json!({"html": "Hello"}))).await;
    team.until(&site, |site| site["status"]["ready"] == true).await;

    team.patch(&config_map("hello"), json!({"data": {"index.html": "Defaced"}})).await;
    team.until(&config_map("hello"), |map| map["data"]["index.html"] == "Hello").await;
    team.delete(&site).await;
    for made in [config_map("hello"), service("hello"), idle("hello")] {
        team.gone(&made).await;
    }
}

/// Each is named after the issue of the Java Operator SDK in which it never matched.
fn known_traps(method: &str) -> Vec<Value> {
    let name = |issue: &str| format!("{method}-{issue}");
    let container = "/spec/template/spec/containers/0";
    let claim = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}});
    let backend = json!({"service": {"name": "it", "port": {"number": 80}}});
    let paths = json!([{"path": "", "pathType": "ImplementationSpecific", "backend": backend}]);
    let divided = json!({"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1m"}});
    vec![
        idle(&name("2565")).with(
            &format!("{container}/resources"),
            json!({"requests": {"cpu": "1000m"}, "limits": {"cpu": 1.5, "memory": "1024Mi"}}),
        ),
        idle(&name("1989")).with("/kind", "StatefulSet").with("/spec/volumeClaimTemplates", json!([claim])),
        secret(&name("2028-secret"), json!({"password": "hunter2"})),
        object(
            "networking.k8s.io/v1",
            "Ingress",
            &name("2028-ingress"),
            json!({"rules": [{"http": {"paths": paths}}]}),
        ),
        idle(&name("2802")).with(
            &format!("{container}/env"),
            json!([{"name": "EMPTY", "value": ""}, {"name": "CPU", "valueFrom": divided}]),
        ),
        // The Deployment controller adds an annotation, and any change of those raises the generation.
        idle(&name("2249-2774")).annotation("example.com/own", "1").with("/spec/strategy", json!({})),
        // Recorded as ours, but never stored.
        idle(&name("2032-3034"))
            .with("/spec/template/spec/nodeSelector", json!({}))
            .with(&format!("{container}/args"), json!([]))
            .with("/spec/paused", false),
        map(&name("2032-map"), json!({})),
    ]
}

#[tokio::test]
async fn what_the_server_rewrites_is_written_once() {
    let (team, operator) = start().await;
    for method in ["apply", "update"] {
        for trap in known_traps(method) {
            let puppet = puppet(trap["metadata"]["name"].as_str().unwrap(), method, &[&trap]);
            assert_eq!(make(&team, &puppet).await, "");
            if trap["kind"] == "Deployment" {
                team.until(&trap, |it| it["status"]["observedGeneration"] == it["metadata"]["generation"])
                    .await;
            }
            assert_eq!(calls_of_a_reconcile(&team, &operator, &puppet).await, 0, "{trap}");
        }
    }
    // With nothing remembered, the record of fields still shows that an apply has nothing to do. This
    // matcher cannot see through a quantity, so it has two objects written once more.
    let before = operator.writes().await;
    let operator = operator.restart().await;
    operator.idle_after("Puppet", 16).await;
    assert_eq!((before, operator.writes().await), (16 * 3, 2));
}

#[tokio::test]
async fn our_own_writes_wake_nobody_and_a_filter_drops_what_does_not_matter() {
    let (team, operator) = start().await;
    let maps: Vec<_> = (0..30).map(|index| map(&format!("map-{index}"), json!({"a": "1"}))).collect();
    let many = puppet("many", "apply", &maps.iter().collect::<Vec<_>>());
    make(&team, &many).await;
    // A finalizer and a status besides.
    assert_eq!((operator.idle_after("Puppet", 1).await, operator.writes().await), (1, 32));

    team.patch(&maps[0], json!({"data": {"theirs": "1"}})).await;
    // Its event follows all those before it on the same watch.
    team.patch(&maps[1], json!({"data": {"a": "2"}})).await;
    team.until(&maps[1], |it| it["data"]["a"] == "1").await;
    assert_eq!((operator.idle_after("Puppet", 2).await, operator.writes().await), (2, 33));
    assert_eq!(team.found(&maps[0]).await["data"], json!({"a": "1", "theirs": "1"}));
}

#[tokio::test]
async fn drift_is_repaired_and_a_dropped_field_is_removed() {
    let (team, mut operator) = start().await;
    for method in ["apply", "update"] {
        let ports = json!([{"name": "http", "port": 80}]);
        let front = object(
            "v1",
            "Service",
            method,
            json!({"selector": {"a": "b"}, "ports": ports, "sessionAffinity": "ClientIP"}),
        )
        .label("ours", "1");
        let secret = secret(method, json!({"kept": "1", "dropped": "1"}));
        make(&team, &puppet(method, method, &[&front, &secret])).await;
        let is_sound = |it: &Value| {
            it["spec"]["ports"].as_array().unwrap().iter().map(|port| &port["port"]).eq([80])
                && it["spec"]["selector"] == json!({"a": "b"})
                && ["ours", "oarlock.dev/operator", "oarlock.dev/owner"]
                    .iter()
                    .all(|label| it["metadata"]["labels"][label].is_string())
                && it["metadata"]["ownerReferences"][0]["name"] == method
        };
        let drifts = [
            json!({"spec": {"selector": {"a": "c"}}}),
            json!({"metadata": {"labels": {"ours": null}}}),
            json!({"metadata": {"labels": null}}),
            json!({"metadata": {"ownerReferences": null}}),
            // Applying ours beside it would give two ports one name.
            json!({"spec": {"ports": [{"name": "http", "port": 81}]}}),
        ];
        for drift in drifts {
            team.patch(&front, drift).await;
            team.until(&front, is_sound).await;
        }
        team.patch(&secret, json!({"data": {"kept": "Mg=="}})).await;
        team.until(&secret, |it| it["data"]["kept"] == "MQ==").await;
        team.delete(&secret).await;
        team.found(&secret).await;
        operator = operator
            .restart_after(async {
                drop(team.patch(&front, json!({"spec": {"selector": {"a": "d"}}})).await)
            })
            .await;
        team.until(&front, is_sound).await;

        team.patch(&front, json!({"metadata": {"labels": {"theirs": "1"}}})).await;
        let plainer = object(
            "v1",
            "Service",
            method,
            json!({"selector": {"a": "b"}, "ports": [{"name": "http", "port": 82}]}),
        );
        assert_eq!(
            make(
                &team,
                &puppet(
                    method,
                    method,
                    &[&plainer, &secret.clone().with("/stringData", json!({"kept": "1"}))]
                )
            )
            .await,
            ""
        );
        let (front, secret) = (team.found(&front).await, team.found(&secret).await);
        assert_has(
            &front,
            json!({"metadata": {"labels": {"theirs": "1"}}, "spec": {"sessionAffinity": "None", "ports": [{"port": 82}]}}),
        );
        assert_eq!(
            (&front["metadata"]["labels"]["ours"], &secret["data"]),
            (&Value::Null, &json!({"kept": "MQ=="})),
            "{method}"
        );
    }
}

#[tokio::test]
async fn an_inherited_object_loses_only_its_makers_fields_and_a_copy_is_never_pruned() {
    let (team, _operator) = start().await;
    let heir = team.create(&puppet("heir", "apply", &[])).await;
    let reference = json!({"apiVersion": "example.com/v1", "kind": "Puppet", "name": "heir", "uid": heir["metadata"]["uid"], "controller": true});
    let old = map("old", json!({"kept": "1", "shared": "1", "stale": "1"}))
        .with("/metadata/ownerReferences", json!([reference]));
    let old = team.create(&old).await;
    let edit = format!(r#"patch configmap old -n {} -p {{"data":{{"users":"1"}}}}"#, team.namespace);
    oarlock_tests::kubectl(&team.cluster.stack.plane, &edit).await;
    for data in [json!({"kept": "1", "shared": "1"}), json!({"kept": "1"})] {
        assert_eq!(make(&team, &puppet("heir", "apply", &[&map("old", data.clone())])).await, "");
        assert_has(
            &team.found(&old).await["metadata"],
            json!({"uid": old["metadata"]["uid"], "managedFields": [{"manager": "puppet"}, {"manager": "kubectl-patch"}]}),
        );
        assert_eq!(team.found(&old).await["data"], data.with("/users", "1"));
    }

    let mut copy = team.found(&old).await.with("/metadata/name", "copy");
    copy["metadata"]
        .as_object_mut()
        .unwrap()
        .retain(|field, _| field != "resourceVersion" && field != "managedFields");
    let copy = team.create(&copy).await;
    // Its event follows the copy's.
    team.delete(&old).await;
    team.found(&old).await;
    make(&team, &puppet("heir", "apply", &[])).await;
    assert_eq!((team.get(&old).await, team.get(&copy).await), (None, Some(copy)));
}

#[tokio::test]
async fn a_matcher_decides_and_a_creation_is_final() {
    let (team, operator) = start().await;
    let data = |judged: &str, other: &str| json!({"judged": judged, "other": other});
    for (method, desired, stored) in [
        ("lenient", data("1", "1"), data("1", "1")),
        ("lenient", data("1", "2"), data("1", "1")),
        ("lenient", data("2", "3"), data("2", "3")),
        ("create", data("1", "1"), data("1", "1")),
        ("create", data("2", "2"), data("1", "1")),
    ] {
        make(&team, &puppet(method, method, &[&map(method, desired)])).await;
        assert_eq!(team.found(&config_map(method)).await["data"], stored, "{method}");
    }

    let reader = team.create(&object("example.com/v1", "Puppet", "reader", json!({"reads": "input"}))).await;
    let input = team.create(&secret("input", json!({"a": "1"}))).await;
    team.until(&reader, |it| it["status"]["read"]["a"] == "MQ==").await;
    team.patch(&input, json!({"stringData": {"a": "2"}})).await;
    team.until(&reader, |it| it["status"]["read"]["a"] == "Mg==").await;
    assert_eq!(calls_of_a_reconcile(&team, &operator, &reader).await, 0);
}

#[tokio::test]
async fn anothers_object_is_reported_and_left_alone_even_if_the_cache_is_late() {
    let team = Team::extended().await;
    let proxy = FaultProxy::start(&team.cluster.stack.plane).await.unwrap();
    let operator = start_with(&team, &proxy.kubeconfig_for(account(&team).await).unwrap()).await;
    let late = proxy.add(Rule::new(Fault::HoldEvents, |_, path, _| path.ends_with("/configmaps")));
    for method in ["apply", "update"] {
        let (theirs, ours) =
            (team.create(&map(method, json!({"a": "theirs"}))).await, map(method, json!({"a": "ours"})));
        let first = puppet(method, method, &[&ours]);
        assert_mentions(&make(&team, &first).await, &["ConfigMap", "not ours"]);
        assert_eq!(team.get(&theirs).await.as_ref(), Some(&theirs));
        team.delete(&theirs).await;
        team.until(&first, |it| it["status"]["error"] == "").await;

        // The cache still has the first Puppet's object, which is now another's.
        team.delete(&ours).await;
        let theirs = team.create(&map(method, json!({"a": "theirs"}))).await;
        assert_mentions(
            &make(&team, &puppet(method, method, &[&map(method, json!({"a": "changed"}))])).await,
            &["not ours"],
        );
        make(&team, &puppet(method, method, &[])).await;
        assert_eq!(team.get(&theirs).await, Some(theirs));
    }
    proxy.remove(late);

    let shared = map("shared", json!({"a": "1"}));
    make(&team, &puppet("one", "apply", &[&shared])).await;
    assert_mentions(&make(&team, &puppet("two", "apply", &[&shared])).await, &["not ours"]);
    let leaky = secret("leaky", json!({"bad key": "hunter2"})).with("/type", "kubernetes.io/tls");
    let error = make(&team, &puppet("leaky", "apply", &[&leaky])).await;
    assert_mentions(&error, &["422", "data[bad key]"]);
    assert!(!(error + &operator.replica.process.logs()).contains("hunter2"));
}

#[tokio::test]
async fn what_has_no_owner_reference_is_mapped_back_pruned_and_cleaned_up_in_reverse() {
    let (team, _operator) = start().await;
    let (other, cluster) = (team.at(&format!("{}-other", team.namespace)), team.at(""));
    team.cluster.stack.plane.create_namespace(&other.namespace).await.unwrap();
    let role = named(RBAC, "ClusterRole", &format!("made-{}", team.namespace))
        .with("/rules", json!([{"apiGroups": [""], "resources": ["services"], "verbs": ["get"]}]));
    let [far, surplus] = ["far", "surplus"]
        .map(|name| map(name, json!({"a": "1"})).with("/metadata/namespace", &*other.namespace));
    let slow = deployment("slow", 1, pod_template().script("hold", "pending"));
    let staged =
        |last: &[&Value]| puppet("staged", "apply", &[]).with("/spec/stages", json!([[role, slow], last]));

    make(&team, &staged(&[&far, &surplus])).await;
    assert_eq!(other.get(&far).await, None);
    let pod = eventually("a pod", || async { team.list("v1", "Pod").await.pop() }).await.unwrap();
    team.node().start_pod(&team.namespace, pod["metadata"]["name"].as_str().unwrap()).await.unwrap();
    let made = [other.found(&far).await, cluster.found(&role).await];
    assert!(made.iter().all(|it| it["metadata"]["ownerReferences"].is_null()));
    cluster.patch(&role, json!({"rules": []})).await;
    cluster.until(&role, |it| it["rules"] == role["rules"]).await;

    other.found(&surplus).await;
    let copy = other
        .create(&map("copy", json!({})).with("/metadata/labels", made[0]["metadata"]["labels"].clone()))
        .await;
    make(&team, &staged(&[&far])).await;
    assert_eq!(other.get(&surplus).await, None);

    other.patch(&far, json!({"metadata": {"finalizers": ["example.com/slow"]}})).await;
    team.delete(&staged(&[])).await;
    other.until(&far, |it| it["metadata"]["deletionTimestamp"].is_string()).await;
    assert!(cluster.get(&role).await.is_some() && team.get(&staged(&[])).await.is_some());
    other.patch(&far, json!({"metadata": {"finalizers": null}})).await;
    team.gone(&staged(&[])).await;
    assert_eq!((cluster.get(&role).await, other.get(&copy).await), (None, Some(copy)));
}

#[tokio::test]
async fn a_kind_may_come_later_and_other_namespaces_are_not_seen() {
    let (team, outside) = (Team::extended().await, Team::extended().await);
    let _operator = start_given(
        &team,
        &account(&team).await,
        &["--namespaces", &team.namespace, "--widgets=example.com/v1"],
    )
    .await;
    let unseen = outside.create(&puppet("unseen", "apply", &[])).await;
    let widget = object("example.com/v1", "Widget", "it", json!({"only": 1}));
    assert_mentions(&make(&team, &puppet("early", "apply", &[&widget])).await, &["does not serve Widget"]);
    team.cluster.stack.plane.stand_in_crd("example.com", "v1", "Widget", "widgets").await.unwrap();
    team.found(&widget).await;
    // With no schema, a map that has lost its one field looks like an atomic one.
    team.patch(&widget, json!({"spec": {"only": 2}})).await;
    team.until(&widget, |it| it["spec"]["only"] == 1).await;
    assert_eq!(outside.get(&unseen).await, Some(unseen));
}

#[tokio::test]
async fn more_watches_than_one_connection_carries_are_all_kept_current() {
    let team = Team::extended().await;
    // The team's is last in order, and so are its watches.
    let namespaces: String = (0..20).map(|index| format!(",empty-{index}")).collect();
    let _operator =
        start_given(&team, &account(&team).await, &["--namespaces", &(team.namespace.clone() + &namespaces)])
            .await;
    let reader = team.create(&object("example.com/v1", "Puppet", "reader", json!({"reads": "input"}))).await;
    team.create(&secret("input", json!({"a": "1"}))).await;
    team.until(&reader, |it| it["status"]["read"]["a"] == "MQ==").await;
}
