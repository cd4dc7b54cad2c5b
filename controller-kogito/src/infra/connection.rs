//! The settings that connect Quarkus and Spring Boot to a server. No I/O, and no error quotes a Secret.

use std::sync::Arc;

use k8s_openapi::ByteString;
use oarlock_api::{StringMap, problem::Quoted};
use oarlock_controller_runtime::{Key, dependent::secret_bytes};
use p12_keystore::{Certificate, KeyStore, KeyStoreEntry};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::Deserialize;
use serde_json::Value;

use super::server::{Access, MongoUser, Server};

pub const TRUST_STORE_FOLDER: &str = "/home/kogito/certs/infinispan";
pub const TRUST_STORE_FILE: &str = "truststore.p12";
/// Java's customary one. The store holds nothing secret.
const TRUST_STORE_PASSWORD: &str = "changeit";
const HOT_ROD_PORT: u16 = 11222;

/// Has the names of both frameworks, since one KogitoInfra may serve both.
#[derive(Default)]
pub struct Connection {
    pub properties: StringMap,
    pub credentials: StringMap,
    /// Certificates, in PEM, that the client must trust.
    pub trusted: Option<Vec<u8>>,
}

fn set(map: &mut StringMap, names: &[&str], value: &str) {
    map.extend(names.iter().map(|&name| (name.to_owned(), value.to_owned())));
}

impl Connection {
    /// `secrets` are those of [`Server::secrets_for`].
    pub fn new(key: &Key, server: &Server, own: &StringMap, secrets: &[Arc<Value>]) -> Result<Self, String> {
        let secret = |name: &str| {
            secrets.iter().map(Arc::as_ref).find(|it| it["metadata"]["name"] == name).unwrap_or(&Value::Null)
        };
        let mut connection = Self::default();
        match &server.access {
            Access::Kafka(address) => {
                let address = address.as_ref().ok_or("has no listener named plain")?;
                set(&mut connection.properties, &["ENABLE_EVENTS"], "true");
                set(
                    &mut connection.properties,
                    &["kafka.bootstrap.servers", "spring.kafka.bootstrap-servers"],
                    address,
                );
            }
            Access::Infinispan { identities, certificate } => {
                connection.infinispan(
                    key,
                    identities.as_deref().map(secret),
                    certificate.as_deref().map(secret),
                )?;
            }
            Access::MongoDb { uri, users } => {
                let name = Quoted(own.get("username").map_or("", String::as_str));
                let user = users.iter().find(|user| user.is_named_by(own));
                let user = user.ok_or_else(|| format!("has no user {name} in that auth-database"))?;
                connection.mongo_db(
                    uri,
                    user,
                    own.get("database").map_or("", String::as_str),
                    secret(&user.secret),
                )?;
            }
        }
        Ok(connection)
    }

    fn infinispan(
        &mut self,
        key: &Key,
        identities: Option<&Value>,
        certificate: Option<&Value>,
    ) -> Result<(), String> {
        let mut both = |quarkus: &str, spring: &str, value: &str| {
            set(
                &mut self.properties,
                &[&format!("quarkus.infinispan-client.{quarkus}"), &format!("infinispan.remote.{spring}")],
                value,
            );
        };
        both("hosts", "server-list", &format!("{}.{}.svc:{HOT_ROD_PORT}", key.name(), key.namespace()));
        both("use-auth", "use-auth", &identities.is_some().to_string());
        if let Some(secret) = certificate {
            both("trust-store", "trust-store-file-name", &format!("{TRUST_STORE_FOLDER}/{TRUST_STORE_FILE}"));
            both("trust-store-type", "trust-store-type", "PKCS12");
            both("trust-store-password", "trust-store-password", TRUST_STORE_PASSWORD);
            self.trusted =
                Some(secret_bytes(secret, "tls.crt").ok_or("has no tls.crt in its certificate's Secret")?);
        }
        set(&mut self.properties, &["ENABLE_PERSISTENCE"], "true");
        if let Some(secret) = identities {
            let Identity { username, password } = identity(secret)?;
            set(
                &mut self.credentials,
                &["QUARKUS_INFINISPAN_CLIENT_USERNAME", "INFINISPAN_REMOTE_AUTH_USERNAME"],
                &username,
            );
            set(
                &mut self.credentials,
                &["QUARKUS_INFINISPAN_CLIENT_PASSWORD", "INFINISPAN_REMOTE_AUTH_PASSWORD"],
                &password,
            );
        }
        Ok(())
    }

    fn mongo_db(
        &mut self,
        uri: &str,
        user: &MongoUser,
        database: &str,
        secret: &Value,
    ) -> Result<(), String> {
        // Spring Boot takes one member of a replica set, and finds the others through it.
        let first = uri.split_once("://").and_then(|(_, rest)| rest.split([',', '/', '?']).next());
        let first = first
            .filter(|member| !member.is_empty() && !uri.contains('@'))
            .ok_or("has no plain mongoUri in its status")?;
        let (host, port) = first.rsplit_once(':').unwrap_or((first, "27017"));
        set(&mut self.properties, &["ENABLE_PERSISTENCE"], "true");
        set(&mut self.properties, &["quarkus.mongodb.connection-string"], uri);
        set(&mut self.properties, &["spring.data.mongodb.host"], host);
        set(&mut self.properties, &["spring.data.mongodb.port"], port);
        let password = text(secret, &user.key)
            .ok_or_else(|| format!("has no text under {} in its user's Secret", Quoted(&user.key)))?;
        for (quarkus, spring, value) in [
            ("CREDENTIALS_AUTH_SOURCE", "AUTHENTICATION_DATABASE", user.database.as_str()),
            ("CREDENTIALS_USERNAME", "USERNAME", &user.name),
            ("CREDENTIALS_PASSWORD", "PASSWORD", &password),
            ("DATABASE", "DATABASE", database),
        ] {
            set(
                &mut self.credentials,
                &[&format!("QUARKUS_MONGODB_{quarkus}"), &format!("SPRING_DATA_MONGODB_{spring}")],
                value,
            );
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Identity {
    username: String,
    password: String,
}

/// Infinispan's user `developer`, or else its only one.
fn identity(secret: &Value) -> Result<Identity, &'static str> {
    #[derive(Deserialize)]
    struct Identities {
        credentials: Vec<Identity>,
    }
    let Some(file) = secret_bytes(secret, "identities.yaml") else {
        let plain = text(secret, "username").zip(text(secret, "password"));
        let plain = plain.map(|(username, password)| Identity { username, password });
        return plain.ok_or("has neither identities.yaml nor username and password in its Secret");
    };
    let file: Identities = serde_saphyr::from_slice(&file)
        .map_err(|_| "has an identities.yaml that is no list of credentials")?;
    let is_alone = file.credentials.len() == 1;
    let chosen = file.credentials.into_iter().find(|it| is_alone || it.username == "developer");
    chosen.ok_or("has no user developer, nor just one, in its identities.yaml")
}

fn text(secret: &Value, key: &str) -> Option<String> {
    String::from_utf8(secret_bytes(secret, key)?).ok()
}

/// A Java trust store of the certificates in a PEM text.
pub fn pkcs12(pem: &[u8]) -> Result<ByteString, String> {
    let (mut store, unreadable) = (KeyStore::new(), "the server's tls.crt is not a list of certificates");
    for (index, der) in CertificateDer::pem_slice_iter(pem).enumerate() {
        let certificate = Certificate::from_der(&der.map_err(|_| unreadable)?).map_err(|_| unreadable)?;
        store.add_entry(&format!("infinispan-{index}"), KeyStoreEntry::Certificate(certificate));
    }
    if store.entries_len() == 0 {
        return Err(unreadable.into());
    }
    store.writer(TRUST_STORE_PASSWORD).write().map(ByteString).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn identities_are_read_however_they_were_saved_and_never_quoted() {
        let plain = "credentials:\n- username: admin\n  password: other\n- username: developer\n  password: hunter2\n  roles: [admin]\n";
        let cases = [
            (plain.to_owned(), Some("hunter2")),
            (format!("\u{feff}{}", plain.replace('\n', "\r\n")), Some("hunter2")),
            ("credentials: [{username: only, password: 007}]".into(), Some("007")),
            (plain.replace("developer", "third"), None),
            ("credentials: hunter2".into(), None),
        ];
        for (file, expected) in cases {
            let secret = json!({"data": {"identities.yaml": ByteString(file.clone().into_bytes())}});
            assert_eq!(identity(&secret).ok().map(|it| it.password).as_deref(), expected, "{file}");
        }
    }
}
