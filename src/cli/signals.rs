//! The signals that stop or reload a command.

use std::io;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub const INTERRUPTED: u8 = 130;

/// How long a command has to notice a signal by itself.
const GRACE: Duration = Duration::from_millis(300);

pub type Signals = BoxStream<'static, ()>;

#[cfg(unix)]
fn listen(kind: tokio::signal::unix::SignalKind) -> io::Result<Signals> {
    let mut signal = tokio::signal::unix::signal(kind)?;
    Ok(stream::poll_fn(move |context| signal.poll_recv(context)).boxed())
}

/// Ctrl-C and SIGTERM.
#[cfg(unix)]
pub fn stops() -> io::Result<Signals> {
    use tokio::signal::unix::SignalKind;
    Ok(stream::select(listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?).boxed())
}

#[cfg(unix)]
pub fn hangups() -> io::Result<Signals> {
    listen(tokio::signal::unix::SignalKind::hangup())
}

#[cfg(not(unix))]
pub fn stops() -> io::Result<Signals> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(stream::poll_fn(move |context| interrupt.poll_recv(context)).boxed())
}

#[cfg(not(unix))]
pub fn hangups() -> io::Result<Signals> {
    Ok(stream::pending().boxed())
}

/// Runs `work` unless a signal stops it. If `work` is blocked, say writing to a full pipe, the
/// process exits after [`GRACE`].
pub async fn unless_stopped<T>(work: impl Future<Output = T>) -> io::Result<Option<T>> {
    let (mut signals, stopped) = (stops()?, CancellationToken::new());
    let stop = stopped.clone();
    let _watchdog = AbortOnDropHandle::new(tokio::spawn(async move {
        signals.next().await;
        stop.cancel();
        tokio::time::sleep(GRACE).await;
        std::process::exit(INTERRUPTED.into());
    }));
    Ok(stopped.run_until_cancelled(work).await)
}
