//! A binding's status. No I/O.

use std::collections::BTreeSet;

use jiff::Timestamp;
use oarlock_api::binding::{BindingStatus, ClusterEntry, State};

use crate::ledger::{Basis, Outcome, Page};

/// `last` is what placements were last let do, and `not_run` is `None` if that cannot be told.
pub fn of(
    basis: &Basis,
    last: Option<&Page>,
    verdict: Result<(), String>,
    not_run: Option<Vec<String>>,
    now: Timestamp,
) -> BindingStatus {
    let (binding, old) = (&basis.binding, &basis.binding.status);
    let (is_deleted, last) =
        (binding.deleted.is_some(), last.filter(|last| last.basis.binding.uid() == binding.uid()));
    let is_frozen = basis.model.is_none() && !is_deleted;
    // After a restart, what status says of this generation stands until a placement says otherwise.
    let stands = last.map_or_else(
        || {
            old.conditions
                .get("Ready")
                .is_some_and(|ready| ready.observed_generation == Some(binding.generation))
        },
        |last| last.basis == *basis,
    );
    let placed =
        binding.spec.placement.iter().map(|placement| &placement.name).filter(|_| basis.model.is_some());
    let recorded = old
        .clusters
        .iter()
        .map(|entry| &entry.name)
        .chain(last.into_iter().flat_map(|last| last.outcomes.keys()));
    let entry = |name: &String| match last
        .filter(|last| last.basis == *basis)
        .and_then(|last| last.outcomes.get(name)?.clone())
    {
        Some(Outcome::Gone) => None,
        Some(Outcome::Is(state, message)) => Some(ClusterEntry { name: name.clone(), state, message }),
        None if is_frozen => Some(ClusterEntry {
            name: name.clone(),
            state: State::Pending,
            message: "It is left as it is".into(),
        }),
        None => {
            let stored = old.clusters.iter().find(|entry| stands && entry.name == *name).cloned();
            Some(stored.unwrap_or(ClusterEntry { name: name.clone(), ..Default::default() }))
        }
    };
    let clusters: Vec<_> =
        BTreeSet::from_iter(placed.chain(recorded)).into_iter().filter_map(entry).collect();

    let not_run = not_run.unwrap_or_else(|| old.not_run.clone());
    let worst = clusters.iter().max_by_key(|entry| entry.state).filter(|entry| entry.state != State::Ready);
    let about =
        |entry: &ClusterEntry| format!("{}: {}", entry.name, entry.message).trim_end_matches(": ").to_owned();
    let (reason, message) = match (verdict, worst) {
        (_, worst) if is_deleted => ("Deleting".to_owned(), worst.map(about).unwrap_or_default()),
        (Err(why), _) => ("InvalidSpec".to_owned(), why),
        (_, Some(worst)) => (format!("{:?}", worst.state), about(worst)),
        _ if not_run.is_empty() => ("Ready".to_owned(), String::new()),
        _ => ("Ready".to_owned(), "All that is run is available; status.notRun lists the rest".to_owned()),
    };
    let mut conditions = old.conditions.clone();
    conditions.set("Ready", reason == "Ready", &reason, &message, now);
    conditions.observe(binding.generation);
    BindingStatus { conditions, clusters, not_run }
}
