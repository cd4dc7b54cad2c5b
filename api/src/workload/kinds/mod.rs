//! The table of kinds: where each keeps its pod templates and counts, and how it reports its end.

mod expression;

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use serde::Deserialize;
use serde_json::Value;

use self::expression::{Count, Signal};
use super::{PodSet, path::Path, topology};
use crate::names::group_of;
use crate::{StringMap, problem::Problem};

/// The most pods that one wrapper may ask for, far above any cluster.
pub const MOST_PODS: i64 = 1_000_000;

#[expect(clippy::expect_used, reason = "the table is part of the program, and every test reads it")]
static TABLE: LazyLock<Vec<Kind>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("table.yaml")).expect("a valid table of kinds"));

/// The resources of the built-in kinds that are `chosen`, by API group, as a role lists them.
pub fn resources_by_group(chosen: fn(&Kind) -> bool) -> BTreeMap<&'static str, Vec<&'static str>> {
    let mut by_group = BTreeMap::<_, Vec<_>>::new();
    for kind in TABLE.iter().filter(|kind| chosen(kind)) {
        by_group.entry(group_of(&kind.api_version)).or_default().push(kind.resource.as_str());
    }
    by_group.values_mut().for_each(Vec::dedup);
    by_group
}

/// The known kinds: an admin's own, and behind them the built-in ones. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Kinds(Arc<[Kind]>);

impl Kinds {
    /// What is known of a kind, if anything.
    pub fn find(&self, api_version: &str, kind: &str) -> Option<&Kind> {
        self.0.iter().chain(&*TABLE).find(|known| known.kind == kind && known.api_version == api_version)
    }
}

/// One row of the table.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Kind {
    /// Its API version.
    pub api_version: String,
    /// Its name.
    pub kind: String,
    /// Its plural, as RBAC names it.
    pub resource: String,
    /// The limit on its objects' names, if that is below the usual 253.
    pub longest_name: Option<usize>,
    #[serde(default)]
    pod_sets: Vec<PodSetRule>,
    /// Any of these is its success. A kind with none succeeds when enough of its pods have.
    #[serde(default)]
    succeeded: Vec<Signal>,
    /// Any of these is its failure.
    #[serde(default)]
    failed: Vec<Signal>,
    /// Any of these means that someone ended it on purpose: a failure that is not retried.
    #[serde(default)]
    stopped: Vec<Signal>,
    /// Declared pod sets must be the inferred ones, as the Go operator demands for this kind too.
    #[serde(default)]
    pub exact: bool,
    /// It makes some pods only once others run, so they have the warmup period to appear.
    #[serde(default)]
    pub staged: bool,
    /// It replaces pods that end, so their count never means success.
    #[serde(default)]
    pub never_ends: bool,
    /// The field with the seconds after which a finished object deletes itself.
    ttl: Option<Path>,
    /// The field that counts its pods which succeeded, and goes on counting those that were removed.
    succeeded_pods: Option<Path>,
}

/// `template` and the counts start from `at`, from each item of `each`, or else from the object.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PodSetRule {
    /// A part that may be absent.
    at: Option<Path>,
    /// A list with one pod set for each item.
    each: Option<Path>,
    /// There is no such pod set if the object shows this.
    unless: Option<Signal>,
    template: Path,
    /// 1 if unset.
    count: Option<Count>,
    pod_index_label: Option<String>,
    sub_groups: Option<SubGroups>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct SubGroups {
    index_label: String,
    count: Count,
}

/// How a component says that it has ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// It did its work.
    Succeeded,
    /// It gave up, for this reason.
    Failed(String),
    /// Someone ended it, as this says.
    Stopped(String),
}

impl Kind {
    /// Whether its objects have pods.
    pub fn has_pods(&self) -> bool {
        !self.pod_sets.is_empty()
    }

    /// Whether its success is read from its status, and not from a count of pods.
    pub fn reports_success(&self) -> bool {
        !self.succeeded.is_empty()
    }

    /// Whether anything in its status matters.
    pub fn has_verdict(&self) -> bool {
        self.reports_success() || !self.failed.is_empty() || !self.stopped.is_empty()
    }

    /// The verdict in a live object. Failure wins, so that a contradiction is retried.
    pub fn verdict(&self, object: &Value) -> Option<Verdict> {
        let shown = |signals: &[Signal]| signals.iter().find_map(|signal| signal.detail(object));
        let failure =
            shown(&self.stopped).map(Verdict::Stopped).or_else(|| shown(&self.failed).map(Verdict::Failed));
        failure.or_else(|| shown(&self.succeeded).map(|_| Verdict::Succeeded))
    }

    /// How many pods a live object says have succeeded.
    pub fn succeeded_pods(&self, object: &Value) -> i64 {
        self.succeeded_pods.as_ref().and_then(|path| path.get(object)?.as_i64()).unwrap_or(0)
    }

    /// Takes the time to live off a manifest. One that is not a count of seconds is left for the API
    /// server to refuse.
    pub fn take_ttl(&self, manifest: &mut Value) -> Option<Duration> {
        let path = self.ttl.as_ref()?;
        let seconds = path.get(manifest)?.as_u64()?;
        path.remove(manifest);
        Some(Duration::from_secs(seconds))
    }

    /// The pod sets of a manifest, and what is wrong with its counts, each of which is then taken as 0.
    /// A problem's field starts at `template`.
    pub fn infer_pod_sets(&self, manifest: &Value) -> (Vec<PodSet>, Vec<Problem>) {
        let (mut sets, mut problems) = (Vec::new(), Vec::new());
        for rule in self
            .pod_sets
            .iter()
            .filter(|rule| rule.unless.as_ref().and_then(|signal| signal.detail(manifest)).is_none())
        {
            for base in rule.bases(manifest).map_err(|problem| problems.push(problem)).unwrap_or_default() {
                sets.push(rule.infer(&base, manifest, &mut problems));
            }
        }
        problems.dedup();
        (sets, problems)
    }
}

impl PodSetRule {
    fn bases(&self, manifest: &Value) -> Result<Vec<Path>, Problem> {
        let Some(list) = &self.each else {
            let base = self.at.clone().unwrap_or_default();
            return Ok(base.get(manifest).map(|_| base.clone()).into_iter().collect());
        };
        match list.get(manifest) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => Ok((0..items.len()).map(|index| list.item(index)).collect()),
            Some(_) => Err(Problem::new(list.to_pod_set(), "must be a list")),
        }
    }

    fn infer(&self, base: &Path, manifest: &Value, problems: &mut Vec<Problem>) -> PodSet {
        let mut count = |count: &Count| {
            count
                .evaluate(base, manifest)
                .map_err(|problem| problems.push(problem))
                .map_or(0, |count| count.unwrap_or(1).max(0))
        };
        let mut annotations = StringMap::new();
        if let Some(label) = &self.pod_index_label {
            annotations.insert(topology::POD_INDEX_LABEL.into(), label.clone());
        }
        if let Some(groups) = &self.sub_groups {
            annotations.insert(topology::SUB_GROUP_INDEX_LABEL.into(), groups.index_label.clone());
            annotations.insert(topology::SUB_GROUP_COUNT.into(), count(&groups.count).to_string());
        }
        let replicas = Some(self.count.as_ref().map_or(1, count));
        PodSet { annotations, path: base.join(&self.template).to_pod_set(), replicas }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn kind(name: &str) -> &'static Kind {
        TABLE.iter().find(|known| known.kind == name).unwrap()
    }

    #[test]
    fn pod_sets_are_inferred() {
        let job = json!({"parallelism": 4, "completions": 3});
        let ray = json!({"workerGroupSpecs": [{"replicas": 0}, {"replicas": 1}]});
        type Case = (&'static str, Value, &'static [(&'static str, i64)]);
        let cases: [Case; 10] = [
            ("Service", json!({}), &[]),
            ("Pod", json!({}), &[("", 1)]),
            ("Deployment", json!({"replicas": null}), &[(".spec.template", 1)]),
            ("StatefulSet", json!({"replicas": 5}), &[(".spec.template", 5)]),
            ("Job", json!({"completions": 3}), &[(".spec.template", 1)]),
            ("Job", job.clone(), &[(".spec.template", 3)]),
            (
                "JobSet",
                json!({"replicatedJobs": [{"replicas": 2, "template": {"spec": job}}, {}]}),
                &[
                    (".spec.replicatedJobs[0].template.spec.template", 6),
                    (".spec.replicatedJobs[1].template.spec.template", 1),
                ],
            ),
            (
                "PyTorchJob",
                json!({"pytorchReplicaSpecs": {"Worker": {"replicas": 7}}}),
                &[(".spec.pytorchReplicaSpecs.Worker.template", 7)],
            ),
            (
                "RayCluster",
                ray,
                &[
                    (".spec.headGroupSpec.template", 1),
                    (".spec.workerGroupSpecs[0].template", 0),
                    (".spec.workerGroupSpecs[1].template", 1),
                ],
            ),
            (
                "RayJob",
                json!({"rayClusterSpec": {"workerGroupSpecs": [{"replicas": 2}]}, "submissionMode": "HTTPMode", "submitterPodTemplate": {}}),
                &[
                    (".spec.rayClusterSpec.headGroupSpec.template", 1),
                    (".spec.rayClusterSpec.workerGroupSpecs[0].template", 2),
                ],
            ),
        ];
        for (name, spec, expected) in cases {
            let sets = kind(name).infer_pod_sets(&json!({"spec": spec})).0;
            let found: Vec<_> =
                sets.iter().map(|set| (set.path.strip_prefix("template").unwrap(), set.count())).collect();
            assert_eq!(found, expected, "{name}");
        }
    }

    #[test]
    fn frameworks_are_counted_as_their_controllers_count() {
        let group = |group: Value| json!({"workerGroupSpecs": [group]});
        let leader = json!({"size": 3, "leaderTemplate": {}});
        let roles = json!({"Launcher": {}, "Worker": {}});
        let cases: [(&str, Value, &[i64]); 15] = [
            ("ReplicaSet", json!({"replicas": 2}), &[2]),
            ("LeaderWorkerSet", json!({"replicas": 2, "leaderWorkerTemplate": leader}), &[2, 4]),
            ("LeaderWorkerSet", json!({"replicas": 2, "leaderWorkerTemplate": {"size": 3}}), &[6]),
            ("LeaderWorkerSet", json!({"leaderWorkerTemplate": {"leaderTemplate": {}}}), &[1, 0]),
            ("MPIJob", json!({"mpiReplicaSpecs": roles}), &[1, 0]),
            (
                "TFJob",
                json!({"tfReplicaSpecs": {"Chief": {}, "PS": {"replicas": 2}, "Worker": {"replicas": 4}}}),
                &[1, 2, 4],
            ),
            ("XGBoostJob", json!({"xgbReplicaSpecs": {"Master": {}, "Worker": {"replicas": 2}}}), &[1, 2]),
            ("PaddleJob", json!({"paddleReplicaSpecs": {"Worker": {"replicas": 2}}}), &[2]),
            ("JAXJob", json!({"jaxReplicaSpecs": {"Worker": {}}}), &[1]),
            ("RayCluster", group(json!({})), &[1, 0]),
            ("RayCluster", group(json!({"replicas": 2, "numOfHosts": 4})), &[1, 8]),
            ("RayCluster", group(json!({"replicas": 9, "maxReplicas": 3})), &[1, 3]),
            ("RayCluster", group(json!({"minReplicas": 2, "numOfHosts": 2})), &[1, 4]),
            ("RayCluster", group(json!({"replicas": 2, "suspend": true})), &[1, 0]),
            ("RayJob", json!({"rayClusterSpec": {}, "submitterPodTemplate": {}}), &[1, 1]),
        ];
        let volcano = Kinds::default().find("batch.volcano.sh/v1alpha1", "Job").cloned().unwrap();
        let volcano = (&volcano, json!({"tasks": [{"replicas": 2}, {}]}), &[2, 0][..]);
        for (kind, spec, expected) in
            cases.map(|(name, spec, counts)| (kind(name), spec, counts)).into_iter().chain([volcano])
        {
            let sets = kind.infer_pod_sets(&json!({"spec": spec})).0;
            assert_eq!(sets.iter().map(PodSet::count).collect::<Vec<_>>(), expected, "{} {spec}", kind.kind);
        }
    }

    #[test]
    fn a_job_set_is_ranked_by_job_and_pod() {
        let sets = kind("JobSet").infer_pod_sets(&json!({"spec": {"replicatedJobs": [{"replicas": 2}]}})).0;
        let expected = json!({
            topology::POD_INDEX_LABEL: "batch.kubernetes.io/job-completion-index",
            topology::SUB_GROUP_INDEX_LABEL: "jobset.sigs.k8s.io/job-index",
            topology::SUB_GROUP_COUNT: "2",
        });
        assert_eq!(json!(sets[0].annotations), expected);
    }

    #[test]
    fn verdicts_are_read_from_status() {
        let with = |type_: &str, status: &str| json!({"conditions": [{"type": type_, "status": status, "reason": "Why"}]});
        let failed = Some(Verdict::Failed("Why".into()));
        let cases = [
            ("Job", with("Complete", "True"), Some(Verdict::Succeeded)),
            ("Job", with("Failed", "True"), failed.clone()),
            ("Job", with("Failed", "False"), None),
            ("JobSet", with("Completed", "True"), Some(Verdict::Succeeded)),
            ("JobSet", with("Failed", "True"), failed.clone()),
            ("PyTorchJob", with("Succeeded", "True"), Some(Verdict::Succeeded)),
            ("PyTorchJob", with("Failed", "True"), failed),
            ("PyTorchJob", json!({"conditions": [7, {"type": 1}]}), None),
            ("PyTorchJob", json!("odd"), None),
            ("RayCluster", json!({"state": "failed"}), None),
            ("RayJob", json!({"jobDeploymentStatus": "Running", "jobStatus": "FAILED"}), None),
            (
                "RayJob",
                json!({"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}),
                Some(Verdict::Succeeded),
            ),
            (
                "RayJob",
                json!({"jobDeploymentStatus": "Complete", "jobStatus": "STOPPED"}),
                Some(Verdict::Stopped("Complete: STOPPED".into())),
            ),
            ("RayJob", json!({"jobDeploymentStatus": "Failed"}), Some(Verdict::Failed("Failed".into()))),
            ("Pod", json!({"phase": "Succeeded"}), Some(Verdict::Succeeded)),
            ("Pod", json!({"phase": "Failed"}), None),
        ];
        for (name, status, expected) in cases {
            assert_eq!(kind(name).verdict(&json!({"status": status})), expected, "{name} {status}");
        }
    }
}
