//! Two replicas of each opt-in controller, as they are installed.

use oarlock_api::{binding::MODEL, kogito::RUNTIME};
use oarlock_testbed::Signal;
use oarlock_tests::{Cluster, Managed, PodsServer, Space, Team, manifest::*};
use oarlock_xtask::{Binary, NAMESPACE, stack::http_get};
use serde_json::{Value, json};

/// Has the leader run one object and then, once it is stopped, the standby another. `make` creates one of a name,
/// and says where its Deployment will be.
async fn hand_over(team: &Team, binary: Binary, args: &[&str], make: impl AsyncFn(&str) -> (Space, Value)) {
    let (stack, args) =
        (&team.cluster.stack, [args, &["--metrics-plain-http", "--lease-duration=3600"]].concat());
    let leader = stack.start(binary, &args).await.unwrap();
    let lease = named("coordination.k8s.io/v1", "Lease", &format!("{}.oarlock.dev", binary.name()));
    team.at(NAMESPACE).until(&lease, |it| it["spec"]["holderIdentity"].is_string()).await;
    let standby = stack.start(binary, &args).await.unwrap();

    let (there, deployment) = make("first").await;
    there.found(&deployment).await;
    let metrics = http_get(standby.metrics_port, "/metrics").await.unwrap();
    let mut calls = metrics.lines().filter(|line| line.starts_with("rest_client_requests_total{")).peekable();
    assert!(calls.peek().is_some() && calls.all(|line| line.contains("\"GET\"")), "{metrics}");

    leader.process.signal(Signal::Term).unwrap();
    assert!(leader.process.wait().await.unwrap().success());
    there.delete(&deployment).await;
    there.found(&deployment).await;
    let (there, deployment) = make("second").await;
    there.found(&deployment).await;
}

#[tokio::test]
async fn a_standby_writes_nothing_until_it_takes_over() {
    let (cluster, east, pods) =
        tokio::join!(Cluster::extended(&Binary::OPT_IN, async |_| {}), Managed::start(), PodsServer::start());
    let team = Team::on(&cluster).await;
    hand_over(&team, Binary::Kogito, &[&pods.flag], async |name| {
        team.create(&custom(RUNTIME, name, json!({}))).await;
        (team.at(&team.namespace), pods_of(name))
    })
    .await;
    hand_over(&team, Binary::Gateway, &[], async |name| {
        team.create(&data_plane(name)).await;
        (team.at(&team.namespace), pods_of(&format!("dataplane-{name}")))
    })
    .await;
    east.register(&team, "east").await;
    team.create(&custom(MODEL, "app", json!({"genericComponents": [generic("one")]}))).await;
    hand_over(&team, Binary::Binding, &[], async |name| {
        team.create(&binding(name, "app", &[&format!("east/{name}/one")])).await;
        (east.at(name), pods_of("one"))
    })
    .await;
}
