//! A second cluster, for bindings to place components on.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
};

use oarlock_api::binding::CLUSTER;
use oarlock_testbed::{ControlPlane, SimulatedNode};
use oarlock_xtask::root;
use serde_json::{Value, json};

use crate::{
    Space, kubectl,
    manifest::{custom, secret},
};

/// It has the account of the shipped example, and derefs to its admin outside any namespace.
pub struct Managed {
    /// Its control plane, which keeps an audit log.
    pub plane: ControlPlane,
    admin: Space,
    _node: SimulatedNode,
}

impl Deref for Managed {
    type Target = Space;

    fn deref(&self) -> &Space {
        &self.admin
    }
}

impl Managed {
    /// The name of that account.
    pub const ACCOUNT: &str = "oarlock-binding";

    /// With a simulated node.
    pub async fn start() -> Self {
        let plane = ControlPlane::builder().audit(true).start().await.unwrap();
        plane
            .apply(
                &std::fs::read_to_string(root().join("deploy/examples/managed-cluster-role.yaml")).unwrap(),
            )
            .await
            .unwrap();
        let admin = Space { client: plane.client().unwrap(), namespace: String::new() };
        Self { _node: SimulatedNode::start(&plane, "simulated").await.unwrap(), plane, admin }
    }

    /// A kubeconfig of the account, which names its certificate by a path.
    pub async fn kubeconfig(&self) -> PathBuf {
        self.plane.service_account_kubeconfig("kube-system", Self::ACCOUNT).await.unwrap()
    }

    /// Makes it a managed cluster of a namespace.
    pub async fn register(&self, space: &Space, name: &str) -> Value {
        register(space, name, &inline_kubeconfig(&self.plane, &self.kubeconfig().await).await).await
    }
}

/// Creates a managed cluster, and a Secret of the same name with its kubeconfig.
pub async fn register(space: &Space, name: &str, kubeconfig: &str) -> Value {
    space.create(&secret(name, json!({"kubeconfig": kubeconfig}))).await;
    space.create(&custom(CLUSTER, name, json!({"kubeconfigSecret": name}))).await
}

/// The text of a kubeconfig file, with its certificate inline.
pub async fn inline_kubeconfig(plane: &ControlPlane, file: &Path) -> String {
    kubectl(plane, &format!("config view --raw --flatten --kubeconfig {}", file.display())).await
}
