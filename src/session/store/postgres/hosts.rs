//! Connecting to the primary, among the hosts that the settings list.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{sleep, timeout};
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};
use tokio_util::task::AbortOnDropHandle;

use super::conninfo::{ConnInfo, bad};
use super::tls::{CERTIFICATE_ADVICE, Tls};
use crate::error::{Result, causes};
use crate::session::store::unavailable;

/// How long a connection attempt runs before the next starts in parallel, as in Happy Eyeballs.
const HEAD_START: Duration = Duration::from_millis(500);
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_PORT: &str = "5432";

/// Settings that tokio-postgres parses itself, as (libpq's keyword, tokio-postgres's keyword).
const PASSED_ON: [(&str, &str); 13] = [
    ("user", "user"),
    ("dbname", "dbname"),
    ("options", "options"),
    ("application_name", "application_name"),
    ("channel_binding", "channel_binding"),
    ("load_balance_hosts", "load_balance_hosts"),
    ("sslnegotiation", "sslnegotiation"),
    ("tcp_user_timeout", "tcp_user_timeout"),
    ("keepalives", "keepalives"),
    ("keepalives_idle", "keepalives_idle"),
    ("keepalives_interval", "keepalives_interval"),
    ("keepalives_count", "keepalives_retries"),
    ("keepalives_retries", "keepalives_retries"),
];

/// Dropping it closes the socket, even in the middle of a statement.
pub struct Connection {
    pub client: Client,
    _driver: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

struct Host {
    name: String,
    /// None for a Unix socket, or if `hostaddr` is given.
    name_to_resolve: Option<String>,
    favourite_address: AtomicUsize,
    config: Config,
    modes: &'static [SslMode],
}

pub struct Hosts {
    hosts: Vec<Host>,
    tls: Tls,
    connect_timeout: Duration,
    /// The index of the host that last connected, which is tried first.
    favourite: AtomicUsize,
}

pub fn describe(error: &tokio_postgres::Error) -> String {
    let cause =
        std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<io::Error>());
    match error.as_db_error() {
        Some(refusal) => refusal.message().to_owned(),
        None if cause
            .and_then(io::Error::get_ref)
            .is_some_and(|cause| cause.is::<rustls::Error>()) =>
        {
            format!("{}; {CERTIFICATE_ADVICE}", causes(error))
        }
        None => causes(error),
    }
}

/// The settings that all hosts share.
fn common_config(info: &ConnInfo) -> Result<Config> {
    let quoted = |(keyword, own_name)| {
        let value = info.get(keyword)?.replace('\\', r"\\").replace('\'', r"\'");
        Some(format!("{own_name}='{value}' "))
    };
    let pairs: String = PASSED_ON.into_iter().filter_map(quoted).collect();
    let mut config: Config = pairs.parse().map_err(|error| bad("settings", causes(&error)))?;
    if config.get_application_name().is_none() {
        config.application_name("lifestream");
    }
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    Ok(config)
}

impl Host {
    /// Any of the three may be empty.
    fn new(info: &ConnInfo, tls: &Tls, [host, address, port]: [&str; 3]) -> Result<Self> {
        if host.is_empty() && !address.is_empty() && tls.checks_name {
            return Err(bad(
                "sslmode",
                "verify-full needs host beside hostaddr, as the name to check",
            ));
        }
        let sockets = ["/var/run/postgresql", "/tmp"]
            .into_iter()
            .find(|folder| std::path::Path::new(folder).is_dir());
        let default = sockets.filter(|_| cfg!(unix)).unwrap_or("localhost");
        let host = [host, address].into_iter().find(|name| !name.is_empty()).unwrap_or(default);
        let port = if port.is_empty() { DEFAULT_PORT } else { port };
        let mut config = common_config(info)?;
        config
            .host(host)
            .port(port.trim().parse().map_err(|_| bad("port", "it is not a number up to 65535"))?);
        if !address.is_empty() {
            config
                .hostaddr(address.parse().map_err(|_| bad("hostaddr", "it is not an IP address"))?);
        }
        let user =
            info.get("user").map_or_else(|| whoami::username().unwrap_or_default(), String::from);
        let passfile_host = if host == default { "localhost" } else { host };
        if let Some(password) =
            info.password([passfile_host, port, info.get("dbname").unwrap_or(&user), &user])
        {
            config.password(password);
        }
        // As in libpq, a Unix socket never has TLS.
        let is_socket = host.starts_with('/') && address.is_empty();
        Ok(Self {
            name: format!("{host}:{port}"),
            name_to_resolve: (!is_socket && address.is_empty()).then(|| host.into()),
            favourite_address: 0.into(),
            config,
            modes: if is_socket { &[SslMode::Disable] } else { tls.modes },
        })
    }

    /// Tries each of the name's addresses, since one of them may be frozen or a standby.
    async fn connect(&self, tls: &Tls) -> Result<Connection, String> {
        let Some(name) = &self.name_to_resolve else {
            return self.connect_by(self.config.clone(), tls).await;
        };
        let found =
            tokio::net::lookup_host((name.as_str(), 0)).await.map_err(|error| error.to_string())?;
        let addresses: Vec<_> = found.map(|address| address.ip()).collect();
        let attempt = |index: usize| {
            let mut config = self.config.clone();
            config.hostaddr(addresses[index]);
            self.connect_by(config, tls)
        };
        first_to_connect(addresses.len(), &self.favourite_address, attempt).await
    }

    async fn connect_by(&self, mut config: Config, tls: &Tls) -> Result<Connection, String> {
        let mut failures = Vec::new();
        for &mode in self.modes {
            let error = match config.ssl_mode(mode).connect(tls.connector.clone()).await {
                Ok((client, driver)) => {
                    let _driver = AbortOnDropHandle::new(tokio::spawn(driver));
                    return Ok(Connection { client, _driver });
                }
                Err(error) => error,
            };
            failures.push(describe(&error));
            if error.code() != Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) {
                break;
            }
        }
        failures.dedup();
        Err(failures.join(", and then "))
    }
}

/// Races `count` staggered attempts, from the `favourite` on, and makes the winner the favourite.
async fn first_to_connect<F: Future<Output = Result<Connection, String>>>(
    count: usize,
    favourite: &AtomicUsize,
    attempt: impl Fn(usize) -> F,
) -> Result<Connection, String> {
    let first = favourite.load(Relaxed).min(count);
    let (mut waiting, mut attempts) = ((first..count).chain(0..first), FuturesUnordered::new());
    let mut failures = Vec::new();
    while failures.len() < count {
        attempts.extend(
            waiting.next().map(|index| attempt(index).map(move |outcome| (index, outcome))),
        );
        tokio::select! {
            Some((index, outcome)) = attempts.next() => match outcome {
                Ok(connection) => {
                    favourite.store(index, Relaxed);
                    return Ok(connection);
                }
                Err(cause) => failures.push(cause),
            },
            () = sleep(HEAD_START) => {}
        }
    }
    failures.dedup();
    Err(failures.join("; "))
}

impl Hosts {
    pub fn new(info: &ConnInfo) -> Result<Self> {
        let list = |keyword| info.get(keyword).map_or(Vec::new(), |list| list.split(',').collect());
        let (names, addresses, mut ports) = (list("host"), list("hostaddr"), list("port"));
        let count = names.len().max(addresses.len()).max(1);
        if ports.len() == 1 {
            ports = ports.repeat(count);
        }
        let lists = [names, addresses, ports];
        if lists.iter().any(|list| ![0, count].contains(&list.len())) {
            return Err(bad("settings", "host, hostaddr and port must list as many each"));
        }
        let seconds = info.get("connect_timeout").unwrap_or("0").parse::<i32>();
        let connect_timeout =
            match seconds.map_err(|_| bad("connect_timeout", "it is not a number of seconds"))? {
                ..=0 => DEFAULT_CONNECT_TIMEOUT,
                seconds => Duration::from_secs(seconds.unsigned_abs().into()),
            };
        let tls = Tls::new(info)?;
        let host = |index| {
            Host::new(
                info,
                &tls,
                lists.each_ref().map(|list| list.get(index).copied().unwrap_or("")),
            )
        };
        let hosts = (0..count).map(host).collect::<Result<_>>()?;
        Ok(Self { hosts, tls, connect_timeout, favourite: 0.into() })
    }

    pub async fn connect(&self) -> Result<Connection> {
        let attempt = async |index: usize| {
            let host = &self.hosts[index];
            let outcome = timeout(self.connect_timeout, host.connect(&self.tls)).await;
            let outcome = outcome.unwrap_or_else(|_| Err("it did not answer in time".into()));
            outcome.map_err(|cause| format!("{}: {cause}", host.name))
        };
        first_to_connect(self.hosts.len(), &self.favourite, &attempt).await.map_err(unavailable)
    }
}
