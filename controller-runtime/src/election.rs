//! Leader election on a Lease, in the format of client-go.
//!
//! Every write is conditional on a resourceVersion, and every period is measured on this process's
//! monotonic clock. The times in the Lease are only for people, so clock skew does not matter.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, api::PostParams};
use prometheus::IntGauge;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, sleep_until, timeout, timeout_at},
};
use tracing::{debug, info, warn};

use crate::{Cache, Fence, Key, Watch, describe, metrics::LEADER, status_code};

pub(crate) struct Election {
    api: Api<Lease>,
    key: Key,
    identity: String,
    duration: Duration,
    fence: Fence,
    /// Watched, so that a standby hears of a release at once.
    seen: Cache<Lease>,
    changed: Arc<Notify>,
    /// The Lease as we last wrote it.
    held: Lease,
    is_leader: IntGauge,
}

impl Election {
    pub fn new(client: Client, key: Key, duration: Duration, fence: Fence) -> Self {
        let seen =
            Cache::start(client.clone(), Watch::of::<Lease>().only(&key), |raw| raw.decode().map(Some));
        let changed = Arc::new(Notify::new());
        let notified = changed.clone();
        seen.listen(move |_| notified.notify_one());
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| format!("pid-{}", std::process::id()));
        Self {
            api: Api::namespaced(client, key.namespace()),
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            is_leader: LEADER.with_label_values(&[key.name()]),
            held: Lease::default(),
            key,
            duration,
            fence,
            seen,
            changed,
        }
    }

    /// A leader stops writing a third of the duration before another may start.
    fn renew_deadline(&self) -> Duration {
        self.duration * 2 / 3
    }

    fn renew_period(&self) -> Duration {
        self.duration * 2 / 15
    }

    /// Waits until the Lease is ours, and opens the fence.
    pub async fn acquire(&mut self) {
        self.seen.synced().await;
        let (mut observed, mut free_at) = (None, Instant::now());
        loop {
            let lease = self.seen.get(&self.key);
            // A deleted Lease frees nothing: its holder goes on until it next renews.
            if let Some(lease) = lease.as_ref().filter(|_| lease != observed) {
                free_at = Instant::now() + self.claim_of_another(lease);
                observed = Some(lease.clone());
            }
            let mut wake_at = free_at;
            if Instant::now() >= free_at {
                match timeout(
                    self.renew_deadline(),
                    self.claim(lease.as_deref().cloned().unwrap_or_default()),
                )
                .await
                {
                    Ok(Ok(())) => break,
                    Ok(Err(error)) if status_code(&error) == Some(409) => debug!("another claim came first"),
                    Ok(Err(error)) => warn!(error = describe(&error), "cannot claim the Lease"),
                    Err(_elapsed) => warn!("no answer to the claim on the Lease"),
                }
                wake_at = Instant::now() + self.renew_period();
            }
            let _ = timeout_at(wake_at, self.changed.notified()).await;
        }
        self.is_leader.set(1);
        info!(lease = %self.key, identity = self.identity, "leading");
    }

    /// Renews the Lease until that fails for too long or another holds it, then closes the fence.
    pub async fn hold(&mut self) {
        let mut renewed = Instant::now();
        loop {
            sleep_until(renewed + self.renew_period()).await;
            let (deadline, tried) = (renewed + self.renew_deadline(), Instant::now());
            if self.fence.open_since().is_none() {
                break;
            }
            match timeout_at(deadline, self.renew()).await {
                Ok(Ok(true)) => renewed = tried,
                Ok(Ok(false)) | Err(_) => break,
                Ok(Err(error)) => {
                    warn!(error = describe(&error), "cannot renew the Lease");
                    sleep(self.renew_period() / 4).await;
                }
            }
        }
        self.step_down();
        warn!(lease = %self.key, "lost the Lease; standing by");
    }

    /// Closes the fence and frees the Lease for a standby.
    pub async fn release(&mut self) {
        self.step_down();
        let release = async || {
            let Some(mut lease) = self.api.get_opt(self.key.name()).await? else { return Ok(()) };
            if holder(&lease) == self.identity {
                let spec = lease.spec.get_or_insert_default();
                (spec.holder_identity, spec.lease_duration_seconds) = (Some(String::new()), Some(1));
                self.api.replace(self.key.name(), &PostParams::default(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        // Twice, since a renewal that was cut off may still land between the read and the write.
        let released = async { release().await.is_ok() || release().await.is_ok() };
        if timeout(self.renew_deadline() / 2, released).await != Ok(true) {
            warn!(lease = %self.key, "could not release the Lease; it will expire");
        }
    }

    fn step_down(&self) {
        self.fence.close();
        self.is_leader.set(0);
    }

    /// False if the Lease has gone to another.
    async fn renew(&mut self) -> kube::Result<bool> {
        match self.claim(self.held.clone()).await {
            Err(error) if matches!(status_code(&error), Some(404 | 409)) => {
                let current = self.api.get_opt(self.key.name()).await?;
                if current.as_ref().is_some_and(|lease| holder(lease) != self.identity) {
                    return Ok(false);
                }
                self.claim(current.unwrap_or_default()).await.map(|()| true)
            }
            other => other.map(|()| true),
        }
    }

    /// Writes our name over `lease`, which fails unless that is still current.
    async fn claim(&mut self, mut lease: Lease) -> kube::Result<()> {
        let (sent, now) = (Instant::now(), MicroTime(Timestamp::now()));
        let taking_over = holder(&lease) != self.identity;
        let spec = lease.spec.get_or_insert_default();
        if taking_over {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(i32::try_from(self.duration.as_secs()).unwrap_or(i32::MAX));
        lease.metadata.name = Some(self.key.name().to_owned());
        self.held = match lease.metadata.resource_version {
            Some(_) => self.api.replace(self.key.name(), &PostParams::default(), &lease).await?,
            None => self.api.create(&PostParams::default(), &lease).await?,
        };
        self.fence.open_until(Some(sent + self.renew_deadline()));
        Ok(())
    }

    /// How long a version of the Lease keeps us out, counted from when we first saw it.
    fn claim_of_another(&self, lease: &Lease) -> Duration {
        if holder(lease).is_empty() || holder(lease) == self.identity {
            return Duration::ZERO;
        }
        let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds?.try_into().ok());
        seconds.map_or(self.duration, Duration::from_secs)
    }
}

fn holder(lease: &Lease) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}
