//! One admitted call: its work context, its `--max-streams` permit, and the memory reserved for its
//! request and its reply.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::HeaderMap;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use tonic::{Request, Status};

use super::{Method, Service};
use crate::access::audit::AuditContext;
use crate::access::{Grant, Requester};
use crate::error::{Error, Reason, Result};
use crate::work::{Caller, Lifetime, QuotaSlot, Reservation, SendBuffer, Work, cost_of};

/// About what tonic and HTTP/2 hold for an idle call.
const CALL_BYTES: u64 = 16 << 10;

/// Health checks bypass `--max-streams` and the memory budget, so they have tight limits instead.
const HEALTH_CHECK_TIME: Duration = Duration::from_secs(5);
const HEALTH_CHECK_BYTES: u64 = 256 << 10;

/// How many health checks and web page requests one connection may have unanswered or unread.
const MAX_UNCOUNTED_REQUESTS: usize = 256;

/// The server's deadline fires this long before the client's, so that the client gets our error.
const DEADLINE_LEAD: Duration = Duration::from_millis(2);

pub struct Calls {
    slots: Arc<Semaphore>,
    /// Separate from `slots`, because grpcurl keeps a reflection stream open beside each call.
    reflection_slots: Arc<Semaphore>,
    max_streams: u32,
    unary_timeout: Duration,
}

/// The other end of a connection. The connection counts as busy while a call holds this.
pub struct Peer {
    pub address: IpAddr,
    /// The names in its verified certificate, in lower case, if it has one.
    pub certificate: Option<Arc<[String]>>,
    slots_outside_quotas: Arc<Semaphore>,
}

impl Peer {
    pub fn new(address: IpAddr, certificate: Option<Arc<[String]>>) -> Self {
        Self {
            address,
            certificate,
            slots_outside_quotas: Semaphore::new(MAX_UNCOUNTED_REQUESTS).into(),
        }
    }

    /// A per-connection permit for a health check or web page request. No caller's quota counts it.
    pub fn slot_outside_quotas(&self) -> Result<OwnedSemaphorePermit> {
        let slot = self.slots_outside_quotas.clone().try_acquire_owned();
        slot.map_err(|_| Reason::ServerBusy.because("this connection has too many replies unread"))
    }
}

/// An authenticated request that has not been admitted yet.
#[derive(Clone)]
pub struct Arrival {
    pub peer: Arc<Peer>,
    pub grant: Arc<Grant>,
    pub caller: Arc<Caller>,
    pub audit_context: Arc<AuditContext>,
}

/// A call's semaphore permit and, except for a health check, its slot in the caller's quota and the
/// reservation of `CALL_BYTES`.
type CallSlots = (OwnedSemaphorePermit, Option<(QuotaSlot, Reservation)>);

/// A request's encoded message, which the `intake` layer stores for [`Call::open`] to decode.
#[derive(Clone)]
pub struct Undecoded(pub Bytes);

/// The encoded messages of a call that streams its requests, each with the memory to decode it.
pub type RequestStream = BoxStream<'static, Result<(Bytes, Reservation)>>;

/// Like [`Undecoded`], for [`Call::open_stream`]. A request's extensions must be `Clone`.
#[derive(Clone)]
pub struct UndecodedStream(Arc<Mutex<Option<RequestStream>>>);

impl UndecodedStream {
    pub fn new(requests: RequestStream) -> Self {
        Self(Arc::new(Some(requests).into()))
    }
}

pub struct Call {
    pub arrival: Arrival,
    pub requester: Requester,
    pub work: Work,
    pub send_buffer: Arc<SendBuffer>,
    _slot: CallSlots,
    request_memory: Mutex<Reservation>,
    unary_timeout: Duration,
}

impl Calls {
    pub fn new(max_streams: u32, unary_timeout: Duration) -> Self {
        let [slots, reflection_slots] =
            [(); 2].map(|()| Arc::new(Semaphore::new(max_streams as usize)));
        Self { slots, reflection_slots, max_streams, unary_timeout }
    }

    pub fn open_count(&self) -> usize {
        self.max_streams as usize - self.slots.available_permits()
    }

    pub fn admit(
        &self,
        arrival: Arrival,
        method: &'static Method,
        headers: &HeaderMap,
    ) -> Result<Arc<Call>> {
        let Arrival { grant, caller, peer, .. } = &arrival;
        if method.is_health_check() {
            let (work, slot) = (
                Work::outside_budget(caller.clone(), HEALTH_CHECK_BYTES),
                peer.slot_outside_quotas()?,
            );
            return Ok(Call::new(arrival, method, work, (slot, None), HEALTH_CHECK_TIME));
        }
        grant.revocation.check()?;
        let is_reflection = method.service == Service::Reflection;
        let is_stream = method.streams_replies && !is_reflection;
        let lifetime = if is_stream { Lifetime::Long } else { Lifetime::Short };
        let quota_slot = caller.open_call(lifetime)?;
        let slots = if is_reflection { &self.reflection_slots } else { &self.slots };
        let permit = slots.clone().try_acquire_owned().map_err(|_| {
            let busy = Reason::ServerBusy
                .because("the server has all the calls it allows; try again soon");
            busy.with_limit(self.max_streams.into(), "--max-streams")
        })?;
        let timeout =
            headers.get("grpc-timeout").and_then(|value| parse_timeout(value.to_str().ok()?));
        let deadline =
            timeout.map(|timeout| Instant::now() + timeout.saturating_sub(DEADLINE_LEAD));
        let work = Work::new(caller.clone(), lifetime, deadline, grant.revocation.clone());
        let slot = (permit, Some((quota_slot, work.account.reserve(CALL_BYTES)?)));
        Ok(Call::new(arrival, method, work, slot, self.unary_timeout))
    }
}

/// Parses the value of a `grpc-timeout` header.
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
    fn new(
        arrival: Arrival,
        method: &'static Method,
        work: Work,
        slot: CallSlots,
        unary_timeout: Duration,
    ) -> Arc<Self> {
        let Arrival { grant, caller, .. } = &arrival;
        let (caller, address) = (caller.clone(), grant.credentials.address);
        Arc::new(Self {
            requester: Requester { caller, role: grant.role(), address, method: method.name() },
            arrival,
            _slot: slot,
            send_buffer: SendBuffer::new(&work.account).into(),
            request_memory: work.account.empty_reservation().into(),
            unary_timeout,
            work,
        })
    }

    pub fn of<T>(request: &Request<T>) -> Arc<Self> {
        request.extensions().get::<Arc<Self>>().expect("every handled call was admitted").clone()
    }

    /// Decodes the request's message, on a worker thread if it is large. tonic saw only an empty
    /// one, so our handlers must call this before they read any field.
    pub async fn open<T: prost::Message + Default + 'static>(
        mut request: Request<T>,
    ) -> Result<(Arc<Self>, Request<T>), Status> {
        let call = Self::of(&request);
        let Undecoded(bytes) = request.extensions_mut().remove().expect("intake has read it");
        let decoded = call.limit_upload(call.decode(bytes)).await?;
        *request.get_mut() = decoded.map_err(|error| Status::internal(error.to_string()))?;
        Ok((call, request))
    }

    /// Like [`Self::open`], for a call that streams its requests.
    pub fn open_stream<T>(request: &Request<T>) -> (Arc<Self>, RequestStream) {
        let requests =
            request.extensions().get::<UndecodedStream>().and_then(|stream| stream.0.lock().take());
        (Self::of(request), requests.expect("intake has left it"))
    }

    pub async fn decode<T: prost::Message + Default + 'static>(
        &self,
        bytes: Bytes,
    ) -> Result<Result<T, prost::DecodeError>> {
        self.work.subtask().run(cost_of(bytes.len(), 4), |_| Ok(T::decode(bytes))).await
    }

    /// The request's memory, held from its arrival until its board is loaded or its reply begins.
    pub fn request_memory(&self) -> MutexGuard<'_, Reservation> {
        self.request_memory.lock()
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

    /// Like [`Self::limit_unary`], for receiving and decoding any request, even that of a stream.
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
