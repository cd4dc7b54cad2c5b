//! Time passing, being killed, and many planes.

use futures::future::join_all;
use oarlock_testbed::eventually;

use super::*;

#[tokio::test]
async fn certificates_renew_by_themselves_and_roll_the_pods() {
    let (team, _operator) = own(&["--certificate-lifetime=9s"]).await;
    team.create(&data_plane("kong").with("/spec/deployment/replicas", 0)).await;
    let plane = team.create(&control_plane("kong", "kong").with("/spec/deployment/replicas", 0)).await;
    team.says(&plane, "Provisioned", "False PodsNotReady").await;
    let ca = team.found(&secret("dataplane-ca-kong", json!({}))).await;
    let renewed = async |name: &str, pods: &str| {
        let (pods, first) = (team.found(&pods_of(pods)).await, team.found(&secret(name, json!({}))).await);
        let next = team.until(&first, |it| it["data"]["tls.crt"] != first["data"]["tls.crt"]).await;
        team.until(&pods, |it| it["spec"]["template"] != pods["spec"]["template"]).await;
        assert_eq!(next["data"]["ca.crt"], first["data"]["ca.crt"]);
    };
    tokio::join!(
        renewed("dataplane-admin-kong", "dataplane-kong"),
        renewed("controlplane-admin-kong", "controlplane-kong"),
        renewed("controlplane-webhook-kong", "controlplane-kong"),
    );
    assert_eq!(team.found(&ca).await, ca);
}

#[tokio::test]
async fn it_survives_being_killed_and_an_event_wakes_only_whom_it_concerns() {
    const PLANES: usize = 12;
    let (team, mut operator) = own(&[]).await;
    let mut random = fastrand::Rng::with_seed(1);
    let names = Vec::from_iter((0..PLANES).map(|index| format!("kong-{index}")));
    let planes = Vec::from_iter(names.iter().map(|name| control_plane(name, name)));
    let proxies = Vec::from_iter(names.iter().map(|name| data_plane(name)));
    operator = operator
        .restart_after(async {
            drop(join_all(planes.iter().chain(&proxies).map(|it| team.create(it))).await)
        })
        .await;
    operator = operator.kill_often(&mut random, 150).await;
    for plane in planes.iter().chain(&proxies) {
        team.says(plane, "Ready", READY).await;
    }
    for name in &names {
        let [client, server] =
            ["controlplane", "dataplane"].map(|kind| secret(&format!("{kind}-admin-{name}"), json!({})));
        assert!(
            is_trusted(
                &team.found(&client).await,
                &team.found(&server).await,
                "sslclient",
                &format!("{name}.{}", team.namespace)
            )
            .await
        );
    }
    assert_eq!(
        (team.list("v1", "Secret").await.len(), team.list("v1", "Service").await.len()),
        (4 * PLANES, 3 * PLANES)
    );

    // Once Kubernetes has had its last word on each Deployment, nothing else causes an event.
    let is_settled = |it: &Value| it["status"]["conditions"].to_string().contains("NewReplicaSetAvailable");
    eventually("the rollouts", || async { team.list("apps/v1", "Deployment").await.iter().all(is_settled) })
        .await
        .unwrap();
    operator = operator.restart().await;
    let mut done = operator.idle_after("ControlPlane", PLANES as u64).await;
    assert_eq!(operator.writes().await, 0);
    let calls = operator.calls().await;
    let mut touched = vec![
        (team.at(&team.namespace), proxies[3].clone()),
        (team.at(&team.namespace), service("controlplane-webhook-kong-3")),
    ];
    for kind in CLUSTER_SCOPED {
        touched.push((team.at(""), made_for(&team, kind).await.remove(0)));
    }
    touched.push((team.at(&team.namespace), secret("dataplane-ca-kong-3", json!({}))));
    for (space, object) in touched {
        space.patch(&object, json!({"metadata": {"labels": {"touched": "yes"}}})).await;
        done += 1;
        assert_eq!(operator.idle_after("ControlPlane", done).await, done, "{object}");
    }
    team.patch(&pods_of("dataplane-kong-3"), json!({"metadata": {"labels": {"touched": "yes"}}})).await;
    assert_eq!(
        (operator.idle_after("ControlPlane", done + 1).await, operator.calls().await),
        (done + 1, calls)
    );

    operator =
        operator.restart_after(async { drop(join_all(planes.iter().map(|it| team.delete(it))).await) }).await;
    let _operator = operator.kill_often(&mut random, 150).await;
    join_all(planes.iter().map(|plane| team.gone(plane))).await;
    assert!(join_all(CLUSTER_SCOPED.map(|kind| made_for(&team, kind))).await.concat().is_empty());
}

#[tokio::test]
async fn a_template_that_is_refused_holds_no_certificate_back() {
    let team = shared().await;
    let changed = |more: Value| {
        let container =
            oarlock_api::pod_template::merge(json!({"name": "proxy", "image": "kong:3.9"}), &more);
        json!({"spec": plane_spec(container)})
    };
    let proxy = data_plane("kong").with(
        "/spec/deployment/podTemplateSpec/spec/containers/0/env",
        json!([{"name": "KONG_DATABASE", "value": ""}]),
    );
    let proxy = team.create(&proxy).await;
    team.says(&proxy, "Ready", READY).await;
    let first = team.found(&pods_of("dataplane-kong")).await;
    assert_eq!(variable(container(&first), "KONG_DATABASE"), "off");

    let mistyped = team.try_patch(&proxy, changed(json!({"imagePullPolcy": "Always"}))).await;
    oarlock_tests::assert_mentions(&mistyped.unwrap_err().to_string(), &["imagePullPolcy: unknown field"]);
    team.patch(&proxy, changed(json!({"resources": {"requests": {"memory": "2Gi"}}}))).await;
    team.says(&proxy, "Ready", "False ReconciliationFailed").await;
    team.delete(&secret("dataplane-ca-kong", json!({}))).await;
    let marks = |it: &Value| it["spec"]["template"]["metadata"].clone();
    let rolled = team.until(&first, |it| marks(it) != marks(&first)).await;
    assert_eq!(container(&rolled), container(&first));

    team.patch(&proxy, changed(json!({"resources": {"requests": {"memory": "30Mi"}}}))).await;
    team.says(&proxy, "Ready", READY).await;
    assert_eq!(container(&team.found(&first).await)["resources"]["requests"]["memory"], "30Mi");
}

#[tokio::test]
async fn an_unknown_field_passes_only_if_the_request_asks_for_that() {
    let team = shared().await;
    let mistyped = data_plane("kong")
        .with("/spec/deployment/podTemplateSpec/spec/containers/0/imagePullPolcy", "Always");
    for (validate, passes, is_named) in
        [("strict", false, true), ("warn", true, true), ("ignore", true, false)]
    {
        let flag = format!("--validate={validate}");
        let output = team.kubectl(&["create", "--dry-run=server", &flag], &mistyped).await;
        let names_it = output.stderr.contains("imagePullPolcy: unknown field");
        assert_eq!((output.success().is_ok(), names_it), (passes, is_named), "{validate}");
    }
}
