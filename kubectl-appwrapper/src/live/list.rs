//! `list`.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use kube::Client;
use oarlock_api::problem::cut;
use oarlock_controller_runtime::Key;
use serde_json::json;

use super::{report::Report, view::View};
use crate::output::{Format, Table, note, painted, plain, print};

const HEADINGS: [&str; 8] = ["NAMESPACE", "NAME", "STATUS", "READY", "RETRIES", "QUEUE", "AGE", "REASON"];
/// `status` has the whole of it.
const LONGEST_REASON: usize = 160;

#[derive(clap::Args)]
pub struct Args {
    /// List those of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Then print each one again when it changes
    #[arg(short, long)]
    watch: bool,
    /// Print for a program
    #[arg(short, long)]
    output: Option<Format>,
}

pub async fn run(args: &Args, client: &Client) -> Result<()> {
    let namespace = if args.all_namespaces { "" } else { client.default_namespace() };
    let mut view = View::of_all(client, namespace).await?;
    let report = |view: &View, key: &Key| {
        let wrapper = view.wrappers.get(key)?;
        Some(Report::new(&wrapper, &view.queueing(&wrapper), Vec::new(), Timestamp::now()))
    };
    let keys = view.wrappers.all().into_iter().map(|(key, _)| key);
    let mut shown: BTreeMap<_, _> =
        keys.filter_map(|key| Some((key.clone(), report(&view, &key)?))).collect();
    let (mut table, skipped) = (Table::default(), usize::from(!args.all_namespaces));
    let mut headings = Some(HEADINGS.iter().skip(skipped).map(ToString::to_string).collect());
    let mut show = |reports: &[&Report]| match args.output {
        Some(format) if args.watch => reports.iter().try_for_each(|report| format.print(report)),
        Some(format) => format.print(&json!({"items": reports})),
        None if reports.is_empty() => Ok(()),
        None => {
            let rows = reports.iter().map(|report| row(report).into_iter().skip(skipped).collect());
            print(&table.lines(&headings.take().into_iter().chain(rows).collect::<Vec<_>>()))
        }
    };
    show(&shown.values().collect::<Vec<_>>())?;
    if !args.watch {
        if shown.is_empty() && args.output.is_none() {
            note(if args.all_namespaces {
                "No AppWrappers found.".into()
            } else {
                format!("No AppWrappers found in namespace {}.", plain(namespace))
            });
        }
        return Ok(());
    }
    view.report_outages();
    loop {
        for key in view.changes().await {
            match report(&view, &key) {
                Some(latest) if shown.get(&key).is_some_and(|old| same_row(old, &latest, args)) => {}
                Some(latest) => show(&[shown.entry(key).insert_entry(latest).get()])?,
                None => shown.remove(&key).map_or(Ok(()), |last| show(&[&last.deleted()]))?,
            }
        }
    }
}

fn same_row(old: &Report, new: &Report, args: &Args) -> bool {
    if args.output.is_some() { old == new } else { row(old) == row(new) }
}

fn row(report: &Report) -> [String; 8] {
    let or_dash = |text: &str| if text.is_empty() { "-".into() } else { plain(text) };
    let reason = cut(&report.reason, LONGEST_REASON);
    [
        plain(&report.namespace),
        plain(&report.name),
        painted(&report.phase),
        or_dash(&report.ready_pods),
        report.retries.to_string(),
        or_dash(&report.queue),
        report.age(Timestamp::now()),
        plain(reason) + if reason.len() < report.reason.len() { "..." } else { "" },
    ]
}
