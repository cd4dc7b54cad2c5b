//! Starts, supervises and stops the parts of one binary.

use std::{io, net::TcpListener, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture, future::join_all};
use kube::{Client, Config, config::Kubeconfig};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    task::JoinSet,
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use tower::BoxError;
use tracing::{info, warn};

use crate::{
    Address, Cache, Fence, Flags, Key, Queue, Raw, Reconciler, Recorder, TlsServer, Watch, WatchState,
    client, controller::Controller, election::Election, logging, metrics, probes, root_cause, server,
};

/// How long reconciles in flight get after SIGTERM. Below a pod's default grace period of 30 s.
const LAST_RECONCILES: Duration = Duration::from_secs(20);
/// Of busy namespaces that each have workers of their own.
const MOST_LANES: usize = 1024;
const LAST_EVENTS: Duration = Duration::from_secs(2);

/// Why a manager could not start or had to stop.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no usable kubeconfig or service account.
    #[error("cannot set up the connection to the cluster: {0}")]
    Connect(String),
    /// A port is taken or an address is not this host's.
    #[error("cannot listen on {0}")]
    Listen(Address, #[source] io::Error),
    /// The process cannot be told to stop.
    #[error("cannot listen for signals")]
    Signals(#[source] io::Error),
    /// A server or background task ended before it was told to.
    #[error("a part of the process stopped")]
    Stopped(#[source] BoxError),
}

/// One binary's client, caches, controllers and servers.
///
/// Set it up, then [`run`](Self::run) it. Caches fill and servers answer in every replica; controllers
/// run only in the leader. A leader that loses its Lease aborts its reconciles and stands by.
pub struct Manager {
    /// Read when the manager runs, so a binary can first fill in from its configuration what the
    /// command line left open.
    pub flags: Flags,
    name: String,
    namespace: String,
    client: Client,
    /// Not fenced, and on its own connection so that a busy controller cannot delay a renewal.
    housekeeping: Client,
    fence: Fence,
    recorder: Recorder,
    stop: CancellationToken,
    lease: Option<String>,
    /// Each with the cache itself, which keeps its watch going for listeners and indexes.
    caches: Vec<(watch::Receiver<WatchState>, Box<dyn Send + Sync>)>,
    ready_checks: Vec<(String, probes::Check)>,
    controllers: Vec<Arc<Controller>>,
    servers: Vec<TlsServer>,
    tasks: Vec<BoxFuture<'static, ()>>,
}

impl Manager {
    /// Sets up logging and the client. `name` identifies the binary in Events and to the API server.
    pub async fn new(name: &str, flags: Flags) -> Result<Self, Error> {
        logging::init(flags.log_format, flags.log_level);
        let cannot_connect = |error: BoxError| Error::Connect(root_cause(&*error));
        let config = cluster_config(&flags).await.map_err(cannot_connect)?;
        let fence = Fence::default();
        let housekeeping = client::connect(&config, name, None).map_err(cannot_connect)?;
        Ok(Self {
            client: client::connect(&config, name, Some(fence.clone())).map_err(cannot_connect)?,
            namespace: flags
                .namespace
                .clone()
                .filter(|name| !name.is_empty())
                .unwrap_or(config.default_namespace),
            recorder: Recorder::start(housekeeping.clone(), name),
            name: name.to_owned(),
            stop: CancellationToken::new(),
            lease: None,
            caches: Vec::new(),
            ready_checks: Vec::new(),
            controllers: Vec::new(),
            servers: Vec::new(),
            tasks: Vec::new(),
            flags,
            housekeeping,
            fence,
        })
    }

    /// The client. It sends a write only while the manager runs and, if it elects, leads.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// The binary's name, which is also its field manager.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The binary's own namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Tells whether, and since when, this process leads.
    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    /// The event recorder.
    pub fn recorder(&self) -> Recorder {
        self.recorder.clone()
    }

    /// Starts a cache, as [`Cache::start`] does. Readiness and the controllers wait for it to sync.
    pub fn cache<T: PartialEq + Send + Sync + 'static>(
        &mut self,
        watch: Watch,
        project: impl Fn(&Raw) -> serde_json::Result<Option<T>> + Send + Sync + 'static,
    ) -> Cache<T> {
        let plural = watch.resource().plural.clone();
        let cache = Cache::start(self.client(), watch, project);
        self.wait_for(&plural, cache.state(), Box::new(cache.clone()));
        cache
    }

    /// Has readiness and the controllers wait for a cache, and keeps it going.
    pub(crate) fn wait_for(
        &mut self,
        plural: &str,
        state: watch::Receiver<WatchState>,
        cache: Box<dyn Send + Sync>,
    ) {
        self.caches.push((state.clone(), cache));
        self.ready_check(&format!("cache-{plural}"), move || match &*state.borrow() {
            WatchState { synced: true, .. } => Ok(()),
            WatchState { error, .. } => Err(error.as_ref().map_or("listing".into(), ToString::to_string)),
        });
    }

    /// Has `reconciler` run on the keys of `queue`, up to `workers` at a time.
    pub fn controller(&mut self, queue: Queue, workers: usize, reconciler: impl Reconciler) {
        // A quarter of the workers stays free of any one namespace, whose calls may all be hanging.
        self.controllers.push(Controller::new(queue, workers, workers - workers / 4, reconciler));
    }

    /// Like [`controller`](Self::controller), with `workers` for each namespace of the keys, so that
    /// any number of those can hang and delay no other. For keys whose namespace names a remote cluster.
    pub fn controller_per_namespace(&mut self, queue: Queue, workers: usize, reconciler: impl Reconciler) {
        self.controllers.push(Controller::new(
            queue,
            workers.saturating_mul(MOST_LANES),
            workers,
            reconciler,
        ));
    }

    /// Runs the controllers only while holding this Lease, unless `--leader-elect` is false.
    pub fn elect(&mut self, lease: &str) {
        self.lease = Some(lease.to_owned());
    }

    /// Adds a check to `/readyz`. Its error says what is missing.
    pub fn ready_check(
        &mut self,
        name: &str,
        check: impl Fn() -> Result<(), String> + Send + Sync + 'static,
    ) {
        self.ready_checks.push((name.to_owned(), Box::new(check)));
    }

    /// Adds a server.
    pub fn serve(&mut self, server: TlsServer) {
        self.servers.push(server);
    }

    /// Adds a task that runs in every replica until the process ends. If it ends first, so does the
    /// process, with an error.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.push(task.boxed());
    }

    /// Runs until SIGTERM or SIGINT. Then readiness fails, reconciles in flight finish, the Lease is
    /// released and the servers drain.
    pub async fn run(mut self) -> Result<(), Error> {
        self.stop_on_signal().map_err(Error::Signals)?;
        let lease = self.lease.take().filter(|_| self.flags.leader_elect != Some(false));
        let election = lease.map(|lease| {
            let (key, duration) =
                (Key::new(&self.namespace, &lease), Duration::from_secs(self.flags.lease_duration));
            Election::new(self.housekeeping.clone(), key, duration, self.fence())
        });
        if election.is_none() {
            self.fence.open_until(None);
        }
        let (mut endless, mut draining) = self.start_parts()?;
        info!(namespace = self.namespace, version = env!("CARGO_PKG_VERSION"), "started");
        let work = async {
            self.control(election).await;
            self.recorder.flush(LAST_EVENTS).await;
        };
        let drained = async {
            while let Some(ended) = draining.join_next().await {
                ended??;
            }
            Ok(())
        };
        tokio::select! {
            done = async { tokio::try_join!(work.map(Ok), drained) } => done.map(drop).map_err(Error::Stopped),
            Some(ended) = endless.join_next() => Err(Error::Stopped(match ended {
                Ok(Ok(())) => "a background task returned".into(),
                Ok(Err(error)) => error.into(),
                Err(panic) => panic.into(),
            })),
        }
    }

    fn stop_on_signal(&mut self) -> io::Result<()> {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let (stop, stopping) = (self.stop.clone(), self.stop.clone());
        tokio::spawn(async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            info!("stopping");
            stop.cancel();
        });
        self.ready_check(
            "running",
            move || if stopping.is_cancelled() { Err("stopping".into()) } else { Ok(()) },
        );
        Ok(())
    }

    /// Returns the parts that never end, and those that end when they have drained.
    fn start_parts(&mut self) -> Result<(Parts, Parts), Error> {
        let (mut endless, mut draining) = (JoinSet::new(), JoinSet::new());
        let address = self.flags.metrics_addr.clone().unwrap_or(Address::Port(8443));
        let queues = self.controllers.iter().map(|controller| controller.queue.clone()).collect();
        if !self.flags.metrics_plain_http {
            let certificate = server::self_signed().map_err(Error::Stopped)?;
            let router = metrics::endpoint::router(Some(self.housekeeping.clone()), queues);
            self.serve(TlsServer { address, certificate, router, drain: Duration::ZERO });
        } else if let Some(listener) = listen(&address)? {
            endless.spawn(server::serve_plain(listener, metrics::endpoint::router(None, queues)));
        }
        for server in self.servers.drain(..) {
            if let Some(listener) = listen(&server.address)? {
                draining.spawn(server.run(listener, self.flags.enable_http2, self.stop.clone()));
            }
        }
        if let Some(listener) = listen(self.flags.health_addr.as_ref().unwrap_or(&Address::Port(8081)))? {
            endless
                .spawn(server::serve_plain(listener, probes::router(std::mem::take(&mut self.ready_checks))));
        }
        for task in self.tasks.drain(..) {
            endless.spawn(task.map(Ok));
        }
        Ok((endless, draining))
    }

    async fn control(&self, election: Option<Election>) {
        let synced = join_all(self.caches.iter().map(async |(state, _)| {
            let _ = state.clone().wait_for(|state| state.synced).await;
        }));
        if self.stop.run_until_cancelled(synced).await.is_none() {
            return;
        }
        let Some(mut election) = election else { return self.lead().await };
        while self.stop.run_until_cancelled(election.acquire()).await.is_some() {
            self.controllers.iter().for_each(|controller| controller.queue.demote_all());
            tokio::select! {
                () = self.lead() => break,
                () = election.hold() => {}
            }
        }
        election.release().await;
    }

    /// Runs the controllers until told to stop, and a little longer for what is in flight.
    async fn lead(&self) {
        let runs = join_all(self.controllers.iter().map(|controller| controller.clone().run(&self.stop)));
        tokio::select! {
            _ = async { tokio::join!(runs, self.stop.cancelled()) } => {}
            () = self.stop.cancelled().then(|()| sleep(LAST_RECONCILES)) => warn!("aborting unfinished reconciles"),
        }
    }
}

type Parts = JoinSet<io::Result<()>>;

fn listen(address: &Address) -> Result<Option<TcpListener>, Error> {
    address.bind().map_err(|error| Error::Listen(address.clone(), error))
}

async fn cluster_config(flags: &Flags) -> Result<Config, BoxError> {
    let kubeconfig = match (&flags.kubeconfig, Config::incluster()) {
        (Some(path), _) => Kubeconfig::read_from(path)?,
        (None, Ok(in_cluster)) => return Ok(in_cluster),
        (None, Err(_)) => {
            Kubeconfig::from_env()?.ok_or("not in a pod, and neither --kubeconfig nor KUBECONFIG is set")?
        }
    };
    Ok(Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?)
}
