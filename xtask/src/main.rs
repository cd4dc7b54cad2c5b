//! `cargo xtask`.

use anyhow::Result;
use clap::Parser;
use oarlock_xtask::{cargo, demo, image, manifests};

#[derive(Parser)]
#[command(name = "cargo xtask", about)]
enum Task {
    /// Run some gangs on a local control plane with a simulated node
    Demo {
        /// Leave it running, for your own kubectl
        #[arg(long)]
        keep: bool,
    },
    /// Run every test that this machine has the means for, but that on a real node
    Test {
        /// Passed to the test binaries, such as part of a test's name
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// As root: install the image with Helm on a real kubelet, in namespaces of its own
    RealNode,
    /// Measure release builds, beside the Go operator if PEER_BIN and PEER_MANIFESTS are set
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Write deploy/ from the Rust sources
    Manifests,
    /// Write the container image to an archive. Needs buildah
    Image(image::Options),
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    let result: Result<()> = match Task::parse() {
        Task::Demo { keep } => demo::run(keep).await,
        Task::Test { args } => cargo::test(&args),
        Task::Bench { args } => cargo::bench(&args),
        Task::RealNode => cargo::test_on_real_node(),
        Task::Image(options) => {
            image::build(&options).map(|()| println!("Wrote {}", options.output.display()))
        }
        Task::Manifests => manifests::write(),
    };
    match result {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            std::process::ExitCode::FAILURE
        }
    }
}
