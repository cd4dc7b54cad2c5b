//! Starting and stopping the three servers.

use std::{net::Ipv4Addr, path::Path};

use k8s_openapi::api::{core::v1::Service, rbac::v1::ClusterRole};
use kube::Api;
use tokio::net::TcpStream;

use super::{
    access::{ADMIN_USER, CONTROLLER_MANAGER_USER},
    audit,
};
use crate::{ControlPlane, Error, Process, Result, free_port};

const ETCD: &[&str] = &[
    "--data-dir=etcd",
    "--unsafe-no-fsync",
    "--quota-backend-bytes=8589934592",
    // A lone member still waits for an election before it serves.
    "--heartbeat-interval=20",
    "--election-timeout=100",
];

const API_SERVER: &[&str] = &[
    "--tls-cert-file=tls.crt",
    "--tls-private-key-file=tls.key",
    "--token-auth-file=tokens.csv",
    "--client-ca-file=client.crt",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=tls.pub",
    "--service-account-signing-key-file=tls.key",
    "--authorization-mode=RBAC",
    "--allow-privileged",
    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
    "--profiling=false",
];

const API_SERVER_WITH_NO_REAL_NODE: [&str; 5] = [
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    // On loopback, so that a call to a webhook that is not routed fails at once and stays on this host.
    "--service-cluster-ip-range=127.1.0.0/16",
    // Each needs a controller that does not run here: to make an account, lift a taint or a finalizer.
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
];

const CONTROLLERS_WITH_NO_REAL_NODE: &[&str] =
    &["--controllers=job,garbagecollector,deployment,replicaset,statefulset,ttl-after-finished,\
     clusterrole-aggregation,namespace"];

const CONTROLLERS_WITH_A_REAL_NODE: &[&str] = &[
    "--root-ca-file=tls.crt",
    "--service-account-private-key-file=tls.key",
    "--flex-volume-plugin-dir=flex",
];

const CONTROLLER_MANAGER: &[&str] = &[
    "--kubeconfig=controller-manager.kubeconfig",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=5000",
    "--kube-api-burst=10000",
];

impl ControlPlane {
    /// Kills the API server, as a crash would. Does nothing if it is stopped.
    pub fn stop_api_server(&self) {
        *self.api_server.lock() = None;
    }

    /// Starts the API server again, with the same port and data, and waits until it is ready.
    ///
    /// One that is still running is killed first.
    pub async fn start_api_server(&self) -> Result<()> {
        self.stop_api_server();
        let mut flags = vec![
            format!("--secure-port={}", self.api_port),
            format!("--etcd-servers=http://127.0.0.1:{}", self.etcd_port),
        ];
        match self.options.real_node {
            Some(address) => flags.extend([
                format!("--advertise-address={address}"),
                format!("--service-cluster-ip-range={}", Self::SERVICES),
                "--kubelet-preferred-address-types=InternalIP".into(),
            ]),
            None => flags.extend(API_SERVER_WITH_NO_REAL_NODE.map(String::from)),
        }
        if self.options.audit {
            flags.extend(audit::FLAGS.map(String::from));
        }
        let server = self.spawn(&self.tools.api_server, API_SERVER, &flags)?;

        let client = self.quiet_client(ADMIN_USER)?;
        let services = Api::<Service>::default_namespaced(client.clone());
        let ready = || async {
            let request = http::Request::get("/readyz").body(Vec::new()).map_err(kube::Error::HttpError)?;
            client.request_text(request).await?;
            // Readiness does not cover the default namespace or the allocator of Service addresses.
            services.get("kubernetes").await
        };
        server.wait_until("the API server to be ready", ready).await?;
        *self.api_server.lock() = Some(server);
        Ok(())
    }

    /// Restarts kube-controller-manager, without waiting for it.
    ///
    /// Its garbage collector looks for new kinds only every 30 seconds. Call this after installing
    /// CRDs if deleting their objects should cascade sooner.
    pub fn restart_controller_manager(&self) -> Result<()> {
        let mut manager = self.controller_manager.lock();
        if !self.options.controller_manager {
            return Err(Error::Usage("this control plane has no controller manager".into()));
        }
        *manager = None;
        *manager = Some(self.spawn_controller_manager()?);
        Ok(())
    }

    pub(super) async fn start_servers(&self) -> Result<()> {
        self.start_etcd().await?;
        self.write(audit::POLICY_FILE, audit::POLICY)?;
        self.start_api_server().await?;
        if self.options.controller_manager {
            self.start_controller_manager().await?;
        }
        Ok(())
    }

    async fn start_etcd(&self) -> Result<()> {
        let clients = format!("http://127.0.0.1:{}", self.etcd_port);
        let peers = format!("http://127.0.0.1:{}", free_port()?);
        let flags = [
            format!("--listen-client-urls={clients}"),
            format!("--advertise-client-urls={clients}"),
            format!("--listen-peer-urls={peers}"),
            format!("--initial-advertise-peer-urls={peers}"),
            format!("--initial-cluster=default={peers}"),
        ];
        let etcd = self.spawn(&self.tools.etcd, ETCD, &flags)?;
        // An API server that finds the port closed waits a second before it tries again.
        etcd.wait_until("etcd to listen", || TcpStream::connect((Ipv4Addr::LOCALHOST, self.etcd_port)))
            .await?;
        *self.etcd.lock() = Some(etcd);
        Ok(())
    }

    async fn start_controller_manager(&self) -> Result<()> {
        let kubeconfig = self.kubeconfig_text(&self.credentials.token(CONTROLLER_MANAGER_USER), "default");
        self.write("controller-manager.kubeconfig", kubeconfig)?;
        let manager = self.spawn_controller_manager()?;

        // It serves no probe here, but this role is empty until its controllers run.
        let roles = Api::<ClusterRole>::all(self.quiet_client(ADMIN_USER)?);
        let ready = || async { roles.get("admin").await.ok()?.rules?.pop() };
        manager.wait_until("the controller manager to aggregate roles", ready).await?;
        *self.controller_manager.lock() = Some(manager);
        Ok(())
    }

    fn spawn_controller_manager(&self) -> Result<Process> {
        let controllers =
            self.options.real_node.map_or(CONTROLLERS_WITH_NO_REAL_NODE, |_| CONTROLLERS_WITH_A_REAL_NODE);
        self.spawn(&self.tools.controller_manager, &[CONTROLLER_MANAGER, controllers].concat(), &[])
    }

    fn spawn(&self, program: &Path, fixed: &[&str], flags: &[String]) -> Result<Process> {
        let log = self.dir().join(program.file_name().unwrap_or_default()).with_extension("log");
        let mut command = self.command(program);
        // Collecting garbage half as often trades some memory for CPU.
        command.current_dir(self.dir()).env("GOGC", "200").args(fixed).args(flags);
        Process::spawn(&mut command, log)
    }
}
