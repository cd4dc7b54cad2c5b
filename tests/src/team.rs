//! One test's namespace.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use oarlock_api::workload::{API_VERSION, KIND, condition::PODS_READY, label};
use oarlock_testbed::{KubectlOutput, SimulatedNode, eventually};
use serde_json::{Value, json};

use crate::{
    Cluster, Finished, History, Plugin, Space, Version,
    history::assert_quota_covered,
    manifest::{self, Edit},
};

/// A new namespace, with the history of its wrappers and pods. Calls are made as an admin.
pub struct Team {
    /// The cluster that it is in.
    pub cluster: Arc<Cluster>,
    space: Space,
    /// Its AppWrappers.
    pub wrappers: History,
    /// Its pods.
    pub pods: History,
}

/// The condition of a type in an object's status, or null.
pub fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.into_iter().find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}

impl Deref for Team {
    type Target = Space;

    fn deref(&self) -> &Space {
        &self.space
    }
}

impl Team {
    /// On the shared cluster, which has default settings and stand-ins for third-party kinds.
    pub async fn shared() -> Self {
        Self::on(&tokio::task::spawn_blocking(Cluster::shared).await.unwrap()).await
    }

    /// On the shared cluster that has opted in to every controller, and runs only the webhook.
    pub async fn extended() -> Self {
        Self::on(&tokio::task::spawn_blocking(Cluster::shared_extended).await.unwrap()).await
    }

    /// On a cluster of the test's choosing.
    pub async fn on(cluster: &Arc<Cluster>) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Self::named(cluster, &format!("team-{}", COUNT.fetch_add(1, Ordering::Relaxed))).await
    }

    /// With a name of the test's choosing.
    pub async fn named(cluster: &Arc<Cluster>, namespace: &str) -> Self {
        let space = Space { client: cluster.stack.plane.client().unwrap(), namespace: namespace.to_owned() };
        cluster.stack.plane.create_namespace(namespace).await.unwrap();
        let record = |api_version, kind| History::record(space.api(api_version, kind));
        let (wrappers, pods) = tokio::join!(record(API_VERSION, KIND), record("v1", "Pod"));
        Self { cluster: cluster.clone(), space, wrappers, pods }
    }

    /// Someone who has the plugin and, in this namespace only, these ClusterRoles.
    pub async fn member(&self, roles: &[&str]) -> Plugin {
        self.enrol(roles).await.1
    }

    /// The same, for calls of the test's own.
    pub async fn user_with(&self, roles: &[&str]) -> Space {
        let user = format!("system:serviceaccount:{}:{}", self.namespace, self.enrol(roles).await.0);
        Space { client: self.cluster.stack.plane.client_as(&user, "", &[]).unwrap(), ..self.space.clone() }
    }

    async fn enrol(&self, roles: &[&str]) -> (String, Plugin) {
        let (name, rbac) = (format!("member-{}", fastrand::u32(..)), "rbac.authorization.k8s.io");
        self.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})).await;
        for role in roles {
            self.create(&json!({
                "apiVersion": format!("{rbac}/v1"),
                "kind": "RoleBinding",
                "metadata": {"generateName": "member-"},
                "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": role},
                "subjects": [{"kind": "ServiceAccount", "name": name}],
            }))
            .await;
        }
        let plane = &self.cluster.stack.plane;
        let member = Plugin::new(plane.service_account_kubeconfig(&self.namespace, &name).await.unwrap());
        // The authorizer hears of bindings in order, so one more that has taken effect shows that all have.
        let marker = format!(
            "create rolebinding {name} -n {0} --clusterrole=oarlock-metrics-reader --serviceaccount={0}:{name}",
            self.namespace
        );
        plane.kubectl(marker.split(' ')).await.unwrap().success().unwrap();
        let is_bound = || async {
            Finished::of(member.kubectl(&["auth", "can-i", "--list"]), "")
                .await
                .success()
                .contains("/metrics")
        };
        eventually("the roles to take effect", is_bound).await.unwrap();
        (name, member)
    }

    /// The simulated node.
    pub fn node(&self) -> &SimulatedNode {
        &self.cluster.node
    }

    /// Sets a wrapper's `spec.suspend`.
    pub async fn suspend(&self, wrapper: &Value, suspend: bool) {
        self.try_patch(wrapper, json!({"spec": {"suspend": suspend}})).await.unwrap();
    }

    /// Waits until a version of a wrapper newer than `after` meets a test, and returns the first that does.
    pub async fn reached_after(&self, after: u64, name: &str, test: impl Fn(&Value) -> bool) -> Version {
        let what = format!("AppWrapper {name}");
        let found = eventually(&what, || async {
            self.wrappers.read(name, |versions| {
                versions.iter().find(|version| version.revision > after && test(&version.object)).cloned()
            })
        });
        found.await.unwrap_or_else(|error| {
            let last = self.wrappers.of(name).pop().map(|last| last.object["status"].clone());
            let (last, phases) = (last.unwrap_or_default(), self.wrappers.phases(name));
            panic!("{error}\nstatus: {last}\nphases: {phases:?}\n{}", self.logs())
        })
    }

    /// Waits until any version of a wrapper meets a test, and returns the first that does.
    pub async fn reached(&self, name: &str, test: impl Fn(&Value) -> bool) -> Version {
        self.reached_after(0, name, test).await
    }

    /// The first version of a wrapper in a phase.
    pub async fn phase(&self, name: &str, phase: &str) -> Version {
        self.reached(name, |wrapper| wrapper["status"]["phase"] == phase).await
    }

    /// The first version of a wrapper after revision `after` that is Running with its pods ready.
    pub async fn ready_after(&self, after: u64, name: &str) -> Version {
        let is_ready = |wrapper: &Value| {
            wrapper["status"]["phase"] == "Running" && condition(wrapper, PODS_READY)["status"] == "True"
        };
        self.reached_after(after, name, is_ready).await
    }

    /// Creates a wrapper and waits until it is Running with its pods ready.
    pub async fn run(&self, wrapper: &Value) -> Version {
        let created = self.create(wrapper).await;
        let revision = created["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap();
        self.ready_after(revision, created["metadata"]["name"].as_str().unwrap()).await
    }

    /// The first version of a wrapper after revision `after` in which a condition has this status.
    pub async fn turned(&self, after: u64, name: &str, type_: &str, status: &str) -> Version {
        self.reached_after(after, name, |wrapper| condition(wrapper, type_)["status"] == status).await
    }

    /// The first version of a wrapper that has left Running, after the version `running`.
    pub async fn ended(&self, running: &Version) -> Version {
        let name = running.object["metadata"]["name"].as_str().unwrap();
        self.reached_after(running.revision, name, |wrapper| wrapper["status"]["phase"] != "Running").await
    }

    /// Ends a pod with an exit code.
    pub async fn exit(&self, pod: &str, code: i32) {
        let reason = if code == 0 { "Completed" } else { "Error" };
        self.node().finish_pod(&self.namespace, pod, code, reason).await.unwrap();
    }

    /// Waits until a wrapper has a pod that runs and is not being deleted, and returns its name.
    pub async fn running_pod(&self, wrapper: &str) -> String {
        let runs = |pod: &Value| {
            pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
        };
        let pod =
            eventually("a running pod", || async { self.pods_of(wrapper).await.into_iter().find(runs) });
        pod.await.unwrap()["metadata"]["name"].as_str().unwrap().to_owned()
    }

    /// Runs kubectl in this namespace, with a manifest as its file.
    pub async fn kubectl(&self, args: &[&str], manifest: &Value) -> KubectlOutput {
        let args = [args, &["--namespace", &self.namespace, "--filename=-"]].concat();
        self.cluster.stack.plane.kubectl_with_stdin(args, &manifest.to_string()).await.unwrap()
    }

    /// The pods that now have a wrapper's name in their label.
    pub async fn pods_of(&self, name: &str) -> Vec<Value> {
        let mut pods = self.list("v1", "Pod").await;
        pods.retain(|pod| pod["metadata"]["labels"][label::WRAPPER] == name);
        pods
    }

    /// Panics if a pod of a wrapper was ever pending or running while that wrapper's quota was free.
    pub async fn assert_quota_covered(&self) {
        // The pods' watch may be behind the wrappers'. A pod made now arrives after all that came before.
        let wrappers = self.wrappers.matching(|_| true);
        let marker = manifest::pod("").with("/metadata/generateName", "marker-").script("hold", "pending");
        let marker = self.create(&marker).await;
        let name = marker["metadata"]["name"].as_str().unwrap();
        eventually("the history to catch up", || async { !self.pods.of(name).is_empty() }).await.unwrap();
        self.delete(&marker).await;
        assert_quota_covered(wrappers, self.pods.matching(|_| true));
    }

    /// What the cluster's binaries logged about this namespace.
    pub fn logs(&self) -> String {
        let logs: String = self.cluster.replicas.iter().map(|replica| replica.process.logs()).collect();
        let about = format!("{}/", self.namespace);
        logs.lines().filter(|line| line.contains(&about)).collect::<Vec<_>>().join("\n")
    }
}
