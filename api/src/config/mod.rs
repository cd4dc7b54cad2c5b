//! The operator's configuration, as kept in its ConfigMap.

mod read;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, collections::BTreeMap, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::Value;

use crate::{duration, workload::kinds::Kinds};

/// The ConfigMap that is read unless `--config` names another.
pub const DEFAULT_CONFIG_MAP: &str = "appwrapper-operator-config";

/// Every setting. [`Config::read`] makes one from YAML.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// How wrappers are admitted and run.
    pub appwrapper: AppWrapperConfig,
    /// The webhook's certificate.
    pub cert_management: CertManagement,
    /// Defaults for flags.
    pub controller_manager: ControllerManager,
    /// If false, the webhook serves nothing.
    pub webhooks_enabled: Option<bool>,
}

/// How wrappers are admitted and run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AppWrapperConfig {
    /// The queue of a wrapper that names none.
    pub default_queue_name: String,
    /// The scheduler of a pod template that names none.
    pub scheduler_name: String,
    /// Unless false, a user may wrap only what they could create directly.
    #[serde(rename = "userRBACAdmissionCheck")]
    pub user_rbac_admission_check: Option<bool>,
    /// Node health.
    pub autopilot: Autopilot,
    /// The defaults and ceilings of wrappers' settings.
    pub fault_tolerance: FaultTolerance,
    /// Further kinds, in the form of the built-in table. One with the same name replaces a built-in one.
    #[schemars(with = "Value")]
    pub kinds: Kinds,
    /// Whether we manage Kueue's Workloads. Unset, Kueue's own configuration decides.
    pub enable_kueue_integrations: Option<bool>,
    /// Kueue's ConfigMap as `namespace/name`, if it is not `kueue-system/kueue-manager-config`.
    pub kueue_config_map: String,
    /// Overrides of Kueue's own settings. The spelling is the Go operator's.
    pub kueue_job_reconciller: KueueJobReconciler,
    /// Turns off the admission of Workloads that descend from a wrapper.
    pub disable_child_admission_ctrl: bool,
    /// The ClusterQueue whose lending limit follows the capacity of unhealthy nodes.
    pub slack_queue_name: String,
}

/// Overrides of Kueue's own settings.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KueueJobReconciler {
    /// Whether a wrapper that names no queue waits for quota too.
    pub manage_jobs_without_queue_name: Option<bool>,
    /// Accepted, and never needed: `PodsReady` is always written.
    pub wait_for_pods_ready: Option<Value>,
}

/// How node labels tell of unhealthy resources.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Autopilot {
    /// Keep pods off the nodes that are marked for a resource which they use.
    pub inject_anti_affinities: bool,
    /// Reset a gang that uses a resource which is marked NoExecute.
    pub monitor_nodes: bool,
    /// The node labels that mark each resource.
    pub resource_taints: BTreeMap<String, Vec<Taint>>,
    /// The weight of the affinity for PreferNoSchedule.
    pub prefer_no_schedule_weight: i32,
}

/// A node label, and what it means for a resource.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Taint {
    /// The label's key.
    pub key: String,
    /// The label's value.
    #[serde(default)]
    pub value: String,
    /// Its meaning.
    pub effect: Effect,
}

/// As for a node's taints, from the mildest up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
pub enum Effect {
    /// Other nodes are preferred.
    PreferNoSchedule,
    /// No new pod is placed there.
    NoSchedule,
    /// Running pods leave too.
    NoExecute,
}

impl Default for Autopilot {
    fn default() -> Self {
        let marks = [
            ("WARN", Effect::PreferNoSchedule),
            ("TESTING", Effect::NoSchedule),
            ("EVICT", Effect::NoExecute),
        ];
        let taint = |(value, effect): (&str, _)| Taint {
            key: "autopilot.ibm.com/gpuhealth".into(),
            value: value.into(),
            effect,
        };
        Self {
            inject_anti_affinities: true,
            monitor_nodes: true,
            resource_taints: [("nvidia.com/gpu".into(), marks.map(taint).into())].into(),
            prefer_no_schedule_weight: 50,
        }
    }
}

impl Autopilot {
    /// The resources that a node with these labels has marked with `effect` or worse.
    pub fn marked<'a>(
        &'a self,
        labels: &'a crate::StringMap,
        effect: Effect,
    ) -> impl Iterator<Item = &'a str> {
        let applies =
            move |taint: &Taint| taint.effect >= effect && labels.get(&taint.key) == Some(&taint.value);
        self.resource_taints
            .iter()
            .filter(move |(_, taints)| taints.iter().any(applies))
            .map(|(name, _)| name.as_str())
    }
}

/// The defaults and ceilings of [`Settings`](crate::workload::Settings).
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FaultTolerance {
    /// Default of `admissionGracePeriodDuration`.
    pub admission_grace_period: Period,
    /// Default of `warmupGracePeriodDuration`.
    pub warmup_grace_period: Period,
    /// Default of `failureGracePeriodDuration`.
    pub failure_grace_period: Period,
    /// Default of `retryPausePeriodDuration`.
    pub reset_pause: Period,
    /// Default of `retryLimit`.
    pub retry_limit: u32,
    /// Default of `retryPauseFactor`.
    pub reset_pause_factor: f64,
    /// Default of `retryPauseCap`.
    pub reset_pause_cap: Period,
    /// Default of `disruptionLimit`.
    pub disruption_limit: u32,
    /// Default of `restartWholeGang`.
    pub restart_whole_gang: bool,
    /// Default of `avoidFailedNode`.
    pub avoid_failed_node: bool,
    /// Default of `activeDeadlineDuration`.
    pub active_deadline: Option<Period>,
    /// Default of `ttlAfterFinishedDuration`.
    pub ttl_after_finished: Option<Period>,
    /// Default of `forcefulDeletionGracePeriodDuration`.
    pub deletion_grace_period: Period,
    /// Caps every period but the TTLs and the deadline.
    pub grace_period_ceiling: Period,
    /// Default and cap of `successTTLDuration`.
    #[serde(rename = "successTTLCeiling")]
    pub success_ttl_ceiling: Period,
}

impl Default for FaultTolerance {
    fn default() -> Self {
        Self {
            admission_grace_period: Period(Duration::from_mins(1)),
            warmup_grace_period: Period(Duration::from_mins(5)),
            failure_grace_period: Period(Duration::from_mins(1)),
            reset_pause: Period(Duration::from_secs(90)),
            retry_limit: 3,
            reset_pause_factor: 1.0,
            reset_pause_cap: Period(Duration::from_hours(1)),
            disruption_limit: 50,
            restart_whole_gang: false,
            avoid_failed_node: true,
            active_deadline: None,
            ttl_after_finished: None,
            deletion_grace_period: Period(Duration::from_mins(10)),
            grace_period_ceiling: Period(Duration::from_hours(24)),
            success_ttl_ceiling: Period(Duration::from_hours(168)),
        }
    }
}

/// The webhook's certificate.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CertManagement {
    /// The namespace of the Service and the Secret, if not the webhook's own.
    pub namespace: String,
    /// Accepted, and never needed: the certificate is served from memory.
    pub certificate_dir: String,
    /// The CA's common name.
    pub certificate_name: String,
    /// The CA's organization.
    pub certificate_org: String,
    /// The MutatingWebhookConfiguration that is given the CA.
    pub mutating_webhook_config_name: String,
    /// The ValidatingWebhookConfiguration that is given the CA.
    pub validating_webhook_config_name: String,
    /// The Service for which the certificate is issued.
    pub webhook_service_name: String,
    /// The Secret in which it is kept.
    pub webhook_secret_name: String,
    /// If false, something else, such as cert-manager, fills the Secret and the `caBundle`s.
    pub rotate: bool,
    /// How long a CA is valid.
    pub ca_lifetime: Option<Period>,
    /// How long a serving certificate is valid.
    pub certificate_lifetime: Option<Period>,
    /// How long two CAs are both trusted, before and after the switch from one to the other.
    pub overlap: Option<Period>,
}

impl Default for CertManagement {
    fn default() -> Self {
        Self {
            namespace: String::new(),
            certificate_dir: String::new(),
            certificate_name: "appwrapper-ca".into(),
            certificate_org: "appwrapper".into(),
            mutating_webhook_config_name: "appwrapper-mutating-webhook-configuration".into(),
            validating_webhook_config_name: "appwrapper-validating-webhook-configuration".into(),
            webhook_service_name: "appwrapper-webhook-service".into(),
            webhook_secret_name: "appwrapper-webhook-server-cert".into(),
            rotate: true,
            ca_lifetime: None,
            certificate_lifetime: None,
            overlap: None,
        }
    }
}

/// Defaults for flags.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ControllerManager {
    /// For `--health-addr`.
    pub health: Endpoint,
    /// For `--metrics-addr`.
    pub metrics: Endpoint,
    /// For `--leader-elect`.
    pub leader_election: Option<bool>,
    /// For `--enable-http2`.
    #[serde(rename = "enableHTTP2")]
    pub enable_http2: bool,
}

/// Where a server listens.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Endpoint {
    /// Such as `:8081`; empty for the default.
    pub bind_address: String,
}

/// A duration written as text, such as `90s`, or as a number of nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Period(pub Duration);

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let period = match Value::deserialize(deserializer)? {
            Value::String(text) => duration::parse(&text),
            Value::Number(number) => match number.as_f64() {
                // Nobody means this, and it would reset every gang at once.
                Some(nanos) if nanos > 0.0 && nanos < 1e6 => {
                    Err(format!("a bare {number} means nanoseconds; add a unit, such as {number}s"))
                }
                nanos => duration::parse(&format!("{}ns", nanos.unwrap_or_default())),
            },
            _ => Err("must be a duration such as \"90s\"".into()),
        };
        period.map(Self).map_err(D::Error::custom)
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({})
    }
}
