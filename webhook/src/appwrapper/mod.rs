//! Admission of AppWrappers.

mod default;
mod queueing;
mod validate;

use oarlock_api::{
    config::{AppWrapperConfig, Config},
    problem::Problem,
};
use oarlock_controller_runtime::Manager;
use serde::Deserialize;

pub use self::{default::Defaulter, queueing::Queueing, validate::Validator};
use crate::{
    access::Access,
    review::{Answer, Refusal},
};

/// What defaulting and validation share.
pub struct Admission {
    config: AppWrapperConfig,
    access: Access,
    queueing: Queueing,
}

/// A spec without its components.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpecHead {
    #[serde(default)]
    suspend: bool,
    managed_by: Option<String>,
}

impl Admission {
    pub fn new(manager: &mut Manager, config: Config) -> Self {
        Self {
            access: Access::new(manager.client(), config.appwrapper.kinds.clone()),
            queueing: Queueing::new(manager, &config),
            config: config.appwrapper,
        }
    }
}

/// The refusal when the API server left open whether a wrapper may run.
fn quota_unknown(mut answer: Answer, why: String) -> Answer {
    answer.refuse(
        Refusal::InternalError,
        Problem::new("spec.suspend", format!("cannot check for quota: {why}")),
    );
    answer
}
