//! Relays a watch event by event, so that events can be delayed, held or cut off.

use std::{future::ready, sync::Arc};

use bytes::{Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt, stream};
use http::{Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use tokio::{
    sync::mpsc,
    time::{Instant, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tower::BoxError;

use super::{Fault, ProxiedRequest, Shared, forward::Body, rules::Target};

const EXPIRED: &str = concat!(
    r#"{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","metadata":{},"status":"Failure","#,
    r#""message":"too old resource version","reason":"Expired","code":410}}"#,
    "\n"
);

pub(super) fn relay(
    shared: Arc<Shared>,
    request: ProxiedRequest,
    response: Response<Incoming>,
    expired: CancellationToken,
) -> Response<Body> {
    let (head, body) = response.into_parts();
    let content_type = head.headers.get(header::CONTENT_TYPE);
    let is_json = content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/json"));

    // Reading ahead stamps each event with its real time, so that delays do not add up.
    let (sender, queue) = mpsc::unbounded_channel();
    let reader = AbortOnDropHandle::new(tokio::spawn(read(body, is_json, sender)));
    let events = stream::unfold((queue, reader, shared, request), |mut state| async move {
        let (queue, _reader, shared, request) = &mut state;
        let (arrived, event) = queue.recv().await?;
        let faults = shared.rules.lock().strike(request, Target::Event);
        for (fault, removed) in faults {
            match fault {
                Fault::DelayEvents(delay) => {
                    timeout(delay.saturating_sub(arrived.elapsed()), removed.cancelled()).await.ok();
                }
                _ => removed.cancelled().await,
            }
        }
        Some((event, state))
    });

    let cut_off = expired.clone().cancelled_owned();
    let farewell =
        stream::iter([Ok(Bytes::from(EXPIRED))]).filter(move |_| ready(is_json && expired.is_cancelled()));
    let frames = events.take_until(cut_off).chain(farewell).map_ok(Frame::data).map_err(BoxError::from);
    Response::from_parts(head, StreamBody::new(frames).boxed_unsync())
}

/// Queues each line of a JSON watch, or each chunk of any other.
async fn read(body: Incoming, is_json: bool, queue: mpsc::UnboundedSender<(Instant, hyper::Result<Bytes>)>) {
    let send = |event| drop(queue.send((Instant::now(), event)));
    let mut chunks = body.into_data_stream();
    let mut buffer = BytesMut::new();
    while let Some(chunk) = chunks.next().await {
        match chunk {
            Ok(chunk) if is_json => buffer.extend_from_slice(&chunk),
            other => send(other),
        }
        while let Some(end) = buffer.iter().position(|byte| *byte == b'\n') {
            send(Ok(buffer.split_to(end + 1).freeze()));
        }
    }
}
