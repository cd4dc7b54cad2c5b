//! `status`.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use anyhow::Result;
use jiff::Timestamp;
use kube::Client;
use oarlock_api::workload::Attempt;

use super::{
    explain::{self, joined},
    pod::Pod,
    report::Report,
    view::View,
};
use crate::{
    cli::Named,
    output::{Format, Table, note, painted, plain, print, span},
};

const MOST_PODS_SHOWN: usize = 16;
const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[2J";
/// Keeps the times on a terminal current.
const TICK: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    wrapper: Named,
    /// Show it again when it changes, until it is deleted
    #[arg(short, long)]
    watch: bool,
    /// Show every pod, where a component has more than 16
    #[arg(long)]
    all_pods: bool,
    /// Print for a program
    #[arg(short, long)]
    output: Option<Format>,
}

pub async fn run(args: &Args, client: &Client) -> Result<()> {
    let (mut view, mut wrapper) = View::of_one(client, &args.wrapper.name).await?;
    let pods = view.pods(client, &wrapper.metadata).await;
    let pods = pods.inspect_err(|error| note(plain(&format!("warning: {error:#}")))).ok();
    let redraws = args.watch && args.output.is_none() && io::stdout().is_terminal();
    let mut shown = None;
    args.watch.then(|| view.report_outages());
    loop {
        let (now, latest) = (Timestamp::now(), view.latest(&wrapper));
        let is_gone = latest.is_none();
        wrapper = latest.unwrap_or(wrapper);
        let pods = pods.iter().flat_map(|pods| pods.all()).map(|(_, pod)| Pod::clone(&pod)).collect();
        let report = Report::new(&wrapper, &view.queueing(&wrapper), pods, now);
        let report = if is_gone { report.deleted() } else { report };
        if redraws || shown.as_ref() != Some(&report) {
            io::stdout().write_all(if redraws { CLEAR_SCREEN } else { b"" })?;
            let gap = if shown.is_some() && !redraws { "\n" } else { "" };
            match args.output {
                Some(format) => format.print(&report)?,
                None => print(&format!("{gap}{}", describe(&report, args.all_pods, now)))?,
            }
        }
        if is_gone || !args.watch {
            return Ok(());
        }
        shown = Some(report);
        let _ = tokio::time::timeout(TICK, view.changes()).await;
    }
}

fn describe(report: &Report, all_pods: bool, now: Timestamp) -> String {
    let Report { attempt, retries, disruptions, .. } = report;
    let deadline = report.next_deadline.as_ref().map(|deadline| {
        let (time, what) = (deadline.time.timestamp(), explain::deadline(&deadline.setting));
        format!("in {}, at {time}, {what} ({})", span(now, time), deadline.setting)
    });
    let attempt =
        (*attempt > 0).then(|| format!("{attempt} (retries: {retries}, disruptions: {disruptions})"));
    let facts = [
        ("Namespace:", plain(&report.namespace)),
        ("Age:", report.age(now)),
        ("Queue:", plain(&report.queue)),
        ("Attempt:", attempt.unwrap_or_default()),
        ("Reason:", plain(&report.reason)),
        ("Next deadline:", plain(&deadline.unwrap_or_default())),
    ];
    let facts =
        facts.into_iter().filter(|(_, fact)| !fact.is_empty()).map(|(name, fact)| vec![name.into(), fact]);
    let mut sections = vec![tree(report, all_pods), facts.collect()];
    if !report.attempts.is_empty() {
        let headings = ["ATTEMPT", "ENDED", "LASTED", "CAUSE"].map(String::from).to_vec();
        sections.push(
            [headings].into_iter().chain(report.attempts.iter().map(|past| attempt_row(past, now))).collect(),
        );
    }
    sections.iter().map(|rows| Table::default().lines(rows)).collect::<Vec<_>>().join("\n")
}

fn attempt_row(attempt: &Attempt, now: Timestamp) -> Vec<String> {
    let (start, end) = (attempt.start_time.timestamp(), attempt.end_time.timestamp());
    let cause = plain(&joined(&attempt.reason, &attempt.message));
    vec![attempt.attempt.to_string(), format!("{} ago", span(end, now)), span(start, end), cause]
}

fn tree(report: &Report, all_pods: bool) -> Vec<Vec<String>> {
    let mut branches = Vec::new();
    for component in &report.components {
        let (well, expected) =
            (component.pods.iter().filter(|pod| pod.is_well()).count(), component.expected_pods);
        let count = if expected == 0 { String::new() } else { format!("{well}/{expected} pods") };
        let row =
            vec![plain(&format!("{}/{}", component.kind, component.name)), painted(&component.state), count];
        branches.push(match &component.pods[..] {
            [itself] if component.kind == "Pod" => vec![pod_row(itself)],
            pods => [vec![row], hang(pod_rows(pods, all_pods))].concat(),
        });
    }
    branches.extend(pod_rows(&report.other_pods, all_pods));
    let ready =
        if report.ready_pods.is_empty() { String::new() } else { plain(&report.ready_pods) + " pods" };
    [vec![vec![format!("AppWrapper/{}", plain(&report.name)), painted(&report.phase), ready]], hang(branches)]
        .concat()
}

/// A branch for each pod. Of too many, those in trouble come first.
fn pod_rows(pods: &[Pod], all_pods: bool) -> Vec<Vec<Vec<String>>> {
    let mut pods: Vec<_> = pods.iter().collect();
    let hidden = if all_pods { 0 } else { pods.len().saturating_sub(MOST_PODS_SHOWN) };
    if hidden > 0 {
        pods.sort_by_key(|pod| (pod.is_well(), pod.message.is_empty(), pod.restarts == 0));
        pods.truncate(MOST_PODS_SHOWN);
    }
    let rest = (hidden > 0).then(|| vec![format!("and {hidden} more")]);
    pods.into_iter().map(pod_row).chain(rest).map(|row| vec![row]).collect()
}

fn pod_row(pod: &Pod) -> Vec<String> {
    let node = (!pod.node.is_empty()).then(|| format!("on {}", pod.node));
    let restarts = (pod.restarts > 0).then(|| format!("restarts: {}", pod.restarts));
    let message = (!pod.message.is_empty()).then(|| pod.message.clone());
    let details: Vec<_> = [node, restarts, message].into_iter().flatten().collect();
    vec![format!("Pod/{}", plain(&pod.name)), painted(&pod.state), plain(&details.join(", "))]
}

/// Draws the lines that join branches, each of some rows, to their parent.
fn hang(mut branches: Vec<Vec<Vec<String>>>) -> Vec<Vec<String>> {
    for (from_end, branch) in branches.iter_mut().rev().enumerate() {
        let [first, further] = if from_end == 0 { ["└─ ", "   "] } else { ["├─ ", "│  "] };
        for (index, name) in branch.iter_mut().filter_map(|row| row.first_mut()).enumerate() {
            name.insert_str(0, if index == 0 { first } else { further });
        }
    }
    branches.concat()
}
