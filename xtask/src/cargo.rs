//! Building and testing the workspace.

use std::{
    env,
    path::PathBuf,
    process::{Command, Stdio},
    sync::OnceLock,
};

use anyhow::{Context, Result, anyhow, ensure};
use oarlock_testbed::Tools;
use serde_json::Value;

use crate::{Binary, root};

/// Names a folder of binaries to run, in place of those built from the checkout.
const BIN_DIR: &str = "OARLOCK_BIN_DIR";
/// Names the folder of other projects' manifests. The tests that read it are ignored without it.
const UPSTREAM_DATA: &str = "UPSTREAM_DATA";
/// The end-to-end tests mostly wait.
const TEST_THREADS: &str = "6";

/// The folder with the binaries, built once in this process so that they are never stale.
pub fn binaries() -> Result<PathBuf> {
    static BUILT: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let built = BUILT.get_or_init(|| match env::var_os(BIN_DIR) {
        Some(folder) => Ok(folder.into()),
        None => build("dev").map_err(|error| format!("{error:#}")),
    });
    built.clone().map_err(|error| anyhow!(error))
}

/// Builds the binaries in a profile, and returns their folder.
fn build(profile: &str) -> Result<PathBuf> {
    let mut command = cargo();
    command.args(["build", "--workspace", "--message-format=json-render-diagnostics", "--profile", profile]);
    command.args(Binary::ALL.iter().flat_map(|binary| ["--bin", binary.name()]));
    let output = command.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "the build failed");
    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let binary = messages.find_map(|message| Some(PathBuf::from(message.ok()?["executable"].as_str()?)));
    Ok(binary.as_deref().and_then(|binary| binary.parent()).context("cargo named no binary")?.to_owned())
}

/// Runs every test that this machine has the means for.
pub fn test(args: &[String]) -> Result<()> {
    // Here, so that an install shows its progress and is not raced for by the tests.
    Tools::locate()?;
    let mut command = cargo();
    command.args(["test", "--workspace", "--no-fail-fast", "--"]).args(args).env(BIN_DIR, binaries()?);
    command.args(env::var_os(UPSTREAM_DATA).map(|_| "--include-ignored"));
    if env::var_os("RUST_TEST_THREADS").is_none() {
        command.env("RUST_TEST_THREADS", TEST_THREADS);
    }
    ensure!(command.status().context("cannot run cargo")?.success(), "some tests failed");
    Ok(())
}

/// Runs the benchmarks on release builds.
pub fn bench(args: &[String]) -> Result<()> {
    Tools::locate()?;
    let mut command = cargo();
    command.args(["run", "--release", "--package", "oarlock-tests", "--bin", "bench", "--"]).args(args);
    ensure!(
        command.env(BIN_DIR, build("release")?).status().context("cannot run cargo")?.success(),
        "the benchmarks failed"
    );
    Ok(())
}

fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // What the outer cargo set for this program would make build scripts that track it run again.
    let inherited = env::vars_os().map(|(name, _)| name);
    for name in inherited.filter(|name| {
        ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|p| name.to_string_lossy().starts_with(p))
    }) {
        command.env_remove(name);
    }
    command.current_dir(root());
    command
}
