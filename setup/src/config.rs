//! Reads the ConfigMap, and lets it fill in what the command line left open.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use oarlock_api::{
    config::{Config, DEFAULT_CONFIG_MAP},
    problem::Problem,
};
use oarlock_controller_runtime::{
    Backoff, Flags, Key, Manager, describe,
    rbac::{Rights, rule},
    status_code,
};
use tracing::{info, warn};

/// About a minute in all: an API server that is restarting should not put us in a crash loop.
const TRIES: u32 = 18;
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(5) };

/// Why a binary cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The manager cannot be set up, or had to stop.
    #[error(transparent)]
    Manager(#[from] oarlock_controller_runtime::Error),
    /// The API server did not give out the ConfigMap.
    #[error("cannot read ConfigMap {0}: {1}")]
    Unreadable(Key, String),
    /// The configuration has a mistake.
    #[error("invalid configuration in ConfigMap {0}: {1}")]
    Invalid(Key, Problem),
    /// It has one that only this binary can see.
    #[error(transparent)]
    Unusable(Problem),
}

/// The rights that [`run`](crate::run) needs.
pub fn rights() -> Rights {
    let mut rights = Rights::of_manager();
    // Not limited by name, since `--config` chooses it.
    rights.own_namespace.push(rule("", &["configmaps"], &["get"]));
    rights
}

/// The manager of the binary called `name`, and the configuration. A missing ConfigMap means defaults.
pub(crate) async fn connect(name: &str, flags: Flags) -> Result<(Manager, Config), Error> {
    let mut manager = Manager::new(name, flags).await?;
    let key = Key::new(manager.namespace(), manager.flags.config.as_deref().unwrap_or(DEFAULT_CONFIG_MAP));
    let config = match fetch(&manager, &key).await? {
        Some(map) => read(map, &mut manager.flags).map_err(|problem| Error::Invalid(key, problem))?,
        None => {
            info!(config_map = %key, "no such ConfigMap; using the defaults");
            Config::default()
        }
    };
    Ok((manager, config))
}

async fn fetch(manager: &Manager, key: &Key) -> Result<Option<ConfigMap>, Error> {
    let maps = Api::namespaced(manager.client(), key.namespace());
    let mut failures = 0;
    loop {
        let error = match maps.get_opt(key.name()).await {
            Ok(map) => return Ok(map),
            Err(error) => error,
        };
        failures += 1;
        if failures == TRIES || status_code(&error) == Some(400) {
            return Err(Error::Unreadable(key.clone(), describe(&error)));
        }
        warn!(config_map = %key, error = describe(&error), "cannot read the configuration yet");
        tokio::time::sleep(BACKOFF.delay(failures)).await;
    }
}

fn read(map: ConfigMap, flags: &mut Flags) -> Result<Config, Problem> {
    let data = map.data.unwrap_or_default();
    if data.len() > 1 || map.binary_data.is_some() {
        let keys: Vec<_> = data.keys().collect();
        return Err(Problem::new(
            "data",
            format!("must have one key, of UTF-8 text, and no binaryData; it has {keys:?}"),
        ));
    }
    let (config, warnings) = Config::read(data.values().next().map_or("", String::as_str))?;
    for warning in warnings {
        warn!("configuration key {warning}");
    }
    let defaults = &config.controller_manager;
    let addresses = [
        ("health", &defaults.health, &mut flags.health_addr),
        ("metrics", &defaults.metrics, &mut flags.metrics_addr),
    ];
    for (name, endpoint, flag) in
        addresses.into_iter().filter(|(_, endpoint, _)| !endpoint.bind_address.is_empty())
    {
        let wrong = |why| Problem::new(format_args!("controllerManager.{name}.bindAddress"), why);
        flag.get_or_insert(endpoint.bind_address.parse().map_err(wrong)?);
    }
    flags.leader_elect = flags.leader_elect.or(defaults.leader_election);
    flags.enable_http2 |= defaults.enable_http2;
    Ok(config)
}
