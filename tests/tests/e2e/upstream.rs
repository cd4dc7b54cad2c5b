//! Files written for the Go operator, read from `$UPSTREAM_DATA/appwrapper`.

use std::path::{Path, PathBuf};

use oarlock_api::workload::label;
use oarlock_tests::{Cluster, Team, manifest::*};
use oarlock_xtask::{Binary, NAMESPACE, root};
use serde_json::{Value, json};

/// Each YAML file in a folder, with its name less the extension.
fn files(folder: &str) -> impl Iterator<Item = (String, PathBuf)> {
    let paths = upstream_files(folder).into_iter().map(|file| upstream_path(&file));
    paths.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), path))
}

/// The first document of a file, as kubectl reads it.
async fn read(cluster: &Cluster, file: &Path) -> Value {
    let args = ["create", "--dry-run=client", "--validate=false", "-o", "json", "-f", file.to_str().unwrap()];
    let text = cluster.stack.plane.kubectl(args).await.unwrap().success().unwrap();
    serde_json::Deserializer::from_str(&text).into_iter().next().unwrap().unwrap()
}

/// Each pod set's path after `template`, and its count.
fn expected_pod_sets(file: &str) -> Vec<(&'static str, i64)> {
    let one = |count| vec![(".spec.template", count)];
    let torch = |workers| {
        vec![
            (".spec.pytorchReplicaSpecs.Master.template", 1),
            (".spec.pytorchReplicaSpecs.Worker.template", workers),
        ]
    };
    let ray =
        |workers| vec![(".spec.headGroupSpec.template", 1), (".spec.workerGroupSpecs[0].template", workers)];
    match file {
        "mlbatch-pod" | "upstream-wrapped-pod" | "upstream-wrapped-failing-pod" => vec![("", 1)],
        "mlbatch-job"
        | "upstream-wrapped-job"
        | "upstream-wrapped-gpu-job"
        | "upstream-wrapped-failing-job"
        | "upstream-v0.9-wrapped-failing-job" => one(1),
        "mlbatch-tutorial-important"
        | "mlbatch-tutorial-normal"
        | "mlbatch-tutorial-short"
        | "upstream-wrapped-deployment" => one(2),
        "kueue-deployment-sample" => one(3),
        "mlbatch-pytorchjob-in-appwrapper" | "upstream-wrapped-failing-pytorch-job" => torch(1),
        "upstream-wrapped-pytorch-job" => torch(2),
        "sdk-default-appwrapper" | "sdk-test-aw-a" => ray(1),
        "sdk-ray_cluster_kueue" => ray(2),
        "upstream-wrapped-jobset" => vec![
            (".spec.replicatedJobs[0].template.spec.template", 4),
            (".spec.replicatedJobs[1].template.spec.template", 1),
        ],
        "upstream-wrapped-leader-worker-set" => vec![
            (".spec.leaderWorkerTemplate.leaderTemplate", 2),
            (".spec.leaderWorkerTemplate.workerTemplate", 4),
        ],
        _ => panic!("no expectation for {file}"),
    }
}

#[tokio::test]
#[ignore = "needs UPSTREAM_DATA"]
async fn every_manifest_is_admitted_and_runs_with_the_right_pod_sets() {
    let cluster = Cluster::installed().await.with_stand_ins().await.start("").await;
    for (file, path) in files("appwrapper") {
        let manifest = read(&cluster, &path).await;
        let team = match manifest["metadata"]["namespace"].as_str() {
            Some("default") | None => Team::on(&cluster).await,
            Some(namespace) => Team::named(&cluster, namespace).await,
        };
        let created = team.try_create(&manifest.with("/metadata/namespace", team.namespace.as_str())).await;
        let created = created.unwrap_or_else(|error| panic!("{file}: {error}"));
        let running = team.phase(created["metadata"]["name"].as_str().unwrap(), "Running").await;
        let entries = running.object["status"]["componentStatus"].as_array().unwrap();
        let sets = entries.iter().flat_map(|entry| entry["podSets"].as_array().unwrap());
        let sets = sets.map(|set| {
            (
                set["path"].as_str().unwrap().strip_prefix("template").unwrap(),
                set["replicas"].as_i64().unwrap(),
            )
        });
        assert_eq!(Vec::from_iter(sets), expected_pod_sets(&file), "{file}");
    }
}

#[tokio::test]
#[ignore = "needs UPSTREAM_DATA"]
async fn every_configuration_loads_and_takes_effect() {
    let cluster = std::sync::Arc::new(Cluster::installed().await);
    for (file, path) in files("appwrapper/config") {
        let (queue, scheduler) = match file.as_str() {
            "mlbatch-k8s" | "mlbatch-rhoai" => (json!("default-queue"), "scheduler-plugins-scheduler"),
            "upstream-default" => (Value::Null, "default-scheduler"),
            _ => panic!("no expectation for {file}"),
        };
        let map =
            read(&cluster, &path).await.with("/metadata", json!({"name": file, "namespace": NAMESPACE}));
        cluster.stack.plane.apply(&map.to_string()).await.unwrap();
        let args = ["--config", &file, "--leader-elect=false"];
        let starting = Binary::CORE.map(|binary| cluster.stack.start(binary, &args));
        let replicas = futures::future::try_join_all(starting).await.unwrap();
        cluster.stack.route_admission(replicas[0].admission_port).await.unwrap();

        let team = Team::on(&cluster).await;
        assert_eq!(team.run(&solo("it")).await.object["metadata"]["labels"][label::QUEUE], queue, "{file}");
        assert_eq!(team.get(&pod("it")).await.unwrap()["spec"]["schedulerName"], scheduler, "{file}");
    }
}

/// Lists where `ours` differs by more than descriptions and added properties. A property that is
/// added and required shows as a difference in `required`.
fn differences(at: &str, theirs: &Value, ours: &Value) -> Vec<String> {
    match (theirs, ours) {
        (Value::Object(their_fields), Value::Object(our_fields)) => {
            let are_properties = at.ends_with("/properties");
            let added = our_fields.keys().filter(|key| !are_properties && !their_fields.contains_key(*key));
            let keys = their_fields.keys().chain(added).filter(|key| are_properties || *key != "description");
            keys.flat_map(|key| differences(&format!("{at}/{key}"), &theirs[key], &ours[key])).collect()
        }
        // `required` is a set.
        (Value::Array(theirs), Value::Array(ours))
            if at.ends_with("/required")
                && theirs.len() == ours.len()
                && theirs.iter().all(|name| ours.contains(name)) =>
        {
            Vec::new()
        }
        (Value::Array(theirs), Value::Array(ours)) if theirs.len() == ours.len() => {
            let pairs = theirs.iter().zip(ours).enumerate();
            pairs
                .flat_map(|(index, (theirs, ours))| differences(&format!("{at}/{index}"), theirs, ours))
                .collect()
        }
        _ if theirs == ours || theirs.as_f64().is_some_and(|number| Some(number) == ours.as_f64()) => {
            Vec::new()
        }
        _ => vec![format!("{at}: {theirs} became {ours}")],
    }
}

#[tokio::test]
#[ignore = "needs UPSTREAM_DATA"]
async fn the_crd_only_adds_optional_fields() {
    let cluster = Team::shared().await.cluster;
    let theirs =
        read(&cluster, &upstream_path("appwrapper/crds/workload.codeflare.dev_appwrappers.yaml")).await;
    let ours = read(&cluster, &root().join("deploy/base/crd.yaml")).await;
    let parts = [
        "group",
        "scope",
        "names/kind",
        "names/plural",
        "versions/0/name",
        "versions/0/subresources",
        "versions/0/schema",
    ];
    for at in parts.map(|part| format!("/spec/{part}")) {
        assert_eq!(differences(&at, theirs.pointer(&at).unwrap(), ours.pointer(&at).unwrap()), [""; 0]);
    }
}
