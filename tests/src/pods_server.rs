//! One HTTP server on loopback, in the place of the pods of any number of Services.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use parking_lot::Mutex;
use tokio::{net::TcpListener, task::JoinSet};

/// The answer at one path.
#[derive(Clone)]
pub enum Page {
    /// This, with status 200.
    Text(String),
    /// Nothing, with this status.
    Status(u16),
    /// A redirect to this path.
    Moved(&'static str),
    /// None, ever.
    Silence,
}

#[derive(Default)]
struct Site {
    pages: HashMap<(String, String), Page>,
    asked: Vec<String>,
}

/// Answers 404 wherever it has no page.
pub struct PodsServer {
    /// The flag that has `controller-kogito` ask it.
    pub flag: String,
    site: Arc<Mutex<Site>>,
    _task: JoinSet<std::io::Result<()>>,
}

impl PodsServer {
    /// Serves until it is dropped.
    pub async fn start() -> Self {
        let (listener, site) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::default());
        let (flag, mut task) =
            (format!("--service-url=http://{}", listener.local_addr().unwrap()), JoinSet::new());
        task.spawn(
            axum::serve(listener, Router::new().fallback(answer).with_state(Arc::clone(&site))).into_future(),
        );
        Self { flag, site, _task: task }
    }

    /// Sets a page of the Service with this name or, for `*`, of any other.
    pub fn serve(&self, service: &str, path: &str, page: Page) {
        self.site.lock().pages.insert((service.into(), path.into()), page);
    }

    /// Sets the files of a folder, and its `list.json`.
    pub fn serve_folder(&self, service: &str, folder: &str, files: &[(&str, &str)]) {
        let names: Vec<_> = files.iter().map(|(name, _)| name).collect();
        self.serve(
            service,
            &format!("{folder}/list.json"),
            Page::Text(serde_json::to_string(&names).unwrap()),
        );
        for (name, text) in files {
            self.serve(
                service,
                &format!("{folder}/{}", name.replace(' ', "%20")),
                Page::Text(text.to_string()),
            );
        }
    }

    /// The path of each request so far.
    pub fn asked(&self) -> Vec<String> {
        self.site.lock().asked.clone()
    }
}

async fn answer(State(site): State<Arc<Mutex<Site>>>, request: Request) -> Response {
    let (host, path) = (request.headers()[header::HOST].to_str().unwrap(), request.uri().path());
    let page = {
        let mut site = site.lock();
        site.asked.push(path.to_owned());
        let services = [host.split('.').next().unwrap(), "*"];
        services.iter().find_map(|service| site.pages.get(&(service.to_string(), path.to_owned())).cloned())
    };
    match page.unwrap_or(Page::Status(404)) {
        Page::Text(text) => text.into_response(),
        Page::Status(code) => StatusCode::from_u16(code).unwrap().into_response(),
        Page::Moved(to) => Redirect::temporary(to).into_response(),
        Page::Silence => std::future::pending().await,
    }
}
