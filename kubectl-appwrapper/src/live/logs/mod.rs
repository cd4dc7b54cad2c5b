//! `logs`.

mod lines;

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    io::{self, IsTerminal},
    pin::pin,
    rc::Rc,
    time::Duration,
};

use anyhow::{Result, ensure};
use futures::{
    AsyncBufRead, AsyncBufReadExt, StreamExt, TryStreamExt,
    stream::{self, FuturesUnordered},
};
use k8s_openapi::api::core::v1;
use kube::{Api, Client, api::LogParams};
use oarlock_api::{
    duration,
    problem::Quoted,
    workload::{AppWrapper, Phase},
};
use oarlock_controller_runtime::{Cache, Key, describe, status_code};
use tokio::time::{sleep, timeout};

use self::lines::Lines;
use super::{
    pod::{Pod, Run},
    view::View,
};
use crate::{
    cli::Named,
    output::{note, plain},
};

const OPENED_AHEAD: usize = 8;
const BEFORE_REOPENING: Duration = Duration::from_secs(1);
/// How long the logs are still followed once the wrapper has finished.
const LAST_LINES: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    wrapper: Named,
    /// Keep printing, through restarts and retries, until the AppWrapper has finished
    #[arg(short, long)]
    follow: bool,
    /// Only this container of each pod
    #[arg(short, long)]
    container: Option<String>,
    /// Only the last lines of each log
    #[arg(long, value_name = "LINES")]
    tail: Option<u32>,
    /// Only what is newer than this, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    since: Option<Duration>,
    /// Begin each line with its time
    #[arg(long)]
    timestamps: bool,
    /// The most logs to follow at once
    #[arg(long, value_name = "COUNT", default_value_t = 200)]
    max_log_requests: usize,
}

/// The log of one container, through all its runs.
struct Log {
    pod: Key,
    uid: String,
    container: String,
    lines: RefCell<Lines>,
    /// The run that has ended and been printed whole.
    printed: Cell<Option<Run>>,
}

struct Reader<'a> {
    api: Api<v1::Pod>,
    args: &'a Args,
}

/// By the pod's UID and the container's name.
type Logs = HashMap<(String, String), Rc<Log>>;

pub async fn run(args: &Args, client: &Client) -> Result<()> {
    let (mut view, wrapper) = View::of_one(client, &args.wrapper.name).await?;
    let (reader, mut logs) = (Reader { api: Api::default_namespaced(client.clone()), args }, Logs::new());
    let mut pods = view.pods(client, &wrapper.metadata).await?;
    if let Some(name) = &args.container {
        let (all, has_it) = (pods.all(), |pod: &Pod| pod.containers.iter().any(|(own, _)| own == name));
        ensure!(
            all.is_empty() || all.iter().any(|(_, pod)| has_it(pod)),
            "no pod has a container {}",
            Quoted(name)
        );
    }
    if args.follow {
        reader.follow_all(&mut view, &wrapper, &pods, &mut logs).await?;
        // The watch may not yet have shown the last pod's start.
        pods = view.pods(client, &wrapper.metadata).await?;
    }
    let mut due = reader.started(&pods, &mut logs);
    if logs.is_empty() {
        note("No container has a log. Pods go with their attempt; `status` shows how each one ended.");
    }
    due.retain(|log| log.printed.get() != log.run(&pods));
    let open = async |log: Rc<Log>| (reader.open(&log, false, true).await, log);
    let (mut opened, mut failures) = (pin!(stream::iter(due).map(open).buffered(OPENED_AHEAD)), 0);
    while let Some((stream, log)) = opened.next().await {
        let is_leaving = || pods.get(&log.pod).is_none_or(|pod| pod.is_leaving());
        if let Err(error) = log.copy(stream).await?
            && !is_leaving()
        {
            log.report(&error);
            failures += 1;
        }
    }
    ensure!(failures == 0, "{failures} of the logs could not be read");
    Ok(())
}

impl Reader<'_> {
    /// The chosen containers that have a log.
    fn started(&self, pods: &Cache<Pod>, logs: &mut Logs) -> Vec<Rc<Log>> {
        let (mut pods, mut started) = (pods.all(), Vec::new());
        pods.sort_by_key(|(key, _)| (key.name().len(), key.clone()));
        let is_chosen = |name: &String| self.args.container.as_ref().is_none_or(|only| only == name);
        for (key, pod) in pods {
            for (container, _) in pod.containers.iter().filter(|(name, run)| run.is_some() && is_chosen(name))
            {
                let new = || {
                    let prefix = format!("[{}/{container}] ", pod.name);
                    let lines = Lines::new(prefix, io::stdout().is_terminal(), self.args.timestamps).into();
                    let (uid, container) = (pod.uid.clone(), container.clone());
                    Rc::new(Log { pod: key.clone(), uid, container, lines, printed: Cell::default() })
                };
                started.push(logs.entry((pod.uid.clone(), container.clone())).or_insert_with(new).clone());
            }
        }
        started
    }

    /// Returns once the wrapper has finished.
    async fn follow_all(
        &self,
        view: &mut View,
        wrapper: &AppWrapper,
        pods: &Cache<Pod>,
        logs: &mut Logs,
    ) -> Result<()> {
        view.report_outages();
        let (mut following, mut is_first, most) = (FuturesUnordered::new(), true, self.args.max_log_requests);
        while view
            .latest(wrapper)
            .is_some_and(|latest| !matches!(latest.status.phase, Some(Phase::Succeeded | Phase::Failed)))
        {
            let followed: HashSet<_> = logs.values().map(Rc::as_ptr).collect();
            let started = self.started(pods, logs);
            let running =
                started.iter().filter(|log| log.run(pods).is_some_and(|run| run.is_running)).count();
            ensure!(running <= most, "there are over {most} logs to follow; raise --max-log-requests");
            let news = started.into_iter().filter(|log| !followed.contains(&Rc::as_ptr(log)));
            // What begins later is all news, whatever --tail and --since say.
            following.extend(news.map(|log| self.follow(log, pods, is_first)));
            is_first = false;
            tokio::select! {
                Some(ended) = following.next() => ended?,
                _ = view.changes() => {}
            }
        }
        timeout(LAST_LINES, following.try_collect()).await.unwrap_or(Ok(()))
    }

    /// Until its pod is gone. A stream ends with the container's run, and also when it is cut.
    async fn follow(&self, log: Rc<Log>, pods: &Cache<Pod>, is_trimmed: bool) -> Result<()> {
        let mut has_reported = false;
        while let Some(run) = log.run(pods) {
            if log.printed.get() != Some(run) {
                match log.copy(self.open(&log, true, is_trimmed).await).await? {
                    Ok(()) => log.printed.set(Some(run).filter(|run| !run.is_running)),
                    Err(error) if status_code(&error) == Some(403) => anyhow::bail!(describe(&error)),
                    Err(error) => {
                        sleep(BEFORE_REOPENING).await;
                        let is_news =
                            !has_reported && pods.get(&log.pod).is_some_and(|pod| !pod.is_leaving());
                        has_reported |= is_news.then(|| log.report(&error)).is_some();
                        continue;
                    }
                }
            }
            sleep(BEFORE_REOPENING).await;
        }
        Ok(())
    }

    async fn open(
        &self,
        log: &Log,
        follow: bool,
        is_trimmed: bool,
    ) -> kube::Result<impl AsyncBufRead + use<>> {
        let since_time = log.lines.borrow_mut().reopen();
        let trim = Some(self.args).filter(|_| is_trimmed && since_time.is_none());
        let params = LogParams {
            container: Some(log.container.clone()),
            follow,
            timestamps: true,
            since_time,
            tail_lines: trim.and_then(|args| args.tail).map(i64::from),
            since_seconds: trim.and_then(|args| args.since).map(|since| since.as_secs().max(1).cast_signed()),
            ..Default::default()
        };
        self.api.log_stream(log.pod.name(), &params).await
    }
}

impl Log {
    /// The container's latest run, unless its pod is gone.
    fn run(&self, pods: &Cache<Pod>) -> Option<Run> {
        let pod = pods.get(&self.pod).filter(|pod| pod.uid == self.uid)?;
        pod.containers.iter().find(|(name, _)| *name == self.container)?.1
    }

    /// Prints a stream. The outer error is one of writing, and the inner one of reading.
    async fn copy(&self, stream: kube::Result<impl AsyncBufRead>) -> io::Result<kube::Result<()>> {
        let mut stream = match stream {
            Ok(stream) => Box::pin(stream),
            Err(error) => return Ok(Err(error)),
        };
        loop {
            let read = match stream.fill_buf().await {
                Ok(chunk) => self.lines.borrow_mut().take(chunk, io::stdout()).map(|()| chunk.len())?,
                Err(error) => return Ok(Err(kube::Error::ReadEvents(error))),
            };
            if read == 0 {
                return Ok(Ok(()));
            }
            stream.consume_unpin(read);
        }
    }

    fn report(&self, error: &kube::Error) {
        note(plain(&format!(
            "warning: cannot read the log of {}/{}: {}",
            self.pod.name(),
            self.container,
            describe(error)
        )));
    }
}
