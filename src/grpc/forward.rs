//! Passes a call on to the replica that owns its session.
//!
//! The caller's token is passed on unchanged. Its address and certificate cannot be, so they go in
//! headers. The forwarder proves that it is a replica by sending the owner's secret, which it can
//! only have read from the store.

use std::collections::HashMap;
use std::time::Duration;

use http::HeaderMap;
use parking_lot::Mutex;
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status};
use tonic_types::StatusExt;

use super::{Call, Peer, with_safe_windows};
use crate::access::{Credentials, TokenDigest, digest};
use crate::error::{Reason, Result, causes};
use crate::proto::session_service_client::SessionServiceClient;
use crate::session::failing_over;
use crate::session::store::Replica;

/// Marks a call that has been forwarded, so that it is not forwarded again.
const FORWARDED: &str = "lifestream-forwarded";

const SECRET: &str = "lifestream-secret";
const ADDRESS: &str = "lifestream-address";
/// The names, separated by commas. It is absent if the caller had no certificate.
const CERTIFICATE: &str = "lifestream-certificate";

/// An owner that has frozen is noticed within twice this, about when its lease runs out.
const OWNER_TIMEOUT: Duration = Duration::from_millis(2500);

/// The cache is emptied at this size, because it keeps the addresses of replicas that are gone.
const MAX_CHANNELS: usize = 1024;

pub type Client = SessionServiceClient<Channel>;

#[derive(Default)]
pub struct Forwarder {
    tls: Mutex<Option<ClientTlsConfig>>,
    channels: Mutex<HashMap<String, Channel>>,
}

impl Forwarder {
    /// Calls in progress keep their connections.
    pub fn set_tls(&self, tls: Option<ClientTlsConfig>) {
        *self.tls.lock() = tls;
        self.channels.lock().clear();
    }

    fn channel(&self, owner: &str) -> Result<Channel> {
        let tls = self.tls.lock().clone();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{owner}"))
            .and_then(|endpoint| tls.into_iter().try_fold(endpoint, Endpoint::tls_config))
            .map_err(|error| {
                Reason::FailingOver.because(format!("cannot call the owner: {}", causes(&error)))
            })?;
        let endpoint = with_safe_windows(endpoint)
            .connect_timeout(OWNER_TIMEOUT)
            .http2_keep_alive_interval(OWNER_TIMEOUT)
            .keep_alive_timeout(OWNER_TIMEOUT);
        Ok(endpoint.connect_lazy())
    }

    /// For calls with one reply, which share a connection.
    pub fn shared_client(&self, owner: &str) -> Result<Client> {
        let mut channels = self.channels.lock();
        if channels.len() >= MAX_CHANNELS {
            channels.clear();
        }
        let channel = channels.get(owner).cloned().map_or_else(|| self.channel(owner), Ok)?;
        channels.insert(owner.into(), channel.clone());
        Ok(Client::new(channel))
    }

    /// For a stream, which gets its own connection so that a stalled reader blocks no other call.
    pub fn dedicated_client(&self, owner: &str) -> Result<Client> {
        self.channel(owner).map(Client::new)
    }
}

/// The request to send to `owner`, with the caller's credentials and what is left of its deadline.
pub fn forwarded_request<T>(
    message: T,
    metadata: &MetadataMap,
    call: &Call,
    owner: &Replica,
) -> Result<Request<T>> {
    if metadata.contains_key(FORWARDED) {
        return Err(failing_over());
    }
    let mut request = Request::new(message);
    request.metadata_mut().insert(FORWARDED, MetadataValue::from_static("1"));
    if let Some(credentials) = metadata.get("authorization") {
        request.metadata_mut().insert("authorization", credentials.clone());
    }
    let Credentials { address, certificate, .. } = &call.arrival.grant.credentials;
    let statements = [(SECRET, owner.secret.clone()), (ADDRESS, address.to_string())];
    let names = certificate.as_ref().map(|names| (CERTIFICATE, names.join(",")));
    for (key, text) in statements.into_iter().chain(names) {
        request.metadata_mut().insert(key, text.parse().map_err(|_| failing_over())?);
    }
    if let Some(time) = call.time_left() {
        request.set_timeout(time);
    }
    Ok(request)
}

/// The original caller's address and certificate, if another replica has forwarded the call.
/// `secret` is this replica's.
pub fn forwarded_peer(headers: &HeaderMap, secret: &TokenDigest) -> Result<Option<Peer>> {
    let text = |key| headers.get(key).and_then(|value| value.to_str().ok());
    let Some(offered) = text(SECRET) else { return Ok(None) };
    // A wrong secret may be that of an earlier process at this address, so the error is retryable.
    let address = text(ADDRESS).filter(|_| digest(offered) == *secret);
    let address = address.and_then(|address| address.parse().ok()).ok_or_else(failing_over)?;
    let certificate = text(CERTIFICATE).map(|names| names.split(',').map(str::to_owned).collect());
    Ok(Some(Peer::new(address, certificate)))
}

/// Passes on the owner's own errors, which carry `ErrorInfo`. Any other status means that the owner
/// was not reached.
pub fn relayed_status(status: Status) -> Status {
    if status.get_details_error_info().is_some() {
        return Status::with_details(
            status.code(),
            status.message(),
            status.details().to_vec().into(),
        );
    }
    tracing::debug!(cause = ?causes(&status), "the owner did not answer");
    Reason::FailingOver
        .because("the replica that owns the session did not answer; try again")
        .into()
}
