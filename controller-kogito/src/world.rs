//! Every cache, and what wakes whom.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret, Service},
};
use oarlock_api::kogito::{
    self, Backend, InfraSpec, InfraStatus, References, ServiceSpec, ServiceStatus, ServiceType,
};
use oarlock_controller_runtime::{
    Cache, Index, Key, Manager, Queue, Watch,
    dependent::{Dependents, OPERATOR_LABEL, Owners, Primary, ReadOnly, Result, Seen},
};
use serde_json::Value;

use crate::{
    NAME, Settings, image_stream,
    infra::Server,
    service::{ENDPOINT, source_names},
    viewer::Viewer,
};

/// A runtime or a supporting service.
pub type Kogito = Primary<ServiceSpec, ServiceStatus>;
pub type Kogitos = Owners<ServiceSpec, ServiceStatus>;
pub type Infra = Primary<InfraSpec, InfraStatus>;

/// Marks a ConfigMap for the Data Index to mount, whoever made it.
pub const PROTOBUF_LABEL: &str = "kogito-protobuf";

/// The dependents that a cluster may not serve.
pub const OPTIONAL: [(&str, &str, &str); 4] = [
    ("route.openshift.io/v1", "Route", "routes"),
    ("image.openshift.io/v1", "ImageStream", "imagestreams"),
    ("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors"),
    ("integreatly.org/v1alpha1", "GrafanaDashboard", "grafanadashboards"),
];

pub struct World {
    pub settings: Settings,
    pub runtimes: Kogitos,
    pub supporting: Kogitos,
    pub infras: Owners<InfraSpec, InfraStatus>,
    pub runtimes_in: Index<String, Kogito>,
    pub supporting_in: Index<String, Kogito>,
    infra_users: [Index<Key, Kogito>; 2],

    pub deployments: Dependents,
    pub deployments_in: Index<String, Seen>,
    /// By each ConfigMap and Secret that their pods need.
    pub deployments_using: Index<Key, Seen>,
    pub services: Dependents,
    pub maps: Dependents,
    pub secrets: Dependents,
    pub routes: Dependents,
    pub monitors: Dependents,
    pub dashboards: Dependents,
    pub protobufs: Dependents,
    pub protobufs_in: Index<String, Seen>,
    pub streams: Dependents,
    pub stream_users: [Index<Key, Kogito>; 2],
    pub stream_queue: Queue,
    pub viewer: Viewer,
    pub viewer_queue: Queue,

    pub any_maps: ReadOnly,
    pub any_secrets: ReadOnly,
    /// In the order of [`Backend::SERVED`].
    pub servers: [Cache<Server>; 4],
}

impl World {
    pub fn new(manager: &mut Manager, settings: Settings) -> Self {
        let scoped = |watch: Watch| watch.within_each(&settings.watch_namespaces);
        let [runtimes, supporting] = [kogito::RUNTIME, kogito::SUPPORTING_SERVICE]
            .map(|kind| Owners::new(manager, scoped(Watch::new(kind.resource()))));
        let infras = Owners::new(manager, scoped(Watch::new(kogito::INFRA.resource())));
        let [routes, streams, monitors, dashboards] =
            OPTIONAL.map(|(api_version, kind, plural)| Watch::kind(api_version, kind, plural).optional());
        let mut dependents = |watch| Dependents::new(manager, scoped(watch));
        let of_services = |dependents: Dependents| dependents.waking(&runtimes).waking(&supporting);
        let maps = Watch::of::<ConfigMap>().labels(&format!("{OPERATOR_LABEL}={NAME},!{PROTOBUF_LABEL}"));
        let protobufs = dependents(Watch::of::<ConfigMap>().labels(&format!("{PROTOBUF_LABEL}=true")));
        // A build's stream is read too.
        let streams = dependents(streams.labels(""));
        let stream_users = [&runtimes, &supporting].map(|owners| {
            let settings = settings.clone();
            owners.awaiting(streams.cache());
            owners.reading(streams.cache(), move |user| {
                image_stream::wanted(&settings, user).map(|it| it.stream)
            })
        });
        let deployments = of_services(dependents(Watch::of::<Deployment>()));
        let world = Self {
            infra_users: [&runtimes, &supporting].map(|owners| owners.reading(infras.cache(), infras_of)),
            deployments_in: deployments.cache().by_namespace(),
            deployments_using: deployments.cache().index(sources_of),
            runtimes_in: runtimes.cache().by_namespace(),
            supporting_in: supporting.cache().by_namespace(),
            deployments,
            services: of_services(dependents(Watch::of::<Service>())),
            maps: of_services(dependents(maps)).waking(&infras),
            secrets: dependents(Watch::of::<Secret>()).waking(&infras),
            // Those of Kogito's operator too, for `disableRoute` to remove.
            routes: of_services(dependents(routes.labels("app"))),
            monitors: dependents(monitors),
            dashboards: dependents(dashboards),
            protobufs_in: protobufs.cache().by_namespace(),
            viewer: Viewer::new(&mut dependents),
            viewer_queue: Queue::new("KogitoViewer"),
            stream_queue: Queue::new("KogitoImageStream"),
            any_maps: ReadOnly::new(manager, scoped(Watch::of::<ConfigMap>())),
            any_secrets: ReadOnly::new(manager, scoped(Watch::of::<Secret>())),
            servers: Backend::SERVED.map(|(backend, api_version, kind, plural)| {
                let watch = scoped(Watch::kind(api_version, kind, plural).optional());
                manager.cache(watch, move |raw| Ok(Some(Server::new(backend, &raw.decode()?))))
            }),
            protobufs,
            streams,
            stream_users,
            runtimes,
            supporting,
            infras,
            settings,
        };
        world.wake_services();
        world.wake_infras();
        world.wake_shared();
        world
    }

    fn wake_services(&self) {
        let infras_giving = self.infras.cache().index(|key, infra| named(key, &infra.status.references));
        for (owners, users) in [&self.runtimes, &self.supporting].into_iter().zip(&self.infra_users) {
            let own = owners.cache().index(|key, it| {
                [&it.spec.properties_config_map, &it.spec.trust_store_secret].map(|name| key.sibling(name))
            });
            let (infras, users) = (infras_giving.clone(), users.clone());
            let readers = move |source: &Key| [own.keys(source), through(&infras, &users, source)].concat();
            // Every cache that `source` reads, since any of them may be the last to hear.
            for (ours, any) in [(&self.maps, &self.any_maps), (&self.secrets, &self.any_secrets)] {
                let (first, second) = (readers.clone(), readers.clone());
                owners.queue().follow(ours.cache(), move |change| first(change.key));
                owners.queue().follow(any.cache(), move |change| second(change.key));
            }
        }
        for (owners, within) in [(&self.runtimes, &self.runtimes_in), (&self.supporting, &self.supporting_in)]
        {
            // Their status tells of any of these that is someone else's.
            for kind in self.viewer.kinds() {
                let within = within.clone();
                owners.queue().follow(kind.cache(), move |change| {
                    match change.both().any(|it| it.owner().is_none()) {
                        true => within.keys(&change.key.namespace().to_owned()),
                        false => Vec::new(),
                    }
                });
            }
        }
        let runtimes = self.runtimes_in.clone();
        self.runtimes.queue().follow(self.maps.cache(), move |change| {
            match change.key.name().ends_with(ENDPOINT) {
                true => runtimes.keys(&change.key.namespace().to_owned()),
                false => Vec::new(),
            }
        });
        // The next of a type takes over from one that goes.
        let supporting = self.supporting_in.clone();
        self.supporting.queue().follow(self.supporting.cache(), move |change| {
            let [old, new] = [change.old, change.new].map(|it| it.map(|it| it.spec.service_type));
            if old == new { Vec::new() } else { supporting.keys(&change.key.namespace().to_owned()) }
        });
        let supporting = self.supporting_in.clone();
        self.supporting.queue().follow(self.protobufs.cache(), move |change| {
            let neighbours = supporting.get(&change.key.namespace().to_owned()).into_iter();
            neighbours
                .filter(|(_, it)| it.spec.service_type == Some(ServiceType::DataIndex))
                .map(|(key, _)| key)
        });
    }

    fn wake_infras(&self) {
        // What an infra no longer gives goes once no Deployment has it.
        let (infras, given) = (self.infras.clone(), [&self.maps, &self.secrets].map(|it| it.cache().clone()));
        self.infras.queue().follow(self.deployments.cache(), move |change| {
            let [old, new] = [change.old, change.new]
                .map(|it| it.map(|it| sources_of(change.key, it)).unwrap_or_default());
            let dropped =
                old.difference(&new).flat_map(|key| given.iter().filter_map(|cache| cache.get(key)));
            Vec::from_iter(dropped.filter_map(|seen| infras.key_of(seen.owner()?)))
        });
        for cache in [self.any_maps.cache(), self.any_secrets.cache()] {
            self.infras.reading(cache, |infra| named(infra.key(), &infra.spec.references));
        }
        for servers in &self.servers {
            self.infras.awaiting(servers);
            let users = self.infras.reading(servers, crate::infra::server_key);
            let keeping =
                servers.index(|key, server| Vec::from_iter(server.secrets().map(|name| key.sibling(name))));
            self.infras
                .queue()
                .follow(self.any_secrets.cache(), move |change| through(&keeping, &users, change.key));
        }
    }

    fn wake_shared(&self) {
        self.viewer_queue
            .follow(self.deployments.cache(), |change| change.new.is_none().then(|| Viewer::key(change.key)));
        for owners in [&self.runtimes, &self.supporting] {
            self.viewer_queue
                .follow(owners.cache(), |change| change.new.is_none().then(|| Viewer::key(change.key)));
            let settings = self.settings.clone();
            self.stream_queue.follow(owners.cache(), move |change| {
                change
                    .superseded()
                    .and_then(|old| image_stream::wanted(&settings, old))
                    .map(|wanted| wanted.stream)
            });
        }
        let shared = self.viewer.kinds().map(|kind| (kind, &self.viewer_queue));
        for (dependents, queue) in shared.into_iter().chain([(&self.streams, &self.stream_queue)]) {
            let queue = queue.clone();
            dependents.listen(move |change| queue.add_for(change, [change.key.clone()]));
        }
    }

    /// A ConfigMap or Secret. One of ours is seen as soon as it is written.
    pub async fn source(&self, is_secret: bool, key: &Key) -> Result<Option<Arc<Value>>> {
        let (ours, any) =
            if is_secret { (&self.secrets, &self.any_secrets) } else { (&self.maps, &self.any_maps) };
        match ours.cache().get(key) {
            Some(seen) => Ok(Some(Arc::new(seen.object()))),
            None => any.get(key).await,
        }
    }
}

fn sources_of(key: &Key, deployment: &Seen) -> BTreeSet<Key> {
    source_names(&deployment.object()["spec"]["template"]).map(|name| key.sibling(name)).collect()
}

fn infras_of(service: &Kogito) -> Vec<Key> {
    service.spec.infra.iter().map(|name| service.key().sibling(name)).collect()
}

fn named(beside: &Key, references: &References) -> Vec<Key> {
    references.all().map(|reference| beside.sibling(reference.name)).collect()
}

/// Who reads anything that reads `key`.
fn through<A, B>(first: &Index<Key, A>, second: &Index<Key, B>, key: &Key) -> Vec<Key> {
    first.keys(key).iter().flat_map(|reader| second.keys(reader)).collect()
}
