//! The API group `workload.codeflare.dev`: AppWrappers.

mod crd;
mod examine;
mod history;
pub mod kinds;
pub mod path;
mod settings;
mod types;
mod update;

pub use self::{
    crd::{crd, resource},
    examine::{Examination, Examined, MOST_POD_SETS, examine},
    history::{Attempt, Disruption, Evidence},
    settings::{ExitCodes, Settings, check_annotations, period},
    types::*,
    update::{check_changed_metadata, check_changed_spec},
};

/// The API group.
pub const GROUP: &str = "workload.codeflare.dev";
/// The group and its one version.
pub const API_VERSION: &str = "workload.codeflare.dev/v1beta2";
/// The kind.
pub const KIND: &str = "AppWrapper";
/// The resource.
pub const PLURAL: &str = "appwrappers";

/// The value of `spec.managedBy` that means our controller.
pub const CONTROLLER: &str = "workload.codeflare.dev/appwrapper-controller";
/// Keeps a wrapper until all that it made is gone.
pub const FINALIZER: &str = "workload.codeflare.dev/finalizer";
/// The start of every annotation that is a setting.
pub const ANNOTATION_PREFIX: &str = "workload.codeflare.dev.appwrapper/";

/// The environment variable in which each container finds the number of its attempt.
pub const ATTEMPT_VARIABLE: &str = "APPWRAPPER_ATTEMPT";

/// Label keys.
pub mod label {
    /// On components and pods: the wrapper's name.
    pub const WRAPPER: &str = "workload.codeflare.dev/appwrapper";
    /// On components and pods: the wrapper's UID.
    pub const WRAPPER_UID: &str = "workload.codeflare.dev/appwrapper-uid";
    /// On components and pods: the component's index in the spec.
    pub const COMPONENT: &str = "workload.codeflare.dev/component";
    /// On components and pods: the number of the attempt that made them.
    pub const ATTEMPT: &str = "workload.codeflare.dev/attempt";
    /// On a wrapper: who created it.
    pub const USER: &str = "workload.codeflare.dev/user";
    /// On a wrapper: that user's UID.
    pub const USER_ID: &str = "workload.codeflare.dev/userid";
    /// On a wrapper: its LocalQueue.
    pub const QUEUE: &str = "kueue.x-k8s.io/queue-name";
}

/// The annotations of a pod set that tell topology-aware scheduling how its pods are ranked.
pub mod topology {
    /// The pod label with the pod's index.
    pub const POD_INDEX_LABEL: &str = "workload.codeflare.dev.appwrapper/tas-pod-index-label";
    /// The pod label with its sub-group's index.
    pub const SUB_GROUP_INDEX_LABEL: &str = "workload.codeflare.dev.appwrapper/tas-sub-group-index-label";
    /// The number of sub-groups.
    pub const SUB_GROUP_COUNT: &str = "workload.codeflare.dev.appwrapper/tas-sub-group-count";
}

/// Condition types.
pub mod condition {
    /// The wrapper holds quota.
    pub const QUOTA_RESERVED: &str = "QuotaReserved";
    /// Something of the wrapper, or this component, may exist.
    pub const RESOURCES_DEPLOYED: &str = "ResourcesDeployed";
    /// Enough pods run or have succeeded.
    pub const PODS_READY: &str = "PodsReady";
    /// Something is wrong; the reason says what.
    pub const UNHEALTHY: &str = "Unhealthy";
    /// The components are being deleted.
    pub const DELETING_RESOURCES: &str = "DeletingResources";
    /// On a component: it reported success in this attempt.
    pub const SUCCEEDED: &str = "Succeeded";
}
