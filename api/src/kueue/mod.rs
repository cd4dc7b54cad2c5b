//! The API group `kueue.x-k8s.io`, as far as AppWrappers meet it.

mod labels;
mod setup;

use kube::core::{ApiResource, GroupVersionKind};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

pub use self::{
    labels::{Change, check_labels, gates, max_execution_seconds, prebuilt_workload, queue_name},
    setup::{Configuration, Mode, Served, Setup, Unclaimed},
};
use crate::{metadata::Metadata, problem::cut, workload};

/// The API group.
pub const GROUP: &str = "kueue.x-k8s.io";
/// The version that we speak.
pub const VERSION: &str = "v1beta2";
/// Keeps a Workload, and so its quota, until its job has stopped.
pub const FINALIZER: &str = "kueue.x-k8s.io/resource-in-use";
/// The `spec.managedBy` of a job that is sent to another cluster, and that check's controller name.
pub const MULTI_KUEUE: &str = "kueue.x-k8s.io/multikueue";
/// Under Kueue's built-in integration, keeps a Workload from being admitted until the wrapper's status
/// has our pod sets. Before that Kueue counts by itself, and may admit on a count that it has since corrected.
pub const POD_SETS_GATE: &str = "workload.codeflare.dev/pod-sets";
/// The LocalQueue that a job joins if it names none.
pub const DEFAULT_QUEUE: &str = "default";

/// Keys of labels and annotations.
pub mod key {
    pub use crate::workload::label::QUEUE;

    /// On a Workload: its job's UID.
    pub const JOB_UID: &str = "kueue.x-k8s.io/job-uid";
    /// On a job: its WorkloadPriorityClass.
    pub const PRIORITY_CLASS: &str = "kueue.x-k8s.io/priority-class";
    /// On a job: how long it may run.
    pub const MAX_EXECUTION_TIME: &str = "kueue.x-k8s.io/max-exec-time-seconds";
    /// On a job: the Workload that someone else made for it.
    pub const PREBUILT_WORKLOAD: &str = "kueue.x-k8s.io/prebuilt-workload-name";
    /// On a job and its Workload: who must let it through before it is considered.
    pub const ADMISSION_GATED_BY: &str = "kueue.x-k8s.io/admission-gated-by";
    /// On a job: it may be resized while it runs.
    pub const ELASTIC_JOB: &str = "kueue.x-k8s.io/elastic-job";
}

/// The types of a Workload's conditions.
#[expect(missing_docs, reason = "Kueue documents them")]
pub mod condition {
    pub const QUOTA_RESERVED: &str = "QuotaReserved";
    pub const ADMITTED: &str = "Admitted";
    pub const EVICTED: &str = "Evicted";
    pub const REQUEUED: &str = "Requeued";
    pub const FINISHED: &str = "Finished";
    pub const PODS_READY: &str = "PodsReady";
}

/// Where one of Kueue's kinds is served.
pub fn resource(kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, VERSION, kind))
}

/// Where a Kueue that lacks our version serves one of its kinds.
pub fn older_resource(kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1beta1", kind))
}

/// The name that Kueue gives the Workload of a wrapper.
pub fn workload_name(wrapper: &str, uid: &str) -> String {
    let identity = format!("{}\n{}\n{wrapper}\n{uid}", workload::KIND, workload::GROUP);
    let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, identity.as_bytes());
    let hex: String = hash.as_ref().iter().take(3).map(|byte| format!("{byte:02x}")).collect();
    format!("{}-{}", cut(&format!("appwrapper-{wrapper}"), 247), cut(&hex, 5))
}

/// The name of the Workload that a wrapper asks for, or else would be given.
pub fn expected_workload(wrapper: &Metadata) -> String {
    prebuilt_workload(wrapper).map_or_else(|| workload_name(&wrapper.name, &wrapper.uid), str::to_owned)
}

/// Selects the Workloads that were made for a wrapper, which older releases of Kueue named otherwise.
pub fn workload_selector(wrapper: &Metadata) -> String {
    format!("{}={}", key::JOB_UID, wrapper.uid)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_workload_has_the_name_that_kueue_would_give_it() {
        assert_eq!(
            super::workload_name("demo", "00000000-0000-0000-0000-000000000000"),
            "appwrapper-demo-ffb87"
        );
    }
}
