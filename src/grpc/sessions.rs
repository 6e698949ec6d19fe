//! `SessionService`: named simulations. A call for another replica's session is forwarded.

use std::sync::Arc;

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
    Action, EditSpec, NewSession, News, Refusal, Reply, Sessions, Target, Watcher, failing_over,
};
use crate::simulation::outbox::{self, Message};
use crate::view::Encoding;

const DEFAULT_GENERATIONS_PER_SECOND: f64 = 10.0;
const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 1000;

/// What a relayed watch may hold for a stalled reader: the window, and messages in transit.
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

fn session(reply: Reply) -> Option<Session> {
    let encoding = reply.frame.map_or(Encoding::Rle, |(view, _)| view.encoding);
    Some(reply::session(reply.status, encoding))
}

impl SessionCalls {
    /// `tls` is for calling other replicas.
    pub fn new(sessions: Arc<Sessions>, tls: Option<ClientTlsConfig>) -> Self {
        Self { sessions, forwarder: Forwarder::new(tls) }
    }

    /// Performs `action` here and makes a response of its reply, or has the owner do so.
    async fn route<T, R, F: Future<Output = Answer<R>>>(
        &self,
        request: Request<T>,
        target: Target,
        action: Action,
        respond: impl FnOnce(Reply) -> R,
        forward: impl FnOnce(Client, Request<T>) -> F,
    ) -> Answer<R> {
        let call = Call::of(&request)?;
        let (metadata, _, message) = request.into_parts();
        let response = call.limit_unary(async {
            match self.sessions.perform(&target, action).await {
                Ok(reply) => Ok(respond(reply)),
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
        call.request_memory().resize(RELAY_BYTES)?;
        let (metadata, _, message) = request.into_parts();
        let upstream =
            self.forwarder.apart(owner)?.watch_session(onward(message, &metadata, &call)?).await;
        let state = Some((upstream.map_err(relayed)?.into_inner(), call));
        let messages = futures_util::stream::try_unfold(state, async |state| {
            let Some((mut upstream, call)) = state else { return Ok(None) };
            let message = call.limit(async { upstream.message().await.map_err(relayed) }).await?;
            // A stream that just stops, as behind a dying proxy, must not look like a normal end.
            let message = message.ok_or_else(failing_over)?;
            call.request_memory().grow_to(RELAY_BYTES + 4 * message.encoded_len() as u64)?;
            let state = message.end.is_none().then_some((upstream, call));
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
        let (call, message) = (Call::of(&request)?, request.into_inner());
        let new = NewSession {
            ticket: request::ticket("create", &message.request_id, &message)?,
            id: request::target(&message.session_id, "")?.id,
            board: request::board(message.board)?,
            paused: message.paused,
            generations_per_second: request::speed(message.generations_per_second)?
                .unwrap_or(DEFAULT_GENERATIONS_PER_SECOND),
        };
        let status = call.limit_unary(self.sessions.create(new)).await?;
        Ok(Response::new(CreateSessionResponse {
            session: Some(reply::session(status, Encoding::Rle)),
        }))
    }

    async fn get_session(&self, request: Request<GetSessionRequest>) -> Answer<GetSessionResponse> {
        let message = request.get_ref();
        let target = request::target(&message.session_id, &message.expected_uid)?;
        let view = message.view.map(|view| request::unary_view(Some(view))).transpose()?;
        let respond = |reply: Reply| {
            let frame = reply.frame.as_ref().and_then(|(_, reel)| reel.parts.first().cloned());
            GetSessionResponse { frame: frame.map(reply::frame), session: session(reply) }
        };
        let forward = async |mut owner: Client, request| owner.get_session(request).await;
        self.route(request, target, Action::Look(view), respond, forward).await
    }

    async fn list_sessions(
        &self,
        request: Request<ListSessionsRequest>,
    ) -> Answer<ListSessionsResponse> {
        let (call, message) = (Call::of(&request)?, request.into_inner());
        let count = match usize::try_from(message.page_size) {
            Ok(0) => DEFAULT_PAGE_SIZE,
            Ok(count) => count.min(MAX_PAGE_SIZE),
            Err(_) => return Err(Error::invalid("page_size", "it cannot be negative").into()),
        };
        let first_id = request::page_start(&message.page_token)?;
        let mut page = call.limit_unary(self.sessions.list(first_id, count + 1)).await?;
        let next = (page.len() > count).then(|| page.pop()).flatten();
        Ok(Response::new(ListSessionsResponse {
            sessions: page
                .into_iter()
                .map(|status| reply::session(status, Encoding::Rle))
                .collect(),
            next_page_token: next.map(|next| request::page_token(&next.id)).unwrap_or_default(),
        }))
    }

    async fn update_session(
        &self,
        request: Request<UpdateSessionRequest>,
    ) -> Answer<UpdateSessionResponse> {
        let message = request.get_ref();
        let target = request::target(&message.session_id, &message.expected_uid)?;
        let generations_per_second = request::speed(message.generations_per_second)?;
        let action = Action::Update { paused: message.paused, generations_per_second };
        let forward = async |mut owner: Client, request| owner.update_session(request).await;
        self.route(
            request,
            target,
            action,
            |reply| UpdateSessionResponse { session: session(reply) },
            forward,
        )
        .await
    }

    async fn step_session(
        &self,
        request: Request<StepSessionRequest>,
    ) -> Answer<StepSessionResponse> {
        let message = request.get_ref();
        let target = request::target(&message.session_id, &message.expected_uid)?;
        let ticket = request::ticket("step", &message.request_id, message)?;
        let action = Action::Step { generations: message.generations.unwrap_or(1), ticket };
        let forward = async |mut owner: Client, request| owner.step_session(request).await;
        self.route(
            request,
            target,
            action,
            |reply| StepSessionResponse { session: session(reply) },
            forward,
        )
        .await
    }

    async fn edit_session(
        &self,
        request: Request<EditSessionRequest>,
    ) -> Answer<EditSessionResponse> {
        let (call, message) = (Call::of(&request)?, request.get_ref().clone());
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
        let action =
            Action::Edit { change: call.limit_unary(self.sessions.prepare(spec)).await?, ticket };
        let forward = async |mut owner: Client, request| owner.edit_session(request).await;
        self.route(
            request,
            target,
            action,
            |reply| EditSessionResponse { session: session(reply) },
            forward,
        )
        .await
    }

    async fn delete_session(
        &self,
        request: Request<DeleteSessionRequest>,
    ) -> Answer<DeleteSessionResponse> {
        let target =
            request::target(&request.get_ref().session_id, &request.get_ref().expected_uid)?;
        let forward = async |mut owner: Client, request| owner.delete_session(request).await;
        self.route(request, target, Action::Delete, |_| DeleteSessionResponse {}, forward).await
    }

    async fn watch_session(
        &self,
        request: Request<WatchSessionRequest>,
    ) -> Answer<Self::WatchSessionStream> {
        let (call, message) = (Call::of(&request)?, request.get_ref());
        let target = request::target(&message.session_id, &message.expected_uid)?;
        let view = request::view(message.view)?;
        let pacer = request::pacer("max_frames_per_second", message.max_frames_per_second)?;
        let start = request::watch_start(message.start_generation, message.start_revision)?;

        let account = self.sessions.resources.budget.open_account();
        let (sender, closer, receiver) = outbox::channel(message.max_frames_per_message, &account);
        let stream = match call
            .limit(Watcher::new(self.sessions.clone(), &target, view, start, sender))
            .await
        {
            Ok(watcher) => Frames::spawn(call, closer, receiver, watcher.run(pacer)).boxed(),
            Err(Refusal::Failed(error)) => return Err(error.into()),
            Err(Refusal::Elsewhere(owner)) => {
                call.limit(self.relay(&owner, request, call.clone())).await?
            }
        };
        Ok(Response::new(stream))
    }
}
