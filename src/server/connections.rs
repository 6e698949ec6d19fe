//! A connection's lifecycle: the connection limits, the handshake, and closing when idle.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::io::InspectWriter;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use super::burst_limiter::BurstLimiter;
use super::coalescing::CoalescingWriter;
use super::credentials::CredentialFiles;
use super::layers::Next;
use super::limits::ConnectionLimits;
use super::listener::{KEEPALIVE, accept};
use super::proxies::Proxies;
use super::settings::Limits;
use super::tls::certificate_names;
use crate::access::{audit, network_of};
use crate::grpc::Peer;
use crate::work::WeakMap;

/// A batch of handshakes is a few milliseconds of work.
const CONNECTIONS_PER_BATCH: u64 = 8;

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub struct Connections<S> {
    service: S,
    http: auto::Builder<TokioExecutor>,
    files: Arc<CredentialFiles>,
    handshake_timeout: Duration,
    idle_timeout: Duration,
    burst_limiter: BurstLimiter,
    shutdown: CancellationToken,
}

/// Counts connections, in all and for each address.
pub struct ConnectionSlots {
    all: Arc<Semaphore>,
    by_address: WeakMap<IpAddr, Semaphore>,
    per_address: usize,
    /// A proxy stands for many addresses, so it has no limit of its own.
    proxies: Proxies,
}

impl ConnectionSlots {
    pub fn new(limits: ConnectionLimits, proxies: Proxies) -> Self {
        let all = Semaphore::new(limits.in_all as usize).into();
        Self {
            all,
            by_address: WeakMap::default(),
            per_address: limits.per_address as usize,
            proxies,
        }
    }

    /// The error is the flag whose limit has been reached.
    fn take(&mut self, address: IpAddr) -> Result<[Option<OwnedSemaphorePermit>; 2], &'static str> {
        let own = (!self.proxies.contains(address)).then(|| {
            let slots = self
                .by_address
                .get_or_make(&network_of(address), || Semaphore::new(self.per_address));
            slots.try_acquire_owned().or(Err("--max-connections-per-address"))
        });
        Ok([
            own.transpose()?,
            Some(self.all.clone().try_acquire_owned().or(Err("--max-connections"))?),
        ])
    }
}

/// Each call in progress holds a clone of its connection's `peer`.
fn has_calls(peer: &Arc<Peer>) -> bool {
    Arc::strong_count(peer) > 1
}

impl<S: Next> Connections<S> {
    pub fn new(
        service: S,
        files: Arc<CredentialFiles>,
        limits: &Limits,
        shutdown: CancellationToken,
    ) -> Self {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().header_read_timeout(None);
        http.http2()
            .timer(TokioTimer::new())
            // With a limit here, further calls would wait in silence instead of being refused.
            .max_concurrent_streams(None)
            .keep_alive_interval(KEEPALIVE)
            .keep_alive_timeout(limits.stall_timeout.max(KEEPALIVE))
            .max_pending_accept_reset_streams(limits.max_streams.get() as usize)
            .max_local_error_reset_streams(None);
        let Limits { handshake_timeout, idle_timeout, .. } = *limits;
        let burst_limiter = BurstLimiter::new(CONNECTIONS_PER_BATCH);
        Self { service, http, files, handshake_timeout, idle_timeout, burst_limiter, shutdown }
    }

    /// Serves until the shutdown, and then waits for the connections to end.
    pub async fn serve(self, listener: TcpListener, mut slots: ConnectionSlots) {
        let (shared, tasks) = (Arc::new(self), TaskTracker::new());
        let accepting = accept(listener).for_each(|(socket, address)| {
            match slots.take(address) {
                Ok(slot) => {
                    let shared = shared.clone();
                    tasks.spawn(async move {
                        // A WebSocket goes on in a task of its own, and keeps its connection's slot.
                        let upgraded = TaskTracker::new();
                        shared.serve_one(socket, address, &upgraded).await;
                        upgraded.close();
                        upgraded.wait().await;
                        drop(slot);
                    });
                }
                Err(flag) => {
                    metrics::counter!("lifestream_connections_refused_total", "flag" => flag)
                        .increment(1);
                    audit::denial("", address, "connect", "", flag);
                }
            }
            std::future::ready(())
        });
        shared.shutdown.run_until_cancelled(accepting).await;
        tasks.close();
        tasks.wait().await;
    }

    async fn handshake(
        &self,
        socket: TcpStream,
        address: IpAddr,
        is_shared: Arc<AtomicBool>,
    ) -> Option<(Box<dyn Socket>, Peer)> {
        // The handshake's work starts with the client's first bytes, so limit the burst from there.
        socket.readable().await.ok()?;
        self.burst_limiter.pass().await;
        let socket = CoalescingWriter::new(socket, is_shared);
        let Some(acceptor) = self.files.acceptor() else {
            return Some((Box::new(socket), Peer::new(address, None)));
        };
        let failed = |error: &_| tracing::debug!(%address, %error, "the TLS handshake failed");
        let socket = acceptor.accept(socket).await.inspect_err(failed).ok()?;
        let certificate = certificate_names(socket.get_ref().1);
        Some((Box::new(socket), Peer::new(address, certificate)))
    }

    async fn serve_one(&self, socket: TcpStream, address: IpAddr, upgraded: &TaskTracker) {
        let is_shared = Arc::new(AtomicBool::new(false));
        let handshake_end = Instant::now() + self.handshake_timeout;
        let handshake = Box::pin(self.handshake(socket, address, is_shared.clone()));
        let handshake = timeout_at(handshake_end, handshake);
        let Some(Ok(Some((socket, peer)))) = self.shutdown.run_until_cancelled(handshake).await
        else {
            return;
        };
        // The handshake is over at the first request, or when we answer HTTP/2's preface.
        let (peer, had_request) = (Arc::new(peer), AtomicBool::new(false));
        let has_begun = Arc::new(AtomicBool::new(false));
        let written = has_begun.clone();
        let socket = InspectWriter::new(socket, move |_| written.store(true, Relaxed));
        let service =
            hyper::service::service_fn(|request: http::Request<hyper::body::Incoming>| {
                had_request.store(true, Relaxed);
                has_begun.store(true, Relaxed);
                is_shared.store(has_calls(&peer), Relaxed);
                let mut request = request.map(tonic::body::Body::new);
                request.extensions_mut().insert(peer.clone());
                request.extensions_mut().insert(upgraded.clone());
                self.service.clone().oneshot(request)
            });
        let mut connection =
            pin!(self.http.serve_connection_with_upgrades(TokioIo::new(socket), service));
        let unfinished = async {
            sleep_until(handshake_end).await;
            !has_begun.load(Relaxed)
        };
        let idle_grace = self.handshake_timeout.min(self.idle_timeout);
        let grace = tokio::select! {
            biased;
            _ = &mut connection => return,
            () = self.shutdown.cancelled() => Duration::MAX,
            true = unfinished => return,
            () = self.idleness(&peer, &had_request) => idle_grace,
        };
        connection.as_mut().graceful_shutdown();
        // A call that began just as the connection was told to close may run to its end.
        while timeout(grace, &mut connection).await.is_err() && has_calls(&peer) {}
    }

    /// Resolves when the connection has had no call in progress for the idle timeout.
    async fn idleness(&self, peer: &Arc<Peer>, had_request: &AtomicBool) {
        const CHECKS: u32 = 4;
        let mut quiet_checks = 0;
        while quiet_checks <= CHECKS {
            sleep(self.idle_timeout / CHECKS).await;
            let is_busy = had_request.swap(false, Relaxed) || has_calls(peer);
            quiet_checks = if is_busy { 0 } else { quiet_checks + 1 };
        }
    }
}
