//! The clients that make wrappers, and the watch that says how they are doing.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use kube::Client;
use oarlock_api::workload::{self, Phase, Status, condition};
use oarlock_controller_runtime::{Cache, Key, Objects, Watch};
use oarlock_tests::manifest;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;

use crate::rig::Rig;

pub const NAMESPACE: &str = "default";
const CLIENTS: usize = 8;
pub const PATIENCE: Duration = Duration::from_secs(1200);

/// As much of a wrapper's status as is waited for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum State {
    Exists,
    Running,
    Ready,
    Unhealthy,
    Suspended,
}

pub struct Load {
    pub client: Client,
    pub wrappers: Objects,
    states: Cache<Vec<State>>,
    counts: watch::Receiver<HashMap<State, usize>>,
}

impl Load {
    pub async fn on(rig: &Rig<'_>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Wrapper {
            #[serde(default)]
            status: Status,
        }
        let client = rig.stack.plane.client()?;
        let states = Cache::start(client.clone(), Watch::new(workload::resource()), |raw| {
            let Status { phase, conditions, .. } = raw.decode::<Wrapper>()?.status;
            let holding = [
                (State::Exists, true),
                (State::Running, phase == Some(Phase::Running)),
                (State::Ready, conditions.is_true(condition::PODS_READY)),
                (State::Unhealthy, conditions.is_true(condition::UNHEALTHY)),
                (
                    State::Suspended,
                    phase == Some(Phase::Suspended) && !conditions.is_true(condition::QUOTA_RESERVED),
                ),
            ];
            Ok(Some(
                holding.into_iter().filter_map(|(state, holds)| holds.then_some(state)).collect::<Vec<_>>(),
            ))
        });
        let (report, counts) = watch::channel(HashMap::new());
        states.listen(move |change| {
            let states = |of: Option<&Arc<Vec<State>>>| of.map(|states| states.to_vec()).unwrap_or_default();
            report.send_modify(|counts: &mut HashMap<_, usize>| {
                states(change.new).into_iter().for_each(|state| *counts.entry(state).or_default() += 1);
                states(change.old).into_iter().for_each(|state| *counts.entry(state).or_default() -= 1);
            });
        });
        states.synced().await;
        Ok(Self { wrappers: Objects::new(client.clone(), workload::resource()), client, states, counts })
    }

    /// Creates wrappers and returns the time until all that exist are Running.
    pub async fn run(&self, wrappers: impl ExactSizeIterator<Item = Value>) -> Result<Duration> {
        let (began, total) = (Instant::now(), self.states.all().len() + wrappers.len());
        from_clients(wrappers, async |wrapper| self.wrappers.create(NAMESPACE, &wrapper).await).await?;
        self.until_count(State::Running, total).await?;
        Ok(began.elapsed())
    }

    pub async fn until_count(&self, state: State, count: usize) -> Result<()> {
        self.until(|counts| counts.get(&state).copied().unwrap_or(0) == count).await
    }

    pub async fn until_is(&self, name: &str, state: State) -> Result<()> {
        self.until(|_| self.states.get(&key(name)).is_some_and(|states| states.contains(&state))).await
    }

    async fn until(&self, reached: impl FnMut(&HashMap<State, usize>) -> bool) -> Result<()> {
        tokio::time::timeout(PATIENCE, self.counts.clone().wait_for(reached))
            .await
            .context("the wrappers never got there")??;
        Ok(())
    }
}

pub fn key(name: &str) -> Key {
    Key::new(NAMESPACE, name)
}

pub fn gang_name(index: usize) -> String {
    format!("gang-{index}")
}

pub fn gangs(range: std::ops::Range<usize>) -> impl ExactSizeIterator<Item = Value> {
    range.map(|index| manifest::gang(&gang_name(index)))
}

/// Makes one call for each item, from eight clients.
pub async fn from_clients<T, R>(
    items: impl IntoIterator<Item = T>,
    call: impl AsyncFn(T) -> kube::Result<R>,
) -> Result<()> {
    Ok(stream::iter(items)
        .map(|item| call(item))
        .buffer_unordered(CLIENTS)
        .try_for_each(async |_| Ok(()))
        .await?)
}
