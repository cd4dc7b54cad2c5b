//! A wrapper's life under a queue.

use super::*;

#[tokio::test]
async fn a_gang_waits_for_quota_and_starts_when_the_one_before_it_ends() {
    for tenant in Tenant::in_each_setup(1).await {
        let first = tenant.submit(wrapper("first", [pod("first")])).await;
        assert_eq!(
            condition(&tenant.workload(&first, "PodsReady", "True").await.object, "PodsReady")["reason"],
            "Started"
        );
        let second = tenant.submit(wrapper("second", [pod("second")])).await;
        tenant.workload(&second, "QuotaReserved", "False").await;
        let by_hand = tenant.try_patch(&wrapper("second", []), json!({"spec": {"suspend": false}})).await;
        assert!(refusal(by_hand).contains("only once Kueue has admitted"));

        tenant.node().finish_pod(&tenant.namespace, "first", 0, "Completed").await.unwrap();
        let finished = tenant.workload(&first, "Finished", "True").await;
        assert_eq!(condition(&finished.object, "Finished")["reason"], "Succeeded");
        assert!(tenant.phase("second", "Resuming").await.revision > finished.revision);
        eventually("no finalizer", || async {
            tenant.get(&first).await.unwrap()["metadata"]["finalizers"].is_null()
        })
        .await
        .unwrap();
        for reason in ["CreatedWorkload", "Started", "FinishedWorkload"] {
            tenant.event("first", reason).await;
        }
    }
}

#[tokio::test]
async fn each_pod_set_gets_its_own_flavor() {
    for tenant in Tenant::in_each_setup(0).await {
        tenant.set_quota(&[("small", 1), ("large", 2)], json!({})).await;
        tenant
            .submit(wrapper(
                "gang",
                [job("one", 1, pod_template()), service("between"), job("two", 2, pod_template())],
            ))
            .await;
        tenant.ready_after(0, "gang").await;
        let placement = |pod: &Value| {
            format!(
                "{} {}",
                pod["metadata"]["labels"]["kueue.x-k8s.io/podset"], pod["spec"]["nodeSelector"]["pool"]
            )
        };
        let placements: Vec<_> = tenant.pods_of("gang").await.iter().map(placement).collect();
        assert_eq!(placements, [r#""gang-0" "small""#, r#""gang-1" "large""#, r#""gang-1" "large""#]);
        assert_eq!(tenant.list(KUEUE, "Workload").await.len(), 1);
    }
}

#[tokio::test]
async fn a_preempted_gang_hands_its_quota_on_once_its_pods_are_gone_and_runs_again_later() {
    for tenant in Tenant::in_each_setup(1).await {
        tenant.apply(json!({"apiVersion": KUEUE, "kind": "WorkloadPriorityClass", "metadata": {"name": "urgent"}, "value": 100})).await;
        let low = tenant.submit(slow_to_stop("low")).await;
        tenant.ready_after(0, "low").await;
        let high = tenant.submit(wrapper("high", [pod("high")]).label(key::PRIORITY_CLASS, "urgent")).await;
        let admitted = tenant.workload(&high, "QuotaReserved", "True").await;
        assert!(admitted.revision > tenant.removal_of("low").await);
        let released = tenant.workload(&low, "Requeued", "True").await.object;
        assert!(
            released["status"]["admission"].is_null()
                && released["status"]["accumulatedPastExecutionTimeSeconds"].is_u64()
        );

        tenant.ready_after(0, "high").await;
        tenant.node().finish_pod(&tenant.namespace, "high", 0, "Completed").await.unwrap();
        assert_eq!(
            tenant.ready_after(admitted.revision, "low").await.standing(),
            "Running, 0 retries, 0 disruptions"
        );
        tenant.assert_quota_covered().await;
    }
}

#[tokio::test]
async fn a_deactivated_gang_stops_and_a_reactivated_one_runs_again() {
    for tenant in Tenant::in_each_setup(1).await {
        let workload = tenant.submit(slow_to_stop("gang")).await;
        let ready = tenant.ready_after(0, "gang").await;
        tenant.try_patch(&workload, json!({"spec": {"active": false}})).await.unwrap();
        let released = tenant.workload_after(ready.revision, &workload, "QuotaReserved", "False").await;
        assert!(released.revision > tenant.removal_of("gang").await);
        tenant.try_patch(&workload, json!({"spec": {"active": true}})).await.unwrap();
        tenant.ready_after(released.revision, "gang").await;
    }
}

#[tokio::test]
async fn a_gang_that_ran_out_of_time_can_be_reactivated() {
    let tenant = Tenant::external(1).await;
    let workload = tenant.submit(wrapper("gang", [pod("gang")]).label(key::MAX_EXECUTION_TIME, "3")).await;
    let released = tenant.workload(&workload, "Requeued", "False").await;
    assert!(
        condition(&released.object, "Evicted")["reason"].as_str().unwrap().starts_with("DeactivatedDueTo")
    );
    tenant.try_patch(&workload, json!({"spec": {"active": true}})).await.unwrap();
    tenant.workload_after(released.revision, &workload, "Admitted", "True").await;
}

#[tokio::test]
async fn only_a_gang_whose_pods_never_start_is_evicted_by_the_pods_ready_timeout() {
    for integration in integrations() {
        let config = "waitForPodsReady: {timeout: 5s, blockAdmission: false, requeuingStrategy: {backoffBaseSeconds: 1}}";
        let (cluster, _kueue) = start(integration, config, "").await;
        let tenant = Tenant::on(&cluster, 2).await;
        let healthy = tenant.submit(wrapper("healthy", [pod("healthy")])).await;
        tenant.workload(&healthy, "PodsReady", "True").await;
        let stuck = tenant.submit(wrapper("stuck", [pod("stuck").script("hold", "pending")])).await;
        let evicted = tenant.workload(&stuck, "Evicted", "True").await;
        assert_eq!(condition(&evicted.object, "Evicted")["reason"], "PodsReadyTimeout");
        tenant
            .reached_after(evicted.revision, "stuck", |wrapper| wrapper["status"]["phase"] == "Resuming")
            .await;
        assert!(!tenant.wrappers.phases("healthy").contains(&"Suspending".to_owned()));
    }
}

#[tokio::test]
async fn a_deleted_gang_leaves_no_workload() {
    for tenant in Tenant::in_each_setup(1).await {
        let running = tenant.submit(slow_to_stop("running")).await;
        tenant.workload(&running, "PodsReady", "True").await;
        let waiting = tenant.submit(slow_to_stop("waiting")).await;
        tenant.workload(&waiting, "QuotaReserved", "False").await;
        for (name, workload) in [("waiting", waiting), ("running", running)] {
            tenant.delete(&wrapper(name, [])).await;
            tenant.gone(&workload).await;
        }
    }
}

#[tokio::test]
async fn deleting_a_gang_or_its_workload_hands_quota_on_only_once_its_pods_are_gone() {
    for target in ["appwrapper --cascade=background", "appwrapper --cascade=foreground", "workload"] {
        let tenant = Tenant::external(1).await;
        let first = tenant.submit(slow_to_stop("first")).await;
        tenant.ready_after(0, "first").await;
        let workload = first["metadata"]["name"].as_str().unwrap();
        let name = if target == "workload" { workload } else { "first" };
        let command = format!("delete -n {} --wait=false {target} {name}", tenant.namespace);
        tenant.cluster.stack.plane.kubectl(command.split(' ')).await.unwrap().success().unwrap();
        let is_free =
            |version: &Version| version.removed || condition(&version.object, "Finished")["status"] == "True";
        let freed =
            eventually("free quota", || async { tenant.workloads.of(workload).into_iter().find(is_free) });
        assert!(freed.await.unwrap().revision > tenant.removal_of("first").await, "{target}");
    }
}

#[tokio::test]
async fn sidecars_count_and_a_dotted_name_runs() {
    let tenant = Tenant::external(3).await;
    let sidecar = pod_template()["spec"]["containers"][0]
        .take()
        .with("/name", "sidecar")
        .with("/restartPolicy", "Always");
    let workload = tenant
        .submit(wrapper("llama-3.1", [pod("llama").with("/spec/initContainers", json!([sidecar]))]))
        .await;
    let admitted = tenant.workload(&workload, "PodsReady", "True").await.object;
    assert_eq!(admitted["status"]["admission"]["podSetAssignments"][0]["resourceUsage"]["cpu"], "2");
}

#[tokio::test]
async fn a_gang_starts_only_after_its_admission_check_and_takes_that_checks_updates() {
    let tenant = Tenant::external(1).await;
    tenant.add_check("capacity", "example.com/capacity").await;
    let workload = tenant.submit(wrapper("gang", [pod("gang")])).await;
    tenant.workload(&workload, "QuotaReserved", "True").await;
    let set_check = async |state: &str, updates: Value| {
        let check = json!({"name": "capacity", "state": state, "message": "Buying nodes", "lastTransitionTime": "2027-01-01T00:00:00Z"});
        tenant
            .patch_status(&workload, json!({"admissionChecks": [check.with("/podSetUpdates", updates)]}))
            .await;
    };
    set_check("Pending", json!([])).await;
    assert_eq!(tenant.event("gang", "UpdatedAdmissionCheck").await, "capacity: Buying nodes");
    assert!(tenant.pods.of("gang").is_empty());
    set_check("Ready", json!([{"name": "gang-0", "nodeSelector": {"order": "17"}}])).await;
    tenant.ready_after(0, "gang").await;
    assert_eq!(
        tenant.get(&pod("gang")).await.unwrap()["spec"]["nodeSelector"],
        json!({"order": "17", "pool": "plain"})
    );
}

#[tokio::test]
async fn a_gang_waits_for_its_priority_class_or_its_prebuilt_workload_to_exist() {
    let tenant = Tenant::external(2).await;
    let classed =
        tenant.submit(wrapper("classed", [pod("classed")]).label(key::PRIORITY_CLASS, "later")).await;
    assert_eq!(
        tenant.event("classed", "CannotQueue").await,
        r#"WorkloadPriorityClass "later" does not exist"#
    );
    tenant.apply(json!({"apiVersion": KUEUE, "kind": "WorkloadPriorityClass", "metadata": {"name": "later"}, "value": 5})).await;
    assert_eq!(tenant.workload(&classed, "PodsReady", "True").await.object["spec"]["priority"], 5);

    tenant.submit(wrapper("prebuilt", [pod("prebuilt")]).label(key::PREBUILT_WORKLOAD, "mine")).await;
    assert!(tenant.event("prebuilt", "CannotQueue").await.contains(r#""mine" does not exist"#));
    let mine = hand_made_workload("mine", QUEUE, 1, pod_template());
    tenant.create(&mine).await;
    assert_eq!(
        tenant.workload(&mine, "PodsReady", "True").await.object["metadata"]["ownerReferences"][0]["name"],
        "prebuilt"
    );
    assert_eq!(tenant.list(KUEUE, "Workload").await.len(), 2);
    tenant.delete(&mine).await;
    assert!(
        tenant.workloads.first("mine", |version| version.removed).await.revision
            > tenant.removal_of("prebuilt").await
    );
}

#[tokio::test]
async fn a_waiting_gang_can_change_its_queue_and_a_running_one_cannot() {
    let tenant = Tenant::external(1).await;
    let gang = wrapper("gang", [pod("gang")]).label(key::QUEUE, "mistyped");
    tenant.create(&gang).await;
    tenant.event("gang", "CreatedWorkload").await;
    let move_to = |queue: &str| tenant.try_patch(&gang, json!({}).label(key::QUEUE, queue));
    move_to(QUEUE).await.unwrap();
    tenant.ready_after(0, "gang").await;
    assert!(
        refusal(move_to("other").await).contains("cannot be changed while the AppWrapper is not suspended")
    );
}

#[tokio::test]
async fn applying_the_file_again_does_not_cost_a_running_gang_its_flavor() {
    let tenant = Tenant::external(1).await;
    let file = wrapper("gang", [pod("gang")]).label(key::QUEUE, QUEUE).to_string();
    let apply = || {
        tenant.cluster.stack.plane.kubectl_with_stdin(["apply", "-n", &tenant.namespace, "-f", "-"], &file)
    };
    apply().await.unwrap().success().unwrap();
    tenant.ready_after(0, "gang").await;
    apply().await.unwrap().success().unwrap();
    let infos = |wrapper: &Value| wrapper["spec"]["components"][0]["podSetInfos"].clone();
    let stripped = tenant
        .reached("gang", |wrapper| wrapper["status"]["phase"] == "Running" && infos(wrapper).is_null())
        .await;
    tenant
        .reached_after(stripped.revision, "gang", |wrapper| {
            infos(wrapper)[0]["nodeSelector"]["pool"] == "plain"
        })
        .await;
    assert!(!tenant.wrappers.phases("gang").contains(&"Suspending".to_owned()));
}

#[tokio::test]
async fn kinds_that_kueue_cannot_count_get_their_true_quota_and_never_start_on_less() {
    let declared = json!([
        {"path": "template.spec.leaderWorkerTemplate.leaderTemplate", "replicas": 2},
        {"path": "template.spec.leaderWorkerTemplate.workerTemplate", "replicas": 3},
    ]);
    let cases = [
        (wrapper("it", [ray_cluster("it", [replicas(2).with("/numOfHosts", 2)])]), [1, 4]),
        (wrapper("it", [leader_worker_set("it")]), [2, 4]),
        (wrapper("it", [leader_worker_set("it")]).with("/spec/components/0/podSets", declared), [2, 4]),
        (wrapper("it", [mpi_job("it")]), [1, 3]),
    ];
    let counts = |sets: &Value| {
        Value::from_iter(sets.as_array().into_iter().flatten().map(|set| set["count"].clone()))
    };
    for integration in integrations() {
        let runs = cases.iter().map(async |(gang, expected)| {
            let pods = expected.iter().sum::<u32>();
            let tenant = Tenant::shared(integration, pods - 1).await;
            tenant.submit(gang.clone()).await;
            let is_refused = |workload: &Version| {
                counts(&workload.object["spec"]["podSets"]) == json!(expected)
                    && workload.says("QuotaReserved").starts_with("False")
            };
            let refused = eventually("a full Workload to wait", || async {
                let seen = tenant.workloads.matching(|_| true);
                let told = |v: &Version| {
                    format!("{} {}", counts(&v.object["spec"]["podSets"]), v.says("QuotaReserved"))
                };
                seen.iter()
                    .find(|v| is_refused(v))
                    .cloned()
                    .ok_or_else(|| Value::from_iter(seen.iter().map(told)))
            });
            let refused = refused.await.unwrap_or_else(|error| panic!("{error}: {integration:?}, {gang}"));

            tenant.set_quota(&[("plain", pods)], json!({})).await;
            let admitted = tenant.workload_after(refused.revision, &refused.object, "Admitted", "True").await;
            assert_eq!(counts(admitted.status("admission/podSetAssignments")), json!(expected));
            tenant.phase("it", "Running").await;
            let started = tenant.reached("it", |wrapper| wrapper["spec"]["suspend"] != true).await;
            assert!(started.revision > admitted.revision, "{integration:?}, {gang}");
        });
        futures::future::join_all(runs).await;
    }
}
