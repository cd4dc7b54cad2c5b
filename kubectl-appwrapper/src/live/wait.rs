//! `wait`.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::Result;
use clap::ValueEnum;
use jiff::Timestamp;
use kube::Client;
use oarlock_api::{
    duration,
    workload::{
        AppWrapper, Phase, Status,
        condition::{PODS_READY, QUOTA_RESERVED},
    },
};
use tokio::sync::mpsc;

use super::{explain::joined, report::Report, view::View};
use crate::{
    cli::Named,
    output::{note, painted, plain, print},
};

/// However short the timeout, as with `--timeout 0`, the wrapper is looked at once.
const FIRST_LOOK: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    wrapper: Named,
    /// What counts as success
    #[arg(long = "for", value_name = "GOAL", default_value = "succeeded")]
    goal: Goal,
    /// Give up after this long, such as 30m [default: never]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    timeout: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Goal {
    /// All its work has succeeded
    Succeeded,
    /// All its pods are running, or it has succeeded
    Ready,
}

/// Each is its exit code. 1 is an error, and 2 a wrong command line.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Reached = 0,
    Failed = 3,
    Deleted = 4,
    TimedOut = 5,
}

pub async fn run(args: &Args, client: &Client) -> Result<ExitCode> {
    let limit = args.timeout.unwrap_or(Duration::MAX);
    let mut timeout = std::pin::pin!(tokio::time::sleep(limit));
    let Ok(found) =
        tokio::time::timeout(limit.max(FIRST_LOOK), View::of_one(client, &args.wrapper.name)).await
    else {
        note("timed out; the API server has not answered");
        return Ok(ExitCode::from(Outcome::TimedOut as u8));
    };
    let (mut view, mut wrapper) = found?;
    view.report_outages();
    // Each version counts, since a wrapper may delete itself as soon as it has finished.
    let (heard, mut versions) = mpsc::unbounded_channel::<Option<Arc<AppWrapper>>>();
    view.wrappers.listen(move |change| drop(heard.send(change.new.cloned())));
    let (mut is_gone, mut shown) = (view.latest(&wrapper).is_none(), String::new());
    let (outcome, line) = loop {
        let report = Report::new(&wrapper, &view.queueing(&wrapper), Vec::new(), Timestamp::now());
        let state = format!("{} {}", painted(&report.phase), plain(&report.ready_pods));
        let line = joined(&format!("{} {}", report.name, state.trim_end()), &plain(&report.reason));
        match outcome(&wrapper.status, args.goal) {
            Some(outcome) => break (outcome, line),
            None if is_gone => {
                break (Outcome::Deleted, format!("{} was deleted", report.name));
            }
            None if line != shown => note(format_args!("{} {line}", Timestamp::now().strftime("%FT%TZ"))),
            None => {}
        }
        shown = line;
        tokio::select! {
            biased;
            Some(version) = versions.recv() => {
                let same = version.filter(|new| new.metadata.uid == wrapper.metadata.uid);
                is_gone = same.is_none();
                wrapper = same.unwrap_or(wrapper);
            }
            () = &mut timeout => break (Outcome::TimedOut, format!("timed out; {shown}")),
            _ = view.changes() => {}
        }
    };
    // The exit code is the verdict, whether or not anybody still reads.
    let _ = print(&format!("{line}\n"));
    Ok(ExitCode::from(outcome as u8))
}

fn outcome(status: &Status, goal: Goal) -> Option<Outcome> {
    match status.phase? {
        Phase::Succeeded => Some(Outcome::Reached),
        Phase::Failed => Some(Outcome::Failed),
        Phase::Running if goal == Goal::Ready && status.conditions.is_true(PODS_READY) => {
            Some(Outcome::Reached)
        }
        // It may have finished before we began to watch.
        Phase::Terminating if status.conditions.get(QUOTA_RESERVED)?.reason == "Failed" => {
            Some(Outcome::Failed)
        }
        Phase::Terminating => (status.attempts.last()?.reason == "Succeeded").then_some(Outcome::Reached),
        _ => None,
    }
}
