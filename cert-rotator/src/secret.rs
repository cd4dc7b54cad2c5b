//! The format of the Secret. Other versions read it too: add to it, but change no meaning.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use k8s_openapi::ByteString;
use rcgen::KeyPair;
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use serde::{Deserialize, Serialize};

use crate::certificate::{Certificate, Leaf};

pub(crate) const CA_CRT: &str = "ca.crt";
pub(crate) const CA_KEY: &str = "ca.key";
pub(crate) const TLS_CRT: &str = "tls.crt";
pub(crate) const TLS_KEY: &str = "tls.key";
pub(crate) const ROTATION: &str = "rotation.json";

/// The data of a Secret.
pub type Data = BTreeMap<String, ByteString>;

pub(crate) fn to_data<const N: usize>(entries: [(&str, Vec<u8>); N]) -> Data {
    entries.into_iter().map(|(key, value)| (key.to_owned(), ByteString(value))).collect()
}

/// The part of a rollover's state that the certificates do not show.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Rotation {
    /// When the last step was first seen to have reached every bundle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// Fingerprints of the CAs that were retired last, which alone may be taken out of a bundle.
    pub retired: Vec<String>,
}

/// What can be read of the Secret. The default is one that does not exist.
#[derive(Default)]
pub(crate) struct Stored {
    pub resource_version: Option<String>,
    pub bundle: Vec<u8>,
    pub cas: Vec<Certificate>,
    pub ca_key: Option<Arc<KeyPair>>,
    /// `ca.key` is in PKCS#1, which the Go operator writes and we never do. `rotation.json` cannot
    /// tell, since Go leaves it in place.
    pub written_by_go: bool,
    pub leaf: Option<Arc<Leaf>>,
    pub rotation: Option<Rotation>,
}

impl Stored {
    pub fn parse(resource_version: &str, data: &Data) -> Self {
        let get = |key: &str| data.get(key).map_or(&[][..], |value| &value.0);
        let ca_key = PrivateKeyDer::from_pem_slice(get(CA_KEY)).ok();
        Self {
            resource_version: Some(resource_version.to_owned()),
            bundle: get(CA_CRT).into(),
            cas: Certificate::parse_all(get(CA_CRT)),
            written_by_go: matches!(ca_key, Some(PrivateKeyDer::Pkcs1(_))),
            ca_key: ca_key.and_then(|key| KeyPair::try_from(&key).ok()).map(Arc::new),
            leaf: Leaf::parse(get(TLS_CRT), get(TLS_KEY)),
            rotation: serde_json::from_slice(get(ROTATION)).ok(),
        }
    }
}

impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        (&self.resource_version, &self.bundle) == (&other.resource_version, &other.bundle)
    }
}
