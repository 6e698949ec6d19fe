//! Running a job on a thread that may block.

use std::any::Any;

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::task::AbortOnDropHandle;

// The types are erased. Otherwise tokio's task is compiled again for each of some forty jobs,
// which slows the build.
type Answer = Box<dyn Any + Send>;
type Job = Box<dyn FnOnce() -> Answer + Send>;

pub async fn run_blocking<T: Send + 'static>(
    runtime: &Handle,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    answer(runtime.spawn_blocking(erase(job))).await
}

/// Like [`run_blocking`], once `signal` has come. It is `runtime` that waits for it, so the job
/// starts on time even if the caller's own runtime is saturated and does not poll this.
pub(super) async fn run_blocking_after<T: Send + 'static>(
    runtime: &Handle,
    signal: oneshot::Receiver<()>,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    let running = match signal.is_empty() {
        true => AbortOnDropHandle::new(runtime.spawn(start_after(signal, erase(job)))).await?,
        false => runtime.spawn_blocking(erase(job)),
    };
    answer(running).await
}

async fn start_after(signal: oneshot::Receiver<()>, job: Job) -> JoinHandle<Answer> {
    signal.await.expect("a waiting job keeps its sender alive");
    tokio::task::spawn_blocking(job)
}

fn erase<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> Job {
    Box::new(|| Box::new(job()))
}

async fn answer<T: 'static>(running: JoinHandle<Answer>) -> Result<T, JoinError> {
    Ok(*running.await?.downcast().expect("the job returned this type"))
}
