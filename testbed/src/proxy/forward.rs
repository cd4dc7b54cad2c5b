//! The way of one request through the proxy.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, StatusCode, Version, header};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::body::Incoming;
use jiff::Timestamp;
use serde_json::json;
use tokio::time::timeout;
use tower::BoxError;

use super::{Fault, ProxiedRequest, Shared, rules::Target, watch};

pub(super) type Body = UnsyncBoxBody<Bytes, BoxError>;

/// An error makes hyper break the stream or connection, which is also how an outage should look.
pub(super) async fn handle(
    shared: Arc<Shared>,
    request: Request<Incoming>,
) -> Result<Response<Body>, BoxError> {
    let (mut head, body) = request.into_parts();
    let mut query = head.uri.query().unwrap_or_default().split('&');
    let seen = ProxiedRequest {
        method: head.method.to_string(),
        path: head.uri.path().into(),
        is_watch: query.any(|pair| matches!(pair, "watch=true" | "watch=1")),
        code: None,
        time: Timestamp::now(),
    };
    let expired = shared.expiry.lock().clone();
    let index = {
        let mut requests = shared.requests.lock();
        requests.push(seen.clone());
        requests.len() - 1
    };
    let record = |code: u16| shared.requests.lock()[index].code = Some(code);
    let body = body.collect().await?.to_bytes();

    let faults = shared.rules.lock().strike(&seen, Target::Request);
    let mut drop_reply = false;
    for (fault, removed) in faults {
        match fault {
            Fault::Status(code) => {
                record(code);
                return refusal(code);
            }
            Fault::Delay(delay) => drop(timeout(delay, removed.cancelled()).await),
            Fault::Hang => std::future::pending().await,
            Fault::DropReply => drop_reply = true,
            Fault::DelayEvents(_) | Fault::HoldEvents => {}
        }
    }

    let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
    head.uri = format!("{}{target}", shared.upstream).parse()?;
    head.version = Version::HTTP_11;
    head.headers.remove(header::HOST);
    // Events cannot be told apart in a compressed stream.
    head.headers.remove(header::ACCEPT_ENCODING);
    let mut response = shared.transport.request(Request::from_parts(head, body.into())).await?;
    record(response.status().as_u16());
    if drop_reply {
        return Err("the reply was dropped by a rule".into());
    }
    response.headers_mut().remove(header::TRANSFER_ENCODING);
    if seen.is_watch && response.status().is_success() {
        return Ok(watch::relay(shared, seen, response, expired));
    }
    Ok(response.map(|body| body.map_err(BoxError::from).boxed_unsync()))
}

/// A failure in the shape that the API server gives it.
fn refusal(code: u16) -> Result<Response<Body>, BoxError> {
    let reason = match code {
        409 => "Conflict".into(),
        410 => "Expired".into(),
        422 => "Invalid".into(),
        500 => "InternalError".into(),
        504 => "Timeout".into(),
        _ => StatusCode::from_u16(code)?.canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    let mut status = json!({
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "message": "injected by the fault proxy",
        "reason": reason,
        "code": code,
    });
    let mut response = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    if code == 429 {
        status["details"] = json!({"retryAfterSeconds": 1});
        response = response.header(header::RETRY_AFTER, 1);
    }
    Ok(response.body(Full::from(status.to_string()).map_err(BoxError::from).boxed_unsync())?)
}
