//! What admission would say of a wrapper, as far as that can be told without a cluster.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use oarlock_api::{
    StringMap,
    config::AppWrapperConfig,
    kueue::check_labels,
    metadata::Metadata,
    names::{LONGEST_PREFIX, is_dns_label, is_dns_subdomain, is_key, is_label_value},
    pod_template,
    problem::{Findings, Problem, Quoted, cut, decode_strictly},
    quantity::{self, Amounts},
    workload::{API_VERSION, KIND, Spec, check_annotations, examine, path::Path},
};
use oarlock_controller_runtime::dependent::drop_nulls;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub name: String,
    pub pod_sets: Vec<PodSet>,
    pub pods: i64,
    pub requests: Amounts,
    #[serde(skip)]
    pub findings: Findings,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSet {
    /// Its kind and name.
    pub component: String,
    pub path: String,
    pub pods: i64,
    pub requests_per_pod: Amounts,
}

/// Every field that the CRD has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Submitted {
    api_version: String,
    kind: String,
    metadata: ObjectMeta,
    spec: Spec,
    #[serde(rename = "status")]
    _status: Option<Value>,
}

/// `namespace` is for a wrapper that names none.
pub fn review(wrapper: &Value, namespace: &str, config: &AppWrapperConfig) -> Review {
    let (mut review, mut wrapper) = (Review::default(), wrapper.clone());
    drop_nulls(&mut wrapper);
    let problems = &mut review.findings.problems;
    let Submitted { api_version, kind, metadata, spec, .. } = match decode_strictly(&wrapper, "", problems) {
        Ok(submitted) => submitted,
        Err(problem) => {
            problems.push(problem);
            return review;
        }
    };
    for (field, found, expected) in [("apiVersion", api_version, API_VERSION), ("kind", kind, KIND)] {
        problems.extend((found != expected).then(|| Problem::new(field, format!("must be {expected}"))));
    }
    let generated = metadata.generate_name.map(|prefix| format!("{}xxxxx", cut(&prefix, LONGEST_PREFIX)));
    let metadata = Metadata {
        name: metadata.name.filter(|name| !name.is_empty()).or(generated).unwrap_or_default(),
        namespace: metadata.namespace.filter(|own| !own.is_empty()).unwrap_or_else(|| namespace.to_owned()),
        labels: metadata.labels.unwrap_or_default(),
        annotations: metadata.annotations.unwrap_or_default(),
        ..Default::default()
    };
    if metadata.name.is_empty() {
        problems.push(Problem::new("metadata.name", "a name or generateName is required"));
    } else if !is_dns_subdomain(&metadata.name) {
        problems.push(Problem::new("metadata.name", "must be lower-case letters, digits, '-' and '.'"));
    }
    if !metadata.namespace.is_empty() && !is_dns_label(&metadata.namespace) {
        problems.push(Problem::new("metadata.namespace", "must be lower-case letters, digits and '-'"));
    }
    let bad_key = "is not a key: an optional domain and '/', then up to 63 letters, digits, '-', '_' and '.'";
    problems
        .extend(metadata.labels.keys().filter(|key| !is_key(key)).map(|key| Problem::label(key, bad_key)));
    let bad_annotations = metadata.annotations.keys().filter(|key| !is_key(&key.to_lowercase()));
    problems.extend(bad_annotations.map(|key| Problem::annotation(key, bad_key)));
    for (key, value) in metadata.labels.iter().filter(|(_, value)| !is_label_value(value)) {
        problems.push(Problem::label(key, format!("{} cannot be a label's value", Quoted(value))));
    }

    let examination = examine(&metadata.namespace, &metadata.name, &spec.components, &config.kinds);
    let settings = check_annotations(&StringMap::new(), &metadata.annotations, &config.fault_tolerance);
    let refused = [examination.findings.problems, examination.findings.unknown_fields, settings.problems];
    problems.extend(refused.concat().into_iter().chain(check_labels(&metadata, None)));
    review.findings.warnings = [examination.findings.warnings, settings.warnings].concat();

    for (index, (component, examined)) in spec.components.iter().zip(examination.components).enumerate() {
        let kind = &examined.kind;
        if kind.starts_with(char::is_lowercase) || kind.contains(|c: char| !c.is_ascii_alphanumeric()) {
            let doubt = format!("{} is not spelt like a kind, such as Job or ConfigMap", Quoted(kind));
            review
                .findings
                .warnings
                .push(Problem::new(format!("spec.components[{index}].template.kind"), doubt));
        }
        let manifest = component.template.parse().unwrap_or_default();
        let name = if examined.name.is_empty() { examined.generate_name } else { examined.name };
        for set in examined.pod_sets {
            let template = Path::of_pod_set(&set.path).ok().and_then(|path| path.get(&manifest));
            let requests = template.map(|pod| pod_template::pod_requests(&pod["spec"])).unwrap_or_default();
            quantity::add(&mut review.requests, &requests, set.count());
            review.pods = review.pods.saturating_add(set.count());
            let (component, pods) = (format!("{}/{name}", examined.kind), set.count());
            review.pod_sets.push(PodSet { component, path: set.path, pods, requests_per_pod: requests });
        }
    }
    Review { name: metadata.name, ..review }
}

#[derive(Serialize)]
pub struct Remark {
    /// The file and line.
    at: String,
    severity: &'static str,
    field: String,
    message: String,
}

impl Review {
    /// Its findings. `locate` gives a field's place, and the field as it is called there.
    pub fn remarks(&self, locate: impl Fn(&str) -> (String, String)) -> Vec<Remark> {
        let Findings { problems, warnings, .. } = &self.findings;
        let all =
            problems.iter().map(|one| ("error", one)).chain(warnings.iter().map(|one| ("warning", one)));
        let remark = |(severity, Problem { field, message }): (_, &Problem)| {
            let (at, field) = locate(field);
            Remark { at, severity, field, message: message.clone() }
        };
        all.map(remark).collect()
    }
}

impl std::fmt::Display for Remark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts =
            [&self.at, self.severity, &self.field, &self.message].into_iter().filter(|part| !part.is_empty());
        f.write_str(&crate::output::plain(&parts.collect::<Vec<_>>().join(": ")))
    }
}
