//! Watches pods and takes each through its steps, in a task of its own.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
    runtime::watcher::{self, Event, watcher},
};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::{
    sync::{Semaphore, watch},
    time::{Instant, sleep, timeout},
};

use super::{
    script::{Step, next_step, stage},
    status::status,
};

const RETRY: Duration = Duration::from_millis(250);

/// Each call in flight takes a connection.
const MAX_CALLS: usize = 32;

pub(super) struct Kubelet {
    client: Client,
    node: String,
    calls: Semaphore,
}

impl Kubelet {
    pub fn new(client: Client, node: &str) -> Self {
        Self { client, node: node.into(), calls: Semaphore::new(MAX_CALLS) }
    }

    pub async fn run(self) {
        let kubelet = Arc::new(self);
        let mut events = pin!(watcher(Api::<Pod>::all(kubelet.client.clone()), watcher::Config::default()));
        // A worker ends when its sender is dropped.
        let mut workers = HashMap::new();
        // The workers whose pods a relist has not shown yet.
        let mut unlisted = HashMap::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Apply(mut pod) | Event::InitApply(mut pod)) => {
                    pod.metadata.managed_fields = None;
                    let (uid, pod) = (pod.uid(), Arc::new(pod));
                    let worker =
                        workers.remove(&uid).or_else(|| unlisted.remove(&uid)).unwrap_or_else(|| {
                            let (updates, latest) = watch::channel(pod.clone());
                            tokio::spawn(kubelet.clone().tend(latest));
                            updates
                        });
                    worker.send_if_modified(|known| {
                        std::mem::replace(known, pod).resource_version() != known.resource_version()
                    });
                    workers.insert(uid, worker);
                }
                Ok(Event::Delete(pod)) => drop(workers.remove(&pod.uid())),
                Ok(Event::Init) => unlisted.extend(workers.drain()),
                Ok(Event::InitDone) => unlisted.clear(),
                Err(error) => {
                    tracing::debug!(%error, "the simulated node cannot watch pods");
                    sleep(RETRY).await;
                }
            }
        }
    }

    async fn tend(self: Arc<Self>, mut latest: watch::Receiver<Arc<Pod>>) {
        // Timed here, because the timestamps in a pod are whole seconds.
        let mut entered = (stage(&latest.borrow()), Instant::now());
        loop {
            let pod = latest.borrow_and_update().clone();
            if entered.0 != stage(&pod) {
                entered = (stage(&pod), Instant::now());
            }
            let wait = match next_step(&pod, &self.node) {
                None => Duration::MAX,
                Some((_, delay)) if entered.1.elapsed() < delay => delay.saturating_sub(entered.1.elapsed()),
                Some((step, _)) => match self.perform(&pod, &step).await {
                    Ok(()) => Duration::MAX,
                    Err(error) => {
                        tracing::debug!(pod = pod.name_any(), ?step, %error, "the simulated node will retry");
                        RETRY
                    }
                },
            };
            // After a write, and after a conflict, a newer version is on its way.
            if let Ok(Err(_pod_is_gone)) = timeout(wait, latest.changed()).await {
                return;
            }
        }
    }

    /// Takes a step, provided that the pod is still the one that it was decided on.
    pub async fn perform(&self, pod: &Pod, step: &Step) -> kube::Result<()> {
        let _permit = self.calls.acquire().await;
        let pods = Api::<Pod>::namespaced(self.client.clone(), &pod.namespace().unwrap_or_default());
        let name = pod.name_any();
        let metadata = json!({"name": name, "uid": pod.uid(), "resourceVersion": pod.resource_version()});
        match step {
            Step::Bind => {
                let binding = json!({"metadata": metadata, "target": {"name": self.node}});
                let _: IgnoredAny =
                    pods.create_subresource("binding", &name, &PostParams::default(), &binding).await?;
            }
            Step::Report(state) => {
                let patch = Patch::Strategic(json!({"metadata": metadata, "status": status(pod, state)}));
                pods.patch_status(&name, &PatchParams::default(), &patch).await?;
            }
            Step::Delete => {
                let same_pod = Preconditions { uid: pod.uid(), resource_version: None };
                pods.delete(&name, &DeleteParams::default().grace_period(0).preconditions(same_pod)).await?;
            }
        }
        Ok(())
    }
}
