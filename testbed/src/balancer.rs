use std::{collections::VecDeque, net::Ipv4Addr, sync::Arc};

use parking_lot::Mutex;
use tokio::{io::copy_bidirectional, net::TcpStream};

use crate::{Result, net::Server};

/// A round-robin TCP balancer on 127.0.0.1: a stand-in for a Service in front of several replicas.
///
/// Like a Service, it does not try a second backend when the first refuses a connection.
pub struct LoadBalancer {
    server: Server,
    backends: Arc<Mutex<VecDeque<u16>>>,
}

impl LoadBalancer {
    /// Starts with no backends, on the current runtime, and runs until dropped.
    pub async fn start() -> Result<Self> {
        let backends = Arc::new(Mutex::new(VecDeque::new()));
        let queue = backends.clone();
        let server = Server::start(move |mut client| {
            let mut queue = queue.lock();
            let port = queue.pop_front();
            queue.extend(port);
            async move {
                let mut backend = TcpStream::connect((Ipv4Addr::LOCALHOST, port?)).await.ok()?;
                backend.set_nodelay(true).ok()?;
                copy_bidirectional(&mut client, &mut backend).await.ok()
            }
        });
        Ok(Self { server: server.await?, backends })
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.server.port
    }

    /// Sends a share of new connections to `port` on 127.0.0.1.
    pub fn add(&self, port: u16) {
        self.backends.lock().push_back(port);
    }

    /// Sends no new connections to `port`. Open ones stay.
    pub fn remove(&self, port: u16) {
        self.backends.lock().retain(|backend| *backend != port);
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn takes_turns_and_keeps_open_connections() {
        let backend = |id| {
            Server::start(move |mut stream| async move {
                while stream.read_u8().await.is_ok() && stream.write_u8(id).await.is_ok() {}
            })
        };
        let ask = async |stream: &mut TcpStream| {
            stream.write_u8(0).await.unwrap();
            stream.read_u8().await.unwrap()
        };
        let (one, two) = (backend(1).await.unwrap(), backend(2).await.unwrap());
        let balancer = LoadBalancer::start().await.unwrap();
        let connect = async || TcpStream::connect((Ipv4Addr::LOCALHOST, balancer.port())).await.unwrap();
        balancer.add(one.port);
        balancer.add(two.port);

        let mut first = connect().await;
        assert_eq!(ask(&mut first).await, 1);
        assert_eq!(ask(&mut connect().await).await, 2);
        balancer.remove(one.port);
        assert_eq!(ask(&mut connect().await).await, 2);
        assert_eq!(ask(&mut first).await, 1);
    }
}
