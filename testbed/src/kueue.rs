//! Kueue for tests: the real program if there is one, else a stand-in.

mod config;
mod crds;
mod real;
mod stand_in;
mod webhooks;

use std::{env, path::PathBuf};

use kube::{
    Api, Client, Config,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use crate::{ControlPlane, Error, Process, Result, control_plane::KUEUE_USER};

const GROUP: &str = "kueue.x-k8s.io";
const VERSION: &str = "v1beta2";
const NAMESPACE: &str = "kueue-system";

/// How Kueue's configuration lists AppWrapper.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Integration {
    /// Under `externalFrameworks`: another controller makes the Workloads.
    #[default]
    External,
    /// Under `frameworks`: a real Kueue makes the Workloads. The stand-in makes none.
    BuiltIn,
    /// Not at all.
    Neither,
}

/// The options of a [`Kueue`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct KueueBuilder {
    integration: Integration,
    extra_config: Vec<String>,
}

impl KueueBuilder {
    /// How the configuration lists AppWrapper; [`Integration::External`] by default.
    pub fn integration(self, integration: Integration) -> Self {
        Self { integration, ..self }
    }

    /// Sets top-level keys of Kueue's Configuration, such as `waitForPodsReady`. Calls add up.
    ///
    /// It cannot change what Kueue listens on.
    pub fn extra_config(mut self, yaml: &str) -> Self {
        self.extra_config.push(yaml.into());
        self
    }

    /// Installs the CRDs and the ConfigMap, starts Kueue and waits until it works.
    ///
    /// Install the AppWrapper CRD first.
    pub async fn start(self, plane: &ControlPlane) -> Result<Kueue> {
        let (binary, data) = (Kueue::real_binary(), path_from("UPSTREAM_DATA"));
        if binary.is_some() && data.is_none() {
            return Err(Error::Usage("KUEUE_BIN needs UPSTREAM_DATA, for Kueue's CRDs".into()));
        }
        let extra = config::parse(&self.extra_config)?;
        let config = config::build(self.integration, &extra);
        plane.create_namespace(NAMESPACE).await?;
        config::publish(plane.client()?, &config).await?;
        let engine = if let Some(binary) = binary {
            let mut real = real::Real::prepare(plane, binary).await?;
            crds::install(plane, data.as_deref(), Some(&real.url())).await?;
            real.restart(plane.client()?, config).await?;
            Engine::Real(Box::new(real))
        } else {
            crds::install(plane, data.as_deref(), None).await?;
            Engine::StandIn { _task: stand_in::start(plane.quiet_client(KUEUE_USER)?, &config)? }
        };
        Ok(Kueue { admin: plane.config(), extra, engine })
    }
}

/// The Kueue that `KUEUE_BIN` names, or else a stand-in for its core. It stops when dropped.
///
/// Both act as the user `kueue`. The stand-in runs on the runtime that started it.
pub struct Kueue {
    admin: Config,
    extra: Value,
    engine: Engine,
}

enum Engine {
    Real(Box<real::Real>),
    StandIn { _task: AbortOnDropHandle<()> },
}

impl Kueue {
    /// The default options.
    pub fn builder() -> KueueBuilder {
        KueueBuilder::default()
    }

    /// The program that `KUEUE_BIN` names.
    pub fn real_binary() -> Option<PathBuf> {
        path_from("KUEUE_BIN")
    }

    /// Whether this is a real Kueue rather than the stand-in.
    pub fn is_real(&self) -> bool {
        matches!(self.engine, Engine::Real(_))
    }

    /// The process of a real Kueue.
    pub fn process(&self) -> Option<&Process> {
        match &self.engine {
            Engine::Real(real) => real.process.as_ref(),
            Engine::StandIn { .. } => None,
        }
    }

    /// Rewrites the ConfigMap, restarts a real Kueue and waits until it works again.
    pub async fn reconfigure(&mut self, integration: Integration) -> Result<()> {
        let client = Client::try_from(self.admin.clone())?;
        let config = config::build(integration, &self.extra);
        // Stopped first, so that the ConfigMap never disowns an integration that is still running.
        if let Engine::Real(real) = &mut self.engine {
            real.process = None;
        }
        config::publish(client.clone(), &config).await?;
        match &mut self.engine {
            Engine::Real(real) => real.restart(client, config).await,
            Engine::StandIn { .. } => Ok(()),
        }
    }
}

fn path_from(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn resource(kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, VERSION, kind))
}

fn all(client: &Client, kind: &str) -> Api<DynamicObject> {
    Api::all_with(client.clone(), &resource(kind))
}
