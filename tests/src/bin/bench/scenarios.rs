//! The scenarios that both operators run.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use oarlock_api::{kueue, workload::label};
use oarlock_controller_runtime::Objects;
use oarlock_testbed::{Integration, Kueue, Signal, SimulatedNode, eventually};
use oarlock_tests::manifest::*;
use oarlock_xtask::Binary;
use serde_json::json;
use tokio::time::sleep;

use crate::{
    load::{Load, NAMESPACE, State, from_clients, gang_name, gangs, key},
    report::Figure,
    rig::{Operator, Rig},
};

const GANGS: usize = 1000;
const OTHER_PODS: usize = 10_000;
const QUEUED_GANGS: usize = 500;
const SAMPLES: usize = 15;
/// Spreads the samples over any period at which an operator polls.
const BETWEEN_SAMPLES: Duration = Duration::from_millis(370);

pub async fn burst(operator: &Operator, then_steady: bool) -> Result<Vec<Figure>> {
    let rig = Rig::running(operator).await?;
    let load = Load::on(&rig).await?;
    // The peer is ready before it watches, and puts what it finds then behind all other work.
    load.run(gangs(0..1)).await?;
    let (since, cpu_before) = (Timestamp::now(), rig.cpu()?);
    let took = load.run(gangs(1..GANGS + 1)).await?;
    let cpu = rig.cpu()? - cpu_before;
    let mut figures = vec![
        Figure::time("Burst of 1,000 gangs", took),
        Figure::new("Burst: API calls a gang", rig.calls_since(since).await?.len() as f64 / GANGS as f64, ""),
        Figure::time("Burst: operator CPU", cpu),
    ];
    if then_steady {
        let pods = Objects::of::<Pod>(load.client.clone());
        let other = |index| pod(&format!("other-{index}")).with("/spec/nodeName", "elsewhere");
        rig.stack.plane.create_namespace("others").await?;
        let _node = SimulatedNode::start(&rig.stack.plane, "simulated").await?;
        load.until_count(State::Ready, GANGS + 1).await?;
        from_clients(0..OTHER_PODS, async |index| pods.create("others", &other(index)).await).await?;
        let (since, minute) = (Timestamp::now(), Duration::from_secs(60));
        sleep(minute).await;
        let calls =
            rig.calls_since(since).await?.into_iter().filter(|call| call.time < since + minute).count();
        figures.push(Figure::new("Steady: peak memory", rig.peak_mebibytes()?, " MiB"));
        figures.push(Figure::count("Steady: API calls in a quiet minute", calls));
    }
    Ok(figures)
}

pub async fn queued(operator: &Operator) -> Result<Vec<Figure>> {
    let rig = Rig::install(operator, false).await?;
    let integration =
        if matches!(operator, Operator::Ours) { Integration::External } else { Integration::BuiltIn };
    let _kueue = Kueue::builder().integration(integration).start(&rig.stack.plane).await?;
    let rig = rig.start(&[Binary::Workload]).await?;
    let flavors = json!([{"name": "any", "resources": [{"name": "cpu", "nominalQuota": 1_000_000}]}]);
    let quota = json!({"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]});
    for (kind, spec) in [
        ("ResourceFlavor", json!({})),
        ("ClusterQueue", quota),
        ("LocalQueue", json!({"clusterQueue": "any"})),
    ] {
        rig.stack
            .plane
            .apply(&object(&kueue::resource(kind).api_version, kind, "any", spec).to_string())
            .await?;
    }
    let (load, queued) =
        (Load::on(&rig).await?, |range| gangs(range).map(|gang| gang.label(label::QUEUE, "any")));
    load.run(queued(0..1)).await?;
    Ok(vec![Figure::time("Queued burst of 500 gangs", load.run(queued(1..QUEUED_GANGS + 1)).await?)])
}

/// Each time runs from just before the call that makes the change.
pub async fn reaction(operator: &Operator) -> Result<Vec<Figure>> {
    let rig = Rig::running(operator).await?;
    let (load, node) = (Load::on(&rig).await?, SimulatedNode::start(&rig.stack.plane, "simulated").await?);
    let pods = Objects::of::<Pod>(load.client.clone());
    let last_pod = |name: &str| format!("{name}-2");
    let by_hand = |gang: serde_json::Value| {
        let annotations =
            json!({"testbed.oarlock.dev/hold": "pending", "testbed.oarlock.dev/stop-after": "never"});
        gang.with("/spec/components/3/template/metadata/annotations", annotations)
    };
    load.run(gangs(0..2 * SAMPLES).map(by_hand)).await?;
    let start = async |name: &str| Ok(node.start_pod(NAMESPACE, &last_pod(name)).await?);
    let ready = median(&load, 0..2 * SAMPLES, State::Ready, start).await?;

    let fail = async |name: &str| Ok(node.finish_pod(NAMESPACE, &last_pod(name), 1, "Error").await?);
    let unhealthy = median(&load, 0..SAMPLES, State::Unhealthy, fail).await?;

    let suspend = json!({"spec": {"suspend": true}});
    for name in (SAMPLES..2 * SAMPLES).map(gang_name) {
        load.wrappers.merge(&key(&name), &suspend).await?;
        let (pods, selector) = (&pods, format!("{}={name}", label::WRAPPER));
        eventually("one pod to be left", || async {
            pods.list(NAMESPACE, &selector).await.is_ok_and(|left| left.len() == 1)
        })
        .await?;
    }
    let remove = async |name: &str| {
        let pod = pods.get_metadata(&key(&last_pod(name))).await?.context("the last pod is gone already")?;
        Ok(pods.delete(&pod.key(), pod.uid(), Some(0)).await.map(drop)?)
    };
    let free = median(&load, SAMPLES..2 * SAMPLES, State::Suspended, remove).await?;
    Ok(vec![
        Figure::time("Reaction: pod failed to Unhealthy", unhealthy),
        Figure::time("Reaction: pods running to PodsReady", ready),
        Figure::time("Reaction: last pod gone to quota free", free),
    ])
}

async fn median(
    load: &Load,
    gangs: std::ops::Range<usize>,
    state: State,
    change: impl AsyncFn(&str) -> Result<()>,
) -> Result<Duration> {
    let sample = async |(place, index): (u32, usize)| {
        sleep(BETWEEN_SAMPLES * place).await;
        let (name, began) = (gang_name(index), Instant::now());
        change(&name).await?;
        load.until_is(&name, state).await.map(|()| began.elapsed())
    };
    let mut times = try_join_all((1..).zip(gangs).map(sample)).await?;
    times.sort();
    times.get(times.len() / 2).copied().context("no samples")
}

/// With no webhook, since the peer's would go down with its leader.
pub async fn failover(operator: &Operator) -> Result<Vec<Figure>> {
    let rig = Rig::install(operator, false).await?;
    let both = "mutatingwebhookconfigurations,validatingwebhookconfigurations";
    rig.stack.plane.kubectl(["delete", both, "--all"]).await?.success()?;
    let (load, leader) = (Load::on(&rig).await?, rig.start_controller().await?);
    load.run(gangs(0..100)).await?;
    let _standby = rig.start_controller().await?;
    sleep(Duration::from_secs(3)).await;
    let began = Instant::now();
    leader.process.signal(Signal::Term)?;
    leader.process.wait().await?;
    load.run(gangs(100..101)).await?;
    Ok(vec![Figure::time("Failover", began.elapsed())])
}
