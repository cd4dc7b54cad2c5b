//! Named scenarios, with watches that are never late.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use oarlock_controller_runtime::rbac::Rights;
use serde_json::json;

use super::{
    foreign::{GO, chained, self_signed},
    world::{Cluster, FAST, NAME, Replica, SECOND, settings},
};
use crate::{Lifetimes, Settings, add_rights, secret::Data};

const NEW_CA: &str = "made a new CA";
const ISSUED: &str = "issued a serving certificate";
const RESTORED: &str = "restored what the Secret lacked";
const RETIRED: &str = "retired the old CAs";
const OVERLAP: &str = "began the overlap";
const BUNDLE: &str = "bundle";
const NOTHING: [&str; 0] = [];

/// Shortly after any certificate that openssl makes for a test.
fn start() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() + 600).unwrap()
}

fn running(lifetimes: Lifetimes) -> (Cluster, [Replica; 1]) {
    let mut cluster = Cluster::new(start());
    let mut replicas = [Replica::new(settings(&[NAME], lifetimes), &cluster)];
    assert_eq!(cluster.settle(&mut replicas), [NEW_CA, BUNDLE, BUNDLE]);
    (cluster, replicas)
}

fn taking_over(data: &Data, settings: Settings) -> (Cluster, [Replica; 1]) {
    let mut cluster = Cluster::new(start());
    cluster.install(data);
    let replicas = [Replica::new(settings, &cluster)];
    (cluster, replicas)
}

/// Follows the first replica's deadlines to the next writes.
fn next_writes(cluster: &mut Cluster, replicas: &mut [Replica]) -> Vec<&'static str> {
    loop {
        cluster.now = replicas[0].wake_at.unwrap();
        replicas.iter().for_each(|replica| replica.reachable(cluster).unwrap());
        let writes = cluster.settle(replicas);
        if !writes.is_empty() {
            return writes;
        }
    }
}

#[test]
fn leaves_are_renewed_and_the_ca_rolls_in_three_steps() {
    let (mut cluster, mut replicas) = running(FAST);
    let began = cluster.now;
    let timeline: [(i128, &[&str], usize); 6] = [
        (5333, &[ISSUED], 1),
        (11333, &[ISSUED], 1),
        (15333, &[NEW_CA, BUNDLE, BUNDLE, OVERLAP], 2),
        (17333, &[ISSUED], 2),
        (19333, &[RETIRED, BUNDLE, BUNDLE], 1),
        (23333, &[ISSUED], 1),
    ];
    for (millis, writes, cas) in timeline {
        assert_eq!(next_writes(&mut cluster, &mut replicas), writes, "at {millis}");
        assert_eq!(
            (cluster.now.duration_since(began).as_millis(), cluster.truth.secret.cas.len()),
            (millis, cas)
        );
        assert!(cluster.in_step() && replicas[0].serves(&cluster.leaf()));
    }
}

#[test]
fn damage_heals_at_once_with_the_last_certificate_in_service() {
    const ROLL: &[&str] = &[NEW_CA, BUNDLE, BUNDLE, OVERLAP];
    type Case = (&'static str, fn(&mut Cluster), &'static [&'static str]);
    let cases: &[Case] = &[
        ("deleted", |it| it.set_secret(None), ROLL),
        ("emptied", |it| it.set_secret(Some(Data::new())), ROLL),
        ("ca.key", |it| it.set_key("ca.key", b"junk"), ROLL),
        ("ca.crt", |it| it.set_key("ca.crt", b"-----BEGIN CERTIFICATE-----\n\xff"), &[RESTORED]),
        ("tls.crt", |it| it.set_key("tls.crt", b""), &[RESTORED]),
        ("another's tls.key", |it| it.set_key("tls.key", &GO["tls.key"].0), &[RESTORED]),
        ("rotation.json", |it| it.set_key("rotation.json", b"{"), &[RESTORED]),
        ("a later version's field", |it| it.set_key("rotation.json", br#"{"new":1}"#), &[]),
        ("one bundle", |it| it.set_bundle(1, b"junk"), &[BUNDLE]),
        (
            "a stranger's pair",
            |it| ["tls.crt", "tls.key"].into_iter().for_each(|key| it.set_key(key, &GO[key].0)),
            &[RESTORED],
        ),
        (
            "everything",
            |it| {
                it.set_secret(None);
                it.set_bundles(b"");
            },
            &[BUNDLE, BUNDLE, NEW_CA, BUNDLE, BUNDLE, OVERLAP],
        ),
        (
            "everything, and the Secret cannot be written",
            |it| {
                it.set_secret(None);
                it.set_bundles(b"");
                it.secret_writable = false;
            },
            &[BUNDLE, BUNDLE],
        ),
    ];
    for (name, damage, writes) in cases {
        let (mut cluster, mut replicas) = running(Lifetimes::default());
        let leaf = cluster.leaf();
        damage(&mut cluster);
        assert_eq!(cluster.settle(&mut replicas), *writes, "{name}");
        assert!(replicas[0].serves(&leaf), "{name}");
        assert_eq!(replicas[0].reachable(&cluster), Ok(()), "{name}");
    }
}

#[test]
fn a_newcomer_that_finds_no_secret_keeps_the_published_ca_for_an_overlap() {
    let (mut cluster, [old]) = running(Lifetimes::default());
    cluster.set_secret(None);
    let (lost_at, mut new) = (cluster.now, [Replica::new(old.settings.clone(), &cluster)]);
    assert_eq!(cluster.settle(&mut new), [NEW_CA, BUNDLE, BUNDLE, OVERLAP]);
    assert_eq!((old.reachable(&cluster), new[0].reachable(&cluster)), (Ok(()), Ok(())));
    assert_eq!(next_writes(&mut cluster, &mut new), [RETIRED, BUNDLE, BUNDLE]);
    assert_eq!(cluster.now, lost_at + Lifetimes::default().overlap);
}

#[test]
fn a_rollover_waits_for_a_bundle_that_lags() {
    let (mut cluster, [mut replica]) = running(Lifetimes::default());
    let leaf = cluster.leaf();
    cluster.set_secret(None);
    for _ in 0..5 {
        // Its view of the second configuration stays behind, so its patches there are refused.
        cluster.set_bundle(1, &replica.view.configurations[1].as_ref().unwrap().entries[0].bundle);
        replica.view.secret = cluster.truth.secret.clone();
        replica.view.configurations[0] = cluster.truth.configurations[0].clone();
        replica.reconcile(&mut cluster);
        cluster.now += Lifetimes::default().overlap;
    }
    assert_eq!(cluster.writes, [NEW_CA, BUNDLE]);
    assert!(replica.serves(&leaf));
}

#[test]
fn replicas_with_different_names_agree_and_a_renewal_drops_the_unused() {
    let (mut cluster, [old]) = running(FAST);
    let mut both = [Replica::new(settings(&["new.ns.svc"], FAST), &cluster), old];
    assert_eq!(cluster.settle(&mut both), [ISSUED]);
    assert_eq!(cluster.leaf().dns_names(), ["new.ns.svc", NAME]);
    assert_eq!(next_writes(&mut cluster, &mut both), [ISSUED, ISSUED]);
    assert_eq!(next_writes(&mut cluster, &mut both[..1]), [ISSUED]);
    assert_eq!(cluster.leaf().dns_names(), ["new.ns.svc"]);
}

#[test]
fn a_start_after_everything_expired_issues_at_once() {
    let (mut cluster, mut replicas) = running(FAST);
    cluster.now += 100 * SECOND;
    assert_eq!(cluster.settle(&mut replicas), [NEW_CA, BUNDLE, BUNDLE, OVERLAP]);
    assert_eq!(replicas[0].reachable(&cluster), Ok(()));
}

#[test]
fn a_clock_that_is_behind_accepts_a_new_certificate() {
    let (mut cluster, [first]) = running(Lifetimes::default());
    let mut behind = [Replica { skew: SignedDuration::from_mins(-59), ..first }];
    assert_eq!(cluster.settle(&mut behind), NOTHING);
}

#[test]
fn the_go_operators_secret_stays_until_it_nears_expiry() {
    let (mut cluster, mut replicas) = taking_over(&GO, settings(&[NAME, "extra"], Lifetimes::default()));
    // What is left when Go overwrites a Secret of ours.
    cluster.set_key("rotation.json", b"{}");
    let (data, leaf) = (cluster.data.clone(), cluster.leaf());
    assert_eq!(cluster.settle(&mut replicas), NOTHING);

    cluster.set_bundle(0, &[&GO["ca.crt"].0[..], &GO["tls.crt"].0].concat());
    assert_eq!(cluster.settle(&mut replicas), [BUNDLE]);
    assert!(cluster.data == data && cluster.in_step());

    assert_eq!(next_writes(&mut cluster, &mut replicas), [NEW_CA, BUNDLE, BUNDLE, OVERLAP]);
    assert_eq!(leaf.certificate.not_after.duration_since(cluster.now).as_hours(), 30 * 24 + 1);
    assert!(replicas[0].serves(&leaf));
    assert_eq!(next_writes(&mut cluster, &mut replicas), [ISSUED]);
    assert_eq!(next_writes(&mut cluster, &mut replicas), [RETIRED, BUNDLE, BUNDLE]);
    assert!(cluster.leaf().covers("extra") && replicas[0].reachable(&cluster).is_ok());
}

#[test]
fn without_rotation_a_secret_is_reloaded_once_trusted_and_nothing_is_written() {
    let (first, second) = (chained(), self_signed());
    let (mut cluster, mut replicas) =
        taking_over(&first, Settings { rotate: false, ..settings(&[NAME], FAST) });
    let leaf = cluster.leaf();
    for data in [Some(first), None, Some(second.clone())] {
        cluster.set_secret(data);
        assert_eq!(cluster.settle(&mut replicas), NOTHING);
        assert!(replicas[0].serves(&leaf) && replicas[0].reachable(&cluster).is_ok());
    }
    cluster.set_bundles(&second["ca.crt"].0);
    assert_eq!(cluster.settle(&mut replicas), NOTHING);
    assert!(replicas[0].serves(&cluster.leaf()) && replicas[0].reachable(&cluster).is_ok());
}

#[test]
fn readiness_says_what_is_wrong() {
    type Case = (fn(&mut Cluster, &mut Replica), &'static str);
    let cases: &[Case] = &[
        (|_, replica| replica.served = None, "Secret ns/cert holds no certificate"),
        (|cluster, _| cluster.now += 8 * SECOND, "the certificate is valid only from"),
        (|_, replica| replica.settings.dns_names[0] = "b".into(), "the certificate is not for b"),
        (
            |cluster, _| cluster.truth.configurations[0] = None,
            "MutatingWebhookConfiguration m does not exist",
        ),
        (
            |cluster, _| cluster.set_bundle(1, &GO["ca.crt"].0),
            "the caBundle of hook in ValidatingWebhookConfiguration v does not trust",
        ),
    ];
    for (change, expected) in cases {
        let (mut cluster, [mut replica]) = running(FAST);
        change(&mut cluster, &mut replica);
        let why = replica.reachable(&cluster).unwrap_err();
        assert!(why.starts_with(expected), "{why}");
    }
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let cases = [
        ([20, 8, 2], true),
        ([6, 4, 1], true),
        ([20, 8, 0], false),
        ([20, 7, 2], false),
        ([11, 8, 2], false),
        ([4, 8, 2], false),
        ([u64::MAX, 8, 2], false),
        ([u64::MAX; 3], false),
    ];
    for (seconds, works) in cases {
        let [ca, leaf, overlap] = seconds.map(Duration::from_secs);
        assert_eq!(Lifetimes { ca, leaf, overlap }.check().is_ok(), works, "{seconds:?}");
    }
    for (names, works) in
        [(&[NAME][..], true), (&[], false), (&[NAME, "a b"], false), (&["127.0.0.1"], false)]
    {
        assert_eq!(settings(names, Lifetimes::default()).check().is_ok(), works, "{names:?}");
    }
}

#[test]
fn a_patch_holds_the_bundle_and_the_precondition_alone() {
    let patch = Cluster::new(start()).truth.configurations[0].as_ref().unwrap().patch(b"ca");
    let webhooks = json!([{"name": "hook", "clientConfig": {"caBundle": "Y2E="}}]);
    assert_eq!(patch, json!({"metadata": {"resourceVersion": "1"}, "webhooks": webhooks}));
}

#[test]
fn every_right_but_create_is_limited_to_names() {
    let mut rights = Rights::default();
    add_rights(&mut rights, "cert", &["m"], &[]);
    for rule in rights.cluster.iter().chain(&rights.own_namespace) {
        assert!(rule.verbs == ["create"] || rule.resource_names.as_ref().is_some_and(|it| !it.is_empty()));
    }
}
