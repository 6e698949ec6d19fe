//! `LifeService`: simulations that live as long as their call.

use std::collections::HashMap;
use std::sync::Arc;

use tonic::{Request, Response, Status};

use super::stream::{Frames, Header};
use super::{Call, reply, request};
use crate::engine::{Board, fate};
use crate::error::Result;
use crate::pattern::BoardSpec;
use crate::proto::life_service_server::LifeService;
use crate::proto::{self, BoardInfo};
use crate::resources::{Load, Resources};
use crate::simulation::outbox::{self, Message};
use crate::simulation::{Schedule, Simulation};
use crate::view::{View, ViewSpec};

pub const DEFAULT_ANALYSIS_GENERATIONS: u64 = 100_000;

pub struct Life {
    pub resources: Arc<Resources>,
    /// As `GetServerInfo` reports them.
    pub limits: HashMap<String, u64>,
}

impl Header for BoardInfo {
    type Response = proto::SimulateResponse;

    const URGENT: bool = false;

    fn response(Message { header, frames, end }: Message<Self, proto::Frame>) -> Self::Response {
        proto::SimulateResponse { info: header, frames, end: end.map(reply::end) }
    }
}

impl Life {
    async fn load(
        &self,
        call: &Call,
        board: BoardSpec,
        view: ViewSpec,
    ) -> Result<(Board, View, BoardInfo)> {
        let (board, kind) = self.resources.load(board, self.resources.board_account()).await?;
        call.request_memory().shrink_to(0);
        let setup = board.setup();
        let view = view.resolve(kind, setup.shape)?;
        let info = reply::info(setup.shape, setup.rule.to_string(), view.encoding);
        Ok((board, view, info))
    }
}

#[tonic::async_trait]
impl LifeService for Life {
    type SimulateStream = Frames<BoardInfo>;

    async fn simulate(
        &self,
        request: Request<proto::SimulateRequest>,
    ) -> Result<Response<Self::SimulateStream>, Status> {
        let (call, request) = (Call::of(&request)?, request.into_inner());
        let (board, view) = (request::board(request.board)?, request::view(request.view)?);
        let schedule = Schedule {
            start: request.start_generation,
            end: request.end_generation,
            stride: request.stride.max(1),
            pacer: request::pacer("frames_per_second", request.frames_per_second)?,
            stop_when_settled: request.stop_when_settled,
        };
        // What is wrong whatever the file says is refused before a board is made.
        schedule
            .first_generation(board.generation.filter(|&given| given < 1 << 63).unwrap_or(0))?;
        let (board, view, info) = call.limit(self.load(&call, board, view)).await?;

        let resources = self.resources.clone();
        let (sender, closer, receiver) =
            outbox::channel(request.max_frames_per_message, &resources.budget.open_account());
        sender.announce(info);
        let simulation = Simulation::new(board, resources.camera(view), schedule, sender)?;
        let producer = async move { simulation.run(&resources).await };
        Ok(Response::new(Frames::spawn(call, closer, receiver, producer)))
    }

    async fn advance(
        &self,
        request: Request<proto::AdvanceRequest>,
    ) -> Result<Response<proto::AdvanceResponse>, Status> {
        let (call, request) = (Call::of(&request)?, request.into_inner());
        let (board, view) = (request::board(request.board)?, request::unary_view(request.view)?);
        let generations = request.generations.unwrap_or(1);
        call.limit_unary(async {
            let (mut board, view, info) = self.load(&call, board, view).await?;
            board.generation_after(generations).map_err(|error| error.in_field("generations"))?;
            let mut camera = self.resources.camera(view);
            let load =
                Load::of(board.stepping_cost(generations).saturating_add(camera.cost(&board)));
            let frame = self.resources.cores.run(load, move |host| {
                board.advance(generations, host)?;
                camera.next_part(&board, host)
            });
            let frame = Some(reply::frame(frame.await?));
            metrics::counter!("lifestream_generations_total").increment(generations);
            Ok(Response::new(proto::AdvanceResponse { info: Some(info), frame }))
        })
        .await
    }

    async fn analyze(
        &self,
        request: Request<proto::AnalyzeRequest>,
    ) -> Result<Response<proto::AnalyzeResponse>, Status> {
        let (call, request) = (Call::of(&request)?, request.into_inner());
        let board = request::board(request.board)?;
        let budget = match request.max_generations {
            0 => DEFAULT_ANALYSIS_GENERATIONS,
            given => given,
        };
        call.limit_unary(async {
            let (board, _, info) = self.load(&call, board, ViewSpec::default()).await?;
            let fate = self
                .resources
                .cores
                .run(Load::Heavy, move |host| fate::analyze(board, budget, host));
            Ok(Response::new(proto::AnalyzeResponse {
                info: Some(info),
                fate: Some(reply::fate(fate.await?)),
            }))
        })
        .await
    }

    async fn get_server_info(
        &self,
        _: Request<proto::GetServerInfoRequest>,
    ) -> Result<Response<proto::GetServerInfoResponse>, Status> {
        Ok(Response::new(proto::GetServerInfoResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            kernel: self.resources.kernel.name().into(),
            limits: self.limits.clone(),
        }))
    }
}
