//! `controller-kogito`, with one HTTP server in the place of every pod.

mod infra;
mod openshift;
mod published;
mod services;
mod takeover;
mod upstream;

use oarlock_api::kogito::{INFRA, RUNTIME, SUPPORTING_SERVICE};
use oarlock_tests::{Operator, PodsServer, Team, manifest::*};
use oarlock_xtask::Binary;
use serde_json::{Value, json};

const DEPLOYED: &str = "True AtLeastOnePodAvailable";
const PROTOBUF: &str = "/persistence/protobuf";

/// A controller for the team's namespace, and one more that it may use.
async fn start_for(team: &Team) -> (Operator, PodsServer) {
    let (pods, namespaces) =
        (PodsServer::start().await, format!("--watch-namespaces={0},{0}-other", team.namespace));
    (Operator::start(&team.cluster, Binary::Kogito, &[&pods.flag, &namespaces]).await, pods)
}

async fn start() -> (Team, Operator, PodsServer) {
    let team = Team::extended().await;
    let (operator, pods) = start_for(&team).await;
    (team, operator, pods)
}

fn runtime(name: &str, spec: Value) -> Value {
    custom(RUNTIME, name, spec)
}

fn supporting(name: &str, type_: &str) -> Value {
    custom(SUPPORTING_SERVICE, name, json!({"serviceType": type_}))
}

fn infra(name: &str, spec: Value) -> Value {
    custom(INFRA, name, spec)
}

/// The three servers that the samples name, as their operators would leave them.
async fn install_servers(team: &oarlock_tests::Space) {
    let ready = |type_: &str| json!([{"type": type_, "status": "True"}]);
    let kafka = team.create(&object("kafka.strimzi.io/v1beta2", "Kafka", "kogito-kafka", json!({}))).await;
    let listeners = json!([{"name": "tls", "bootstrapServers": "kafka:9093"}, {"name": "plain", "addresses": [{"host": "kafka", "port": 9092}]}]);
    team.patch_status(&kafka, json!({"conditions": ready("Ready"), "listeners": listeners})).await;

    let identities =
        "credentials:\n- {username: operator, password: other}\n- {username: developer, password: hunter2}\n";
    team.create(&secret("kogito-infinispan-generated-secret", json!({"identities.yaml": identities}))).await;
    let infinispan =
        team.create(&object("infinispan.org/v1", "Infinispan", "kogito-infinispan", json!({}))).await;
    team.patch_status(&infinispan, json!({"conditions": ready("WellFormed")})).await;

    team.create(&secret("mongo", json!({"password": "hunter2"}))).await;
    let users =
        json!({"users": [{"name": "kogitouser", "db": "admin", "passwordSecretRef": {"name": "mongo"}}]});
    let mongo = team
        .create(&object("mongodbcommunity.mongodb.com/v1", "MongoDBCommunity", "external-mongodb", users))
        .await;
    team.patch_status(
        &mongo,
        json!({"phase": "Running", "mongoUri": "mongodb://m-0.m:27017,m-1.m:27017/?replicaSet=m"}),
    )
    .await;
}
