//! `wrap`.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use oarlock_api::{
    json::type_of,
    kueue::key,
    metadata::SERVER_FIELDS,
    workload::{ANNOTATION_PREFIX, API_VERSION, KIND, kinds::Kinds, period},
};
use serde_json::{Map, Value, json};

use super::{Input, located::Manifest, review::review};
use crate::{
    connection::Connection,
    output::{Format, note},
};

/// They say how a job is queued, and it is now the wrapper that is.
const QUEUE_LABELS: [&str; 3] = [key::QUEUE, key::PRIORITY_CLASS, key::MAX_EXECUTION_TIME];
/// Where kinds keep the switch with which they wait for a queue. Nothing turns it off inside a wrapper.
const SUSPEND_FIELDS: [&str; 2] = ["/spec/suspend", "/spec/runPolicy/suspend"];
/// What `kubectl get -o yaml` adds beside [`SERVER_FIELDS`], and a create must not have.
const STORED_FIELDS: [&str; 7] = [
    "/status",
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
    "/metadata/labels/controller-uid",
    "/metadata/labels/batch.kubernetes.io~1controller-uid",
    "/spec/selector/matchLabels/batch.kubernetes.io~1controller-uid",
    "/spec/template/metadata/labels/controller-uid",
    "/spec/template/metadata/labels/batch.kubernetes.io~1controller-uid",
];

/// The same, unless the object was never stored, in which case its author wrote them.
const ASSIGNED_FIELDS: [&str; 3] = ["/metadata/finalizers", "/spec/clusterIP", "/spec/clusterIPs"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// The AppWrapper's name [default: that of the first object with pods]
    #[arg(long)]
    name: Option<String>,
    /// The LocalQueue to wait in [default: the one in the objects' own label]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    queue: Option<String>,
    /// How many failures to retry
    #[arg(long, value_name = "COUNT")]
    retries: Option<u32>,
    /// The wait before a retry, such as 90s
    #[arg(long, value_name = "DURATION")]
    retry_pause: Option<String>,
    /// Any other setting, such as activeDeadlineDuration=8h. May be repeated
    #[arg(long = "set", value_name = "SETTING=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
    /// The form to print it in
    #[arg(short, long, default_value = "yaml")]
    output: Format,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("has no '='")?;
    Ok((name.trim_start_matches(ANNOTATION_PREFIX).to_owned(), value.to_owned()))
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let (config, manifests) = (args.input.config()?, args.input.manifests()?);
    let wrapper = wrap(&manifests, args, connection.namespace.as_deref(), &config.kinds)?;
    let review = review(&wrapper, "", &config);
    let in_source = |field: &str| {
        let (index, field) = field.strip_prefix("spec.components[")?.split_once("].template")?;
        let field = field.trim_start_matches('.');
        Some((manifests.get(index.parse::<usize>().ok()?)?.locate(field), field.to_owned()))
    };
    let locate = |field: &str| in_source(field).unwrap_or_else(|| (String::new(), field.to_owned()));
    review.remarks(locate).iter().for_each(note);
    if !review.findings.problems.is_empty() {
        return Ok(ExitCode::FAILURE);
    }
    args.output.print(&wrapper).map(|()| ExitCode::SUCCESS)
}

fn wrap(manifests: &[Manifest], args: &Args, namespace: Option<&str>, kinds: &Kinds) -> Result<Value> {
    let has_pods = |object: &&Value| {
        let [api_version, kind] = type_of(object);
        kinds.find(api_version, kind).is_some_and(|kind| kind.has_pods())
    };
    let objects = || manifests.iter().map(|manifest| &manifest.value);
    let main = &objects().find(has_pods).or(objects().next()).context("found no object to wrap")?["metadata"];
    let mut metadata = match (&args.name, &main["name"]) {
        (Some(name), _) => json!({"name": name}),
        (None, Value::Null) => json!({"generateName": main["generateName"]}),
        (None, name) => json!({"name": name}),
    };
    let named_namespace = objects().find_map(|object| object["metadata"]["namespace"].as_str());
    if let Some(namespace) = namespace.or(named_namespace) {
        metadata["namespace"] = namespace.into();
    }

    let (mut labels, mut components) = (Map::new(), Vec::new());
    for manifest in manifests {
        let mut template = manifest.value.clone();
        for label in QUEUE_LABELS {
            let Some(value) = take(&mut template, &format!("/metadata/labels/{}", label.replace('/', "~1")))
            else {
                continue;
            };
            let is_overridden = label == key::QUEUE && args.queue.is_some();
            if labels.insert(label.to_owned(), value.clone()).is_some_and(|other| other != value)
                && !is_overridden
            {
                let place = manifest.locate(&format!("metadata.labels[{label}]"));
                bail!("{place}: {label} differs from an earlier object's, and an AppWrapper has only one");
            }
        }
        if template["metadata"]["uid"].is_string() {
            let is_headless = |field: &&&str| template.pointer(field).is_some_and(|value| value == "None");
            let assigned: Vec<_> = ASSIGNED_FIELDS.iter().filter(|field| !is_headless(field)).collect();
            assigned.into_iter().for_each(|field| drop(take(&mut template, field)));
        }
        let suspend_fields = if has_pods(&&template) { &SUSPEND_FIELDS[..] } else { &[] };
        STORED_FIELDS.iter().chain(suspend_fields).for_each(|field| drop(take(&mut template, field)));
        SERVER_FIELDS.iter().for_each(|field| drop(take(&mut template, &format!("/metadata/{field}"))));
        components.push(json!({"template": template}));
    }
    labels.extend(args.queue.iter().map(|queue| (key::QUEUE.to_owned(), queue.as_str().into())));
    for (label, value) in labels {
        metadata["labels"][label] = value;
    }
    let retries = args.retries.map(|count| ("retryLimit".to_owned(), count.to_string()));
    let pause = args.retry_pause.clone().map(|pause| (period::RETRY_PAUSE.to_owned(), pause));
    for (name, value) in args.settings.iter().cloned().chain(retries).chain(pause) {
        metadata["annotations"][format!("{ANNOTATION_PREFIX}{name}")] = value.into();
    }
    Ok(
        json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": {"components": components}}),
    )
}

fn take(object: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, key) = pointer.rsplit_once('/')?;
    object.pointer_mut(parent)?.as_object_mut()?.remove(&key.replace("~1", "/"))
}
