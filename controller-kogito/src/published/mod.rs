//! What a service's pods publish: protobuf files, metrics and dashboards.
//!
//! It has a queue of its own, so that slow pods hold up no Deployment. They are asked once for each rollout.

mod fetch;

use std::{collections::HashMap, sync::Arc, time::Duration};

use oarlock_api::{
    deployment::{count, is_rolled_out},
    names::{is_data_key, to_dns_label},
};
use oarlock_controller_runtime::{
    Action, Backoff, Key, Manager, Priority, Queue, Reconciler,
    dependent::{Error, digest},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::fetch::{Fetcher, Folder, Offer, Site};
use crate::{
    WORKERS,
    failure::Failure,
    service::metrics_path,
    world::{Kogito, Kogitos, PROTOBUF_LABEL, World},
};

const PROTOBUF_FAILURE: &str = "ProtobufFetchFailure";
const MONITORING_FAILURE: &str = "MonitoringIntegrationFailure";
const RETRY: Backoff = Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(30) };
/// A Service takes a moment to reach a pod that has just turned ready.
const UNREPORTED_FAILURES: u32 = 2;

/// They must fit in one ConfigMap, which holds 1 MiB.
const PROTOBUF: Folder =
    Folder { path: "/persistence/protobuf", most_files: 256, most_bytes: 950_000, is_name: is_data_key };
const DASHBOARDS: Folder = Folder {
    path: "/monitoring/dashboards",
    most_files: 256,
    most_bytes: 8 << 20,
    is_name: |name| !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\\']),
};

#[derive(Clone)]
pub struct Published {
    world: Arc<World>,
    owners: Kogitos,
    queue: Queue,
    fetcher: Fetcher,
    asked: Arc<Mutex<HashMap<Key, Asked>>>,
}

#[derive(Default)]
struct Asked {
    /// Tells one rollout from the next.
    rollout: String,
    failures: u32,
    /// `None` until it is known.
    outcome: Option<Result<(), Failure>>,
}

impl Published {
    pub fn start(manager: &mut Manager, world: &Arc<World>, owners: &Kogitos) -> Self {
        let queue = Queue::new(&format!("{}Published", owners.queue().name()));
        for kind in [&world.protobufs, &world.monitors, &world.dashboards] {
            kind.clone().waking_if(&owners.on(queue.clone()), |_, _| false);
        }
        let (world, owners) = (world.clone(), owners.clone());
        let published = Self { world, owners, queue, fetcher: Fetcher::new(), asked: Arc::default() };
        manager.controller(published.queue.clone(), WORKERS, published.clone());
        published
    }

    /// Has the pods asked if they are new, and says what went wrong when they last were.
    pub fn follow(&self, service: &Kogito, deployment: &Value) -> Option<Failure> {
        let Some(rollout) = rollout(service, deployment) else {
            self.forget(service.key());
            return None;
        };
        let mut all = self.asked.lock();
        let asked = all.entry(service.key().clone()).or_default();
        if asked.rollout != rollout {
            *asked = Asked { rollout, ..Default::default() };
            self.queue.add(service.key().clone(), Priority::Normal);
        }
        let reported = service.status.conditions.having("Failed", true).and_then(|failed| {
            let ours =
                [PROTOBUF_FAILURE, MONITORING_FAILURE].into_iter().find(|reason| failed.reason == *reason);
            Some(Failure::new(ours?, &failed.message))
        });
        asked.outcome.clone().map_or(reported, Result::err)
    }

    pub fn forget(&self, key: &Key) {
        self.asked.lock().remove(key);
    }

    async fn protobuf(&self, service: &Kogito, site: &Site<'_>) -> Result<(), Unmet> {
        if service.spec.service_type.is_some() {
            return Ok(());
        }
        let Offer::Known(files) = site.folder(&PROTOBUF).await? else { return Ok(()) };
        let metadata = json!({"name": format!("{}-protobuf-files", service.name()), "labels": {"app": service.name(), PROTOBUF_LABEL: "true"}});
        let map = (!files.is_empty()).then(|| json!({"metadata": metadata, "data": files}));
        self.world.protobufs.apply_set(service, map).await?;
        Ok(())
    }

    async fn monitor(&self, service: &Kogito, site: &Site<'_>) -> Result<(), Unmet> {
        if !self.world.monitors.cache().is_served() {
            return Ok(());
        }
        let (name, path, is_https) =
            (service.name(), metrics_path(&service.spec), service.spec.monitoring.scheme == "https");
        // We know no CA of the pods', so metrics over TLS are taken on trust.
        let Offer::Known(has_metrics) = (if is_https { Offer::Known(true) } else { site.has(path).await? })
        else {
            return Ok(());
        };
        let monitor = json!({
            "metadata": {"labels": {"app": name, "name": "kogito-operator"}},
            "spec": {
                "selector": {"matchLabels": {"app": name}},
                "namespaceSelector": {"matchNames": [service.namespace()]},
                "endpoints": [{"port": "http", "path": path, "scheme": if is_https { "https" } else { "http" }}],
            },
        });
        self.world.monitors.apply_set(service, has_metrics.then_some(monitor)).await?;
        Ok(())
    }

    async fn dashboards(&self, service: &Kogito, site: &Site<'_>) -> Result<(), Unmet> {
        if !self.world.dashboards.cache().is_served() {
            return Ok(());
        }
        let Offer::Known(files) = site.folder(&DASHBOARDS).await? else { return Ok(()) };
        let dashboards = files.into_iter().map(|(file, text)| {
            // The dot, which no service's name has, keeps one service's names from another's.
            let name =
                format!("{}.{}", service.name(), to_dns_label(file.strip_suffix(".json").unwrap_or(&file)));
            json!({"metadata": {"name": name, "labels": {"app": service.name()}}, "spec": {"json": text}})
        });
        self.world.dashboards.apply_set(service, dashboards.collect::<Vec<_>>()).await?;
        Ok(())
    }
}

type Unmet = Box<dyn std::error::Error + Send + Sync>;

/// `None` unless a pod is available and no older one could answer in its place.
fn rollout(service: &Kogito, deployment: &Value) -> Option<String> {
    let is_done = count(deployment, "availableReplicas") > 0 && is_rolled_out(deployment);
    is_done.then(|| {
        digest(&(
            &deployment["metadata"]["uid"],
            &deployment["spec"]["template"],
            metrics_path(&service.spec),
            &service.spec.monitoring.scheme,
        ))
    })
}

impl Reconciler for Published {
    type Error = Error;

    async fn reconcile(&self, key: &Key) -> Result<Action, Error> {
        let rollout = self.asked.lock().get(key).map(|asked| asked.rollout.clone());
        let Some((service, rollout)) = self.owners.active(key).zip(rollout) else { return Ok(Action::Done) };
        let address = self.world.services.get(&service, key).unwrap_or_default();
        let Some(site) = self.fetcher.site(&self.world.settings, key, &address) else {
            // The Service's return changes no rollout, so this has it count as a new one.
            self.forget(key);
            return Ok(Action::Done);
        };
        let (protobuf, monitor, dashboards) = tokio::join!(
            self.protobuf(&service, &site),
            self.monitor(&service, &site),
            self.dashboards(&service, &site)
        );
        let outcome = (protobuf.map_err(|why| Failure::new(PROTOBUF_FAILURE, why)))
            .and(monitor.and(dashboards).map_err(|why| Failure::new(MONITORING_FAILURE, why)));

        let mut all = self.asked.lock();
        let Some(asked) = all.get_mut(key).filter(|asked| asked.rollout == rollout) else {
            return Ok(Action::Done);
        };
        asked.failures = if outcome.is_ok() { 0 } else { asked.failures.saturating_add(1) };
        if !(1..=UNREPORTED_FAILURES).contains(&asked.failures) && asked.outcome.as_ref() != Some(&outcome) {
            asked.outcome = Some(outcome);
            self.owners.queue().add(key.clone(), Priority::Normal);
        }
        Ok(if asked.failures == 0 { Action::Done } else { Action::After(RETRY.delay(asked.failures)) })
    }
}
