//! Trying again through a restart, a failover or a dropped connection.

use std::time::{Duration, Instant};

use backon::{ConstantBuilder, Retryable};
use tonic::{Code, Response, Status};
use tonic_types::StatusExt;

use super::connection::Connection;

/// No limit on attempts: callers give up by elapsed time, since one attempt may itself be slow.
pub const BACKOFF: ConstantBuilder =
    ConstantBuilder::new().with_delay(RETRY_DELAY).without_max_times();
pub const RETRY_DELAY: Duration = Duration::from_millis(300);

/// Long enough for another replica to take a session over.
const UNARY_RETRY_TIME: Duration = Duration::from_secs(15);

/// Whether a retry may succeed. The server's own errors have a reason; one without is from the
/// transport or a proxy, which may report a dead backend as `INTERNAL` or `UNKNOWN`.
pub fn is_transient(status: &Status) -> bool {
    match status.get_details_error_info() {
        Some(info) => {
            status.code() == Code::Unavailable
                || ["READER_STALLED", "SERVER_BUSY"].contains(&&*info.reason)
        }
        None => matches!(
            status.code(),
            Code::Unavailable | Code::Internal | Code::Unknown | Code::Cancelled
        ),
    }
}

/// Retries a unary call on transient errors. The call must be idempotent or carry a request id.
pub async fn retrying<T>(
    connection: &Connection,
    call: impl AsyncFn() -> Result<Response<T>, Status>,
) -> Result<T, Status> {
    let started = Instant::now();
    let is_worth_retrying = |status: &Status| {
        is_transient(status) && !connection.is_embedded && started.elapsed() < UNARY_RETRY_TIME
    };
    (|| call()).retry(BACKOFF).when(is_worth_retrying).await.map(Response::into_inner)
}
