//! Creates the components of an attempt.

use futures::future::join_all;
use oarlock_api::{
    config::AppWrapperConfig,
    workload::{ComponentStatus, condition},
};
use oarlock_controller_runtime::{describe, status_code};

use crate::{
    observe::{
        Observer,
        object::{Life, Object},
    },
    plan::{Creation, Obstacle},
    reconciler::with_remedy,
    render::render,
    wrapper::Wrapper,
};

/// Creates each component that the status does not show as created. Those without pods go first,
/// since pods may need them; if one of those fails, no pod is started.
pub async fn create_all(wrapper: &Wrapper, observer: &Observer, config: &AppWrapperConfig) -> Vec<Creation> {
    let entries = wrapper.status.component_status.iter().enumerate();
    let wanted = entries.filter(|(_, entry)| !entry.conditions.is_true(condition::RESOURCES_DEPLOYED));
    let (podless, with_pods): (Vec<_>, Vec<_>) = wanted.partition(|(_, entry)| entry.pod_sets.is_empty());
    let mut creations: Vec<Creation> = Vec::new();
    for group in [podless, with_pods] {
        if creations.iter().all(|creation| creation.result.is_ok()) {
            let each = async |(index, entry)| Creation {
                index,
                result: create(wrapper, index, entry, observer, config).await,
            };
            creations.extend(join_all(group.into_iter().map(each)).await);
        }
    }
    creations
}

async fn create(
    wrapper: &Wrapper,
    index: usize,
    entry: &ComponentStatus,
    observer: &Observer,
    config: &AppWrapperConfig,
) -> Result<(), Obstacle> {
    let manifest = render(wrapper, index, config).map_err(Obstacle::Lasting)?;
    let unserved =
        || Obstacle::Lasting(format!("this cluster does not serve {} in {}", entry.kind, entry.api_version));
    let served = observer.discovery.resolve(&entry.api_version, &entry.kind).await;
    let served = served.map_err(|error| Obstacle::Passing(describe(&error)))?.ok_or_else(unserved)?;
    if !served.namespaced {
        return Err(Obstacle::Lasting(format!("{} is cluster-scoped", entry.kind)));
    }
    let resource = &served.resource;
    // Nothing is started that could not be watched.
    observer.watch(resource).await.map_err(|error| match error.code {
        Some(404 | 405) => unserved(),
        _ => Obstacle::Passing(with_remedy(error.message)),
    })?;
    let objects = observer.objects(resource);
    let Err(error) = observer.write(resource, objects.create(&wrapper.metadata.namespace, &manifest)).await
    else {
        return Ok(());
    };
    if matches!(status_code(&error), Some(400 | 413 | 422)) && !is_from_webhook(&error) {
        return Err(Obstacle::Lasting(describe(&error)));
    }
    if status_code(&error) == Some(404) {
        observer.discovery.forget(&entry.api_version);
    }
    // Any other error may hide an earlier create whose reply was lost: a quota, say, is checked before the name.
    let existing = observer.get(resource, &wrapper.key_of(&entry.name)).await.ok().flatten();
    match existing.and_then(|raw| Object::read(&raw, None).ok()) {
        Some(object) if object.life != Life::Alive => {
            Err(Obstacle::Passing("an object of that name is still being deleted".into()))
        }
        Some(object) if object.is_component_of(&wrapper.metadata.uid) => Ok(()),
        Some(_) => Err(Obstacle::NameTaken),
        None => Err(Obstacle::Passing(with_remedy(describe(&error)))),
    }
}

/// A webhook's refusal has code 400 unless it sets one, and may well be for the moment only.
fn is_from_webhook(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 400 && status.message.starts_with("admission webhook"))
}
