//! An operator on a control plane of its own, and its meters.

use std::{env, fs, path::PathBuf, process::Command, time::Duration};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use oarlock_api::config::CertManagement;
use oarlock_testbed::{AuditCall, ControlPlane, Process, eventually, free_port};
use oarlock_xtask::{
    Binary, NAMESPACE,
    stack::{Replica, Stack},
};
use serde_json::json;

/// The Go operator has no setting for it.
const PEER_ADMISSION_PORT: u16 = 9443;
const TICKS_PER_SECOND: f64 = 100.0;

pub enum Operator {
    Ours,
    Peer { binary: PathBuf, manifests: PathBuf },
}

pub struct Rig<'a> {
    operator: &'a Operator,
    pub stack: Stack,
    /// The first serves admission, and the last runs wrappers.
    pub replicas: Vec<Replica>,
}

impl Operator {
    pub fn peer() -> Result<Option<Self>> {
        match (env::var_os("PEER_BIN"), env::var_os("PEER_MANIFESTS")) {
            (Some(binary), Some(manifests)) => {
                Ok(Some(Self::Peer { binary: binary.into(), manifests: manifests.into() }))
            }
            (None, None) => Ok(None),
            _ => bail!("set both PEER_BIN and PEER_MANIFESTS, or neither"),
        }
    }
}

impl<'a> Rig<'a> {
    /// With the manifests applied and nothing started. The controller manager only takes CPU unless
    /// Jobs or cascading deletes are needed.
    pub async fn install(operator: &'a Operator, controller_manager: bool) -> Result<Self> {
        let plane =
            ControlPlane::builder().audit(true).controller_manager(controller_manager).start().await?;
        let stack = match operator {
            Operator::Ours => Stack::install(plane).await?,
            Operator::Peer { manifests, .. } => {
                match manifests.is_dir() {
                    true => plane.apply_kustomization(manifests).await?,
                    false => {
                        plane
                            .apply(&fs::read_to_string(manifests).context("cannot read PEER_MANIFESTS")?)
                            .await?
                    }
                }
                Stack::on(plane, PathBuf::new())
            }
        };
        Ok(Self { operator, stack, replicas: Vec::new() })
    }

    /// Installed and started, with no controller manager.
    pub async fn running(operator: &'a Operator) -> Result<Self> {
        Self::install(operator, false).await?.start(&[]).await
    }

    /// Starts the webhook and the controller. Ours also starts the binaries in `more`.
    pub async fn start(mut self, more: &[Binary]) -> Result<Self> {
        match self.operator {
            Operator::Ours => {
                for binary in [&[Binary::Webhook], more, &[Binary::AppWrapper]].concat() {
                    self.replicas.push(self.stack.start(binary, &[]).await?);
                }
            }
            Operator::Peer { .. } => self.replicas.push(self.start_peer(true).await?),
        }
        self.stack.route_admission(self.admission_port()).await?;
        Ok(self)
    }

    /// Starts another controller, which serves no admission.
    pub async fn start_controller(&self) -> Result<Replica> {
        match self.operator {
            Operator::Ours => self.stack.start(Binary::AppWrapper, &[]).await,
            Operator::Peer { .. } => self.start_peer(false).await,
        }
    }

    async fn start_peer(&self, with_webhooks: bool) -> Result<Replica> {
        let Operator::Peer { binary, .. } = self.operator else { bail!("not the peer") };
        let (plane, [health_port, metrics_port]) = (&self.stack.plane, [free_port()?, free_port()?]);
        let certificates = plane.dir().join("k8s-webhook-server/serving-certs");
        let address = |port| json!({"bindAddress": format!("127.0.0.1:{port}")});
        let manager =
            json!({"health": address(health_port), "metrics": address(metrics_port), "leaderElection": true});
        let config = json!({"controllerManager": manager, "certManagement": {"certificateDir": certificates}, "webhooksEnabled": with_webhooks});
        self.stack.configure(&config.to_string()).await?;
        let kubeconfig = plane.service_account_kubeconfig(NAMESPACE, "appwrapper-controller-manager").await?;
        let mut command = Command::new(binary);
        command
            .env_clear()
            .env("NAMESPACE", NAMESPACE)
            .env("KUBECONFIG", kubeconfig)
            .env("TMPDIR", plane.dir());
        let process = Process::spawn(
            command.arg("--zap-log-level=error"),
            plane.dir().join(format!("peer-{health_port}.log")),
        )?;
        if with_webhooks {
            // As a kubelet would mount it.
            fs::create_dir_all(&certificates)?;
            for (name, content) in eventually("the peer's certificate", || self.certificate_files()).await? {
                fs::write(certificates.join(name), content)?;
            }
        }
        let replica = Replica { process, health_port, metrics_port, admission_port: PEER_ADMISSION_PORT };
        // Its readiness check starts its webhook server, even where that is turned off.
        let probe = if with_webhooks { "/readyz" } else { "/healthz" };
        replica.process.wait_until("the peer", || replica.probe(probe)).await?;
        Ok(replica)
    }

    /// What the webhook's Secret holds.
    pub async fn certificate_files(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let secrets = Api::<Secret>::namespaced(self.stack.plane.client()?, NAMESPACE);
        let data = secrets
            .get(&CertManagement::default().webhook_secret_name)
            .await?
            .data
            .context("an empty Secret")?;
        Ok(data.into_iter().map(|(name, content)| (name, content.0)).collect())
    }

    pub fn admission_port(&self) -> u16 {
        self.replicas.first().map_or(0, |replica| replica.admission_port)
    }

    /// User and system time of the operator's processes so far.
    pub fn cpu(&self) -> Result<Duration> {
        let ticks = self.sum("stat", |stat| {
            let mut fields = stat.rsplit_once(") ")?.1.split(' ').skip(11).map(str::parse::<f64>);
            Some(fields.next()?.ok()? + fields.next()?.ok()?)
        });
        Ok(Duration::from_secs_f64(ticks? / TICKS_PER_SECOND))
    }

    /// The peak resident memory of each of its processes, added up.
    pub fn peak_mebibytes(&self) -> Result<f64> {
        let kibibytes = |status: &str| status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok();
        Ok(self.sum("status", kibibytes)? / 1024.0)
    }

    fn sum(&self, file: &str, read: impl Fn(&str) -> Option<f64>) -> Result<f64> {
        let each = |replica: &Replica| {
            let text = fs::read_to_string(format!("/proc/{}/{file}", replica.process.pid()))
                .context("the benchmarks need Linux's /proc")?;
            read(&text).with_context(|| format!("cannot read /proc's {file}"))
        };
        self.replicas.iter().map(each).sum()
    }

    /// The operator's calls from `since` on, without watches and leases.
    pub async fn calls_since(&self, since: Timestamp) -> Result<Vec<AuditCall>> {
        // A call is logged after it is answered.
        tokio::time::sleep(Duration::from_millis(500)).await;
        let account = format!("system:serviceaccount:{NAMESPACE}:");
        let mut calls = self.stack.plane.audit_log()?;
        calls.retain(|call| {
            call.time >= since
                && call.user.starts_with(&account)
                && call.verb != "watch"
                && call.resource != "leases"
        });
        Ok(calls)
    }
}
