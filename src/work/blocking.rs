//! Running a job on a thread that may block.

use std::any::Any;

use tokio::runtime::Handle;
use tokio::task::JoinError;

type Answer = Box<dyn Any + Send>;

/// `spawn_blocking` with the types erased. Otherwise tokio's task is compiled again for each of
/// some forty jobs, which slows the build.
pub async fn run_blocking<T: Send + 'static>(
    runtime: &Handle,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    let job: Box<dyn FnOnce() -> Answer + Send> = Box::new(|| Box::new(job()));
    let answer = runtime.spawn_blocking(job).await?;
    Ok(*answer.downcast().expect("the job returned this type"))
}
