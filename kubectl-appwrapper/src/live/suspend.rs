//! `suspend` and `resume`.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use kube::Client;
use oarlock_api::{
    kueue::queue_name,
    workload::{self, Phase},
};
use oarlock_controller_runtime::{Key, Objects, describe};
use serde_json::json;

use super::{view::View, workload::Queueing};
use crate::{cli::Named, output::print};

/// How long a wrapper that has just been created gets to be given its Workload.
const PATIENCE: Duration = Duration::from_secs(5);

pub async fn run(Named { name }: &Named, suspend: bool, client: &Client) -> Result<()> {
    let (mut view, wrapper) = View::of_one(client, name).await?;
    let (metadata, phase) = (&wrapper.metadata, wrapper.status.phase);
    // A suspend ends the time for which a failed wrapper keeps its resources.
    let is_over = phase == Some(Phase::Succeeded) || (phase == Some(Phase::Failed) && !suspend);
    ensure!(!is_over, "AppWrapper {name} has finished, and will not run again");
    ensure!(!metadata.is_deleting(), "AppWrapper {name} is being deleted");

    let is_queued = queue_name(metadata).is_some() && phase != Some(Phase::Failed);
    let workload_arrives = async {
        while is_queued && view.queueing(&wrapper) == Queueing::NoWorkload {
            view.changes().await;
        }
    };
    let _ = tokio::time::timeout(PATIENCE, workload_arrives).await;
    // Kueue would undo a change to the spec.suspend of a wrapper that it manages.
    let (resource, target, spec) = match (view.queueing(&wrapper), view.workloads) {
        (Queueing::Workload(workload), Ok(workloads)) if phase != Some(Phase::Failed) => {
            (workloads.resource, workload.metadata, json!({"active": !suspend}))
        }
        (Queueing::NoWorkload, _) if is_queued => {
            bail!("AppWrapper {name} is queued, but has no Workload yet")
        }
        (Queueing::Unreadable(why), _) if is_queued => bail!("cannot find the Workload of {name}: {why}"),
        _ => (workload::resource(), metadata.clone(), json!({"suspend": suspend})),
    };
    let through = if resource.kind == workload::KIND {
        String::new()
    } else {
        format!(" through Workload {}", target.name)
    };
    // A UID cannot be changed, so it is a precondition.
    let (key, patch) =
        (Key::new(&target.namespace, &target.name), json!({"metadata": {"uid": target.uid}, "spec": spec}));
    Objects::new(client.clone(), resource)
        .merge(&key, &patch)
        .await
        .map_err(|error| anyhow!(describe(&error)))?;
    print(&format!("appwrapper/{name} {}{through}\n", if suspend { "suspended" } else { "resumed" }))
}
