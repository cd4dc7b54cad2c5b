//! What admission has to do with Kueue: who joins which queue, and who may run.

use std::sync::{Arc, OnceLock};

use kube::Client;
use oarlock_api::{
    condition::Conditions,
    config::Config,
    kueue::{self, DEFAULT_QUEUE, MULTI_KUEUE, Mode, Setup, condition, key, queue_name},
    metadata::Metadata,
    problem::Problem,
    workload::AppWrapper,
};
use oarlock_controller_runtime::{
    Cache, Key, Manager, Objects, Raw, Watch,
    rbac::{Rights, rule},
};
use oarlock_setup::Kueue;
use serde::Deserialize;
use serde_json::Value;

const WATCHED: [&str; 3] = ["LocalQueue", "ClusterQueue", "AdmissionCheck"];

pub struct Queueing {
    kueue: Arc<Kueue>,
    client: Client,
    default_queue_name: String,
    /// Started once we manage Workloads.
    queues: OnceLock<Queues>,
}

struct Queues {
    /// The ClusterQueue of each.
    local: Cache<String>,
    /// The admission checks of each.
    cluster: Cache<Vec<String>>,
    /// Only MultiKueue's.
    multi_kueue_checks: Cache<()>,
}

/// How things stand with Kueue in one namespace.
pub struct Standing<'a> {
    of: &'a Queueing,
    namespace: &'a str,
    pub setup: Arc<Setup>,
    /// Kueue's selector takes in the namespace, or there is no Kueue.
    covered: bool,
    /// Set while we manage Workloads.
    queues: Option<&'a Queues>,
}

impl Queueing {
    pub fn new(manager: &mut Manager, config: &Config) -> Self {
        let default_queue_name = config.appwrapper.default_queue_name.clone();
        Self {
            kueue: Kueue::start(manager, config),
            client: manager.client(),
            default_queue_name,
            queues: OnceLock::new(),
        }
    }

    pub fn add_rights(rights: &mut Rights) {
        Kueue::add_rights(rights, &WATCHED);
        rights.cluster.push(rule(kueue::GROUP, &["workloads"], &["get", "list"]));
    }

    pub async fn standing<'a>(&'a self, namespace: &'a str) -> kube::Result<Standing<'a>> {
        let setup = self.kueue.setup().await;
        let covered = setup.mode == Mode::NoKueue || self.kueue.covers(&setup, namespace).await?;
        let queues = setup.is_managing().then(|| self.queues.get_or_init(|| Queues::start(&self.client)));
        if let Some(Queues { local, cluster, multi_kueue_checks }) = queues {
            tokio::join!(local.synced(), cluster.synced(), multi_kueue_checks.synced());
        }
        Ok(Standing { of: self, namespace, setup, covered, queues })
    }
}

impl Queues {
    fn start(client: &Client) -> Self {
        let [local, cluster, checks] = WATCHED.map(|kind| Watch::new(kueue::resource(kind)).optional());
        let spec = |raw: &Raw| raw.spec::<Value>().map(Option::unwrap_or_default);
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Self {
            local: Cache::start(client.clone(), local, move |raw| Ok(text(&spec(raw)?["clusterQueue"]))),
            cluster: Cache::start(client.clone(), cluster, move |raw| {
                let checks = spec(raw)?["admissionChecksStrategy"]["admissionChecks"].take();
                Ok(checks
                    .as_array()
                    .map(|checks| checks.iter().filter_map(|check| text(&check["name"])).collect()))
            }),
            multi_kueue_checks: Cache::start(client.clone(), checks, move |raw| {
                Ok((spec(raw)?["controllerName"] == MULTI_KUEUE).then_some(()))
            }),
        }
    }
}

impl Standing<'_> {
    /// The queue for a wrapper that names none. Where nothing is queued it gets none, or it would never start.
    pub fn default_queue(&self, wrapper: &Metadata) -> Option<&str> {
        let configured = Some(self.of.default_queue_name.as_str()).filter(|name| !name.is_empty());
        let local = self.queues.and_then(|queues| queues.local.get(&Key::new(self.namespace, DEFAULT_QUEUE)));
        let by_convention = local.filter(|_| !self.has_queued_owner(wrapper)).map(|_| DEFAULT_QUEUE);
        configured.or(by_convention).filter(|_| self.covered && !self.is_left_to_its_owner(wrapper))
    }

    /// Whether a wrapper may run only with quota, given that it does or does not name a queue.
    pub fn needs_quota(&self, names_queue: bool) -> bool {
        self.setup.mode != Mode::NoKueue && (names_queue || (self.setup.manages_unlabelled && self.covered))
    }

    /// Whether the jobs of a LocalQueue run on other clusters.
    pub fn is_multi_kueue(&self, queue: &str) -> bool {
        self.queues.is_some_and(|queues| {
            let cluster_queue = queues.local.get(&Key::new(self.namespace, queue));
            let checks = cluster_queue.and_then(|name| queues.cluster.get(&Key::new("", &name)));
            checks.is_some_and(|checks| {
                checks.iter().any(|name| queues.multi_kueue_checks.get(&Key::new("", name)).is_some())
            })
        })
    }

    /// What a wrapper's author should know of its chances of admission.
    pub fn warning(&self, wrapper: &Metadata) -> Option<Problem> {
        let named = queue_name(wrapper).is_some();
        let warning = match &self.setup.mode {
            _ if !named && self.needs_quota(false) => {
                "is unset, so this AppWrapper waits until it is set: manageJobsWithoutQueueName is on"
                    .to_owned()
            }
            _ if !named => return None,
            Mode::NoKueue => "Kueue is not installed, so this AppWrapper runs without quota".to_owned(),
            Mode::Unclaimed(_) => format!("this AppWrapper may wait for ever, since {}", self.setup.mode),
            Mode::BuiltIn if self.is_left_to_its_owner(wrapper) => {
                "this AppWrapper waits for ever: Kueue's built-in integration gives no Workload to one that a queued job owns. Remove the label".to_owned()
            }
            _ if !self.covered => {
                "this AppWrapper waits until Kueue's managedJobsNamespaceSelector takes in its namespace"
                    .to_owned()
            }
            _ => return None,
        };
        Some(Problem::label(key::QUEUE, warning))
    }

    /// Whether a wrapper's Workload holds quota for all its pods right now. Never answered from a cache.
    pub async fn is_admitted(&self, wrapper: &AppWrapper) -> kube::Result<bool> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Workload {
            metadata: Metadata,
            status: Status,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            conditions: Conditions,
            admission: Admission,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Admission {
            pod_set_assignments: Vec<Counted>,
        }
        #[derive(Deserialize)]
        struct Counted {
            count: Option<i64>,
        }
        let (ours, wrapper) =
            (wrapper.pod_sets(&self.setup.kinds).unwrap_or_default().concat(), &wrapper.metadata);
        let holds_quota = |raw: &Raw| {
            let Workload { metadata, status: Status { conditions, admission } } =
                raw.decode().unwrap_or_default();
            metadata.controller().is_some_and(|owner| owner.uid == wrapper.uid)
                && admission.pod_set_assignments.len() == ours.len()
                && admission
                    .pod_set_assignments
                    .iter()
                    .zip(&ours)
                    .all(|(held, set)| held.count.is_none_or(|count| count >= set.count()))
                && conditions.is_true(condition::ADMITTED)
                && !conditions.is_true(condition::EVICTED)
                && !conditions.is_true(condition::FINISHED)
        };
        let is_older = self.setup.served == kueue::Served::Older;
        let resource = if is_older { kueue::older_resource("Workload") } else { kueue::resource("Workload") };
        let workloads = Objects::new(self.of.client.clone(), resource);
        let name = kueue::expected_workload(wrapper);
        if workloads.get(&Key::new(self.namespace, &name)).await?.as_ref().is_some_and(holds_quota) {
            return Ok(true);
        }
        Ok(workloads.list(self.namespace, &kueue::workload_selector(wrapper)).await?.iter().any(holds_quota))
    }

    fn is_left_to_its_owner(&self, wrapper: &Metadata) -> bool {
        self.setup.mode == Mode::BuiltIn && self.has_queued_owner(wrapper)
    }

    fn has_queued_owner(&self, wrapper: &Metadata) -> bool {
        wrapper.controller().is_some_and(|owner| self.setup.queues(&owner.api_version, &owner.kind))
    }
}
