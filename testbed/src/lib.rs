//! A local Kubernetes control plane and a simulated node, for testing controllers.
//!
//! A [`ControlPlane`] is a real etcd, API server and controller manager on loopback. Only the
//! scheduler and kubelet are played, by a [`SimulatedNode`]. Run the controller under test as a
//! [`Process`], put a [`FaultProxy`] between it and the API server, and wait for the outcome with
//! [`eventually`]. Each of them stops when it is dropped, and none outlives the test binary.
//!
//! ```no_run
//! use k8s_openapi::api::core::v1::Pod;
//! use kube::Api;
//! use oarlock_testbed::{ControlPlane, SimulatedNode, eventually};
//!
//! # async fn example() -> oarlock_testbed::Result<()> {
//! let plane = ControlPlane::builder().start().await?;
//! let _node = SimulatedNode::start(&plane, "simulated").await?;
//! plane.kubectl(["run", "hello", "--image=busybox"]).await?;
//!
//! let pods = Api::<Pod>::default_namespaced(plane.client()?);
//! eventually("the pod to run", || async {
//!     pods.get("hello").await.ok()?.status?.phase.filter(|phase| phase == "Running")
//! })
//! .await?;
//! # Ok(())
//! # }
//! ```

mod balancer;
mod control_plane;
mod error;
mod eventually;
mod kueue;
mod net;
mod node;
mod process;
mod proxy;
mod tools;
mod watchdog;

pub use balancer::LoadBalancer;
pub use control_plane::{AuditCall, ControlPlane, ControlPlaneBuilder, KubectlOutput};
pub use error::{Error, Result};
pub use eventually::{Outcome, eventually, eventually_within};
pub use kueue::{Integration, Kueue, KueueBuilder};
pub use net::free_port;
pub use node::SimulatedNode;
pub use process::{Process, Signal};
pub use proxy::{Fault, FaultProxy, ProxiedRequest, Rule, RuleId};
pub use tools::Tools;
