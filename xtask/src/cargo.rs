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

use crate::{
    Binary, PLUGIN,
    image::{self, Arch},
    root,
};

/// Names a folder of binaries to run, in place of those built from the checkout.
const BIN_DIR: &str = "OARLOCK_BIN_DIR";
/// Names the folder of other projects' manifests. The tests that read it are skipped without it.
const UPSTREAM_DATA: &str = "UPSTREAM_DATA";
/// Names the image archive for the test on a real node.
pub const IMAGE_ARCHIVE: &str = "OARLOCK_IMAGE_ARCHIVE";
const REAL_NODE_TESTS: &str = "real_node::";
/// The end-to-end tests mostly wait.
const TEST_THREADS: &str = "6";

/// The folder with the binaries, built once in this process so that they are never stale.
pub fn binaries() -> Result<PathBuf> {
    static BUILT: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let built = BUILT.get_or_init(|| match env::var_os(BIN_DIR) {
        Some(folder) => Ok(folder.into()),
        None => {
            let names = Binary::ALL.map(Binary::name).into_iter().chain([PLUGIN]);
            build(cargo().args(["build", "--workspace"]).args(names.flat_map(|name| ["--bin", name])))
                .map_err(|error| format!("{error:#}"))
        }
    });
    built.clone().map_err(|error| anyhow!(error))
}

/// Builds an example, and returns its file.
pub fn example(name: &str) -> Result<PathBuf> {
    Ok(build(cargo().args(["build", "--workspace", "--example", name]))?.join(name))
}

/// Builds the binaries as the image has them, and returns their folder.
pub fn static_binaries(arch: Arch, profile: &str) -> Result<PathBuf> {
    // Either would take the place of the flags that make them static.
    let mut command = cargo();
    command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
    let target = arch.target();
    command.args(["static", "--target", target, "--profile", profile]);
    if arch != Arch::HOST {
        let linker = target.replace("-unknown", "") + "-gcc";
        command.args(["--config", &format!("target.{target}.linker='{linker}'")]);
    }
    build(&mut command)
}

/// Runs a build, and returns the folder of its binaries.
fn build(command: &mut Command) -> Result<PathBuf> {
    command.arg("--message-format=json-render-diagnostics");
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
    Tools::helm()?;
    let has = |program| Command::new(program).arg("--version").output().is_ok();
    let optional = [
        ("upstream::", UPSTREAM_DATA, env::var_os(UPSTREAM_DATA).is_some()),
        ("monitoring::", "prometheus and promtool", has("prometheus") && has("promtool")),
        (REAL_NODE_TESTS, "`cargo xtask real-node`", false),
    ];
    let mut command = cargo();
    command.args(["test", "--workspace", "--no-fail-fast", "--", "--include-ignored"]).args(args);
    for (tests, need, _) in optional.into_iter().filter(|(.., is_met)| !is_met) {
        eprintln!("Skipping the tests {tests}*, which need {need}");
        command.args(["--skip", tests]);
    }
    if env::var_os("RUST_TEST_THREADS").is_none() {
        command.env("RUST_TEST_THREADS", TEST_THREADS);
    }
    run(command.env(BIN_DIR, binaries()?), "some tests failed")
}

/// Runs the test on a real node, with an image of debug builds unless an archive is named.
pub fn test_on_real_node() -> Result<()> {
    // Nothing can be installed from inside.
    Tools::locate().and(Tools::helm()).and(Tools::for_real_node("kubelet"))?;
    let archive = match env::var_os(IMAGE_ARCHIVE) {
        Some(archive) => std::path::absolute(archive)?,
        None => {
            let output = root().join("target/oarlock-debug-image.tar");
            let options = image::Options {
                arch: vec![Arch::HOST],
                tag: crate::IMAGE.into(),
                profile: "dev".into(),
                output,
            };
            image::build(&options).map(|()| options.output)?
        }
    };
    let runner = format!("target.{}.runner=['tests/isolate.sh']", Arch::HOST.target());
    let mut command = cargo();
    command.args([
        "test",
        "--workspace",
        "--test",
        "e2e",
        "--config",
        &runner,
        "--",
        "--ignored",
        REAL_NODE_TESTS,
    ]);
    run(command.env(BIN_DIR, binaries()?).env(IMAGE_ARCHIVE, archive), "the test on a real node failed")
}

/// Runs the benchmarks on the binaries of the image, unless others are named.
pub fn bench(args: &[String]) -> Result<()> {
    Tools::locate()?;
    let binaries = env::var_os(BIN_DIR)
        .map_or_else(|| static_binaries(Arch::HOST, "release"), |folder| Ok(folder.into()))?;
    let mut command = cargo();
    command
        .args(["run", "--profile", "load", "--package", "oarlock-tests", "--bin", "bench", "--"])
        .args(args);
    run(command.env(BIN_DIR, binaries), "the benchmarks failed")
}

fn run(command: &mut Command, failure: &str) -> Result<()> {
    ensure!(command.status().context("cannot run cargo")?.success(), "{failure}");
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
