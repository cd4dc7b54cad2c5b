//! The samples of Verrazzano's own operator, from `$UPSTREAM_DATA/binding`.

use oarlock_tests::assert_mentions;

use super::*;

#[tokio::test]
#[ignore = "needs UPSTREAM_DATA"]
async fn every_sample_runs_or_says_why_not() {
    let _turn = turn().await;
    let ((team, _operator), local) = tokio::join!(start(&INSTALLATION), Managed::start());
    let (team, mut left) = (Team::named(&team.cluster, "default").await, upstream_files("binding"));
    let mut sample = |name: &str| {
        left.retain(|file| *file != format!("binding/{name}.yaml"));
        upstream(&format!("binding/{name}.yaml")).pop().unwrap()
    };
    local.register(&team, "local").await;
    for name in [
        "ocr",
        "github-packages",
        "mysql-credentials",
        "bobbys-front-end-weblogic-credentials",
        "bobs-bookstore-weblogic-credentials",
    ] {
        team.create(&secret(name, json!({}))).await;
    }
    for (name, (namespace, runs), not_run) in [
        ("hello-world", ("greet", "hello-world-application"), "ingress \\\"greet-ingress\\\""),
        ("gen", ("genapp", "genapp"), "Fluentd"),
        ("generic", ("generic", "test-generic"), "Fluentd"),
        (
            "bobs-books",
            ("bobby", "bobbys-helidon-stock-application"),
            "WebLogic domain bobs-bookstore is not run",
        ),
    ] {
        let (model, binding) = (sample(&format!("{name}-model")), sample(&format!("{name}-binding")));
        for object in [&model, &binding] {
            team.kubectl(&["apply"], object).await.success().unwrap();
        }
        team.says(&binding, "Ready", READY).await;
        assert_mentions(&team.found(&binding).await["status"]["notRun"].to_string(), &[not_run]);
        assert!(local.at(namespace).get(&pods_of(runs)).await.is_some());
    }
    for operator in ["verrazzano-wko-operator", "verrazzano-coh-cluster-operator"] {
        local.at("verrazzano-system").found(&pods_of(operator)).await;
    }

    // They have no kubeconfig, and nothing dials their serverAddress.
    for name in ["managed-cluster1", "managed-cluster2"] {
        let cluster = team.create(&sample(name)).await;
        assert_mentions(
            &team.says(&cluster, "Ready", "False Unreachable").await,
            &[&format!("no Secret \"{name}\"")],
        );
    }

    let (model, binding) = (sample("sockshop-model-2"), sample("sockshop-binding-2"));
    assert_mentions(&team.kubectl(&["apply"], &model).await.stderr, &["unknown field \"spec.group\""]);
    assert_mentions(&team.refusal(&model).await, &["environmentVariableForHost"]);
    team.create(&model.with("/spec/helidonApplications/0/connections", json!([]))).await;
    assert_mentions(&team.refusal(&binding).await, &["\"frontend\" is named twice"]);
    assert_eq!(left, Vec::<String>::new());
}
