//! `SessionService`: named simulations. A call for another replica's session is forwarded.

use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use prost::Message as _;
use tonic::transport::ClientTlsConfig;
use tonic::{Request, Response, Status};

use super::forward::{Client, Forwarder, onward, relayed};
use super::stream::{Frames, Header};
use super::windows::STREAM_WINDOW_BYTES;
use super::{Call, reply, request};
use crate::error::{Error, Result};
use crate::proto::session_service_server::SessionService;
use crate::proto::*;
use crate::session::{
    Action, EditSpec, NewSession, News, Refusal, Sessions, Status as SessionStatus, Update,
    Watcher, failing_over,
};
use crate::simulation::outbox::{self, Message};
use crate::view::Encoding;

const DEFAULT_GENERATIONS_PER_SECOND: f64 = 10.0;
const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 1000;

/// What a relayed watch may hold of the owner's stream while its own reader stalls.
const RELAY_BYTES: u64 = 2 * STREAM_WINDOW_BYTES as u64;

type Answer<T> = Result<Response<T>, Status>;

pub struct SessionCalls {
    sessions: Arc<Sessions>,
    forwarder: Forwarder,
}

impl Header for News {
    type Response = WatchSessionResponse;

    const URGENT: bool = true;

    fn response(Message { header, frames, end }: Message<Self, Frame>) -> Self::Response {
        let session = header.map(|News(status, encoding)| reply::session(status, encoding));
        WatchSessionResponse { session, frames, end: end.map(reply::end) }
    }
}

fn session(status: SessionStatus) -> Option<Session> {
    Some(reply::session(status, Encoding::Rle))
}

impl SessionCalls {
    /// `tls` is for calling other replicas.
    pub fn new(sessions: Arc<Sessions>, tls: Option<ClientTlsConfig>) -> Self {
        Self { sessions, forwarder: Forwarder::new(tls) }
    }

    /// Answers with `local`, unless that finds the session on another replica.
    async fn route<T, R, F: Future<Output = Answer<R>>>(
        &self,
        request: Request<T>,
        local: impl Future<Output = Result<R, Refusal>>,
        forward: impl FnOnce(Client, Request<T>) -> F,
    ) -> Answer<R> {
        let call = Call::of(&request);
        let (metadata, _, message) = request.into_parts();
        let response = call.limit_unary(async {
            match local.await {
                Ok(response) => Ok(response),
                Err(Refusal::Failed(error)) => Err(error.into()),
                Err(Refusal::Elsewhere(owner)) => {
                    let answer =
                        forward(self.forwarder.shared(&owner)?, onward(message, &metadata, &call)?);
                    answer.await.map(Response::into_inner).map_err(relayed)
                }
            }
        });
        response.await.map(Response::new)
    }

    async fn relay(
        &self,
        owner: &str,
        request: Request<WatchSessionRequest>,
        call: Arc<Call>,
    ) -> Result<BoxStream<'static, Result<WatchSessionResponse, Status>>, Status> {
        let window = call.work.account.reserve(RELAY_BYTES).map_err(Error::from)?;
        let (metadata, _, message) = request.into_parts();
        let upstream =
            self.forwarder.apart(owner)?.watch_session(onward(message, &metadata, &call)?).await;
        let state = Some((upstream.map_err(relayed)?.into_inner(), call, window));
        let messages = futures_util::stream::try_unfold(state, async |state| {
            let Some((mut upstream, call, mut window)) = state else { return Ok(None) };
            let message =
                call.work.limit(async { upstream.message().await.map_err(relayed) }).await?;
            // A stream that just stops, as behind a dying proxy, must not look like a normal end.
            let message = message.ok_or_else(failing_over)?;
            window.grow_to(RELAY_BYTES + 2 * message.encoded_len() as u64).map_err(Error::from)?;
            let state = message.end.is_none().then_some((upstream, call, window));
            Ok(Some((message, state)))
        });
        Ok(messages.into_stream().boxed())
    }
}

#[tonic::async_trait]
impl SessionService for SessionCalls {
    type WatchSessionStream = BoxStream<'static, Result<WatchSessionResponse, Status>>;

    async fn create_session(
        &self,
        request: Request<CreateSessionRequest>,
    ) -> Answer<CreateSessionResponse> {
        let (call, message) = (Call::of(&request), request.into_inner());
        let new = NewSession {
            ticket: request::ticket("create", &message.request_id, &message)?,
            id: request::target(&message.session_id, "")?.id,
            board: request::board(message.board)?,
            paused: message.paused,
            generations_per_second: request::speed(message.generations_per_second)?
                .unwrap_or(DEFAULT_GENERATIONS_PER_SECOND),
        };
        let status = call.limit_unary(self.sessions.create(new, &call.work)).await?;
        Ok(Response::new(CreateSessionResponse { session: session(status) }))
    }

    async fn get_session(&self, request: Request<GetSessionRequest>) -> Answer<GetSessionResponse> {
        let message = request.get_ref();
        let target = request::target(&message.session_id, &message.expected_uid)?;
        let view = message.view.map(|view| request::unary_view(Some(view))).transpose()?;
        let call = Call::of(&request);
        let local = async {
            let Some(view) = view else {
                let status = self.sessions.perform(&target, Action::Describe).await?;
                return Ok(GetSessionResponse { session: session(status), frame: None });
            };
            let (status, view, batch) = self.sessions.look(&target, view, &call.work).await?;
            Ok(GetSessionResponse {
                session: Some(reply::session(status, view.encoding)),
                frame: batch.parts.first().cloned().map(reply::frame),
            })
        };
        let forward = async |mut owner: Client, request| owner.get_session(request).await;
        self.route(request, local, forward).await
    }

    async fn list_sessions(
        &self,
        request: Request<ListSessionsRequest>,
    ) -> Answer<ListSessionsResponse> {
        let (call, message) = (Call::of(&request), request.into_inner());
        let count = match usize::try_from(message.page_size) {
            Ok(0) => DEFAULT_PAGE_SIZE,
            Ok(count) => count.min(MAX_PAGE_SIZE),
            Err(_) => return Err(Error::invalid("page_size", "it cannot be negative").into()),
        };
        let first_id = request::page_start(&message.page_token)?;
        let mut page = call.limit_unary(self.sessions.list(first_id, count + 1)).await?;
        let next = (page.len() > count).then(|| page.pop()).flatten();
        Ok(Response::new(ListSessionsResponse {
            sessions: page.into_iter().map(reply::listing).collect(),
            next_page_token: next.map(|next| request::page_token(next.id())).unwrap_or_default(),
        }))
    }

    async fn update_session(
        &self,
        request: Request<UpdateSessionRequest>,
    ) -> Answer<UpdateSessionResponse> {
        let message = request.get_ref();
        let target = request::target(&message.session_id, &message.expected_uid)?;
        let generations_per_second = request::speed(message.generations_per_second)?;
        let update = Update { paused: message.paused, generations_per_second };
        let action = |reply| Action::Update(update, reply);
        let local = self.sessions.perform(&target, action);
        let local = local.map_ok(|status| UpdateSessionResponse { session: session(status) });
        let forward = async |mut owner: Client, request| owner.update_session(request).await;
        self.route(request, local, forward).await
    }

    async fn step_session(
        &self,
        request: Request<StepSessionRequest>,
    ) -> Answer<StepSessionResponse> {
        let message = request.get_ref();
        let target = request::target(&message.session_id, &message.expected_uid)?;
        let ticket = request::ticket("step", &message.request_id, message)?;
        let generations = message.generations.unwrap_or(1);
        let action = |reply| Action::Step { generations, ticket: ticket.clone(), reply };
        let local = self.sessions.perform(&target, action);
        let local = local.map_ok(|status| StepSessionResponse { session: session(status) });
        let forward = async |mut owner: Client, request| owner.step_session(request).await;
        self.route(request, local, forward).await
    }

    async fn edit_session(
        &self,
        request: Request<EditSessionRequest>,
    ) -> Answer<EditSessionResponse> {
        let (call, message) = (Call::of(&request), request.get_ref().clone());
        let target = request::target(&message.session_id, &message.expected_uid)?;
        let ticket = request::ticket("edit", &message.request_id, &message)?;
        let lists =
            |points: Option<Points>| points.map(|points| (points.x, points.y)).unwrap_or_default();
        let spec = EditSpec {
            clear_all: message.clear_all,
            clear: lists(message.clear_cells),
            set: lists(message.set_cells),
            stamp: message.stamp.map(|stamp| (stamp.pattern, (stamp.x, stamp.y))),
            expected_generation: message.expected_generation,
            expected_revision: message.expected_revision,
        };
        let change =
            call.limit_unary(self.sessions.prepare(spec, &call.work, call.may_be_light())).await?;
        let action = |reply| Action::Edit { change: change.clone(), ticket: ticket.clone(), reply };
        let local = self.sessions.perform(&target, action);
        let local = local.map_ok(|status| EditSessionResponse { session: session(status) });
        let forward = async |mut owner: Client, request| owner.edit_session(request).await;
        self.route(request, local, forward).await
    }

    async fn delete_session(
        &self,
        request: Request<DeleteSessionRequest>,
    ) -> Answer<DeleteSessionResponse> {
        let target =
            request::target(&request.get_ref().session_id, &request.get_ref().expected_uid)?;
        let forward = async |mut owner: Client, request| owner.delete_session(request).await;
        let local = self.sessions.perform(&target, Action::Delete);
        self.route(request, local.map_ok(|()| DeleteSessionResponse {}), forward).await
    }

    async fn watch_session(
        &self,
        request: Request<WatchSessionRequest>,
    ) -> Answer<Self::WatchSessionStream> {
        let (call, message) = (Call::of(&request), request.get_ref());
        let target = request::target(&message.session_id, &message.expected_uid)?;
        let view = request::view(message.view)?;
        let pacer = request::pacer("max_frames_per_second", message.max_frames_per_second)?;
        let start = request::watch_start(message.start_generation, message.start_revision)?;

        let (sender, closer, receiver) =
            outbox::channel(message.max_frames_per_message, call.transit.clone());
        let work = call.work.clone();
        let watcher = Watcher::new(self.sessions.clone(), work, &target, view, start, sender);
        let stream = match call.work.limit(watcher).await {
            Ok(watcher) => Frames::spawn(call, closer, receiver, watcher.run(pacer)).boxed(),
            Err(Refusal::Failed(error)) => return Err(error.into()),
            Err(Refusal::Elsewhere(owner)) => {
                call.work.limit(self.relay(&owner, request, call.clone())).await?
            }
        };
        Ok(Response::new(stream))
    }
}
