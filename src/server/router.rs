//! Which service answers which path.

use std::convert::Infallible;
use std::sync::Arc;

use foldhash::HashMap;
use tonic::Status;
use tonic::server::NamedService;
use tonic_health::pb::health_server::HealthServer;
use tower::util::BoxCloneSyncService;
use tower::{ServiceExt, service_fn};

use super::layers::{Next, Request, Response};
use crate::error::{Reason, Result};
use crate::grpc::{Health, Life, SessionCalls};
use crate::proto::DESCRIPTOR_SETS;
use crate::proto::life_service_server::LifeServiceServer;
use crate::proto::session_service_server::SessionServiceServer;

type Route = BoxCloneSyncService<Request, Response, Infallible>;

fn route<S: Next + NamedService>(service: S) -> (&'static str, Route) {
    (S::NAME, Route::new(service))
}

pub fn router(life: Life, sessions: SessionCalls, health: Health) -> Result<impl Next> {
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure();
        // The last two descriptor sets are reflection's own, which its builder adds by itself.
        let sets = DESCRIPTOR_SETS[..3].iter();
        sets.fold(builder, |builder, set| builder.register_encoded_file_descriptor_set(set))
    };
    let broken = |error| Reason::Panic.because(format!("reflection: {error}"));
    let (v1, v1alpha) =
        (reflection().build_v1().map_err(broken)?, reflection().build_v1alpha().map_err(broken)?);
    // The `intake` layer has already size-checked and decompressed every request.
    let routes = Arc::new(HashMap::from_iter([
        route(LifeServiceServer::new(life).max_decoding_message_size(usize::MAX)),
        route(SessionServiceServer::new(sessions).max_decoding_message_size(usize::MAX)),
        route(HealthServer::new(health)),
        route(v1),
        route(v1alpha),
    ]));
    Ok(service_fn(move |request: Request| {
        let service = request.uri().path().split('/').nth(1).and_then(|name| routes.get(name));
        let answer = service.map(|service| service.clone().oneshot(request));
        async {
            match answer {
                Some(answer) => answer.await,
                None => Ok(Status::unimplemented("").into_http()),
            }
        }
    }))
}
