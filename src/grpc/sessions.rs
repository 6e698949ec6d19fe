//! `SessionService`: named simulations. A call for another replica's session is forwarded.

use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::stream::{BoxStream, StreamExt};
use tonic::{Request, Response, Status};

use super::flow_control::STREAM_WINDOW_BYTES;
use super::forward::{Client, Forwarder, forwarded_request, relayed_status};
use super::stream::{Header, ResponseStream};
use super::{Call, reply, request, session_request};
use crate::error::{Error, Result};
use crate::proto::session_service_server::SessionService;
use crate::proto::*;
use crate::session::store::Replica;
use crate::session::{
    self, Action, Refusal, Sessions, Status as SessionStatus, StatusUpdate, Watcher, failing_over,
};
use crate::simulation::outbox::{self, Message};

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 1000;

/// Memory for the owner's messages that pile up here while a relayed watch's client stalls.
const RELAY_BYTES: u64 = 2 * STREAM_WINDOW_BYTES as u64;

type Answer<T> = Result<Response<T>, Status>;

pub struct SessionCalls {
    sessions: Arc<Sessions>,
    forwarder: Arc<Forwarder>,
}

impl Header for StatusUpdate {
    type Response = WatchSessionResponse;

    fn response(Message { header, frames, end, .. }: Message<Self, Frame>) -> Self::Response {
        let session =
            header.map(|StatusUpdate(status, encoding)| reply::session(status, Some(encoding)));
        WatchSessionResponse { session, frames, end: end.map(reply::end) }
    }
}

/// A message from another replica, to be passed on as it is.
impl Header for WatchSessionResponse {
    type Response = Self;

    fn response(message: Message<Self, Frame>) -> Self {
        message.header.unwrap_or_default()
    }
}

fn session(status: SessionStatus) -> Option<Session> {
    Some(reply::session(status, None))
}

fn session_with_warnings((status, warnings): (SessionStatus, Vec<String>)) -> Option<Session> {
    let mut session = reply::session(status, None);
    session.info.get_or_insert_default().warnings = warnings;
    Some(session)
}

impl SessionCalls {
    pub fn new(sessions: Arc<Sessions>, forwarder: Arc<Forwarder>) -> Self {
        Self { sessions, forwarder }
    }

    /// Answers with `local`, or calls `forward` if another replica turns out to own the session.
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
                    let answer = forward(
                        self.forwarder.shared_client(&owner.address)?,
                        forwarded_request(message, &metadata, &call, &owner)?,
                    );
                    answer.await.map(Response::into_inner).map_err(relayed_status)
                }
            }
        });
        response.await.map(Response::new)
    }

    /// Watches the session on its owner, and passes the messages on.
    async fn relay(
        &self,
        owner: &Replica,
        request: Request<WatchSessionRequest>,
        call: Arc<Call>,
    ) -> Result<BoxStream<'static, Result<WatchSessionResponse, Status>>, Status> {
        let window = call.work.account.reserve(RELAY_BYTES).map_err(Error::from)?;
        let (metadata, _, message) = request.into_parts();
        let request = forwarded_request(message, &metadata, &call, owner)?;
        let upstream =
            self.forwarder.dedicated_client(&owner.address)?.watch_session(request).await;
        let mut upstream = upstream.map_err(relayed_status)?.into_inner();
        let (sender, receiver) = outbox::channel(1, call.send_buffer.clone());
        let stall_timeout = self.sessions.backend.resources.stall_timeout;
        let producer = async move {
            let _window = window;
            loop {
                // A stream that just stops, as behind a dying proxy, is not a normal end.
                let message =
                    upstream.message().await.map_err(relayed_status)?.ok_or_else(failing_over)?;
                let is_last = message.end.is_some();
                sender.send_whole(message, stall_timeout).await?;
                if is_last {
                    return Ok::<_, Status>(());
                }
            }
        };
        Ok(ResponseStream::spawn(call, receiver, producer).boxed())
    }
}

#[tonic::async_trait]
impl SessionService for SessionCalls {
    type WatchSessionStream = BoxStream<'static, Result<WatchSessionResponse, Status>>;

    async fn create_session(
        &self,
        request: Request<CreateSessionRequest>,
    ) -> Answer<CreateSessionResponse> {
        let (call, request) = Call::open(request).await?;
        let message = request.into_inner();
        let new = session_request::new_session(&call, message)?;
        let created = call
            .limit_unary(session::create(&self.sessions, new, &call.requester, &call.work))
            .await?;
        Ok(Response::new(CreateSessionResponse { session: session_with_warnings(created) }))
    }

    async fn get_session(&self, request: Request<GetSessionRequest>) -> Answer<GetSessionResponse> {
        let (call, request) = Call::open(request).await?;
        let message = request.get_ref();
        let target = session_request::target(&call, &message.session_id, &message.expected_uid)?;
        let view = message.view.map(|view| request::unary_view(Some(view))).transpose()?;
        let local = async {
            let Some(view) = view else {
                let status = self.sessions.perform(&target, Action::Describe).await?;
                return Ok(GetSessionResponse { session: session(status), frame: None });
            };
            let (status, view, batch) =
                session::look(&self.sessions, &target, view, &call.work).await?;
            Ok(GetSessionResponse {
                session: Some(reply::session(status, Some(view.encoding))),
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
        let (call, request) = Call::open(request).await?;
        let message = request.into_inner();
        let count = match usize::try_from(message.page_size) {
            Ok(0) => DEFAULT_PAGE_SIZE,
            Ok(count) => count.min(MAX_PAGE_SIZE),
            Err(_) => return Err(Error::invalid("page_size", "it cannot be negative").into()),
        };
        let first_id = session_request::page_start(&message.page_token)?;
        let mut page = call
            .limit_unary(session::list(&self.sessions, first_id, count + 1, &call.requester))
            .await?;
        let next = (page.len() > count).then(|| page.pop()).flatten();
        Ok(Response::new(ListSessionsResponse {
            sessions: page.into_iter().map(reply::listing).collect(),
            next_page_token: next
                .map(|next| session_request::page_token(next.id()))
                .unwrap_or_default(),
        }))
    }

    async fn update_session(
        &self,
        request: Request<UpdateSessionRequest>,
    ) -> Answer<UpdateSessionResponse> {
        let (call, request) = Call::open(request).await?;
        let message = request.get_ref();
        let target = session_request::target(&call, &message.session_id, &message.expected_uid)?;
        let update = session_request::update(message)?;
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
        let (call, request) = Call::open(request).await?;
        let message = request.get_ref();
        let target = session_request::target(&call, &message.session_id, &message.expected_uid)?;
        let request_key =
            session_request::request_key(&call, "step", &message.request_id, message)?;
        let generations = message.generations.unwrap_or(1);
        let action = |reply| Action::Step { generations, request_key: request_key.clone(), reply };
        let local = self.sessions.perform(&target, action);
        let local = local.map_ok(|status| StepSessionResponse { session: session(status) });
        let forward = async |mut owner: Client, request| owner.step_session(request).await;
        self.route(request, local, forward).await
    }

    async fn edit_session(
        &self,
        request: Request<EditSessionRequest>,
    ) -> Answer<EditSessionResponse> {
        let (call, request) = Call::open(request).await?;
        let message = request.get_ref().clone();
        let target = session_request::target(&call, &message.session_id, &message.expected_uid)?;
        let request_key =
            session_request::request_key(&call, "edit", &message.request_id, &message)?;
        let (spec, expected) = session_request::edit(message)?;
        let local = session::edit(&self.sessions, target, spec, expected, request_key, &call.work);
        let local =
            local.map_ok(|edited| EditSessionResponse { session: session_with_warnings(edited) });
        let forward = async |mut owner: Client, request| owner.edit_session(request).await;
        self.route(request, local, forward).await
    }

    async fn delete_session(
        &self,
        request: Request<DeleteSessionRequest>,
    ) -> Answer<DeleteSessionResponse> {
        let (call, request) = Call::open(request).await?;
        let message = request.get_ref();
        let target = session_request::target(&call, &message.session_id, &message.expected_uid)?;
        let forward = async |mut owner: Client, request| owner.delete_session(request).await;
        let local = self.sessions.perform(&target, |reply| Action::Remove(None, reply));
        self.route(request, local.map_ok(|_| DeleteSessionResponse {}), forward).await
    }

    async fn export_session(
        &self,
        request: Request<ExportSessionRequest>,
    ) -> Answer<ExportSessionResponse> {
        let (call, request) = Call::open(request).await?;
        let message = request.get_ref();
        let target = session_request::target(&call, &message.session_id, &message.expected_uid)?;
        let (status, cells) =
            call.limit_unary(session::export(&self.sessions, &target, &call.work)).await?;
        Ok(Response::new(ExportSessionResponse { session: session(status), cells: cells.into() }))
    }

    async fn import_session(
        &self,
        request: Request<ImportSessionRequest>,
    ) -> Answer<ImportSessionResponse> {
        let (call, request) = Call::open(request).await?;
        let message = request.get_ref().clone();
        let (new, backup) = session_request::import(&call, message)?;
        let local = session::import(&self.sessions, new, backup, &call.requester, &call.work)
            .map_ok(|(status, already_imported)| ImportSessionResponse {
                session: session(status),
                already_imported,
            });
        let forward = async |mut owner: Client, request| owner.import_session(request).await;
        self.route(request, local, forward).await
    }

    async fn watch_session(
        &self,
        request: Request<WatchSessionRequest>,
    ) -> Answer<Self::WatchSessionStream> {
        let (call, request) = Call::open(request).await?;
        let message = request.get_ref();
        let target = session_request::target(&call, &message.session_id, &message.expected_uid)?;
        let view = request::view(message.view)?;
        let pacer = request::pacer("max_frames_per_second", message.max_frames_per_second)?;
        let start = session_request::watch_start(message.start_generation, message.start_revision)?;

        let (sender, receiver) =
            outbox::channel(message.max_frames_per_message, call.send_buffer.clone());
        let work = call.work.clone();
        let watcher = Watcher::new(self.sessions.clone(), work, target, view, start, sender);
        let stream = match call.work.limit(watcher).await {
            Ok(watcher) => ResponseStream::spawn(call, receiver, watcher.run(pacer)).boxed(),
            Err(Refusal::Failed(error)) => return Err(error.into()),
            Err(Refusal::Elsewhere(owner)) => {
                call.work.limit(self.relay(&owner, request, call.clone())).await?
            }
        };
        Ok(Response::new(stream))
    }
}
