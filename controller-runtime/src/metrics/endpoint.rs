//! `/metrics`, and who may read it.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec},
    authorization::v1::{NonResourceAttributes, SubjectAccessReviewSpec},
};
use kube::{Api, Client, api::PostParams};
use prometheus::{TEXT_FORMAT, TextEncoder};
use tracing::warn;

use crate::{Queue, describe, rbac};

struct Endpoint {
    /// `None` lets anyone read.
    reviewer: Option<Client>,
    queues: Vec<Queue>,
}

pub(crate) fn router(reviewer: Option<Client>, queues: Vec<Queue>) -> Router {
    Router::new().route("/metrics", get(scrape)).with_state(Arc::new(Endpoint { reviewer, queues }))
}

async fn scrape(
    State(endpoint): State<Arc<Endpoint>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, StatusCode> {
    if let Some(client) = &endpoint.reviewer {
        authorize(client, &headers).await?;
    }
    endpoint.queues.iter().for_each(Queue::measure);
    let text = TextEncoder::new().encode_to_string(&prometheus::gather());
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?))
}

async fn authorize(client: &Client, headers: &HeaderMap) -> Result<(), StatusCode> {
    let unanswered = |error: kube::Error| {
        warn!(error = describe(&error), "cannot review a request for metrics");
        StatusCode::INTERNAL_SERVER_ERROR
    };
    let token =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let spec = TokenReviewSpec { token: token.ok_or(StatusCode::UNAUTHORIZED)?.to_owned(), audiences: None };
    let review = TokenReview { spec, ..Default::default() };
    let review =
        Api::all(client.clone()).create(&PostParams::default(), &review).await.map_err(unanswered)?;
    let user =
        review.status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user);
    let access = SubjectAccessReviewSpec {
        non_resource_attributes: Some(NonResourceAttributes {
            path: Some("/metrics".into()),
            verb: Some("get".into()),
        }),
        ..Default::default()
    };
    let allowed =
        rbac::may(client, user.ok_or(StatusCode::UNAUTHORIZED)?, access).await.map_err(unanswered)?;
    allowed.then_some(()).ok_or(StatusCode::FORBIDDEN)
}
