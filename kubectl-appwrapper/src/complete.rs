//! Shell completion. kubectl runs `kubectl_complete-appwrapper`, a link to this binary, with the words
//! typed so far, and reads one candidate a line and then a directive.

use std::{env, path::Path, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::{Arg, CommandFactory, FromArgMatches};
use k8s_openapi::api::core::v1::Namespace;
use oarlock_api::workload;
use oarlock_controller_runtime::Objects;

use crate::{cli::Cli, connection::Connection, output};

const LINK: &str = "kubectl_complete-appwrapper";
const OFFER_FILES: u8 = 0;
const OFFER_NO_FILES: u8 = 4;
const PATIENCE: Duration = Duration::from_secs(10);

/// The words, if this process was started through the link.
pub fn words() -> Option<Vec<String>> {
    let mut args = env::args_os();
    let is_link = Path::new(&args.next()?).file_stem()? == LINK;
    is_link.then(|| args.map(|word| word.to_string_lossy().into_owned()).collect())
}

pub async fn run(mut words: Vec<String>) -> Result<ExitCode> {
    let mut typed = words.pop().unwrap_or_default();
    if let Some((flag, value)) = typed.clone().split_once('=').filter(|(flag, _)| flag.starts_with('-')) {
        words.push(flag.to_owned());
        typed = value.to_owned();
    }
    let found = tokio::time::timeout(PATIENCE, candidates(&words, &typed)).await;
    let found = found.ok().and_then(Result::ok).unwrap_or(Some(Vec::new()));
    let directive = if found.is_some() { OFFER_NO_FILES } else { OFFER_FILES };
    let fitting = found.into_iter().flatten().filter(|candidate| candidate.starts_with(&typed));
    let lines: String = fitting.map(|candidate| format!("{}\n", output::plain(&candidate))).collect();
    output::print(&format!("{lines}:{directive}\n")).map(|()| ExitCode::SUCCESS)
}

/// `None` where a file's name is wanted.
async fn candidates(before: &[String], typed: &str) -> Result<Option<Vec<String>>> {
    let mut root = Cli::command().ignore_errors(true);
    root.build();
    let matches =
        root.clone().try_get_matches_from([LINK].into_iter().chain(before.iter().map(String::as_str)))?;
    let command = matches.subcommand_name().and_then(|name| root.find_subcommand(name)).unwrap_or(&root);
    let connection = Connection::from_arg_matches(&matches).unwrap_or_default();
    let spellings = |arg: &Arg| {
        let short = arg.get_short().map(|short| format!("-{short}"));
        arg.get_long().map(|long| format!("--{long}")).into_iter().chain(short)
    };
    let awaiting_value = command.get_arguments().find(|arg| {
        arg.get_action().takes_values() && spellings(arg).any(|flag| before.last() == Some(&flag))
    });
    let names = async |objects: Objects, namespace: &str| -> Result<Vec<String>> {
        Ok(objects.list(namespace, "").await?.iter().map(|object| object.name().to_owned()).collect())
    };
    Ok(Some(match awaiting_value {
        Some(arg) if arg.get_value_names().is_some_and(|names| names == ["FILE"]) => return Ok(None),
        Some(arg) if arg.get_id() == "context" => {
            connection.kubeconfig()?.contexts.into_iter().map(|context| context.name).collect()
        }
        Some(arg) if arg.get_id() == "namespace" => {
            names(Objects::of::<Namespace>(connection.open().await?), "").await?
        }
        Some(arg) => arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect(),
        None if typed.starts_with('-') => command.get_arguments().flat_map(spellings).collect(),
        None if command.get_positionals().next().is_some() => {
            let client = connection.open().await?;
            names(Objects::new(client.clone(), workload::resource()), client.default_namespace()).await?
        }
        None => command.get_subcommands().map(|command| command.get_name().to_owned()).collect(),
    }))
}
