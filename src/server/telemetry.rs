//! Logs and metrics.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use http_body_util::Full;
use hyper_util::rt::{TokioIo, TokioTimer};
use metrics::{describe_counter, describe_gauge, gauge};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::bad_setting;
use super::listener::{connections, listen};
use super::settings::{LogFormat, Settings};
use crate::error::Result;
use crate::grpc::Calls;
use crate::work::Account;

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

/// Binds the address, and returns the task that serves it and keeps the gauges fresh.
pub fn export_metrics(
    address: SocketAddr,
    memory: Account,
    calls: Arc<Calls>,
) -> Result<impl Future<Output = ()>> {
    const FLAG: &str = "--metrics-listen";
    let listener = listen(address).map_err(|error| bad_setting(FLAG, error))?;
    let recorder = PrometheusBuilder::new().build_recorder();
    let serving = serve_scrapes(listener, recorder.handle());
    metrics::set_global_recorder(recorder).map_err(|error| bad_setting(FLAG, error))?;
    describe_gauge!("lifestream_streams", "Calls in progress");
    describe_gauge!("lifestream_memory_reserved_bytes", "Memory held against --max-memory-bytes");
    describe_gauge!("lifestream_tasks", "Tasks alive in the runtime");
    describe_gauge!("lifestream_sessions_held", "Sessions in this server's memory");
    describe_counter!("lifestream_frames_total", "Frames, and parts of frames, sent on streams");
    describe_counter!("lifestream_generations_total", "Generations advanced, seen or not");
    describe_counter!("lifestream_refusals_total", "Calls that ended in an error, by reason");
    let sampling = async move {
        let runtime = tokio::runtime::Handle::current().metrics();
        loop {
            gauge!("lifestream_streams").set(calls.open_count() as f64);
            gauge!("lifestream_memory_reserved_bytes").set(memory.reserved_bytes() as f64);
            gauge!("lifestream_tasks").set(runtime.num_alive_tasks() as f64);
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    Ok(async move {
        tokio::join!(serving, sampling);
    })
}

/// Answers `/health` with "OK", and every other path with the metrics.
async fn serve_scrapes(listener: TcpListener, metrics: PrometheusHandle) {
    let (mut sockets, mut scrapers) = (std::pin::pin!(connections(listener)), JoinSet::new());
    while let Some(Ok(socket)) = sockets.next().await {
        while scrapers.try_join_next().is_some() {}
        let metrics = metrics.clone();
        let answer = hyper::service::service_fn(move |request: http::Request<_>| {
            let text =
                if request.uri().path() == "/health" { "OK".into() } else { metrics.render() };
            let response = http::Response::builder().header("content-type", "text/plain");
            std::future::ready(response.body(Full::new(bytes::Bytes::from(text))))
        });
        // With a timer, hyper closes connections that send no request for 30 s.
        let mut http = hyper::server::conn::http1::Builder::new();
        scrapers
            .spawn(http.timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), answer));
    }
}
