//! Starting and stopping a server: the listener, and the services behind it.

mod access;
mod allocator;
mod gather;
mod layers;
mod listener;
mod process_limits;
mod settings;
mod telemetry;

use std::ffi::OsString;
use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::engine::Kernel;
use crate::error::{Error, Reason, Result, causes};
use crate::grpc::{self, Calls, Method};
use crate::proto::life_service_server::{self, LifeServiceServer};
use crate::proto::session_service_server::{self, SessionServiceServer};
use crate::resources::Resources;
use crate::session::store::{Embedded, Postgres, Store};
use crate::session::{self, Sessions};
use crate::work::{Account, Callers, Cores};
use access::Access;
pub(crate) use access::read_tokens;
pub(crate) use allocator::tune_allocator;
use gather::Gathering;
use listener::{KEEPALIVE, connections, listen};
use settings::MemoryLimits;
pub(crate) use settings::{Security, Settings};
pub(crate) use telemetry::start_logging;

/// The empty name stands for the whole server.
const SERVICE_NAMES: [&str; 3] =
    ["", life_service_server::SERVICE_NAME, session_service_server::SERVICE_NAME];

/// The requests of health and reflection are tiny.
const MAX_PLUMBING_REQUEST_BYTES: usize = 4 << 10;

/// A running server. Dropping it ends its calls and waits for nothing; [`Server::shut_down`] is
/// orderly. Either way, the connection of a client that does not read lasts as long as the runtime.
pub struct Server {
    address: SocketAddr,
    health: HealthReporter,
    sessions: Arc<Sessions>,
    stop_on_drop: DropGuard,
    shutdown_timeout: Duration,
    serving: AbortOnDropHandle<()>,
    _chores: JoinSet<()>,
}

fn bad_setting(flag: &'static str, cause: impl Display) -> Error {
    Reason::BadSetting.because(cause.to_string()).in_field(flag)
}

impl Server {
    /// Starts a server on the current tokio runtime. It takes the flags of
    /// `lifestream serve`, and reads the same variables. Metrics belong to the process, so only
    /// one server in it may have `--metrics-listen`.
    pub async fn start(
        flags: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Self, Error> {
        Self::with_settings(Settings::from_flags(flags)?, true).await
    }

    /// Without `keeps_sessions`, the store is never opened.
    pub(crate) async fn with_settings(settings: Settings, keeps_sessions: bool) -> Result<Self> {
        let access = Access::new(&settings)?;
        let (serving_tls, calling_tls) = settings.security.tls()?.unzip();
        let mut transport = tonic::transport::Server::builder()
            .accept_http1(true)
            .http2_keepalive_interval(Some(KEEPALIVE))
            .http2_keepalive_timeout(Some(settings.limits.stall_timeout.max(KEEPALIVE)))
            .http2_max_pending_accept_reset_streams(Some(
                settings.limits.max_streams.get() as usize
            ));
        if let Some(tls) = serving_tls {
            transport = transport
                .tls_config(tls)
                .map_err(|error| bad_setting("--tls-cert", causes(&error)))?;
        }
        let cannot_listen = |error| {
            bad_setting("--listen", format!("cannot listen on {}: {error}", settings.listen))
        };
        let listener = listen(settings.listen).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;

        let (limits, shutdown) = (&settings.limits, CancellationToken::new());
        let memory_limits = limits.choose_memory();
        let resources = Arc::new(resources(&settings, memory_limits)?);
        let memory = resources.callers.memory.clone();
        let calls = Calls::new(limits.max_streams.get(), limits.unary_timeout, shutdown.clone());
        let calls = Arc::new(calls);
        let mut chores = JoinSet::new();
        chores.spawn(allocator::trim_after_peaks(memory.clone()));
        if let Some(address) = settings.metrics_listen {
            chores.spawn(telemetry::export_metrics(address, memory, calls.clone())?);
        }

        let store = open_store(&settings, address, keeps_sessions)
            .await
            .map_err(|error| error.in_field("--store"))?;
        let session_limits = session::Limits {
            max_sessions: limits.max_sessions,
            max_session_bytes: memory_limits.session_bytes,
            max_history_bytes: limits.max_history_bytes,
        };
        let sessions =
            Sessions::start(store, session_limits, resources.clone(), shutdown.clone()).await;
        let life =
            grpc::Life { resources: resources.clone(), limits: limits.by_name(memory_limits) };
        let (health, routes) =
            routes(life, grpc::SessionCalls::new(sessions.clone(), calling_tls)).await?;

        let kernel = resources.kernel.name();
        let service = layers::stack(routes, access, calls, resources);
        // The table of methods is built at its first use, which should not be a client's call.
        Method::at("");
        let stopped = shutdown.clone().cancelled_owned();
        let serving = tokio::spawn(async move {
            if let Err(error) = transport
                .serve_with_incoming_shutdown(
                    service,
                    connections(listener).map_ok(Gathering::new),
                    stopped,
                )
                .await
            {
                tracing::error!(error = causes(&error), "the listener failed");
            }
        });
        tracing::info!(%address, kernel, "listening");
        Ok(Self {
            address,
            health,
            sessions,
            stop_on_drop: shutdown.drop_guard(),
            shutdown_timeout: limits.shutdown_timeout,
            serving: AbortOnDropHandle::new(serving),
            _chores: chores,
        })
    }

    /// The address that it is bound to.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Turns health to `NOT_SERVING`, ends streams with `UNAVAILABLE`, saves and hands over
    /// sessions, and returns within `--shutdown-timeout`.
    pub async fn shut_down(mut self) {
        tracing::info!("shutting down");
        for name in SERVICE_NAMES {
            self.health.set_service_status(name, ServingStatus::NotServing).await;
            // Its watchers hear that last status and end, instead of holding the server open.
            self.health.clear_service_status(name).await;
        }
        drop(self.stop_on_drop);
        // A stalled reader would keep its connection for ever. Exiting takes a moment too.
        let drained = futures_util::future::join(self.sessions.finish(), self.serving);
        if tokio::time::timeout(self.shutdown_timeout.mul_f64(0.9), drained).await.is_err() {
            tracing::warn!("no longer waiting for the connections that are left");
        }
    }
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
    })
}

async fn open_store(
    settings: &Settings,
    bound: SocketAddr,
    wanted: bool,
) -> Result<Arc<dyn Store>> {
    match settings.store.as_deref() {
        _ if !wanted => Ok(Arc::new(Embedded::new(Err("this server keeps no sessions")))),
        // Nobody asked for this folder, so trouble with it must not stop `LifeService`.
        None => {
            let folder = dirs::data_local_dir().map(|folder| folder.join("lifestream"));
            Ok(Arc::new(Embedded::new(folder.ok_or("there is no data directory; give --store"))))
        }
        Some(url) if url.contains("://") || url.contains("password=") => {
            Ok(Arc::new(Postgres::open(url, advertised(settings, bound)?).await?))
        }
        Some(folder) => {
            let store = Embedded::new(Ok(folder.into()));
            store.list("", 1).await?;
            Ok(Arc::new(store))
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

async fn routes(
    life: grpc::Life,
    sessions: grpc::SessionCalls,
) -> Result<(HealthReporter, Routes)> {
    let (health, health_service) = tonic_health::server::health_reporter();
    for name in SERVICE_NAMES {
        health.set_service_status(name, ServingStatus::Serving).await;
    }
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure();
        // Each version of reflection adds its own proto.
        crate::proto::DESCRIPTOR_SETS[..3]
            .iter()
            .fold(builder, |builder, set| builder.register_encoded_file_descriptor_set(set))
    };
    let broken = |error| Reason::Panic.because(format!("reflection: {error}"));
    // `intake` has enforced the limit on our own services' requests already.
    let routes = Routes::new(LifeServiceServer::new(life).max_decoding_message_size(usize::MAX))
        .add_service(SessionServiceServer::new(sessions).max_decoding_message_size(usize::MAX))
        .add_service(health_service.max_decoding_message_size(MAX_PLUMBING_REQUEST_BYTES))
        .add_service(
            reflection()
                .build_v1()
                .map_err(broken)?
                .max_decoding_message_size(MAX_PLUMBING_REQUEST_BYTES),
        )
        .add_service(
            reflection()
                .build_v1alpha()
                .map_err(broken)?
                .max_decoding_message_size(MAX_PLUMBING_REQUEST_BYTES),
        );
    Ok((health, routes.prepare()))
}
