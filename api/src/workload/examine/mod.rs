//! The rules that a wrapper's components must meet, which the webhook and the controller both apply.

mod pod_sets;

use std::fmt::Display;

use serde_json::Value;

use super::{
    AppWrapper, Component, GROUP, KIND, PodSet,
    kinds::{self, Kind, Kinds, MOST_PODS},
};
use crate::{
    names::{LONGEST_LABEL, LONGEST_NAME, is_addressable, is_dns_subdomain},
    problem::{Findings, Problem, Quoted, summary},
};

/// Kueue's limit since 0.19.
pub const MOST_POD_SETS: usize = 18;
const MOST_POD_SETS_IN_OLDER_KUEUE: usize = 8;
const MOST_COMPONENTS: usize = 128;

/// What was learned of a wrapper's components.
#[derive(Debug, Default)]
pub struct Examination {
    /// One for each component, or none if there are too many.
    pub components: Vec<Examined>,
    /// What is wrong.
    pub findings: Findings,
    /// Fields of pod templates that Kubernetes does not have. Whether they refuse is the caller's call.
    pub unknown_fields: Vec<Problem>,
}

/// One component, as far as it could be read.
#[derive(Debug, Default)]
pub struct Examined {
    /// Its API version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Empty if it has only a `generate_name`.
    pub name: String,
    /// The start of a name to be made up.
    pub generate_name: String,
    /// Declared, or else inferred.
    pub pod_sets: Vec<PodSet>,
}

/// Examines the components of the wrapper with this namespace and name, and finds every problem.
pub fn examine(namespace: &str, name: &str, components: &[Component], kinds: &Kinds) -> Examination {
    let mut examination = Examination::default();
    if name.len() > LONGEST_LABEL {
        examination.refuse(
            "metadata.name",
            format!("must be at most {LONGEST_LABEL} characters, to fit in a label"),
        );
    }
    if components.len() > MOST_COMPONENTS {
        let count = components.len();
        examination
            .refuse("spec.components", format!("has {count} components; the limit is {MOST_COMPONENTS}"));
        return examination;
    }
    for (index, component) in components.iter().enumerate() {
        let field = format!("spec.components[{index}]");
        let examined = match component.template.parse() {
            Ok(manifest) => {
                Subject { namespace, wrapper: name, field, manifest: &manifest, into: &mut examination }
                    .examine(component, kinds)
            }
            Err(error) => {
                examination.refuse(
                    format!("{field}.template"),
                    format!("is nested too deeply, at 128 levels or more: {error}"),
                );
                Examined::default()
            }
        };
        examination.components.push(examined);
    }
    examination.check_totals();
    examination
}

impl AppWrapper {
    /// The pod sets of each component: from the status once that has them, since those never change.
    pub fn pod_sets(&self, kinds: &Kinds) -> Result<Vec<Vec<PodSet>>, String> {
        let Self { metadata, spec, status } = self;
        if !spec.components.is_empty() && status.component_status.len() == spec.components.len() {
            return Ok(status.component_status.iter().map(|entry| entry.pod_sets.clone()).collect());
        }
        let examination = examine(&metadata.namespace, &metadata.name, &spec.components, kinds);
        match &examination.findings.problems[..] {
            [] => Ok(examination.components.into_iter().map(|component| component.pod_sets).collect()),
            problems => Err(summary(problems)),
        }
    }
}

impl Examination {
    fn refuse(&mut self, field: impl Display, message: impl Display) {
        self.findings.problems.push(Problem::new(field, message));
    }

    fn check_totals(&mut self) {
        let sets = || self.components.iter().flat_map(|component| &component.pod_sets);
        let (count, pods) = (sets().count(), sets().fold(0, |sum: i64, set| sum.saturating_add(set.count())));
        if count == 0 {
            self.refuse(
                "spec.components",
                "has no pod set; declare podSets for a kind whose pods cannot be inferred",
            );
        } else if count > MOST_POD_SETS {
            self.refuse("spec.components", format!("has {count} pod sets; the limit is {MOST_POD_SETS}"));
        } else if count > MOST_POD_SETS_IN_OLDER_KUEUE {
            let warning = format!(
                "has {count} pod sets; Kueue before 0.19 may take only {MOST_POD_SETS_IN_OLDER_KUEUE}"
            );
            self.findings.warnings.push(Problem::new("spec.components", warning));
        }
        if pods > MOST_PODS {
            self.refuse("spec.components", format!("asks for {pods} pods; the limit is {MOST_PODS}"));
        }
    }
}

/// One component under examination.
struct Subject<'a> {
    namespace: &'a str,
    wrapper: &'a str,
    field: String,
    manifest: &'a Value,
    into: &'a mut Examination,
}

impl Subject<'_> {
    fn examine(mut self, component: &Component, kinds: &Kinds) -> Examined {
        let text =
            |pointer| self.manifest.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let mut examined = Examined {
            api_version: text("/apiVersion"),
            kind: text("/kind"),
            name: text("/metadata/name"),
            generate_name: text("/metadata/generateName"),
            pod_sets: Vec::new(),
        };
        let known = kinds.find(&examined.api_version, &examined.kind);
        self.check_kind(&examined);
        self.check_name(&examined, known);
        self.check_place();
        examined.pod_sets = self.pod_sets(&component.pod_sets, known);
        examined
    }

    fn refuse(&mut self, subfield: impl Display, message: impl Display) {
        self.into.refuse(format_args!("{}.{subfield}", self.field), message);
    }

    fn check_kind(&mut self, Examined { api_version, kind, .. }: &Examined) {
        let why = match (kinds::group_of(api_version), kind.as_str()) {
            _ if api_version.is_empty() || kind.is_empty() => "needs an apiVersion and a kind",
            (GROUP, KIND) => "an AppWrapper cannot contain another",
            ("rbac.authorization.k8s.io", _) => {
                "RBAC objects cannot be wrapped, since they would be checked against the controller's rights"
            }
            _ => return,
        };
        self.refuse("template", why);
    }

    fn check_name(&mut self, examined: &Examined, known: Option<&Kind>) {
        let Examined { name, generate_name, .. } = examined;
        let longest = known.and_then(|kind| kind.longest_name).unwrap_or(LONGEST_NAME);
        let (field, sample) = match name.is_empty() {
            true => {
                ("template.metadata.generateName", format!("{}x", crate::problem::cut(generate_name, 58)))
            }
            false => ("template.metadata.name", name.clone()),
        };
        let same = |other: &Examined| {
            (kinds::group_of(&other.api_version), &other.kind, &other.name)
                == (kinds::group_of(&examined.api_version), &examined.kind, name)
        };
        if name.is_empty() && generate_name.is_empty() {
            self.refuse("template.metadata.name", "a name or generateName is required");
        } else if sample.len() > longest {
            self.refuse(field, format!("must be at most {longest} characters"));
        } else if known.is_some() && !is_dns_subdomain(&sample) {
            self.refuse(
                field,
                "must be lower-case letters, digits, '-' and '.', with a letter or digit at each end",
            );
        } else if !is_addressable(&sample) {
            self.refuse(field, "must not have spaces, '/', '%', '?' or other characters that a URL escapes");
        } else if let Some(first) = self.into.components.iter().position(same).filter(|_| !name.is_empty()) {
            self.refuse(field, format!("{} is also the name of spec.components[{first}]", Quoted(name)));
        }
    }

    fn check_place(&mut self) {
        let metadata = &self.manifest["metadata"];
        if metadata["namespace"].as_str().is_some_and(|other| !other.is_empty() && other != self.namespace) {
            let namespace = Quoted(self.namespace);
            self.refuse(
                "template.metadata.namespace",
                format!("must be the AppWrapper's own, {namespace}, or unset"),
            );
        }
        if metadata["ownerReferences"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|owner| owner["controller"] == true)
        {
            self.refuse(
                "template.metadata.ownerReferences",
                "must not name a controller: that is the AppWrapper",
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::workload::label;

    fn pod_template() -> Value {
        json!({"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": 0.5}}}], "tolerations": null}})
    }

    /// A component with a Job, and `value` at `pointer` in it.
    fn job(pointer: &str, value: Value) -> Value {
        let mut component = json!({"template": {
            "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"},
            "spec": {"parallelism": 2, "template": pod_template()},
        }});
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        component.pointer_mut(parent).unwrap()[key] = value;
        component
    }

    fn custom(pod_sets: Value) -> Value {
        let spec = json!({"worker": pod_template(), "other": {"spec": {"size": 1}}});
        json!({"podSets": pod_sets, "template": {"apiVersion": "x.io/v1", "kind": "X", "metadata": {"name": "x"}, "spec": spec}})
    }

    fn examined(name: &str, components: Value) -> Examination {
        examine(
            "team",
            name,
            &serde_json::from_str::<Vec<Component>>(&components.to_string()).unwrap(),
            &Kinds::default(),
        )
    }

    #[test]
    fn sound_components_have_no_findings() {
        let declared = json!([{"path": "template.spec.template", "replicas": 2}]);
        let cases = [
            job("/template/metadata/namespace", json!("team")),
            job("/template/metadata", json!({"generateName": "job-"})),
            job(
                "/template/spec/template/metadata",
                json!({"labels": {"version": 1, label::WRAPPER: "gang"}}),
            ),
            job("/podSets", declared),
            custom(json!([{"path": "template.spec.worker", "replicas": 2}])),
        ];
        for component in cases {
            let examination = examined("gang", json!([component]));
            assert_eq!((examination.findings, examination.unknown_fields), Default::default(), "{component}");
            assert_eq!(examination.components[0].pod_sets[0].count(), 2);
        }
    }

    #[test]
    fn each_problem_is_found_at_its_field() {
        let worker = json!({"path": "template.spec.worker"});
        let container = "/template/spec/template/spec/containers/0";
        let cases = [
            (job("/template/apiVersion", json!("rbac.authorization.k8s.io/v1")), "template: RBAC"),
            (job("/template/metadata/namespace", json!("other")), "template.metadata.namespace: must be"),
            (job("/template/metadata/name", json!("")), "template.metadata.name: a name or generateName"),
            (
                job("/template/metadata/name", json!("j".repeat(64))),
                "template.metadata.name: must be at most 63",
            ),
            (job("/template/metadata/name", json!("My_Job")), "template.metadata.name: must be lower-case"),
            (
                job("/template/metadata/ownerReferences", json!([{"controller": true}])),
                "template.metadata.ownerReferences",
            ),
            (
                job("/template/spec/parallelism", json!(-1)),
                "template.spec.parallelism: must be a whole number",
            ),
            (
                job("/template/spec/parallelism", json!("2")),
                "template.spec.parallelism: must be a whole number",
            ),
            (
                job("/template/spec/completions", json!(1u64 << 32)),
                "template.spec.completions: must be a whole number",
            ),
            (job("/template/spec/template", json!(null)), "template.spec.template: must be a pod template"),
            (
                job("/template/spec/template/metadata", json!([])),
                "template.spec.template.metadata: must be a map",
            ),
            (
                job("/template/spec/template/metadata", json!({"labels": {label::WRAPPER: "other"}})),
                "template.spec.template.metadata.labels[workload.codeflare.dev/appwrapper]",
            ),
            (
                job(&format!("{container}/args"), json!([1])),
                "template.spec.template.spec.containers[0].args[0]: invalid type",
            ),
            (
                job(&format!("{container}/resources/limits"), json!({"memory": "8GB"})),
                "template.spec.template.spec.containers[0].resources.limits[memory]: \"8GB\" is not a quantity",
            ),
            (
                job("/podSets", json!([{"path": "template.spec.template"}])),
                "podSets[0].replicas: is 1, but the template makes 2",
            ),
            (
                job("/podSets", json!([{"path": "template.spec"}])),
                "podSets: lacks the pod set at template.spec.template",
            ),
            (custom(json!([worker, worker])), "podSets[1].path: repeats"),
            (custom(json!([{"path": "spec.worker"}])), "podSets[0].path: \"spec.worker\" is not a path"),
            (
                custom(json!([{"path": "template.spec.none"}])),
                "podSets[0].path: \"template.spec.none\" is not a pod template",
            ),
            (
                custom(json!([{"path": "template.spec.other"}])),
                "template.spec.other.spec.containers: at least one",
            ),
            (
                custom(json!([{"path": "template.spec.worker", "replicas": -1}])),
                "podSets[0].replicas: must not be negative",
            ),
        ];
        for (component, expected) in cases {
            let problems = examined("gang", json!([component])).findings.problems;
            let expected = format!("spec.components[0].{expected}");
            assert!(
                problems.iter().any(|problem| problem.to_string().starts_with(&expected)),
                "{expected}: {problems:?}"
            );
        }
    }

    #[test]
    fn the_wrapper_as_a_whole_is_checked() {
        let jobs = |count: usize| {
            (0..count).map(|n| job("/template/metadata/name", json!(format!("j{n}")))).collect::<Value>()
        };
        let nested = json!({"template": {"apiVersion": "workload.codeflare.dev/v1beta2", "kind": KIND, "metadata": {"name": "n"}}});
        let deep = job("/template/spec/deep", (0..200).fold(json!(1), |inner, _| json!([inner])));
        let cases = [
            (&*"g".repeat(64), jobs(1), "metadata.name: must be at most 63"),
            ("gang", jobs(0), "spec.components: has no pod set"),
            ("gang", jobs(19), "spec.components: has 19 pod sets; the limit is 18"),
            ("gang", jobs(129), "spec.components: has 129 components"),
            (
                "gang",
                json!([jobs(1)[0], jobs(1)[0]]),
                "spec.components[1].template.metadata.name: \"j0\" is also",
            ),
            (
                "gang",
                json!([jobs(1)[0], nested]),
                "spec.components[1].template: an AppWrapper cannot contain",
            ),
            ("gang", json!([jobs(1)[0], deep]), "spec.components[1].template: is nested too deeply"),
            (
                "gang",
                json!([job("/template/spec/parallelism", json!(i32::MAX))]),
                "spec.components: asks for 2147483647 pods",
            ),
        ];
        for (name, components, expected) in cases {
            let problems = examined(name, components).findings.problems;
            assert!(
                problems.len() == 1 && problems[0].to_string().starts_with(expected),
                "{expected}: {problems:?}"
            );
        }
        assert_eq!(examined("gang", jobs(8)).findings.warnings, []);
        assert_eq!(examined("gang", jobs(9)).findings.warnings.len(), 1);
    }

    #[test]
    fn what_the_go_operator_cannot_count_is_admitted_and_reserved_in_full() {
        let groups = json!({"replicas": 2, "leaderWorkerTemplate": {"size": 3, "leaderTemplate": pod_template(), "workerTemplate": pod_template()}});
        let template = json!({"apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet", "metadata": {"name": "l"}, "spec": groups});
        let workers = |count: u32| json!([{"path": "template.spec.leaderWorkerTemplate.workerTemplate", "replicas": count}]);
        for (declared, expected, warnings) in [
            (json!([]), [2, 4], 0),
            (workers(3), [4, 2], 2),
            (workers(4), [4, 2], 1),
            (workers(9), [9, 2], 2),
        ] {
            let examination = examined("gang", json!([{"podSets": declared, "template": template}]));
            let counts: Vec<_> = examination.components[0].pod_sets.iter().map(PodSet::count).collect();
            assert_eq!(
                (counts, examination.findings.warnings.len()),
                (expected.to_vec(), warnings),
                "{declared}"
            );
            assert_eq!(examination.findings.problems, []);
        }
    }

    #[test]
    fn a_bad_count_hides_no_mistake_in_its_template() {
        let mut component = job("/template/spec/template/spec/containers/0/imag", json!("x"));
        component["template"]["spec"]["parallelism"] = json!(-1);
        let examination = examined("gang", json!([component]));
        assert_eq!((examination.findings.problems.len(), examination.unknown_fields.len()), (1, 1));
    }

    #[test]
    fn unknown_pod_fields_are_listed_apart() {
        let examination =
            examined("gang", json!([job("/template/spec/template/spec/containers/0/comand", json!([]))]));
        let field = "spec.components[0].template.spec.template.spec.containers[0].comand";
        assert_eq!(examination.unknown_fields, [Problem::new(field, "unknown field")]);
        assert_eq!(examination.findings.problems, []);
    }
}
