//! The server's flags. Each is also a variable.

use std::collections::HashMap;
use std::ffi::OsString;
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use clap::{Parser, ValueEnum};

use super::process_limits::affordable_budget;
use crate::engine::Kernel;
use crate::error::{Error, Reason};

#[derive(Clone, Parser)]
#[command(about = None, long_about = None, after_help = "Sizes read as 67108864 or 64MiB, and times as 5s or 10min.")]
pub struct Settings {
    /// The address to serve gRPC and gRPC-Web on. Port 0 picks a free one
    #[arg(long, env = "LIFESTREAM_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:50051", value_parser = address)]
    pub listen: SocketAddr,

    /// How many cores step boards [default: all]
    #[arg(long, env = "LIFESTREAM_THREADS", value_name = "COUNT")]
    pub threads: Option<NonZeroU16>,

    /// Force a vector kernel: avx512, avx2, neon or portable [default: the fastest]
    #[arg(long, env = "LIFESTREAM_KERNEL", value_name = "NAME", value_parser = kernel)]
    pub kernel: Option<Kernel>,

    /// Where sessions are kept: a folder or a postgres:// URL [default: your data directory]
    #[arg(long, env = "LIFESTREAM_STORE", value_name = "FOLDER|URL", hide_env_values = true)]
    pub store: Option<String>,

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
    max_request_bytes: Option<u64>,

    /// Memory for one simulation, and the size of one frame in all its parts [default: 1GiB, or what fits]
    #[arg(long, env = "LIFESTREAM_MAX_BOARD_BYTES", value_name = "SIZE", value_parser = size)]
    max_board_bytes: Option<u64>,

    /// Memory for all requests, boards, scratch and queued frames [default: 4GiB, or what the process's limits allow]
    #[arg(long, env = "LIFESTREAM_MAX_MEMORY_BYTES", value_name = "SIZE", value_parser = size)]
    max_memory_bytes: Option<u64>,

    /// Calls at once
    #[arg(long, env = "LIFESTREAM_MAX_STREAMS", value_name = "COUNT", default_value = "20000")]
    pub max_streams: NonZeroU32,

    /// Sessions in the store, over all replicas
    #[arg(long, env = "LIFESTREAM_MAX_SESSIONS", value_name = "COUNT", default_value = "10000")]
    pub max_sessions: u32,

    /// Memory for one session's board [default: 16MiB, or what fits]
    #[arg(long, env = "LIFESTREAM_MAX_SESSION_BYTES", value_name = "SIZE", value_parser = size)]
    max_session_bytes: Option<u64>,

    /// Stored history for one session
    #[arg(long, env = "LIFESTREAM_MAX_HISTORY_BYTES", value_name = "SIZE", default_value = "64MiB", value_parser = size)]
    pub max_history_bytes: u64,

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
    /// Require a bearer token from this file, which has one a line
    #[arg(long, env = "LIFESTREAM_TOKEN_FILE", value_name = "FILE")]
    pub token_file: Option<PathBuf>,

    /// Serve TLS with this PEM certificate chain
    #[arg(long, env = "LIFESTREAM_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long, env = "LIFESTREAM_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,

    /// Require client certificates that this PEM authority signed
    #[arg(long, env = "LIFESTREAM_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    pub tls_client_ca: Option<PathBuf>,

    /// The PEM authority of other replicas' certificates [default: --tls-client-ca, else the system's]
    #[arg(long, env = "LIFESTREAM_TLS_PEER_CA", value_name = "FILE", requires = "tls_cert")]
    pub tls_peer_ca: Option<PathBuf>,

    /// Listen beyond loopback with neither tokens nor client certificates
    #[arg(long, env = "LIFESTREAM_ALLOW_ANONYMOUS", value_parser = BoolishValueParser::new())]
    pub allow_anonymous: bool,

    /// Browser origins that may call, such as https://example.com, or *
    #[arg(long, env = "LIFESTREAM_ALLOW_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    pub allow_origin: Vec<String>,

    /// Accepted beside the file's. A command uses one for the server that it embeds.
    #[arg(skip)]
    pub own_token: Option<String>,
}

/// The limits on memory, with their defaults filled in.
#[derive(Clone, Copy)]
pub struct MemoryLimits {
    pub budget_bytes: u64,
    pub board_bytes: u64,
    pub request_bytes: u64,
    pub session_bytes: u64,
}

impl Limits {
    /// Fits the defaults into the memory that the process may have, and logs the result.
    pub fn choose_memory(&self) -> MemoryLimits {
        let wanted = self.max_memory_bytes.unwrap_or(4 << 30);
        let tight = affordable_budget().filter(|affordable| affordable.budget_bytes < wanted);
        let lowered = tight.filter(|_| self.max_memory_bytes.is_none());
        let room = lowered.map_or(u64::MAX, |affordable| affordable.budget_bytes);
        let chosen = MemoryLimits {
            budget_bytes: wanted.min(room),
            board_bytes: self.max_board_bytes.unwrap_or((room / 4 * 3).min(1 << 30)),
            request_bytes: self.max_request_bytes.unwrap_or((room / 4).min(16 << 20)),
            session_bytes: self.max_session_bytes.unwrap_or((room / 4).min(16 << 20)),
        };
        tracing::info!(
            max_memory = %ByteSize(chosen.budget_bytes),
            max_board = %ByteSize(chosen.board_bytes),
            max_request = %ByteSize(chosen.request_bytes),
            max_session = %ByteSize(chosen.session_bytes),
            lowered_by = lowered.map(|affordable| affordable.set_by),
            "memory limits"
        );
        if let Some(affordable) = tight.filter(|_| lowered.is_none()) {
            let (most, limit) = (ByteSize(affordable.budget_bytes), affordable.set_by);
            tracing::warn!("--max-memory-bytes is over the {most} that {limit} leaves room for");
        }
        chosen
    }

    /// For `GetServerInfo`.
    pub fn by_name(&self, memory: MemoryLimits) -> HashMap<String, u64> {
        let milliseconds = |time: Duration| time.as_millis() as u64;
        let limits = [
            ("max_request_bytes", memory.request_bytes),
            ("max_board_bytes", memory.board_bytes),
            ("max_memory_bytes", memory.budget_bytes),
            ("max_streams", self.max_streams.get().into()),
            ("max_sessions", self.max_sessions.into()),
            ("max_session_bytes", memory.session_bytes),
            ("max_history_bytes", self.max_history_bytes),
            ("unary_timeout_ms", milliseconds(self.unary_timeout)),
            ("stall_timeout_ms", milliseconds(self.stall_timeout)),
            ("shutdown_timeout_ms", milliseconds(self.shutdown_timeout)),
        ];
        limits.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let mut found = text.to_socket_addrs().map_err(|error| format!("{error}; write HOST:PORT"))?;
    found.next().ok_or_else(|| "the name has no address".to_owned())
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
