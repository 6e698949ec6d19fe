//! Starting and stopping a server: the listener, and the services behind it.

mod allocator;
mod burst_limiter;
mod coalescing;
mod connections;
mod credentials;
mod layers;
mod limits;
mod listener;
mod origins;
mod page;
mod process_limits;
mod proxies;
mod router;
mod settings;
mod telemetry;
mod tls;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use crate::access::{digest, new_token};
use crate::engine::Kernel;
use crate::error::{Error, Result, bad_setting};
use crate::grpc::{self, Calls, Method};
use crate::resources::Resources;
use crate::session::store::{Embedded, Postgres, Replica, Store, names_a_database};
use crate::session::{self, Sessions};
use crate::simulation::Cache;
use crate::work::{Account, Callers, Cores};
pub(crate) use allocator::tune_allocator;
use connections::{ConnectionSlots, Connections};
use credentials::CredentialFiles;
use layers::Authentication;
use limits::MemoryLimits;
use listener::listen;
use origins::Origins;
pub(crate) use origins::is_loopback;
use proxies::Proxies;
pub(crate) use settings::{Security, Settings, folder};
pub(crate) use telemetry::{log_only_migrations, start_logging};

/// A running server. Dropping it cancels its calls without waiting; [`Server::shut_down`] is
/// graceful. Either way, a client that does not read keeps its connection until the runtime ends.
pub struct Server {
    address: SocketAddr,
    files: Arc<CredentialFiles>,
    sessions: Arc<Sessions>,
    stop_on_drop: DropGuard,
    shutdown_timeout: Duration,
    serving: AbortOnDropHandle<()>,
    _background_tasks: JoinSet<()>,
}

impl Server {
    /// Starts a server on the current tokio runtime. It takes the flags of `lifestream serve`, and
    /// reads the same environment variables. Metrics are process-wide, so only one server in a
    /// process may have `--metrics-listen`.
    pub async fn start(
        flags: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Self, Error> {
        Self::with_settings(Settings::from_flags(flags)?, true).await
    }

    /// Without `keeps_sessions`, the store is never opened.
    pub(crate) async fn with_settings(settings: Settings, keeps_sessions: bool) -> Result<Self> {
        let (limits, shutdown) = (&settings.limits, CancellationToken::new());
        let origins = Origins::new(&settings)?;
        let memory_limits = limits.choose_memory();
        let connection_limits = limits.choose_connections(settings.security.callers.is_some());
        let resources = Arc::new(resources(&settings, memory_limits)?);
        let server_quota = limits.as_quota(memory_limits);
        let files = Arc::new(CredentialFiles::load(
            &settings,
            resources.clone(),
            server_quota,
            shutdown.clone(),
        )?);
        let cannot_listen = |error| {
            bad_setting("--listen", format!("cannot listen on {}: {error}", settings.listen))
        };
        let listener = listen(settings.listen).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;

        let calls = Arc::new(Calls::new(limits.max_streams.get(), limits.unary_timeout));
        let mut background_tasks = JoinSet::new();
        background_tasks.spawn(allocator::trim_after_peaks(resources.callers.memory.clone()));
        if let Some(address) = settings.metrics_listen {
            background_tasks.spawn(telemetry::export_metrics(
                address,
                resources.clone(),
                calls.clone(),
            )?);
        }

        let cache = open_cache(&settings);
        if let Some(cache) = cache.clone() {
            background_tasks.spawn(cache.keep_sweeping());
        }

        let secret = new_token();
        let store = open_store(&settings, address, &secret, keeps_sessions)
            .await
            .map_err(|error| error.in_field("--store"))?;
        let session_limits = session::Limits {
            max_sessions: limits.max_sessions,
            max_session_bytes: memory_limits.session_bytes,
            max_history_bytes: limits.max_history_bytes,
            max_request_ids: limits.max_request_ids,
        };
        let sessions = Sessions::start(session::Backend::new(
            store,
            session_limits,
            resources.clone(),
            shutdown.clone(),
        ))
        .await;
        let health =
            grpc::Health { shutdown: shutdown.clone(), is_store_up: sessions.is_store_up() };
        let router = router::router(
            grpc::Life {
                cache,
                everyone_is_admin: settings.security.callers.is_none(),
                resources: resources.clone(),
                limits: limits.by_name(memory_limits, connection_limits),
            },
            grpc::SessionCalls::new(sessions.clone(), files.forwarder.clone()),
            health.clone(),
        )?;

        let kernel = resources.kernel.name();
        let proxies = Proxies(settings.security.trusted_proxy.clone());
        let slots = ConnectionSlots::new(connection_limits, proxies.clone());
        let authentication = Authentication {
            files: files.clone(),
            origins,
            proxies,
            secret: digest(&secret),
            resources,
        };
        let service =
            layers::stack(router, authentication, calls, health, memory_limits.session_bytes);
        // Build the lazy method table now, so that the first call does not wait for it.
        Method::at("");
        let connections = Connections::new(service, files.clone(), limits, shutdown.clone());
        let serving = tokio::spawn(connections.serve(listener, slots));
        tracing::info!(%address, kernel, page = %page_url(&settings, address), "listening");
        Ok(Self {
            address,
            files,
            sessions,
            stop_on_drop: shutdown.drop_guard(),
            shutdown_timeout: limits.shutdown_timeout,
            serving: AbortOnDropHandle::new(serving),
            _background_tasks: background_tasks,
        })
    }

    /// The address that the server is bound to.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Reads the callers, tokens and certificates again, as SIGHUP does for the program. It drops
    /// no connection, and after an error nothing has changed.
    pub fn reload(&self) -> Result<(), Error> {
        self.files.reload()
    }

    /// Turns health to `NOT_SERVING`, ends streams with `UNAVAILABLE`, saves and hands over
    /// sessions, and returns within `--shutdown-timeout`.
    pub async fn shut_down(self) {
        tracing::info!("shutting down");
        drop(self.stop_on_drop);
        // A stalled reader would block the drain for ever. A tenth of the timeout is left to exit.
        let drained = futures_util::future::join(self.sessions.finish(), self.serving);
        if tokio::time::timeout(self.shutdown_timeout.mul_f64(0.9), drained).await.is_err() {
            tracing::warn!("no longer waiting for the connections that are left");
        }
    }
}

/// Where a browser on this machine finds the page.
fn page_url(settings: &Settings, bound: SocketAddr) -> String {
    let scheme = if settings.security.tls_cert.is_some() { "https" } else { "http" };
    let host = if bound.ip().is_unspecified() {
        format!("localhost:{}", bound.port())
    } else {
        bound.to_string()
    };
    format!("{scheme}://{host}/")
}

fn resources(settings: &Settings, limits: MemoryLimits) -> Result<Resources> {
    let all_cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = settings.threads.map_or_else(all_cores, |count| count.get().into());
    let memory = Account::server(limits.budget_bytes);
    let cores =
        Cores::new(threads, memory.clone()).map_err(|error| bad_setting("--threads", error))?;
    Ok(Resources {
        kernel: settings.kernel.unwrap_or_else(Kernel::fastest),
        callers: Callers::new(memory, cores),
        max_board_bytes: limits.board_bytes,
        max_request_bytes: limits.request_bytes,
        stall_timeout: settings.limits.stall_timeout,
        rules: settings.rules.clone(),
    })
}

fn open_cache(settings: &Settings) -> Option<Arc<Cache>> {
    let folder = settings.cache.clone().or_else(|| Some(dirs::cache_dir()?.join("lifestream")))?;
    let max_bytes = settings.max_cache_bytes.as_u64();
    // A folder within, since the cache makes its own private, and the one named may be shared.
    (max_bytes > 0).then(|| Cache::new(folder.join("checkpoints"), max_bytes).into())
}

async fn open_store(
    settings: &Settings,
    bound: SocketAddr,
    secret: &str,
    keeps_sessions: bool,
) -> Result<Arc<dyn Store>> {
    let embedded = |folder| Arc::new(Embedded::new(folder, settings.salvage_store));
    match settings.store.as_deref() {
        _ if !keeps_sessions => Ok(embedded(Err("this server keeps no sessions"))),
        // The user did not name this folder, so trouble with it must not stop `LifeService`.
        None => Ok(embedded(Embedded::default_folder())),
        Some(url) if names_a_database(url) => {
            let replica = Replica { address: advertised(settings, bound)?, secret: secret.into() };
            Ok(Arc::new(Postgres::open(url, replica).await?))
        }
        Some(folder) => {
            let store = embedded(Ok(folder.into()));
            // A folder that the user named is tried now, so that a bad one stops the start.
            store.list("", 1).await?;
            Ok(store)
        }
    }
}

fn advertised(settings: &Settings, bound: SocketAddr) -> Result<String> {
    let address = settings.advertise.clone().unwrap_or_else(|| bound.to_string());
    let is_wildcard =
        address.parse().is_ok_and(|address: SocketAddr| address.ip().is_unspecified());
    let has_port =
        address.parse().is_ok_and(|address: http::uri::Authority| address.port().is_some());
    if is_wildcard || !has_port {
        return Err(bad_setting(
            "--advertise",
            format!("other replicas cannot reach {address:?}; give HOST:PORT"),
        ));
    }
    Ok(address)
}
