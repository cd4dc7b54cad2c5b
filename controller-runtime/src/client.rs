//! The transport under `kube::Client`: HTTP/2 with keep-alive, a deadline on every call, a short
//! retry when throttled, metrics, and the leader's fence.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Either, Full, combinators::BoxBody};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::time::{sleep, timeout};
use tower::{BoxError, ServiceBuilder, service_fn};

use crate::{Fence, metrics::REQUESTS};

/// A little over the API server's own limit, so that a write which we give up on has ended there too.
const CALL_DEADLINE: Duration = Duration::from_secs(65);
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const PING: Duration = Duration::from_secs(10);
const THROTTLED_RETRIES: u32 = 3;
const LONGEST_THROTTLE_SECONDS: u64 = 5;
/// Half of what an API server allows on one connection. One more would wait, unanswered, for another to end.
const WATCHES_A_CONNECTION: usize = 50;
/// Bounds what an unread watch can buffer.
const STREAM_WINDOW: u32 = 256 * 1024;

type Pool = legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>;
type Reply = Response<Either<BoxBody<Bytes, hyper::Error>, Full<Bytes>>>;

struct Transport {
    calls: Pool,
    /// Connections of their own, so that calls at the stream limit never hold a watch back. Each open
    /// watch holds a reference to its pool.
    watches: Mutex<Vec<Arc<Pool>>>,
    connector: HttpsConnector<HttpConnector>,
    user_agent: HeaderValue,
    fence: Option<Fence>,
}

/// A client with connections of its own. With a fence, it writes only while that is open.
pub(crate) fn connect(config: &Config, binary: &str, fence: Option<Fence>) -> Result<Client, BoxError> {
    let mut config = config.clone();
    if let Some(token) = &mut config.auth_info.token {
        // A YAML block leaves a line break on it, and kube panics on one that no header can hold.
        *token = token.expose_secret().trim().into();
        if !token.expose_secret().chars().all(|c| c.is_ascii_graphic()) {
            return Err("the token has a space, a line break or a character that is not ASCII".into());
        }
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_DEADLINE));
    tcp.set_keepalive(Some(PING));
    let mut tls =
        HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_or_http();
    if let Some(name) = &config.tls_server_name {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.clone().try_into()?));
    }
    let connector = tls.enable_all_versions().wrap_connector(tcp);
    let user_agent = format!("{binary}/{}", env!("CARGO_PKG_VERSION")).parse()?;
    let transport = Arc::new(Transport {
        calls: pool(&connector),
        watches: Mutex::default(),
        connector,
        user_agent,
        fence,
    });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service(service_fn(move |request| transport.clone().send(request)));
    Ok(Client::new(service, config.default_namespace.clone()))
}

fn pool(connector: &HttpsConnector<HttpConnector>) -> Pool {
    legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(PING)
        .http2_keep_alive_timeout(PING)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        .build(connector.clone())
}

impl Transport {
    fn pool_for_a_watch(&self) -> Arc<Pool> {
        let mut pools = self.watches.lock();
        let roomy = pools.iter().find(|pool| Arc::strong_count(pool) <= WATCHES_A_CONNECTION).cloned();
        roomy.unwrap_or_else(|| pools.push_mut(Arc::new(pool(&self.connector))).clone())
    }

    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Reply, BoxError> {
        let (mut head, body) = request.into_parts();
        head.headers.insert(header::USER_AGENT, self.user_agent.clone());
        let request = Request::from_parts(head, Full::new(body.collect().await?.to_bytes()));
        for _ in 0..THROTTLED_RETRIES {
            let reply = self.try_once(request.clone()).await?;
            // Only a 429 says that the call had no effect, so only it is repeated here.
            if reply.status() != StatusCode::TOO_MANY_REQUESTS {
                return Ok(reply);
            }
            let asked =
                reply.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            sleep(Duration::from_secs(asked.unwrap_or(1).min(LONGEST_THROTTLE_SECONDS))).await;
        }
        self.try_once(request).await
    }

    async fn try_once(&self, request: Request<Full<Bytes>>) -> Result<Reply, BoxError> {
        let (method, uri) = (request.method().clone(), request.uri().clone());
        if method != Method::GET && self.fence.as_ref().is_some_and(|fence| fence.open_since().is_none()) {
            return Err("not the leader, so the write was not sent".into());
        }
        let exchange = async {
            if uri.query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true")) {
                let pool = self.pool_for_a_watch();
                let reply = pool.request(request).await?;
                let holding = move |frame| {
                    let _held = &pool;
                    frame
                };
                return Ok(reply.map(|body| Either::Left(body.map_frame(holding).boxed())));
            }
            let (head, body) = self.calls.request(request).await?.into_parts();
            Ok(Response::from_parts(head, Either::Right(Full::new(body.collect().await?.to_bytes()))))
        };
        let reply: Result<Reply, BoxError> = timeout(CALL_DEADLINE, exchange)
            .await
            .unwrap_or_else(|_| Err("the API server did not answer".into()));
        let status = reply.as_ref().ok().map(Response::status);
        let code = status.as_ref().map_or("<error>", StatusCode::as_str);
        let host = uri.authority().map_or("", |authority| authority.as_str());
        REQUESTS.with_label_values(&[code, method.as_str(), host]).inc();
        reply
    }
}
