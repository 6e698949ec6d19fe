//! Finding the host that takes writes, among those that the settings list.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{sleep, timeout};
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres::{Client, Config};
use tokio_util::task::AbortOnDropHandle;

use super::conninfo::{ConnInfo, bad};
use super::tls::Tls;
use crate::error::{Result, causes};
use crate::session::store::unavailable;

/// A host that has said nothing for this long no longer holds up the next.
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
    config: Config,
    modes: &'static [SslMode],
}

pub struct Hosts {
    hosts: Vec<Host>,
    tls: Tls,
    connect_timeout: Duration,
    /// The one that answered last is tried first.
    favourite: AtomicUsize,
}

pub fn describe(error: &tokio_postgres::Error) -> String {
    error.as_db_error().map_or_else(|| causes(error), |refusal| refusal.message().to_owned())
}

/// What is the same for every host.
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
    if !matches!(
        info.get("target_session_attrs"),
        None | Some("any" | "read-write" | "primary" | "prefer-standby")
    ) {
        return Err(bad(
            "target_session_attrs",
            "sessions need a host that takes writes; use primary or read-write",
        ));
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
        let user = info
            .get("user")
            .map_or_else(|| std::env::var("USER").unwrap_or_default(), String::from);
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
            config,
            modes: if is_socket { &[SslMode::Disable] } else { tls.modes },
        })
    }

    async fn connect(&self, tls: &Tls) -> Result<Connection, String> {
        let mut failures = Vec::new();
        for &mode in self.modes {
            match self.config.clone().ssl_mode(mode).connect(tls.connector.clone()).await {
                Ok((client, driver)) => {
                    return Ok(Connection {
                        client,
                        _driver: AbortOnDropHandle::new(tokio::spawn(driver)),
                    });
                }
                Err(error) => failures.push(describe(&error)),
            }
        }
        failures.dedup();
        Err(failures.join(", and then "))
    }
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
        let (first, count) = (self.favourite.load(Relaxed), self.hosts.len());
        let attempt = async |index: usize| {
            let outcome = timeout(self.connect_timeout, self.hosts[index].connect(&self.tls)).await;
            (index, outcome.unwrap_or_else(|_| Err("it did not answer in time".into())))
        };
        let (mut waiting, mut attempts) = ((first..count).chain(0..first), FuturesUnordered::new());
        let mut failures = Vec::new();
        while failures.len() < count {
            attempts.extend(waiting.next().map(&attempt));
            tokio::select! {
                Some((index, outcome)) = attempts.next() => match outcome {
                    Ok(connection) => {
                        self.favourite.store(index, Relaxed);
                        return Ok(connection);
                    }
                    Err(cause) => failures.push(format!("{}: {cause}", self.hosts[index].name)),
                },
                () = sleep(HEAD_START) => {}
            }
        }
        Err(unavailable(failures.join("; ")))
    }
}
