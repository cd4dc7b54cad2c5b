//! Loopback ports and listeners.

use std::{
    collections::VecDeque,
    net::{Ipv4Addr, TcpListener, UdpSocket},
    ops::Range,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{net::TcpStream, task::JoinSet};
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Result, error::During};

/// Below the ephemeral range, so that the kernel never gives one to an outgoing connection.
const PORTS: Range<u16> = 20_000..32_768;

/// Each claim is an open file, so the oldest are let go. By then they are bound or done with.
const MAX_CLAIMS: usize = 256;

static CLAIMS: Mutex<VecDeque<(u16, UdpSocket)>> = Mutex::new(VecDeque::new());

/// A free TCP port on 127.0.0.1 that no other caller is given, in this process or another.
///
/// The port stays reserved, also while its server restarts, until this process ends or has asked
/// for 256 more.
pub fn free_port() -> Result<u16> {
    let mut claims = CLAIMS.lock();
    let first = claims.back().map_or_else(|| fastrand::u16(PORTS), |(last, _)| last + 1);
    for port in (first..PORTS.end).chain(PORTS.start..first) {
        // The UDP port of the same number is the lock: it holds across users and leaves no file.
        if let Ok(claim) = UdpSocket::bind((Ipv4Addr::LOCALHOST, port))
            && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
        {
            if claims.len() == MAX_CLAIMS {
                claims.pop_front();
            }
            claims.push_back((port, claim));
            return Ok(port);
        }
    }
    Err(Error::Usage(format!("no port in {PORTS:?} can be bound on 127.0.0.1")))
}

/// A listener on 127.0.0.1. Dropping it closes its connections too.
pub(crate) struct Server {
    pub port: u16,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    pub async fn start<F>(handle: impl Fn(TcpStream) -> F + Send + 'static) -> Result<Self>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.during("listen")?;
        let port = listener.local_addr().during("listen")?.port();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        stream.set_nodelay(true).ok();
                        connections.spawn(handle(stream));
                    }
                    // Most likely out of file descriptors; do not spin.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { port, _task: AbortOnDropHandle::new(task) })
    }
}
