//! HTTP to users' pods, which are trusted with nothing: not time, memory, names or redirects.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use bytes::Bytes;
use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use oarlock_api::{StringMap, problem::Quoted};
use oarlock_controller_runtime::{Key, root_cause};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::time::timeout;
use tracing::info;

use crate::Settings;

const FOR_A_REQUEST: Duration = Duration::from_secs(5);
const FOR_A_FOLDER: Duration = Duration::from_secs(30);
const LARGEST_LIST: usize = 64 * 1024;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A folder with a `list.json` of its files.
pub struct Folder {
    pub path: &'static str,
    pub most_files: usize,
    /// Of all the files together.
    pub most_bytes: usize,
    pub is_name: fn(&str) -> bool,
}

pub enum Offer<T> {
    Known(T),
    /// The pod redirects or wants a login. What was stored stays, and asking again is no use.
    Withheld,
}

#[derive(Clone)]
pub struct Fetcher(Client<HttpConnector, Empty<Bytes>>);

/// One service's pods.
pub struct Site<'a> {
    fetcher: &'a Fetcher,
    base: String,
    host: String,
}

impl Fetcher {
    pub fn new() -> Self {
        // A kept connection could lead to a pod of the last rollout.
        Self(Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build_http())
    }

    /// Goes by the Service's address, since its name could be made to resolve to anything.
    pub fn site(&self, settings: &Settings, key: &Key, service: &Value) -> Option<Site<'_>> {
        let address: IpAddr = service["spec"]["clusterIP"].as_str()?.parse().ok()?;
        let base = settings
            .service_url
            .as_ref()
            .map_or(format!("http://{}", SocketAddr::new(address, 80)), ToString::to_string);
        Some(Site {
            fetcher: self,
            base: base.trim_end_matches('/').to_owned(),
            host: format!("{}.{}", key.name(), key.namespace()),
        })
    }
}

impl Site<'_> {
    pub async fn has(&self, path: &str) -> Result<Offer<bool>, String> {
        Ok(match self.ask(Method::HEAD, path, 0).await? {
            Offer::Known(body) => Offer::Known(body.is_some()),
            Offer::Withheld => Offer::Withheld,
        })
    }

    /// Each file by its name; none if there is no such folder.
    pub async fn folder(&self, folder: &Folder) -> Result<Offer<StringMap>, String> {
        let late = |_| Err(format!("{} took more than {FOR_A_FOLDER:?}", folder.path));
        timeout(FOR_A_FOLDER, self.files(folder)).await.unwrap_or_else(late)
    }

    async fn files(&self, folder: &Folder) -> Result<Offer<StringMap>, String> {
        let list = format!("{}/list.json", folder.path);
        let Offer::Known(listed) = self.ask(Method::GET, &list, LARGEST_LIST).await? else {
            return Ok(Offer::Withheld);
        };
        let names = listed.map(|body| serde_json::from_slice::<Option<Vec<String>>>(&body)).transpose();
        let names =
            names.map_err(|_| format!("{list} is not a JSON list of names"))?.flatten().unwrap_or_default();
        if names.len() > folder.most_files {
            return Err(format!("{list} names more than {} files", folder.most_files));
        }
        let (mut files, mut room) = (StringMap::new(), folder.most_bytes);
        for name in names {
            if !(folder.is_name)(&name) {
                return Err(format!("{list} has {}, which cannot be a file's name", Quoted(&name)));
            }
            let path = format!("{}/{}", folder.path, utf8_percent_encode(&name, ESCAPED));
            let Offer::Known(Some(body)) = self.ask(Method::GET, &path, room).await? else {
                return Err(format!("{path} is listed but not served"));
            };
            room -= body.len();
            files.insert(
                name,
                String::from_utf8(body.into()).map_err(|_| format!("{path} is not UTF-8 text"))?,
            );
        }
        Ok(Offer::Known(files))
    }

    /// The body, or `None` for a 404.
    async fn ask(&self, method: Method, path: &str, room: usize) -> Result<Offer<Option<Bytes>>, String> {
        let request = Request::builder()
            .method(method)
            .uri([&self.base, path].concat())
            .header(header::HOST, &self.host);
        let exchange = async {
            let request = request.body(Empty::new()).map_err(|error| error.to_string())?;
            let reply = self.fetcher.0.request(request).await.map_err(|error| root_cause(&error))?;
            match reply.status() {
                StatusCode::OK => match Limited::new(reply.into_body(), room).collect().await {
                    Ok(body) => Ok(Offer::Known(Some(body.to_bytes()))),
                    Err(error) if error.is::<LengthLimitError>() => {
                        Err(format!("more than the {room} bytes that there is room for"))
                    }
                    Err(error) => Err(root_cause(&*error)),
                },
                StatusCode::NOT_FOUND => Ok(Offer::Known(None)),
                status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                    Err(status.to_string())
                }
                status => {
                    info!(host = self.host, path, %status, "the pods withhold a page");
                    Ok(Offer::Withheld)
                }
            }
        };
        let answer = timeout(FOR_A_REQUEST, exchange)
            .await
            .unwrap_or_else(|_| Err(format!("no answer in {FOR_A_REQUEST:?}")));
        answer.map_err(|why| format!("{path}: {why}"))
    }
}
