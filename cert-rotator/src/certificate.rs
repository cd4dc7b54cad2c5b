//! Reads certificates and tells which CA vouches for which leaf.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use oarlock_controller_runtime::crypto_provider;
use ring::digest::{SHA256, digest};
use rustls::{
    RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, DnsName, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::CertifiedKey,
};
use x509_parser::{certificate::X509Certificate, extensions::GeneralName, time::ASN1Time};

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(crypto_provider);

/// A well-formed X.509 certificate.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Certificate {
    pub der: CertificateDer<'static>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

impl Certificate {
    /// The certificates in a PEM text. Whatever else it holds is skipped, as the API server does.
    pub fn parse_all(pem: &[u8]) -> Vec<Self> {
        let parse = |block: &str| {
            let der = CertificateDer::from_pem_slice(format!("{BEGIN}{block}").as_bytes()).ok()?;
            let validity = decode(&der)?.validity().clone();
            // X.509's "never" is a day beyond the range of a timestamp.
            let time = |at: ASN1Time| Timestamp::from_second(at.timestamp()).unwrap_or(Timestamp::MAX);
            Some(Self { der, not_before: time(validity.not_before), not_after: time(validity.not_after) })
        };
        String::from_utf8_lossy(pem).split(BEGIN).skip(1).filter_map(parse).collect()
    }

    pub fn valid_at(&self, now: Timestamp) -> bool {
        (self.not_before..self.not_after).contains(&now)
    }

    /// SHA-256, in lower-case hex.
    pub fn fingerprint(&self) -> String {
        digest(&SHA256, &self.der).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Whether `ca` issued this for `name`.
    pub fn is_issued(&self, name: &str, ca: &Self) -> bool {
        decode(&self.der).zip(decode(&ca.der)).is_some_and(|(own, ca)| {
            own.subject().iter_common_name().any(|common| common.as_str() == Ok(name))
                && own.verify_signature(Some(ca.public_key())).is_ok()
        })
    }

    /// Whether this is an intact, self-signed CA with this public key.
    pub fn is_root_of(&self, public_key: &[u8]) -> bool {
        decode(&self.der).is_some_and(|x509| {
            *x509.public_key().subject_public_key.data == *public_key
                && x509.is_ca()
                && x509.verify_signature(None).is_ok()
        })
    }
}

/// Certificates as one PEM text.
pub(crate) fn encode(certificates: &[Certificate]) -> Vec<u8> {
    let mut pem = Vec::new();
    for certificate in certificates {
        let lines: Vec<_> = certificate.der.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
        pem.extend(format!("{BEGIN}\n{}\n{END}\n", lines.join("\n")).bytes());
    }
    pem
}

fn decode(der: &[u8]) -> Option<X509Certificate<'_>> {
    x509_parser::parse_x509_certificate(der).ok().map(|(_, x509)| x509)
}

/// A serving certificate with the key that belongs to it. Not `Debug`, to keep the key out of logs.
pub(crate) struct Leaf {
    pub certificate: Certificate,
    pub certified: Arc<CertifiedKey>,
    pub chain_pem: Vec<u8>,
    pub key_pem: Vec<u8>,
}

impl Leaf {
    pub fn parse(chain_pem: &[u8], key_pem: &[u8]) -> Option<Arc<Self>> {
        let chain = Certificate::parse_all(chain_pem);
        let certificate = chain.first()?.clone();
        let chain = chain.into_iter().map(|link| link.der).collect();
        let key = PrivateKeyDer::from_pem_slice(key_pem).ok()?;
        let certified = Arc::new(CertifiedKey::from_der(chain, key, &PROVIDER).ok()?);
        Some(Arc::new(Self { certificate, certified, chain_pem: chain_pem.into(), key_pem: key_pem.into() }))
    }

    pub fn covers(&self, name: &str) -> bool {
        let parsed = ParsedCertificate::try_from(&self.certificate.der).ok();
        parsed
            .zip(ServerName::try_from(name).ok())
            .is_some_and(|(parsed, name)| verify_server_name(&parsed, &name).is_ok())
    }

    pub fn dns_names(&self) -> Vec<String> {
        let x509 = decode(&self.certificate.der);
        let extension = x509.as_ref().and_then(|x509| x509.subject_alternative_name().ok()?);
        let names = extension.iter().flat_map(|extension| &extension.value.general_names);
        names
            .filter_map(|name| match *name {
                GeneralName::DNSName(name) if DnsName::try_from(name).is_ok() => Some(name.to_owned()),
                _ => None,
            })
            .collect()
    }

    /// The CA among `cas` through which a client would accept this leaf at `now`, names aside.
    pub fn anchor<'a>(
        &self,
        cas: impl IntoIterator<Item = &'a Certificate>,
        now: Timestamp,
    ) -> Option<&'a Certificate> {
        let (own, intermediates) = self.certified.cert.split_first()?;
        let parsed = ParsedCertificate::try_from(own).ok().filter(|_| self.certificate.valid_at(now))?;
        let time = UnixTime::since_unix_epoch(Duration::try_from(now.as_duration()).ok()?);
        let algorithms = PROVIDER.signature_verification_algorithms.all;
        // rustls ignores a root's validity and may refuse a leaf that is itself a root. Go does neither.
        cas.into_iter().filter(|ca| ca.valid_at(now)).find(|ca| {
            let mut roots = RootCertStore::empty();
            ca.der == *own
                || roots.add(ca.der.clone()).is_ok()
                    && verify_server_cert_signed_by_trust_anchor(
                        &parsed,
                        &roots,
                        intermediates,
                        time,
                        algorithms,
                    )
                    .is_ok()
        })
    }
}
