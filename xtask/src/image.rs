//! The container image, made by buildah with no daemon.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::{Binary, IMAGE, cargo, root};

/// What to build.
#[derive(clap::Args)]
pub struct Options {
    /// The architectures. One gives an archive for `docker load`, and several an OCI index
    #[arg(long, value_delimiter = ',', default_value = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" })]
    pub arch: Vec<Arch>,
    /// The image's name
    #[arg(long, default_value = IMAGE)]
    pub tag: String,
    /// Cargo's profile
    #[arg(long, default_value = "release")]
    pub profile: String,
    /// The archive to write
    #[arg(long, value_name = "FILE", default_value_os_t = root().join("target/oarlock-image.tar"))]
    pub output: PathBuf,
}

/// An architecture that the image can be for.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Arch {
    /// x86-64
    Amd64,
    /// 64-bit Arm
    Arm64,
}

impl Arch {
    /// This machine's.
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Arm64 } else { Self::Amd64 };

    /// Rust's name for it.
    pub fn target(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Amd64 => ("linux/amd64", "x86_64-unknown-linux-gnu"),
            Self::Arm64 => ("linux/arm64", "aarch64-unknown-linux-gnu"),
        }
    }
}

/// Builds the binaries, and writes the archive.
pub fn build(Options { arch, tag, profile, output }: &Options) -> Result<()> {
    let buildah = Buildah::new()?;
    let content = buildah.storage.path().join("content");
    fs::create_dir(&content)?;
    let mut image = String::new();
    for arch in arch {
        let built = cargo::static_binaries(*arch, profile)?;
        for file in
            Binary::ALL.map(|binary| built.join(binary.name())).iter().chain([&root().join("LICENSE")])
        {
            fs::copy(file, content.join(file.file_name().unwrap_or_default()))
                .with_context(|| format!("cannot copy {}", file.display()))?;
        }
        let (dockerfile, stage) = (root().join("Dockerfile"), format!("binaries={}", content.display()));
        let flags = ["--platform", arch.names().0, "--build-context", &stage, "--manifest", "all"];
        image = buildah.build(&dockerfile, &content, &flags)?;
    }
    match arch.len() {
        1 => buildah.save(&image, tag, output),
        _ => buildah
            .run(&["manifest", "push", "--all", "all", &format!("oci-archive:{}:{tag}", output.display())])
            .map(drop),
    }
}

/// buildah with storage of its own, which needs no mounts and goes when this is dropped.
pub struct Buildah {
    storage: tempfile::TempDir,
}

impl Buildah {
    /// Fails at once if buildah is not installed.
    pub fn new() -> Result<Self> {
        let buildah = Self { storage: tempfile::tempdir()? };
        buildah.run(&["version"]).map(|_| buildah)
    }

    /// Builds a Dockerfile that pulls nothing, and returns the image's ID.
    pub fn build(&self, dockerfile: &Path, context: &Path, flags: &[&str]) -> Result<String> {
        let [dockerfile, context] = [dockerfile, context].map(Path::to_string_lossy);
        self.run(
            &[
                &["build", "--quiet", "--isolation=chroot", "--pull-never", "--file", &dockerfile],
                flags,
                &[&context],
            ]
            .concat(),
        )
    }

    /// Writes an image that was built to an archive, in which it is called `tag`.
    pub fn save(&self, image: &str, tag: &str, archive: &Path) -> Result<()> {
        // buildah refuses to replace one.
        fs::remove_file(archive).ok();
        self.run(&["push", image, &format!("docker-archive:{}:{tag}", archive.display())]).map(drop)
    }

    fn run(&self, args: &[&str]) -> Result<String> {
        let [root, run] = ["root", "run"].map(|name| self.storage.path().join(name));
        let mut command = Command::new("buildah");
        command.arg("--storage-driver=vfs").arg("--root").arg(root).arg("--runroot").arg(run).args(args);
        let output = command.stdin(Stdio::null()).output().context("cannot run buildah; is it installed?")?;
        ensure!(output.status.success(), "buildah failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}
