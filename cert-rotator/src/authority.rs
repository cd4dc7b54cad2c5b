//! A CA for other programs, which read their certificates from mounted Secrets. No I/O.
//!
//! Each call takes what a Secret holds and gives what it should hold, the same bytes unless something is
//! due. All state is in the certificates: a new CA joins the bundle an overlap before it replaces any
//! working leaf, and the one before it stays until the next rollover.

use jiff::Timestamp;

use crate::{
    Data, Error, Lifetimes, Usage,
    certificate::{Certificate, encode},
    issue::{BACKDATE, new_ca, new_leaf},
    plan::Signer,
    secret::{CA_CRT, CA_KEY, Stored, TLS_CRT, TLS_KEY, to_data},
};

/// A CA, and those before it that are still trusted.
pub struct Authority {
    signer: Signer,
    /// The signer first.
    trusted: Vec<Certificate>,
    lifetimes: Lifetimes,
}

/// What a Secret should hold.
pub struct Issued {
    /// Its data.
    pub data: Data,
    /// When to ask again.
    pub due: Timestamp,
}

impl Authority {
    /// The CA in a Secret, for issuing only. `None` if that holds none that works.
    pub fn stored(secret: &Data, lifetimes: Lifetimes, now: Timestamp) -> Option<Self> {
        let Stored { cas, ca_key, .. } = Stored::parse("", secret);
        let (certificate, key) = (cas.first()?.clone(), ca_key?);
        let works = certificate.valid_at(now) && certificate.is_root_of(key.public_key_raw());
        works.then_some(Self { signer: Signer { certificate, key }, trusted: cas, lifetimes })
    }

    /// The same for the Secret's one writer: a new CA if there is none, or if its time is up.
    pub fn renewed(secret: &Data, name: &str, lifetimes: Lifetimes, now: Timestamp) -> Result<Self, Error> {
        let last = match Self::stored(secret, lifetimes, now) {
            Some(stored) if now < stored.roll_at() => return Ok(stored),
            stored => stored.map(|stored| stored.signer.certificate),
        };
        let signer = new_ca(name, "oarlock", lifetimes.ca, now)?;
        let trusted = [signer.certificate.clone()].into_iter().chain(last).collect();
        Ok(Self { signer, trusted, lifetimes })
    }

    /// `ca.crt` and `ca.key`.
    pub fn own(&self) -> Issued {
        let data = [(CA_CRT, encode(&self.trusted)), (CA_KEY, self.signer.key.serialize_pem().into())];
        Issued { data: to_data(data), due: self.roll_at() }
    }

    /// `tls.crt`, `tls.key` and `ca.crt` for one DNS name, which may be a wildcard.
    pub fn issue(&self, secret: &Data, name: &str, usage: Usage, now: Timestamp) -> Result<Issued, Error> {
        let stored = Stored::parse("", secret).leaf.filter(|leaf| leaf.certificate.valid_at(now));
        let kept = stored
            .and_then(|leaf| Some((self.renew_at(&leaf.certificate, name).filter(|due| now < *due)?, leaf)));
        let (due, leaf) = match kept {
            Some(kept) => kept,
            None => {
                let leaf = new_leaf(&self.signer, vec![name.to_owned()], usage, self.lifetimes.leaf, now)?;
                (self.renew_at(&leaf.certificate, name).ok_or(Error::Unusable)?, leaf)
            }
        };
        let data = [
            (TLS_CRT, leaf.chain_pem.clone()),
            (TLS_KEY, leaf.key_pem.clone()),
            (CA_CRT, encode(&self.trusted)),
        ];
        Ok(Issued { data: to_data(data), due })
    }

    fn roll_at(&self) -> Timestamp {
        self.signer.certificate.not_after - self.lifetimes.margin() - self.lifetimes.overlap
    }

    /// `None` if it is not ours, or not for this name.
    fn renew_at(&self, leaf: &Certificate, name: &str) -> Option<Timestamp> {
        let signer = &self.signer.certificate;
        let ca = self.trusted.iter().find(|ca| leaf.is_issued(name, ca))?;
        let due = leaf.not_after - self.lifetimes.margin();
        Some(if ca != signer {
            due.max(signer.not_before + BACKDATE + self.lifetimes.overlap).min(leaf.not_after)
        } else if leaf.not_after >= signer.not_after {
            // Only the next CA can give it longer.
            leaf.not_after
        } else {
            due
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn leaf(secret: &Data) -> Certificate {
        Stored::parse("", secret).leaf.unwrap().certificate.clone()
    }

    #[test]
    fn for_thirty_years_a_leaf_is_valid_and_trusted_by_a_peer_that_lags_by_the_overlap() {
        let (lifetimes, start) = (Lifetimes::default(), Timestamp::from_second(1_800_000_000).unwrap());
        let (mut ca, mut secret, mut now) = (Data::new(), Data::new(), start);
        let mut bundles: Vec<(Timestamp, Vec<Certificate>)> = Vec::new();
        while now < start + 3 * lifetimes.ca {
            let authority = Authority::renewed(&ca, "test", lifetimes, now).unwrap();
            let (own, issued) =
                (authority.own(), authority.issue(&secret, "*.a.svc", Usage::Server, now).unwrap());
            assert!(own.data != ca || issued.data != secret, "woken for nothing at {now}");
            assert_eq!(
                authority.issue(&issued.data, "*.a.svc", Usage::Server, now).unwrap().data,
                issued.data
            );
            bundles.push((now, authority.trusted));
            let (_, lagging) =
                bundles.iter().rfind(|(since, _)| *since + lifetimes.overlap <= now).unwrap_or(&bundles[0]);
            let (leaf, due) = (leaf(&issued.data), own.due.min(issued.due));
            assert!(lagging.iter().any(|ca| leaf.is_issued("*.a.svc", ca)), "distrusted at {now}");
            assert!(now < due && leaf.valid_at(due + lifetimes.overlap), "expires too soon after {now}");
            (ca, secret, now) = (own.data, issued.data, due);
        }
        assert!((30..45).contains(&bundles.len()), "{} changes", bundles.len());
    }

    #[test]
    fn a_leaf_of_another_ca_or_name_is_replaced() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let [one, other] =
            ["one"; 2].map(|name| Authority::renewed(&Data::new(), name, Lifetimes::default(), now).unwrap());
        let secret = one.issue(&Data::new(), "a", Usage::Client, now).unwrap().data;
        let later = now + Duration::from_secs(60);
        let keeps = |ca: &Authority, name| {
            leaf(&ca.issue(&secret, name, Usage::Client, later).unwrap().data) == leaf(&secret)
        };
        assert_eq!([keeps(&one, "a"), keeps(&one, "b"), keeps(&other, "a")], [true, false, false]);
    }
}
