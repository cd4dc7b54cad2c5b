//! Runs a real Kueue on loopback.

use std::{fs, path::PathBuf, process::Command};

use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client,
    api::{DeleteParams, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{GROUP, NAMESPACE, VERSION, all, webhooks};
use crate::{ControlPlane, Error, Process, Result, control_plane::KUEUE_USER, error::During, free_port};

const SECRET: &str = "kueue-webhook-server-cert";

pub struct Real {
    pub process: Option<Process>,
    binary: PathBuf,
    dir: PathBuf,
    kubeconfig: PathBuf,
    port: u16,
}

impl Real {
    /// Makes the certificate and registers the webhooks.
    pub async fn prepare(plane: &ControlPlane, binary: PathBuf) -> Result<Self> {
        let (dir, kubeconfig) = (plane.dir().join("kueue"), plane.kubeconfig_of(KUEUE_USER)?);
        let real = Self { process: None, binary, dir, kubeconfig, port: free_port()? };
        let key = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).during("make a key")?;
        fs::create_dir_all(&real.dir).during("make Kueue's folder")?;
        real.write("tls.crt", key.cert.pem())?;
        real.write("tls.key", key.signing_key.serialize_pem())?;
        webhooks::register(plane, &real.url(), &key.cert.pem()).await?;

        // With its rotator off, Kueue wants files in /etc. So it stays on, and fills a Secret that
        // nothing mounts.
        let secret =
            Patch::Apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}}));
        let secrets = Api::<Secret>::namespaced(plane.client()?, NAMESPACE);
        secrets.patch(SECRET, &PatchParams::apply("testbed"), &secret).await?;
        Ok(real)
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    pub async fn restart(&mut self, client: Client, mut config: Value) -> Result<()> {
        self.process = None;
        // By default all of these listen on every interface.
        config["webhook"] =
            json!({"host": "127.0.0.1", "port": self.port, "certDir": self.dir.to_string_lossy()});
        config["metrics"] = json!({"bindAddress": "0"});
        config["health"] = json!({"healthProbeBindAddress": "0"});
        config["pprofBindAddress"] = json!("0");
        let mut gates = config["featureGates"].as_object().cloned().unwrap_or_default();
        gates.insert("VisibilityOnDemand".into(), false.into());
        config["featureGates"] = gates.into();
        self.write("config.yaml", config.to_string())?;

        let mut command = Command::new(&self.binary);
        command.env_clear().env("HOME", &self.dir).env("KUBECONFIG", &self.kubeconfig);
        command.args(["--zap-log-level=error", "--zap-stacktrace-level=panic", "--config"]);
        command.arg(self.dir.join("config.yaml"));
        let process = self.process.insert(Process::spawn(&mut command, self.dir.join("kueue.log"))?);
        wait_until_working(process, &client).await
    }

    fn write(&self, name: &str, contents: String) -> Result<()> {
        fs::write(self.dir.join(name), contents).during(format_args!("write Kueue's {name}"))
    }
}

/// A ClusterQueue needs the webhooks to be made, and the controllers to get a status and to go.
async fn wait_until_working(process: &Process, client: &Client) -> Result<()> {
    let (queues, name) = (all(client, "ClusterQueue"), "testbed-probe");
    let probe = Patch::Apply(json!({
        "apiVersion": format!("{GROUP}/{VERSION}"),
        "kind": "ClusterQueue",
        "metadata": {"name": name},
        "spec": {},
    }));
    let has_status = || async {
        let queue = queues.patch(name, &PatchParams::apply("testbed"), &probe).await?;
        queue.data.get("status").map(drop).ok_or_else(|| Error::Usage("its probe has no status".into()))
    };
    process.wait_until("Kueue to work", has_status).await?;
    queues.delete(name, &DeleteParams::default()).await?;
    process
        .wait_until("Kueue's probe to go", || async { matches!(queues.get_opt(name).await, Ok(None)) })
        .await
}
