//! The commands that read manifests, and need no cluster.

pub mod check;
mod located;
mod read;
mod review;
pub mod wrap;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use oarlock_api::config::{AppWrapperConfig, Config};

use self::located::Manifest;
use crate::output::{note, plain};

#[derive(clap::Args)]
pub struct Input {
    /// A YAML or JSON file, a folder of them, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The operator's ConfigMap, for the kinds and ceilings that your cluster adds
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Input {
    fn manifests(&self) -> Result<Vec<Manifest>> {
        Ok(self.files.iter().map(|path| read::path(path)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn config(&self) -> Result<AppWrapperConfig> {
        let Some(path) = &self.config else { return Ok(AppWrapperConfig::default()) };
        let (file, maps) = (path.display(), read::path(path)?);
        let text = match &maps[..] {
            [map] => map.value["data"].as_object().filter(|data| data.len() == 1),
            _ => None,
        };
        let text = text.and_then(|data| data.values().next()?.as_str());
        let text = text.with_context(|| format!("{file}: must be one ConfigMap with one key"))?;
        let (config, warnings) = Config::read(text).map_err(|problem| anyhow!("{file}: {problem}"))?;
        warnings.iter().for_each(|warning| note(plain(&format!("{file}: warning: {warning}"))));
        Ok(config.appwrapper)
    }
}
