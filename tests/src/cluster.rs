//! An installation to test against.

use std::sync::{Arc, OnceLock, mpsc};

use oarlock_testbed::{ControlPlane, Integration, Kueue, SimulatedNode};
use oarlock_xtask::{
    Binary, root,
    stack::{Replica, Stack},
};

/// The third-party kinds that stand-in CRDs serve, as group, version, kind and plural.
const STAND_INS: [[&str; 4]; 12] = [
    ["jobset.x-k8s.io", "v1alpha2", "JobSet", "jobsets"],
    ["kubeflow.org", "v1", "PyTorchJob", "pytorchjobs"],
    ["kubeflow.org", "v1", "TFJob", "tfjobs"],
    ["kubeflow.org", "v1", "XGBoostJob", "xgboostjobs"],
    ["kubeflow.org", "v1", "PaddleJob", "paddlejobs"],
    ["kubeflow.org", "v1", "JAXJob", "jaxjobs"],
    ["kubeflow.org", "v2beta1", "MPIJob", "mpijobs"],
    ["batch.volcano.sh", "v1alpha1", "Job", "jobs"],
    ["ray.io", "v1", "RayCluster", "rayclusters"],
    ["ray.io", "v1", "RayJob", "rayjobs"],
    ["leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet", "leaderworkersets"],
    ["scheduling.x-k8s.io", "v1alpha1", "PodGroup", "podgroups"],
];

/// Serves the kinds that the opt-in controllers work with, but for OpenShift's, and those of the test operators.
pub async fn serve_neighbours(plane: &ControlPlane) {
    let crds = [
        ["kafka.strimzi.io", "v1beta2", "Kafka", "kafkas"],
        ["infinispan.org", "v1", "Infinispan", "infinispans"],
        ["mongodbcommunity.mongodb.com", "v1", "MongoDBCommunity", "mongodbcommunity"],
        ["monitoring.coreos.com", "v1", "ServiceMonitor", "servicemonitors"],
        ["integreatly.org", "v1alpha1", "GrafanaDashboard", "grafanadashboards"],
        ["example.com", "v1", "Puppet", "puppets"],
    ];
    let crds = crds.map(|[group, version, kind, plural]| plane.stand_in_crd(group, version, kind, plural));
    futures::future::try_join_all(crds).await.unwrap();
    plane
        .apply(&std::fs::read_to_string(root().join("controller-runtime/examples/website.yaml")).unwrap())
        .await
        .unwrap();
}

/// Puts another project's CRDs, from a folder of `$UPSTREAM_DATA`, in the place of ours.
pub async fn replace_crds(plane: &ControlPlane, project: &str) {
    let folder = crate::manifest::upstream_path(&format!("{project}/crds"));
    plane.kubectl(["replace", "-f", folder.to_str().unwrap()]).await.unwrap().success().unwrap();
}

/// A control plane with `deploy/` applied, an audit log and a simulated node.
pub struct Cluster {
    /// The control plane, and the means to start binaries on it.
    pub stack: Stack,
    /// Named `simulated`.
    pub node: SimulatedNode,
    /// What [`running`](Self::running) started, in the order of `Binary::CORE`.
    pub replicas: Vec<Replica>,
}

impl Cluster {
    /// With none of our binaries started.
    pub async fn installed() -> Self {
        let plane = ControlPlane::builder().audit(true).start().await.unwrap();
        let node = SimulatedNode::start(&plane, "simulated").await.unwrap();
        let stack = Stack::install(plane).await.unwrap();
        stack.plane.restart_controller_manager().unwrap();
        Self { stack, node, replicas: Vec::new() }
    }

    /// With one of each binary, under this configuration.
    pub async fn running(config: &str) -> Arc<Self> {
        Self::installed().await.start(config).await
    }

    /// Starts one of each binary, under this configuration.
    pub async fn start(mut self, config: &str) -> Arc<Self> {
        if !config.is_empty() {
            self.stack.configure(config).await.unwrap();
        }
        self.replicas = self.stack.start_all().await.unwrap();
        Arc::new(self)
    }

    /// Serves the third-party kinds. Nothing acts on their objects, so a test plays their controllers.
    pub async fn with_stand_ins(self) -> Self {
        self.serve_stand_ins().await;
        self.stack.plane.restart_controller_manager().unwrap();
        self
    }

    /// The same, for a caller that restarts the controller manager itself.
    pub async fn serve_stand_ins(&self) {
        let plane = &self.stack.plane;
        let crds =
            STAND_INS.map(|[group, version, kind, plural]| plane.stand_in_crd(group, version, kind, plural));
        futures::future::try_join_all(crds).await.unwrap();
    }

    /// Starts a Kueue that leaves the Workloads of wrappers to us.
    pub async fn start_kueue(&self) -> Kueue {
        let kueue =
            Kueue::builder().integration(Integration::External).start(&self.stack.plane).await.unwrap();
        self.stack.plane.restart_controller_manager().unwrap();
        kueue
    }

    /// The one with default settings and stand-ins that most tests share.
    pub(crate) fn shared() -> Arc<Self> {
        static SHARED: OnceLock<Arc<Cluster>> = OnceLock::new();
        SHARED
            .get_or_init(|| {
                Self::on_own_thread(async || Self::installed().await.with_stand_ins().await.start("").await)
            })
            .clone()
    }

    /// With these opt-in controllers installed, `prepare` done and the webhook running.
    pub async fn extended(binaries: &[Binary], prepare: impl AsyncFnOnce(&ControlPlane)) -> Arc<Self> {
        let mut cluster = Self::installed().await;
        let stack = &cluster.stack;
        for binary in binaries {
            stack.opt_in(*binary).await.unwrap();
        }
        prepare(&stack.plane).await;
        stack.plane.restart_controller_manager().unwrap();
        let webhook = stack.start(Binary::Webhook, &[]).await.unwrap();
        stack.route_admission(webhook.admission_port).await.unwrap();
        cluster.replicas.push(webhook);
        Arc::new(cluster)
    }

    pub(crate) fn shared_extended() -> Arc<Self> {
        static SHARED: OnceLock<Arc<Cluster>> = OnceLock::new();
        SHARED
            .get_or_init(|| {
                Self::on_own_thread(async || Self::extended(&Binary::OPT_IN, serve_neighbours).await)
            })
            .clone()
    }

    /// Starts a cluster whose node outlives the calling test's runtime.
    pub fn on_own_thread<T: Send + 'static>(start: impl AsyncFnOnce() -> T + Send + 'static) -> T {
        let (sender, started) = mpsc::channel();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                sender.send(start().await).unwrap();
                std::future::pending::<()>().await;
            });
        });
        started.recv().expect("the shared cluster to start")
    }
}
