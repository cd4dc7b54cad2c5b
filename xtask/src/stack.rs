//! `deploy/` on a local control plane, with our binaries as local processes under their own accounts.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use kube::{
    Api, Client,
    api::{DynamicObject, PostParams},
};
use oarlock_api::{
    config::{CertManagement, DEFAULT_CONFIG_MAP},
    workload,
};
use oarlock_testbed::{ControlPlane, Process, eventually, free_port};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{Binary, NAMESPACE, cargo, root};

/// A control plane with the shipped manifests applied.
pub struct Stack {
    /// The control plane.
    pub plane: ControlPlane,
    binaries: PathBuf,
}

/// One running copy of a binary. It is killed when dropped.
pub struct Replica {
    /// The process.
    pub process: Process,
    /// Where its probes are, on 127.0.0.1.
    pub health_port: u16,
    /// Where its metrics are.
    pub metrics_port: u16,
    /// Where a webhook takes admission requests.
    pub admission_port: u16,
}

impl Stack {
    /// Applies `deploy/`, for the binaries built from the checkout. Starts none of them.
    pub async fn install(plane: ControlPlane) -> Result<Self> {
        let binaries = tokio::task::spawn_blocking(cargo::binaries).await??;
        plane.apply_kustomization(root().join("deploy")).await?;
        Ok(Self { plane, binaries })
    }

    /// Applies an opt-in binary's folder. Do that before [`route_admission`](Self::route_admission).
    pub async fn opt_in(&self, binary: Binary) -> Result<()> {
        let (extension, _) = binary.extension().context("every install has it")?;
        Ok(self.plane.apply_kustomization(root().join("deploy").join(extension.name)).await?)
    }

    /// For a control plane on which an operator is installed already, with the folder of our binaries.
    pub fn on(plane: ControlPlane, binaries: PathBuf) -> Self {
        Self { plane, binaries }
    }

    /// Stores the configuration that binaries started from now on will read.
    pub async fn configure(&self, yaml: &str) -> Result<()> {
        let metadata = json!({"namespace": NAMESPACE, "name": DEFAULT_CONFIG_MAP});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"config.yaml": yaml}});
        Ok(self.plane.apply(&map.to_string()).await?)
    }

    /// A kubeconfig for a binary's own ServiceAccount.
    pub async fn kubeconfig(&self, binary: Binary) -> Result<PathBuf> {
        Ok(self.plane.service_account_kubeconfig(NAMESPACE, &binary.object_name()).await?)
    }

    /// Starts a binary on free loopback ports, and does not wait for it.
    pub fn spawn(&self, binary: Binary, kubeconfig: &Path, args: &[&str]) -> Result<Replica> {
        self.spawn_program(&self.program(binary), kubeconfig, args)
    }

    /// Where a binary's file is.
    pub fn program(&self, binary: Binary) -> PathBuf {
        self.binaries.join(binary.name())
    }

    /// Like [`spawn`](Self::spawn), for any program on our runtime.
    pub fn spawn_program(&self, program: &Path, kubeconfig: &Path, args: &[&str]) -> Result<Replica> {
        let [health_port, metrics_port, admission_port] = [free_port()?, free_port()?, free_port()?];
        let (mut command, name) = (Command::new(program), program.file_name().unwrap_or_default().display());
        command.env_clear().env("NAMESPACE", NAMESPACE).env("KUBECONFIG", kubeconfig).args(args);
        command.args([
            format!("--health-addr=127.0.0.1:{health_port}"),
            format!("--metrics-addr=127.0.0.1:{metrics_port}"),
        ]);
        if program.ends_with(Binary::Webhook.name()) {
            command.arg(format!("--listen-addr=127.0.0.1:{admission_port}"));
        }
        let log = self.plane.dir().join(format!("{name}-{health_port}.log"));
        Ok(Replica { process: Process::spawn(&mut command, log)?, health_port, metrics_port, admission_port })
    }

    /// Starts a binary and waits until it is ready.
    pub async fn start(&self, binary: Binary, args: &[&str]) -> Result<Replica> {
        self.spawn(binary, &self.kubeconfig(binary).await?, args)?.ready().await
    }

    /// Starts one of each core binary and sends admission to that webhook. Returns them as in [`Binary::CORE`].
    pub async fn start_all(&self) -> Result<Vec<Replica>> {
        let replicas =
            futures::future::try_join_all(Binary::CORE.map(|binary| self.start(binary, &[]))).await?;
        self.route_admission(replicas.first().context("no webhook")?.admission_port).await?;
        Ok(replicas)
    }

    /// Points the webhook's Service at a local port, and waits until a wrapper gets through.
    pub async fn route_admission(&self, port: u16) -> Result<()> {
        self.plane.route_service(NAMESPACE, &CertManagement::default().webhook_service_name, port).await?;
        eventually("admission", || self.try_out()).await?;
        Ok(())
    }

    /// Waits until the webhook has heard that Kueue is installed.
    pub async fn await_queueing(&self) -> Result<()> {
        let is_held =
            || async { self.try_out().await.is_ok_and(|stored| stored.data["spec"]["suspend"] == true) };
        Ok(eventually("the webhook to suspend a queued AppWrapper", is_held).await?)
    }

    /// A queued wrapper as it would be stored.
    async fn try_out(&self) -> Result<DynamicObject> {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": {"containers": [{"name": "probe"}]}});
        let mut probe = DynamicObject::new("probe", &workload::resource());
        probe.metadata.labels = Some([(workload::label::QUEUE.into(), "probe".into())].into());
        probe.data = json!({"spec": {"components": [{"template": pod}]}});
        let dry_run = PostParams { dry_run: true, ..Default::default() };
        Ok(wrappers(self.plane.client()?, "default").create(&dry_run, &probe).await?)
    }
}

impl Replica {
    /// Waits until `/readyz` passes.
    pub async fn ready(self) -> Result<Self> {
        self.process.wait_until("readiness", || self.probe("/readyz")).await?;
        Ok(self)
    }

    /// The body of a probe that passes. The error has that of one that fails.
    pub async fn probe(&self, path: &str) -> Result<String> {
        http_get(self.health_port, path).await
    }
}

/// The body of a plain HTTP reply with status 200, from a loopback port.
pub async fn http_get(port: u16, path: &str) -> Result<String> {
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port)).await?, String::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await?;
    stream.read_to_string(&mut reply).await?;
    let (head, body) = reply.split_once("\r\n\r\n").context("no reply")?;
    ensure!(head.split(' ').nth(1) == Some("200"), "{body}");
    Ok(body.to_owned())
}

/// The AppWrappers of a namespace.
pub fn wrappers(client: Client, namespace: &str) -> Api<DynamicObject> {
    Api::namespaced_with(client, namespace, &workload::resource())
}
