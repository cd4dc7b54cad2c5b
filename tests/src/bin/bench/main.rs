//! The benchmarks. Each drives an operator from outside, through the Kubernetes API.

mod admission;
mod chart;
mod load;
mod opt_in;
mod report;
mod rig;
mod scenarios;
mod shapes;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::{
    report::{Figure, Report},
    rig::Operator,
};

/// Measures Oarlock and, given PEER_BIN and PEER_MANIFESTS, the Go operator in the same run.
#[derive(Parser)]
#[command(name = "cargo xtask bench")]
struct Cli {
    /// What to run [default: everything]
    scenarios: Vec<Scenario>,
    /// Draw the ratios to the peer in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Scenario {
    /// 1,000 gangs from 8 clients
    Burst,
    /// The burst, and then its gangs ready beside 10,000 other pods
    Steady,
    /// 500 gangs through Kueue; needs KUEUE_BIN and UPSTREAM_DATA
    Queued,
    /// From a pod's change to the wrapper's
    Reaction,
    /// SIGTERM to the leader
    Failover,
    /// Requests straight at the webhook
    Admission,
    /// One wrapper of 2,000 pods, 18 components, a 500 KB template (Oarlock alone, as are the rest)
    Large,
    /// 10,000 gangs against 1,000, and a restart
    Many,
    /// 1,000 gangs suspended at once, and deleted at once
    Teardown,
    /// 5,000 nodes with heartbeats
    Nodes,
    /// An API server 20 ms away
    Distant,
    /// 100 and 1,000 Kogito runtimes
    Kogito,
    /// 10, 100 and 1,000 ControlPlanes with their DataPlanes, and the cost of an event
    Gateway,
    /// 100 and 1,000 bindings on a second cluster
    Binding,
}

impl Scenario {
    /// `None` if it is not for this operator.
    async fn run(self, operator: &Operator) -> Result<Option<Vec<Figure>>> {
        Ok(Some(match self {
            Self::Burst => scenarios::burst(operator, false).await?,
            Self::Steady => scenarios::burst(operator, true).await?,
            Self::Queued if oarlock_testbed::Kueue::real_binary().is_none() => return Ok(None),
            Self::Queued => scenarios::queued(operator).await?,
            Self::Reaction => scenarios::reaction(operator).await?,
            Self::Failover => scenarios::failover(operator).await?,
            Self::Admission => admission::throughput(operator).await?,
            _ if !matches!(operator, Operator::Ours) => return Ok(None),
            Self::Large => shapes::large().await?,
            Self::Many => shapes::many().await?,
            Self::Teardown => shapes::teardown().await?,
            Self::Nodes => shapes::nodes().await?,
            Self::Distant => shapes::distant().await?,
            Self::Kogito => opt_in::kogito().await?,
            Self::Gateway => opt_in::gateway().await?,
            Self::Binding => opt_in::binding().await?,
        }))
    }
}

// One thread, to leave the cores to what is measured.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Cli { mut scenarios, chart } = Cli::parse();
    if scenarios.is_empty() {
        scenarios.extend(Scenario::value_variants().iter().filter(|scenario| **scenario != Scenario::Burst));
    }
    let (peer, mut report) = (Operator::peer()?, Report::default());
    for scenario in scenarios {
        eprintln!("{scenario:?}: Oarlock");
        let Some(ours) = scenario.run(&Operator::Ours).await.with_context(|| format!("{scenario:?}"))? else {
            eprintln!("{scenario:?}: skipped, since KUEUE_BIN is not set");
            continue;
        };
        let theirs = match &peer {
            Some(peer) => scenario.run(peer).await.with_context(|| format!("{scenario:?}, for the peer"))?,
            None => None,
        };
        eprint!("{}", report.add(ours, theirs.unwrap_or_default()));
    }
    print!("{report}");
    chart.map_or(Ok(()), |file| {
        std::fs::write(&file, chart::svg(&report)).with_context(|| format!("cannot write {}", file.display()))
    })
}
