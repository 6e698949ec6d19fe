//! The standard health service. `tonic-health`'s implementation cannot report `SERVICE_UNKNOWN`.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_server};

use super::Call;
use crate::proto::{life_service_server, session_service_server};

#[derive(Clone)]
pub struct Health {
    pub shutdown: CancellationToken,
    pub is_store_up: watch::Receiver<bool>,
}

impl Health {
    /// The empty name stands for the whole server.
    pub fn status(&self, service: &str) -> ServingStatus {
        let is_ready = match service {
            "" | life_service_server::SERVICE_NAME => true,
            session_service_server::SERVICE_NAME => *self.is_store_up.borrow(),
            _ => return ServingStatus::ServiceUnknown,
        };
        let is_serving = is_ready && !self.shutdown.is_cancelled();
        if is_serving { ServingStatus::Serving } else { ServingStatus::NotServing }
    }
}

struct Watch {
    health: Health,
    service: String,
    last_sent: Option<ServingStatus>,
    call: Arc<Call>,
}

impl Watch {
    /// The next change of status. None once the shutdown has been reported, so that a watcher does
    /// not hold the server open.
    async fn next(&mut self) -> Result<Option<ServingStatus>, Status> {
        loop {
            let is_last = self.health.shutdown.is_cancelled();
            let status = self.health.status(&self.service);
            if self.last_sent.replace(status) != Some(status) {
                return Ok(Some(status));
            } else if is_last {
                return Ok(None);
            }
            let Health { shutdown, is_store_up } = &mut self.health;
            let change = async {
                tokio::select! {
                    Ok(()) = is_store_up.changed() => {}
                    () = shutdown.cancelled() => {}
                }
                Ok::<_, crate::Error>(())
            };
            if let Err(error) = self.call.work.limit(change).await
                && !shutdown.is_cancelled()
            {
                return Err(error.into());
            }
        }
    }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        match self.status(&request.get_ref().service) {
            ServingStatus::ServiceUnknown => Err(Status::not_found("service not registered")),
            status => Ok(Response::new(HealthCheckResponse { status: status.into() })),
        }
    }

    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let (call, service) = (Call::of(&request), request.into_inner().service);
        let watch = Watch { health: self.clone(), service, last_sent: None, call };
        let statuses = stream::try_unfold(watch, async |mut watch| {
            let status = watch.next().await?;
            Ok(status.map(|status| (HealthCheckResponse { status: status.into() }, watch)))
        });
        Ok(Response::new(statuses.boxed()))
    }
}
