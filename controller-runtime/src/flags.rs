//! The command line that every binary shares.

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    path::PathBuf,
    str::FromStr,
};

use clap::{Parser, ValueEnum, value_parser};
use tracing::level_filters::LevelFilter;

/// A controller's command line.
#[derive(Clone, Debug, Parser)]
pub struct Flags {
    /// Kubeconfig file [default: the pod's service account, else $KUBECONFIG]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// Own namespace, where the Lease and the configuration are [default: the service account's]
    #[arg(long, env = "NAMESPACE")]
    pub namespace: Option<String>,

    /// Name of the ConfigMap with the configuration
    #[arg(long, value_name = "NAME")]
    pub config: Option<String>,

    /// Address of /healthz and /readyz, or 0 for none [default: :8081]
    #[arg(long, value_name = "ADDRESS")]
    pub health_addr: Option<Address>,

    /// Address of /metrics, or 0 for none [default: :8443]
    #[arg(long, value_name = "ADDRESS")]
    pub metrics_addr: Option<Address>,

    /// Serve /metrics over plain HTTP, to anyone
    #[arg(long)]
    pub metrics_plain_http: bool,

    /// Offer HTTP/2 on TLS ports
    #[arg(long)]
    pub enable_http2: bool,

    /// Act only while holding the Lease [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    pub leader_elect: Option<bool>,

    /// Seconds after which a standby replaces a leader that has stopped renewing
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = value_parser!(u64).range(1..=3600))]
    pub lease_duration: u64,

    /// Form of log lines
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,

    /// One of off, error, warn, info, debug, trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: LevelFilter,
}

/// The form of log lines, which go to standard error.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    /// For people
    Text,
    /// One JSON object a line
    Json,
}

/// Where a server listens, written as in Go: `:8081`, `127.0.0.1:8080`, or `0` for nowhere.
#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    /// The server is not started.
    Off,
    /// A port on every interface.
    Port(u16),
    /// A port on one host name or IP address.
    Host(String, u16),
}

impl Address {
    pub(crate) fn bind(&self) -> io::Result<Option<TcpListener>> {
        let listener = match self {
            Self::Off => return Ok(None),
            Self::Host(host, port) => TcpListener::bind((host.as_str(), *port))?,
            // The first is dual-stack; the second is for hosts without IPv6.
            Self::Port(port) => TcpListener::bind(
                &[SocketAddr::from((Ipv6Addr::UNSPECIFIED, *port)), (Ipv4Addr::UNSPECIFIED, *port).into()][..],
            )?,
        };
        listener.set_nonblocking(true)?;
        Ok(Some(listener))
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.rsplit_once(':').map(|(host, port)| (host.trim_matches(['[', ']']), port.parse())) {
            Some(("", Ok(port))) => Ok(Self::Port(port)),
            Some((host, Ok(port))) => Ok(Self::Host(host.to_owned(), port)),
            None if text == "0" => Ok(Self::Off),
            _ => Err(format!(
                "{text:?} is not an address such as \":8081\" or \"127.0.0.1:8080\", or \"0\" for none"
            )),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => f.write_str("0"),
            Self::Port(port) => write!(f, ":{port}"),
            Self::Host(host, port) => write!(f, "{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Address::{self, *};

    #[test]
    fn addresses_are_read_as_in_go() {
        let cases = [
            ("0", Some(Off)),
            (":8081", Some(Port(8081))),
            ("localhost:80", Some(Host("localhost".into(), 80))),
            ("[::1]:80", Some(Host("::1".into(), 80))),
            ("8081", None),
            (":99999", None),
            ("", None),
        ];
        for (text, expected) in cases {
            assert_eq!(text.parse::<Address>().ok(), expected, "{text}");
        }
    }
}
