//! The pod sets of one component: what is declared, held against what can be inferred.

use serde_json::Value;

use super::{MOST_POD_SETS, Subject};
use crate::{
    pod_template,
    problem::{Problem, Quoted},
    workload::{PodSet, kinds::Kind, label, path::Path},
};

impl Subject<'_> {
    pub(super) fn pod_sets(&mut self, declared: &[PodSet], known: Option<&Kind>) -> Vec<PodSet> {
        let exact = known.is_some_and(|kind| kind.exact);
        let (mut inferred, miscounts) =
            known.map(|kind| kind.infer_pod_sets(self.manifest)).unwrap_or_default();
        let is_counted = miscounts.is_empty();
        if exact || declared.is_empty() {
            miscounts.into_iter().for_each(|problem| self.refuse(problem.field, problem.message));
        } else if !is_counted {
            inferred.clear();
        }
        // Past the limit the wrapper is refused anyway, and need not cost more.
        if declared.len().max(inferred.len()) > MOST_POD_SETS {
            return if declared.len() > inferred.len() { declared.to_vec() } else { inferred };
        }
        let mut sets = declared.to_vec();
        let paths: Vec<_> = declared.iter().map(|set| Path::of_pod_set(&set.path)).collect();
        for (index, (set, path)) in sets.iter_mut().zip(&paths).enumerate() {
            let (field, ours) =
                (format!("podSets[{index}].path"), inferred.iter().find(|ours| ours.path == set.path));
            let is_template = |path: &Path| {
                ours.is_some() || (!exact && path.get(self.manifest).is_some_and(|t| t["spec"].is_object()))
            };
            match path {
                Err(why) => self.refuse(field, why),
                _ if paths[..index].contains(path) => self.refuse(field, "repeats an earlier pod set's"),
                Ok(path) if is_template(path) => self.check_pod_template(path),
                Ok(_) => self.refuse(field, format!("{} is not a pod template", Quoted(&set.path))),
            }
            self.settle_count(index, set, ours.filter(|_| is_counted).map(PodSet::count), exact);
        }
        for ours in inferred.into_iter().filter(|ours| declared.iter().all(|set| set.path != ours.path)) {
            if !declared.is_empty() {
                let remedy = if exact { "declare all or none" } else { "it is reserved too" };
                self.disagree(exact, "podSets", format!("lacks the pod set at {}; {remedy}", ours.path));
            }
            Path::of_pod_set(&ours.path).iter().for_each(|path| self.check_pod_template(path));
            sets.push(ours);
        }
        sets
    }

    /// Never reserves less than the template makes.
    fn settle_count(&mut self, index: usize, set: &mut PodSet, made: Option<i64>, exact: bool) {
        let (field, declared) = (format!("podSets[{index}].replicas"), set.count());
        if declared < 0 {
            self.refuse(field, "must not be negative");
        } else if let Some(made) = made.filter(|made| *made != declared) {
            let outcome = if exact {
                String::new()
            } else {
                format!("; {} are reserved and expected", made.max(declared))
            };
            self.disagree(exact, &field, format!("is {declared}, but the template makes {made}{outcome}"));
            set.replicas = Some(made.max(declared));
        }
    }

    /// The Go operator admits any count for a kind that it cannot infer, so those stay admitted.
    fn disagree(&mut self, exact: bool, subfield: &str, message: String) {
        let findings = &mut self.into.findings;
        let list = if exact { &mut findings.problems } else { &mut findings.warnings };
        list.push(Problem::new(format_args!("{}.{subfield}", self.field), message));
    }

    fn check_pod_template(&mut self, path: &Path) {
        let field = format!("{}.{}", self.field, path.to_pod_set());
        let template = path.get(self.manifest).unwrap_or(&Value::Null);
        pod_template::check(template, &field, &mut self.into.findings);
        let labels = pod_template::string_map(&template["metadata"]["labels"]);
        if labels.get(label::WRAPPER).is_some_and(|other| other != self.wrapper) {
            let field = format!("{field}.metadata.labels[{}]", label::WRAPPER);
            self.into.refuse(field, "must be the AppWrapper's name, or unset");
        }
    }
}
