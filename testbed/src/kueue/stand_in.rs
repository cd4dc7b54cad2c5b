//! A stand-in for Kueue's core: on each event it reads everything, decides and writes.

mod decide;
mod quota;
mod workload;

use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use kube::{
    Api, Client,
    api::{DynamicObject, ListParams, Patch, PatchParams},
    runtime::watcher::{self, watcher},
};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use self::{
    decide::{Cluster, PodsReady, decide},
    workload::{Workload, text},
};
use super::{all, resource};
use crate::Result;

const KINDS: [&str; 4] = ["Workload", "LocalQueue", "ClusterQueue", "ResourceFlavor"];
const RETRY: Duration = Duration::from_millis(50);

pub fn start(client: Client, config: &Value) -> Result<AbortOnDropHandle<()>> {
    let pods_ready = PodsReady::parse(&config["waitForPodsReady"])?;
    let watch = |kind| watcher(all(&client, kind), watcher::Config::default()).boxed();
    let mut events = stream::select_all(KINDS.map(watch));
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            let pause = pass(&client, &pods_ready).await.unwrap_or_else(|error| {
                tracing::debug!(%error, "the Kueue stand-in will try again");
                RETRY
            });
            if let Ok(Some(Err(_))) = timeout(pause, events.next()).await {
                sleep(RETRY).await;
            }
            while let Some(Some(Ok(_))) = events.next().now_or_never() {}
        }
    })))
}

/// Returns the time until the next deadline.
async fn pass(client: &Client, pods_ready: &PodsReady) -> Result<Duration> {
    // Lists, since a cache that lags behind our own writes would hand out quota twice.
    let list = async |kind| -> Result<Vec<Value>> {
        Ok(all(client, kind).list(&ListParams::default()).await?.iter().map(|object| json!(object)).collect())
    };
    let [a, b, c, d] = KINDS.map(list);
    let (workloads, local_queues, cluster_queues, flavors) = tokio::try_join!(a, b, c, d)?;
    let cluster = Cluster { workloads, local_queues, cluster_queues, flavors };
    let (changed, deadline) = decide(&cluster, pods_ready, Timestamp::now().as_second());
    for workload in changed {
        write(client, &workload).await?;
    }
    let millis = deadline.saturating_mul(1000).saturating_sub(Timestamp::now().as_millisecond());
    Ok(Duration::from_millis(millis.clamp(0, 3_600_000).unsigned_abs()))
}

async fn write(client: &Client, workload: &Workload) -> Result<()> {
    let (meta, kind) = (&workload.object["metadata"], resource("Workload"));
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), text(&meta["namespace"]), &kind);
    let (name, version) = (text(&meta["name"]), &meta["resourceVersion"]);
    if workload.deactivate {
        let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"active": false}});
        api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    } else {
        let patch = json!({
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "metadata": {"name": name, "uid": meta["uid"], "resourceVersion": version},
            "status": workload.admission_status(),
        });
        api.patch_status(name, &PatchParams::apply("kueue-admission").force(), &Patch::Apply(patch)).await?;
    }
    Ok(())
}
