//! One admitted call: its work context, its place among `--max-streams`, and the memory of its
//! request and its reply.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use http::HeaderMap;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::{Method, Service};
use crate::error::{Error, Reason, Result};
use crate::work::{Caller, Lifetime, Reservation, Transit, Work};

/// About what tonic and HTTP/2 hold for an idle call.
const CALL_BYTES: u64 = 16 << 10;

/// Telling a file's format cannot be interrupted, so larger requests get no light turn.
const LIGHT_REQUEST_BYTES: usize = 16 << 10;

/// Our deadline fires just before tonic's, which would answer `CANCELLED` with no reason.
const DEADLINE_LEAD: Duration = Duration::from_millis(2);

pub struct Calls {
    places: Arc<Semaphore>,
    /// Counted apart, because grpcurl keeps a reflection stream open beside each of its calls.
    reflection_places: Arc<Semaphore>,
    max_streams: u32,
    unary_timeout: Duration,
    shutdown: CancellationToken,
}

pub struct Call {
    pub work: Work,
    pub transit: Arc<Transit>,
    _place: (OwnedSemaphorePermit, Reservation),
    request_memory: Mutex<Reservation>,
    request_bytes: AtomicUsize,
    unary_timeout: Duration,
}

impl Calls {
    pub fn new(max_streams: u32, unary_timeout: Duration, shutdown: CancellationToken) -> Self {
        let [places, reflection_places] =
            [(); 2].map(|()| Arc::new(Semaphore::new(max_streams as usize)));
        Self { places, reflection_places, max_streams, unary_timeout, shutdown }
    }

    pub fn open_count(&self) -> usize {
        self.max_streams as usize - self.places.available_permits()
    }

    pub fn admit(
        &self,
        caller: Arc<Caller>,
        method: &Method,
        headers: &HeaderMap,
    ) -> Result<Arc<Call>> {
        if self.shutdown.is_cancelled() {
            return Err(Error::shutting_down());
        }
        let is_reflection = method.service == Service::Reflection;
        let places = if is_reflection { &self.reflection_places } else { &self.places };
        let permit = places.clone().try_acquire_owned().map_err(|_| {
            let busy = Reason::ServerBusy
                .because("the server has all the calls it allows; try again soon");
            busy.with_limit(self.max_streams.into(), "--max-streams")
        })?;
        let timeout =
            headers.get("grpc-timeout").and_then(|value| parse_timeout(value.to_str().ok()?));
        let deadline =
            timeout.map(|timeout| Instant::now() + timeout.saturating_sub(DEADLINE_LEAD));
        let lifetime = if method.streams_replies { Lifetime::Long } else { Lifetime::Short };
        let work = Work::new(caller, lifetime, deadline, self.shutdown.clone());
        Ok(Arc::new(Call {
            _place: (permit, work.account.reserve(CALL_BYTES)?),
            transit: Transit::new(&work.account).into(),
            request_memory: work.account.nothing().into(),
            request_bytes: 0.into(),
            unary_timeout: self.unary_timeout,
            work,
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
    pub fn of<T>(request: &tonic::Request<T>) -> Arc<Self> {
        request.extensions().get::<Arc<Self>>().expect("every handled call was admitted").clone()
    }

    /// Covers the request from its arrival until it has become a board.
    pub fn request_memory(&self) -> MutexGuard<'_, Reservation> {
        self.request_memory.lock()
    }

    pub fn set_request_bytes(&self, bytes: usize) {
        self.request_bytes.store(bytes, Relaxed);
    }

    pub fn request_bytes(&self) -> usize {
        self.request_bytes.load(Relaxed)
    }

    /// Whether reading the request's cells may be tried in a light turn.
    pub fn may_be_light(&self) -> bool {
        self.request_bytes() <= LIGHT_REQUEST_BYTES
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.work.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// Like [`Work::limit`], and for no longer than `--unary-timeout`.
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
        tokio::time::timeout(timeout, self.work.limit(work)).await.unwrap_or_else(|_| {
            let message =
                format!("{what} took over {timeout:?}; {advice}, or raise --unary-timeout");
            let error = Reason::UnaryTimeout.because(message);
            Err(error.with_limit(timeout.as_millis() as u64, "--unary-timeout").into())
        })
    }
}
