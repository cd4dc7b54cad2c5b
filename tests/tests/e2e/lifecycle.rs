//! The phases, and what leads from each to the next.

use oarlock_tests::{Team, condition, manifest::*};

#[tokio::test]
async fn a_suspended_gang_keeps_its_quota_until_its_last_pod_is_gone() {
    let team = Team::shared().await;
    let gang = wrapper("gang", [service("gang"), pod("quick"), pod("slow").script("stop-after", "1s")]);
    team.run(&gang).await;

    team.suspend(&gang, true).await;
    let suspended = team.phase("gang", "Suspended").await;
    for type_ in ["QuotaReserved", "ResourcesDeployed", "PodsReady", "Unhealthy", "DeletingResources"] {
        assert_eq!(condition(&suspended.object, type_)["status"], "False", "{type_}");
    }
    assert_eq!(team.get(&service("gang")).await, None);
    assert_eq!(team.event("gang", "Suspending").await, "Suspended while Running");

    team.suspend(&gang, false).await;
    team.ready_after(suspended.revision, "gang").await;
    assert_eq!(
        team.wrappers.phases("gang"),
        ["Resuming", "Running", "Suspending", "Suspended", "Resuming", "Running"]
    );
    team.assert_quota_covered().await;
}
