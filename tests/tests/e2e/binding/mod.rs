//! `controller-binding`, on a control plane of its own with others to manage. All are on loopback.

mod faults;
mod kubeconfigs;
mod placing;
mod upstream;

use oarlock_api::binding::{CLUSTER, MODEL};
use oarlock_tests::{Cluster, Managed, Operator, Team, manifest::*, register};
use oarlock_xtask::Binary;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit};

const READY: &str = "True Ready";
const INSTALLATION: [&str; 4] = [
    "--verrazzano-uri=example.com",
    "--pusher-image=pusher:1",
    "--weblogic-image=wls:1",
    "--coherence-image=coh:1",
];

/// Each test has up to three control planes, and more than two tests' would starve each other of CPU.
async fn turn() -> SemaphorePermit<'static> {
    static TURNS: Semaphore = Semaphore::const_new(2);
    TURNS.acquire().await.unwrap()
}

async fn start(args: &[&str]) -> (Team, Operator) {
    let team = Team::on(&Cluster::extended(&[Binary::Binding], async |_| {}).await).await;
    let operator = Operator::start(&team.cluster, Binary::Binding, args).await;
    (team, operator)
}

fn namespace(name: &str) -> Value {
    named("v1", "Namespace", name)
}

/// Waits until a binding's status lists just these, such as `east Ready, west Unreachable`.
async fn states(team: &Team, binding: &Value, expected: &str) -> Value {
    let entry =
        |entry: &Value| format!("{} {}", entry["name"].as_str().unwrap(), entry["state"].as_str().unwrap());
    let is_so = |it: &Value| {
        Vec::from_iter(it["status"]["clusters"].as_array().into_iter().flatten().map(entry)).join(", ")
            == expected
    };
    team.until(binding, is_so).await["status"].take()
}
