//! Clusters that are down or slow, and a controller that is killed.

use futures::future::join_all;
use oarlock_testbed::{Fault, FaultProxy, Rule, eventually};
use oarlock_tests::{assert_mentions, inline_kubeconfig};

use super::*;

fn model() -> Value {
    custom(MODEL, "app", json!({"genericComponents": [generic("one"), generic("two"), generic("three")]}))
}

#[tokio::test]
async fn a_cluster_that_is_down_or_slow_delays_no_other_and_catches_up() {
    // More than one cluster's workers.
    const BINDINGS: usize = 10;
    let _turn = turn().await;
    let ((team, _operator), east, west) = tokio::join!(start(&[]), Managed::start(), Managed::start());
    let proxy = FaultProxy::start(&west.plane).await.unwrap();
    let through_proxy =
        inline_kubeconfig(&west.plane, &proxy.kubeconfig_for(west.kubeconfig().await).unwrap()).await;
    for cluster in [east.register(&team, "east").await, register(&team, "west", &through_proxy).await] {
        team.says(&cluster, "Ready", READY).await;
    }
    team.create(&model()).await;

    let hang = proxy.add(Rule::new(Fault::Hang, |method, _, _| method != "GET"));
    let bindings = Vec::from_iter((0..BINDINGS).map(|it| {
        binding(&format!("app-{it}"), "app", &[&format!("west/app-{it}/one"), &format!("east/app-{it}/two")])
    }));
    join_all(bindings.iter().map(|it| team.create(it))).await;
    join_all(bindings.iter().map(|it| states(&team, it, "east Ready, west Pending"))).await;
    assert!(proxy.hits(hang) >= 8);

    // A new kubeconfig leads around the proxy, and does not wait for the calls that hang there.
    let direct = inline_kubeconfig(&west.plane, &west.kubeconfig().await).await;
    team.patch(&secret("west", json!({})), json!({"stringData": {"kubeconfig": direct}})).await;
    join_all(bindings.iter().map(|it| states(&team, it, "east Ready, west Ready"))).await;

    west.plane.stop_api_server();
    team.says(&custom(CLUSTER, "west", json!({})), "Ready", "False Unreachable").await;
    team.patch(
        &bindings[0],
        json!({"spec": {"placement": placement(&["west/app-0/three", "east/app-0/one"])}}),
    )
    .await;
    team.delete(&bindings[1]).await;
    east.at("app-0").found(&pods_of("one")).await;
    states(&team, &bindings[0], "east Ready, west Unreachable").await;
    states(&team, &bindings[1], "west Unreachable").await;

    west.plane.start_api_server().await.unwrap();
    // Its own controllers would take a while to find it again.
    west.plane.restart_controller_manager().unwrap();
    team.says(&bindings[0], "Ready", READY).await;
    team.gone(&bindings[1]).await;
    assert_eq!(
        (west.at("app-0").get(&pods_of("one")).await, west.get(&namespace("app-1")).await),
        (None, None)
    );

    // One that never returns is given up by deleting it.
    west.plane.stop_api_server();
    team.delete(&bindings[2]).await;
    team.delete(&custom(CLUSTER, "west", json!({}))).await;
    team.gone(&bindings[2]).await;
    team.event("west", "LeftBehind").await;

    // If it does after all, the manual's step lets it be added again.
    west.plane.start_api_server().await.unwrap();
    let kinds = "clusterrole,clusterrolebinding,role,rolebinding,serviceaccount,secret,deployment";
    let system = "oarlock.dev/operator=controller-binding,!verrazzano.binding";
    oarlock_tests::kubectl(&west.plane, &format!("delete -A {kinds} -l {system}")).await;
    let again = team.create(&custom(CLUSTER, "west", json!({"kubeconfigSecret": "west"}))).await;
    team.says(&again, "Ready", READY).await;
    states(&team, &bindings[3], "east Ready, west Ready").await;
}

#[tokio::test]
async fn a_namespace_is_deleted_only_once_every_api_has_said_what_it_holds() {
    let _turn = turn().await;
    let ((team, _operator), east) = tokio::join!(start(&[]), Managed::start());
    east.register(&team, "east").await;
    team.create(&model()).await;
    let app = team.create(&binding("app", "app", &["east/app/one"])).await;
    team.says(&app, "Ready", READY).await;

    // Its Service does not exist, so nothing is dialled.
    let spec = json!({"group": "down.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "service": {"namespace": "default", "name": "none"}});
    let api =
        east.create(&object("apiregistration.k8s.io/v1", "APIService", "v1.down.example.com", spec)).await;
    let is_listed = || async {
        east.client.list_api_groups().await.unwrap().groups.iter().any(|it| it.name == "down.example.com")
    };
    eventually("the API to be listed", is_listed).await.unwrap();
    team.delete(&app).await;
    assert_mentions(
        &states(&team, &app, "east Failed").await.to_string(),
        &["Namespace app", "down.example.com/v1"],
    );
    let kept = east.found(&namespace("app")).await["metadata"].take();
    assert!(kept["deletionTimestamp"].is_null() && kept["labels"]["oarlock.dev/owner"].is_string(), "{kept}");

    east.delete(&api).await;
    team.gone(&app).await;
    assert_eq!(east.get(&namespace("app")).await, None);
}

#[tokio::test]
async fn it_survives_being_killed_and_a_restart_writes_nothing() {
    const BINDINGS: usize = 8;
    let _turn = turn().await;
    let ((team, mut operator), east, west) = tokio::join!(start(&[]), Managed::start(), Managed::start());
    let clusters = [east.register(&team, "east").await, west.register(&team, "west").await];
    team.create(&model()).await;
    let mut random = fastrand::Rng::with_seed(1);
    let on = |cluster: &str| {
        Vec::from_iter(
            (0..BINDINGS)
                .map(|it| binding(&format!("app-{it}"), "app", &[&format!("{cluster}/app-{it}/one")])),
        )
    };
    let counts = async |cluster: &Managed| {
        let namespaces = cluster
            .list("v1", "Namespace")
            .await
            .into_iter()
            .filter(|it| it["metadata"]["labels"]["verrazzano.binding"].is_string());
        (namespaces.count(), cluster.list("apps/v1", "Deployment").await.len())
    };

    // Moved before it is known how far the first placement got.
    let (before, after) = (on("east"), on("west"));
    operator = tokio::join!(
        operator.kill_often(&mut random, 400),
        join_all(before.iter().map(|it| team.create(it)))
    )
    .0;
    operator = tokio::join!(
        operator.kill_often(&mut random, 400),
        join_all(after.iter().map(|it| team.patch(it, json!({"spec": it["spec"]}))))
    )
    .0;
    join_all(after.iter().map(|it| states(&team, it, "west Ready"))).await;
    assert_eq!((counts(&east).await, counts(&west).await), ((0, 0), (BINDINGS, BINDINGS)));

    join_all(clusters.iter().map(|it| team.says(it, "Ready", READY))).await;
    operator = operator.restart().await;
    west.at("app-0").delete(&service("one")).await;
    east.at("logging").delete(&named("v1", "ServiceAccount", "verrazzano-system")).await;
    let has_repaired = || async { operator.writes().await >= 2 };
    eventually("both repairs", has_repaired).await.unwrap();
    operator.idle_after("VerrazzanoPlacement", BINDINGS as u64).await;
    assert_eq!(operator.writes().await, 2);

    let _operator =
        tokio::join!(operator.kill_often(&mut random, 400), join_all(after.iter().map(|it| team.delete(it))))
            .0;
    join_all(after.iter().map(|it| team.gone(it))).await;
    assert_eq!(counts(&west).await, (0, 0));
}
