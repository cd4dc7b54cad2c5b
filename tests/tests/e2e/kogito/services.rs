//! Runtimes and supporting services.

use oarlock_tests::{assert_has, assert_mentions, condition};

use super::*;

fn viewer(kind: &str) -> Value {
    named(
        if kind == "ServiceAccount" { "v1" } else { "rbac.authorization.k8s.io/v1" },
        kind,
        "kogito-service-viewer",
    )
}

#[tokio::test]
async fn a_runtime_gets_its_objects_and_they_follow_its_spec() {
    let (team, operator, _pods) = start().await;
    let spec = json!({
        "runtime": "springboot",
        "enableIstio": true,
        "env": [{"name": "A", "value": "1"}, {"name": "RUNTIME_TYPE", "value": "mine"}],
        "config": {"quarkus.datasource.url": "a=b"},
        "resources": {"limits": {"cpu": 0.5}},
        "deploymentLabels": {"tier": "one"},
        "serviceLabels": {"taxes/rate": "process"},
    });
    let shop = team.create(&runtime("shop", spec)).await;
    assert_eq!(shop["spec"]["replicas"], 1);
    team.says(&shop, "Provisioning", "False RequestedReplicasEqualToAvailableReplicas").await;
    let probe = |path: &str| json!({"httpGet": {"path": format!("/actuator/health/{path}"), "port": 8080}, "timeoutSeconds": 1});
    let made = team.found(&pods_of("shop")).await;
    assert_has(
        &made,
        json!({
            "metadata": {"labels": {"app": "shop", "tier": "one"}, "annotations": {"kogito.kie.org/runtime": "true"}, "ownerReferences": [{"name": "shop", "controller": true}]},
            "spec": {"template": {"metadata": {"annotations": {"sidecar.istio.io/inject": "true"}}, "spec": {
                "serviceAccountName": "kogito-service-viewer",
                "securityContext": {"runAsNonRoot": true},
                "containers": [{
                    "name": "shop",
                    "image": "quay.io/kiegroup/shop:latest",
                    "env": [{"name": "NAMESPACE"}, {"name": "RUNTIME_TYPE", "value": "mine"}, {"name": "A", "value": "1"}],
                    "envFrom": [{"configMapRef": {"name": "shop-properties"}}],
                    "resources": {"limits": {"cpu": "500m"}},
                    "livenessProbe": probe("liveness"),
                    "startupProbe": probe("liveness"),
                    "readinessProbe": probe("readiness"),
                }],
            }}},
        }),
    );
    assert_has(
        &team.found(&service("shop")).await,
        json!({"metadata": {"labels": {"taxes/rate": "process"}}, "spec": {"ports": [{"name": "http", "port": 80, "targetPort": 8080}]}}),
    );
    assert_eq!(
        team.found(&config_map("shop-properties")).await["data"],
        json!({"quarkus.datasource.url": "a=b"})
    );
    assert_eq!(team.found(&shop).await["status"]["image"], "quay.io/kiegroup/shop:latest");

    team.patch(&shop, json!({"spec": {"config": {"quarkus.datasource.url": "c"}}})).await;
    let is_at = |it: &Value, revision: &str| {
        it["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == revision
    };
    team.until(&made, |it| is_at(it, "2")).await;
    team.patch(&shop, json!({"spec": {"env": null, "replicas": 0}})).await;
    team.says(&shop, "Deployed", "False NoPodAvailable").await;
    assert_eq!(variable(container(&team.found(&made).await), "A"), &Value::Null);

    let settled = team
        .until(&made, |it| {
            it["status"]["conditions"].to_string().contains("NewReplicaSetAvailable")
                && it["status"]["replicas"].is_null()
                && is_at(it, "3")
        })
        .await;
    team.until(&shop, |it| it["status"]["deploymentConditions"] == settled["status"]["conditions"]).await;
    let operator = operator.restart().await;
    operator.idle_after("KogitoRuntime", 1).await;
    assert_eq!(operator.writes().await, 0);
}

#[tokio::test]
async fn the_namespaces_role_only_reads_is_repaired_and_goes_with_the_last_service() {
    let (team, _operator, _pods) = start().await;
    let [one, two] =
        [team.create(&runtime("one", json!({}))).await, team.create(&supporting("two", "JobsService")).await];
    team.found(&viewer("RoleBinding")).await;
    let role = team.found(&viewer("Role")).await;
    assert_eq!(
        role["rules"],
        json!([{"apiGroups": [""], "resources": ["services", "configmaps"], "verbs": ["get", "list", "watch"]}])
    );
    team.patch(&role, json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]}]}))
        .await;
    team.until(&role, |it| it["rules"] == role["rules"]).await;
    team.delete(&one).await;
    team.gone(&pods_of("one")).await;
    assert!(team.get(&viewer("ServiceAccount")).await.is_some());
    team.delete(&two).await;
    for kind in ["RoleBinding", "Role", "ServiceAccount"] {
        team.gone(&viewer(kind)).await;
    }

    // As another operator leaves it.
    let theirs = team.create(&viewer("Role")).await;
    let three = team.create(&runtime("three", json!({}))).await;
    assert_mentions(&team.says(&three, "Deployed", DEPLOYED).await, &["Role", "used as it is"]);
    assert_eq!(
        (team.get(&theirs).await, team.get(&viewer("RoleBinding")).await),
        (Some(theirs.clone()), None)
    );
    team.delete(&theirs).await;
    team.until(&three, |it| condition(it, "Deployed")["message"] == "").await;
}

#[tokio::test]
async fn what_is_missing_blocks_the_deployment_until_it_comes() {
    let (team, _operator, _pods) = start().await;
    let spec =
        json!({"propertiesConfigMap": "own.properties", "trustStoreSecret": "trust", "infra": ["extra"]});
    let shop = team.create(&runtime("shop", spec)).await;
    assert_mentions(&team.says(&shop, "Failed", "True ReconciliationFailure").await, &["own.properties"]);
    let own = team
        .create(&config_map("own.properties").with("/data", json!({"application.properties": "a=b"})))
        .await;
    team.create(&secret("trust", json!({"keyStorePassword": "hunter2"}))).await;
    assert_mentions(&team.says(&shop, "Failed", "True TrustStoreMountFailure").await, &["cacerts"]);
    team.patch(&secret("trust", json!({})), json!({"stringData": {"cacerts": "store"}})).await;
    team.says(&shop, "Failed", "True KogitoInfraNotReadyReason").await;
    let extra = json!({
        "envs": [{"name": "FROM_INFRA", "value": "1"}],
        "infraProperties": {"a.b": "c"},
        "secretVolumeReferences": [{"name": "keys", "mountPath": "/keys", "fileMode": 256}, {"name": "absent", "optional": true}],
    });
    let extra = team.create(&infra("extra", extra)).await;
    team.says(&extra, "Configured", "False ResourceNotFound").await;
    assert_eq!(team.get(&pods_of("shop")).await, None);
    let keys = team.create(&secret("keys", json!({"one": "1"}))).await;

    team.says(&shop, "Failed", "False KogitoInfraNotReadyReason").await;
    let made = team.found(&pods_of("shop")).await;
    assert_has(
        container(&made),
        json!({
            "env": [{}, {}, {"name": "CUSTOM_TRUSTSTORE", "value": "cacerts"}, {"valueFrom": {"secretKeyRef": {"key": "keyStorePassword"}}}, {"name": "FROM_INFRA"}],
            "envFrom": [{"configMapRef": {"name": "shop-properties"}}, {"configMapRef": {"name": "extra-properties"}}],
            "volumeMounts": [
                {"mountPath": "/home/kogito/certs/custom-truststore/cacerts", "subPath": "cacerts"},
                {"mountPath": "/home/kogito/config/application.properties"},
                {"mountPath": "/keys/one", "name": "keys"},
            ],
        }),
    );
    team.patch(&keys, json!({"stringData": {"two": "2"}})).await;
    team.until(&made, |it| container(it)["volumeMounts"][3]["mountPath"] == "/keys/two").await;

    team.delete(&extra).await;
    team.says(&shop, "Failed", "True KogitoInfraNotReadyReason").await;
    assert_eq!(container(&team.found(&made).await)["envFrom"], container(&made)["envFrom"]);
    team.delete(&shop).await;
    team.gone(&made).await;
    assert_eq!(team.get(&own).await, Some(own));
}

#[tokio::test]
async fn runtimes_are_told_where_the_supporting_services_are() {
    let (team, operator, _pods) = start().await;
    let shop = team.create(&runtime("shop", json!({}))).await;
    team.says(&shop, "Deployed", DEPLOYED).await;
    let index = team.create(&supporting("index", "DataIndex")).await;
    let jobs = team.create(&supporting("jobs", "JobsService").with("/spec/replicas", 3)).await;
    let sources = |it: &Value| container(it)["envFrom"].as_array().unwrap().len();
    let told = team.until(&pods_of("shop"), |it| sources(it) == 3).await;
    assert_eq!(container(&told)["envFrom"][0]["configMapRef"]["optional"], true);
    let revision = |it: &Value| it["metadata"]["annotations"]["deployment.kubernetes.io/revision"].clone();
    let told =
        team.until(&told, |it| it["status"]["observedGeneration"] == it["metadata"]["generation"]).await;
    team.delete(&config_map("jobs-endpoint")).await;
    team.found(&config_map("jobs-endpoint")).await;
    operator.idle_after("KogitoRuntime", 1).await;
    let after =
        team.until(&told, |it| it["status"]["observedGeneration"] == it["metadata"]["generation"]).await;
    assert_eq!(revision(&after), revision(&told), "a repair rolls no pod");
    let host = format!("index.{}", team.namespace);
    assert_eq!(
        team.found(&config_map("index-endpoint")).await["data"],
        json!({"KOGITO_DATAINDEX_HTTP_URL": format!("http://{host}"), "KOGITO_DATAINDEX_WS_URL": format!("ws://{host}")})
    );
    let made = team.found(&pods_of("jobs")).await;
    assert_eq!(
        (&made["spec"]["replicas"], &container(&made)["image"]),
        (&json!(1), &json!("quay.io/kiegroup/kogito-jobs-service-ephemeral:1.44"))
    );
    team.delete(&jobs).await;
    team.until(&pods_of("shop"), |it| sources(it) == 2).await;

    assert_mentions(
        &team.refusal(&supporting("second", "DataIndex")).await,
        &["index is this namespace's DataIndex"],
    );
    assert_mentions(
        &team.refusal(&runtime("9.x", json!({"infra": ["a", "a"]}))).await,
        &["metadata.name", "named twice"],
    );
    let twin = team.create(&runtime("index", json!({}))).await;
    assert_mentions(&team.says(&twin, "Failed", "True ReconciliationFailure").await, &["not ours"]);
    assert_eq!(condition(&team.found(&index).await, "Failed"), &Value::Null);
}
