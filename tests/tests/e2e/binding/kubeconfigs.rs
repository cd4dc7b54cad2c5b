//! The credentials that a managed cluster may have.

use oarlock_testbed::ControlPlane;
use oarlock_tests::{assert_mentions, inline_kubeconfig, kubectl};

use super::*;

#[tokio::test]
async fn a_client_certificate_connects_and_nothing_local_is_run_or_read() {
    let _turn = turn().await;
    let ((team, _operator), east) = tokio::join!(start(&[]), Managed::start());
    let (role, user) = (Managed::ACCOUNT, ControlPlane::CERTIFIED_USER);
    kubectl(&east.plane, &format!("create clusterrolebinding {user} --clusterrole={role} --user={user}"))
        .await;
    let certified = inline_kubeconfig(&east.plane, &east.plane.certificate_kubeconfig().unwrap()).await;
    team.says(&register(&team, "east", &certified).await, "Ready", READY).await;

    let from_file: Value = serde_json::from_slice(&std::fs::read(east.kubeconfig().await).unwrap()).unwrap();
    let (token, trace) = (east.plane.dir().join("token"), east.plane.dir().join("trace"));
    std::fs::write(&token, from_file["users"][0]["user"]["token"].as_str().unwrap()).unwrap();
    let as_user = |user: Value| {
        let server = &from_file["clusters"][0]["cluster"]["server"];
        (from_file.clone().with("/users/0/user", user))
            .with("/clusters/0/cluster", json!({"server": server, "insecure-skip-tls-verify": true}))
    };
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", ": >$0", trace]});
    for (name, kubeconfig, cause) in [
        ("authority", from_file.clone(), "has certificate-authority"),
        ("token", as_user(json!({"tokenFile": token})), "has tokenFile"),
        ("helper", as_user(json!({"exec": exec})), "has exec"),
    ] {
        let refused = register(&team, name, &kubeconfig.to_string()).await;
        assert_mentions(&team.says(&refused, "Ready", "False Unreachable").await, &[cause, "only inline"]);
    }
    assert!(!trace.exists());

    // A slip in its kubeconfig does not give a cluster up that is being deleted.
    let cluster = custom(CLUSTER, "east", json!({}));
    let store = async |text: &str| {
        team.patch(&secret("east", json!({})), json!({"stringData": {"kubeconfig": text}})).await
    };
    store("x: [").await;
    team.says(&cluster, "Ready", "False Unreachable").await;
    team.delete(&cluster).await;
    assert_mentions(&team.says(&cluster, "Ready", "False Unreachable").await, &["malformed"]);
    store(&certified).await;
    team.gone(&cluster).await;
    assert_eq!(east.get(&namespace("verrazzano-system")).await, None);
}
