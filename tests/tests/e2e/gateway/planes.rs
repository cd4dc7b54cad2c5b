//! The objects of ControlPlanes and DataPlanes.

use oarlock_api::pod_template::merge;
use oarlock_testbed::eventually;
use oarlock_tests::{assert_has, assert_mentions};

use super::*;

#[tokio::test]
async fn a_control_plane_waits_for_its_data_plane_and_is_given_the_way_to_it() {
    let team = shared().await;
    let own = json!([{"name": "CONTROLLER_ELECTION_ID", "value": "mine"}, {"name": "CONTROLLER_PUBLISH_SERVICE", "value": "not/this"}]);
    let plane = control_plane("kong", "kong")
        .with("/spec/deployment/podTemplateSpec/spec/containers/0/env", own)
        .with("/spec/gatewayClass", "kong")
        .with("/spec/ingressClass", "public");
    let plane = team.create(&plane).await;
    assert_has(
        &plane,
        json!({"metadata": {"finalizers": oarlock_api::gateway::FINALIZERS}, "spec": {"deployment": {"replicas": 1}}}),
    );
    assert_mentions(
        &team.says(&plane, "Provisioned", "False NoDataPlane").await,
        &["\"kong\" does not exist"],
    );
    assert_eq!(team.found(&pods_of("controlplane-kong")).await["spec"]["replicas"], 0);

    let proxy = team.create(&data_plane("kong")).await;
    team.create(&data_plane("other")).await;
    team.says(&proxy, "Ready", READY).await;
    assert_mentions(
        &team.says(&plane, "Ready", READY).await,
        &["spec.gatewayClass: has no effect", "CONTROLLER_PUBLISH_SERVICE has no effect"],
    );
    let made = team.found(&pods_of("controlplane-kong")).await;
    let here = |name: &str| format!("{}/{name}", team.namespace);
    for (name, value) in [
        ("PUBLISH_SERVICE", here("dataplane-ingress-kong")),
        ("KONG_ADMIN_SVC", here("dataplane-admin-kong")),
        ("ELECTION_ID", "mine".into()),
        ("INGRESS_CLASS", "public".into()),
        ("WATCH_NAMESPACE", team.namespace.clone()),
    ] {
        assert_eq!(*variable(container(&made), &format!("CONTROLLER_{name}")), value);
    }
    // The two have one name, and must not select each other's pods.
    assert_eq!(
        team.found(&service("controlplane-webhook-kong")).await["spec"]["selector"]
            [format!("{GROUP}/managed-by")],
        "controlplane"
    );
    assert_has(
        &team.found(&service("dataplane-admin-kong")).await["spec"],
        json!({"clusterIP": "None", "publishNotReadyAddresses": true, "ports": [{"port": 8444}]}),
    );

    let stored = async |name: &str| team.found(&secret(name, json!({}))).await;
    let (client, server, other) = (
        stored("controlplane-admin-kong").await,
        stored("dataplane-admin-kong").await,
        stored("dataplane-admin-other").await,
    );
    let (as_client, as_server) =
        (format!("kong.{}", team.namespace), format!("10-0-0-1.dataplane-admin-kong.{}.svc", team.namespace));
    assert!(
        is_trusted(&client, &server, "sslclient", &as_client).await
            && is_trusted(&server, &client, "sslserver", &as_server).await
    );
    assert!(
        !is_trusted(&client, &other, "sslclient", &as_client).await
            && !is_trusted(&client, &server, "sslserver", &as_client).await
    );
    let (webhook, configuration) =
        (stored("controlplane-webhook-kong").await, made_for(&team, CLUSTER_SCOPED[2]).await.remove(0));
    assert!(
        is_trusted(
            &webhook,
            &webhook,
            "sslserver",
            &format!("controlplane-webhook-kong.{}.svc", team.namespace)
        )
        .await
    );
    assert_has(
        &configuration["webhooks"][11],
        json!({"clientConfig": {"caBundle": webhook["data"]["ca.crt"]}, "namespaceSelector": {"matchExpressions": [{"values": [team.namespace]}]}}),
    );

    team.patch(&plane, json!({"spec": without_webhook(control_plane("kong", "kong"))["spec"]})).await;
    team.gone(&webhook).await;
    team.gone(&service("controlplane-webhook-kong")).await;
    team.at("").gone(&configuration).await;

    // A CA that has only lost its labels is kept. One that is lost is replaced at both ends.
    let ca = stored("dataplane-ca-kong").await;
    team.patch(&ca, json!({"metadata": {"labels": null}})).await;
    assert_eq!(team.until(&ca, |it| it["metadata"]["labels"].is_object()).await["data"], ca["data"]);
    team.delete(&ca).await;
    let client = team.until(&client, |it| it["data"] != client["data"]).await;
    let server = team.until(&server, |it| it["data"] != server["data"]).await;
    assert!(is_trusted(&client, &server, "sslclient", &as_client).await);

    team.delete(&proxy).await;
    team.says(&plane, "Provisioned", "False NoDataPlane").await;
    team.until(&made, |it| it["spec"]["replicas"] == 0).await;
    assert_eq!(team.get(&client).await, None);
}

#[tokio::test]
async fn a_data_plane_follows_its_service_and_its_scale() {
    let team = shared().await;
    let ingress = json!({"annotations": {"a": "b"}, "ports": [{"name": "http", "port": 8080}, {"name": "http", "port": 8083, "targetPort": "proxy-ssl"}]});
    let proxy = team.create(&data_plane("kong").with("/spec/network/services/ingress", ingress)).await;
    let front = team.found(&service("dataplane-ingress-kong")).await;
    assert_has(
        &front["spec"],
        json!({"type": "LoadBalancer", "ports": [{"name": "http", "targetPort": 8000}, {"name": "http-8083", "targetPort": "proxy-ssl"}]}),
    );
    team.until(&proxy, |it| it["status"]["conditions"][0]["message"] == "The load balancer has no address")
        .await;
    team.patch_status(
        &front,
        json!({"loadBalancer": {"ingress": [{"ip": "10.1.2.3"}, {"hostname": "kong.example.com"}]}}),
    )
    .await;
    team.says(&proxy, "Ready", READY).await;
    assert_has(
        &team.found(&proxy).await["status"],
        json!({"service": "dataplane-ingress-kong", "selector": proxy["metadata"]["uid"], "readyReplicas": 1, "addresses": [
            {"type": "IPAddress", "value": "10.1.2.3", "sourceType": "PrivateLoadBalancer"},
            {"type": "Hostname", "sourceType": "PublicLoadBalancer"},
            {"value": front["spec"]["clusterIP"], "sourceType": "PrivateIP"},
        ]}),
    );

    team.patch(
        &proxy,
        json!({"spec": {"network": {"services": {"ingress": {"type": "ClusterIP", "annotations": null}}}}}),
    )
    .await;
    team.until(&front, |it| {
        it["spec"]["type"] == "ClusterIP" && it["metadata"]["annotations"]["a"].is_null()
    })
    .await;
    team.patch(&proxy, json!({"spec": {"network": {"services": {"ingress": {"name": "front"}}}}})).await;
    team.gone(&front).await;
    oarlock_tests::kubectl(
        &team.cluster.stack.plane,
        &format!("scale kodp kong -n {} --replicas=0", team.namespace),
    )
    .await;
    team.until(&proxy, |it| it["status"]["replicas"] == 0 && it["status"]["service"] == "front").await;
    team.says(&proxy, "Ready", "False WaitingToBecomeReady").await;
}

#[tokio::test]
async fn a_change_that_cannot_be_made_is_reported_and_traffic_keeps_its_way() {
    let team = shared().await;
    let ingress = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30099}]});
    let proxy = team.create(&data_plane("kong").with("/spec/network/services/ingress", ingress)).await;
    team.says(&proxy, "Ready", READY).await;
    let renamed = |name: &str| json!({"spec": {"network": {"services": {"ingress": {"name": name}}}}});
    team.create(&service("taken")).await;
    team.patch(&proxy, renamed("taken")).await;
    assert_mentions(&team.says(&proxy, "Ready", "False ReconciliationFailed").await, &["taken", "not ours"]);
    assert_eq!(team.found(&proxy).await["status"]["service"], "dataplane-ingress-kong");
    assert!(team.get(&service("dataplane-ingress-kong")).await.is_some());
    team.patch(&proxy, renamed("free")).await;
    assert_eq!(team.found(&service("free")).await["spec"]["ports"][0]["nodePort"], 30099);

    team.patch(
        &proxy,
        json!({"spec": {"deployment": {"podTemplateSpec": {"spec": {"priorityClassName": "nope"}}}}}),
    )
    .await;
    team.until(&proxy, |it| {
        it["status"]["conditions"][0]["message"].to_string().contains("no PriorityClass with name nope")
    })
    .await;
    team.says(&proxy, "Ready", "False WaitingToBecomeReady").await;
}

#[tokio::test]
async fn deleting_a_control_plane_removes_what_has_no_owner_even_if_it_is_forced() {
    let (team, twin) = (shared().await, shared().await);
    let counts = async |space: &Space| {
        futures::future::join_all(CLUSTER_SCOPED.map(async |kind| made_for(space, kind).await.len())).await
    };
    for space in [&team, &twin] {
        space.says(&space.create(&control_plane("kong", "")).await, "Provisioned", "False NoDataPlane").await;
        assert_eq!(counts(space).await, [1, 1, 1]);
    }
    let (plane, cluster) = (control_plane("kong", ""), team.at(""));
    let (role, binding) = (
        made_for(&team, CLUSTER_SCOPED[0]).await.remove(0),
        made_for(&team, CLUSTER_SCOPED[1]).await.remove(0),
    );
    cluster.patch(&role, json!({"rules": []})).await;
    cluster.until(&role, |it| it["rules"] == role["rules"]).await;

    cluster.patch(&binding, json!({"metadata": {"finalizers": ["example.com/slow"]}})).await;
    team.delete(&plane).await;
    team.until(&plane, |it| it["metadata"]["finalizers"].as_array().unwrap().len() == 2).await;
    assert_eq!(counts(&team).await, [1, 1, 0]);
    cluster.patch(&binding, json!({"metadata": {"finalizers": null}})).await;
    team.gone(&plane).await;
    assert_eq!((counts(&team).await, counts(&twin).await), (vec![0; 3], vec![1; 3]));

    let binding = made_for(&twin, CLUSTER_SCOPED[1]).await.remove(0);
    cluster.patch(&binding, json!({"metadata": {"finalizers": ["example.com/slow"]}})).await;
    twin.delete(&plane).await;
    twin.until(&plane, |it| it["metadata"]["finalizers"].as_array().unwrap().len() == 2).await;
    twin.patch(&plane, json!({"metadata": {"finalizers": null}})).await;
    eventually("the ClusterRole to go", || async { counts(&twin).await == [0, 1, 0] }).await.unwrap();
}

#[tokio::test]
async fn templates_are_merged_as_kubectl_merges_them() {
    let team = Team::extended().await;
    let variables = |names: &str| {
        names.chars().map(|name| json!({"name": name.to_string(), "value": names})).collect::<Value>()
    };
    let main = |fields: Value| json!({"containers": [fields.with("/name", "main")]});
    let base = main(json!({
        "args": ["a", "b"],
        "env": variables("abcde"),
        "ports": [{"containerPort": 1, "name": "one"}, {"containerPort": 2}],
        "readinessProbe": {"httpGet": {"path": "/", "port": 1}, "periodSeconds": 9},
        "resources": {"limits": {"cpu": "1", "memory": "1Gi"}},
        "volumeMounts": [{"name": "a", "mountPath": "/a"}],
    }))
    .with("/volumes", json!([{"name": "a", "secret": {"secretName": "a"}}]));
    let mut patches = vec![
        json!({"containers": [{"name": "side", "image": "i"}, {"name": "main", "image": "j"}], "tolerations": [{"operator": "Exists"}]}),
        json!({"volumes": [{"name": "a"}, {"name": "b", "emptyDir": {}}], "initContainers": [{"name": "first"}]}),
        main(json!({"args": ["c"], "readinessProbe": {"periodSeconds": 1, "httpGet": {"path": "/ready"}}})),
        main(
            json!({"readinessProbe": null, "resources": {"limits": {"cpu": null}, "requests": {"cpu": "2"}}}),
        ),
        main(
            json!({"ports": [{"containerPort": 2, "name": "two"}], "volumeMounts": [{"name": "a", "mountPath": "/b"}]}),
        ),
        main(
            json!({"env": [{"name": "b", "$patch": "delete"}], "resources": {"$patch": "replace", "requests": {"cpu": "2"}}}),
        ),
        main(json!({"env": [{"$patch": "replace"}, {"name": "z"}]})),
    ];
    patches.extend(
        ["x", "c", "xc", "cx", "db", "exa", "ybxd"].map(|names| main(json!({"env": variables(names)}))),
    );
    for patch in patches {
        let (pod, patch) = (object("v1", "Pod", "it", base.clone()), json!({"spec": patch}));
        let merged = team
            .kubectl(&["patch", "--local", "-o=json", "-p", &patch.to_string()], &pod)
            .await
            .success()
            .unwrap();
        assert_eq!(
            merge(pod, &patch)["spec"],
            serde_json::from_str::<Value>(&merged).unwrap()["spec"],
            "{patch}"
        );
    }
}
