//! What we read of another operator's broker or database.

use oarlock_api::{StringMap, json::items, kogito::Backend};
use serde_json::Value;

#[derive(PartialEq)]
pub struct Server {
    pub is_ready: bool,
    pub access: Access,
}

#[derive(PartialEq)]
pub enum Access {
    /// The address of the listener named `plain`.
    Kafka(Option<String>),
    /// The names of Secrets.
    Infinispan {
        identities: Option<String>,
        certificate: Option<String>,
    },
    MongoDb {
        uri: String,
        users: Vec<MongoUser>,
    },
}

#[derive(PartialEq)]
pub struct MongoUser {
    pub name: String,
    pub database: String,
    pub secret: String,
    pub key: String,
}

impl MongoUser {
    /// Whether it is the one that a KogitoInfra's properties name.
    pub fn is_named_by(&self, properties: &StringMap) -> bool {
        let database =
            properties.get("auth-database").filter(|it| !it.is_empty()).map_or("admin", String::as_str);
        properties.get("username") == Some(&self.name) && self.database == database
    }
}

impl Server {
    pub fn new(backend: Backend, object: &Value) -> Self {
        let (spec, status) = (&object["spec"], &object["status"]);
        let holds = |type_: &str| {
            items(&status["conditions"]).iter().any(|it| it["type"] == type_ && it["status"] == "True")
        };
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let (is_ready, access) = match backend {
            Backend::Kafka => {
                // Strimzi used to give the name as `type`.
                let listener = items(&status["listeners"])
                    .iter()
                    .find(|it| it["name"] == "plain" || it["type"] == "plain");
                let first = |listener: &Value| {
                    let address = &listener["addresses"][0];
                    Some(format!("{}:{}", text(&address["host"])?, address["port"].as_u64()?))
                };
                (
                    holds("Ready"),
                    Access::Kafka(listener.and_then(|it| text(&it["bootstrapServers"]).or(first(it)))),
                )
            }
            Backend::Infinispan => {
                let (security, encryption) = (&spec["security"], &spec["security"]["endpointEncryption"]);
                let generated = text(&object["metadata"]["name"]).map(|name| name + "-generated-secret");
                let identities = text(&security["endpointSecretName"])
                    .or(generated)
                    .filter(|_| security["endpointAuthentication"] != false);
                let certificate =
                    text(&encryption["certSecretName"]).filter(|_| encryption["type"] != "None");
                (holds("WellFormed"), Access::Infinispan { identities, certificate })
            }
            Backend::MongoDb => {
                let users = items(&spec["users"]).iter().filter_map(|user| {
                    Some(MongoUser {
                        name: text(&user["name"])?,
                        database: text(&user["db"]).unwrap_or("admin".into()),
                        secret: text(&user["passwordSecretRef"]["name"])?,
                        key: text(&user["passwordSecretRef"]["key"]).unwrap_or("password".into()),
                    })
                });
                let uri = text(&status["mongoUri"]).unwrap_or_default();
                (status["phase"] == "Running", Access::MongoDb { uri, users: users.collect() })
            }
        };
        Self { is_ready, access }
    }

    /// Every Secret that it names.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.secrets_of(|_| true).into_iter()
    }

    /// Those that a KogitoInfra with these properties needs.
    pub fn secrets_for(&self, properties: &StringMap) -> impl Iterator<Item = &str> + use<'_> {
        self.secrets_of(|user| user.is_named_by(properties)).into_iter()
    }

    fn secrets_of(&self, is_wanted: impl Fn(&MongoUser) -> bool) -> Vec<&str> {
        match &self.access {
            Access::Kafka(_) => Vec::new(),
            Access::Infinispan { identities, certificate } => {
                identities.iter().chain(certificate).map(String::as_str).collect()
            }
            Access::MongoDb { users, .. } => {
                users.iter().filter(|user| is_wanted(user)).map(|user| user.secret.as_str()).collect()
            }
        }
    }
}
