//! A real control plane on loopback.

mod access;
mod audit;
mod kubectl;
mod objects;
mod servers;

use std::{fs, net::Ipv4Addr, path::Path, process::Command};

pub(crate) use access::{Credentials, KUEUE_USER, NODE_USER, Transport, crypto, write_kubeconfig};
pub use audit::AuditCall;
pub use kubectl::KubectlOutput;
use parking_lot::Mutex;

use crate::{Process, Result, Tools, error::During, free_port, watchdog::ScratchDir};

/// The options of a [`ControlPlane`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ControlPlaneBuilder {
    controller_manager: bool,
    audit: bool,
    real_node: Option<Ipv4Addr>,
}

impl ControlPlaneBuilder {
    /// Whether to run kube-controller-manager; on by default.
    ///
    /// Without it, Jobs and Deployments make no pods, deletes do not cascade, namespaces never
    /// finish terminating and ClusterRoles are not aggregated.
    pub fn controller_manager(self, on: bool) -> Self {
        Self { controller_manager: on, ..self }
    }

    /// Whether to record calls for [`ControlPlane::audit_log`]; off by default.
    pub fn audit(self, on: bool) -> Self {
        Self { audit: on, ..self }
    }

    /// Serves a kubelet at this address of the host, and its pods: every controller and admission plugin
    /// runs, and Services get addresses in [`ControlPlane::SERVICES`].
    ///
    /// The API server then listens on every interface, so use this in a network namespace of your own.
    pub fn real_node(self, address: Ipv4Addr) -> Self {
        Self { real_node: Some(address), ..self }
    }

    /// Starts the control plane with the programs of [`Tools::locate`], and waits until it is ready.
    pub async fn start(self) -> Result<ControlPlane> {
        let plane = ControlPlane {
            controller_manager: Mutex::default(),
            api_server: Mutex::default(),
            etcd: Mutex::default(),
            tools: tokio::task::spawn_blocking(Tools::locate).await.during("locate the tools")??,
            credentials: Credentials::generate()?,
            api_port: free_port()?,
            etcd_port: free_port()?,
            options: self,
            dir: ScratchDir::create()?,
        };
        plane.write_credentials()?;
        plane.start_servers().await?;
        Ok(plane)
    }
}

/// etcd, kube-apiserver and kube-controller-manager on free ports of 127.0.0.1.
///
/// It is tied to no async runtime, so tests can share one through a static. Its processes and files
/// go when it is dropped, or when this process ends in any way.
pub struct ControlPlane {
    // Dropped in this order: each server before the one that it needs, and their folder last.
    controller_manager: Mutex<Option<Process>>,
    api_server: Mutex<Option<Process>>,
    etcd: Mutex<Option<Process>>,
    dir: ScratchDir,
    tools: Tools,
    options: ControlPlaneBuilder,
    api_port: u16,
    etcd_port: u16,
    pub(crate) credentials: Credentials,
}

impl ControlPlane {
    /// The addresses of Services, with a [real node](ControlPlaneBuilder::real_node).
    pub const SERVICES: &str = "10.96.0.0/16";

    /// The default options.
    pub fn builder() -> ControlPlaneBuilder {
        ControlPlaneBuilder { controller_manager: true, audit: false, real_node: None }
    }

    /// The temporary folder with the servers' data and logs. Tests may put their own files there.
    pub fn dir(&self) -> &Path {
        &self.dir.path
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        let path = self.dir().join(name);
        fs::write(&path, contents).during(format_args!("write {}", path.display()))
    }

    /// A command that sees nothing of the user's environment or home folder.
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.dir());
        command
    }
}
