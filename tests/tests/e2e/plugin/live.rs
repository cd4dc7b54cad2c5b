//! The commands that talk to a cluster.

use oarlock_tests::{Finished, Plugin, Team, assert_mentions, manifest::*};
use oarlock_xtask::{Binary, cargo};
use serde_json::{Value, json};

#[tokio::test]
async fn status_and_list_show_the_tree_the_wait_the_deadline_and_past_attempts() {
    let team = Team::shared().await;
    let user = team.member(&["appwrapper-viewer-role", "view"]).await;
    assert_mentions(&user.run("list").await.stderr, &["No AppWrappers found in namespace team-"]);
    let (listing, held) = (user.start("list --watch"), pod("late").script("hold", "pending"));
    let wrapper = wrapper("it", [service("it"), job("work", 2, pod_template()), held]).impatient(1);
    team.create(&wrapper).await;
    let following = user.start("status aw/it --watch");
    following.prints("2/2 pods").await;
    team.phase("it", "Running").await;
    let status = user.run("status it").await.success();
    let tree: Vec<_> = status.lines().take(6).map(|line| line.split('/').next().unwrap()).collect();
    assert_eq!(tree, ["AppWrapper", "├─ Service", "├─ Job", "│  ├─ Pod", "│  └─ Pod", "└─ Pod"], "{status}");
    assert_mentions(
        &status,
        &["not all its pods are running: late is Pending", "all its pods must be running"],
    );

    let failure = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "\u{1b}[2Jgone"}});
    let container = json!({"name": "main", "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": failure});
    team.patch_status(&pod("late"), json!({"phase": "Failed", "containerStatuses": [container]})).await;
    following.prints("2 (retries: 1, disruptions: 0)").await;
    team.running_pod("it").await;
    let status = user.run("status it").await.success();
    assert_mentions(&status, &["FoundFailedPods: pod late failed", "code 137 (OOMKilled): \\u{1b}[2Jgone"]);
    assert!(!status.contains('\x1b'));

    let report: Value = serde_json::from_str(&user.run("status it -o json").await.success()).unwrap();
    assert_eq!(report["attempts"][0]["pod"]["exitCode"], 137);
    let list: Value = serde_saphyr::from_str(&user.run("list -o yaml").await.success()).unwrap();
    assert_eq!((&list["items"][0]["name"], &list["items"][0]["retries"]), (&json!("it"), &json!(1)));
    assert_mentions(&user.run("list -A").await.stderr, &["error: cannot list AppWrappers", "forbidden"]);
    let admin = Plugin::new(team.cluster.stack.plane.kubeconfig());
    assert_mentions(
        &admin.run("list -A").await.success(),
        &["NAMESPACE ", &format!("\n{} ", team.namespace)],
    );
    admin.run(&format!("status it -n {} --context testbed", team.namespace)).await.success();
    assert_mentions(
        &admin.run("status it").await.stderr,
        &["error: AppWrapper it not found in namespace default"],
    );
    assert_mentions(&admin.run("list --context other").await.stderr, &["error: ", "other"]);

    assert_mentions(
        &admin.run(&format!("logs it -n {} -c mian", team.namespace)).await.stderr,
        &["no pod has a container"],
    );
    team.delete(&wrapper).await;
    listing.prints("Deleted").await;
    let (code, printed) = following.end().await;
    assert!(code == 0 && printed.contains("AppWrapper/it   Deleted"), "{printed}");
}

#[tokio::test]
async fn wait_tells_each_outcome_by_its_exit_code() {
    let team = Team::shared().await;
    // The least of the shipped roles, with no right to pods.
    let user = team.member(&["appwrapper-user-role"]).await;
    for (name, expected) in [("succeeds", 0), ("fails", 3), ("goes", 4)] {
        let wrapper = solo(name).impatient(0).setting("ttlAfterFinishedDuration", "0s");
        team.create(&wrapper).await;
        user.run(&format!("wait {name} --for ready")).await.success();
        assert_eq!(user.run(&format!("wait {name} --timeout 10ms")).await.code, 5);
        assert_mentions(
            &user.run(&format!("status {name}")).await.stderr,
            &["warning: cannot list its pods"],
        );
        let waiting = user.start(&format!("wait appwrapper/{name}"));
        waiting.prints(&format!("{name} Running 1/1")).await;
        match name {
            "goes" => team.delete(&wrapper).await,
            _ => team.exit(name, expected).await,
        }
        let (code, printed) = waiting.end().await;
        assert_eq!(code, expected, "{printed}");
        assert_eq!(printed.contains("exited with code 3"), name == "fails", "{printed}");
    }
    assert_eq!([user.run("wait absent").await.code, user.run("wait a,b").await.code], [1, 2]);
}

#[tokio::test]
async fn without_kueue_suspend_and_resume_set_the_spec() {
    let team = Team::shared().await;
    let (user, running) = (team.member(&["appwrapper-editor-role"]).await, team.run(&solo("it")).await);
    assert_eq!(user.run("suspend it").await.success(), "appwrapper/it suspended\n");
    let suspended = team.turned(running.revision, "it", "QuotaReserved", "False").await;
    assert_mentions(&user.run("list").await.success(), &["Suspended", "spec.suspend is true"]);
    user.run("resume it").await.success();
    team.ready_after(suspended.revision, "it").await;
    team.exit("it", 0).await;
    team.phase("it", "Succeeded").await;
    assert_mentions(&user.run("resume it").await.stderr, &["has finished"]);
}

#[tokio::test]
async fn kubectl_completes_commands_flags_and_names() {
    let team = Team::shared().await;
    let user = Plugin::new(team.cluster.stack.plane.kubeconfig());
    team.create(&solo("train").with("/spec/suspend", true)).await;
    for (typed, expected) in [
        ("s", "status\nsuspend\n:4\n"),
        ("logs --f", "--follow\n:4\n"),
        ("list -o ", "json\nyaml\n:4\n"),
        ("wait --for=r", "ready\n:4\n"),
        ("list --context ", "testbed\n:4\n"),
        ("list -n kube-s", "kube-system\n:4\n"),
        (&format!("wait -n {} ", team.namespace), "train\n:4\n"),
        ("check -f ", ":0\n"),
    ] {
        let words: Vec<_> = ["__complete", "appwrapper"].into_iter().chain(typed.split(' ')).collect();
        assert_eq!(Finished::of(user.kubectl(&words), "").await.success(), expected, "{typed}");
    }
}

#[tokio::test]
async fn no_error_quotes_credentials_and_a_silent_server_cannot_outlast_the_timeout() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = |user: Value| {
        let cluster = json!({"server": format!("http://{}", silent.local_addr().unwrap())});
        let context = json!({"name": "c", "context": {"cluster": "c", "user": "u"}});
        json!({"clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": user}], "contexts": [context], "current-context": "c"})
    };
    let helper = |script: &str| json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script]}});
    let user = Plugin::new("config");
    for (config, cause) in [
        (kubeconfig(helper("echo SECRET; echo log in again >&2; exit 1")).to_string(), "log in again"),
        (kubeconfig(helper("echo '{\"status\": [SECRET'")).to_string(), "output is malformed"),
        ("users: [{user: {token: SECRET}".to_owned(), "kubeconfig is malformed"),
    ] {
        user.save("config", config);
        let mut controller =
            std::process::Command::new(cargo::binaries().unwrap().join(Binary::AppWrapper.name()));
        controller.current_dir(user.kubectl(&[]).get_current_dir().unwrap()).arg("--kubeconfig=config");
        for Finished { code, stderr, .. } in [user.run("list").await, Finished::of(controller, "").await] {
            assert!(code == 1 && stderr.contains(cause) && !stderr.contains("SECRET"), "{stderr}");
        }
    }
    user.save("config", kubeconfig(json!({})).to_string());
    assert_eq!(user.run("wait it --timeout 1s").await.code, 5);
}
