//! Shapes of load that are far from the usual gang.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use oarlock_controller_runtime::{Key, Objects};
use oarlock_testbed::{AuditCall, Fault, FaultProxy, Rule, Signal, SimulatedNode};
use oarlock_tests::manifest::*;
use oarlock_xtask::Binary;
use serde_json::json;

use crate::{
    load::{Load, NAMESPACE, State, from_clients, gang_name, gangs, key},
    report::Figure,
    rig::{Operator, Rig},
};

const OURS: &Operator = &Operator::Ours;

pub async fn large() -> Result<Vec<Figure>> {
    let rig = Rig::install(OURS, true).await?.start(&[]).await?;
    let (load, node) = (Load::on(&rig).await?, SimulatedNode::start(&rig.stack.plane, "simulated").await?);
    let (since, began, cpu) = (Timestamp::now(), Instant::now(), rig.cpu()?);
    load.run([wrapper("wide", [job("wide", 2000, pod_template())])].into_iter()).await?;
    load.until_is("wide", State::Ready).await?;
    let mut figures = vec![
        Figure::time("One wrapper of 2,000 pods: until ready", began.elapsed()),
        Figure::time("One wrapper of 2,000 pods: operator CPU", rig.cpu()? - cpu),
        Figure::count(
            "One wrapper of 2,000 pods: status writes",
            rig.calls_since(since).await?.iter().filter(|call| call.subresource == "status").count(),
        ),
    ];
    drop((node, rig));

    let eighteen = |name: &str| wrapper(name, (0..18).map(|index| pod(&format!("{name}-{index}"))));
    let heavy = |name: &str| {
        wrapper(name, [pod(name).with("/spec/containers/0/args", json!(vec!["x".repeat(100); 5000]))])
    };
    type Make<'a> = &'a dyn Fn(&str) -> serde_json::Value;
    for (what, count, make) in [
        ("200 wrappers of 18 components", 200, &eighteen as Make),
        ("50 wrappers with a 500 KB template", 50, &heavy),
    ] {
        let rig = Rig::running(OURS).await?;
        let took = Load::on(&rig).await?.run((0..count).map(|index| make(&gang_name(index)))).await?;
        figures.push(Figure::time(format!("{what}: until Running"), took));
        figures.push(Figure::time(format!("{what}: operator CPU"), rig.cpu()?));
        figures.push(Figure::new(format!("{what}: peak memory"), rig.peak_mebibytes()?, " MiB"));
    }
    Ok(figures)
}

pub async fn many() -> Result<Vec<Figure>> {
    let mut rig = Rig::running(OURS).await?;
    let load = Load::on(&rig).await?;
    // They wait for no node, and must outlast the run.
    let patient = |range| gangs(range).map(|gang| gang.setting("warmupGracePeriodDuration", "1h"));
    let (first, first_cpu, first_memory) =
        (load.run(patient(0..1000)).await?, rig.cpu()?, rig.peak_mebibytes()?);
    let (all, cpu, memory) =
        (first + load.run(patient(1000..10_000)).await?, rig.cpu()?, rig.peak_mebibytes()?);

    let old = rig.replicas.pop().context("no controller")?;
    old.process.signal(Signal::Term)?;
    old.process.wait().await?;
    let (since, began) = (Timestamp::now(), Instant::now());
    rig.replicas.push(rig.start_controller().await?);
    let (synced, new_work) = (began.elapsed(), load.run(patient(10_000..10_001)).await?);
    tokio::time::sleep(Duration::from_secs(10)).await;
    let is_for_old = |call: &&AuditCall| {
        call.verb != "list"
            && !call.namespace.contains("system")
            && !call.name.is_empty()
            && !call.name.starts_with("gang-10000")
    };
    Ok(vec![
        Figure::time("10,000 gangs: until Running", all),
        Figure::new("10,000 gangs: time against 1,000", all.div_duration_f64(first), "×"),
        Figure::new("10,000 gangs: operator CPU against 1,000", cpu.div_duration_f64(first_cpu), "×"),
        Figure::new("10,000 gangs: peak memory", memory, " MiB"),
        Figure::new("10,000 gangs: memory against 1,000", memory / first_memory, "×"),
        Figure::time("Restart with 10,000: until ready", synced),
        Figure::time("Restart with 10,000: then until a new gang runs", new_work),
        Figure::count(
            "Restart with 10,000: calls for the unchanged",
            rig.calls_since(since).await?.iter().filter(is_for_old).count(),
        ),
    ])
}

pub async fn teardown() -> Result<Vec<Figure>> {
    const GANGS: usize = 1000;
    let mut figures = Vec::new();
    for (what, state, count) in [("suspended", State::Suspended, GANGS), ("deleted", State::Exists, 0)] {
        let rig = Rig::running(OURS).await?;
        let load = Load::on(&rig).await?;
        load.run(gangs(0..GANGS)).await?;
        let (since, began) = (Timestamp::now(), Instant::now());
        if state == State::Suspended {
            let suspend = json!({"spec": {"suspend": true}});
            from_clients(0..GANGS, async |index| {
                load.wrappers.merge(&key(&gang_name(index)), &suspend).await
            })
            .await?;
        } else {
            let all = format!("/apis/workload.codeflare.dev/v1beta2/namespaces/{NAMESPACE}/appwrappers");
            rig.stack.plane.kubectl(["delete", "--raw", &all]).await?.success()?;
        }
        load.until_count(state, count).await?;
        figures.push(Figure::time(format!("1,000 gangs {what} at once: until gone"), began.elapsed()));
        let calls = rig.calls_since(since).await?.len() as f64 / GANGS as f64;
        figures.push(Figure::new(format!("1,000 gangs {what} at once: calls a gang"), calls, ""));
    }
    Ok(figures)
}

/// With the slack queue on, which is what watches whole nodes.
pub async fn nodes() -> Result<Vec<Figure>> {
    const NODES: usize = 5000;
    let rig = Rig::install(OURS, false).await?;
    rig.stack.configure("appwrapper: {slackQueueName: slack}").await?;
    let rig = rig.start(&[Binary::Workload]).await?;
    let nodes = Objects::of::<Node>(rig.stack.plane.client()?);
    let images: Vec<_> = (0..50).map(|index| json!({"names": [format!("example.invalid/image-{index}@sha256:{:064}", index)], "sizeBytes": 1 << 30})).collect();
    let node = |index: usize| {
        let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": Timestamp::now()});
        let status = json!({"capacity": {"cpu": "64", "nvidia.com/gpu": "8"}, "conditions": [ready], "images": images});
        object("v1", "Node", &format!("node-{index}"), json!({}))
            .label("autopilot.ibm.com/gpuhealth", "PASS")
            .with("/status", status)
    };
    from_clients(0..NODES, async |index| nodes.create("", &node(index)).await).await?;
    let (since, cpu) = (Timestamp::now(), rig.cpu()?);
    from_clients(0..NODES, async |index| {
        nodes.replace_status(&Key::new("", &format!("node-{index}")), &node(index)).await
    })
    .await?;
    Ok(vec![
        Figure::time("5,000 nodes: operator CPU for a heartbeat of each", rig.cpu()? - cpu),
        Figure::count("5,000 nodes: API calls meanwhile", rig.calls_since(since).await?.len()),
        Figure::new("5,000 nodes: peak memory of three binaries", rig.peak_mebibytes()?, " MiB"),
    ])
}

pub async fn distant() -> Result<Vec<Figure>> {
    const ROUND_TRIP: Duration = Duration::from_millis(20);
    let mut rig = Rig::install(OURS, false).await?;
    let proxy = FaultProxy::start(&rig.stack.plane).await?;
    proxy.add(Rule::new(Fault::Delay(ROUND_TRIP), |_, _, is_watch| !is_watch));
    proxy.add(Rule::new(Fault::DelayEvents(ROUND_TRIP / 2), |_, _, is_watch| is_watch));
    for binary in [Binary::Webhook, Binary::AppWrapper] {
        let kubeconfig = proxy.kubeconfig_for(rig.stack.kubeconfig(binary).await?)?;
        rig.replicas.push(rig.stack.spawn(binary, &kubeconfig, &[])?.ready().await?);
    }
    rig.stack.route_admission(rig.admission_port()).await?;
    let load = Load::on(&rig).await?;
    load.run(gangs(0..1)).await?;
    Ok(vec![
        Figure::time("API server 20 ms away: one gang", load.run(gangs(1..2)).await?),
        Figure::time("API server 20 ms away: burst of 1,000", load.run(gangs(2..1002)).await?),
    ])
}
