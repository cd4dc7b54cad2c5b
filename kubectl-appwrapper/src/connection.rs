//! Which cluster and namespace are meant, by kubectl's rules.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, anyhow};
use clap::Args;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use oarlock_api::names::is_dns_label;
use oarlock_controller_runtime::root_cause;

/// The API server ends a quiet watch sooner, and a quiet log is opened again.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);

#[derive(Args, Default)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = namespace)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, else ~/.kube/config, else the pod's account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    user: Option<String>,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    is_dns_label(text).then(|| text.to_owned()).ok_or("is not a name that a namespace can have")
}

impl Connection {
    pub fn kubeconfig(&self) -> Result<Kubeconfig> {
        let read = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        read.map_err(|error| anyhow!("cannot read the kubeconfig: {}", root_cause(&error)))
    }

    /// A client whose default namespace is the chosen one.
    pub async fn open(&self) -> Result<Client> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = match self.kubeconfig() {
            Ok(kubeconfig) => Config::from_custom_kubeconfig(kubeconfig, &options).await?,
            Err(error) if self.kubeconfig.is_some() || self.context.is_some() => return Err(error),
            Err(error) => Config::incluster().map_err(|_| error)?,
        };
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        config.auth_info.impersonate = self.user.clone().or(config.auth_info.impersonate);
        config.read_timeout = Some(LONGEST_SILENCE);
        Client::try_from(config)
            .map_err(|error| anyhow!("cannot set up the connection: {}", root_cause(&error)))
    }

    /// Where kubectl would put an object that names no namespace. Needs no cluster.
    pub fn namespace_offline(&self) -> String {
        let of_context = || {
            let kubeconfig = self.kubeconfig().ok()?;
            let name = self.context.clone().or(kubeconfig.current_context)?;
            kubeconfig.contexts.into_iter().find(|context| context.name == name)?.context?.namespace
        };
        self.namespace.clone().or_else(of_context).unwrap_or_else(|| "default".into())
    }
}
