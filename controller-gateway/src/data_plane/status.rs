//! A DataPlane's status. No I/O.

use std::net::IpAddr;

use jiff::Timestamp;
use oarlock_api::{
    deployment::count,
    gateway::{Address, DataPlaneStatus},
    json::items,
};
use serde_json::Value;

use super::desired::selector_value;
use crate::{children::waiting_for, world::DataPlane};

/// `service` is the one that takes traffic, and `failure` a reason and a message.
pub fn of(
    plane: &DataPlane,
    deployment: &Value,
    service: &Value,
    failure: Option<(&str, String)>,
    now: Timestamp,
) -> DataPlaneStatus {
    let (mut conditions, balancer) =
        (plane.status.conditions.clone(), items(&service["status"]["loadBalancer"]["ingress"]));
    let waiting = |what: &str| ("WaitingToBecomeReady", what.to_owned());
    let (reason, message) = match failure {
        Some(failure) => failure,
        None if let Some(why) = waiting_for(deployment) => waiting(&why),
        None if service["spec"]["type"] == "LoadBalancer" && balancer.is_empty() => {
            waiting("The load balancer has no address")
        }
        None => ("Ready", String::new()),
    };
    conditions.set("Ready", reason == "Ready", reason, &message, now);
    conditions.observe(plane.generation);
    DataPlaneStatus {
        conditions,
        service: service["metadata"]["name"].as_str().unwrap_or_default().to_owned(),
        selector: selector_value(plane).to_owned(),
        replicas: count(deployment, "replicas"),
        ready_replicas: count(deployment, "readyReplicas"),
        addresses: addresses(service),
    }
}

fn addresses(service: &Value) -> Vec<Address> {
    let address = |type_: &str, value: &str, source: &str| Address {
        type_: type_.into(),
        value: value.into(),
        source_type: source.into(),
    };
    let balanced = |is_private| if is_private { "PrivateLoadBalancer" } else { "PublicLoadBalancer" };
    // A host name shows nothing, so only AWS's annotation can say.
    let is_internal = service["metadata"]["annotations"]["service.beta.kubernetes.io/aws-load-balancer-scheme"]
        == "internal";
    let balancer = items(&service["status"]["loadBalancer"]["ingress"]).iter().flat_map(|point| {
        let ip = point["ip"].as_str().map(|ip| address("IPAddress", ip, balanced(is_private(ip))));
        ip.into_iter()
            .chain(point["hostname"].as_str().map(|host| address("Hostname", host, balanced(is_internal))))
    });
    let inside = items(&service["spec"]["clusterIPs"]).iter().filter_map(Value::as_str);
    balancer.chain(inside.map(|ip| address("IPAddress", ip, "PrivateIP"))).collect()
}

fn is_private(ip: &str) -> bool {
    ip.parse().is_ok_and(|ip| match ip {
        IpAddr::V4(ip) => ip.is_private(),
        IpAddr::V6(ip) => ip.is_unique_local(),
    })
}
