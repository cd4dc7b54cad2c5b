//! Finds components that the Go operator created and was stopped before it recorded.
//!
//! It stores a generated name only after the create, and in a retry it stores nothing ahead at all.

use jiff::Timestamp;
use oarlock_api::{
    condition::Truth,
    names::is_label_value,
    workload::{ComponentStatus, Phase, Status, condition::RESOURCES_DEPLOYED, is_managed_by_us, label},
};
use oarlock_controller_runtime::{Raw, status_code};
use serde_json::Value;

use crate::{
    observe::{Observer, object::Object},
    wrapper::{Wrapper, deployment, may_exist, started_by_go},
};

/// The status with such components recorded, if there are any. Our own attempts cost no call.
pub async fn unrecorded(wrapper: &Wrapper, observer: &Observer) -> kube::Result<Option<Status>> {
    let Wrapper { metadata, spec, status, .. } = wrapper;
    if !started_by_go(status)
        || matches!(status.phase, Some(Phase::Running | Phase::Succeeded))
        || !is_managed_by_us(spec.managed_by.as_deref())
        || !is_label_value(&metadata.name)
    {
        return Ok(None);
    }
    let mut adopted = status.clone();
    for (index, (entry, component)) in status.component_status.iter().zip(&spec.components).enumerate() {
        if entry.kind.is_empty() || (may_exist(entry) && !entry.name.is_empty()) {
            continue;
        }
        let template = component.template.parse().unwrap_or_default();
        let is_recorded = |raw: &Raw| {
            let mut others = adopted.component_status.iter().filter(|other| may_exist(other));
            others.any(|other| other.kind == entry.kind && other.name == raw.name())
        };
        let owned = owned(wrapper, entry, observer).await?;
        let found = owned.iter().find(|raw| !is_recorded(raw) && is_made_from(raw, &template));
        if let Some((raw, entry)) = found.zip(adopted.component_status.get_mut(index)) {
            entry.name = raw.name().to_owned();
            let reason = deployment::CREATING_BY_GO;
            entry.conditions.set(RESOURCES_DEPLOYED, Truth::Unknown, reason, "", Timestamp::now());
        }
    }
    Ok((adopted != *status).then_some(adopted))
}

/// The objects of an entry's kind that have the wrapper's label and its UID as their owner.
async fn owned(wrapper: &Wrapper, entry: &ComponentStatus, observer: &Observer) -> kube::Result<Vec<Raw>> {
    let served = observer.discovery.resolve(&entry.api_version, &entry.kind).await?;
    let Some(served) = served.filter(|served| served.namespaced) else { return Ok(Vec::new()) };
    let (metadata, objects) = (&wrapper.metadata, observer.objects(&served.resource));
    let selector = format!("{}={}", label::WRAPPER, metadata.name);
    let mut listed = match objects.list(&metadata.namespace, &selector).await {
        // Creating the component will report this, and a clean-up must not wait for it.
        Err(error) if matches!(status_code(&error), Some(403..=405)) => Vec::new(),
        other => other?,
    };
    listed.retain(|raw| Object::read(raw, None).is_ok_and(|object| object.is_component_of(&metadata.uid)));
    Ok(listed)
}

fn is_made_from(raw: &Raw, template: &Value) -> bool {
    let (made, wanted) = (raw.decode::<Value>().unwrap_or_default(), &template["metadata"]);
    let is_named = wanted["name"].as_str().is_some_and(|name| !name.is_empty());
    let field = if is_named { "name" } else { "generateName" };
    made["metadata"][field] == wanted[field]
}
