//! Passes a call on to the replica that owns its session.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status};
use tonic_types::StatusExt;

use super::{Call, with_safe_windows};
use crate::error::{Reason, Result, causes};
use crate::proto::session_service_client::SessionServiceClient;
use crate::session::failing_over;

/// Marks a call that has had its one hop.
const FORWARDED: &str = "lifestream-forwarded";

/// An owner that has frozen is noticed within twice this, about when its lease runs out.
const PATIENCE: Duration = Duration::from_millis(2500);

/// Replicas come and go, and so do their addresses.
const MAX_CHANNELS: usize = 1024;

pub type Client = SessionServiceClient<Channel>;

pub struct Forwarder {
    tls: Option<ClientTlsConfig>,
    channels: Mutex<HashMap<String, Channel>>,
}

impl Forwarder {
    pub fn new(tls: Option<ClientTlsConfig>) -> Self {
        Self { tls, channels: Mutex::default() }
    }

    fn channel(&self, owner: &str) -> Result<Channel> {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{owner}"))
            .and_then(|endpoint| self.tls.iter().cloned().try_fold(endpoint, Endpoint::tls_config))
            .map_err(|error| {
                Reason::FailingOver.because(format!("cannot call the owner: {}", causes(&error)))
            })?;
        let endpoint = with_safe_windows(endpoint)
            .connect_timeout(PATIENCE)
            .http2_keep_alive_interval(PATIENCE)
            .keep_alive_timeout(PATIENCE);
        Ok(endpoint.connect_lazy())
    }

    /// For calls with one reply, which share a connection.
    pub fn shared(&self, owner: &str) -> Result<Client> {
        let mut channels = self.channels.lock();
        if channels.len() >= MAX_CHANNELS {
            channels.clear();
        }
        let channel = channels.get(owner).cloned().map_or_else(|| self.channel(owner), Ok)?;
        channels.insert(owner.into(), channel.clone());
        Ok(Client::new(channel))
    }

    /// For a stream, which gets its own so that it blocks nothing when its reader stalls.
    pub fn apart(&self, owner: &str) -> Result<Client> {
        self.channel(owner).map(Client::new)
    }
}

/// The message again, with the caller's credentials and what is left of its deadline.
pub fn onward<T>(message: T, metadata: &MetadataMap, call: &Call) -> Result<Request<T>> {
    if metadata.contains_key(FORWARDED) {
        return Err(failing_over());
    }
    let mut request = Request::new(message);
    request.metadata_mut().insert(FORWARDED, MetadataValue::from_static("1"));
    if let Some(credentials) = metadata.get("authorization") {
        request.metadata_mut().insert("authorization", credentials.clone());
    }
    if let Some(time) = call.time_left() {
        request.set_timeout(time);
    }
    Ok(request)
}

/// The owner's own errors go back as they are. Any other means that it was not reached.
pub fn relayed(status: Status) -> Status {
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
