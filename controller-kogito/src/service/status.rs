//! A service's status. No I/O.

use jiff::Timestamp;
use oarlock_api::{
    condition::Conditions,
    crd::Open,
    deployment::count,
    json::items,
    kogito::{ServiceSpec, ServiceStatus},
};
use serde_json::Value;

use super::desired;
use crate::failure::{Failure, UNCLASSIFIED};

#[derive(Default)]
pub struct Observed {
    /// Null if there is none, as is the route.
    pub deployment: Value,
    pub route: Value,
    pub failure: Option<Failure>,
    /// What its author should know, though nothing is held up.
    pub note: Option<String>,
}

pub fn of(
    spec: &ServiceSpec,
    old: &ServiceStatus,
    generation: i64,
    observed: Observed,
    now: Timestamp,
) -> ServiceStatus {
    let Observed { deployment, route, failure, note } = observed;
    let (mut conditions, note) = (old.conditions.clone(), note.unwrap_or_default());
    let available = count(&deployment, "availableReplicas");
    let reason = if available > 0 { "AtLeastOnePodAvailable" } else { "NoPodAvailable" };
    conditions.set("Deployed", available > 0, reason, &note, now);
    let (is_provisioning, reason) = match &failure {
        Some(failure) if failure.reason == UNCLASSIFIED => (false, "UnrecoverableError"),
        _ if available == desired::replicas(spec) => (false, "RequestedReplicasEqualToAvailableReplicas"),
        _ => (true, "RequestedReplicasNotEqualToAvailableReplicas"),
    };
    conditions.set("Provisioning", is_provisioning, reason, "", now);
    match (failure, old.conditions.get("Failed")) {
        (Some(failure), _) => conditions.set("Failed", true, failure.reason, &failure.message, now),
        (None, Some(last)) => conditions.set("Failed", false, &last.reason, "", now),
        (None, None) => {}
    }
    conditions.observe(generation);
    let containers = items(&deployment["spec"]["template"]["spec"]["containers"]);
    let own = containers.iter().find(|container| container["name"] == deployment["metadata"]["name"]);
    ServiceStatus {
        conditions,
        deployment_conditions: items(&deployment["status"]["conditions"]).iter().cloned().map(Open).collect(),
        route_conditions: route_conditions(&old.route_conditions, &route, now),
        image: own.and_then(|own| own["image"].as_str()).unwrap_or_default().to_owned(),
        external_uri: desired::external_uri(&route).unwrap_or_default(),
    }
}

fn route_conditions(old: &Conditions, route: &Value, now: Timestamp) -> Conditions {
    let verdicts = items(&route["status"]["ingress"]).iter().flat_map(|router| items(&router["conditions"]));
    let verdict = verdicts.filter(|it| it["type"] == "Admitted").max_by_key(|it| it["status"] == "True");
    let Some(verdict) = verdict else { return Conditions::default() };
    let (mut conditions, is_admitted) = (old.clone(), verdict["status"] == "True");
    let reason = if is_admitted { "RouteAdmitted" } else { "RouteRejected" };
    conditions.set("Admitted", is_admitted, reason, verdict["message"].as_str().unwrap_or_default(), now);
    conditions
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn conditions_follow_the_pods_at_any_count() {
        let cases = [
            (1, 0, None, [false, true, false]),
            (2, 1, None, [true, true, false]),
            (2, 2, None, [true, false, false]),
            (1, 3, None, [true, true, false]),
            (0, 0, None, [false, false, false]),
            (1, 0, Some("ImageNotFound"), [false, true, true]),
            (2, 1, Some(UNCLASSIFIED), [true, false, true]),
        ];
        let mut status = ServiceStatus::default();
        for (replicas, available, reason, expected) in cases.into_iter().chain(cases) {
            let observed = Observed {
                deployment: json!({"status": {"availableReplicas": available}}),
                failure: reason.map(|reason| Failure::new(reason, "")),
                ..Default::default()
            };
            status = of(
                &ServiceSpec { replicas: Some(replicas), ..Default::default() },
                &status,
                1,
                observed,
                Timestamp::UNIX_EPOCH,
            );
            let found = ["Deployed", "Provisioning", "Failed"].map(|type_| status.conditions.is_true(type_));
            assert_eq!(found, expected, "{available} of {replicas}, {reason:?}");
        }
    }
}
