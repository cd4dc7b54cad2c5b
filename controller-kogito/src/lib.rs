//! Runs Kogito applications and their supporting services.
//!
//! ```text
//! KogitoInfra ── infra ──▶ ConfigMaps, Secrets, status ─┐
//! KogitoRuntime, KogitoSupportingService ── service ◀───┘──▶ Deployment, Service, ConfigMaps, Route
//!                                           └▶ published: asks the pods ──▶ protobuf files, monitor, dashboards
//! ```
//!
//! Each object has one writer. What a namespace's services share has a controller of its own, `viewer`
//! or `image_stream`, and the Data Index mounts the runtimes' protobuf files itself. `world` has the
//! caches, and says what wakes whom.

mod failure;
mod image_stream;
mod infra;
mod published;
mod service;
mod viewer;
mod world;

use std::sync::Arc;

use oarlock_api::{
    kogito::{self, Backend},
    names::group_of,
};
use oarlock_controller_runtime::{
    Manager,
    rbac::{self, MANAGE, Rights, WATCH, named_rule, rule},
};

use crate::{
    image_stream::ImageStreams, infra::Infras, published::Published, service::Services, viewer::Viewers,
    world::World,
};

/// The binary's name.
pub const NAME: &str = "controller-kogito";
/// The Lease under which it acts.
const LEASE: &str = "controller-kogito.oarlock.dev";

const WORKERS: usize = 16;
const FEW_WORKERS: usize = 4;

/// The flags that only this binary has.
#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// Where default images and those with a bare name are
    #[arg(long, env = "IMAGE_REGISTRY", value_name = "PREFIX", default_value = "quay.io/kiegroup")]
    pub image_registry: String,

    /// Tag of the supporting services' default images
    #[arg(long, value_name = "TAG", default_value = "1.44")]
    pub service_image_tag: String,

    /// Namespaces to act in, with commas between [default: all]
    #[arg(long, env = "WATCH_NAMESPACE", value_name = "NAMES", value_delimiter = ',')]
    pub watch_namespaces: Vec<String>,

    /// An http URL to ask in place of each Service, when running outside the cluster
    #[arg(long, env = "LOCAL_KOGITO_SERVICE_URL", value_name = "URL")]
    pub service_url: Option<http::Uri>,
}

impl Settings {
    fn watches(&self, namespace: &str) -> bool {
        self.watch_namespaces.is_empty()
            || self.watch_namespaces.iter().any(|it| it.is_empty() || it == namespace)
    }
}

/// Adds the controllers to a manager.
pub fn start(manager: &mut Manager, settings: Settings) {
    let world = Arc::new(World::new(manager, settings));
    for owners in [&world.runtimes, &world.supporting] {
        let published = Published::start(manager, &world, owners);
        manager.controller(
            owners.queue(),
            WORKERS,
            Services { world: world.clone(), owners: owners.clone(), published },
        );
    }
    manager.controller(world.infras.queue(), FEW_WORKERS, Infras(world.clone()));
    manager.controller(world.viewer_queue.clone(), FEW_WORKERS, Viewers(world.clone()));
    manager.controller(world.stream_queue.clone(), FEW_WORKERS, ImageStreams(world));
    manager.elect(LEASE);
}

/// The rights that the binary needs.
pub fn rights() -> Rights {
    let mut rights = (oarlock_setup::rights().with_controller(LEASE))
        .with_owners(kogito::GROUP, &kogito::KINDS.map(|kind| kind.plural))
        .with_dependents("", &["configmaps", "secrets", "services"])
        .with_dependents("apps", &["deployments"]);
    for (group, plural) in [("", "serviceaccounts"), (rbac::GROUP, "roles"), (rbac::GROUP, "rolebindings")] {
        rights.cluster.push(named_rule(group, plural, &[viewer::NAME], MANAGE));
    }
    let mut crds = Vec::new();
    for (api_version, _, plural) in world::OPTIONAL {
        rights = rights.with_dependents(group_of(api_version), &[plural]);
        crds.push(format!("{plural}.{}", group_of(api_version)));
    }
    for (_, api_version, _, plural) in Backend::SERVED {
        rights.cluster.push(rule(group_of(api_version), &[plural], WATCH));
        crds.push(format!("{plural}.{}", group_of(api_version)));
    }
    rights.cluster.dedup();
    crds.dedup();
    rights.with_optional(&crds.iter().map(String::as_str).collect::<Vec<_>>())
}
