//! The opt-in controllers: what it takes to bring many objects to life, and to keep them so.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use oarlock_api::{binding, crd::CustomKind, gateway, kogito};
use oarlock_controller_runtime::{Cache, Objects, Watch, dependent::OPERATOR_LABEL};
use oarlock_testbed::{AuditCall, ControlPlane, SimulatedNode, eventually_within};
use oarlock_tests::{Managed, PodsServer, Space, condition, manifest::*};
use oarlock_xtask::{Binary, stack::Replica};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    load::{NAMESPACE, PATIENCE, from_clients},
    report::Figure,
    rig::{Operator, Rig},
};

const MANY: usize = 1000;
const QUIET: Duration = Duration::from_secs(30);
/// For Kubernetes's last words on the Deployments.
const SETTLING: Duration = Duration::from_secs(5);
const EVENTS: usize = 400;
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const MADE: [(&str, &str); 11] = [
    ("v1", "Namespace"),
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    ("v1", "Service"),
    ("v1", "ServiceAccount"),
    ("apps/v1", "Deployment"),
    (RBAC, "Role"),
    (RBAC, "RoleBinding"),
    (RBAC, "ClusterRole"),
    (RBAC, "ClusterRoleBinding"),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
];

/// One controller, which is all that the rig meters, with real Deployments and simulated pods.
struct Bench {
    rig: Rig<'static>,
    binary: Binary,
    args: Vec<String>,
    space: Space,
    /// Where it makes its objects, if not on its own cluster.
    managed: Option<Managed>,
    /// The objects whose condition is True.
    ready: Cache<()>,
    _others: (Replica, SimulatedNode),
}

impl Bench {
    async fn start(binary: Binary, args: &[&str], kind: CustomKind, type_: &'static str) -> Result<Self> {
        let mut rig = Rig::install(&Operator::Ours, true).await?;
        rig.stack.opt_in(binary).await?;
        rig.stack.plane.restart_controller_manager()?;
        let webhook = rig.stack.start(Binary::Webhook, &[]).await?;
        rig.stack.route_admission(webhook.admission_port).await?;
        rig.replicas.push(rig.stack.start(binary, args).await?);
        let space = Space { client: rig.stack.plane.client()?, namespace: NAMESPACE.into() };
        let ready = Cache::start(space.client.clone(), Watch::new(kind.resource()), move |raw| {
            Ok((condition(&raw.decode()?, type_)["status"] == "True").then_some(()))
        });
        let others = (webhook, SimulatedNode::start(&rig.stack.plane, "simulated").await?);
        Ok(Self {
            rig,
            binary,
            args: args.iter().map(ToString::to_string).collect(),
            space,
            managed: None,
            ready,
            _others: others,
        })
    }

    /// Creates each one's objects, and waits until all so far are ready.
    async fn grow(&self, indexes: Range<usize>, objects: impl Fn(usize) -> Vec<Value>) -> Result<Duration> {
        let (started, total) = (Instant::now(), indexes.end);
        from_clients(indexes, async |index| {
            for object in objects(index) {
                self.space
                    .at(object["metadata"]["namespace"].as_str().unwrap_or(NAMESPACE))
                    .try_create(&object)
                    .await?;
            }
            Ok(())
        })
        .await?;
        eventually_within(PATIENCE, "them all to be ready", || async { self.ready.all().len() == total })
            .await?;
        Ok(started.elapsed())
    }

    /// Its calls on every cluster, without watches and Leases.
    fn calls_since(&self, since: Timestamp) -> Result<Vec<AuditCall>> {
        let planes: Vec<&ControlPlane> =
            [&self.rig.stack.plane].into_iter().chain(self.managed.as_ref().map(|it| &it.plane)).collect();
        let mut calls = planes.iter().map(|plane| plane.audit_log()).collect::<Result<Vec<_>, _>>()?.concat();
        let is_ours =
            |user: &str| user.ends_with(&self.binary.object_name()) || user.ends_with(Managed::ACCOUNT);
        calls.retain(|call| {
            call.time >= since && is_ours(&call.user) && call.verb != "watch" && call.resource != "leases"
        });
        Ok(calls)
    }

    /// Grows from `from` to a tenth of [`MANY`], then to all of them; rests; and restarts.
    async fn measure(
        &mut self,
        what: &str,
        from: usize,
        objects: impl Fn(usize) -> Vec<Value>,
    ) -> Result<Vec<Figure>> {
        let mut figures = Vec::new();
        let (mut took, started) = (Duration::ZERO, self.rig.cpu()?);
        for (size, indexes) in [("100", from..MANY / 10), ("1,000", MANY / 10..MANY)] {
            took += self.grow(indexes, &objects).await?;
            sleep(SETTLING).await;
            figures.extend([
                Figure::time(format!("{size} {what}: until ready"), took),
                Figure::time(format!("{size} {what}: CPU"), self.rig.cpu()? - started),
                Figure::new(format!("{size} {what}: peak memory"), self.rig.peak_mebibytes()?, " MiB"),
            ]);
        }
        let (calls, mut made) = (self.calls_since(Timestamp::UNIX_EPOCH)?, 0);
        for (api_version, kind) in MADE {
            let all = self.managed.as_deref().unwrap_or(&self.space).at("").list(api_version, kind).await;
            made += all
                .iter()
                .filter(|it| it["metadata"]["labels"][OPERATOR_LABEL] == self.binary.name())
                .count();
        }
        let is_write = |call: &&AuditCall| !["get", "list"].contains(&call.verb.as_str());
        let (statuses, writes): (Vec<_>, Vec<_>) =
            calls.iter().filter(is_write).partition(|call| call.subresource == "status");
        let (reads, since) = (calls.len() - statuses.len() - writes.len(), Timestamp::now());
        sleep(QUIET).await;
        let name = |measure: &str| format!("1,000 {what}: {measure}");
        figures.extend([
            Figure::count(name("objects made"), made),
            Figure::count(name("writes of those"), writes.len()),
            Figure::count(name("status writes"), statuses.len()),
            Figure::count(name("reads"), reads),
            Figure::count(name("calls in 30 quiet seconds"), self.calls_since(since)?.len()),
        ]);

        let (since, mut args) = (Timestamp::now(), self.args.iter().map(String::as_str).collect::<Vec<_>>());
        args.push("--leader-elect=false");
        self.rig.replicas.clear();
        self.rig.replicas.push(self.rig.stack.start(self.binary, &args).await?);
        sleep(QUIET / 2).await;
        figures.push(Figure::count(
            name("writes after a restart"),
            self.calls_since(since)?.iter().filter(is_write).count(),
        ));
        Ok(figures)
    }

    /// The controller's CPU for each change to one object, which changes nothing of ours.
    async fn cost_of_an_event(&self, name: String, space: &Space, object: &Value) -> Result<Figure> {
        let before = self.rig.cpu()?;
        for count in 0..EVENTS {
            space.try_patch(object, json!({"metadata": {"labels": {"touched": count.to_string()}}})).await?;
            // So that the queue merges none of them.
            sleep(Duration::from_millis(5)).await;
        }
        Ok(Figure::new(name, (self.rig.cpu()? - before).as_secs_f64() * 1000.0 / EVENTS as f64, " ms"))
    }
}

pub async fn kogito() -> Result<Vec<Figure>> {
    let pods = PodsServer::start().await;
    pods.serve_folder("*", "/persistence/protobuf", &[("orders.proto", &"message Order {}\n".repeat(100))]);
    let mut bench = Bench::start(Binary::Kogito, &[&pods.flag], kogito::RUNTIME, "Deployed").await?;
    let spec = json!({"config": {"a.b": "c"}, "env": [{"name": "EMPTY", "value": ""}], "resources": {"limits": {"cpu": "1000m"}}});
    bench
        .measure("runtimes", 0, |index| vec![custom(kogito::RUNTIME, &format!("app-{index}"), spec.clone())])
        .await
}

pub async fn gateway() -> Result<Vec<Figure>> {
    const FEW: usize = 10;
    let mut bench = Bench::start(Binary::Gateway, &[], gateway::CONTROL_PLANE, "Ready").await?;
    bench.rig.stack.plane.create_namespace("few").await?;
    // The API server asks every webhook about every Secret and Service, so only a few have one.
    let pair = |index: usize| {
        let name = format!("kong-{index}");
        let [proxy, plane] = [data_plane(&name), control_plane(&name, &name)];
        if index < FEW {
            [proxy, plane].map(|it| it.with("/metadata/namespace", "few")).into()
        } else {
            vec![proxy, without_webhook(plane)]
        }
    };
    bench.grow(0..FEW, pair).await?;
    let selector = format!("{}/managed-by-name=kong-0", gateway::GROUP);
    let role = Objects::new(
        bench.space.client.clone(),
        Watch::kind(RBAC, "ClusterRole", "clusterroles").resource().clone(),
    );
    let role =
        named(RBAC, "ClusterRole", role.list("", &selector).await?.first().context("no ClusterRole")?.name());
    let events = async |bench: &Bench, size: &str| {
        let (mut figures, few) = (Vec::new(), bench.space.at("few"));
        sleep(SETTLING).await;
        for (what, space, object) in [
            ("ClusterRole", &few.at(""), &role),
            ("DataPlane", &few, &data_plane("kong-0")),
            ("Deployment", &few, &pods_of("dataplane-kong-0")),
        ] {
            figures.push(
                bench
                    .cost_of_an_event(format!("{size} planes: CPU for an event of a {what}"), space, object)
                    .await?,
            );
        }
        anyhow::Ok(figures)
    };
    let among_few = events(&bench, "10").await?;
    Ok([bench.measure("planes", FEW, pair).await?, among_few, events(&bench, "1,000").await?].concat())
}

pub async fn binding() -> Result<Vec<Figure>> {
    let (mut bench, managed) =
        (Bench::start(Binary::Binding, &[], binding::BINDING, "Ready").await?, Managed::start().await);
    managed.register(&bench.space, "east").await;
    bench.managed = Some(managed);
    let application = |index: usize| {
        let name = format!("app-{index}");
        let model = custom(binding::MODEL, &name, json!({"genericComponents": [generic("web")]}));
        vec![model, oarlock_tests::manifest::binding(&name, &name, &[&format!("east/{name}/web")])]
    };
    bench.measure("bindings", 0, application).await
}
