//! Log output.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

use crate::LogFormat;

/// These log headers and bodies at the lower levels, and those may hold secrets.
const HUSHED: [&str; 6] = ["h2", "hyper", "kube_client", "kube_runtime", "rustls", "tower"];

pub(crate) fn init(format: LogFormat, level: LevelFilter) {
    let filter = Targets::new()
        .with_default(level)
        .with_targets(HUSHED.map(|name| (name, level.min(LevelFilter::ERROR))));
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // Fails only if the program has set up logging itself, and then its choice stands.
    let _ = tracing_subscriber::registry().with(lines).with(filter).try_init();
}
