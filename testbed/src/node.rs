//! A simulated scheduler and kubelet.

mod kubelet;
mod script;
mod status;

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{
    Api, Config,
    api::{Patch, PatchParams},
};
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use self::{
    kubelet::Kubelet,
    script::{Step, has_ended, node_of},
    status::State,
};
use crate::{ControlPlane, Error, Result, control_plane::NODE_USER};

/// A simulated node: it plays scheduler and kubelet, and runs no containers.
///
/// It binds every unbound pod that has no scheduling gate, whatever its resources and affinity, reports
/// it Running and Ready, and completes its graceful deletion. Pods on other nodes are left alone.
/// Annotations under `testbed.oarlock.dev/` script a pod:
///
/// | Annotation | Effect |
/// |---|---|
/// | `run-for` | It ends after this long, such as `500ms` or `2s`, whatever its restart policy |
/// | `exit-code` | The code that it then ends with; 0 by default |
/// | `hold: pending` | It is neither bound nor started, except by hand |
/// | `stop-after` | How long it takes to stop once deleted, or `never`: not until forced |
///
/// A pod with a value that cannot be read fails with the reason `InvalidScript`.
pub struct SimulatedNode {
    name: String,
    config: Config,
    _task: AbortOnDropHandle<()>,
}

impl SimulatedNode {
    /// Registers a Ready Node and serves its pods, on the current runtime, until dropped.
    ///
    /// The other methods work from any runtime.
    pub async fn start(plane: &ControlPlane, name: &str) -> Result<Self> {
        let labels = json!({
            "kubernetes.io/hostname": name,
            "kubernetes.io/os": "linux",
            "testbed.oarlock.dev/simulated": "true",
        });
        plane.apply_cluster_scoped::<Node>(name, json!({"metadata": {"labels": labels}})).await?;
        let capacity = json!({"cpu": "64", "memory": "512Gi", "pods": "100000", "nvidia.com/gpu": "8"});
        let status = Patch::Merge(json!({"status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated"}],
            "nodeInfo": {"kubeletVersion": "simulated"},
        }}));
        let client = plane.quiet_client(NODE_USER)?;
        Api::<Node>::all(client.clone()).patch_status(name, &PatchParams::default(), &status).await?;

        let task = tokio::spawn(Kubelet::new(client, name).run());
        Ok(Self { name: name.into(), config: plane.config(), _task: AbortOnDropHandle::new(task) })
    }

    /// The Node's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Makes a pod Running and Ready, even if it is held.
    pub async fn start_pod(&self, namespace: &str, name: &str) -> Result<()> {
        self.report(namespace, name, State::Running).await
    }

    /// Ends every container of a pod: it is Succeeded if `exit_code` is 0, else Failed.
    ///
    /// `reason` is that of the containers, such as `Completed`, `Error` or `OOMKilled`.
    pub async fn finish_pod(&self, namespace: &str, name: &str, exit_code: i32, reason: &str) -> Result<()> {
        self.report(namespace, name, State::Ended { exit_code, reason: reason.into() }).await
    }

    /// Makes a pod Failed in its first init container, with the other containers never started.
    pub async fn fail_init_container(&self, namespace: &str, name: &str, exit_code: i32) -> Result<()> {
        self.report(namespace, name, State::InitFailed { exit_code }).await
    }

    async fn report(&self, namespace: &str, name: &str, state: State) -> Result<()> {
        let client = kube::Client::try_from(self.config.clone())?;
        let pods = Api::<Pod>::namespaced(client.clone(), namespace);
        let kubelet = Kubelet::new(client, &self.name);
        loop {
            let pod = pods.get(name).await?;
            if has_ended(&pod) {
                return Err(Error::Usage(format!("pod {namespace}/{name} has already ended")));
            }
            if matches!(state, State::InitFailed { .. }) && status::init_containers(&pod).is_empty() {
                return Err(Error::Usage(format!("pod {namespace}/{name} has no init container")));
            }
            let bound = node_of(&pod).is_some();
            let step = if bound { Step::Report(state.clone()) } else { Step::Bind };
            match kubelet.perform(&pod, &step).await {
                Ok(()) if bound => return Ok(()),
                Ok(()) => {}
                // A refusal to bind is a conflict too, so go again only if the pod has changed.
                Err(kube::Error::Api(status))
                    if status.code == 409
                        && pods.get(name).await?.metadata.resource_version
                            != pod.metadata.resource_version => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}
