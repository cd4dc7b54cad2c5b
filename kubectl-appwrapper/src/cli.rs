//! The command line.

use clap::{Args, Parser, Subcommand};
use oarlock_api::{names::is_dns_subdomain, workload};

use crate::{connection::Connection, files, live};

/// Write, check, follow and pause AppWrappers
#[derive(Parser)]
#[command(name = "kubectl appwrapper", bin_name = "kubectl appwrapper", version)]
pub struct Cli {
    #[command(flatten)]
    pub connection: Connection,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// List AppWrappers, and what each is waiting for
    List(live::list::Args),
    /// Show one with its components, pods, next deadline and past attempts
    Status(live::status::Args),
    /// Print the logs of all its pods
    Logs(live::logs::Args),
    /// Turn plain manifests into an AppWrapper
    Wrap(files::wrap::Args),
    /// Apply the webhook's rules to files, and total the resources that they ask for
    Check(files::check::Args),
    /// Wait for one to finish. Exits with 0 if it succeeded, 3 if it failed, 4 if it was deleted, 5 on timeout
    Wait(live::wait::Args),
    /// Delete its pods and give up its quota, until it is resumed
    Suspend(Named),
    /// Let it run again
    Resume(Named),
}

#[derive(Args)]
pub struct Named {
    /// The AppWrapper, as NAME or appwrapper/NAME
    #[arg(value_parser = wrapper_name)]
    pub name: String,
}

fn wrapper_name(text: &str) -> Result<String, String> {
    let (kind, name) = text.split_once('/').unwrap_or(("aw", text));
    let kind = kind.split('.').next().unwrap_or_default();
    if !["aw", workload::KIND, workload::PLURAL].iter().any(|ours| ours.eq_ignore_ascii_case(kind)) {
        return Err("is not an AppWrapper".into());
    }
    is_dns_subdomain(name).then(|| name.to_owned()).ok_or("is not a name that an AppWrapper can have".into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_taken_as_kubectl_prints_it() {
        for text in ["a.b", "aw/a.b", "AppWrapper/a.b", "appwrapper.workload.codeflare.dev/a.b"] {
            assert_eq!(super::wrapper_name(text).as_deref(), Ok("a.b"));
        }
        for text in ["", "job/a", "aw/a/b", "a,b=c", "aw/.."] {
            assert!(super::wrapper_name(text).is_err(), "{text}");
        }
    }
}
