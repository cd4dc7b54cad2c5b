//! What a binding asks for that nothing runs, in plain words.

use std::collections::{BTreeMap, BTreeSet};

use oarlock_api::{
    binding::{BindingSpec, Component, Connections, ModelSpec},
    problem::Quoted,
};

use crate::Settings;

/// Keeps a status small enough to store.
const MOST_LINES: usize = 100;

pub fn not_run(settings: &Settings, spec: &BindingSpec, model: &ModelSpec) -> Vec<String> {
    let (components, mut lines) = (model.by_name(), Vec::new());
    let clusters: BTreeMap<_, _> = spec.placed().map(|placed| (placed.component, placed.cluster)).collect();
    let mut lacks = BTreeSet::new();
    for (name, component) in components {
        let Some(cluster) = clusters.get(name) else {
            lines.push(format!("{name} is not run: it is not placed"));
            continue;
        };
        if !settings.runs(component) {
            let what = match component {
                Component::WebLogic(_) => "WebLogic domain",
                Component::Coherence(_) => "Coherence cluster",
                _ => "Helidon application",
            };
            let why = if settings.operator_of(component).is_some() {
                "is given no resource for it"
            } else {
                "has no image set"
            };
            lines.push(format!("The {what} {name} is not run: its micro-operator {why}"));
            continue;
        }
        for target in component.rest().map(|rest| rest.target.as_str()) {
            match clusters.get(target) {
                None => lines.push(format!("{name} is not told where {target} is: that is not placed")),
                Some(other) if other != cluster => {
                    lines.push(format!("No route is made from {name} to {target} on {other}; it needs Istio"))
                }
                Some(_) => {}
            }
        }
        let common = component.common();
        let has = |of: fn(&Connections) -> bool| common.connections.iter().any(of);
        let features = [
            ("Fluentd sidecars", common.fluentd_enabled != Some(false)),
            ("Ingress connections", has(|it| !it.ingress.is_empty())),
            ("Database connections", has(|it| !it.database.is_empty())),
            ("Coherence connections", has(|it| !it.coherence.is_empty())),
            (
                "The intervals and Secrets of metrics",
                !common.metrics.interval.is_empty() || !common.metrics.auth_secret.is_empty(),
            ),
        ];
        lacks.extend(features.into_iter().filter(|(_, is_asked)| *is_asked).map(|(feature, _)| feature));
    }
    lines.extend(lacks.into_iter().map(|feature| format!("{feature} are not set up")));
    lines.extend(
        spec.ingress_bindings.iter().map(|it| format!("The ingress {} is not set up", Quoted(&it.name))),
    );
    lines.extend(
        spec.database_bindings.iter().map(|it| format!("The database {} is not set up", Quoted(&it.name))),
    );
    if !settings.has_pushers() && !settings.verrazzano_uri.is_empty() {
        lines.push("No Prometheus pusher is run: it has no image set".into());
    }
    if let Some(more) = lines.len().checked_sub(MOST_LINES).filter(|more| *more > 0) {
        lines.truncate(MOST_LINES);
        lines.push(format!("And {more} more"));
    }
    lines
}
