//! `cargo xtask demo`: the real binaries on a real control plane, narrated.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use kube::{
    api::DynamicObject,
    runtime::{WatchStreamExt, watcher},
};
use oarlock_api::workload::{Phase, Status, condition};
use oarlock_testbed::{ControlPlane, Kueue, SimulatedNode, Tools};
use tokio::signal::ctrl_c;

use crate::{
    cargo, root,
    stack::{Stack, wrappers},
};

const NAMESPACE: &str = "default";
const PATIENCE: Duration = Duration::from_secs(60);

/// Runs the demo. With `keep`, the cluster then stays up until Ctrl-C.
pub async fn run(keep: bool) -> Result<()> {
    Tools::locate()?;
    cargo::binaries()?;
    tokio::select! {
        shown = show(keep) => shown,
        _ = ctrl_c() => {
            println!("\nStopped.");
            Ok(())
        }
    }
}

async fn show(keep: bool) -> Result<()> {
    println!("Starting etcd, kube-apiserver and kube-controller-manager on 127.0.0.1.");
    let stack = Stack::install(ControlPlane::builder().start().await?).await?;
    println!("Installed deploy/. Starting Oarlock's binaries, each under its own ServiceAccount.");
    let _replicas = stack.start_all().await?;
    println!("Starting a simulated node: it reports pods as running, but runs no containers.");
    let node = SimulatedNode::start(&stack.plane, "simulated-node").await?;

    println!("\nA gang that succeeds");
    Story::begin(&stack, "job").await?.until(|status| status.phase == Some(Phase::Succeeded)).await?;

    println!("\nA gang that is reset after a pod fails");
    let is_ready = |status: &Status| {
        status.phase == Some(Phase::Running) && status.conditions.is_true(condition::PODS_READY)
    };
    let mut story = Story::begin(&stack, "gang").await?;
    story.until(is_ready).await?;
    story.say("(the simulated node ends pod gang-worker-1 with code 137)");
    node.finish_pod(NAMESPACE, "gang-worker-1", 137, "OOMKilled").await?;
    story.until(|status| status.resetting_count == 1 && is_ready(status)).await?;

    println!("\nA gang that waits for quota");
    let kueue = Kueue::builder().start(&stack.plane).await?;
    println!("Started {}.", if kueue.is_real() { "Kueue" } else { "a stand-in for Kueue" });
    stack.await_queueing().await?;
    apply(&stack, "queue").await?;
    Story::begin(&stack, "queued-first").await?.until(is_ready).await?;
    let mut story = Story::begin(&stack, "queued-second").await?;
    story.until(|status| status.phase == Some(Phase::Suspended)).await?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    story.say("(pod queued-first succeeds, which frees the queue's 8 GPUs)");
    node.finish_pod(NAMESPACE, "queued-first", 0, "Completed").await?;
    story.until(is_ready).await?;

    println!(
        "\n$ kubectl get appwrappers\n{}",
        stack.plane.kubectl(["get", "appwrappers"]).await?.success()?
    );
    if keep {
        println!("The cluster stays up until Ctrl-C. In another terminal:\n");
        println!("  export KUBECONFIG={}", stack.plane.kubeconfig().display());
        println!("  {} get appwrappers,pods", Tools::locate()?.kubectl.display());
        println!("\nThe logs are in {}.", stack.plane.dir().display());
        std::future::pending::<()>().await;
    }
    Ok(())
}

async fn apply(stack: &Stack, example: &str) -> Result<()> {
    let file = format!("deploy/examples/{example}.yaml");
    println!("$ kubectl apply -f {file}");
    stack.plane.kubectl(["apply".as_ref(), "-f".as_ref(), root().join(file).as_os_str()]).await?.success()?;
    Ok(())
}

/// Prints each change of one example wrapper.
struct Story {
    changes: BoxStream<'static, watcher::Result<DynamicObject>>,
    began: Instant,
    last_line: String,
}

impl Story {
    /// Applies the example, whose wrapper has the name of its file.
    async fn begin(stack: &Stack, example: &str) -> Result<Self> {
        let api = wrappers(stack.plane.client()?, NAMESPACE);
        let mut events =
            watcher(api, watcher::Config::default().fields(&format!("metadata.name={example}"))).boxed();
        while !matches!(events.try_next().await?, Some(watcher::Event::InitDone)) {}
        let began = Instant::now();
        apply(stack, example).await?;
        Ok(Self { changes: events.applied_objects().boxed(), began, last_line: String::new() })
    }

    async fn until(&mut self, reached: impl Fn(&Status) -> bool) -> Result<()> {
        loop {
            let change = tokio::time::timeout(PATIENCE, self.changes.try_next()).await;
            let Some(wrapper) = change.context("the AppWrapper stopped changing")?? else {
                bail!("the watch ended")
            };
            let status: Status = serde_json::from_value(wrapper.data["status"].clone()).unwrap_or_default();
            let line = describe(&status);
            if line != self.last_line {
                self.say(&line);
                self.last_line = line;
            }
            if reached(&status) {
                return Ok(());
            }
        }
    }

    fn say(&self, line: &str) {
        println!("  {:4.1}s  {}", self.began.elapsed().as_secs_f64(), line.trim_end());
    }
}

fn describe(status: &Status) -> String {
    let Some(phase) = status.phase else { return String::new() };
    let message = |type_| {
        status.conditions.having(type_, true).map(|held| format!("{}: {}", held.reason, held.message))
    };
    let detail = match phase {
        Phase::Running => message(condition::UNHEALTHY).or_else(|| message(condition::PODS_READY)),
        Phase::Resetting => Some(format!("retry {}; quota is kept", status.resetting_count)),
        Phase::Suspended => Some("waiting for quota".into()),
        Phase::Succeeded => Some("quota is free".into()),
        _ => None,
    };
    format!("{:10} {}", phase.to_string(), detail.unwrap_or_default())
}
