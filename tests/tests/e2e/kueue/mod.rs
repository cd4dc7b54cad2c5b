//! Queueing. Against a real Kueue if `KUEUE_BIN` names one, and then under its built-in integration
//! too; else against the testbed's stand-in.

mod children;
mod plugin;
mod quota;
mod setups;
mod slack;

use std::{
    ops::Deref,
    sync::{Arc, OnceLock},
};

use oarlock_api::kueue::{key, workload_name};
use oarlock_testbed::{Integration, Kueue, eventually};
use oarlock_tests::{Cluster, History, Team, Version, condition, manifest::*};
use serde_json::{Value, json};

const KUEUE: &str = "kueue.x-k8s.io/v1beta2";
const QUEUE: &str = "queue";

async fn start(integration: Integration, kueue_config: &str, our_config: &str) -> (Arc<Cluster>, Kueue) {
    let cluster = Cluster::installed().await;
    cluster.serve_stand_ins().await;
    let kueue = Kueue::builder()
        .integration(integration)
        .extra_config(kueue_config)
        .start(&cluster.stack.plane)
        .await
        .unwrap();
    cluster.stack.plane.restart_controller_manager().unwrap();
    (cluster.start(our_config).await, kueue)
}

/// The set-ups that can be tested here: the stand-in has no built-in integration.
fn integrations() -> Vec<Integration> {
    [Integration::External].into_iter().chain(Kueue::real_binary().map(|_| Integration::BuiltIn)).collect()
}

/// A namespace with a LocalQueue, whose ClusterQueue has the namespace's name.
struct Tenant {
    team: Team,
    workloads: History,
}

impl Deref for Tenant {
    type Target = Team;

    fn deref(&self) -> &Team {
        &self.team
    }
}

impl Tenant {
    /// On the shared cluster where we manage Workloads.
    async fn external(cpus: u32) -> Self {
        Self::shared(Integration::External, cpus).await
    }

    async fn in_each_setup(cpus: u32) -> Vec<Self> {
        futures::future::join_all(
            integrations().into_iter().map(|integration| Self::shared(integration, cpus)),
        )
        .await
    }

    async fn shared(integration: Integration, cpus: u32) -> Self {
        static SHARED: [OnceLock<(Arc<Cluster>, Kueue)>; 2] = [OnceLock::new(), OnceLock::new()];
        let place = &SHARED[usize::from(matches!(integration, Integration::BuiltIn))];
        let started = move || {
            place
                .get_or_init(|| Cluster::on_own_thread(async move || start(integration, "", "").await))
                .0
                .clone()
        };
        Self::on(&tokio::task::spawn_blocking(started).await.unwrap(), cpus).await
    }

    async fn on(cluster: &Arc<Cluster>, cpus: u32) -> Self {
        let team = Team::on(cluster).await;
        let tenant = Self { workloads: History::record(team.api(KUEUE, "Workload")).await, team };
        tenant.set_quota(&[("plain", cpus)], json!({})).await;
        tenant.create(&object(KUEUE, "LocalQueue", QUEUE, json!({"clusterQueue": tenant.namespace}))).await;
        tenant
    }

    /// Gives the ClusterQueue these flavors, each with a node label `pool` and some CPUs, and `more` in its spec.
    async fn set_quota(&self, flavors: &[(&str, u32)], more: Value) {
        for (name, _) in flavors {
            self.apply(object(KUEUE, "ResourceFlavor", name, json!({"nodeLabels": {"pool": name}}))).await;
        }
        let quota = |(name, cpus): &(&str, u32)| json!({"name": name, "resources": [{"name": "cpu", "nominalQuota": cpus}]});
        let group =
            json!({"coveredResources": ["cpu"], "flavors": flavors.iter().map(quota).collect::<Value>()});
        let spec = more.with("/resourceGroups", json!([group])).with("/namespaceSelector", json!({}));
        self.apply(object(
            KUEUE,
            "ClusterQueue",
            &self.namespace,
            spec.with("/preemption/withinClusterQueue", "LowerPriority"),
        ))
        .await;
    }

    /// Puts an active admission check, which nobody answers, on the ClusterQueue.
    async fn add_check(&self, name: &str, controller: &str) {
        self.apply(object(KUEUE, "AdmissionCheck", name, json!({"controllerName": controller}))).await;
        let active = json!({"type": "Active", "status": "True", "reason": "Active", "message": "", "lastTransitionTime": "2027-01-01T00:00:00Z"});
        let status = json!({"status": {"conditions": [active]}}).to_string();
        let args = ["patch", "admissioncheck", name, "--subresource=status", "--type=merge", "-p", &status];
        self.cluster.stack.plane.kubectl(args).await.unwrap().success().unwrap();
        self.set_quota(
            &[("plain", 1)],
            json!({"admissionChecksStrategy": {"admissionChecks": [{"name": name}]}}),
        )
        .await;
    }

    async fn apply(&self, cluster_scoped: Value) {
        self.cluster.stack.plane.apply(&cluster_scoped.to_string()).await.unwrap();
    }

    /// Creates a wrapper in the queue, and returns its Workload's type and name.
    async fn submit(&self, wrapper: Value) -> Value {
        let stored = self.create(&wrapper.label(key::QUEUE, QUEUE)).await;
        let [name, uid] = ["name", "uid"].map(|field| stored["metadata"][field].as_str().unwrap());
        object(KUEUE, "Workload", &workload_name(name, uid), json!({}))
    }

    /// The first version of a Workload after revision `after` in which a condition has a status.
    async fn workload_after(&self, after: u64, workload: &Value, type_: &str, status: &str) -> Version {
        let what = format!("Workload {} to have {type_}={status}", workload["metadata"]["name"]);
        let found = eventually(&what, || async {
            let versions = self.workloads.of(workload["metadata"]["name"].as_str().unwrap());
            let last =
                versions.last().map(|version| version.object["status"].to_string()).unwrap_or_default();
            versions
                .into_iter()
                .find(|v| v.revision > after && condition(&v.object, type_)["status"] == status)
                .ok_or(last)
        });
        found.await.unwrap_or_else(|error| panic!("{error}\n{}", self.logs()))
    }

    async fn workload(&self, workload: &Value, type_: &str, status: &str) -> Version {
        self.workload_after(0, workload, type_, status).await
    }

    /// The revision at which a pod was first removed.
    async fn removal_of(&self, pod: &str) -> u64 {
        eventually("the pod's removal", || async {
            self.pods.of(pod).iter().find(|v| v.removed).map(|v| v.revision)
        })
        .await
        .unwrap()
    }
}

/// A wrapper of one pod of its own name, which takes a second to stop.
fn slow_to_stop(name: &str) -> Value {
    wrapper(name, [pod(name).script("stop-after", "1s")])
}

fn hand_made_workload(name: &str, queue: &str, pods: u32, template: Value) -> Value {
    object(
        KUEUE,
        "Workload",
        name,
        json!({"queueName": queue, "podSets": [{"name": "main", "count": pods, "template": template}]}),
    )
}

fn refusal(result: kube::Result<Value>) -> String {
    oarlock_controller_runtime::describe(&result.unwrap_err())
}
