//! The Workload that a wrapper should have.

use oarlock_api::{
    StringMap,
    kueue::{self, Setup, key, max_execution_seconds, queue_name},
    metadata::Metadata,
    names::LONGEST_LABEL,
    pod_template,
    problem::{Quoted, cut},
    workload::{AppWrapper, kinds::Kinds, path::Path, topology},
};
use serde_json::{Map, Value, json};

use super::Catalog;
use crate::observe::workload::ClassRef;

const TOPOLOGY_PREFIX: &str = "kueue.x-k8s.io/podset-";
const PROVISIONING_PREFIX: &str = "provreq.kueue.x-k8s.io/";

/// What bears on quota and placement. The last three are among those that Kueue's own integration drops.
const POD_FIELDS: [&str; 15] = [
    "nodeSelector",
    "nodeName",
    "affinity",
    "tolerations",
    "priorityClassName",
    "overhead",
    "topologySpreadConstraints",
    "restartPolicy",
    "dnsPolicy",
    "securityContext",
    "schedulerName",
    "preemptionPolicy",
    "resources",
    "runtimeClassName",
    "resourceClaims",
];
const CONTAINER_FIELDS: [&str; 10] = [
    "name",
    "image",
    "command",
    "args",
    "securityContext",
    "resources",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "imagePullPolicy",
    "restartPolicy",
];

/// The Workload's pod sets.
pub fn pod_sets(wrapper: &AppWrapper, kinds: &Kinds) -> Result<Vec<Value>, String> {
    let mut sets = Vec::new();
    for (component, declared) in
        wrapper.spec.components.iter().zip(wrapper.pod_sets(kinds)?).filter(|(_, s)| !s.is_empty())
    {
        let manifest = component.template.parse().map_err(|error| error.to_string())?;
        for set in declared {
            let template = Path::of_pod_set(&set.path)?.get(&manifest);
            let template = template.ok_or_else(|| format!("{} is not a pod template", Quoted(&set.path)))?;
            let annotations = pod_template::string_map(&template["metadata"]["annotations"]);
            let metadata = json!({"labels": pod_template::string_map(&template["metadata"]["labels"]), "annotations": annotations});
            sets.push(without_nulls(json!({
                "name": pod_set_name(&wrapper.metadata.name, sets.len()),
                "count": set.count(),
                "topologyRequest": topology_request(&annotations, &set.annotations)?,
                "template": {"metadata": metadata, "spec": pod_spec(&template["spec"])},
            })));
        }
    }
    Ok(sets)
}

/// The whole Workload, to create.
pub fn workload(
    wrapper: &Metadata,
    pod_sets: Vec<Value>,
    setup: &Setup,
    catalog: &impl Catalog,
) -> Result<Value, String> {
    let copied = wrapper.labels.iter().filter(|(name, _)| setup.label_keys_to_copy.contains(name));
    let mut labels: StringMap = copied.map(|(name, value)| (name.clone(), value.clone())).collect();
    labels.insert(key::JOB_UID.into(), wrapper.uid.clone());
    let mut annotations = wrapper.annotations.clone();
    annotations.retain(|name, _| name.starts_with(PROVISIONING_PREFIX) || name == key::ADMISSION_GATED_BY);
    let (class, priority) = priority(wrapper, &pod_sets, catalog)?;
    Ok(json!({
        "apiVersion": kueue::resource("Workload").api_version,
        "kind": "Workload",
        "metadata": {
            "name": kueue::workload_name(&wrapper.name, &wrapper.uid),
            "labels": labels,
            "annotations": annotations,
            "finalizers": [kueue::FINALIZER],
            "ownerReferences": [wrapper.controller_reference()],
        },
        "spec": without_nulls(json!({
            "podSets": pod_sets,
            "queueName": queue_name(wrapper),
            "maximumExecutionTimeSeconds": max_execution_seconds(wrapper),
            "priorityClassRef": class,
            "priority": priority,
        })),
    }))
}

pub fn priority(
    wrapper: &Metadata,
    pod_sets: &[Value],
    catalog: &impl Catalog,
) -> Result<(Option<ClassRef>, i32), String> {
    let of_pods = || {
        pod_sets
            .iter()
            .find_map(|set| set["template"]["spec"]["priorityClassName"].as_str().filter(|n| !n.is_empty()))
    };
    let (group, kind, name, value) =
        if let Some(name) = wrapper.label(key::PRIORITY_CLASS).filter(|name| !name.is_empty()) {
            (kueue::GROUP, "WorkloadPriorityClass", name.to_owned(), catalog.workload_priority(name))
        } else if let Some(name) = of_pods().map(str::to_owned).or_else(|| catalog.default_pod_class()) {
            let value = catalog.pod_priority(&name);
            ("scheduling.k8s.io", "PriorityClass", name, value)
        } else {
            return Ok((None, 0));
        };
    let value = value.ok_or_else(|| format!("{kind} {} does not exist", Quoted(&name)))?;
    Ok((Some(ClassRef { group: group.into(), kind: kind.into(), name }), value))
}

/// `<wrapper>-<index>` as Kueue has it, bent into a DNS label where it is not one.
fn pod_set_name(wrapper: &str, index: usize) -> String {
    let suffix = format!("-{index}");
    cut(wrapper, LONGEST_LABEL - suffix.len()).replace('.', "-") + &suffix
}

/// With the defaults that Kueue's own integration fills in, so that it can take the Workload over.
fn pod_spec(spec: &Value) -> Value {
    let defaults = json!({
        "restartPolicy": "Always",
        "dnsPolicy": "ClusterFirst",
        "securityContext": {},
        "schedulerName": "default-scheduler",
        "preemptionPolicy": "PreemptLowerPriority",
        "terminationGracePeriodSeconds": spec["terminationGracePeriodSeconds"].is_null().then_some(30),
    });
    let mut subset = subset(spec, &POD_FIELDS, defaults);
    for list in ["containers", "initContainers"] {
        if let Some(containers) = spec[list].as_array().filter(|containers| !containers.is_empty()) {
            subset[list] = containers.iter().map(container).collect();
        }
    }
    subset
}

fn container(container: &Value) -> Value {
    let image = container["image"].as_str().unwrap_or_default();
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    let is_latest = tag.map_or(digest.is_empty() && !image.is_empty(), |tag| tag == "latest");
    let defaults = json!({
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "imagePullPolicy": if is_latest { "Always" } else { "IfNotPresent" },
    });
    subset(container, &CONTAINER_FIELDS, defaults)
}

/// The `fields` of `object` over `defaults`. Quantities become text: the CRD takes no fractions as numbers.
fn subset(object: &Value, fields: &[&str], mut defaults: Value) -> Value {
    for field in fields.iter().filter(|field| !object[field].is_null() && object[field] != "") {
        defaults[field] = object[field].clone();
    }
    for list in ["/resources/requests", "/resources/limits", "/overhead"] {
        if let Some(amounts) = defaults.pointer_mut(list) {
            *amounts = json!(pod_template::amounts(amounts));
        }
    }
    without_nulls(defaults)
}

fn topology_request(template: &StringMap, pod_set: &StringMap) -> Result<Option<Value>, String> {
    let annotation = |name: &str| template.get(&format!("{TOPOLOGY_PREFIX}{name}"));
    let parsed = |name: &str, text: &str, is_sound: fn(&Value) -> bool| {
        let value = serde_json::from_str(text).ok().filter(is_sound);
        value.ok_or_else(|| format!("annotation {TOPOLOGY_PREFIX}{name} cannot be {}", Quoted(text)))
    };
    let mut request = Map::new();
    let mut set = |field: &str, value: Value| drop(request.insert(field.to_owned(), value));
    let level = ["required", "preferred"]
        .into_iter()
        .find_map(|mode| Some((mode, annotation(&format!("{mode}-topology"))?)));
    if let Some((mode, level)) = level {
        set(mode, json!(level));
        set("podSetGroupName", json!(annotation("group-name")));
    } else if let Some(text) = annotation("unconstrained-topology") {
        // Kueue reads it with Go's ParseBool.
        let word = match text.to_lowercase().as_str() {
            "1" | "t" | "true" => "true",
            "0" | "f" | "false" => "false",
            _ => text,
        };
        set("unconstrained", parsed("unconstrained-topology", word, Value::is_boolean)?);
    }
    if let Some(text) = annotation("slice-required-topology-constraints") {
        let one_to_three =
            |value: &Value| value.as_array().is_some_and(|layers| (1..=3).contains(&layers.len()));
        set(
            "podsetSliceRequiredTopologyConstraints",
            parsed("slice-required-topology-constraints", text, one_to_three)?,
        );
    } else if let Some((level, size)) = annotation("slice-required-topology").zip(annotation("slice-size")) {
        set("podSetSliceRequiredTopology", json!(level));
        set("podSetSliceSize", parsed("slice-size", size, Value::is_u64)?);
    }
    set("podIndexLabel", json!(pod_set.get(topology::POD_INDEX_LABEL)));
    set("subGroupIndexLabel", json!(pod_set.get(topology::SUB_GROUP_INDEX_LABEL)));
    set(
        "subGroupCount",
        json!(pod_set.get(topology::SUB_GROUP_COUNT).and_then(|count| count.parse::<i32>().ok())),
    );
    Ok(Some(without_nulls(request.into())).filter(|request| *request != json!({})))
}

fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}
