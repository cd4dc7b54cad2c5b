//! `kubectl appwrapper` on queued wrappers.

use oarlock_tests::{assert_mentions, manifest::*};

use super::Tenant;

#[tokio::test]
async fn the_plugin_gives_kueues_reason_and_suspends_through_the_workload() {
    for tenant in Tenant::in_each_setup(1).await {
        let user = tenant.member(&["cluster-admin"]).await;
        let first = tenant.submit(solo("first")).await;
        let running = tenant.ready_after(0, "first").await;
        let second = tenant.submit(solo("second")).await;
        let waiting = tenant.workload(&second, "QuotaReserved", "False").await;
        let reason = format!("Kueue has given it no quota yet: {}", waiting.message("QuotaReserved"));
        user.start("status second --watch").prints(&reason).await;
        assert_mentions(&user.run("list").await.success(), &["Kueue has given it no quota yet: "]);

        // Setting spec.suspend instead would only be undone.
        let editor = tenant.member(&["appwrapper-editor-role"]).await;
        assert_mentions(
            &editor.run("suspend first").await.stderr,
            &["cannot find the Workload", "forbidden"],
        );
        assert_mentions(&editor.run("list").await.success(), &["Kueue's reason is hidden"]);

        let name = first["metadata"]["name"].as_str().unwrap();
        assert_mentions(&user.run("suspend first").await.success(), &["suspended through Workload", name]);
        tenant.ready_after(0, "second").await;
        assert_mentions(&user.run("status first").await.success(), &["its Workload is inactive"]);
        user.run("resume first").await.success();
        tenant.exit("second", 0).await;
        tenant.ready_after(tenant.ended(&running).await.revision, "first").await;
    }
}
