//! What a pod asks of its node.

use serde_json::Value;

use crate::{
    json::items,
    problem::Problem,
    quantity::{Amounts, Quantity, add},
};

/// Whether a container's `resources` request, or are limited to, more than none of a resource.
pub fn uses(resources: &Value, resource: &str) -> bool {
    let amounts = ["requests", "limits"].into_iter().filter_map(|bound| resources[bound].get(resource));
    amounts.filter_map(|amount| Quantity::from_json(amount).ok()).any(|amount| amount > Quantity::ZERO)
}

/// What a container's or a pod's `resources` ask for: each request, or else its limit.
pub fn requests(resources: &Value) -> Amounts {
    let mut asked = amounts(&resources["limits"]);
    asked.extend(amounts(&resources["requests"]));
    asked
}

/// What a pod takes from its node, as the scheduler reckons it.
pub fn pod_requests(spec: &Value) -> Amounts {
    let (mut steady, mut peak_at_start) = (Amounts::new(), Amounts::new());
    for init in items(&spec["initContainers"]) {
        // An init container runs beside the sidecars that come before it.
        let mut running = steady.clone();
        add(&mut running, &requests(&init["resources"]), 1);
        if init["restartPolicy"] == "Always" {
            steady = running.clone();
        }
        raise(&mut peak_at_start, running);
    }
    for container in items(&spec["containers"]) {
        add(&mut steady, &requests(&container["resources"]), 1);
    }
    raise(&mut steady, peak_at_start);
    for (resource, limit) in amounts(&spec["resources"]["limits"]) {
        steady.entry(resource).or_insert(limit);
    }
    steady.extend(amounts(&spec["resources"]["requests"]));
    add(&mut steady, &amounts(&spec["overhead"]), 1);
    steady
}

/// A list of resources as the API server would store it. What is not a quantity is left out.
pub fn amounts(list: &Value) -> Amounts {
    let entries = list.as_object().into_iter().flatten();
    entries
        .filter_map(|(name, amount)| {
            Some((name.clone(), Quantity::from_json(amount).ok()?.rounded_to_milli()))
        })
        .collect()
}

fn raise(floor: &mut Amounts, to: Amounts) {
    for (resource, amount) in to {
        let held = floor.entry(resource).or_default();
        *held = amount.max(*held);
    }
}

/// Checks the quantities in a container's `resources`.
pub(crate) fn check_amounts(resources: &Value, field: &str, problems: &mut Vec<Problem>) {
    for bound in ["requests", "limits"] {
        for (resource, amount) in resources[bound].as_object().into_iter().flatten() {
            let why = match Quantity::from_json(amount) {
                Ok(amount) if amount < Quantity::ZERO => "must not be negative".to_owned(),
                Err(why) if amount.is_string() => why,
                _ => continue,
            };
            problems.push(Problem::new(format!("{field}.{bound}[{resource}]"), why));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_asks_for_what_the_scheduler_would_reserve() {
        let cpu = |amount: u32| json!({"resources": {"requests": {"cpu": amount}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"limits": {"cpu": 2}}});
        let cases = [
            (json!({"containers": [cpu(1), cpu(2)]}), "3"),
            (
                json!({"containers": [{"resources": {"requests": {"cpu": "0.0001"}, "limits": {"cpu": 9}}}]}),
                "1m",
            ),
            (json!({"containers": [cpu(1)], "initContainers": [cpu(4), cpu(3)]}), "4"),
            (json!({"containers": [cpu(1)], "initContainers": [sidecar]}), "3"),
            (json!({"containers": [cpu(1)], "initContainers": [cpu(5), sidecar, cpu(4)]}), "6"),
            (
                json!({"containers": [cpu(1)], "resources": {"requests": {"cpu": 7}}, "overhead": {"cpu": "250m"}}),
                "7250m",
            ),
            (json!({"containers": [{}], "resources": {"limits": {"cpu": 8}}}), "8"),
        ];
        for (spec, expected) in cases {
            assert_eq!(json!(pod_requests(&spec)), json!({"cpu": expected}), "{spec}");
        }
    }
}
