//! Admission of AppWrappers.

mod default;
mod validate;

use oarlock_api::config::{AppWrapperConfig, Config};
use oarlock_controller_runtime::Manager;

pub use self::{default::Defaulter, validate::Validator};
use crate::access::Access;

/// What defaulting and validation share.
pub struct Admission {
    config: AppWrapperConfig,
    access: Access,
}

impl Admission {
    pub fn new(manager: &mut Manager, config: Config) -> Self {
        Self { access: Access::new(manager.client()), config: config.appwrapper }
    }
}
