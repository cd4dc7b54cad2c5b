//! Makes the keys and certificates that a draft asks for.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use time::OffsetDateTime;

use crate::{
    Settings,
    certificate::{Certificate, Leaf, encode},
    plan::{Draft, NextLeaf, Signer},
    secret::{CA_CRT, CA_KEY, Data, ROTATION, TLS_CRT, TLS_KEY, to_data},
};

/// How far behind ours a clock may be and still accept a new certificate.
pub(crate) const BACKDATE: Duration = Duration::from_secs(3600);

/// Which end of a connection a certificate is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Usage {
    /// The end that is dialled.
    Server,
    /// The end that dials.
    Client,
}

/// Why a certificate could not be made.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each has its message")]
pub enum Error {
    #[error("cannot make a certificate: {0}")]
    Sign(#[from] rcgen::Error),
    #[error("cannot date a certificate: {0}")]
    Date(#[from] time::error::ComponentRange),
    #[error("cannot encode {ROTATION}: {0}")]
    Encode(#[from] serde_json::Error),
    #[error("the CA in the Secret signs no usable certificate; remove {CA_KEY} to have it replaced")]
    Unusable,
}

/// The data of the Secret that `draft` describes.
pub(crate) fn complete(settings: &Settings, draft: Draft, now: Timestamp) -> Result<Data, Error> {
    let Draft { signer, mut cas, leaf, rotation, .. } = draft;
    let signer = match signer {
        Some(signer) => signer,
        None => new_ca(&settings.ca_name, &settings.ca_organization, settings.lifetimes.ca, now)
            .inspect(|new| cas.insert(0, new.certificate.clone()))?,
    };
    let leaf = match leaf {
        NextLeaf::Keep(leaf) => leaf,
        NextLeaf::Issue(names) => {
            let leaf = new_leaf(&signer, names, Usage::Server, settings.lifetimes.leaf, now)?;
            // Someone else's CA may have constraints, and we would reissue without end.
            leaf.anchor([&signer.certificate], now).ok_or(Error::Unusable)?;
            leaf
        }
    };
    let data = [
        (CA_CRT, encode(&cas)),
        (CA_KEY, signer.key.serialize_pem().into()),
        (TLS_CRT, leaf.chain_pem.clone()),
        (TLS_KEY, leaf.key_pem.clone()),
        (ROTATION, serde_json::to_vec(&rotation)?),
    ];
    Ok(to_data(data))
}

/// rcgen's default is P-384, which makes every handshake dearer for both sides.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

pub(crate) fn new_ca(
    name: &str,
    organization: &str,
    lifetime: Duration,
    now: Timestamp,
) -> Result<Signer, Error> {
    let mut params = params(name, Vec::new(), now, now + lifetime)?;
    params.distinguished_name.push(DnType::OrganizationName, organization);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages.push(KeyUsagePurpose::KeyCertSign);
    let key = Arc::new(new_key()?);
    let pem = params.self_signed(&*key)?.pem();
    Ok(Signer { certificate: Certificate::parse_all(pem.as_bytes()).pop().ok_or(Error::Unusable)?, key })
}

/// The first of the names is also its common name.
pub(crate) fn new_leaf(
    signer: &Signer,
    names: Vec<String>,
    usage: Usage,
    lifetime: Duration,
    now: Timestamp,
) -> Result<Arc<Leaf>, Error> {
    let expiry = signer.certificate.not_after.min(now + lifetime);
    let mut params = params(&names.first().cloned().unwrap_or_default(), names, now, expiry)?;
    params.extended_key_usages = vec![match usage {
        Usage::Server => ExtendedKeyUsagePurpose::ServerAuth,
        Usage::Client => ExtendedKeyUsagePurpose::ClientAuth,
    }];
    // Successive CAs share a name.
    params.use_authority_key_identifier_extension = true;
    let key = new_key()?;
    let issuer = Issuer::from_ca_cert_der(&signer.certificate.der, &*signer.key)?;
    Leaf::parse(params.signed_by(&key, &issuer)?.pem().as_bytes(), key.serialize_pem().as_bytes())
        .ok_or(Error::Unusable)
}

fn params(
    name: &str,
    dns_names: Vec<String>,
    now: Timestamp,
    expiry: Timestamp,
) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::new(dns_names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.not_before = OffsetDateTime::from_unix_timestamp((now - BACKDATE).as_second())?;
    // X.509 counts whole seconds, and a short lifetime has none to spare.
    let rounded_up = expiry.as_second() + i64::from(expiry.subsec_nanosecond() > 0);
    params.not_after = OffsetDateTime::from_unix_timestamp(rounded_up)?;
    Ok(params)
}
