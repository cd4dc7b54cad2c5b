//! The samples of Kong's own operator, from `$UPSTREAM_DATA/gateway`.

use oarlock_tests::{assert_mentions, kubectl, replace_crds};

use super::*;

/// The field for which a sample cannot run.
fn cause(file: &str) -> Option<&'static str> {
    let causes = [
        ("bluegreen", "spec.deployment.rollout: is not supported"),
        ("autoscaling", "spec.deployment.scaling: is not supported"),
        ("pdb", "spec.resources.podDisruptionBudget: is not supported"),
        ("sidecar", "containers[0].readinessProbe: needs one of"),
    ];
    causes.into_iter().find(|(part, _)| file.contains(part)).map(|(_, cause)| cause)
}

async fn every_sample_runs_or_says_why_not(under_theirs: bool) {
    let prepare = async |plane: &oarlock_testbed::ControlPlane| {
        if under_theirs {
            replace_crds(plane, "gateway").await;
            // As for objects that were stored before the install.
            kubectl(
                plane,
                "delete mutatingwebhookconfiguration,validatingwebhookconfiguration oarlock-gateway",
            )
            .await;
        }
    };
    let cluster = Cluster::extended(&[Binary::Gateway], prepare).await;
    let _operator = Operator::start(&cluster, Binary::Gateway, &[]).await;
    for file in upstream_files("gateway") {
        let (team, mut samples) = (Team::on(&cluster).await, upstream(&file));
        if file.ends_with("/controlplane.yaml") {
            samples.extend(upstream("gateway/dataplane.yaml"));
        }
        let home =
            |sample: &Value| team.at(sample["metadata"]["namespace"].as_str().unwrap_or(&team.namespace));
        for sample in &samples {
            let args = ["apply", "-f", "-", "-n", &home(sample).namespace].map(str::to_owned);
            let applied = cluster.stack.plane.kubectl_with_stdin(args, &sample.to_string()).await.unwrap();
            match cause(&file).filter(|_| sample["kind"] == "DataPlane") {
                Some(cause) if under_theirs => {
                    assert_mentions(&team.says(sample, "Ready", "False InvalidSpec").await, &[cause])
                }
                Some(cause) => assert_mentions(&applied.stderr, &[cause]),
                None => drop(applied.success().unwrap()),
            }
        }
        samples.sort_by_key(|sample| sample["kind"] == "ControlPlane");
        for sample in samples
            .iter()
            .filter(|it| cause(&file).is_none() && it["kind"].as_str().unwrap().ends_with("Plane"))
        {
            if sample["kind"] == "DataPlane" {
                let front = home(sample)
                    .found(&service(&format!(
                        "dataplane-ingress-{}",
                        sample["metadata"]["name"].as_str().unwrap()
                    )))
                    .await;
                home(sample)
                    .patch_status(&front, json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}))
                    .await;
            }
            home(sample).says(sample, "Ready", READY).await;
        }
    }

    // With the one probe that Kubernetes would refuse taken out.
    let (team, mut sidecar) =
        (Team::on(&cluster).await, upstream("gateway/dataplane-sidecar.yaml").remove(1));
    sidecar
        .pointer_mut("/spec/deployment/podTemplateSpec/spec/containers/0")
        .unwrap()
        .as_object_mut()
        .unwrap()
        .remove("readinessProbe");
    team.create(&sidecar).await;
    let pod = team.found(&pods_of("dataplane-sidecar-example")).await["spec"]["template"]["spec"].take();
    assert_eq!(pod["volumes"][0]["secret"]["secretName"], "dataplane-admin-sidecar-example");
    assert_eq!(
        (
            &pod["containers"][1]["readinessProbe"]["periodSeconds"],
            &pod["containers"][1]["readinessProbe"]["httpGet"]["path"]
        ),
        (&json!(1), &json!("/status"))
    );
}

#[tokio::test]
#[ignore = "needs UPSTREAM_DATA"]
async fn under_our_crds_and_admission() {
    every_sample_runs_or_says_why_not(false).await;
}

#[tokio::test]
#[ignore = "needs UPSTREAM_DATA"]
async fn under_kongs_crds_with_no_admission() {
    every_sample_runs_or_says_why_not(true).await;
}
