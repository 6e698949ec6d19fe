//! One admitted call: its place among `--max-streams`, its deadline, and its request's memory.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::budget::{Budget, Reservation};
use crate::error::{Error, Reason, Result};

/// About what tonic and HTTP/2 hold for an idle call.
const CALL_BYTES: u64 = 16 << 10;

/// Our deadline fires just before tonic's, which would answer `CANCELLED` with no reason.
const DEADLINE_LEAD: Duration = Duration::from_millis(2);

pub struct Calls {
    places: Arc<Semaphore>,
    max_streams: u32,
    budget: Budget,
    unary_timeout: Duration,
    shutdown: CancellationToken,
}

pub struct Call {
    _place: (OwnedSemaphorePermit, Reservation),
    request_memory: Mutex<Reservation>,
    deadline: Option<Instant>,
    unary_timeout: Duration,
    shutdown: CancellationToken,
}

impl Calls {
    pub fn new(
        max_streams: u32,
        budget: Budget,
        unary_timeout: Duration,
        shutdown: CancellationToken,
    ) -> Self {
        let places = Arc::new(Semaphore::new(max_streams as usize));
        Self { places, max_streams, budget, unary_timeout, shutdown }
    }

    pub fn open_count(&self) -> usize {
        self.max_streams as usize - self.places.available_permits()
    }

    pub fn admit(&self, headers: &HeaderMap) -> Result<Arc<Call>> {
        if self.shutdown.is_cancelled() {
            return Err(Error::shutting_down());
        }
        let permit = self.places.clone().try_acquire_owned().map_err(|_| {
            let busy = Reason::ServerBusy
                .because("the server has all the calls it allows; try again soon");
            busy.with_limit(self.max_streams.into(), "--max-streams")
        })?;
        let account = self.budget.open_account();
        let timeout =
            headers.get("grpc-timeout").and_then(|value| parse_timeout(value.to_str().ok()?));
        Ok(Arc::new(Call {
            _place: (permit, account.reserve(CALL_BYTES)?),
            request_memory: account.nothing().into(),
            deadline: timeout.map(|timeout| Instant::now() + timeout.saturating_sub(DEADLINE_LEAD)),
            unary_timeout: self.unary_timeout,
            shutdown: self.shutdown.clone(),
        }))
    }
}

/// tonic parses this header too, but keeps the result to itself.
fn parse_timeout(text: &str) -> Option<Duration> {
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    (count.len() <= 8).then_some(unit * count.parse().ok()?)
}

impl Call {
    pub fn of<T>(request: &tonic::Request<T>) -> Result<Arc<Self>> {
        request.extensions().get::<Arc<Self>>().cloned().ok_or_else(Error::panicked)
    }

    /// Covers the request from its arrival until it has become a board, and then a single reply.
    pub fn request_memory(&self) -> MutexGuard<'_, Reservation> {
        self.request_memory.lock()
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// Runs `work` until the client's deadline or the server's shutdown.
    pub async fn limit<T, E: From<Error>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let deadline = async {
            match self.deadline {
                Some(deadline) => sleep_until(deadline).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = self.shutdown.cancelled() => Err(Error::shutting_down().into()),
            () = deadline => Err(Reason::Deadline.because("the call's deadline has passed").into()),
        }
    }

    /// Like [`Self::limit`], and for no longer than `--unary-timeout`.
    pub async fn limit_unary<T, E: From<Error>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        self.time_out("the call", "ask for less, use Simulate, which has no such limit", work).await
    }

    /// The same limit holds for the upload of any request.
    pub async fn limit_upload<T>(&self, upload: impl Future<Output = Result<T>>) -> Result<T> {
        self.time_out("the upload", "send a smaller request", upload).await
    }

    async fn time_out<T, E: From<Error>>(
        &self,
        what: &str,
        advice: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let timeout = self.unary_timeout;
        tokio::time::timeout(timeout, self.limit(work)).await.unwrap_or_else(|_| {
            let message =
                format!("{what} took over {timeout:?}; {advice}, or raise --unary-timeout");
            let error = Reason::UnaryTimeout.because(message);
            Err(error.with_limit(timeout.as_millis() as u64, "--unary-timeout").into())
        })
    }
}
