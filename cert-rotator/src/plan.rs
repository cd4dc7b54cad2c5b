//! Decides what to write next. No I/O and no randomness.
//!
//! Two rules make stale views and lost state harmless. A bundle is a copy of `ca.crt`, so replicas
//! with different clocks agree on it. And a CA that the Secret does not know is first added to the
//! Secret, a write that a stale replica loses, so it leaves a bundle only by being retired.

use std::sync::Arc;

use jiff::Timestamp;
use rcgen::KeyPair;

use crate::{
    Lifetimes, Settings,
    certificate::{Certificate, Leaf, encode},
    configuration::Configuration,
    issue::BACKDATE,
    secret::Rotation,
    serving::{Served, View},
};

/// The writes to make now. Each causes an event, and with it the next plan.
#[derive(Default)]
pub(crate) struct Plan {
    pub secret: Option<Draft>,
    /// The configurations that get `bundle`, by their place in the view.
    pub publish_to: Vec<usize>,
    pub bundle: Vec<u8>,
    /// When to look again if no event comes first.
    pub wake_at: Option<Timestamp>,
}

/// The next content of the Secret, short of the keys that have to be made for it.
pub(crate) struct Draft {
    /// For the log.
    pub reason: &'static str,
    /// The CA that signs; `None` asks for a new one, which joins `cas`.
    pub signer: Option<Signer>,
    pub cas: Vec<Certificate>,
    pub leaf: NextLeaf,
    pub rotation: Rotation,
}

#[derive(Clone)]
pub(crate) struct Signer {
    pub certificate: Certificate,
    pub key: Arc<KeyPair>,
}

pub(crate) enum NextLeaf {
    Keep(Arc<Leaf>),
    Issue(Vec<String>),
}

/// `served` is what [`choose`](crate::serving::choose) gave for this view.
pub(crate) fn plan(settings: &Settings, view: &View, served: Option<&Served>, now: Timestamp) -> Plan {
    let mut clock = Clock { now, wake_at: None };
    // The choice of what to serve can change at these times without any event.
    for leaf in view.secret.leaf.iter().chain(served.map(|served| &served.leaf)) {
        clock.reached(leaf.certificate.not_before);
        clock.reached(leaf.certificate.not_after);
    }
    if !settings.rotate {
        return Plan { wake_at: clock.wake_at, ..Plan::default() };
    }
    let secret =
        if left_to_go(settings, view, &mut clock) { None } else { draft(settings, view, served, &mut clock) };
    let bundle = secret.as_ref().map_or_else(|| view.secret.bundle.clone(), |draft| encode(&draft.cas));
    let needs_bundle = |found: &Configuration| match secret {
        None => !found.holds(&bundle),
        // Calls are failing, and their repair must not depend on the Secret being writable.
        Some(_) => served.is_some_and(|it| it.ca.is_some() && found.distrusting(&it.leaf, now).is_some()),
    };
    let publish_to = (view.configurations.iter().enumerate())
        .filter_map(|(place, found)| found.as_deref().is_some_and(needs_bundle).then_some(place))
        .collect();
    Plan { secret, publish_to, bundle, wake_at: clock.wake_at }
}

/// Remembers the earliest time that was asked about in vain, so that no deadline can be forgotten.
struct Clock {
    now: Timestamp,
    wake_at: Option<Timestamp>,
}

impl Clock {
    fn reached(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
        }
        time <= self.now
    }
}

/// A leaf that is valid now.
struct Usable<'a> {
    leaf: &'a Arc<Leaf>,
    ca: Certificate,
    /// Its own expiry or its CA's.
    expiry: Timestamp,
}

impl<'a> Usable<'a> {
    fn new(leaf: &'a Arc<Leaf>, cas: &[Certificate], now: Timestamp) -> Option<Self> {
        let ca = leaf.anchor(cas, now)?.clone();
        Some(Self { leaf, expiry: leaf.certificate.not_after.min(ca.not_after), ca })
    }

    fn renew_at(&self, lifetimes: &Lifetimes) -> Timestamp {
        self.expiry - lifetimes.margin()
    }

    /// When a new CA must be published if the next leaf is to come from it.
    fn roll_at(&self, lifetimes: &Lifetimes) -> Timestamp {
        self.renew_at(lifetimes) - lifetimes.overlap
    }
}

/// Go's rotator may still be running, and would undo any change to a Secret of its own.
fn left_to_go(settings: &Settings, view: &View, clock: &mut Clock) -> bool {
    let stored = &view.secret;
    let leaf = stored.leaf.as_ref().filter(|leaf| stored.written_by_go && leaf.covers(settings.dialled()));
    leaf.and_then(|leaf| Usable::new(leaf, &stored.cas, clock.now))
        .is_some_and(|usable| !clock.reached(usable.roll_at(&settings.lifetimes)))
}

/// What the Secret should hold, if that is not what it holds.
fn draft(settings: &Settings, view: &View, served: Option<&Served>, clock: &mut Clock) -> Option<Draft> {
    let (stored, lifetimes, now) = (&*view.secret, &settings.lifetimes, clock.now);
    let mut rotation = stored.rotation.clone().unwrap_or_default();
    let mut cas = known_cas(view, served, &rotation);
    let in_secret = stored.leaf.as_ref().and_then(|leaf| Usable::new(leaf, &cas, now));
    let intact = in_secret.is_some() && stored.rotation.is_some() && stored.bundle == encode(&cas);
    let current = in_secret.or_else(|| Usable::new(&served?.leaf, &cas, now));
    let signer = signer(view, &cas, current.as_ref(), lifetimes, clock);

    // The overlap counts only from when every bundle has the CAs, and anew after any repair.
    let unchanged = intact && signer.is_some();
    let published = unchanged && view.present().all(|found| found.holds(&stored.bundle));
    rotation.since = rotation.since.filter(|&since| unchanged && since <= now + BACKDATE);
    let waited = published && rotation.since.is_some_and(|since| clock.reached(since + lifetimes.overlap));
    let switched = signer.as_ref().zip(current.as_ref()).is_some_and(|(it, leaf)| it.certificate == leaf.ca);

    let leaf = next_leaf(settings, current.as_ref(), switched, waited, clock);
    let issuing = matches!(leaf, NextLeaf::Issue(_));
    if issuing && !switched {
        rotation.since = None;
    }
    let retiring = switched && waited && cas.len() > 1;
    if retiring {
        let old = cas.extract_if(.., |ca| signer.as_ref().is_some_and(|it| it.certificate != *ca));
        rotation = Rotation { since: None, retired: old.map(|ca| ca.fingerprint()).collect() };
    }
    if published && cas.len() > 1 {
        rotation.since.get_or_insert(now);
    }

    let reasons = [
        (signer.is_none(), "made a new CA"),
        (issuing, "issued a serving certificate"),
        (!intact, "restored what the Secret lacked"),
        (retiring, "retired the old CAs"),
        (stored.rotation.as_ref() != Some(&rotation), "began the overlap"),
    ];
    let (_, reason) = reasons.into_iter().find(|(applies, _)| *applies)?;
    Some(Draft { reason, signer, cas, leaf, rotation })
}

/// Every CA that some replica's leaf may depend on, those of the Secret first.
fn known_cas(view: &View, served: Option<&Served>, rotation: &Rotation) -> Vec<Certificate> {
    let published = view.published().filter(|ca| !rotation.retired.contains(&ca.fingerprint()));
    let mut cas = Vec::new();
    for ca in view.secret.cas.iter().chain(published).chain(served.and_then(|it| it.ca.as_ref())) {
        if !cas.contains(ca) {
            cas.push(ca.clone());
        }
    }
    cas
}

/// The CA of `ca.key`, unless the next leaf would outlive it and the time has come to replace it.
fn signer(
    view: &View,
    cas: &[Certificate],
    current: Option<&Usable<'_>>,
    lifetimes: &Lifetimes,
    clock: &mut Clock,
) -> Option<Signer> {
    let (key, now) = (view.secret.ca_key.clone()?, clock.now);
    let certificate = cas.iter().find(|ca| ca.valid_at(now) && ca.is_root_of(key.public_key_raw()))?.clone();
    let next_issue = current.map_or(now, |leaf| leaf.renew_at(lifetimes).max(now));
    let spent = certificate.not_after - lifetimes.leaf < next_issue
        && current.is_none_or(|leaf| clock.reached(leaf.roll_at(lifetimes)));
    (!spent).then_some(Signer { certificate, key })
}

/// `switched` says that `current` is from the CA that signs, `waited` that the overlap is over.
fn next_leaf(
    settings: &Settings,
    current: Option<&Usable<'_>>,
    switched: bool,
    waited: bool,
    clock: &mut Clock,
) -> NextLeaf {
    let (mut names, lifetimes) = (settings.dns_names.clone(), &settings.lifetimes);
    let Some(current) = current else { return NextLeaf::Issue(names) };
    let lacks_names = !names.iter().all(|name| current.leaf.covers(name));
    let due = if switched {
        lacks_names || clock.reached(current.renew_at(lifetimes))
    } else {
        let last_moment = current.expiry - lifetimes.overlap.min(lifetimes.margin()) / 2;
        waited || !current.leaf.covers(settings.dialled()) || clock.reached(last_moment)
    };
    if !due {
        return NextLeaf::Keep(current.leaf.clone());
    }
    if lacks_names {
        // A replica with other settings may need the present names, and would take them back.
        names.extend(current.leaf.dns_names().into_iter().filter(|name| !settings.dns_names.contains(name)));
    }
    NextLeaf::Issue(names)
}
