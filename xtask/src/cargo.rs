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
/// Tests that need what these name are ignored, and so reported, unless the variable is set.
const OPTIONAL_TESTS: [(&str, &str); 1] = [("UPSTREAM_DATA", "upstream::")];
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
pub fn build(profile: &str) -> Result<PathBuf> {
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
    command
        .args(["test", "--workspace", "--no-fail-fast", "--", "--include-ignored"])
        .env(BIN_DIR, binaries()?);
    let missing: Vec<_> =
        OPTIONAL_TESTS.iter().filter(|(variable, _)| env::var_os(variable).is_none()).collect();
    command.args(missing.iter().flat_map(|(_, tests)| ["--skip", tests])).args(args);
    if env::var_os("RUST_TEST_THREADS").is_none() {
        command.env("RUST_TEST_THREADS", TEST_THREADS);
    }
    let status = command.status().context("cannot run cargo")?;
    for (variable, tests) in missing {
        eprintln!("skipped: the tests in {tests} need {variable}; see CONTRIBUTING.md");
    }
    ensure!(status.success(), "some tests failed");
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
