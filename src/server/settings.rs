//! The server's flags. Each is also an environment variable.

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use clap::{Parser, ValueEnum};
use ipnet::IpNet;

use crate::engine::Kernel;
use crate::error::{Error, Reason};

#[derive(Clone, Parser)]
#[command(about = None, long_about = None, after_help = Self::UNITS)]
pub struct Settings {
    /// The address for gRPC, gRPC-Web, JSON and the web page. Port 0 picks a free one
    #[arg(long, env = "LIFESTREAM_LISTEN", value_name = "ADDRESS", default_value = Self::DEFAULT_ADDRESS, value_parser = address)]
    pub listen: SocketAddr,

    /// How many cores step boards [default: all]
    #[arg(long, env = "LIFESTREAM_THREADS", value_name = "COUNT")]
    pub threads: Option<NonZeroU16>,

    /// Force a vector kernel: avx512, avx2, neon or portable [default: the fastest]
    #[arg(long, env = "LIFESTREAM_KERNEL", value_name = "NAME", value_parser = kernel)]
    pub kernel: Option<Kernel>,

    /// A folder of Golly's .rule files, which boards can then name as their rule
    #[arg(long, env = "LIFESTREAM_RULES", value_name = "FOLDER", value_parser = folder)]
    pub rules: Option<PathBuf>,

    /// Where sessions are kept: a folder, a postgres:// URL, or "host=… dbname=…" [default: your data directory]
    #[arg(long, env = "LIFESTREAM_STORE", value_name = "FOLDER|URL", hide_env_values = true)]
    pub store: Option<String>,

    /// If the store's folder is damaged, keep what can be read of it instead of refusing it
    #[arg(long, env = "LIFESTREAM_SALVAGE_STORE", value_parser = BoolishValueParser::new())]
    pub salvage_store: bool,

    /// Where checkpoints of long computations are kept, to make resuming quick [default: your cache directory]
    #[arg(long, env = "LIFESTREAM_CACHE", value_name = "FOLDER")]
    pub cache: Option<PathBuf>,

    /// The size of that cache; 0 turns it off
    #[arg(long, env = "LIFESTREAM_MAX_CACHE_BYTES", value_name = "SIZE", default_value = "1GiB")]
    pub max_cache_bytes: ByteSize,

    /// Where other replicas reach this one, as HOST:PORT [default: the bound address]
    #[arg(long, env = "LIFESTREAM_ADVERTISE", value_name = "ADDRESS")]
    pub advertise: Option<String>,

    /// Serve Prometheus metrics on this address
    #[arg(long, env = "LIFESTREAM_METRICS_LISTEN", value_name = "ADDRESS", value_parser = address)]
    pub metrics_listen: Option<SocketAddr>,

    /// The least severe events to log: error, warn, info, debug or trace
    #[arg(long, env = "LIFESTREAM_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,

    /// The form of the log on standard error
    #[arg(long, env = "LIFESTREAM_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,

    #[command(flatten, next_help_heading = "Limits")]
    pub limits: Limits,

    #[command(flatten, next_help_heading = "Security")]
    pub security: Security,
}

impl Settings {
    pub const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";
    pub const UNITS: &str = "Sizes read as 67108864 or 64MiB, and times as 5s or 10min.";

    pub fn from_flags(flags: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, Error> {
        let words = std::iter::once("serve".into()).chain(flags.into_iter().map(Into::into));
        Self::try_parse_from::<_, OsString>(words)
            .map_err(|error| Reason::BadSetting.because(error.to_string()))
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, clap::Args)]
pub struct Limits {
    /// The largest request. A gzip file may unpack to four times this [default: 16MiB, or what fits]
    #[arg(long, env = "LIFESTREAM_MAX_REQUEST_BYTES", value_name = "SIZE", value_parser = size)]
    pub max_request_bytes: Option<u64>,

    /// Memory for one simulation, and the size of one frame in all its parts [default: 1GiB, or what fits]
    #[arg(long, env = "LIFESTREAM_MAX_BOARD_BYTES", value_name = "SIZE", value_parser = size)]
    pub max_board_bytes: Option<u64>,

    /// Memory for all requests, boards, scratch and queued frames [default: 4GiB, or what the process's limits allow]
    #[arg(long, env = "LIFESTREAM_MAX_MEMORY_BYTES", value_name = "SIZE", value_parser = size)]
    pub max_memory_bytes: Option<u64>,

    /// Calls at once
    #[arg(long, env = "LIFESTREAM_MAX_STREAMS", value_name = "COUNT", default_value = "20000")]
    pub max_streams: NonZeroU32,

    /// Sessions in the store, over all replicas
    #[arg(long, env = "LIFESTREAM_MAX_SESSIONS", value_name = "COUNT", default_value = "10000")]
    pub max_sessions: u32,

    /// Memory for one session's board [default: 16MiB, or what fits]
    #[arg(long, env = "LIFESTREAM_MAX_SESSION_BYTES", value_name = "SIZE", value_parser = size)]
    pub max_session_bytes: Option<u64>,

    /// Stored history for one session
    #[arg(long, env = "LIFESTREAM_MAX_HISTORY_BYTES", value_name = "SIZE", default_value = "64MiB", value_parser = size)]
    pub max_history_bytes: u64,

    /// Request ids in the store, over all replicas. Each is kept for 75 minutes
    #[arg(
        long,
        env = "LIFESTREAM_MAX_REQUEST_IDS",
        value_name = "COUNT",
        default_value = "2000000"
    )]
    pub max_request_ids: u64,

    /// Connections at once [default: 30000, or what the limit on open files allows]
    #[arg(long, env = "LIFESTREAM_MAX_CONNECTIONS", value_name = "COUNT")]
    pub max_connections: Option<NonZeroU32>,

    /// Connections from one address or IPv6 /64 [default: two thirds of all; with --callers, a quarter]
    #[arg(long, env = "LIFESTREAM_MAX_CONNECTIONS_PER_ADDRESS", value_name = "COUNT")]
    pub max_connections_per_address: Option<NonZeroU32>,

    /// How long a new connection may take over its TLS and HTTP handshakes
    #[arg(long, env = "LIFESTREAM_HANDSHAKE_TIMEOUT", value_name = "TIME", default_value = "10s", value_parser = time)]
    pub handshake_timeout: Duration,

    /// How long a connection may stay open with no call
    #[arg(long, env = "LIFESTREAM_IDLE_TIMEOUT", value_name = "TIME", default_value = "5min", value_parser = time)]
    pub idle_timeout: Duration,

    /// How long a call with one reply may work
    #[arg(long, env = "LIFESTREAM_UNARY_TIMEOUT", value_name = "TIME", default_value = "60s", value_parser = time)]
    pub unary_timeout: Duration,

    /// How long a stream waits for a client that does not read
    #[arg(long, env = "LIFESTREAM_STALL_TIMEOUT", value_name = "TIME", default_value = "10min", value_parser = time)]
    pub stall_timeout: Duration,

    /// How long shutting down may take
    #[arg(long, env = "LIFESTREAM_SHUTDOWN_TIMEOUT", value_name = "TIME", default_value = "5s", value_parser = time)]
    pub shutdown_timeout: Duration,
}

#[derive(Clone, Default, clap::Args)]
pub struct Security {
    /// A TOML file of callers, with their roles and quotas: see `lifestream caller`
    #[arg(long, env = "LIFESTREAM_CALLERS", value_name = "FILE")]
    pub callers: Option<PathBuf>,

    /// Require a bearer token from this file, which has one a line. Each is an admin's
    #[arg(long, env = "LIFESTREAM_TOKEN_FILE", value_name = "FILE")]
    pub token_file: Option<PathBuf>,

    /// Serve TLS with this PEM certificate chain
    #[arg(long, env = "LIFESTREAM_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long, env = "LIFESTREAM_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,

    /// Require client certificates that this PEM authority signed. With --callers they are optional
    #[arg(long, env = "LIFESTREAM_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    pub tls_client_ca: Option<PathBuf>,

    /// The PEM authority of other replicas' certificates [default: --tls-client-ca, else the system's]
    #[arg(long, env = "LIFESTREAM_TLS_PEER_CA", value_name = "FILE", requires = "tls_cert")]
    pub tls_peer_ca: Option<PathBuf>,

    /// Listen beyond loopback with neither tokens nor client certificates
    #[arg(long, env = "LIFESTREAM_ALLOW_ANONYMOUS", value_parser = BoolishValueParser::new())]
    pub allow_anonymous: bool,

    /// The network is private, so take tokens beyond loopback without TLS
    #[arg(long, env = "LIFESTREAM_ALLOW_PLAINTEXT", value_parser = BoolishValueParser::new())]
    pub allow_plaintext: bool,

    /// Browser origins besides the server's own that may call, such as https://example.com, or *
    #[arg(long, env = "LIFESTREAM_ALLOW_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    pub allow_origin: Vec<String>,

    /// Proxies whose X-Forwarded-For is believed, such as 10.0.0.0/8
    #[arg(long, env = "LIFESTREAM_TRUSTED_PROXY", value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    pub trusted_proxy: Vec<IpNet>,

    /// One more admin token, with which a command calls the server that it embeds.
    #[arg(skip)]
    pub own_token: Option<String>,
}

impl Security {
    /// Whether anyone who can connect is an admin.
    pub fn is_open(&self) -> bool {
        let guards = [&self.callers, &self.token_file, &self.tls_client_ca];
        guards.iter().all(|file| file.is_none()) && self.own_token.is_none()
    }
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let single = |_| text.trim().parse::<IpAddr>().map(IpNet::from);
    text.trim().parse().or_else(single).or(Err("write an address, or a network such as 10.0.0.0/8"))
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let mut found = text.to_socket_addrs().map_err(|error| format!("{error}; write HOST:PORT"))?;
    found.next().ok_or_else(|| "the name has no address".to_owned())
}

pub fn folder(text: &str) -> std::io::Result<PathBuf> {
    std::fs::read_dir(text).map(|_| text.into())
}

fn size(text: &str) -> Result<u64, String> {
    match text.parse::<ByteSize>()?.as_u64() {
        bytes @ 1..0x1000_0000_0000_0000 => Ok(bytes),
        _ => Err("it must be from 1 byte to under 1 EiB".into()),
    }
}

fn time(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text).map_err(|error| error.to_string())? {
        time if time.is_zero() || time.as_secs() > 1 << 31 => {
            Err("it must be above 0 and under 68 years".into())
        }
        time => Ok(time),
    }
}

fn kernel(name: &str) -> Result<Kernel, String> {
    Kernel::available().find(|kernel| kernel.name() == name).ok_or_else(|| {
        let names: Vec<_> = Kernel::available().map(Kernel::name).collect();
        format!("this processor runs only {}", names.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use clap::{ArgAction, CommandFactory};

    use super::*;

    #[test]
    fn every_switch_takes_1_from_its_variable() {
        for flag in Settings::command().get_arguments() {
            if matches!(flag.get_action(), ArgAction::SetTrue) {
                let mut values = flag.get_value_parser().possible_values().unwrap();
                assert!(values.any(|value| value.get_name() == "1"), "{}", flag.get_id());
            }
        }
    }
}
