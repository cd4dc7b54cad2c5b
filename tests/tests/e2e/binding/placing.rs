//! What is made where, and what is removed.

use oarlock_tests::{assert_has, assert_mentions};

use super::*;

fn shop() -> Value {
    let rest = |target: &str| json!({"target": target, "environmentVariableForHost": format!("{target}_HOST"), "environmentVariableForPort": format!("{target}_PORT")});
    let key = json!([{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "key", "key": "key"}}}]);
    let front = (generic("front")
        .with("/connections", json!([{"rest": [rest("stock"), rest("back"), rest("books")]}])))
    .with("/deployment/initContainers", json!([{"name": "first", "image": "app:1", "env": key}]))
    .with("/metrics/endpoint", "/stats");
    let books = json!({"name": "books", "domainCRValues": {"clusters": [{"clusterName": "Cluster_1"}]}});
    let stock =
        json!({"name": "stock", "image": "stock:1", "port": 80, "imagePullSecrets": [{"name": "pull"}]});
    custom(
        MODEL,
        "shop",
        json!({"genericComponents": [front, generic("back")], "helidonApplications": [stock], "weblogicDomains": [books]}),
    )
}

#[tokio::test]
async fn components_are_placed_repaired_moved_and_removed_across_clusters() {
    let _turn = turn().await;
    let ((team, operator), east, west) =
        tokio::join!(start(&INSTALLATION), Managed::start(), Managed::start());
    let clusters = [east.register(&team, "east").await, west.register(&team, "west").await];
    // One of the same name elsewhere is not the binding's to have.
    team.at("default").create(&secret("key", json!({"key": "another's"}))).await;
    assert_mentions(&team.refusal(&shop()).await, &["no Secret \"key\"", "no Secret \"pull\""]);
    for (name, texts) in [
        ("key", json!({"key": "1"})),
        ("pull", json!({})),
        ("verrazzano", json!({"password": "hunter2", "other": "1"})),
    ] {
        team.create(&secret(name, texts)).await;
    }
    let model = team.create(&shop()).await;
    let existing = west.create(&namespace("existing")).await;
    let places = ["east/shop/front", "east/shop/stock", "east/books/books", "west/existing/back"];
    let shop = team
        .create(
            &binding("shop", "shop", &places)
                .with("/spec/helidonBindings", json!([{"name": "stock", "replicas": 2}])),
        )
        .await;
    team.says(&shop, "Ready", READY).await;
    assert_mentions(
        &states(&team, &shop, "east Ready, west Ready").await["notRun"].to_string(),
        &["WebLogic domain books is not run", "from front to back on west", "Fluentd"],
    );

    let (there, monitoring, system) = (east.at("shop"), east.at("monitoring"), east.at("verrazzano-system"));
    let front = there.found(&pods_of("front")).await;
    assert_has(
        &front["metadata"],
        json!({"labels": {"verrazzano.binding": "shop", "verrazzano.cluster": "east"}, "annotations": {"prometheus.io/port": "9000", "prometheus.io/path": "/stats"}}),
    );
    for (name, value) in [
        ("stock_HOST", "stock.shop.svc.cluster.local"),
        ("stock_PORT", "80"),
        ("back_HOST", "back.existing.global"),
        ("back_PORT", "9000"),
        ("books_HOST", "books-cluster-cluster-1.books.svc.cluster.local"),
    ] {
        assert_eq!(
            [container(&front), &front["spec"]["template"]["spec"]["initContainers"][0]]
                .map(|it| variable(it, name)),
            [value; 2]
        );
    }
    assert_eq!(there.found(&pods_of("stock")).await["spec"]["replicas"], 2);
    assert_has(
        &there.found(&service("stock")).await["spec"],
        json!({"ports": [{"port": 80, "targetPort": 8080}]}),
    );
    assert_eq!(east.found(&namespace("shop")).await["metadata"]["labels"]["istio-injection"], "enabled");
    assert_eq!(west.get(&existing).await.as_ref(), Some(&existing));
    for cluster in &clusters {
        team.says(cluster, "Ready", READY).await;
    }
    system.found(&pods_of("verrazzano-wko-operator")).await;
    assert_eq!(west.at("verrazzano-system").list("apps/v1", "Deployment").await, Vec::<Value>::new());
    let pusher = monitoring.found(&pods_of("prom-pusher-shop")).await;
    assert!(
        !pusher.to_string().contains("hunter2")
            && monitoring.get(&pods_of("prom-pusher-system")).await.is_some()
    );
    assert_eq!(
        ["PUSHGATEWAY_URL", "PULL_URL_prometheus_pusher"].map(|name| variable(container(&pusher), name)),
        [
            "http://vmi-shop-prometheus-gw.verrazzano-system.svc.cluster.local:9091",
            "http://prometheus.istio-system.svc.cluster.local:9090/federate?match%5B%5D=%7Bjob%3D%7E%22shop%28%5F%2E%2A%29%3F%22%7D"
        ]
    );
    assert_eq!(
        monitoring.found(&secret("prom-pusher-shop", json!({}))).await["data"],
        json!({"password": "aHVudGVyMg=="})
    );

    // Drift on either side is followed from its event.
    there.patch(&front, json!({"spec": {"replicas": 5}})).await;
    there.until(&front, |it| it["spec"]["replicas"] == 1).await;
    there.delete(&service("front")).await;
    there.found(&service("front")).await;
    system.delete(&pods_of("verrazzano-wko-operator")).await;
    system.found(&pods_of("verrazzano-wko-operator")).await;
    team.patch(&secret("key", json!({})), json!({"stringData": {"key": "2"}})).await;
    there.until(&secret("key", json!({})), |it| secret_text(it, "key") == "2").await;
    there.patch(&service("front"), json!({"metadata": {"labels": null}})).await;
    there.until(&service("front"), |it| it["metadata"]["labels"]["verrazzano.binding"] == "shop").await;
    team.delete(&secret("pull", json!({}))).await;
    assert_mentions(&team.says(&shop, "Ready", "False Failed").await, &["no Secret \"pull\""]);
    there.delete(&service("front")).await;
    there.found(&service("front")).await;
    let corrected = team
        .create(
            &secret("pull", json!({".dockerconfigjson": "{}"}))
                .with("/type", "kubernetes.io/dockerconfigjson"),
        )
        .await;
    there.until(&corrected, |it| it["type"] == corrected["type"]).await;

    // A model that no longer fits changes nothing.
    let micro_operator = system.found(&pods_of("verrazzano-wko-operator")).await;
    let renamed = model["spec"]
        .clone()
        .with("/weblogicDomains/0/name", "tomes")
        .with("/genericComponents/0/connections", Value::Null);
    team.patch(&model, json!({"spec": renamed})).await;
    assert_mentions(&team.says(&shop, "Ready", "False InvalidSpec").await, &["no component \"books\""]);
    states(&team, &shop, "east Pending, west Pending").await;
    operator.idle_after("VerrazzanoPlacement", 1).await;
    assert_eq!(
        system.get(&micro_operator).await.unwrap()["metadata"]["uid"],
        micro_operator["metadata"]["uid"]
    );
    team.patch(&model, json!({"spec": model["spec"].clone().with("/genericComponents/1/deployment/priorityClassName", "nope")})).await;
    team.until(&shop, |it| {
        it["status"]["clusters"][1]["message"].to_string().contains("no PriorityClass with name nope")
    })
    .await;
    let scaled = model["spec"]["genericComponents"].clone().with("/1/replicas", 0);
    team.patch(&model, json!({"spec": {"genericComponents": scaled}})).await;
    west.at("existing").until(&pods_of("back"), |it| it["spec"]["replicas"] == 0).await;

    assert_mentions(
        &team.refusal(&binding("rival", "shop", &["east/shop/back", "north/a/front"])).await,
        &["the binding shop has the namespace shop on east", "Cluster \"north\""],
    );
    assert_mentions(&team.kubectl(&["delete"], &model).await.stderr, &["the binding shop uses this model"]);

    // A namespace that we made goes, unless someone has put something of their own in it.
    let lodger = there.create(&config_map("theirs")).await;
    team.patch(&shop, json!({"spec": {"placement": placement(&["west/moved/front", "west/moved/stock", "west/existing/back"])}})).await;
    states(&team, &shop, "west Ready").await;
    assert_mentions(&team.event("shop", "NamespaceKept").await, &["east", "ConfigMap theirs"]);
    assert_eq!(
        (east.get(&namespace("books")).await, there.get(&lodger).await, monitoring.get(&pusher).await),
        (None, Some(lodger), None)
    );
    assert_eq!(
        [
            there.list("apps/v1", "Deployment").await,
            there.list("v1", "Service").await,
            there.list("v1", "Secret").await
        ]
        .concat()
        .len(),
        0
    );
    system.gone(&pods_of("verrazzano-wko-operator")).await;

    // All at once and the kubeconfig first, as the deletion of their namespace may have it.
    for object in [&secret("west", json!({})), &clusters[1], &shop, &model] {
        team.delete(object).await;
    }
    team.gone(&shop).await;
    team.gone(&clusters[1]).await;
    assert_eq!((west.get(&namespace("moved")).await, west.get(&existing).await), (None, Some(existing)));
    assert_eq!(west.list("apps/v1", "Deployment").await, Vec::<Value>::new());
    assert!(!operator.replica.process.logs().contains("hunter2"));
}

#[tokio::test]
async fn what_is_anothers_is_neither_changed_nor_deleted_nor_lent() {
    let _turn = turn().await;
    let ((team, _operator), east) = tokio::join!(start(&["--helidon-image=helidon:1"]), Managed::start());
    east.register(&team, "east").await;
    east.create(&namespace("taken")).await;
    let theirs = east.at("taken").create(&deployment("app", 0, pod_template())).await;
    let model = custom(
        MODEL,
        "app",
        json!({"genericComponents": [generic("app")], "helidonApplications": [{"name": "stock", "image": "stock:1"}]}),
    );
    team.create(&model).await;
    let app = team.create(&binding("app", "app", &["east/taken/app", "east/taken/stock"])).await;
    assert_mentions(
        &team.says(&app, "Ready", "False Failed").await,
        &["east: Deployment taken/app", "not ours"],
    );
    assert_mentions(
        &team.found(&app).await["status"]["notRun"].to_string(),
        &["Helidon application stock is not run"],
    );
    east.at("verrazzano-system").found(&pods_of("verrazzano-helidon-app-operator")).await;
    team.delete(&app).await;
    team.gone(&app).await;
    assert_eq!(east.at("taken").found(&theirs).await["spec"], theirs["spec"]);

    // A binding of another team, through its own registration of the same cluster.
    let rivals = Team::on(&team.cluster).await;
    east.register(&rivals, "east").await;
    rivals.create(&model).await;
    team.says(&team.create(&binding("app", "app", &["east/mine/app"])).await, "Ready", READY).await;
    assert_mentions(
        &rivals
            .says(&rivals.create(&binding("app", "app", &["east/mine/app"])).await, "Ready", "False Failed")
            .await,
        &["Namespace mine"],
    );

    let leaking = model
        .with("/metadata/name", "leak")
        .with("/spec/genericComponents/0/deployment/imagePullSecrets", json!([{"name": "east"}]));
    assert_mentions(
        &team.user_with(&["oarlock-binding-editor"]).await.refusal(&leaking).await,
        &["may not get secrets named east"],
    );
    let editor = team.user_with(&["oarlock-binding-editor"]).await;
    assert_mentions(
        &editor.refusal(&binding("theirs", "app", &["east/taken/app"])).await,
        &["kubeconfigs", "may not get secrets named east"],
    );

    // A binding of someone else's model would bring its Secrets within reach.
    let role = "create clusterrole east-reader --verb=get --resource=secrets --resource-name=east";
    oarlock_tests::kubectl(&team.cluster.stack.plane, role).await;
    let tenant = team.user_with(&["oarlock-binding-editor", "east-reader"]).await;
    team.create(&secret("db", json!({}))).await;
    team.create(&leaking.with("/spec/genericComponents/0/deployment/imagePullSecrets/0/name", "db")).await;
    assert_mentions(
        &tenant.refusal(&binding("theirs", "leak", &["east/theirs/app"])).await,
        &["may not get secrets named db"],
    );
    tenant.create(&binding("theirs", "leak", &["east/theirs/stock"])).await;
}

#[tokio::test]
async fn flags_shape_the_pushers_and_micro_operators() {
    let _turn = turn().await;
    let flags =
        [&INSTALLATION[..], &["--use-system-vmi", "--pull-secrets=pull", "--weblogic-memory=1Gi"]].concat();
    let ((team, _operator), east) = tokio::join!(start(&flags), Managed::start());
    east.register(&team, "east").await;
    team.create(&secret("verrazzano", json!({"password": "hunter2"}))).await;
    let pull = team.create(&secret("pull", json!({"key": "1"}))).await;
    team.create(&custom(MODEL, "shop", json!({"weblogicDomains": [{"name": "books"}]}))).await;
    team.create(&binding("shop", "shop", &["east/books/books"])).await;

    let (pusher, system) =
        (east.at("monitoring").found(&pods_of("prom-pusher-shop")).await, east.at("verrazzano-system"));
    assert_mentions(
        &variable(container(&pusher), "PUSHGATEWAY_URL").to_string(),
        &["//vmi-system-prometheus-gw."],
    );
    let micro_operator = system.found(&pods_of("verrazzano-wko-operator")).await;
    assert_has(
        container(&micro_operator),
        json!({"image": "wls:1", "resources": {"requests": {"memory": "1Gi"}}}),
    );
    let account = system.found(&named("v1", "ServiceAccount", "verrazzano-system")).await;
    assert_eq!(account["imagePullSecrets"], json!([{"name": "pull"}]));
    assert_eq!(system.found(&pull).await["data"], pull["data"]);
}
