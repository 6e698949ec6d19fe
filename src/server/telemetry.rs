//! Logs and metrics.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use metrics::{describe_counter, describe_gauge, gauge};
use metrics_exporter_prometheus::PrometheusBuilder;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::bad_setting;
use super::settings::{LogFormat, Settings};
use crate::budget::Budget;
use crate::error::Result;
use crate::grpc::Calls;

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
    budget: Budget,
    calls: Arc<Calls>,
) -> Result<impl Future<Output = ()>> {
    const FLAG: &str = "--metrics-listen";
    let exporter = PrometheusBuilder::new().with_http_listener(address);
    let (recorder, serving) = exporter.build().map_err(|error| bad_setting(FLAG, error))?;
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
            gauge!("lifestream_memory_reserved_bytes").set(budget.reserved_bytes() as f64);
            gauge!("lifestream_tasks").set(runtime.num_alive_tasks() as f64);
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    Ok(async move {
        tokio::select! {
            outcome = serving => tracing::error!(?outcome, "metrics are no longer served"),
            () = sampling => {}
        }
    })
}
