//! The webhook's certificate, as the API server and `openssl` see it through rotation, loss and restarts.

mod site;

use std::time::{Duration, Instant};

use futures::future::join_all;
use oarlock_testbed::{Fault, FaultProxy, Rule, Signal, eventually};
use oarlock_tests::assert_mentions;
use oarlock_xtask::stack::Replica;
use serde_json::{Value, json};

use self::site::*;

#[tokio::test]
async fn two_replicas_renew_the_leaf_and_roll_the_ca_with_no_failed_call() {
    let site = Site::new(&format!("caLifetime: 22s, certificateLifetime: 12s, overlap: {OVERLAP}s")).await;
    let replicas = site.start(2).await;
    site.route().await;
    let first = site.stored.first(SECRET, |secret| !cas_in(&secret.object).is_empty()).await;
    let old = cas_in(&first.object).remove(0);
    site.under_traffic(&replicas, async {
        let renewed = site.stored.first(SECRET, |it| it.revision > first.revision).await;
        assert_ne!(leaf_in(&renewed.object), leaf_in(&first.object));
        assert_eq!(cas_in(&renewed.object), cas_in(&first.object));
        site.assert_rolled_over(&old, renewed.revision).await;
        for replica in &replicas {
            let leaves =
                || site.seen.borrow().iter().filter(|(port, _)| *port == replica.admission_port).count();
            eventually("three leaves from one process", || async { leaves() >= 3 }).await.unwrap();
        }
    })
    .await;
}

/// Three replicas race for the Secret, and are not ready until both configurations trust the winner's leaf.
async fn start_at_once(site: &Site, proxy: &FaultProxy) -> Vec<Replica> {
    let [secret, mutating, validating] = ["/secrets", "/mutating", "/validating"].map(|part| {
        let delay = Fault::Delay(Duration::from_secs(3600));
        proxy.add(Rule::new(delay, move |method, path, _| method != "GET" && path.contains(part)))
    });
    let replicas = join_all([(); 3].map(|()| site.spawn(Some(proxy), DRAIN))).await;
    eventually("three writes of the Secret", || async { proxy.hits(secret) >= 3 }).await.unwrap();
    for (rule, reason) in [
        (secret, "holds no certificate"),
        (mutating, "appwrapper-mutating-webhook-configuration does not trust"),
        (validating, "appwrapper-validating-webhook-configuration does not trust"),
    ] {
        join_all(replicas.iter().map(|replica| unready_because(replica, reason))).await;
        proxy.remove(rule);
    }
    let replicas = join_all(replicas.into_iter().map(|replica| site.enlist(replica))).await;
    let winner = site.stored.first(SECRET, |_| true).await.object;
    assert_eq!(site.secret().await["metadata"]["resourceVersion"], winner["metadata"]["resourceVersion"]);
    let cas = site.bundle().await;
    assert_eq!((cas.len(), &cas), (1, &cas_in(&winner)));
    for certificate in [&cas[0], &leaf_in(&winner)] {
        let text = site.openssl(&format!("x509 -noout -text -in {}", site.file(certificate))).await;
        assert_mentions(&text.unwrap(), &["P-256"]);
    }
    for replica in &replicas {
        assert_eq!(site.handshake(replica, HOST, &cas).await, Ok(leaf_in(&winner)));
        site.assert_exports_expiry(replica, "serving", &leaf_in(&winner)).await;
        site.assert_exports_expiry(replica, "ca", &cas[0]).await;
    }
    replicas
}

#[tokio::test]
async fn replicas_that_start_at_once_agree_then_heal_any_damage_and_follow_a_new_name() {
    let site = Site::new("").await;
    let proxy = FaultProxy::start(&site.stack.plane).await.unwrap();
    let replicas = start_at_once(&site, &proxy).await;
    site.route().await;
    let original = site.secret().await;
    let (leaf, ca) = (leaf_in(&original), cas_in(&original).remove(0));
    let healed = async |what: &str, since: Instant| {
        let whole = || async {
            let (secret, bundle) = (site.secret().await, site.bundle().await);
            let (data, junk) = (&secret["data"], encode("junk"));
            let has_signer = data["ca.key"].is_string() && data["ca.key"] != junk;
            let has_leaf = leaf_in(&secret) == leaf && data["tls.key"] == original["data"]["tls.key"];
            let has_rest = data["rotation.json"] != junk && bundle.contains(&ca) && bundle == cas_in(&secret);
            has_signer && has_leaf && has_rest
        };
        eventually(what, whole).await.unwrap();
        println!("{what}: healed in {:?}", since.elapsed());
    };

    site.under_traffic(&replicas, async {
        let keys = ["tls.crt", "tls.key", "ca.crt", "rotation.json", "ca.key"];
        let corrupted = keys.map(|key| (key, json!({key: encode("junk")})));
        for (what, data) in corrupted.into_iter().chain([("an emptied Secret", Value::Null)]) {
            let since = Instant::now();
            site.store(data).await;
            healed(what, since).await;
        }
        let since = Instant::now();
        site.delete_secret().await;
        healed("a deleted Secret", since).await;
    })
    .await;
    assert!(site.seen.borrow().iter().all(|(_, served)| *served == leaf));
    for (_, history) in &site.configurations {
        assert!(history.matching(|it| !trusted(&it.object).contains(&ca)).is_empty());
    }

    // Calls fail for as long as a bundle is empty, so these have no traffic.
    let since = Instant::now();
    site.inject("").await;
    healed("wiped bundles", since).await;
    let blind = proxy.add(Rule::new(Fault::HoldEvents, |_, _, _| true));
    site.delete_secret().await;
    site.inject("").await;
    let since = Instant::now();
    proxy.remove(blind);
    healed("Secret and bundles lost together", since).await;
    site.route().await;

    site.configure("webhookServiceName: renamed").await;
    let renamed = site.spawn(None, DRAIN).await.ready().await.unwrap();
    let reissued = leaf_in(&site.secret().await);
    assert_ne!(reissued, leaf);
    for replica in replicas.iter().chain([&renamed]) {
        for host in [HOST, "renamed.appwrapper-system.svc"] {
            site.serves(replica, host, &reissued).await;
        }
    }
}

#[tokio::test]
async fn neither_a_lost_secret_nor_a_rolling_restart_fails_an_admission() {
    let site = Site::new(&format!("overlap: {OVERLAP}s")).await;
    let old = site.start(2).await;
    site.route().await;
    let ca = site.bundle().await.remove(0);
    site.under_traffic(&old, async { site.assert_rolled_over(&ca, site.delete_secret().await).await }).await;

    let mut new = Vec::new();
    site.under_traffic(&[], async {
        let mut stopping = Vec::new();
        for replica in &old {
            new.push(site.enlist(site.spawn(None, 3600).await).await);
            stopping.push(Instant::now());
            replica.process.signal(Signal::Term).unwrap();
            // As in a cluster, the Service hears of it only afterwards, and open connections stay.
            unready_because(replica, "stopping").await;
            site.service.remove(replica.admission_port);
        }
        for (replica, signalled) in old.iter().zip(stopping) {
            assert!(replica.process.wait().await.unwrap().success());
            assert!(signalled.elapsed().as_secs() >= DRAIN);
        }
    })
    .await;

    // Replicas that drain go on taking new connections, though no other is left.
    for replica in &new {
        replica.process.signal(Signal::Term).unwrap();
        unready_because(replica, "stopping").await;
    }
    site.under_traffic(&new, async {}).await;
}

#[tokio::test]
async fn a_secret_of_the_go_operator_is_served_as_it_is_and_replaced_with_no_gap_when_due() {
    let site = Site::new(&format!("overlap: {OVERLAP}s")).await;
    let go = site.rsa_ca("appwrapper-ca").await;
    let mut data = site.rsa_leaf(&go, 3650).await;
    data["ca.key"] = encode(&go[1]);
    site.replace_secret("Opaque", data).await;
    site.inject(&go[0]).await;
    let left = site.secret().await;

    let replicas = site.start(2).await;
    site.route().await;
    site.under_traffic(&replicas, async {
        let expiring = site.rsa_leaf(&go, 10).await;
        assert_eq!(site.secret().await, left);
        assert!(site.seen.borrow().iter().all(|(_, served)| *served == leaf_in(&left)));
        site.assert_rolled_over(&go[0], site.store(expiring).await).await;
    })
    .await;
}

#[tokio::test]
async fn with_rotation_off_a_secret_of_cert_manager_is_served_and_reloaded_and_nothing_is_written() {
    let site = Site::new("rotate: false").await;
    let proxy = FaultProxy::start(&site.stack.plane).await.unwrap();
    let replica = site.spawn(Some(&proxy), DRAIN).await;
    unready_because(&replica, "holds no certificate").await;
    let (issuer, next_issuer) = (site.rsa_ca("issuer").await, site.rsa_ca("next-issuer").await);
    site.replace_secret("kubernetes.io/tls", site.rsa_leaf(&issuer, 90).await).await;
    unready_because(&replica, "does not trust").await;
    site.inject(&format!("{}{}", issuer[0], next_issuer[0])).await;
    let replicas = [site.enlist(replica).await];
    site.route().await;

    site.under_traffic(&replicas, async {
        for (ca, days) in [(&issuer, 91), (&next_issuer, 92)] {
            site.store(site.rsa_leaf(ca, days).await).await;
            let leaf = leaf_in(&site.secret().await);
            site.serves(&replicas[0], HOST, &leaf).await;
            site.assert_exports_expiry(&replicas[0], "serving", &leaf).await;
        }
        site.delete_secret().await;
    })
    .await;
    let mut writes = proxy.requests();
    writes.retain(|call| call.method != "GET" && !call.path.ends_with("/subjectaccessreviews"));
    assert_eq!(writes, []);
}
