//! Gathers what a service's pod takes from other objects.

use oarlock_api::{
    kogito::{CONFIGURED, PROPERTIES, Reference, ServiceType, VolumeReference},
    pod_template::{secret_variable, variable},
    problem::Quoted,
};
use oarlock_controller_runtime::{Key, Priority};
use serde_json::Value;

use super::{
    desired::{self, ENDPOINT},
    pod::{HOME, Inputs, Source, source_names},
};
use crate::{
    failure::{Failure, UNCLASSIFIED},
    image_stream,
    world::{Kogito, World},
};

const INFRA_NOT_READY: &str = "KogitoInfraNotReadyReason";
const TRUST_STORE: &str = "cacerts";
const TRUST_STORE_PASSWORD: &str = "keyStorePassword";

/// Fails if anything is missing, which leaves the Deployment as it is.
pub async fn gather(world: &World, service: &Kogito, route: Option<&Value>) -> Result<Inputs, Failure> {
    let (key, spec, namespace) = (service.key(), &service.spec, service.namespace().to_owned());
    let mut inputs = Inputs { external_uri: route.and_then(desired::external_uri), ..Default::default() };
    let supporting = world.supporting_in.get(&namespace).into_iter().filter(|_| spec.service_type.is_none());
    for (_, it) in supporting {
        let map = key.sibling(&[it.name(), ENDPOINT].concat());
        // One that is being repaired stays, and its repair rolls no pod.
        let is_known = world.maps.get(&it, &map).is_some() || is_in_use(world, key, &map);
        if let Some(map) = desired::endpoint(&it).filter(|_| is_known) {
            // It goes with its service, while a runtime that is blocked keeps its Deployment.
            inputs.sources.push(Source { is_optional: true, ..Source::new(false, &map, None) });
        }
    }
    let properties = world.maps.get(service, &key.sibling(&[service.name(), PROPERTIES].concat()));
    inputs.sources.extend(properties.map(|map| Source::new(false, &map, None)));

    if !spec.properties_config_map.is_empty() {
        let (name, files) = (&spec.properties_config_map, VolumeReference::default());
        let map = world.source(false, &key.sibling(name)).await?;
        let map =
            map.ok_or_else(|| Failure::new(UNCLASSIFIED, format!("there is no ConfigMap {}", Quoted(name))))?;
        inputs.sources.push(Source::new(false, &map, Some(files)));
    }
    if !spec.trust_store_secret.is_empty() {
        add_trust_store(world, service, &mut inputs).await?;
    }
    for name in &spec.infra {
        add_infra(world, service, name, &mut inputs).await?;
    }
    if spec.service_type == Some(ServiceType::DataIndex) {
        let folder = format!("{HOME}/data/protobufs");
        let maps = world.protobufs_in.get(&namespace);
        if !maps.is_empty() {
            inputs.env.extend([
                variable("KOGITO_PROTOBUF_FOLDER", &folder),
                variable("KOGITO_PROTOBUF_WATCH", "true"),
            ]);
        }
        for (key, map) in maps {
            // It goes with its runtime, before we can unmount it.
            let files = VolumeReference {
                mount_path: format!("{folder}/{}", key.name()),
                optional: true,
                ..Default::default()
            };
            inputs.sources.push(Source::new(false, &map.object(), Some(files)));
        }
    }

    inputs.image = desired::image(&world.settings, service.name(), spec);
    if let Some(wanted) =
        image_stream::wanted(&world.settings, service).filter(|_| world.streams.cache().is_served())
    {
        world.stream_queue.add(wanted.stream.clone(), Priority::Normal);
        let stream = world.streams.cache().get(&wanted.stream).map(|seen| seen.object()).unwrap_or_default();
        let (tag, image) = wanted.resolve(&stream).map_err(|why| Failure::new("ImageNotFound", why))?;
        (inputs.stream_tag, inputs.image) = (Some(tag), image);
    }
    Ok(inputs)
}

fn is_in_use(world: &World, service: &Key, source: &Key) -> bool {
    let deployment = world.deployments.cache().get(service);
    deployment
        .is_some_and(|it| source_names(&it.object()["spec"]["template"]).any(|name| name == source.name()))
}

async fn add_trust_store(world: &World, service: &Kogito, inputs: &mut Inputs) -> Result<(), Failure> {
    let name = &service.spec.trust_store_secret;
    let secret = world.source(true, &service.key().sibling(name)).await?;
    let Some(secret) = secret.filter(|secret| secret["data"][TRUST_STORE].is_string()) else {
        let why = format!("there is no Secret {} with the key {TRUST_STORE}", Quoted(name));
        return Err(Failure::new("TrustStoreMountFailure", why));
    };
    // The images' launch script wants the file directly in this folder.
    let files = VolumeReference {
        mount_path: format!("{HOME}/certs/custom-truststore"),
        file_mode: Some(0o640),
        ..Default::default()
    };
    inputs.sources.push(Source { keys: vec![TRUST_STORE.into()], ..Source::new(true, &secret, Some(files)) });
    inputs.env.push(variable("CUSTOM_TRUSTSTORE", TRUST_STORE));
    if secret["data"][TRUST_STORE_PASSWORD].is_string() {
        inputs.env.push(secret_variable("CUSTOM_TRUSTSTORE_PASSWORD", name, TRUST_STORE_PASSWORD));
    }
    Ok(())
}

async fn add_infra(world: &World, service: &Kogito, name: &str, inputs: &mut Inputs) -> Result<(), Failure> {
    let not_ready = |why: &str| Failure::new(INFRA_NOT_READY, format!("KogitoInfra {} {why}", Quoted(name)));
    let infra =
        world.infras.active(&service.key().sibling(name)).ok_or_else(|| not_ready("does not exist"))?;
    if !infra.status.conditions.is_true(CONFIGURED) {
        let why = infra.status.conditions.get(CONFIGURED).map_or("it is new", |condition| &condition.message);
        let (failure, key) = (not_ready(&format!("is not configured: {why}")), service.key());
        let mut given = infra
            .status
            .references
            .all()
            .filter(|it| !it.volume.is_some_and(|volume| volume.optional))
            .peekable();
        // While its broker is down, a service that has the settings can still be scaled or rolled back.
        if given.peek().is_none() || !given.all(|it| is_in_use(world, key, &key.sibling(it.name))) {
            return Err(failure);
        }
        inputs.failure.get_or_insert(failure);
    }
    inputs.env.extend(infra.status.env.iter().map(|variable| variable.0.clone()));
    for Reference { is_secret, name, volume } in infra.status.references.all() {
        match world.source(is_secret, &service.key().sibling(name)).await? {
            Some(object) => inputs.sources.push(Source::new(is_secret, &object, volume.cloned())),
            None if volume.is_some_and(|volume| volume.optional) => {}
            None => return Err(not_ready(&format!("lacks {}", Quoted(name)))),
        }
    }
    Ok(())
}
