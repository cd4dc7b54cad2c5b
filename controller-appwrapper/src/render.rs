//! From a component's template to the object that is created.

use std::collections::BTreeMap;

use oarlock_api::{
    StringMap,
    config::{AppWrapperConfig, Autopilot, Effect},
    metadata::SERVER_FIELDS,
    pod_template,
    problem::Quoted,
    workload::{ATTEMPT_VARIABLE, PodSetInfo, path::Path},
};
use serde_json::{Map, Value, json};

use crate::wrapper::Wrapper;

/// The manifest of a component in the current attempt. An error cannot be mended by trying again.
pub fn render(wrapper: &Wrapper, index: usize, config: &AppWrapperConfig) -> Result<Value, String> {
    let parts = wrapper.spec.components.get(index).zip(wrapper.status.component_status.get(index));
    let (component, entry) = parts.ok_or("it is no longer in the spec")?;
    let mut manifest = component.template.parse().map_err(|error| error.to_string())?;
    if manifest["apiVersion"] != entry.api_version || manifest["kind"] != entry.kind {
        return Err("its kind was changed in the spec".into());
    }
    let ours = wrapper.labels(index).map(|(key, value)| (key.to_owned(), value));
    for (place, set) in entry.pod_sets.iter().enumerate() {
        let template = Path::of_pod_set(&set.path)?.get_mut(&mut manifest).and_then(Value::as_object_mut);
        let template = template.ok_or_else(|| format!("{} is not a pod template", Quoted(&set.path)))?;
        let info = component.pod_set_infos.get(place).cloned().unwrap_or_default();
        inject(template, &info, &ours, config)
            .and_then(|()| tell_of_attempt(template, wrapper))
            .map_err(|why| format!("{}: {why}", set.path))?;
    }
    if let Some(kind) = config.kinds.find(&entry.api_version, &entry.kind) {
        // Applied by us once the verdict is stored, which a self-deleting object would take with it.
        kind.take_ttl(&mut manifest);
    }
    let metadata = map_at(manifest.as_object_mut().ok_or("it is not an object")?, "metadata")?;
    metadata.retain(|field, _| !SERVER_FIELDS.contains(&field.as_str()));
    metadata.insert("namespace".into(), json!(wrapper.metadata.namespace));
    metadata.insert("name".into(), json!(entry.name));
    overwrite_labels(metadata, &ours);
    list_at(metadata, "ownerReferences")?.push(wrapper.metadata.controller_reference());
    Ok(manifest)
}

fn inject(
    template: &mut Map<String, Value>,
    info: &PodSetInfo,
    ours: &[(String, String)],
    config: &AppWrapperConfig,
) -> Result<(), String> {
    let metadata = map_at(template, "metadata")?;
    merge(metadata, "annotations", &info.annotations)?;
    merge(metadata, "labels", &info.labels)?;
    overwrite_labels(metadata, ours);

    let used = used_resources(template.get("spec").unwrap_or(&Value::Null), &config.autopilot);
    let spec = map_at(template, "spec")?;
    merge(spec, "nodeSelector", &info.node_selector)?;
    for toleration in &info.tolerations {
        list_at(spec, "tolerations")?.push(json!(toleration));
    }
    for gate in &info.scheduling_gates {
        let gates = list_at(spec, "schedulingGates")?;
        if gates.iter().all(|held| held["name"] != gate.name) {
            gates.push(json!(gate));
        }
    }
    if !config.scheduler_name.is_empty()
        && spec.get("schedulerName").and_then(Value::as_str).is_none_or(str::is_empty)
    {
        spec.insert("schedulerName".into(), json!(config.scheduler_name));
    }
    avoid_marked_nodes(spec, &used, &config.autopilot)
}

/// Lets each container read its attempt's number, and steers the pod away from the last failure.
fn tell_of_attempt(template: &mut Map<String, Value>, wrapper: &Wrapper) -> Result<(), String> {
    let spec = map_at(template, "spec")?;
    let lists =
        spec.iter_mut().filter(|(field, _)| ["containers", "initContainers"].contains(&field.as_str()));
    for container in
        lists.filter_map(|(_, list)| list.as_array_mut()).flatten().filter_map(Value::as_object_mut)
    {
        let variables = list_at(container, "env")?;
        if variables.iter().all(|variable| variable["name"] != ATTEMPT_VARIABLE) {
            // First, so that the user's own variables can refer to it.
            variables.insert(0, pod_template::variable(ATTEMPT_VARIABLE, wrapper.attempt()));
        }
    }
    if let Some(node) = wrapper.node_to_avoid() {
        let term = json!({"weight": 100, "preference": {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [node]}]}});
        list_at(node_affinity(spec)?, "preferredDuringSchedulingIgnoredDuringExecution")?.push(term);
    }
    Ok(())
}

fn used_resources<'a>(spec: &Value, autopilot: &'a Autopilot) -> Vec<&'a String> {
    let uses = |name: &&String| {
        pod_template::containers(spec).any(|(.., c)| pod_template::uses(&c["resources"], name))
    };
    autopilot.resource_taints.keys().filter(|_| autopilot.inject_anti_affinities).filter(uses).collect()
}

fn avoid_marked_nodes(
    spec: &mut Map<String, Value>,
    used: &[&String],
    autopilot: &Autopilot,
) -> Result<(), String> {
    let not_in = |required: bool| -> Vec<Value> {
        let mut values_by_key = BTreeMap::<_, Vec<_>>::new();
        let taints = used.iter().filter_map(|name| autopilot.resource_taints.get(*name)).flatten();
        for taint in taints.filter(|taint| required == (taint.effect >= Effect::NoSchedule)) {
            values_by_key.entry(&taint.key).or_default().push(&taint.value);
        }
        values_by_key
            .iter()
            .map(|(key, values)| json!({"key": key, "operator": "NotIn", "values": values}))
            .collect()
    };
    let (required, preferred) = (not_in(true), not_in(false));
    if !required.is_empty() {
        let selector = map_at(node_affinity(spec)?, "requiredDuringSchedulingIgnoredDuringExecution")?;
        let terms = list_at(selector, "nodeSelectorTerms")?;
        if terms.is_empty() {
            terms.push(json!({}));
        }
        // Terms are alternatives, so each must have the expressions.
        for term in terms {
            list_at(term.as_object_mut().ok_or("a node selector term is not a map")?, "matchExpressions")?
                .extend(required.clone());
        }
    }
    if !preferred.is_empty() {
        let term = json!({"weight": autopilot.prefer_no_schedule_weight, "preference": {"matchExpressions": preferred}});
        list_at(node_affinity(spec)?, "preferredDuringSchedulingIgnoredDuringExecution")?.push(term);
    }
    Ok(())
}

fn node_affinity(spec: &mut Map<String, Value>) -> Result<&mut Map<String, Value>, String> {
    map_at(map_at(spec, "affinity")?, "nodeAffinity")
}

fn overwrite_labels(metadata: &mut Map<String, Value>, ours: &[(String, String)]) {
    let mut labels = pod_template::string_map(metadata.get("labels").unwrap_or(&Value::Null));
    labels.extend(ours.iter().cloned());
    metadata.insert("labels".into(), json!(labels));
}

fn merge(parent: &mut Map<String, Value>, field: &str, additions: &StringMap) -> Result<(), String> {
    if additions.is_empty() {
        return Ok(());
    }
    let mut merged = pod_template::string_map(parent.get(field).unwrap_or(&Value::Null));
    for (key, value) in additions {
        if let Some(held) = merged.insert(key.clone(), value.clone()).filter(|held| held != value) {
            return Err(format!(
                "{field} has {} as {}, but its podSetInfo says {}",
                Quoted(key),
                Quoted(&held),
                Quoted(value)
            ));
        }
    }
    parent.insert(field.into(), json!(merged));
    Ok(())
}

fn map_at<'a>(parent: &'a mut Map<String, Value>, field: &str) -> Result<&'a mut Map<String, Value>, String> {
    present(parent, field, json!({})).as_object_mut().ok_or_else(|| format!("{field} is not a map"))
}

fn list_at<'a>(parent: &'a mut Map<String, Value>, field: &str) -> Result<&'a mut Vec<Value>, String> {
    present(parent, field, json!([])).as_array_mut().ok_or_else(|| format!("{field} is not a list"))
}

/// The field, set to `empty` if it is absent or null.
fn present<'a>(parent: &'a mut Map<String, Value>, field: &str, empty: Value) -> &'a mut Value {
    let value = parent.entry(field).or_insert(Value::Null);
    if value.is_null() {
        *value = empty;
    }
    value
}

#[cfg(test)]
mod tests {
    use oarlock_api::config::Config;

    use super::*;

    /// Renders the only component of a wrapper, whose one pod set is at `path`.
    fn rendered(template: Value, path: &str, info: Value, config: &str) -> Result<Value, String> {
        let entry = json!({"name": "made", "apiVersion": template["apiVersion"], "kind": template["kind"], "podSets": [{"path": path}]});
        let stored = json!({
            "metadata": {"namespace": "team", "name": "gang", "uid": "u-1"},
            "spec": {"components": [{"template": template, "podSetInfos": [info]}]},
            "status": {"componentStatus": [entry]},
        });
        let config = Config::read(config).unwrap().0.appwrapper;
        let wrapper = Wrapper::new(serde_json::from_str(&stored.to_string()).unwrap(), &config);
        render(&wrapper, 0, &config)
    }

    fn pod(spec: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "Pod", "spec": spec})
    }

    #[test]
    fn a_copy_of_a_live_job_loses_its_server_fields_and_ttl_and_keeps_its_owners() {
        let metadata = json!({"uid": "old", "resourceVersion": "7", "ownerReferences": [{"uid": "other"}]});
        let spec = json!({"ttlSecondsAfterFinished": 5, "template": {"spec": {}}});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec});
        let job = rendered(job, "template.spec.template", json!({}), "").unwrap();
        for gone in ["/metadata/uid", "/metadata/resourceVersion", "/spec/ttlSecondsAfterFinished"] {
            assert_eq!(job.pointer(gone), None);
        }
        let owners = &job["metadata"]["ownerReferences"];
        assert_eq!([&owners[0]["uid"], &owners[1]["uid"]], ["other", "u-1"]);
    }

    #[test]
    fn only_a_pod_that_asks_for_a_gpu_avoids_marked_nodes() {
        let asks = |list: &str, bound: &str, amount: Value| json!({list: [{"resources": {bound: {"nvidia.com/gpu": amount}}}]});
        let off = "appwrapper: {autopilot: {injectAntiAffinities: false}}";
        let cases = [
            (asks("containers", "limits", json!(1)), "", true),
            (asks("containers", "requests", json!("2")), "", true),
            (asks("initContainers", "limits", json!(1)), "", true),
            (asks("containers", "limits", json!("0")), "", false),
            (asks("containers", "limits", json!(1)), off, false),
        ];
        for (spec, config, avoids) in cases {
            let made = rendered(pod(spec), "template", json!({}), config).unwrap();
            assert_eq!(made["spec"]["affinity"].is_object(), avoids, "{made}");
        }
    }

    #[test]
    fn a_template_of_the_wrong_shape_is_an_error_that_names_the_place() {
        let info = json!({"tolerations": [{"key": "spot"}]});
        let cases = [
            (json!({"tolerations": "none"}), "template", "template: tolerations is not a list"),
            (json!([]), "template", "template: spec is not a map"),
            (json!({}), "template.spec.absent", "is not a pod template"),
        ];
        for (spec, path, why) in cases {
            let error = rendered(pod(spec), path, info.clone(), "").unwrap_err();
            assert!(error.ends_with(why), "{error}");
        }
    }
}
