//! `lifestream serve`.

use futures_util::{Stream, StreamExt, stream};

use super::Outcome;
use crate::server::{Server, Settings, start_logging};

pub async fn serve(settings: Settings) -> Outcome {
    start_logging(&settings);
    // Listening for signals starts before the server does, so that no early one is missed.
    let (stop, mut hangups) = (stop_signal()?, hangups()?);
    #[cfg(unix)]
    let _ignored = prepare_process()?;
    let server = Server::with_settings(settings, true).await?;
    let reloading = async {
        while hangups.next().await.is_some() {
            match server.reload() {
                Ok(()) => tracing::info!("reloaded the callers, tokens and certificates"),
                Err(error) => tracing::error!(cause = ?error.to_string(), "nothing was reloaded"),
            }
        }
    };
    tokio::select! {
    () = stop => {}
    () = reloading => {}
    }
    server.shut_down().await;
    Ok(())
}

/// Allows as many connections as the system will, and makes a file that grows past its
/// limit a failed write instead of the end of the process.
#[cfg(unix)]
fn prepare_process() -> std::io::Result<tokio::signal::unix::Signal> {
    use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "the limit on open files stays as it is");
    }
    tokio::signal::unix::signal(Signal::XFSZ.as_raw().into())
}

#[cfg(unix)]
fn hangups() -> std::io::Result<impl Stream<Item = ()> + Unpin> {
    let mut signal = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    Ok(stream::poll_fn(move |context| signal.poll_recv(context)))
}

#[cfg(not(unix))]
fn hangups() -> std::io::Result<impl Stream<Item = ()> + Unpin> {
    Ok(stream::pending())
}

/// Resolves at Ctrl-C or SIGTERM.
#[cfg(unix)]
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Resolves at Ctrl-C.
#[cfg(not(unix))]
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
