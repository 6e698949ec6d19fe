//! Logs and metrics.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use http_body_util::Full;
use hyper_util::rt::{TokioIo, TokioTimer};
use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::listener::{accept, listen};
use super::settings::{LogFormat, Settings};
use crate::error::{Result, bad_setting};
use crate::grpc::Calls;
use crate::resources::Resources;
use crate::session::store::MIGRATION_LOG;

/// The buckets of the latency histogram, in seconds.
const LATENCIES: [f64; 12] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 10.0, 60.0];

pub fn start_logging(settings: &Settings) {
    // Libraries stay quiet: their debug events can hold headers, and so tokens.
    let filter = Targets::new()
        .with_target("lifestream", settings.log_level)
        .with_default(tracing::Level::WARN);
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let log = match settings.log_format {
        LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => log.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(log).with(filter).init();
}

/// Logs only store migrations, for a CLI command that opens a store and reports errors itself.
pub fn log_only_migrations() {
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(false);
    let filter = Targets::new().with_target(MIGRATION_LOG, tracing::Level::WARN);
    tracing_subscriber::registry().with(log.without_time().with_target(false)).with(filter).init();
}

/// Binds the address, and returns the task that serves it and keeps the gauges fresh.
pub fn export_metrics(
    address: SocketAddr,
    resources: Arc<Resources>,
    calls: Arc<Calls>,
) -> Result<impl Future<Output = ()>> {
    const FLAG: &str = "--metrics-listen";
    let listener = listen(address).map_err(|error| bad_setting(FLAG, error))?;
    let builder = PrometheusBuilder::new().set_buckets(&LATENCIES);
    let recorder = builder.map_err(|error| bad_setting(FLAG, error))?.build_recorder();
    let (serving, upkeep) = (serve_scrapes(listener, recorder.handle()), recorder.handle());
    metrics::set_global_recorder(recorder).map_err(|error| bad_setting(FLAG, error))?;
    describe_gauge!("lifestream_streams", "Calls in progress");
    describe_gauge!("lifestream_memory_reserved_bytes", "Memory held against --max-memory-bytes");
    describe_gauge!("lifestream_tasks", "Tasks alive in the runtime");
    describe_gauge!("lifestream_sessions_held", "Sessions in this server's memory");
    describe_counter!("lifestream_frames_total", "Frames, and parts of frames, sent on streams");
    describe_counter!("lifestream_generations_total", "Generations advanced, seen or not");
    describe_counter!("lifestream_soups_total", "Soups searched");
    describe_counter!("lifestream_refusals_total", "Calls that ended in an error, by reason");
    describe_counter!("lifestream_calls_total", "Calls that have ended, by method and code");
    describe_histogram!("lifestream_call_duration_seconds", "Time until a call's reply begins");
    describe_counter!(
        "lifestream_connections_refused_total",
        "Connections over a limit, by its flag"
    );
    describe_counter!("lifestream_caller_core_milliseconds_total", "Core time, by named caller");
    describe_gauge!("lifestream_caller_memory_bytes", "Memory reserved, by named caller");
    describe_gauge!("lifestream_caller_streams", "Streams open, by named caller");
    let sampling = async move {
        let runtime = tokio::runtime::Handle::current().metrics();
        loop {
            gauge!("lifestream_streams").set(calls.open_count() as f64);
            gauge!("lifestream_memory_reserved_bytes")
                .set(resources.callers.memory.reserved_bytes() as f64);
            gauge!("lifestream_tasks").set(runtime.num_alive_tasks() as f64);
            for caller in resources.callers.reported() {
                let labels = [("caller", caller.id.name().to_owned())];
                counter!("lifestream_caller_core_milliseconds_total", &labels)
                    .absolute(caller.core_time().as_millis() as u64);
                gauge!("lifestream_caller_memory_bytes", &labels)
                    .set(caller.account.reserved_bytes() as f64);
                gauge!("lifestream_caller_streams", &labels).set(caller.open_streams() as f64);
            }
            // Without this, a histogram keeps every sample until the next scrape.
            upkeep.run_upkeep();
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    Ok(async move {
        tokio::join!(serving, sampling);
    })
}

/// Answers every path with the metrics. The exporter's own listener will not do: out of file
/// descriptors it spins and floods the log, and it never closes a silent connection.
async fn serve_scrapes(listener: TcpListener, metrics: PrometheusHandle) {
    let (mut sockets, mut scrapers) = (std::pin::pin!(accept(listener)), JoinSet::new());
    while let Some((socket, _)) = sockets.next().await {
        while scrapers.try_join_next().is_some() {}
        let metrics = metrics.clone();
        let answer = hyper::service::service_fn(move |_| {
            let response = http::Response::builder().header("content-type", "text/plain");
            std::future::ready(response.body(Full::new(bytes::Bytes::from(metrics.render()))))
        });
        // With a timer, hyper closes connections that send no request for 30 s.
        let mut http = hyper::server::conn::http1::Builder::new();
        scrapers
            .spawn(http.timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), answer));
    }
}
