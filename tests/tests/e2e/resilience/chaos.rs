//! Crashes and outages. `OARLOCK_SEED` chooses other wrappers and another order of faults.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use fastrand::Rng;
use futures::{StreamExt, future::join_all, stream};
use kube::api::DeleteParams;
use oarlock_api::{
    kueue::{key, workload_name},
    workload::{API_VERSION, KIND, label},
};
use oarlock_controller_runtime::status_code;
use oarlock_testbed::{Fault, FaultProxy, LoadBalancer, Rule, eventually};
use oarlock_tests::{Cluster, History, Team, Version, assert_quota_covered, condition, manifest::*};
use oarlock_xtask::{Binary, stack::Replica};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::PATIENT;

const KUEUE: &str = "kueue.x-k8s.io/v1beta2";
const WRAPPERS: usize = 200;
const AT_ONCE: usize = 20;
const KILLS_OF_EACH: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    RunsThroughout,
    Succeeds,
    FailsTwice,
    IsSuspended,
    IsDeleted,
}

/// One wrapper, and what will happen to it.
struct Life {
    name: String,
    wrapper: Value,
    fate: Fate,
    queued: bool,
    has_job: bool,
    /// How long it is left alone.
    pause: Duration,
}

impl Life {
    fn draw(index: usize, rng: &mut Rng) -> Self {
        use Fate::*;
        let fate = [RunsThroughout, Succeeds, FailsTwice, IsSuspended, IsDeleted, IsDeleted][rng.usize(..6)];
        let (name, queued, has_job) = (format!("w{index}"), rng.u8(..4) == 0, rng.u8(..3) == 0);
        let scripted = |pod: Value| match fate {
            Succeeds => pod.script("run-for", "200ms"),
            FailsTwice => pod.script("run-for", "200ms").script("exit-code", "1"),
            _ => pod.script("stop-after", "200ms"),
        };
        let work = if has_job { job(&name, 1, scripted(pod_template())) } else { scripted(pod(&name)) };
        let components = rng.bool().then(|| service(&name)).into_iter().chain([work]).map(|component| {
            if rng.bool() {
                return component;
            }
            component.with("/metadata/name", Value::Null).with("/metadata/generateName", format!("{name}-"))
        });
        let wrapper = wrapper(&name, components).impatient(1);
        let wrapper = if queued { wrapper.label(key::QUEUE, "queue") } else { wrapper };
        Self { name, wrapper, fate, queued, has_job, pause: Duration::from_millis(rng.u64(..400)) }
    }

    async fn live(&self, team: &Team) {
        let name = &self.name;
        insist("a create", 409, || team.try_create(&self.wrapper)).await;
        match self.fate {
            Fate::RunsThroughout => return drop(team.ready_after(0, name).await),
            Fate::Succeeds => drop(team.phase(name, "Succeeded").await),
            Fate::FailsTwice => {
                assert_eq!(team.phase(name, "Failed").await.object["status"]["resettingCount"], 1, "{name}");
            }
            Fate::IsSuspended => {
                let resuming = team.phase(name, "Resuming").await;
                self.leave_alone(team).await;
                self.suspend(team, &resuming, true).await;
                let is_suspended = |wrapper: &Value| wrapper["status"]["phase"] == "Suspended";
                let suspended = team.reached_after(resuming.revision, name, is_suspended).await;
                self.suspend(team, &resuming, false).await;
                team.ready_after(suspended.revision, name).await;
            }
            Fate::IsDeleted => self.leave_alone(team).await,
        }
        self.end(team).await;
    }

    /// The Job controller may still make a pod for a Job that was just deleted, which nobody can
    /// prevent, so a Job is disturbed only once it has its pod.
    async fn leave_alone(&self, team: &Team) {
        if self.has_job {
            team.ready_after(0, &self.name).await;
        }
        sleep(self.pause).await;
    }

    async fn suspend(&self, team: &Team, stored: &Version, suspend: bool) {
        let workload = workload_name(&self.name, text(stored, "/metadata/uid"));
        let (target, spec) = match self.queued {
            true => (object(KUEUE, "Workload", &workload, json!({})), json!({"active": !suspend})),
            false => (self.wrapper.clone(), json!({"suspend": suspend})),
        };
        eventually("a patch", || team.try_patch(&target, json!({"spec": spec}))).await.unwrap();
    }

    async fn end(&self, team: &Team) {
        let (wrappers, how) = (team.api(API_VERSION, KIND), DeleteParams::background());
        insist("a delete", 404, || wrappers.delete(&self.name, &how)).await;
        let is_removed =
            || async { team.wrappers.read(&self.name, |all| all.last().is_some_and(|last| last.removed)) };
        if let Err(error) = eventually("a wrapper's removal", is_removed).await {
            let pod =
                team.pods.matching(|pod| pod.object["metadata"]["labels"][label::WRAPPER] == self.name).pop();
            panic!("{error}: {:?}, with {pod:?}", team.wrappers.of(&self.name).pop());
        }
    }
}

/// Repeats a call through an outage. The code `done` says that an earlier try got through.
async fn insist<T, F: Future<Output = kube::Result<T>>>(what: &str, done: u16, call: impl Fn() -> F) {
    let once = || async {
        call()
            .await
            .map(drop)
            .or_else(|error| if status_code(&error) == Some(done) { Ok(()) } else { Err(error) })
    };
    eventually(what, once).await.unwrap();
}

fn text<'a>(version: &'a Version, pointer: &str) -> &'a str {
    version.object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// One of each binary behind the proxy.
struct Fleet {
    cluster: Arc<Cluster>,
    proxy: FaultProxy,
    service: LoadBalancer,
    kubeconfigs: Vec<PathBuf>,
    running: RefCell<HashMap<usize, Replica>>,
    past_logs: RefCell<String>,
}

impl Fleet {
    async fn start(cluster: &Arc<Cluster>) -> Self {
        let (stack, mut kubeconfigs) = (&cluster.stack, Vec::new());
        let proxy = FaultProxy::start(&stack.plane).await.unwrap();
        for binary in Binary::CORE {
            kubeconfigs.push(proxy.kubeconfig_for(stack.kubeconfig(binary).await.unwrap()).unwrap());
        }
        let (service, running, past_logs) =
            (LoadBalancer::start().await.unwrap(), RefCell::default(), RefCell::default());
        let fleet = Self { cluster: cluster.clone(), proxy, service, kubeconfigs, running, past_logs };
        (0..Binary::CORE.len()).for_each(|place| fleet.restart(place));
        stack.route_admission(fleet.service.port()).await.unwrap();
        fleet
    }

    /// SIGKILLs the binary at this place in `Binary::CORE`, and starts it again.
    fn restart(&self, place: usize) {
        if let Some(old) = self.running.borrow_mut().remove(&place) {
            assert_eq!(old.process.exit_status(), None, "{}", old.process.logs());
            self.service.remove(old.admission_port);
            self.past_logs.borrow_mut().push_str(&old.process.logs());
        }
        let binary = Binary::CORE[place];
        let new =
            self.cluster.stack.spawn(binary, &self.kubeconfigs[place], &["--lease-duration=5"]).unwrap();
        if binary == Binary::Webhook {
            self.service.add(new.admission_port);
        }
        self.running.borrow_mut().insert(place, new);
    }

    fn logs(&self) -> String {
        self.running
            .borrow()
            .values()
            .fold(self.past_logs.borrow().clone(), |all, one| all + &one.process.logs())
    }

    /// Spreads the faults over the wrappers' starts, so that a slow machine gets no more of them.
    async fn sabotage(&self, begun: &Cell<usize>, rng: &mut Rng) {
        #[derive(Clone, Copy)]
        enum Blow {
            Kill(usize),
            ExpireWatches,
            DelayWatches(&'static str),
            RestartApiServer,
        }
        let mut blows = [0, 1, 2].map(Blow::Kill).repeat(KILLS_OF_EACH);
        blows.extend([Blow::ExpireWatches; 4]);
        blows.extend(["/pods", "/jobs", "/appwrappers", "/workloads"].map(Blow::DelayWatches));
        blows.push(Blow::RestartApiServer);
        rng.shuffle(&mut blows);
        let mut rules = [Fault::Status(429), Fault::Status(500), Fault::DropReply]
            .map(|fault| Rule::new(fault, |_, _, _| true).probability(0.02, rng.u64(..)))
            .map(|rule| self.proxy.add(rule))
            .to_vec();
        for (index, blow) in blows.iter().enumerate() {
            while begun.get() < AT_ONCE + index * (WRAPPERS - AT_ONCE) / blows.len() {
                sleep(Duration::from_millis(10)).await;
            }
            sleep(Duration::from_millis(rng.u64(..300))).await;
            match *blow {
                Blow::Kill(place) => self.restart(place),
                Blow::ExpireWatches => self.proxy.expire_watches(),
                Blow::DelayWatches(resource) => {
                    let late = Fault::DelayEvents(Duration::from_secs(1));
                    rules.push(
                        self.proxy.add(Rule::new(late, move |_, path, _| path.ends_with(resource)).times(20)),
                    );
                }
                Blow::RestartApiServer => {
                    self.cluster.stack.plane.start_api_server().await.unwrap();
                    // Or it would wait out a backoff of up to a minute.
                    self.cluster.stack.plane.restart_controller_manager().unwrap();
                }
            }
        }
        let hits: Vec<_> = rules.iter().map(|rule| self.proxy.hits(*rule)).collect();
        println!("calls answered 429, 500 and not at all, then delayed events: {hits:?}");
        assert!(!hits[..3].contains(&0) && hits[3..].iter().any(|hits| *hits > 0));
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = self.logs();
            logs.lines().filter(|line| !line.contains(" INFO ")).for_each(|line| println!("{line}"));
        }
    }
}

async fn add_queue(team: &Team) {
    let flavor = json!({"name": "plain", "resources": [{"name": "cpu", "nominalQuota": WRAPPERS}]});
    let quota = json!({"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}]});
    for object in
        [object(KUEUE, "ResourceFlavor", "plain", json!({})), object(KUEUE, "ClusterQueue", "all", quota)]
    {
        team.cluster.stack.plane.apply(&object.to_string()).await.unwrap();
    }
    team.create(&object(KUEUE, "LocalQueue", "queue", json!({"clusterQueue": "all"}))).await;
}

/// Waits until no object of a kind is left and its history has each removal, and returns that history.
async fn all_removed(team: &Team, history: &History, api_version: &str, kind: &str) -> Vec<Version> {
    let complete = || async {
        let versions = history.matching(|_| true);
        let last: HashMap<_, _> =
            versions.iter().map(|version| (text(version, "/metadata/uid"), version)).collect();
        let kept = last.values().find(|version| !version.removed).map(|version| version.object.clone());
        kept.or(team.list(api_version, kind).await.pop()).map_or(Ok(versions), Err)
    };
    eventually(&format!("the last {kind} to go"), complete).await.unwrap()
}

/// Checks one wrapper's history against those of all components, pods and Workloads.
fn assert_lost_nothing(life: &Life, team: &Team, made: &[Version], workloads: &[Version]) {
    let (name, versions, phases) =
        (&life.name, team.wrappers.of(&life.name), team.wrappers.phases(&life.name));
    let removal = versions.last().unwrap();
    let attempts = phases.iter().filter(|phase| *phase == "Resuming").count();
    let expected = match life.fate {
        Fate::RunsThroughout | Fate::Succeeds => 1..=1,
        Fate::FailsTwice | Fate::IsSuspended => 2..=2,
        Fate::IsDeleted => 0..=1,
    };
    assert!(expected.contains(&attempts), "{name}, which {:?}, went through {phases:?}", life.fate);
    if let Some(blamed) = versions.iter().find(|v| condition(&v.object, "Unhealthy")["status"] == "True") {
        assert_eq!(life.fate, Fate::FailsTwice, "{}", blamed.object);
    }

    let mut by_component = HashMap::<_, (HashSet<_>, HashSet<_>)>::new();
    for version in
        made.iter().filter(|version| version.object["metadata"]["labels"][label::WRAPPER] == **name)
    {
        let (kind, uid) = (text(version, "/kind"), text(version, "/metadata/uid"));
        assert!(version.revision < removal.revision, "an orphan: {}", version.object);
        // How many pods a Job has is up to its own controller.
        if text(version, "/metadata/ownerReferences/0/kind") == KIND {
            let (ever, now) = by_component.entry(kind).or_default();
            ever.insert(uid);
            now.insert(uid);
            assert!(now.len() == 1 && ever.len() <= attempts, "a duplicate: {}", version.object);
            now.retain(|_| !version.removed);
        }
    }
    let owned = workloads.iter().filter(|version| text(version, "/metadata/ownerReferences/0/name") == name);
    let owned: HashSet<_> = owned.map(|version| text(version, "/metadata/uid")).collect();
    if attempts > 0 {
        assert_eq!(owned.len(), usize::from(life.queued), "Workloads of {name}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn kills_and_outages_leave_no_duplicate_orphan_false_failure_or_uncovered_pod() {
    let seed = std::env::var("OARLOCK_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("OARLOCK_SEED={seed}");
    let mut rng = Rng::with_seed(seed);
    let lives: Vec<_> = (0..WRAPPERS).map(|index| Life::draw(index, &mut rng)).collect();

    let cluster = Arc::new(Cluster::installed().await);
    let _kueue = cluster.start_kueue().await;
    cluster.stack.configure(PATIENT).await.unwrap();
    let (team, fleet) = (Team::on(&cluster).await, Fleet::start(&cluster).await);
    add_queue(&team).await;
    let jobs = History::record(team.api("batch/v1", "Job")).await;
    let services = History::record(team.api("v1", "Service")).await;
    let workloads = History::record(team.api(KUEUE, "Workload")).await;

    let begun = Cell::new(0);
    let traffic = stream::iter(&lives).for_each_concurrent(AT_ONCE, |life| {
        begun.set(begun.get() + 1);
        life.live(&team)
    });
    tokio::join!(traffic, fleet.sabotage(&begun, &mut rng));
    join_all(lives.iter().filter(|life| life.fate == Fate::RunsThroughout).map(|life| life.end(&team))).await;

    let workloads = all_removed(&team, &workloads, KUEUE, "Workload").await;
    let pods = all_removed(&team, &team.pods, "v1", "Pod").await;
    let jobs = all_removed(&team, &jobs, "batch/v1", "Job").await;
    let made = [all_removed(&team, &services, "v1", "Service").await, jobs, pods.clone()].concat();
    for life in &lives {
        assert_lost_nothing(life, &team, &made, &workloads);
    }
    assert_quota_covered(all_removed(&team, &team.wrappers, API_VERSION, KIND).await, pods.clone());
    assert_quota_covered(workloads, pods);
    assert!(!fleet.logs().contains("panicked"));
}
