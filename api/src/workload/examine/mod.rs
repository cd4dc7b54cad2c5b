//! The rules that a wrapper's components must meet, which the webhook and the controller both apply.

mod pod_sets;
#[cfg(test)]
mod tests;

use std::fmt::Display;

use serde_json::Value;

use super::{
    AppWrapper, Component, GROUP, KIND, PodSet,
    kinds::{Kind, Kinds, MOST_PODS},
};
use crate::{
    names::group_of,
    names::{LONGEST_LABEL, LONGEST_NAME, LONGEST_PREFIX, is_addressable, is_dns_subdomain},
    problem::{Findings, Quoted, summary},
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
        self.findings.refuse(field, message);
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
            self.findings.warn("spec.components", warning);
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
        let why = match (group_of(api_version), kind.as_str()) {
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
            true => (
                "template.metadata.generateName",
                format!("{}x", crate::problem::cut(generate_name, LONGEST_PREFIX)),
            ),
            false => ("template.metadata.name", name.clone()),
        };
        let same = |other: &Examined| {
            (group_of(&other.api_version), &other.kind, &other.name)
                == (group_of(&examined.api_version), &examined.kind, name)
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
