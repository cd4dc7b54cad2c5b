//! What is fetched from pods.

use oarlock_testbed::eventually;
use oarlock_tests::{Page, assert_has, assert_mentions};

use super::*;

fn mounts(deployment: &Value) -> Vec<&str> {
    let mounts = container(deployment)["volumeMounts"].as_array().into_iter().flatten();
    mounts.map(|mount| mount["mountPath"].as_str().unwrap()).collect()
}

async fn roll(team: &Team, runtime: &Value) {
    team.patch(runtime, json!({"spec": {"image": format!("shop:{}", fastrand::u32(..))}})).await;
}

#[tokio::test]
async fn protobuf_files_reach_the_data_index_and_leave_with_their_runtime() {
    let (team, _operator, pods) = start().await;
    pods.serve_folder("shop", PROTOBUF, &[("orders.proto", "message Order {}")]);
    team.create(&supporting("index", "DataIndex")).await;
    let (shop, files) = (team.create(&runtime("shop", json!({}))).await, config_map("shop-protobuf-files"));
    assert_has(
        &team.found(&files).await,
        json!({"metadata": {"labels": {"kogito-protobuf": "true"}}, "data": {"orders.proto": "message Order {}"}}),
    );
    let index = team
        .until(&pods_of("index"), |it| {
            mounts(it) == ["/home/kogito/data/protobufs/shop-protobuf-files/orders.proto"]
        })
        .await;
    assert_eq!(variable(container(&index), "KOGITO_PROTOBUF_FOLDER"), "/home/kogito/data/protobufs");

    team.patch(&files, json!({"data": {"orders.proto": "defaced"}})).await;
    team.until(&files, |it| it["data"]["orders.proto"] == "message Order {}").await;
    pods.serve_folder("shop", PROTOBUF, &[("items.proto", "message Item {}")]);
    roll(&team, &shop).await;
    team.until(&index, |it| mounts(it) == ["/home/kogito/data/protobufs/shop-protobuf-files/items.proto"])
        .await;
    team.delete(&shop).await;
    team.until(&index, |it| mounts(it).is_empty()).await;
}

#[tokio::test]
async fn a_pod_that_misbehaves_is_reported_and_what_was_stored_stays() {
    let (team, _operator, pods) = start().await;
    let list = format!("{PROTOBUF}/list.json");
    pods.serve_folder("*", PROTOBUF, &[("a.proto", "good")]);
    pods.serve("*", &format!("{PROTOBUF}/huge"), Page::Text("x".repeat(1 << 20)));
    pods.serve("*", &format!("{PROTOBUF}/moved"), Page::Moved("/elsewhere"));
    let listing = |name: &str| Page::Text(json!([name]).to_string());
    let cases = [
        ("broken", Page::Status(500), "500"),
        ("silent", Page::Silence, "no answer in 5s"),
        ("html", Page::Text("<html>".into()), "not a JSON list"),
        ("huge", listing("huge"), "more than the 950000 bytes"),
        ("climbing", listing("../../secret"), "cannot be a file's name"),
        ("moved", listing("moved"), "not served"),
        ("long", Page::Text(" ".repeat(1 << 17)), "more than the 65536 bytes"),
        ("many", Page::Text(json!(vec!["a.proto"; 257]).to_string()), "more than 256 files"),
    ];
    let checks = cases.map(async |(name, page, cause)| {
        let (shop, files) =
            (team.create(&runtime(name, json!({}))).await, config_map(&format!("{name}-protobuf-files")));
        let stored = team.found(&files).await;
        pods.serve(name, &list, page);
        roll(&team, &shop).await;
        assert_mentions(&team.says(&shop, "Failed", "True ProtobufFetchFailure").await, &[cause]);
        assert_eq!(team.found(&files).await, stored);
        pods.serve(name, &list, Page::Status(404));
        team.says(&shop, "Failed", "False ProtobufFetchFailure").await;
        team.gone(&files).await;
    });
    futures::future::join_all(checks).await;
    assert!(pods.asked().iter().all(|path| !path.contains("elsewhere") && !path.contains("secret")));
}

#[tokio::test]
async fn metrics_get_a_monitor_and_dashboards_are_kept_apart() {
    let (team, _operator, pods) = start().await;
    pods.serve("*", "/q/metrics", Page::Text(String::new()));
    pods.serve_folder(
        "*",
        "/monitoring/dashboards",
        &[("operations.json", "{}"), ("Loan Rules.json", "{\"a\": 1}")],
    );
    let one = team.create(&runtime("one", json!({}))).await;
    team.create(&runtime("two", json!({"runtime": "springboot"}))).await;
    let monitor = |name| named("monitoring.coreos.com/v1", "ServiceMonitor", name);
    assert_has(
        &team.found(&monitor("one")).await,
        json!({
            "metadata": {"labels": {"name": "kogito-operator"}},
            "spec": {"selector": {"matchLabels": {"app": "one"}}, "namespaceSelector": {"matchNames": [team.namespace]}, "endpoints": [{"path": "/q/metrics", "scheme": "http"}]},
        }),
    );
    let has_dashboards =
        async |count| team.list("integreatly.org/v1alpha1", "GrafanaDashboard").await.len() == count;
    eventually("four dashboards", || has_dashboards(4)).await.unwrap();
    assert_eq!(team.get(&monitor("two")).await, None);

    pods.serve_folder("one", "/monitoring/dashboards", &[("operations.json", "{\"b\": 2}")]);
    pods.serve("one", "/own", Page::Text(String::new()));
    team.patch(&one, json!({"spec": {"monitoring": {"path": "/own"}}})).await;
    team.until(&monitor("one"), |it| it["spec"]["endpoints"][0]["path"] == "/own").await;
    team.until(&named("integreatly.org/v1alpha1", "GrafanaDashboard", "one.operations"), |it| {
        it["spec"]["json"] == "{\"b\": 2}"
    })
    .await;
    eventually("the dropped one to go", || has_dashboards(3)).await.unwrap();
}
