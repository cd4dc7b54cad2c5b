//! `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::{
    Router,
    http::{StatusCode, Uri},
    routing::get,
};

pub(crate) type Check = Box<dyn Fn() -> Result<(), String> + Send + Sync>;

pub(crate) fn router(ready_checks: Vec<(String, Check)>) -> Router {
    let ready_checks = Arc::new(ready_checks);
    Router::new()
        .route("/healthz", get(async |uri: Uri| answer("healthz", &[], &uri)))
        .route("/readyz", get(async move |uri: Uri| answer("readyz", &ready_checks, &uri)))
}

/// In the format of the API server's own probes.
fn answer(probe: &str, checks: &[(String, Check)], uri: &Uri) -> (StatusCode, String) {
    let (mut report, mut passed) = (String::from("[+]ping ok\n"), true);
    for (name, check) in checks {
        report += &match check() {
            Ok(()) => format!("[+]{name} ok\n"),
            Err(why) => {
                passed = false;
                format!("[-]{name} failed: {why}\n")
            }
        };
    }
    let verbose = uri.query().is_some_and(|query| query.split(['&', '=']).any(|word| word == "verbose"));
    match (passed, verbose) {
        (true, false) => (StatusCode::OK, "ok".to_owned()),
        (true, true) => (StatusCode::OK, format!("{report}{probe} check passed\n")),
        (false, _) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{report}{probe} check failed\n")),
    }
}
