//! Objects as Kogito's own operator leaves them on OpenShift.

use oarlock_api::kogito::GROUP;
use oarlock_tests::{Cluster, assert_has};

use super::*;

const ROUTE: &str = "route.openshift.io/v1";

fn imported(tag: &str) -> Value {
    json!({"tags": [{"tag": tag, "items": [{"dockerImageReference": format!("example.com/a/store@sha256:{tag}")}]}]})
}

#[tokio::test]
async fn what_users_added_stays_and_each_object_follows_the_spec_again() {
    let openshift = async |plane: &oarlock_testbed::ControlPlane| {
        plane.stand_in_crd("route.openshift.io", "v1", "Route", "routes").await.unwrap();
        plane.stand_in_crd("image.openshift.io", "v1", "ImageStream", "imagestreams").await.unwrap();
    };
    let team = Team::on(&Cluster::extended(&[Binary::Kogito], openshift).await).await;
    let image = |tag: &str| json!({"image": format!("example.com/a/store:{tag}")});
    let shop = team.create(&runtime("shop", image("1"))).await;
    let hidden = team.create(&runtime("hidden", image("1").with("/disableRoute", true))).await;
    let leave = async |object: Value, owner: &Value, is_controller: bool| {
        let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
        let reference = json!({"apiVersion": format!("{GROUP}/v1beta1"), "kind": RUNTIME.kind, "name": name, "uid": uid, "controller": is_controller});
        team.create(&object.with("/metadata/ownerReferences", json!([reference]))).await
    };
    let route = |name| {
        object(ROUTE, "Route", name, json!({"to": {"kind": "Service", "name": name}})).label("app", name)
    };
    let (secured, exposed) =
        (leave(route("shop"), &shop, true).await, leave(route("hidden"), &hidden, true).await);
    let edit = format!(
        r#"patch route shop -n {} --type=merge -p {{"spec":{{"tls":{{"key":"K"}}}}}}"#,
        team.namespace
    );
    oarlock_tests::kubectl(&team.cluster.stack.plane, &edit).await;
    let former = json!({"name": "shop", "image": "old", "env": [{"name": "STALE", "value": "1"}], "livenessProbe": {"tcpSocket": {"port": 8080}}});
    let labels = json!({"app": "shop"});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": [former]}}});
    let pods = leave(object("apps/v1", "Deployment", "shop", spec), &shop, true).await;
    let front = leave(
        object("v1", "Service", "shop", json!({"selector": labels, "ports": [{"name": "http", "port": 80}]})),
        &shop,
        true,
    )
    .await;
    let tags =
        json!({"tags": [{"name": "1", "from": {"kind": "DockerImage", "name": "example.com/a/store:1"}}]});
    let stream = leave(object("image.openshift.io/v1", "ImageStream", "store", tags), &shop, false).await;
    team.patch_status(&stream, imported("1")).await;

    let (_operator, _pods) = start_for(&team).await;
    let adopted = team.until(&pods, |it| container(it)["image"] == "example.com/a/store@sha256:1").await;
    assert_eq!(adopted["metadata"]["uid"], pods["metadata"]["uid"]);
    assert!(
        variable(container(&adopted), "STALE").is_null()
            && container(&adopted)["livenessProbe"]["tcpSocket"].is_null()
    );
    assert_eq!(team.found(&front).await["spec"]["clusterIP"], front["spec"]["clusterIP"]);
    assert_has(
        &team.found(&secured).await["spec"],
        json!({"tls": {"key": "K"}, "port": {"targetPort": "http"}}),
    );
    team.gone(&exposed).await;

    // A user of the stream that is slow to go holds up no other.
    team.patch(&hidden, json!({"metadata": {"finalizers": ["example.com/slow"]}})).await;
    team.delete(&hidden).await;
    team.patch(&shop, json!({"spec": image("2")})).await;
    team.until(&stream, |it| it["spec"]["tags"].to_string().contains("store:2")).await;
    team.patch_status(&stream, imported("2")).await;
    team.until(&pods, |it| container(it)["image"] == "example.com/a/store@sha256:2").await;
}
