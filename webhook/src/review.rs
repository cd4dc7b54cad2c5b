//! The AdmissionReview, and the HTTP around it.

use std::sync::{Arc, LazyLock};

use axum::{
    Router,
    extract::{DefaultBodyLimit, State, rejection::BytesRejection},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use oarlock_api::{
    metadata::Metadata,
    problem::{Findings, Problem, cut, summary},
};
use oarlock_controller_runtime::metrics;
use prometheus::{Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

/// An update holds two objects, and the API server takes none above 3 MiB.
const LARGEST_BODY: usize = 7 << 20;
const MOST_PROBLEMS: usize = 200;

static REQUESTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    metrics::counters(
        "controller_runtime_webhook_requests_total",
        "Admission requests by HTTP status.",
        &["webhook", "code"],
    )
});
static LATENCY: LazyLock<HistogramVec> = LazyLock::new(|| {
    metrics::latencies(
        "controller_runtime_webhook_latency_seconds",
        "Time to answer an admission request.",
        &["webhook"],
    )
});
static IN_FLIGHT: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauges(
        "controller_runtime_webhook_requests_in_flight",
        "Admission requests being answered.",
        &["webhook"],
    )
});

/// The rules behind one path.
pub trait Admit: Send + Sync + 'static {
    /// An error refuses the request as malformed.
    fn admit(&self, request: &Request<'_>) -> impl Future<Output = serde_json::Result<Answer>> + Send;
}

/// Borrows from the body, and leaves undecoded what most requests never read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    uid: String,
    #[serde(default)]
    pub kind: RequestKind,
    #[serde(default)]
    pub namespace: String,
    #[serde(borrow)]
    user_info: Option<&'a RawValue>,
    #[serde(borrow)]
    pub object: Option<Object<'a>>,
    /// Set for an update or a deletion.
    #[serde(borrow)]
    pub old_object: Option<Object<'a>>,
    pub options: Option<Options>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RequestKind {
    pub group: String,
    pub kind: String,
}

#[derive(Deserialize)]
pub struct Object<'a> {
    #[serde(default)]
    pub metadata: Metadata,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    pub field_validation: String,
}

/// The verdict on a request, which is allowed unless there is a problem.
#[derive(Debug, Default)]
pub struct Answer {
    pub findings: Findings,
    pub refusal: Refusal,
    pub patch: Vec<Addition>,
}

/// The kind of a refusal, from the mildest up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    #[default]
    Invalid,
    Forbidden,
    /// A check could not be made; the same request may pass later.
    InternalError,
}

/// A JSON patch operation that sets a value.
#[derive(Debug, Serialize)]
#[serde(tag = "op", rename = "add")]
pub struct Addition {
    pub path: String,
    pub value: Value,
}

impl<'a> Request<'a> {
    /// The object, if it is new.
    pub fn created(&self) -> Option<&Object<'a>> {
        self.object.as_ref().filter(|_| self.old_object.is_none())
    }

    pub fn user<T: Deserialize<'a>>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.user_info.map_or("{}", RawValue::get))
    }
}

impl<'a> Object<'a> {
    pub fn has_spec(&self) -> bool {
        self.spec.is_some()
    }

    /// The spec as it was sent; an absent one is empty.
    pub fn spec_json(&self) -> &'a str {
        self.spec.map_or("{}", RawValue::get)
    }

    pub fn spec<T: Deserialize<'a>>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.spec_json())
    }

    pub fn status<T: Deserialize<'a>>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.status.map_or("{}", RawValue::get))
    }
}

impl Answer {
    /// Here they cost nothing; from a controller, one write for each object.
    pub fn add_finalizers(&mut self, metadata: &Metadata, finalizers: &[&str]) {
        let held = metadata.finalizers.iter().map(String::as_str);
        let lacking = finalizers.iter().copied().filter(|name| !held.clone().any(|it| it == *name));
        let all: Vec<_> = held.clone().chain(lacking).collect();
        if all.len() > metadata.finalizers.len() {
            self.patch.push(Addition { path: "/metadata/finalizers".into(), value: all.into() });
        }
    }

    pub fn refuse(&mut self, refusal: Refusal, problem: Problem) {
        self.refusal = self.refusal.max(refusal);
        self.findings.problems.push(problem);
    }

    pub fn include(&mut self, findings: Findings) {
        self.findings.problems.extend(findings.problems);
        self.findings.warnings.extend(findings.warnings);
        self.findings.unknown_fields.extend(findings.unknown_fields);
    }

    /// Refuses unknown fields, unless the request asks for a warning or for nothing.
    pub fn judge_unknown(&mut self, request: &Request<'_>) {
        let fields = std::mem::take(&mut self.findings.unknown_fields);
        match request.options.as_ref().map(|options| options.field_validation.as_str()) {
            Some("Ignore") => {}
            Some("Warn") => self.findings.warnings.extend(fields),
            _ => self.findings.problems.extend(fields),
        }
    }
}

struct Endpoint<A> {
    rules: A,
    path: &'static str,
    answered: IntCounter,
    latency: Histogram,
    in_flight: IntGauge,
}

/// Counts a request as in flight also if its caller hangs up.
struct InFlight<'a>(&'a IntGauge);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub fn route<A: Admit>(path: &'static str, rules: A) -> Router {
    let endpoint = Endpoint {
        rules,
        path,
        answered: REQUESTS.with_label_values(&[path, "200"]),
        latency: LATENCY.with_label_values(&[path]),
        in_flight: IN_FLIGHT.with_label_values(&[path]),
    };
    Router::new()
        .route(path, post(handle::<A>).layer(DefaultBodyLimit::max(LARGEST_BODY)))
        .with_state(Arc::new(endpoint))
}

async fn handle<A: Admit>(
    State(endpoint): State<Arc<Endpoint<A>>>,
    body: Result<Bytes, BytesRejection>,
) -> Response {
    endpoint.in_flight.inc();
    let (_in_flight, _timer) = (InFlight(&endpoint.in_flight), endpoint.latency.start_timer());
    let reply = match &body {
        Ok(body) => review(&endpoint.rules, body).await.map_err(|error| {
            (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {}", cut(&error.to_string(), 200)))
        }),
        Err(error) => Err((
            error.status(),
            format!("cannot read the request, whose limit is {LARGEST_BODY} bytes: {error}"),
        )),
    };
    match &reply {
        Ok(_) => endpoint.answered.inc(),
        Err((code, _)) => REQUESTS.with_label_values(&[endpoint.path, code.as_str()]).inc(),
    }
    reply.map(|json| ([(header::CONTENT_TYPE, "application/json")], json)).into_response()
}

async fn review(rules: &impl Admit, body: &[u8]) -> serde_json::Result<Vec<u8>> {
    #[derive(Deserialize)]
    struct Question<'a> {
        #[serde(borrow)]
        request: Request<'a>,
    }
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Reply<'a> {
        api_version: &'a str,
        kind: &'a str,
        response: Verdict<'a>,
    }
    // Checking the text once is cheaper than checking each string in it.
    let Question { request } =
        serde_json::from_str(std::str::from_utf8(body).map_err(serde::de::Error::custom)?)?;
    let answer = rules.admit(&request).await.unwrap_or_else(|error| {
        let problems =
            vec![Problem::new("spec", format!("cannot be read: {}", cut(&error.to_string(), 200)))];
        Answer { findings: Findings { problems, ..Default::default() }, ..Default::default() }
    });
    let response = Verdict::new(&request, answer)?;
    serde_json::to_vec(&Reply { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Verdict<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

impl<'a> Verdict<'a> {
    fn new(request: &'a Request<'_>, answer: Answer) -> serde_json::Result<Self> {
        let Findings { mut problems, warnings, .. } = answer.findings;
        if let Some(more) = problems.len().checked_sub(MOST_PROBLEMS).filter(|more| *more > 0) {
            problems.truncate(MOST_PROBLEMS);
            problems.push(Problem::new("spec", format!("has {more} more problems")));
        }
        let patched = problems.is_empty() && !answer.patch.is_empty();
        Ok(Self {
            uid: &request.uid,
            allowed: problems.is_empty(),
            status: (!problems.is_empty()).then(|| status(request, answer.refusal, &problems)),
            patch_type: patched.then_some("JSONPatch"),
            patch: if patched {
                Some(BASE64_STANDARD.encode(serde_json::to_vec(&answer.patch)?))
            } else {
                None
            },
            warnings: warnings.iter().take(MOST_PROBLEMS).map(ToString::to_string).collect(),
        })
    }
}

/// In the form of the API server's own validation errors, which kubectl prints one to a line.
fn status(request: &Request<'_>, refusal: Refusal, problems: &[Problem]) -> Value {
    let cause = |problem: &Problem| json!({"reason": "FieldValueInvalid", "field": problem.field, "message": problem.message});
    json!({
        "code": match refusal { Refusal::Invalid => 422, Refusal::Forbidden => 403, Refusal::InternalError => 500 },
        "reason": format!("{refusal:?}"),
        "message": summary(problems),
        "details": {
            "group": request.kind.group,
            "kind": request.kind.kind,
            "name": request.object.as_ref().or(request.old_object.as_ref()).map(|object| &object.metadata.name),
            "causes": problems.iter().map(cause).collect::<Value>(),
        },
    })
}
