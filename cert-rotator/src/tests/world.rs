//! An API server with one Secret and two configurations, and replicas that watch it.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use oarlock_controller_runtime::Key;
use serde_json::json;

use crate::{
    Lifetimes, Settings,
    certificate::Leaf,
    configuration::Configuration,
    issue,
    plan::plan,
    secret::{Data, Stored},
    serving::{Served, View, choose, ready},
};

pub const SECOND: Duration = Duration::from_secs(1);
pub const NAME: &str = "hook.ns.svc";
pub const FAST: Lifetimes =
    Lifetimes { ca: Duration::from_secs(20), leaf: Duration::from_secs(8), overlap: Duration::from_secs(2) };

pub fn settings(names: &[&str], lifetimes: Lifetimes) -> Settings {
    Settings {
        secret: Key::new("ns", "cert"),
        dns_names: names.iter().map(|&name| name.into()).collect(),
        ca_name: "ca".into(),
        ca_organization: "org".into(),
        optional_configurations: Vec::new(),
        mutating_configurations: vec!["m".into()],
        validating_configurations: vec!["v".into()],
        rotate: true,
        lifetimes,
    }
}

#[derive(Clone)]
pub struct Cluster {
    pub now: Timestamp,
    pub data: Option<Data>,
    pub truth: View,
    /// What replicas wrote: the reason for a Secret, or "bundle".
    pub writes: Vec<&'static str>,
    pub secret_writable: bool,
    revision: u32,
}

impl Cluster {
    /// Freshly installed: no Secret, no bundles.
    pub fn new(now: Timestamp) -> Self {
        let truth = View { secret: Arc::default(), configurations: vec![None, None] };
        let mut cluster =
            Self { now, data: None, truth, writes: Vec::new(), secret_writable: true, revision: 0 };
        cluster.set_bundles(b"");
        cluster
    }

    pub fn set_secret(&mut self, data: Option<Data>) {
        self.revision += 1;
        let stored = data.as_ref().map(|data| Stored::parse(&self.revision.to_string(), data));
        (self.truth.secret, self.data) = (Arc::new(stored.unwrap_or_default()), data);
    }

    pub fn set_key(&mut self, key: &str, value: &[u8]) {
        let mut data = self.data.clone().unwrap_or_default();
        data.insert(key.into(), ByteString(value.into()));
        self.set_secret(Some(data));
    }

    pub fn set_bundle(&mut self, place: usize, bundle: &[u8]) {
        self.revision += 1;
        let webhook = json!({"name": "hook", "clientConfig": {"caBundle": ByteString(bundle.into())}});
        let entries = vec![serde_json::from_value(webhook).unwrap()];
        let configuration = Configuration { resource_version: self.revision.to_string(), entries };
        self.truth.configurations[place] = Some(Arc::new(configuration));
    }

    pub fn set_bundles(&mut self, bundle: &[u8]) {
        (0..2).for_each(|place| self.set_bundle(place, bundle));
    }

    /// As another issuer leaves things.
    pub fn install(&mut self, data: &Data) {
        self.set_secret(Some(data.clone()));
        self.set_bundles(&data["ca.crt"].0);
    }

    pub fn leaf(&self) -> Arc<Leaf> {
        self.truth.secret.leaf.clone().unwrap()
    }

    pub fn in_step(&self) -> bool {
        self.truth.present().all(|found| found.holds(&self.truth.secret.bundle))
    }

    /// Runs replicas with perfect watches until they write no more, and returns what they wrote.
    pub fn settle(&mut self, replicas: &mut [Replica]) -> Vec<&'static str> {
        for _ in 0..10 {
            let before = self.writes.len();
            for replica in &mut *replicas {
                replica.view = self.truth.clone();
                replica.reconcile(self);
            }
            if self.writes.len() == before {
                return std::mem::take(&mut self.writes);
            }
        }
        panic!("the writes do not end: {:?}", self.writes);
    }
}

#[derive(Clone)]
pub struct Replica {
    pub settings: Settings,
    pub view: View,
    pub served: Option<Served>,
    pub skew: SignedDuration,
    /// On the cluster's clock.
    pub wake_at: Option<Timestamp>,
}

impl Replica {
    pub fn new(settings: Settings, cluster: &Cluster) -> Self {
        Self {
            settings,
            view: cluster.truth.clone(),
            served: None,
            skew: SignedDuration::ZERO,
            wake_at: None,
        }
    }

    /// Makes the controller's writes under the controller's preconditions.
    pub fn reconcile(&mut self, cluster: &mut Cluster) {
        let now = cluster.now + self.skew;
        self.served = choose(&self.settings, &self.view, self.served.as_ref(), now);
        let plan = plan(&self.settings, &self.view, self.served.as_ref(), now);
        self.wake_at = plan.wake_at.map(|time| time - self.skew);
        if self.view.secret != cluster.truth.secret {
            return;
        }
        for place in plan.publish_to {
            if self.view.configurations[place] == cluster.truth.configurations[place] {
                cluster.set_bundle(place, &plan.bundle);
                cluster.writes.push("bundle");
            }
        }
        if let Some(draft) = plan.secret.filter(|_| cluster.secret_writable) {
            cluster.writes.push(draft.reason);
            cluster.set_secret(Some(issue::complete(&self.settings, draft, now).unwrap()));
        }
    }

    /// Whether the API server's calls to this replica succeed, whatever the replica believes.
    pub fn reachable(&self, cluster: &Cluster) -> Result<(), String> {
        ready(&self.settings, &cluster.truth, self.served.as_ref(), cluster.now)
    }

    pub fn serves(&self, leaf: &Leaf) -> bool {
        self.served.as_ref().is_some_and(|served| served.leaf.certificate == leaf.certificate)
    }
}
