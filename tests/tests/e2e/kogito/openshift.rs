//! Routes and ImageStreams, on stand-ins whose controllers the test plays.

use oarlock_tests::{Cluster, assert_has, assert_mentions};

use super::*;

#[tokio::test]
async fn routes_and_image_streams_are_used_from_when_they_are_served() {
    let team = Team::on(&Cluster::extended(&[Binary::Kogito], async |_| {}).await).await;
    let (_operator, _pods) = start_for(&team).await;
    let shop = team
        .create(&runtime("shop", json!({"image": "example.com/a/store:1", "insecureImageRegistry": true})))
        .await;
    team.says(&shop, "Deployed", DEPLOYED).await;
    let plane = &team.cluster.stack.plane;
    plane.stand_in_crd("route.openshift.io", "v1", "Route", "routes").await.unwrap();
    plane.stand_in_crd("image.openshift.io", "v1", "ImageStream", "imagestreams").await.unwrap();
    plane.restart_controller_manager().unwrap();

    let (route, stream) = (
        named("route.openshift.io/v1", "Route", "shop"),
        named("image.openshift.io/v1", "ImageStream", "store"),
    );
    assert_has(
        &team.found(&route).await["spec"],
        json!({"to": {"kind": "Service", "name": "shop"}, "port": {"targetPort": "http"}}),
    );
    team.says(&shop, "Failed", "True ImageNotFound").await;
    let second = team.create(&runtime("second", json!({"image": "example.com/a/store:2"}))).await;
    let tag = |name: &str| json!({"name": name, "from": {"name": format!("example.com/a/store:{name}")}, "referencePolicy": {"type": "Local"}});
    let shared = team.until(&stream, |it| it["spec"]["tags"][1].is_object()).await;
    assert_has(
        &shared["spec"],
        json!({"lookupPolicy": {"local": true}, "tags": [tag("1").with("/importPolicy/insecure", true), tag("2")]}),
    );

    let imported = json!({"tag": "1", "items": [{"dockerImageReference": "example.com/a/store@sha256:11", "image": "sha256:11"}]});
    team.patch_status(&stream, json!({"dockerImageRepository": "registry.local/store", "tags": [imported]}))
        .await;
    team.patch(&route, json!({"spec": {"host": "shop.example.com"}})).await;
    team.patch_status(&route, json!({"ingress": [{"conditions": [{"type": "Admitted", "status": "True"}]}]}))
        .await;
    let made = team
        .until(&pods_of("shop"), |it| {
            variable(container(it), "KOGITO_SERVICE_URL") == "http://shop.example.com"
        })
        .await;
    assert_eq!(container(&made)["image"], "registry.local/store@sha256:11");
    assert_mentions(
        made["metadata"]["annotations"]["image.openshift.io/triggers"].as_str().unwrap(),
        &["store:1", r#"@.name==\"shop\""#],
    );
    team.until(&shop, |it| {
        it["status"]["externalURI"] == "http://shop.example.com"
            && it["status"]["routeConditions"][0]["status"] == "True"
    })
    .await;

    // The same name and tag from another registry must not run the first one's image.
    let rival = team.create(&runtime("zed", json!({"image": "example.org/b/store:1"}))).await;
    assert_mentions(&team.says(&rival, "Failed", "True ImageNotFound").await, &["ImageStream"]);
    let tags = team.until(&stream, |it| it["spec"]["tags"][2].is_object()).await["spec"]["tags"].take();
    assert_eq!(tags[1]["from"]["name"], "example.org/b/store:1");
    let own = json!({"tag": tags[1]["name"], "items": [{"dockerImageReference": "example.org/b/store@sha256:22", "image": "sha256:22"}]});
    team.patch_status(&stream, json!({"tags": [imported, own]})).await;
    assert_eq!(container(&team.found(&pods_of("zed")).await)["image"], "registry.local/store@sha256:22");
    team.patch(&shop, json!({"spec": {"disableRoute": true}})).await;
    team.gone(&route).await;
    for user in [&rival, &shop] {
        team.delete(user).await;
    }
    team.until(&stream, |it| it["spec"]["tags"].as_array().unwrap().len() == 1).await;
    team.delete(&second).await;
    team.gone(&stream).await;
}
