//! `LifeService`: simulations that live as long as their call.

use std::collections::HashMap;
use std::sync::Arc;

use prost::Message as _;
use tonic::{Request, Response, Status, Streaming};

use super::input::{Input, Loaded};
use super::stream::{Header, ResponseStream};
use super::{Call, census, play, reply, request};
use crate::batch;
use crate::engine::{Board, fate};
use crate::error::{Reason, Result};
use crate::pattern::BoardSpec;
use crate::proto::life_service_server::LifeService;
use crate::proto::{self, BoardInfo};
use crate::resources::Resources;
use crate::search::search;
use crate::simulation::outbox::{self, Message};
use crate::simulation::{Cache, Schedule, SentCheckpoints, Simulate, Timeline};
use crate::view::{MAX_MESSAGE_BYTES, ViewSpec};
use crate::work::{Host, Turn, UNKNOWN_COST};

pub const DEFAULT_ANALYSIS_GENERATIONS: u64 = 100_000;

pub struct Life {
    pub resources: Arc<Resources>,
    pub cache: Option<Arc<Cache>>,
    /// As `GetServerInfo` reports them.
    pub limits: HashMap<String, u64>,
    pub everyone_is_admin: bool,
}

impl Header for BoardInfo {
    type Response = proto::SimulateResponse;

    const URGENT: bool = false;

    fn response(
        Message { header, frames, end, generation_reached }: Message<Self, proto::Frame>,
    ) -> Self::Response {
        proto::SimulateResponse {
            info: header,
            frames,
            end: end.map(reply::end),
            generation_reached,
        }
    }
}

impl Header for proto::SearchSoupsResponse {
    type Response = Self;

    fn response(message: Message<Self, proto::Frame>) -> Self {
        message.header.unwrap_or_default()
    }

    fn heartbeat_after(last: &Self) -> Self {
        Self { next_index: last.next_index, ..Self::default() }
    }
}

impl Header for proto::SimulateBatchResponse {
    type Response = Self;

    fn response(message: Message<Self, proto::Frame>) -> Self {
        message.header.unwrap_or_default()
    }
}

impl Life {
    fn input(&self, call: &Arc<Call>, board: BoardSpec, view: ViewSpec) -> Input {
        Input {
            resources: self.resources.clone(),
            cache: self.cache.clone(),
            call: call.clone(),
            board,
            view,
        }
    }

    /// Loads a board, and passes it to `study` with the most generations that it may run.
    async fn study<T: Send + 'static>(
        &self,
        call: &Arc<Call>,
        board: Option<proto::Board>,
        max_generations: u64,
        study: fn(&Board, u64, &dyn Host) -> Result<T>,
    ) -> Result<(BoardInfo, T)> {
        let budget =
            if max_generations == 0 { DEFAULT_ANALYSIS_GENERATIONS } else { max_generations };
        let input = self.input(call, request::board(board)?, ViewSpec::default());
        let compute = move |turn: &Turn| {
            let Loaded { board, info, .. } = input.load(turn)?;
            Ok((info, study(&board, budget, turn)?))
        };
        call.limit_unary(call.work.run(UNKNOWN_COST, compute)).await
    }
}

#[tonic::async_trait]
impl LifeService for Life {
    type SimulateStream = ResponseStream<BoardInfo>;

    async fn simulate(
        &self,
        request: Request<proto::SimulateRequest>,
    ) -> Result<Response<Self::SimulateStream>, Status> {
        let (call, request) = Call::open(request).await?;
        let request = request.into_inner();
        let (board, view) = (request::board(request.board)?, request::view(request.view)?);
        let mut schedule = Schedule {
            start: request.start_generation,
            end: request.end_generation,
            stride: request.stride.max(1),
            pacer: request::pacer("frames_per_second", request.frames_per_second)?,
            stop_when_settled: request.stop_when_settled || request.stop_when_escaping,
            stop_when_escaping: request.stop_when_escaping,
            checkpoints: request.checkpoints.then(|| {
                SentCheckpoints::new(
                    call.work.account.part(self.resources.max_request_bytes, "--max-request-bytes"),
                )
            }),
        };
        // If the schedule is invalid whatever generation the file gives, refuse before loading it.
        schedule
            .first_generation(board.generation.filter(|&given| given < 1 << 63).unwrap_or(0))?;
        let (work, input) = (&call.work, self.input(&call, board, view));
        let loading = work.run(input.board.cost(), move |turn| input.load(turn));
        let Loaded { board, view, mut info, cache_key, .. } = work.limit(loading).await?;
        if schedule.checkpoints.take_if(|checkpoints| checkpoints.can_never_hold(&board)).is_some()
        {
            info.warnings.push(SentCheckpoints::TOO_LARGE.into());
        }
        // A search for a fate must see every generation.
        let cache_key = cache_key.filter(|_| !schedule.stop_when_settled);
        let timeline = Timeline::new(cache_key, self.resources.board_account(work));

        let (sender, receiver) =
            outbox::channel(request.max_frames_per_message, call.send_buffer.clone());
        sender.announce(info);
        let camera = self.resources.camera(view, work);
        let simulation = Simulate::simulation(board, camera, schedule, timeline, sender)?;
        let producer = simulation.run(work.clone(), self.resources.stall_timeout);
        Ok(Response::new(ResponseStream::spawn(call, receiver, producer)))
    }

    type PlayStream = ResponseStream<proto::PlayResponse>;

    async fn play(
        &self,
        request: Request<Streaming<proto::PlayRequest>>,
    ) -> Result<Response<Self::PlayStream>, Status> {
        let (call, requests) = Call::open_stream(&request);
        let (sender, receiver) = outbox::channel(1, call.send_buffer.clone());
        let producer =
            play::play(self.resources.clone(), self.cache.clone(), call.clone(), requests, sender);
        Ok(Response::new(ResponseStream::spawn(call, receiver, producer)))
    }

    type SimulateBatchStream = ResponseStream<proto::SimulateBatchResponse>;

    async fn simulate_batch(
        &self,
        request: Request<proto::SimulateBatchRequest>,
    ) -> Result<Response<Self::SimulateBatchStream>, Status> {
        let (call, request) = Call::open(request).await?;
        let (resources, work) = (self.resources.clone(), call.work.clone());
        let (request, account) = (request.into_inner(), resources.board_account(&work));
        let planning =
            work.run(UNKNOWN_COST, move |turn| batch::Plan::new(request, &account, turn));
        let plan = work.limit(planning).await?;
        let (sender, receiver) = outbox::channel(1, call.send_buffer.clone());
        let producer = async move {
            let stall_timeout = resources.stall_timeout;
            let send = async |message| sender.send_whole(message, stall_timeout).await;
            batch::run(plan, resources, work, send).await
        };
        Ok(Response::new(ResponseStream::spawn(call, receiver, producer)))
    }

    async fn advance(
        &self,
        request: Request<proto::AdvanceRequest>,
    ) -> Result<Response<proto::AdvanceResponse>, Status> {
        let (call, request) = Call::open(request).await?;
        let request = request.into_inner();
        let (board, view) = (request::board(request.board)?, request::unary_view(request.view)?);
        let generations = request.generations.unwrap_or(1);
        let (input, resources, work) =
            (self.input(&call, board, view), self.resources.clone(), call.work.clone());
        let advance = move |turn: &Turn| {
            let Loaded { mut board, view, info, cache_key, .. } = input.load(turn)?;
            let target = board
                .generation_after(generations)
                .map_err(|error| error.in_field("generations"))?;
            Timeline::new(cache_key, resources.board_account(&work))
                .jump(&mut board, target, turn)?;
            Ok((info, resources.camera(view, &work).next_part(&board, turn)?))
        };
        let (info, frame) = call.limit_unary(call.work.run(UNKNOWN_COST, advance)).await?;
        metrics::counter!("lifestream_generations_total").increment(generations);
        Ok(Response::new(proto::AdvanceResponse {
            info: Some(info),
            frame: Some(reply::frame(frame)),
        }))
    }

    async fn analyze(
        &self,
        request: Request<proto::AnalyzeRequest>,
    ) -> Result<Response<proto::AnalyzeResponse>, Status> {
        let (call, request) = Call::open(request).await?;
        let request = request.into_inner();
        let (info, fate) =
            self.study(&call, request.board, request.max_generations, fate::analyze).await?;
        Ok(Response::new(proto::AnalyzeResponse {
            info: Some(info),
            fate: Some(reply::fate(fate)),
        }))
    }

    async fn identify(
        &self,
        request: Request<proto::IdentifyRequest>,
    ) -> Result<Response<proto::IdentifyResponse>, Status> {
        let (call, request) = Call::open(request).await?;
        let request = request.into_inner();
        let (info, identity) =
            self.study(&call, request.board, request.max_generations, fate::identify).await?;
        let reply = census::identity(info, identity);
        if reply.encoded_len() as u64 > MAX_MESSAGE_BYTES {
            let cause = "the list of objects does not fit in a message of 4 MiB; \
                         identify a part of the board";
            return Err(Reason::FrameTooLarge.because(cause).into());
        }
        Ok(Response::new(reply))
    }

    type SearchSoupsStream = ResponseStream<proto::SearchSoupsResponse>;

    async fn search_soups(
        &self,
        request: Request<proto::SearchSoupsRequest>,
    ) -> Result<Response<Self::SearchSoupsStream>, Status> {
        let (call, request) = Call::open(request).await?;
        let plan = census::plan(request.into_inner())?;
        let (resources, work) = (self.resources.clone(), call.work.clone());
        let (sender, receiver) = outbox::channel(1, call.send_buffer.clone());
        let heartbeat =
            proto::SearchSoupsResponse { next_index: plan.indices.start, ..Default::default() };
        let producer = async move {
            let stall_timeout = resources.stall_timeout;
            let send =
                async |report| sender.send_whole(census::response(report), stall_timeout).await;
            search(plan, resources, &work, send).await
        };
        Ok(Response::new(ResponseStream::spawn(call, receiver, producer).with_heartbeat(heartbeat)))
    }

    async fn get_server_info(
        &self,
        request: Request<proto::GetServerInfoRequest>,
    ) -> Result<Response<proto::GetServerInfoResponse>, Status> {
        let requester = &Call::of(&request).requester;
        Ok(Response::new(proto::GetServerInfoResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            kernel: self.resources.kernel.name().into(),
            limits: self.limits.clone(),
            caller: requester.caller.id.name().into(),
            role: requester.role.name().into(),
            everyone_is_admin: self.everyone_is_admin,
        }))
    }
}
