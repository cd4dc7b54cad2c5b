//! What an admin sees: settings, metrics, probes, upgrades and the load on the API server.

use std::time::Duration;

use kube::{Client, Config, api::GetParams, core::Request};
use oarlock_api::workload::label;
use oarlock_testbed::{eventually, free_port};
use oarlock_tests::{Cluster, Team, assert_mentions, kubectl, manifest::*};
use oarlock_xtask::{NAMESPACE, root, stack::http_get};

/// The metrics on a loopback port, whose certificate is self-signed, or the status of the refusal.
async fn scrape(port: u16, token: Option<&str>) -> Result<String, u16> {
    let mut config = Config::new(format!("https://127.0.0.1:{port}").parse().unwrap());
    (config.accept_invalid_certs, config.auth_info.token) = (true, token.map(|token| token.trim().into()));
    let request = Request::new("").get("metrics", &GetParams::default()).unwrap();
    Client::try_from(config).unwrap().request_text(request).await.map_err(|error| match error {
        kube::Error::Api(status) => status.code,
        other => panic!("{other}"),
    })
}

#[tokio::test]
async fn metrics_have_the_go_names_and_need_a_token_with_the_right() {
    let team = Team::shared().await;
    let (plane, namespace) = (&team.cluster.stack.plane, &team.namespace);
    team.run(&solo("counted")).await;
    for account in ["reader", "other"] {
        kubectl(plane, &format!("create serviceaccount {account} -n {namespace}")).await;
    }
    kubectl(plane, &format!("create clusterrolebinding reader --clusterrole=oarlock-metrics-reader --serviceaccount={namespace}:reader")).await;
    let token = async |account| kubectl(plane, &format!("create token {account} -n {namespace}")).await;
    let (reader, other) = (token("reader").await, token("other").await);

    let entered =
        |phase| format!("appwrapper_phase_total{{namespace=\"{namespace}\",phase=\"{phase}\"}} 1\n");
    let of_webhook =
        ["controller_runtime_webhook_requests_total{", "controller_runtime_webhook_latency_seconds_bucket{"];
    let of_controller = [
        &entered("Resuming"),
        &entered("Running"),
        "controller_runtime_reconcile_total{controller=\"AppWrapper\",result=\"success\"}",
        "controller_runtime_reconcile_errors_total{",
        "controller_runtime_reconcile_time_seconds_bucket{",
        "controller_runtime_active_workers{",
        "workqueue_depth{",
        "workqueue_adds_total{",
        "rest_client_requests_total{",
        "leader_election_master_status{name=\"f134c674.codeflare.dev\"} 1",
    ];
    for (replica, names) in team.cluster.replicas.iter().zip([&of_webhook[..], &of_controller]) {
        let port = replica.metrics_port;
        assert_mentions(&eventually("metrics", || scrape(port, Some(&reader))).await.unwrap(), names);
        for (token, code) in [(None, 401), (Some("not-a-token"), 401), (Some(&other), 403)] {
            assert_eq!(scrape(port, token).await, Err(code));
        }
    }
}

#[tokio::test]
async fn probes_list_their_checks_when_asked() {
    for replica in &Team::shared().await.cluster.replicas {
        assert_eq!(replica.probe("/healthz").await.unwrap(), "ok");
        assert_eq!(replica.probe("/readyz").await.unwrap(), "ok");
        let report = replica.probe("/readyz?verbose").await.unwrap();
        assert!(report.matches("[+]").count() > 1 && report.ends_with("readyz check passed\n"), "{report}");
    }
}

#[tokio::test]
async fn the_config_map_applies_below_flags_and_survives_a_second_install() {
    let port = free_port().unwrap();
    let config = format!(
        "appwrapper: {{defaultQueueName: main, schedulerName: gang, surprise: 1, faultTolerance: {{retryLimit: 0, failureGracePeriod: 1000000000}}}}\n\
         controllerManager: {{health: {{bindAddress: '127.0.0.1:{port}'}}}}"
    );
    let team = Team::on(&Cluster::running(&config).await).await;
    assert!(http_get(port, "/healthz").await.is_err());
    for replica in &team.cluster.replicas {
        assert_mentions(&replica.process.logs(), &["appwrapper.surprise"]);
    }

    let plane = &team.cluster.stack.plane;
    let kinds = "configmaps,secrets,mutatingwebhookconfigurations,validatingwebhookconfigurations";
    let held = format!("get {kinds} -n {NAMESPACE} -o jsonpath={{..data}}{{..caBundle}}");
    // The Service was pointed at a local port, which is the one change that the install must undo.
    kubectl(plane, &format!("delete service appwrapper-webhook-service -n {NAMESPACE}")).await;
    let before = kubectl(plane, &held).await;
    assert_mentions(&before, &["defaultQueueName", "tls.crt"]);
    let deploy = root().join("deploy");
    plane
        .kubectl(["apply", "--server-side", "--force-conflicts", "-k", deploy.to_str().unwrap()])
        .await
        .unwrap()
        .success()
        .unwrap();
    assert_eq!(kubectl(plane, &held).await, before);
    team.cluster.stack.route_admission(team.cluster.replicas[0].admission_port).await.unwrap();

    let chosen = team.create(&solo("chosen").label(label::QUEUE, "own")).await;
    assert_eq!(chosen["metadata"]["labels"][label::QUEUE], "own");
    let running =
        team.run(&wrapper("it", [pod("plain"), pod("picky").with("/spec/schedulerName", "own")])).await;
    assert_eq!(running.object["metadata"]["labels"][label::QUEUE], "main");
    for (name, scheduler) in [("plain", "gang"), ("picky", "own")] {
        assert_eq!(team.get(&pod(name)).await.unwrap()["spec"]["schedulerName"], scheduler);
    }
    team.exit("plain", 1).await;
    assert_eq!(team.ended(&running).await.object["status"]["phase"], "Failed");
}

/// Our binaries' calls so far, in the log's order, apart from watches and the Lease.
async fn calls(team: &Team, marker: &str) -> Vec<String> {
    team.get(&config_map(marker)).await;
    let log = eventually("the audit log to catch up", || async {
        Some(team.cluster.stack.plane.audit_log().unwrap())
            .filter(|log| log.iter().any(|call| call.name == marker))
    });
    let ours =
        log.await.unwrap().into_iter().filter(|call| {
            call.user.contains(":oarlock-") && call.verb != "watch" && call.resource != "leases"
        });
    ours.map(|call| format!("{} {}/{}", call.verb, call.resource, call.subresource)).collect()
}

#[tokio::test]
async fn a_gang_costs_eight_calls_until_running_and_none_while_quiet() {
    let team = Team::on(&Cluster::running("").await).await;
    // Pays for discovery and for the first list of each kind. Held pods cause no further write.
    let held = |name: &str| {
        let pods = (0..3).map(|index| pod(&format!("{name}-{index}")).script("hold", "pending"));
        wrapper(name, pods.chain([service(name)]))
    };
    let mut totals = Vec::new();
    for name in ["first", "second"] {
        team.create(&held(name)).await;
        team.phase(name, "Running").await;
        // The time in which any further call would show.
        tokio::time::sleep(Duration::from_secs(2)).await;
        totals.push(calls(&team, &format!("after-{name}")).await);
    }
    let mut spent = totals[1][totals[0].len()..].to_vec();
    spent.sort();
    let budget = [
        ("create pods/", 3),
        ("create services/", 1),
        ("create subjectaccessreviews/", 2),
        ("update appwrappers/status", 2),
    ];
    assert_eq!(spent, budget.map(|(call, times)| vec![call; times]).concat());
}

#[tokio::test]
async fn metrics_count_resets_by_reason_and_time_phases_and_recoveries() {
    let team = Team::shared().await;
    let (plane, namespace) = (&team.cluster.stack.plane, &team.namespace);
    let binding = format!("--clusterrole=oarlock-metrics-reader --serviceaccount={namespace}:default");
    kubectl(plane, &format!("create serviceaccount default -n {namespace}")).await;
    kubectl(plane, &format!("create clusterrolebinding {namespace} {binding}")).await;
    let token = kubectl(plane, &format!("create token default -n {namespace}")).await;
    let sample = async |series: &str| {
        let text =
            eventually("metrics", || scrape(team.cluster.replicas[1].metrics_port, Some(&token))).await;
        let text = text.unwrap();
        text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).unwrap_or(0.0_f64)
    };
    let times = [
        "appwrapper_phase_duration_seconds_sum{phase=\"Resetting\"}",
        "appwrapper_recovery_duration_seconds_sum",
    ];
    let before = [sample(times[0]).await, sample(times[1]).await];

    let first = team.run(&solo("it").impatient(1).setting("retryPausePeriodDuration", "1s")).await;
    team.exit("it", 1).await;
    team.next_attempt(&first).await;
    team.evict("it").await;
    for (series, before) in times.into_iter().zip(before) {
        eventually(series, || async { sample(series).await >= before + 1.0 }).await.unwrap();
    }
    for reason in ["FoundFailedPods", "Disrupted"] {
        let series = format!("appwrapper_resets_total{{namespace=\"{namespace}\",reason=\"{reason}\"}}");
        eventually(&series, || async { sample(&series).await == 1.0 }).await.unwrap();
    }
}

#[tokio::test]
async fn kubectl_shows_ready_pods_and_retries() {
    let team = Team::shared().await;
    let row = async || {
        let table = kubectl(&team.cluster.stack.plane, &format!("get aw -n {}", team.namespace)).await;
        table.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    team.create(&wrapper("it", [pod("early"), pod("late").script("hold", "pending")]).impatient(1)).await;
    team.reached("it", |wrapper| wrapper["status"]["readyPods"] == "1/2").await;
    assert_mentions(&row().await, &["UNHEALTHY READY RETRIES AGE", "it Running True True False 1/2 0 "]);

    team.exit("early", 1).await;
    team.attempt_runs("it", 2).await;
    team.node().start_pod(&team.namespace, "late").await.unwrap();
    team.ready_after(0, "it").await;
    assert_mentions(&row().await, &["it Running True True False 2/2 1 "]);
}
