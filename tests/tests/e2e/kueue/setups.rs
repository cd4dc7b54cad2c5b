//! Who manages the Workloads, and what the webhook does about it.

use oarlock_xtask::{Binary, stack::http_get};

use super::*;

impl Tenant {
    /// What kubectl warns of when it would create a wrapper, and the wrapper as it would be stored.
    async fn try_out(&self, namespace: &str, wrapper: &Value) -> (String, Value) {
        let args = ["create", "-n", namespace, "--dry-run=server", "-o", "json", "-f", "-"];
        let output = self.cluster.stack.plane.kubectl_with_stdin(args, &wrapper.to_string()).await.unwrap();
        (output.stderr, serde_json::from_str(&output.stdout).unwrap_or_default())
    }

    /// Waits until a new wrapper that names a queue is warned of this, and checks that it would wait.
    async fn warned_of(&self, expected: &str) {
        let queued = wrapper("try", [pod("try")]).label(key::QUEUE, QUEUE);
        let stored = eventually(expected, || async {
            let (warnings, stored) = self.try_out(&self.namespace, &queued).await;
            if warnings.contains(expected) && !stored.is_null() { Ok(stored) } else { Err(warnings) }
        });
        assert_eq!(stored.await.unwrap()["spec"]["suspend"], true);
    }
}

#[tokio::test]
async fn the_mode_follows_kueue_without_a_restart_and_no_queued_gang_runs_without_quota() {
    let cluster = Cluster::running("").await;
    let (stack, early) = (&cluster.stack, Team::on(&cluster).await);
    let observer = stack.start(Binary::Workload, &["--metrics-plain-http"]).await.unwrap();
    let mode_is = async |mode: &str, reason: &str| {
        let line = format!(r#"oarlock_kueue_mode{{mode="{mode}",reason="{reason}"}} 1"#);
        eventually(&line, || async {
            http_get(observer.metrics_port, "/metrics").await.unwrap().contains(&line)
        })
        .await
        .unwrap();
        assert!(observer.process.logs().contains(&format!(r#"reason="{reason}""#)));
    };

    mode_is("standing-by", "NoKueue").await;
    let file = wrapper("early", [pod("early")]).label(key::QUEUE, QUEUE).to_string();
    let created =
        stack.plane.kubectl_with_stdin(["create", "-n", &early.namespace, "-f", "-"], &file).await.unwrap();
    assert!(created.stderr.contains("Kueue is not installed"), "{}", created.stderr);
    early.ready_after(0, "early").await;

    let mut kueue = Kueue::builder().integration(Integration::Neither).start(&stack.plane).await.unwrap();
    mode_is("standing-by", "NotListed").await;
    let tenant = Tenant::on(&cluster, 1).await;
    tenant
        .warned_of("add AppWrapper.v1beta2.workload.codeflare.dev to its integrations.externalFrameworks")
        .await;
    tenant.submit(wrapper("late", [pod("late")])).await;
    assert!(
        refusal(tenant.try_patch(&wrapper("late", []), json!({"spec": {"suspend": false}})).await)
            .contains("Kueue")
    );
    tenant.run(&wrapper("unqueued", [pod("unqueued")])).await;
    assert!(
        refusal(tenant.try_patch(&wrapper("unqueued", []), json!({}).label(key::QUEUE, QUEUE)).await)
            .contains("Kueue")
    );

    kueue.reconfigure(Integration::External).await.unwrap();
    mode_is("managing", "ExternalFramework").await;
    tenant.ready_after(0, "late").await;
    early.phase("early", "Suspended").await;
    assert_eq!(tenant.wrappers.phases("unqueued"), ["Resuming", "Running"]);

    kueue.reconfigure(Integration::BuiltIn).await.unwrap();
    mode_is("standing-by", "BuiltInIntegration").await;
    let odd = wrapper("odd", [pod("odd").with("/spec/newField", 1)]).label(key::QUEUE, QUEUE).to_string();
    let lenient = ["create", "-n", &tenant.namespace, "--dry-run=server", "--validate=warn", "-f", "-"];
    let refused = || async { !stack.plane.kubectl_with_stdin(lenient, &odd).await.unwrap().status.success() };
    eventually("an unknown field to be refused", refused).await.unwrap();
}

#[tokio::test]
async fn with_an_older_kueue_a_queued_gang_waits_and_is_told_why() {
    let cluster = Cluster::installed().await;
    cluster.stack.plane.stand_in_crd("kueue.x-k8s.io", "v1beta1", "Workload", "workloads").await.unwrap();
    let cluster = cluster.start("appwrapper: {enableKueueIntegrations: true}").await;
    let team = Team::on(&cluster).await;
    let tenant =
        Tenant { workloads: History::record(team.api("kueue.x-k8s.io/v1beta1", "Workload")).await, team };
    tenant.warned_of("Kueue does not serve v1beta2").await;
    assert!(cluster.replicas.iter().any(|replica| replica.process.logs().contains("OlderKueue")));
}

#[tokio::test]
async fn kueues_own_settings_choose_the_wrappers_and_namespaces() {
    let selector = "{matchExpressions: [{key: exempt, operator: DoesNotExist}, \
        {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kueue-system]}]}";
    let config = format!("manageJobsWithoutQueueName: true\nmanagedJobsNamespaceSelector: {selector}");
    let (cluster, _kueue) = start(Integration::External, &config, "").await;
    let (tenant, plain) = (Tenant::on(&cluster, 1).await, wrapper("plain", [pod("plain")]));
    assert!(tenant.try_out(&tenant.namespace, &plain).await.0.contains("manageJobsWithoutQueueName is on"));
    assert_eq!(tenant.create(&plain).await["spec"]["suspend"], true);
    tenant.event("plain", "CreatedWorkload").await;

    tenant.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "exempt", "labels": {"exempt": ""}}})).await;
    Team::named(&cluster, "exempt").await.run(&plain).await;
    let (warnings, stored) =
        tenant.try_out("exempt", &wrapper("queued", [pod("queued")]).label(key::QUEUE, QUEUE)).await;
    assert!(
        warnings.contains("managedJobsNamespaceSelector") && stored["spec"]["suspend"] == true,
        "{warnings}"
    );
}

#[tokio::test]
async fn a_new_wrapper_gets_the_default_queue_and_multi_kueue_and_kueues_rules() {
    let tenant = Tenant::external(1).await;
    tenant.add_check("elsewhere", "kueue.x-k8s.io/multikueue").await;
    tenant.create(&object(KUEUE, "LocalQueue", "default", json!({"clusterQueue": tenant.namespace}))).await;
    let plain = wrapper("plain", [pod("plain")]);
    let stored = eventually("the queues to be known", || async {
        Some(tenant.try_out(&tenant.namespace, &plain).await.1)
            .filter(|stored| stored["spec"]["managedBy"] == "kueue.x-k8s.io/multikueue")
    });
    let stored = stored.await.unwrap();
    assert_eq!(
        (&stored["metadata"]["labels"][key::QUEUE], &stored["spec"]["suspend"]),
        (&json!("default"), &json!(true))
    );
    assert!(stored["metadata"]["finalizers"].is_null());

    let wrong = plain.label(key::MAX_EXECUTION_TIME, "1h").annotation(key::ELASTIC_JOB, "true");
    let refusal = refusal(tenant.try_create(&wrong).await);
    assert!(refusal.contains(key::MAX_EXECUTION_TIME) && refusal.contains(key::ELASTIC_JOB), "{refusal}");
}

#[tokio::test]
async fn taking_over_a_workload_that_go_wrote_does_not_stop_its_job() {
    let (cluster, mut kueue) = start(Integration::BuiltIn, "", "").await;
    let tenant = Tenant::on(&cluster, 3).await;
    let sidecar = pod_template()["spec"]["containers"][0]
        .take()
        .with("/name", "sidecar")
        .with("/restartPolicy", "Always");
    let template = pod_template().with("/spec/initContainers", json!([sidecar]));
    let gang = wrapper("gang", [job("gang", 1, template.clone())]);
    let workload = tenant.submit(gang.clone()).await;
    if !kueue.is_real() {
        // What the built-in integration does, down to dropping the sidecar's restart policy.
        let owner = serde_json::from_value::<oarlock_api::metadata::Metadata>(
            tenant.get(&gang).await.unwrap()["metadata"].take(),
        );
        let name = workload["metadata"]["name"].as_str().unwrap();
        let by_go = hand_made_workload(
            name,
            QUEUE,
            1,
            template.with("/spec/initContainers/0/restartPolicy", Value::Null),
        );
        tenant
            .create(&by_go.with("/metadata/ownerReferences", json!([owner.unwrap().controller_reference()])))
            .await;
        tenant.workload(&workload, "Admitted", "True").await;
        tenant.suspend(&gang, false).await;
    }
    tenant.ready_after(0, "gang").await;
    let before = tenant.get(&workload).await.unwrap();

    kueue.reconfigure(Integration::External).await.unwrap();
    tenant.submit(wrapper("next", [pod("next")])).await;
    tenant.ready_after(0, "next").await;
    let pod = tenant.pods_of("gang").await.remove(0);
    tenant
        .node()
        .finish_pod(&tenant.namespace, pod["metadata"]["name"].as_str().unwrap(), 0, "Completed")
        .await
        .unwrap();
    let after = tenant.workload(&workload, "Finished", "True").await.object;
    assert_eq!((&after["metadata"]["uid"], &after["spec"]), (&before["metadata"]["uid"], &before["spec"]));
    assert!(
        tenant.wrappers.phases("gang").ends_with(&["Resuming", "Running", "Succeeded"].map(String::from))
    );
    assert!(!tenant.wrappers.phases("gang").contains(&"Suspending".to_owned()));
}
