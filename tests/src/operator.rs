//! A controller that a test runs for itself, and what that has been doing.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use oarlock_testbed::eventually;
use oarlock_xtask::{
    Binary,
    stack::{Replica, http_get},
};

use crate::Cluster;

/// It elects no leader, so several can serve different namespaces of one cluster.
pub struct Operator {
    /// The process.
    pub replica: Replica,
    cluster: Arc<Cluster>,
    program: PathBuf,
    kubeconfig: PathBuf,
    args: Vec<String>,
}

impl Operator {
    /// One of ours, under its shipped role.
    pub async fn start(cluster: &Arc<Cluster>, binary: Binary, args: &[&str]) -> Self {
        let kubeconfig = cluster.stack.kubeconfig(binary).await.unwrap();
        Self::start_program(cluster, &cluster.stack.program(binary), &kubeconfig, args).await
    }

    /// Any program on our runtime.
    pub async fn start_program(
        cluster: &Arc<Cluster>,
        program: &Path,
        kubeconfig: &Path,
        args: &[&str],
    ) -> Self {
        let all = [args, &["--leader-elect=false", "--metrics-plain-http"]].concat();
        Self {
            replica: cluster.stack.spawn_program(program, kubeconfig, &all).unwrap().ready().await.unwrap(),
            cluster: cluster.clone(),
            program: program.to_owned(),
            kubeconfig: kubeconfig.to_owned(),
            args: args.iter().map(ToString::to_string).collect(),
        }
    }

    /// Kills it, and starts it again.
    pub async fn restart(self) -> Self {
        self.restart_after(async {}).await
    }

    /// The same, with something done while it is down.
    pub async fn restart_after(self, meanwhile: impl Future<Output = ()>) -> Self {
        let Self { replica, cluster, program, kubeconfig, args } = self;
        drop(replica);
        meanwhile.await;
        Self::start_program(
            &cluster,
            &program,
            &kubeconfig,
            &args.iter().map(String::as_str).collect::<Vec<_>>(),
        )
        .await
    }

    /// Does that five times, each after a pause of up to so many milliseconds.
    pub async fn kill_often(mut self, random: &mut fastrand::Rng, millis: u64) -> Self {
        for _ in 0..5 {
            tokio::time::sleep(Duration::from_millis(random.u64(0..millis))).await;
            self = self.restart().await;
        }
        self
    }

    /// The sum of the series of a metric whose labels contain `part`.
    pub async fn metric(&self, name: &str, part: &str) -> f64 {
        sum(&self.metrics().await, name, part)
    }

    async fn metrics(&self) -> String {
        http_get(self.replica.metrics_port, "/metrics").await.unwrap()
    }

    /// Waits until a controller has made at least so many reconciles, and no controller has any to make.
    /// Returns how many that one has made.
    pub async fn idle_after(&self, controller: &str, reconciles: u64) -> u64 {
        let idle = eventually("the controller to be idle", || async {
            let metrics = self.metrics().await;
            let done =
                sum(&metrics, "controller_runtime_reconcile_total", &format!("\"{controller}\"")) as u64;
            let busy =
                sum(&metrics, "workqueue_depth", "") + sum(&metrics, "controller_runtime_active_workers", "");
            if done >= reconciles && busy == 0.0 {
                Ok(done)
            } else {
                Err(format!("{done} done, {busy} to do"))
            }
        });
        idle.await.unwrap()
    }

    /// How many calls it has made to any cluster.
    pub async fn calls(&self) -> u64 {
        self.metric("rest_client_requests_total", "").await as u64
    }

    /// How many of those were not reads.
    pub async fn writes(&self) -> u64 {
        let (metrics, name) = (self.metrics().await, "rest_client_requests_total");
        (sum(&metrics, name, "") - sum(&metrics, name, "\"GET\"")) as u64
    }
}

fn sum(metrics: &str, name: &str, part: &str) -> f64 {
    let series = metrics
        .lines()
        .filter_map(|line| line.strip_prefix(name)?.strip_prefix('{'))
        .filter(|rest| rest.contains(part));
    series.map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}
