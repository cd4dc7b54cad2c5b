//! Running kubectl, and applying manifests with it.

use std::{
    ffi::OsStr,
    path::Path,
    process::{ExitStatus, Stdio},
};

use tokio::{io::AsyncWriteExt, process::Command};

use crate::{ControlPlane, Error, Result, error::During};

/// What kubectl did.
#[derive(Clone, Debug)]
pub struct KubectlOutput {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl KubectlOutput {
    /// The standard output if kubectl succeeded, else an error that holds its standard error.
    pub fn success(self) -> Result<String> {
        if self.status.success() {
            return Ok(self.stdout);
        }
        Err(Error::Exited { program: "kubectl".into(), status: self.status, output: self.stderr })
    }
}

impl ControlPlane {
    /// Runs kubectl as the admin. A non-zero exit is not an error; see [`KubectlOutput::success`].
    pub async fn kubectl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<KubectlOutput> {
        self.kubectl_with_stdin(args, "").await
    }

    /// [`kubectl`](Self::kubectl) with text on its standard input.
    pub async fn kubectl_with_stdin(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        stdin: &str,
    ) -> Result<KubectlOutput> {
        let mut child = Command::from(self.command(&self.tools.kubectl))
            .env("KUBECONFIG", self.kubeconfig())
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .during("start kubectl")?;
        let pipe = child.stdin.take();
        // If kubectl stops reading, its own output says why.
        let feed = async move { pipe?.write_all(stdin.as_bytes()).await.ok() };
        let output = tokio::join!(child.wait_with_output(), feed).0.during("run kubectl")?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ok(KubectlOutput {
            status: output.status,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        })
    }

    /// Applies YAML or JSON documents server-side, taking over any conflicting fields, and waits
    /// until the CRDs among them are served. A CRD and its objects may come together.
    pub async fn apply(&self, yaml: &str) -> Result<()> {
        self.apply_from(&["--force-conflicts", "-f", "-"].map(OsStr::new), yaml).await
    }

    /// Runs `kubectl apply --server-side -k dir`, and waits until the CRDs in it are served.
    pub async fn apply_kustomization(&self, dir: impl AsRef<Path>) -> Result<()> {
        self.apply_from(&[OsStr::new("-k"), dir.as_ref().as_os_str()], "").await
    }

    async fn apply_from(&self, source: &[&OsStr], stdin: &str) -> Result<()> {
        let args = [&["apply", "--server-side", "-o", "name"].map(OsStr::new)[..], source].concat();
        let mut output = self.kubectl_with_stdin(&args, stdin).await?;
        let mut has_crds = false;
        for line in output.stdout.lines() {
            if let Some(name) = line.strip_prefix("customresourcedefinition.apiextensions.k8s.io/") {
                self.wait_for_crd(name).await?;
                has_crds = true;
            }
        }
        // kubectl skips objects whose kind it could not know yet.
        if has_crds && !output.status.success() {
            output = self.kubectl_with_stdin(&args, stdin).await?;
        }
        output.success().map(drop)
    }
}
