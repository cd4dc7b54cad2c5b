//! The samples of Kogito's own operator, from `$UPSTREAM_DATA/kogito`.

use std::sync::Arc;

use oarlock_tests::{Cluster, assert_mentions, condition, serve_neighbours};

use super::*;

async fn every_sample_converges(cluster: &Arc<Cluster>) {
    let (files, pods) = (upstream_files("kogito"), PodsServer::start().await);
    pods.serve_folder("*", PROTOBUF, &[("a.proto", "message A {}")]);
    let teams = futures::future::join_all(files.iter().map(|_| Team::on(cluster))).await;
    let namespaces = Vec::from_iter(teams.iter().map(|team| team.namespace.as_str())).join(",");
    let _operator =
        Operator::start(cluster, Binary::Kogito, &[&pods.flag, "--watch-namespaces", &namespaces]).await;
    let checks = files.iter().zip(&teams).map(async |(file, team)| {
        // What the samples' comments ask their reader to do first.
        install_servers(team).await;
        team.create(&secret("kogito-truststore", json!({"cacerts": "store"}))).await;
        let mut samples = upstream(file);
        if file.ends_with("kogito-travels.yaml") {
            samples.extend(upstream("kogito/travel-agency-data-index.yaml"));
        }
        samples.retain(|sample| sample["kind"].is_string() && sample["kind"] != "KogitoBuild");
        assert!(!samples.is_empty());
        for sample in &mut samples {
            if sample["spec"]["image"].as_str().is_some_and(|image| image.contains('<')) {
                assert_mentions(&team.refusal(sample).await, &["spec.image", "is not an image"]);
                sample["spec"]["image"] = "example.com/mine".into();
            }
            team.kubectl(&["apply"], sample).await.success().unwrap();
        }
        for sample in samples.iter().filter(|sample| sample["kind"] != "KogitoInfra") {
            team.says(sample, "Deployed", DEPLOYED).await;
            team.until(sample, |it| condition(it, "Failed")["status"] != "True").await;
            if sample["kind"] == "KogitoRuntime" {
                team.found(&config_map(&format!(
                    "{}-protobuf-files",
                    sample["metadata"]["name"].as_str().unwrap()
                )))
                .await;
            }
        }
    });
    futures::future::join_all(checks).await;
}

#[tokio::test]
#[ignore = "needs UPSTREAM_DATA"]
async fn every_sample_converges_under_our_crds() {
    every_sample_converges(&Team::extended().await.cluster).await;
}

#[tokio::test]
#[ignore = "needs UPSTREAM_DATA"]
async fn every_sample_converges_under_kogitos_crds() {
    let prepare = async |plane: &oarlock_testbed::ControlPlane| {
        oarlock_tests::replace_crds(plane, "kogito").await;
        serve_neighbours(plane).await;
    };
    every_sample_converges(&Cluster::extended(&[Binary::Kogito], prepare).await).await;
}
