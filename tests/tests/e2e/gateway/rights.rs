//! Who gets which rights.

use oarlock_api::gateway::{Scope, controller_rules};
use oarlock_testbed::{Fault, FaultProxy, Rule, eventually};
use oarlock_tests::{assert_mentions, kubectl};

use super::*;

async fn reads_secrets(team: &Team, namespace: &str, expected: bool) {
    let account = format!("--as=system:serviceaccount:{}:controlplane-kong", team.namespace);
    let may = || async {
        team.cluster
            .stack
            .plane
            .kubectl(["auth", "can-i", "list", "secrets", "-n", namespace, &account])
            .await
            .unwrap()
            .status
            .success()
            == expected
    };
    eventually(&format!("the right to read in {namespace} to be {expected}"), may).await.unwrap();
}

#[tokio::test]
async fn a_namespace_is_watched_only_while_it_grants_that() {
    let (team, first, second) = (shared().await, shared().await, shared().await);
    second.create(&grant(&team.namespace)).await;
    first.create(&grant("someone-else")).await;
    let watching = json!({"type": "list", "list": [first.namespace, second.namespace]});
    let plane = team
        .create(&without_webhook(control_plane("kong", "")).with("/spec/watchNamespaces", watching.clone()))
        .await;
    assert_mentions(
        &team.says(&plane, "WatchNamespaceGrantValid", "False WatchNamespaceGrantInvalid").await,
        &[&first.namespace],
    );
    for (namespace, expected) in
        [(&*second.namespace, true), (&team.namespace, true), (&first.namespace, false), ("default", false)]
    {
        reads_secrets(&team, namespace, expected).await;
    }

    first.patch(&grant(""), json!({"spec": grant(&team.namespace)["spec"]})).await;
    team.says(&plane, "WatchNamespaceGrantValid", "True WatchNamespaceGrantValid").await;
    reads_secrets(&team, &first.namespace, true).await;
    second.delete(&grant("")).await;
    reads_secrets(&team, &second.namespace, false).await;
    let watched = |it: &Value| {
        variable(container(it), "CONTROLLER_WATCH_NAMESPACE").as_str().unwrap().split(',').count()
    };
    team.until(&pods_of("controlplane-kong"), |it| watched(it) == 2).await;

    team.patch(&plane, json!({"spec": {"watchNamespaces": {"type": "all", "list": null}}})).await;
    team.says(&plane, "WatchNamespaceGrantValid", "True WatchNamespaceGrantValid").await;
    reads_secrets(&team, "default", true).await;
    assert_eq!(made_for(&team, (RBAC, "Role")).await, Vec::<Value>::new());
    team.patch(&plane, json!({"spec": {"watchNamespaces": watching}})).await;
    reads_secrets(&team, "default", false).await;
    reads_secrets(&team, &first.namespace, true).await;
    team.delete(&plane).await;
    team.gone(&plane).await;
    assert_eq!(
        made_for(&team, (RBAC, "Role")).await.len() + made_for(&team, (RBAC, "RoleBinding")).await.len(),
        0
    );
}

#[tokio::test]
async fn an_author_needs_every_right_that_the_pods_would_get() {
    let team = shared().await;
    let role = async |name: &str, rules: Value| {
        let name = format!("{}-{name}", team.namespace);
        team.at("").create(&named(RBAC, "ClusterRole", &name).with("/rules", rules)).await;
        name
    };
    let author =
        role("author", json!([{"apiGroups": [GROUP], "resources": ["controlplanes"], "verbs": ["*"]}])).await;
    let namespaced = role("namespaced", json!(controller_rules(Scope::Namespaced))).await;
    let cluster_wide = role("cluster", json!(controller_rules(Scope::Cluster))).await;
    let modest = without_webhook(control_plane("kong", ""));
    assert_mentions(
        &team.user_with(&["edit"]).await.refusal(&modest).await,
        &["cannot create resource \"controlplanes\""],
    );
    assert_mentions(
        &team.user_with(&["edit", &author]).await.refusal(&modest).await,
        &["may not", "services/status"],
    );
    let user = team.user_with(&["edit", &author, &namespaced]).await;
    assert_mentions(&user.refusal(&modest).await, &["namespaces across the cluster"]);

    let bind = format!(
        "create clusterrolebinding {cluster_wide} --clusterrole={cluster_wide} --group=system:serviceaccounts:{}",
        team.namespace
    );
    kubectl(&team.cluster.stack.plane, &bind).await;
    eventually("the role to take effect", || user.try_create(&modest)).await.unwrap();
    assert_mentions(
        &user.refusal(&control_plane("hooked", "")).await,
        &["validatingwebhookconfigurations", "\"off\""],
    );
    for watching in [json!({"type": "all"}), json!({"type": "list", "list": ["kube-system"]})] {
        let refusal =
            user.try_patch(&modest, json!({"spec": {"watchNamespaces": watching}})).await.unwrap_err();
        assert_mentions(&refusal.to_string(), &["may not get secrets"]);
    }

    // Nor may anyone put an image of their own into one that an admin made.
    let admins = team
        .create(&modest.clone().with("/metadata/name", "admins").with("/spec/watchNamespaces/type", "all"))
        .await;
    let image = plane_spec(json!({"name": "controller", "image": "example.com/mine:3.4.8"}));
    assert_mentions(
        &user.try_patch(&admins, json!({"spec": image})).await.unwrap_err().to_string(),
        &["may not get secrets"],
    );
    user.patch(&admins, json!({"metadata": {"labels": {"a": "b"}}})).await;
}

#[tokio::test]
async fn with_no_review_nothing_is_admitted_but_a_deletion_still_ends() {
    let (team, _operator) = own(&[]).await;
    let (stack, plane) = (&team.cluster.stack, team.create(&control_plane("kong", "")).await);
    let proxy = FaultProxy::start(&stack.plane).await.unwrap();
    proxy.add(Rule::new(Fault::Status(500), |_, path, _| path.ends_with("/subjectaccessreviews")));
    let kubeconfig = proxy.kubeconfig_for(stack.kubeconfig(Binary::Webhook).await.unwrap()).unwrap();
    let webhook = stack.spawn(Binary::Webhook, &kubeconfig, &[]).unwrap().ready().await.unwrap();
    stack
        .plane
        .route_service(oarlock_xtask::NAMESPACE, "appwrapper-webhook-service", webhook.admission_port)
        .await
        .unwrap();
    let trial =
        || async { team.kubectl(&["create", "--dry-run=server"], &control_plane("next", "")).await.stderr };
    eventually("the review to fail", || async { trial().await.contains("cannot be checked") }).await.unwrap();

    drop(webhook);
    assert_mentions(&trial().await, &["failed calling webhook"]);
    team.delete(&plane).await;
    team.gone(&plane).await;
}
