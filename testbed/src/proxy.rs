//! A proxy that injects faults between a client and the API server.

mod forward;
mod rules;
mod watch;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use jiff::Timestamp;
use parking_lot::Mutex;
pub use rules::{Fault, Rule, RuleId};
use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use self::rules::Rules;
use crate::{
    ControlPlane, Error, Result,
    control_plane::{Transport, crypto, write_kubeconfig},
    error::During,
    net::Server,
};

/// A request that reached a [`FaultProxy`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProxiedRequest {
    /// The HTTP method, such as `PATCH`.
    pub method: String,
    /// The path, without the query.
    pub path: String,
    /// Whether it opens a watch.
    pub is_watch: bool,
    /// The status that the API server or a rule gave it, if any yet, even if the reply was dropped.
    pub code: Option<u16>,
    /// When it arrived.
    pub time: Timestamp,
}

/// An HTTPS proxy on 127.0.0.1 in front of the API server, which misbehaves by [`Rule`].
///
/// It speaks HTTP/2 and HTTP/1.1 and passes bearer tokens through, so RBAC applies as usual.
pub struct FaultProxy {
    server: Server,
    shared: Arc<Shared>,
    dir: PathBuf,
}

struct Shared {
    upstream: String,
    transport: Transport,
    rules: Mutex<Rules>,
    requests: Mutex<Vec<ProxiedRequest>>,
    /// Cancelled and replaced to expire the watches that are open.
    expiry: Mutex<CancellationToken>,
}

impl FaultProxy {
    /// Starts with no rules, on the current runtime, and runs until dropped.
    pub async fn start(plane: &ControlPlane) -> Result<Self> {
        let shared = Arc::new(Shared {
            upstream: plane.url(),
            transport: plane.transport()?,
            rules: Mutex::default(),
            requests: Mutex::default(),
            expiry: Mutex::default(),
        });
        let (tls, state) = (acceptor(plane).during("set up TLS")?, shared.clone());
        let server = Server::start(move |stream| {
            let (handshake, state) = (tls.accept(stream), state.clone());
            async move {
                let stream = TokioIo::new(handshake.await.ok()?);
                let service = service_fn(move |request| forward::handle(state.clone(), request));
                auto::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await.ok()
            }
        });
        Ok(Self { server: server.await?, shared, dir: plane.dir().into() })
    }

    /// Copies one of the control plane's kubeconfigs so that it points here, and returns the copy's path.
    pub fn kubeconfig_for(&self, kubeconfig: impl AsRef<Path>) -> Result<PathBuf> {
        let path = kubeconfig.as_ref();
        let text = fs::read_to_string(path).during(format_args!("read {}", path.display()))?;
        if !text.contains(&self.shared.upstream) {
            return Err(Error::Usage(format!("{} is not for this control plane", path.display())));
        }
        let url = format!("https://127.0.0.1:{}", self.server.port);
        write_kubeconfig(&self.dir, &text.replace(&self.shared.upstream, &url))
    }

    /// Adds a rule. Rules apply in the order added, until one settles a request's fate.
    pub fn add(&self, rule: Rule) -> RuleId {
        self.shared.rules.lock().add(rule)
    }

    /// Removes a rule, and releases what it is delaying or holding.
    pub fn remove(&self, id: RuleId) {
        self.shared.rules.lock().remove(id);
    }

    /// Removes every rule.
    pub fn clear(&self) {
        self.shared.rules.lock().clear();
    }

    /// How often a rule has struck, also after it was removed.
    pub fn hits(&self, id: RuleId) -> usize {
        self.shared.rules.lock().hits(id)
    }

    /// Ends every open watch with a 410 error event. Events that are held or delayed are lost.
    pub fn expire_watches(&self) {
        std::mem::take(&mut *self.shared.expiry.lock()).cancel();
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<ProxiedRequest> {
        self.shared.requests.lock().clone()
    }
}

/// Serves the API server's own certificate, which its clients already trust.
fn acceptor(plane: &ControlPlane) -> Result<TlsAcceptor, rustls::Error> {
    let serving = &plane.credentials.serving;
    let key = PrivateKeyDer::Pkcs8(serving.signing_key.serialize_der().into());
    let mut config = ServerConfig::builder_with_provider(crypto().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![serving.cert.der().clone()], key)?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}
