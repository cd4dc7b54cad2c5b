//! Counting resources and choosing flavors. Amounts are in thousandths.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::workload::{Workload, fields, items, text};

type Amounts<'a> = BTreeMap<&'a str, i128>;

fn amount(quantity: &Value) -> i128 {
    let quantity = quantity.as_str().map_or_else(|| quantity.to_string(), Into::into);
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let suffix = &quantity[number.len()..];
    let power = |units: [&str; 7]| units.iter().zip(0..).find(|(unit, _)| **unit == suffix).map(|(_, n)| n);
    let decimal = power(["m", "", "k", "M", "G", "T", "P"]).map(|n| 1000_f64.powi(n));
    let binary = power(["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|n| 1000.0 * 1024_f64.powi(n));
    (number.parse().unwrap_or(0.0) * decimal.or(binary).unwrap_or(0.0)).round() as i128
}

fn quantity(resource: &str, amount: i128) -> String {
    let bytes = ["memory", "ephemeral-storage"].contains(&resource) && amount > 0;
    let units = [(1000 << 30, "Gi"), (1000 << 20, "Mi"), (1000 << 10, "Ki"), (1000, "")];
    let unit = units[if bytes { 0 } else { 3 }..].iter().find(|(size, _)| amount % size == 0);
    unit.map_or_else(|| format!("{amount}m"), |(size, suffix)| format!("{}{suffix}", amount / size))
}

fn pod_requests(pod: &Value) -> Amounts<'_> {
    let (mut total, mut peak) = (Amounts::new(), Amounts::new());
    let init = items(&pod["initContainers"]).iter().map(|one| (one, one["restartPolicy"] == "Always"));
    for (container, stays) in init.chain(items(&pod["containers"]).iter().map(|one| (one, true))) {
        let resources = &container["resources"];
        let requests: BTreeMap<_, _> =
            fields(&resources["limits"]).chain(fields(&resources["requests"])).collect();
        for (name, request) in requests {
            let (total, peak) = (total.entry(name).or_default(), peak.entry(name).or_default());
            *peak = (*total + amount(request)).max(*peak);
            *total += if stays { amount(request) } else { 0 };
        }
    }
    for (name, overhead) in fields(&pod["overhead"]) {
        *peak.entry(name).or_default() += amount(overhead);
    }
    peak
}

/// The `status.admission` that `workload` gets in `queue` beside `holders`, if it fits.
pub fn assign(workload: &Workload, queue: &Value, flavors: &[Value], holders: &[&Workload]) -> Option<Value> {
    let held: Vec<_> =
        holders.iter().flat_map(|holder| items(&holder.status("admission")["podSetAssignments"])).collect();
    let mut assignments = Vec::<Value>::new();
    for pod_set in items(&workload.object["spec"]["podSets"]) {
        let (pod, count) = (&pod_set["template"]["spec"], pod_set["count"].as_i64().unwrap_or(1));
        let mut wanted = pod_requests(pod);
        wanted.insert("pods", 1000);
        wanted.values_mut().for_each(|each| *each *= i128::from(count));
        let name = pod_set["name"].as_str().unwrap_or("main");
        let mut assignment = json!({"name": name, "count": count});
        for group in items(&queue["spec"]["resourceGroups"]) {
            let covered = items(&group["coveredResources"]).iter();
            let needs: Amounts = covered.filter_map(|name| wanted.remove_entry(text(name))).collect();
            if needs.is_empty() {
                continue;
            }
            let suits = |name: &Value| {
                flavors.iter().find(|flavor| flavor["metadata"]["name"] == *name).is_some_and(|flavor| {
                    fields(&flavor["spec"]["nodeLabels"])
                        .all(|(key, value)| pod["nodeSelector"].get(key).is_none_or(|asked| asked == value))
                })
            };
            let room = |flavor: &Value, resource: &str| {
                let quota = items(&flavor["resources"]).iter().find(|quota| quota["name"] == resource);
                let users = held
                    .iter()
                    .copied()
                    .chain(&assignments)
                    .filter(|one| one["flavors"][resource] == flavor["name"]);
                let used: i128 = users.map(|one| amount(&one["resourceUsage"][resource])).sum();
                quota.map_or(0, |quota| amount(&quota["nominalQuota"])) - used
            };
            let flavor = items(&group["flavors"]).iter().find(|flavor| {
                suits(&flavor["name"]) && needs.iter().all(|(resource, need)| *need <= room(flavor, resource))
            })?;
            for (resource, need) in needs {
                assignment["flavors"][resource] = flavor["name"].clone();
                assignment["resourceUsage"][resource] = quantity(resource, need).into();
            }
        }
        if wanted.iter().any(|(uncovered, need)| *uncovered != "pods" && *need > 0) {
            return None;
        }
        assignments.push(assignment);
    }
    Some(json!({"clusterQueue": queue["metadata"]["name"], "podSetAssignments": assignments}))
}
