//! `check`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use oarlock_api::{
    json::type_of,
    names::group_of,
    quantity::Amounts,
    workload::{GROUP, KIND},
};
use serde_json::json;

use super::{
    Input,
    review::{Review, review},
};
use crate::{
    connection::Connection,
    output::{Format, Table, note, plain, print},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Print for a program
    #[arg(short, long)]
    output: Option<Format>,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let (config, mut wrappers) = (args.input.config()?, args.input.manifests()?);
    wrappers.retain(|manifest| {
        let [api_version, kind] = type_of(&manifest.value);
        group_of(api_version) == GROUP || kind.eq_ignore_ascii_case(KIND)
    });
    ensure!(!wrappers.is_empty(), "found no AppWrapper; `kubectl appwrapper wrap` makes one");
    let (namespace, mut items, mut is_sound) = (connection.namespace_offline(), Vec::new(), true);
    let mut text = String::new();
    for wrapper in &wrappers {
        let review = review(&wrapper.value, &namespace, &config);
        let remarks = review.remarks(|field| (wrapper.locate(field), field.to_owned()));
        let is_valid = review.findings.problems.is_empty();
        is_sound &= is_valid;
        if args.output.is_some() {
            let mut item = json!(review);
            (item["valid"], item["findings"]) = (is_valid.into(), json!(remarks));
            items.push(item);
        } else {
            remarks.iter().for_each(note);
            text.extend(is_valid.then(|| totals(&review)));
        }
    }
    let printed = args.output.map_or_else(|| print(&text), |format| format.print(&json!({"items": items})));
    // A reader that has gone away must not turn a refusal into success.
    if is_sound { printed.map(|()| ExitCode::SUCCESS) } else { Ok(ExitCode::FAILURE) }
}

fn totals(review: &Review) -> String {
    let listed = |amounts: &Amounts| {
        let each: Vec<_> = amounts.iter().map(|(resource, amount)| format!("{resource}={amount}")).collect();
        plain(&if each.is_empty() { "no resources".into() } else { each.join(" ") })
    };
    let rows = review.pod_sets.iter().map(|set| {
        let asked = format!("{} x {}", set.pods, listed(&set.requests_per_pod));
        vec![format!("  {}", plain(&set.component)), plain(&set.path), asked]
    });
    let (name, pods, sets) =
        (plain(&review.name), review.pods, Table::default().lines(&rows.collect::<Vec<_>>()));
    format!(
        "{name} is valid: {pods} pod{}, {}\n{sets}",
        if pods == 1 { "" } else { "s" },
        listed(&review.requests)
    )
}
