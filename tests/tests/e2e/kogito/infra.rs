//! Looking brokers and databases up.

use std::process::Command;

use oarlock_controller_runtime::dependent::secret_bytes;
use oarlock_testbed::{Fault, FaultProxy, Rule};
use oarlock_tests::{Finished, Space, assert_mentions};

use super::*;

const CONFIGURED: &str = "True ResourceSuccessfullyConfigured";

fn using(name: &str, api_version: &str, kind: &str, server: &str) -> Value {
    infra(name, json!({"resource": {"apiVersion": api_version, "kind": kind, "name": server}}))
}

#[tokio::test]
async fn each_server_gives_its_address_and_credentials_and_they_follow_it() {
    let (team, operator, _pods) = start().await;
    let properties = json!({"username": "kogitouser", "database": "orders"});
    let infras = [
        using("kafka", "kafka.strimzi.io/v1beta2", "Kafka", "kogito-kafka"),
        using("cache", "infinispan.org/v1", "Infinispan", "kogito-infinispan"),
        using("mongo", "mongodbcommunity.mongodb.com/v1", "MongoDB", "external-mongodb")
            .with("/spec/infraProperties", properties),
    ];
    for infra in &infras {
        team.says(&team.create(infra).await, "Configured", "False ResourceNotFound").await;
    }
    let shop = team.create(&runtime("shop", json!({"infra": ["kafka", "cache", "mongo"]}))).await;
    install_servers(&team).await;
    team.says(&shop, "Deployed", DEPLOYED).await;

    let address = format!("kogito-infinispan.{}.svc:11222", team.namespace);
    for (infra, key, value) in [
        ("kafka", "kafka.bootstrap.servers", "kafka:9092"),
        ("kafka", "spring.kafka.bootstrap-servers", "kafka:9092"),
        ("kafka", "ENABLE_EVENTS", "true"),
        ("cache", "quarkus.infinispan-client.hosts", &address),
        ("cache", "infinispan.remote.use-auth", "true"),
        ("mongo", "quarkus.mongodb.connection-string", "mongodb://m-0.m:27017,m-1.m:27017/?replicaSet=m"),
        ("mongo", "spring.data.mongodb.host", "m-0.m"),
    ] {
        assert_eq!(team.found(&config_map(&format!("{infra}-connection"))).await["data"][key], value);
    }
    for (infra, key, value) in [
        ("cache", "QUARKUS_INFINISPAN_CLIENT_USERNAME", "developer"),
        ("cache", "INFINISPAN_REMOTE_AUTH_PASSWORD", "hunter2"),
        ("mongo", "QUARKUS_MONGODB_CREDENTIALS_PASSWORD", "hunter2"),
        ("mongo", "SPRING_DATA_MONGODB_DATABASE", "orders"),
    ] {
        assert_eq!(
            secret_text(&team.found(&secret(&format!("{infra}-credentials"), json!({}))).await, key),
            value
        );
    }

    let made = team.found(&pods_of("shop")).await;
    team.patch(&secret("mongo", json!({})), json!({"stringData": {"password": "hunter3"}})).await;
    team.until(&made, |it| it["spec"]["template"] != made["spec"]["template"]).await;
    assert_eq!(
        secret_text(
            &team.found(&secret("mongo-credentials", json!({}))).await,
            "SPRING_DATA_MONGODB_PASSWORD"
        ),
        "hunter3"
    );
    team.patch_status(&named("kafka.strimzi.io/v1beta2", "Kafka", "kogito-kafka"), json!({"conditions": []}))
        .await;
    team.says(&infras[0], "Configured", "False ResourceNotReady").await;
    assert!(team.get(&config_map("kafka-connection")).await.is_some());

    for (infra, expected) in [
        (using("sso", "keycloak.org/v1alpha1", "Keycloak", "it"), "False UnsupportedAPIKind"),
        (using("newer", "kafka.strimzi.io/v1", "Kafka", "it"), "False ResourceAPINotFound"),
        (
            infras[2]
                .clone()
                .with("/metadata/name", "nobody")
                .with("/spec/infraProperties/username", "nobody"),
            "False ResourceConfigError",
        ),
    ] {
        team.says(&team.create(&infra).await, "Configured", expected).await;
    }
    assert!(!operator.replica.process.logs().contains("hunter"));
}

#[tokio::test]
async fn an_encrypted_infinispan_gets_a_trust_store_that_is_written_once() {
    let (team, operator, _pods) = start().await;
    install_servers(&team).await;
    let certificate = std::fs::read_to_string(team.cluster.stack.plane.dir().join("tls.crt")).unwrap();
    team.create(&secret("tls", json!({"tls.crt": certificate}))).await;
    let encryption =
        json!({"spec": {"security": {"endpointEncryption": {"type": "Secret", "certSecretName": "tls"}}}});
    team.patch(&named("infinispan.org/v1", "Infinispan", "kogito-infinispan"), encryption).await;
    let cache = team.create(&using("cache", "infinispan.org/v1", "Infinispan", "kogito-infinispan")).await;
    team.says(&cache, "Configured", CONFIGURED).await;
    assert_eq!(
        team.found(&cache).await["status"]["secretVolumeReferences"][0]["mountPath"],
        "/home/kogito/certs/infinispan"
    );

    let store =
        secret_bytes(&team.found(&secret("cache-truststore", json!({}))).await, "truststore.p12").unwrap();
    let mut openssl = Command::new("openssl");
    openssl.args(["pkcs12", "-nokeys", "-passin", "pass:changeit"]);
    // The attribute by which Java takes it as trusted.
    assert_mentions(
        &Finished::of(openssl, store).await.success(),
        &[&certificate, "2.16.840.1.113894.746875.1.1"],
    );
    let operator = operator.restart().await;
    operator.idle_after("KogitoInfra", 1).await;
    assert_eq!(operator.writes().await, 0);
}

#[tokio::test]
async fn another_namespaces_credentials_are_only_for_those_who_can_read_them() {
    let (team, _operator, _pods) = start().await;
    let (plane, other) = (&team.cluster.stack.plane, team.at(&format!("{}-other", team.namespace)));
    plane.create_namespace(&other.namespace).await.unwrap();
    install_servers(&other).await;
    let distant = using("cache", "infinispan.org/v1", "Infinispan", "kogito-infinispan")
        .with("/spec/resource/namespace", &*other.namespace);
    let editor: Space = team.user_with(&["edit"]).await;
    assert_mentions(&editor.refusal(&distant).await, &["may not get infinispans", "get secrets"]);
    editor.create(&using("near", "infinispan.org/v1", "Infinispan", "kogito-infinispan")).await;
    team.says(&team.create(&distant).await, "Configured", CONFIGURED).await;
}

#[tokio::test]
async fn credentials_come_in_either_form_and_a_missing_one_is_not_taken_as_empty() {
    let (team, _operator, _pods) = start().await;
    install_servers(&team).await;
    let plain = json!({"data": null, "stringData": {"username": "me", "password": "hunter2"}});
    team.patch(&secret("kogito-infinispan-generated-secret", json!({})), plain).await;
    team.create(&using("cache", "infinispan.org/v1", "Infinispan", "kogito-infinispan")).await;
    team.until(&secret("cache-credentials", json!({})), |it| {
        secret_text(it, "INFINISPAN_REMOTE_AUTH_USERNAME") == "me"
    })
    .await;

    team.patch(&secret("mongo", json!({})), json!({"data": null})).await;
    let mongo = using("mongo", "mongodbcommunity.mongodb.com/v1", "MongoDB", "external-mongodb");
    let mongo = team
        .create(&mongo.with("/spec/infraProperties", json!({"username": "kogitouser", "database": "a"})))
        .await;
    assert_mentions(&team.says(&mongo, "Configured", "False ResourceConfigError").await, &["\"password\""]);
}

#[tokio::test]
async fn pods_follow_each_change_of_an_infra_and_keep_what_they_need() {
    let team = Team::extended().await;
    let (stack, pods) = (&team.cluster.stack, PodsServer::start().await);
    let proxy = FaultProxy::start(&stack.plane).await.unwrap();
    let kubeconfig = proxy.kubeconfig_for(stack.kubeconfig(Binary::Kogito).await.unwrap()).unwrap();
    let args = [&pods.flag, "--watch-namespaces", &team.namespace];
    let _operator =
        Operator::start_program(&team.cluster, &stack.program(Binary::Kogito), &kubeconfig, &args).await;
    install_servers(&team).await;
    let kafka = named("kafka.strimzi.io/v1beta2", "Kafka", "kogito-kafka");
    let extra = using("extra", "kafka.strimzi.io/v1beta2", "Kafka", "kogito-kafka");
    let extra = team.create(&extra.with("/spec/infraProperties/a", "1")).await;
    let shop = team.create(&runtime("shop", json!({"infra": ["extra"]}))).await;
    let made = team.found(&pods_of("shop")).await;
    team.says(&shop, "Deployed", DEPLOYED).await;
    team.until(&shop, |it| {
        it["status"]["deploymentConditions"].to_string().contains("NewReplicaSetAvailable")
    })
    .await;

    // The infra's status stays as it is, and the reply to our write is all that tells of the new content.
    let late = proxy.add(Rule::new(Fault::HoldEvents, |_, path, _| path.ends_with("/configmaps")));
    team.patch_status(&kafka, json!({"listeners": [{"name": "plain", "bootstrapServers": "moved:9092"}]}))
        .await;
    team.until(&made, |it| it["spec"]["template"] != made["spec"]["template"]).await;
    proxy.remove(late);

    // A broker that is down blocks only the services that lack its settings.
    team.patch_status(&kafka, json!({"conditions": []})).await;
    team.says(&extra, "Configured", "False ResourceNotReady").await;
    let late = team.create(&runtime("late", json!({"infra": ["extra"]}))).await;
    team.patch(&shop, json!({"spec": {"replicas": 0}})).await;
    for service in [&shop, &late] {
        team.says(service, "Failed", "True KogitoInfraNotReadyReason").await;
    }
    assert_eq!(
        (team.found(&made).await["spec"]["replicas"].take(), team.get(&pods_of("late")).await),
        (json!(0), None)
    );
    team.delete(&late).await;
    team.gone(&late).await;
    team.patch_status(&kafka, json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;

    for (blocking, reason) in [
        (json!({"trustStoreSecret": "absent"}), "True TrustStoreMountFailure"),
        (json!({"infra": ["absent"]}), "True KogitoInfraNotReadyReason"),
    ] {
        team.patch(&extra, json!({"spec": {"infraProperties": {"a": "1"}}})).await;
        team.until(&made, |it| container(it)["envFrom"].to_string().contains("extra-properties")).await;
        team.patch(&shop, json!({"spec": blocking})).await;
        team.says(&shop, "Failed", reason).await;
        team.patch(&extra, json!({"spec": {"infraProperties": null}})).await;
        team.says(&extra, "Configured", CONFIGURED).await;
        assert!(team.get(&config_map("extra-properties")).await.is_some());
        team.patch(&shop, json!({"spec": {"trustStoreSecret": null, "infra": ["extra"]}})).await;
        team.gone(&config_map("extra-properties")).await;
    }
}

#[tokio::test]
async fn a_kafka_of_the_newer_api_is_used_from_when_that_is_served() {
    let team = Team::on(&oarlock_tests::Cluster::extended(&[Binary::Kogito], async |_| {}).await).await;
    let (_operator, _pods) = start_for(&team).await;
    let events = team.create(&using("events", "kafka.strimzi.io/v1", "Kafka", "broker")).await;
    team.says(&events, "Configured", "False ResourceAPINotFound").await;
    team.cluster.stack.plane.stand_in_crd("kafka.strimzi.io", "v1", "Kafka", "kafkas").await.unwrap();
    team.says(&events, "Configured", "False ResourceNotFound").await;

    let broker = team.create(&object("kafka.strimzi.io/v1", "Kafka", "broker", json!({}))).await;
    let listeners = json!([{"name": "plain", "bootstrapServers": "broker:9092"}]);
    team.patch_status(
        &broker,
        json!({"conditions": [{"type": "Ready", "status": "True"}], "listeners": listeners}),
    )
    .await;
    team.says(&events, "Configured", CONFIGURED).await;
    assert_eq!(
        team.found(&config_map("events-connection")).await["data"]["kafka.bootstrap.servers"],
        "broker:9092"
    );
}
