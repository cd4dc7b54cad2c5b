//! The HTTP and TLS server behind probes, metrics and webhooks.

use std::{io, net::TcpListener, sync::Arc, time::Duration};

use axum::{
    Router,
    http::{HeaderValue, header},
    middleware::map_response,
    response::Response,
};
use axum_server::{
    Handle,
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::PrivateKeyDer,
    server::ResolvesServerCert,
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tower::BoxError;

use crate::Address;

/// A connection that stays silent for this long is closed.
const FIRST_REQUEST: Duration = Duration::from_secs(120);
/// How long requests in flight get to finish once the listener has closed.
const LAST_REQUESTS: Duration = Duration::from_secs(10);

/// A TLS server for the [`Manager`](crate::Manager) to run, leader or not.
pub struct TlsServer {
    /// Where it listens.
    pub address: Address,
    /// Asked at every handshake, so a new certificate needs no restart.
    pub certificate: Arc<dyn ResolvesServerCert>,
    /// What it serves.
    pub router: Router,
    /// How long it goes on serving after SIGTERM, while its Service learns that it is leaving.
    pub drain: Duration,
}

impl TlsServer {
    pub(crate) async fn run(
        self,
        listener: TcpListener,
        http2: bool,
        stop: CancellationToken,
    ) -> io::Result<()> {
        let mut tls = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_cert_resolver(self.certificate);
        tls.alpn_protocols =
            http2.then(|| b"h2".to_vec()).into_iter().chain([b"http/1.1".to_vec()]).collect();
        let acceptor =
            RustlsAcceptor::new(RustlsConfig::from_config(Arc::new(tls))).acceptor(NoDelayAcceptor);

        // While draining, each reply ends its connection, so that no request meets one that is closing.
        let draining = stop.clone();
        let router = self.router.layer(map_response(move |mut response: Response| {
            if draining.is_cancelled() {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            std::future::ready(response)
        }));
        let handle = Handle::new();
        let server = axum_server::from_tcp(listener)?
            .acceptor(acceptor)
            .first_request_timeout(FIRST_REQUEST)
            .handle(handle.clone());
        let server = if http2 { server } else { server.http1_only() };
        tokio::spawn(async move {
            stop.cancelled().await;
            sleep(self.drain).await;
            handle.graceful_shutdown(Some(LAST_REQUESTS));
        });
        server.serve(router.into_make_service()).await
    }
}

/// Serves until the process ends.
pub(crate) async fn serve_plain(listener: TcpListener, router: Router) -> io::Result<()> {
    axum_server::from_tcp(listener)?
        .http1_only()
        .first_request_timeout(FIRST_REQUEST)
        .serve(router.into_make_service())
        .await
}

pub(crate) fn self_signed() -> Result<Arc<dyn ResolvesServerCert>, BoxError> {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let certified = CertifiedKey::from_der(vec![made.cert.der().clone()], key, &crypto_provider())?;
    Ok(Arc::new(SingleCertAndKey::from(certified)))
}

/// The cryptography behind every server and client of the process.
#[expect(deprecated, reason = "kube and rcgen use ring; a second provider would make the default ambiguous")]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
