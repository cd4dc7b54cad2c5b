//! What an admission adds to each pod set.

use oarlock_api::{
    StringMap,
    names::is_dns_label,
    problem::Quoted,
    workload::{PodSetInfo, SchedulingGate, Toleration},
};

use super::Catalog;
use crate::observe::workload::{Assignment, Shape, Workload};

#[derive(Debug, PartialEq)]
pub enum Obstacle {
    MissingFlavor(String),
    /// The admission can never be applied.
    Conflict(String),
}

/// One entry for each pod set of an admitted Workload, in order.
pub fn pod_set_infos(workload: &Workload, catalog: &impl Catalog) -> Result<Vec<PodSetInfo>, Obstacle> {
    let admission = workload.status.admission.clone().unwrap_or_default();
    let (assignments, shapes) = (&admission.pod_set_assignments, &workload.spec.pod_sets);
    if assignments.len() != shapes.len() {
        return Err(Obstacle::Conflict(format!(
            "{} pod sets were admitted, not {}",
            assignments.len(),
            shapes.len()
        )));
    }
    let each =
        |(assignment, shape)| pod_set_info(workload, &admission.cluster_queue, assignment, shape, catalog);
    assignments.iter().zip(shapes).map(each).collect()
}

fn pod_set_info(
    workload: &Workload,
    cluster_queue: &str,
    assignment: &Assignment,
    shape: &Shape,
    catalog: &impl Catalog,
) -> Result<PodSetInfo, Obstacle> {
    let of_kueue = |entries: &[(&str, &str, bool)]| -> StringMap {
        let wanted = entries.iter().filter(|(.., wanted)| *wanted);
        wanted.map(|(name, value, _)| (format!("kueue.x-k8s.io/{name}"), (*value).to_owned())).collect()
    };
    let is_placed = assignment.topology_assignment.is_some();
    let mut info = PodSetInfo {
        labels: of_kueue(&[
            ("podset", &assignment.name, true),
            ("local-queue-name", &workload.spec.queue_name, true),
            ("cluster-queue-name", cluster_queue, is_dns_label(cluster_queue)),
            (
                "multikueue-worker-workload-pod",
                "true",
                workload.metadata.label("kueue.x-k8s.io/multikueue-origin").is_some(),
            ),
        ]),
        annotations: of_kueue(&[
            ("workload", &workload.metadata.name, true),
            ("podset-unconstrained-topology", "true", is_placed && !shape.has_topology_mode),
        ]),
        scheduling_gates: is_placed
            .then(|| SchedulingGate { name: "kueue.x-k8s.io/topology".into() })
            .into_iter()
            .collect(),
        ..PodSetInfo::default()
    };
    for name in assignment.distinct_flavors() {
        let flavor = catalog.flavor(name).ok_or_else(|| Obstacle::MissingFlavor(name.clone()))?;
        info.node_selector.extend(flavor.node_labels.clone());
        tolerate(&mut info.tolerations, &flavor.tolerations);
    }
    for check in &workload.status.admission_checks {
        let Some(update) = check.pod_set_updates.iter().find(|update| update.name == assignment.name) else {
            continue;
        };
        let PodSetInfo { labels, annotations, node_selector, tolerations, .. } = &update.additions;
        for (held, additions) in [
            (&mut info.labels, labels),
            (&mut info.annotations, annotations),
            (&mut info.node_selector, node_selector),
        ] {
            for (key, value) in additions {
                if let Some(other) = held.insert(key.clone(), value.clone()).filter(|other| other != value) {
                    let (key, value, other) = (Quoted(key), Quoted(value), Quoted(&other));
                    return Err(Obstacle::Conflict(format!(
                        "admission check {} sets {key} to {value}, but it is {other}",
                        check.name
                    )));
                }
            }
        }
        tolerate(&mut info.tolerations, tolerations);
    }
    Ok(info)
}

/// Takes out the names that Kueue gives a child Workload's pods itself: it refuses to start a job
/// whose template has others. A pod set with a topology keeps them, since its gate is lifted by them.
pub fn leave_room_for_a_child(info: &mut PodSetInfo) {
    if info.scheduling_gates.is_empty() {
        info.labels
            .retain(|key, _| key != "kueue.x-k8s.io/podset" && key != "kueue.x-k8s.io/local-queue-name");
        info.annotations.remove("kueue.x-k8s.io/workload");
    }
}

fn tolerate(held: &mut Vec<Toleration>, additions: &[Toleration]) {
    let meaning = |of: &Toleration| Toleration { operator: of.operator.replace("Equal", ""), ..of.clone() };
    for addition in additions {
        if held.iter().all(|held| meaning(held) != meaning(addition)) {
            held.push(addition.clone());
        }
    }
}
