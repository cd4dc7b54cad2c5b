//! Follows whether Kueue is installed and how it is configured.

use std::sync::{Arc, LazyLock, OnceLock};

use k8s_openapi::{
    api::core::v1::{ConfigMap, Namespace},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::Client;
use oarlock_api::{
    StringMap,
    config::Config,
    kueue::{self, Configuration, Mode, Served, Setup},
};
use oarlock_controller_runtime::{
    Cache, Key, Manager, Objects, Raw, Watch, WatchState, metrics,
    rbac::{READ, Rights, WATCH, named_rule, rule},
};
use prometheus::IntGaugeVec;
use serde::Deserialize;
use tokio::sync::{Notify, watch};
use tracing::{info, warn};

const CONFIGURATION_KEY: &str = "controller_manager_config.yaml";

static MODE: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauges("oarlock_kueue_mode", "1 for the current mode towards Kueue.", &["mode", "reason"])
});

/// Kueue's set-up as it is now. A change needs no restart.
pub struct Kueue {
    setup: watch::Receiver<Option<Arc<Setup>>>,
    namespaces: OnceLock<Cache<StringMap>>,
    client: Client,
}

impl Kueue {
    /// Starts following. The binary is not ready until the set-up is known.
    pub fn start(manager: &mut Manager, config: &Config) -> Arc<Self> {
        let crd = Key::new("", &crd_name("Workload"));
        let served = manager.cache(Watch::of::<CustomResourceDefinition>().only(&crd), served_by);
        let (namespace, name) = config.kueue_config_map();
        let map = Key::new(namespace, name);
        // Not the manager's, which would wait for ever if we may not read it.
        let configurations =
            Cache::start(manager.client(), Watch::of::<ConfigMap>().only(&map), configuration_in);
        let changed = Arc::new(Notify::new());
        let [on_crd, on_map] = [changed.clone(), changed.clone()];
        served.listen(move |_| on_crd.notify_one());
        configurations.listen(move |_| on_map.notify_one());

        let ((report, setup), config) = (watch::channel(None), config.clone());
        manager.spawn(async move {
            served.synced().await;
            let mut state = configurations.state();
            loop {
                let configuration = match (&*state.borrow_and_update(), configurations.get(&map)) {
                    (_, Some(read)) => {
                        Some(Result::clone(&read).map_err(|why| format!("ConfigMap {map}: {why}")))
                    }
                    (WatchState { synced: true, .. }, None) => {
                        Some(Err(format!("there is no ConfigMap {map}")))
                    }
                    (WatchState { error: Some(error), .. }, None) if error.code == Some(403) => {
                        Some(Err(format!("Oarlock may not read ConfigMap {map}")))
                    }
                    _ => None,
                };
                if let Some(configuration) = configuration {
                    let served = served.get(&crd).map_or(Served::Nothing, |served| *served);
                    publish(&report, Setup::decide(&config, served, configuration));
                }
                tokio::select! { () = changed.notified() => {}, _ = state.changed() => {} }
            }
        });
        let known = setup.clone();
        manager.ready_check("kueue-setup", move || {
            known.borrow().as_ref().map(drop).ok_or("not yet known".into())
        });
        Arc::new(Self { setup, namespaces: OnceLock::new(), client: manager.client() })
    }

    /// Adds what [`start`](Self::start) needs, and the right to watch these kinds of Kueue's as optional ones.
    pub fn add_rights(rights: &mut Rights, kinds: &[&str]) {
        let mut crds: Vec<_> = ["Workload"].iter().chain(kinds).map(|kind| crd_name(kind)).collect();
        crds.dedup();
        let plurals: Vec<_> = kinds.iter().map(|kind| kueue::resource(kind).plural).collect();
        let [crds, plurals] =
            [&crds, &plurals].map(|names| names.iter().map(String::as_str).collect::<Vec<_>>());
        rights.cluster.extend([
            named_rule("apiextensions.k8s.io", "customresourcedefinitions", &crds, WATCH),
            named_rule("", "configmaps", &[Config::default().kueue_config_map().1], WATCH),
            rule("", &["namespaces"], READ),
            rule(kueue::GROUP, &plurals, WATCH),
        ]);
    }

    /// The set-up, once it is known.
    pub async fn setup(&self) -> Arc<Setup> {
        let mut changes = self.changes();
        loop {
            if let Some(setup) = changes.borrow_and_update().clone() {
                return setup;
            }
            if changes.changed().await.is_err() {
                // The manager has stopped, and the process is ending.
                std::future::pending::<()>().await;
            }
        }
    }

    /// Tells of each new set-up.
    pub fn changes(&self) -> watch::Receiver<Option<Arc<Setup>>> {
        self.setup.clone()
    }

    /// The labels of each namespace, watched from the first call on.
    pub fn namespaces(&self) -> &Cache<StringMap> {
        self.namespaces.get_or_init(|| {
            Cache::start(self.client.clone(), Watch::of::<Namespace>().metadata_only(), labels_of)
        })
    }

    /// Whether jobs are queued in a namespace.
    pub async fn covers(&self, setup: &Setup, namespace: &str) -> kube::Result<bool> {
        if let Some(covered) = setup.covers_by_name(namespace) {
            return Ok(covered);
        }
        let key = Key::new("", namespace);
        if let Some(labels) = self.namespaces().get(&key) {
            return Ok(setup.covers(&labels));
        }
        let Some(raw) = Objects::of::<Namespace>(self.client.clone()).get_metadata(&key).await? else {
            return Ok(false);
        };
        Ok(setup.covers(&labels_of(&raw).map_err(kube::Error::SerdeError)?.unwrap_or_default()))
    }
}

fn publish(report: &watch::Sender<Option<Arc<Setup>>>, setup: Setup) {
    if report.borrow().as_deref() == Some(&setup) {
        return;
    }
    let [mode, reason] = setup.mode.labels();
    MODE.reset();
    MODE.with_label_values(&[mode, reason]).set(1);
    match &setup.mode {
        Mode::Unclaimed(_) => {
            warn!(mode, reason, "queued AppWrappers may wait for ever, since {}", setup.mode)
        }
        _ => info!(mode, reason, "Kueue's set-up: {}", setup.mode),
    }
    report.send_replace(Some(Arc::new(setup)));
}

fn crd_name(kind: &str) -> String {
    format!("{}.{}", kueue::resource(kind).plural, kueue::GROUP)
}

/// Decodes nothing of the schema, which is over a megabyte.
fn served_by(crd: &Raw) -> serde_json::Result<Option<Served>> {
    #[derive(Deserialize)]
    struct Spec {
        versions: Vec<Version>,
    }
    #[derive(Deserialize)]
    struct Version {
        name: String,
        served: bool,
    }
    let is_current = crd
        .spec::<Spec>()?
        .iter()
        .flat_map(|spec| &spec.versions)
        .any(|version| version.served && version.name == kueue::VERSION);
    Ok(Some(if is_current { Served::Current } else { Served::Older }))
}

fn configuration_in(map: &Raw) -> serde_json::Result<Option<Result<Configuration, String>>> {
    let data = map.decode::<ConfigMap>()?.data.unwrap_or_default();
    let yaml = data.get(CONFIGURATION_KEY).ok_or_else(|| format!("it has no key {CONFIGURATION_KEY}"));
    Ok(Some(yaml.and_then(|yaml| Configuration::read(yaml))))
}

fn labels_of(namespace: &Raw) -> serde_json::Result<Option<StringMap>> {
    Ok(Some(namespace.metadata::<oarlock_api::metadata::Metadata>()?.labels))
}
