//! Who makes the Workloads of AppWrappers in this cluster, and for which wrappers.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector, SelectorExt};
use serde::Deserialize;

use crate::{
    StringMap,
    config::Config,
    names::group_of,
    workload::{self, kinds::Kinds},
};

const BUILT_IN: &str = "workload.codeflare.dev/appwrapper";
const EXTERNAL: &str = "AppWrapper.v1beta2.workload.codeflare.dev";
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// Which Workload API the cluster has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Served {
    /// None: Kueue is not installed.
    Nothing,
    /// Only versions that we do not speak.
    Older,
    /// v1beta2.
    Current,
}

/// The parts of Kueue's own configuration that concern us.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Configuration {
    namespace: Option<String>,
    manage_jobs_without_queue_name: Option<bool>,
    managed_jobs_namespace_selector: Option<LabelSelector>,
    integrations: Option<Integrations>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Integrations {
    frameworks: Option<Vec<String>>,
    external_frameworks: Option<Vec<String>>,
    label_keys_to_copy: Option<Vec<String>>,
}

impl Configuration {
    /// Reads the YAML in Kueue's ConfigMap.
    pub fn read(yaml: &str) -> Result<Self, String> {
        let options = serde_saphyr::options! { with_snippet: false };
        let read: Self =
            serde_saphyr::from_str_with_options(yaml, options).map_err(|error| error.to_string())?;
        read.managed_jobs_namespace_selector
            .clone()
            .map(Selector::try_from)
            .transpose()
            .map_err(|error| error.to_string())?;
        Ok(read)
    }
}

/// Who makes the Workloads.
#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    /// Nobody, and no wrapper waits.
    NoKueue,
    /// We do.
    Managing {
        /// `enableKueueIntegrations` said so, and not Kueue's configuration.
        by_setting: bool,
    },
    /// Kueue's built-in integration does.
    BuiltIn,
    /// Nobody that we know of, so a wrapper that names a queue waits.
    Unclaimed(Unclaimed),
}

/// Why we stand by although Kueue's built-in integration is not known to be on.
#[derive(Clone, Debug, PartialEq)]
pub enum Unclaimed {
    /// Kueue does not serve v1beta2.
    OlderKueue,
    /// `enableKueueIntegrations` is false.
    Disabled,
    /// Kueue's configuration has AppWrapper in neither list.
    NotListed,
    /// Kueue's configuration cannot be read, for this reason.
    UnknownConfiguration(String),
}

/// The mode, and the settings that go with it.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    /// Who makes the Workloads.
    pub mode: Mode,
    /// Which Workload API the cluster has.
    pub served: Served,
    /// Whether a wrapper that names no queue is ours to queue too.
    pub manages_unlabelled: bool,
    /// The labels that a Workload takes from its wrapper.
    pub label_keys_to_copy: Vec<String>,
    /// The kinds that we know.
    pub kinds: Kinds,
    namespaces: Selector,
    frameworks: Vec<String>,
    external_frameworks: Vec<String>,
}

impl Setup {
    /// `kueue` is Kueue's configuration, or why it is not known.
    pub fn decide(ours: &Config, served: Served, kueue: Result<Configuration, String>) -> Self {
        let (unknown, kueue) = (kueue.as_ref().err().cloned(), kueue.unwrap_or_default());
        let integrations = kueue.integrations.unwrap_or_default();
        let frameworks = integrations.frameworks.unwrap_or_default();
        let external_frameworks = integrations.external_frameworks.unwrap_or_default();
        let lists = |list: &[String], name: &str| list.iter().any(|listed| listed == name);
        let mode = match (served, ours.appwrapper.enable_kueue_integrations, unknown) {
            (Served::Nothing, ..) => Mode::NoKueue,
            _ if lists(&frameworks, BUILT_IN) => Mode::BuiltIn,
            (Served::Older, ..) => Mode::Unclaimed(Unclaimed::OlderKueue),
            (_, Some(true), _) => Mode::Managing { by_setting: true },
            (_, Some(false), _) => Mode::Unclaimed(Unclaimed::Disabled),
            (_, None, Some(why)) => Mode::Unclaimed(Unclaimed::UnknownConfiguration(why)),
            _ if lists(&external_frameworks, EXTERNAL) => Mode::Managing { by_setting: false },
            _ => Mode::Unclaimed(Unclaimed::NotListed),
        };
        let kueue_namespace = kueue.namespace.unwrap_or_else(|| ours.kueue_config_map().0.to_owned());
        let all_but_system =
            Expression::NotIn(NAMESPACE_NAME.into(), ["kube-system".into(), kueue_namespace].into());
        let unlabelled = ours.appwrapper.kueue_job_reconciller.manage_jobs_without_queue_name;
        Self {
            manages_unlabelled: matches!(mode, Mode::Managing { .. })
                && unlabelled.or(kueue.manage_jobs_without_queue_name).unwrap_or(false),
            namespaces: kueue
                .managed_jobs_namespace_selector
                .and_then(|s| s.try_into().ok())
                .unwrap_or(all_but_system.into()),
            label_keys_to_copy: integrations.label_keys_to_copy.unwrap_or_default(),
            mode,
            served,
            kinds: ours.appwrapper.kinds.clone(),
            frameworks,
            external_frameworks,
        }
    }

    /// Whether we make the Workloads.
    pub fn is_managing(&self) -> bool {
        matches!(self.mode, Mode::Managing { .. })
    }

    /// Whether jobs are queued in a namespace with these labels.
    pub fn covers(&self, namespace_labels: &StringMap) -> bool {
        self.namespaces.matches(namespace_labels)
    }

    /// The same, if the namespace's name is enough to tell, as it is by default.
    pub fn covers_by_name(&self, namespace: &str) -> Option<bool> {
        use Expression::*;
        let on_name = |(In(key, _)
                       | NotIn(key, _)
                       | Equal(key, _)
                       | NotEqual(key, _)
                       | Exists(key)
                       | DoesNotExist(key))| { key == NAMESPACE_NAME };
        let labels = [(NAMESPACE_NAME.to_owned(), namespace.to_owned())].into();
        self.namespaces.clone().into_iter().all(on_name).then(|| self.covers(&labels))
    }

    /// Whether Kueue queues objects of a kind.
    pub fn queues(&self, api_version: &str, kind: &str) -> bool {
        let (group, lower) = (group_of(api_version), kind.to_lowercase());
        let built_in = if matches!(group, "" | "apps") { lower } else { format!("{group}/{lower}") };
        let external = format!("{kind}.{}.{group}", api_version.rsplit('/').next().unwrap_or_default());
        self.frameworks.contains(&built_in) || self.external_frameworks.contains(&external)
    }

    /// Whether Kueue may queue a component of this kind, or a job under it, a second time: it does so
    /// where it cannot follow the owners up to the wrapper.
    pub fn may_queue_again(&self, api_version: &str, kind: &str) -> bool {
        let is_unlisted = !self.frameworks.is_empty() && !self.queues(workload::API_VERSION, workload::KIND);
        // Kueue follows owners through the kinds that it has integrations for, enabled or not.
        let is_followed =
            Kinds::default().find(api_version, kind).is_some() && group_of(api_version) != "batch.volcano.sh";
        is_unlisted || !(is_followed || self.queues(api_version, kind))
    }
}

impl Mode {
    /// The mode and its reason, as two label values.
    pub fn labels(&self) -> [&'static str; 2] {
        match self {
            Self::NoKueue => ["standing-by", "NoKueue"],
            Self::Managing { by_setting: true } => ["managing", "Enabled"],
            Self::Managing { by_setting: false } => ["managing", "ExternalFramework"],
            Self::BuiltIn => ["standing-by", "BuiltInIntegration"],
            Self::Unclaimed(Unclaimed::OlderKueue) => ["standing-by", "OlderKueue"],
            Self::Unclaimed(Unclaimed::Disabled) => ["standing-by", "Disabled"],
            Self::Unclaimed(Unclaimed::NotListed) => ["standing-by", "NotListed"],
            Self::Unclaimed(Unclaimed::UnknownConfiguration(_)) => ["standing-by", "UnknownConfiguration"],
        }
    }
}

/// The reason for the mode and, where nobody admits wrappers, the setting to change.
impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoKueue => write!(f, "Kueue is not installed"),
            Self::Managing { by_setting: true } => write!(f, "appwrapper.enableKueueIntegrations is true"),
            Self::Managing { by_setting: false } => {
                write!(f, "Kueue lists AppWrapper under externalFrameworks")
            }
            Self::BuiltIn => write!(f, "Kueue's built-in AppWrapper integration is on"),
            Self::Unclaimed(Unclaimed::OlderKueue) => {
                write!(
                    f,
                    "Kueue does not serve v1beta2: upgrade it to 0.15, or add {BUILT_IN} to its integrations.frameworks"
                )
            }
            Self::Unclaimed(Unclaimed::Disabled) => {
                write!(
                    f,
                    "appwrapper.enableKueueIntegrations is false: unset it, or add {BUILT_IN} to Kueue's integrations.frameworks"
                )
            }
            Self::Unclaimed(Unclaimed::NotListed) => {
                write!(
                    f,
                    "Kueue does not list AppWrapper: add {EXTERNAL} to its integrations.externalFrameworks"
                )
            }
            Self::Unclaimed(Unclaimed::UnknownConfiguration(why)) => {
                write!(
                    f,
                    "Kueue's configuration is unknown ({why}): set appwrapper.kueueConfigMap or enableKueueIntegrations"
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Served::*, *};

    fn decided(ours: &str, served: Served, kueue: Option<&str>) -> Setup {
        let kueue = kueue.ok_or_else(|| "missing".to_owned()).and_then(Configuration::read);
        Setup::decide(&Config::read(&format!("appwrapper: {{{ours}}}")).unwrap().0, served, kueue)
    }

    #[test]
    fn the_built_in_integration_outranks_our_key_which_outranks_the_list() {
        let (built_in, external) = (
            format!("integrations: {{frameworks: [{BUILT_IN}]}}"),
            format!("integrations: {{externalFrameworks: [{EXTERNAL}]}}"),
        );
        let (on, off) = ("enableKueueIntegrations: true", "enableKueueIntegrations: false");
        let cases = [
            (on, Nothing, Some(&*external), "NoKueue"),
            (on, Current, Some(&built_in), "BuiltInIntegration"),
            ("", Older, Some(&built_in), "BuiltInIntegration"),
            (on, Older, Some(&external), "OlderKueue"),
            (on, Current, None, "Enabled"),
            (off, Current, Some(&external), "Disabled"),
            ("", Current, Some(&external), "ExternalFramework"),
            ("", Current, Some("integrations:\n  frameworks:\n"), "NotListed"),
            ("", Current, Some("integrations: ["), "UnknownConfiguration"),
            ("", Current, None, "UnknownConfiguration"),
        ];
        for (ours, served, kueue, reason) in cases {
            assert_eq!(decided(ours, served, kueue).mode.labels()[1], reason, "{ours} {served:?} {kueue:?}");
        }
    }

    #[test]
    fn settings_come_from_kueue_unless_ours_override_them() {
        let on = "enableKueueIntegrations: true";
        let default = decided(on, Current, Some("{}"));
        assert!(!default.manages_unlabelled);
        assert_eq!(
            ["team", "kube-system", "kueue-system"].map(|n| default.covers_by_name(n)),
            [true, false, false].map(Some)
        );

        let kueue = Some(
            "manageJobsWithoutQueueName: true\nmanagedJobsNamespaceSelector: {matchLabels: {queued: \"yes\"}}",
        );
        let chosen = decided(on, Current, kueue);
        assert!(chosen.manages_unlabelled && chosen.covers(&[("queued".into(), "yes".into())].into()));
        assert!(!chosen.covers(&StringMap::new()) && chosen.covers_by_name("team").is_none());
        let overridden = format!("{on}, kueueJobReconciller: {{manageJobsWithoutQueueName: false}}");
        assert!(!decided(&overridden, Current, kueue).manages_unlabelled);
    }

    #[test]
    fn queued_kinds_are_known_by_either_list() {
        let setup = decided(
            "",
            Current,
            Some("integrations: {frameworks: [batch/job, deployment], externalFrameworks: [X.v1.x.io]}"),
        );
        let cases = [
            ("batch/v1", "Job", true),
            ("apps/v1", "Deployment", true),
            ("x.io/v1", "X", true),
            ("x.io/v1", "Job", false),
        ];
        for (api_version, kind, queued) in cases {
            assert_eq!(setup.queues(api_version, kind), queued, "{kind}");
        }
    }
}
