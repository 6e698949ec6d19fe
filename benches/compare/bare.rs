//! The yardstick for streams: tonic sending one ready-made message over and over, through a
//! channel of 16, from a process of its own.

use lifestream::proto::life_service_server::{LifeService, LifeServiceServer};
use lifestream::proto::*;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::common::Process;

pub const FLAG: &str = "--bare-server";

pub fn start() -> Process {
    Process::spawn(
        std::process::Command::new(std::env::current_exe().unwrap()),
        vec![FLAG.into()],
        None,
    )
}

pub async fn serve() {
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
    eprintln!("listening address={}", incoming.local_addr().unwrap());
    tonic::transport::Server::builder()
        .serve_with_incoming(LifeServiceServer::new(Bare), incoming)
        .await
        .unwrap();
}

struct Bare;

type Answer<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl LifeService for Bare {
    type SimulateStream = ReceiverStream<Result<SimulateResponse, Status>>;

    async fn simulate(&self, request: Request<SimulateRequest>) -> Answer<Self::SimulateStream> {
        let request = request.into_inner();
        let end = request.end_generation();
        let Some(board::Cells::Soup(Soup { width, height, .. })) = request.board.unwrap().cells
        else {
            return Err(Status::invalid_argument("only a soup gives the size"));
        };
        let bitmap = Bitmap {
            x: 0,
            y: 0,
            width,
            height,
            bits: vec![0x55; (width * height / 8) as usize].into(),
        };
        let (sender, receiver) = tokio::sync::mpsc::channel(16);
        tokio::spawn(async move {
            for generation in 0..=end {
                let cells = Some(frame::Cells::Bitmap(bitmap.clone()));
                let frame = Frame {
                    generation: Some(generation),
                    population: Some(100),
                    cells,
                    ..Frame::default()
                };
                if sender
                    .send(Ok(SimulateResponse { frames: vec![frame], ..Default::default() }))
                    .await
                    .is_err()
                {
                    break;
                }
            }
        });
        Ok(Response::new(receiver.into()))
    }

    type PlayStream = ReceiverStream<Result<PlayResponse, Status>>;

    async fn play(&self, _: Request<tonic::Streaming<PlayRequest>>) -> Answer<Self::PlayStream> {
        Err(Status::unimplemented(""))
    }

    type SimulateBatchStream = ReceiverStream<Result<SimulateBatchResponse, Status>>;

    async fn simulate_batch(
        &self,
        _: Request<SimulateBatchRequest>,
    ) -> Answer<Self::SimulateBatchStream> {
        Err(Status::unimplemented("it only streams"))
    }

    async fn advance(&self, _: Request<AdvanceRequest>) -> Answer<AdvanceResponse> {
        Err(Status::unimplemented("it only streams"))
    }

    async fn analyze(&self, _: Request<AnalyzeRequest>) -> Answer<AnalyzeResponse> {
        Err(Status::unimplemented("it only streams"))
    }

    async fn identify(&self, _: Request<IdentifyRequest>) -> Answer<IdentifyResponse> {
        Err(Status::unimplemented("it only streams"))
    }

    type SearchSoupsStream = ReceiverStream<Result<SearchSoupsResponse, Status>>;

    async fn search_soups(
        &self,
        _: Request<SearchSoupsRequest>,
    ) -> Answer<Self::SearchSoupsStream> {
        Err(Status::unimplemented("it only streams frames"))
    }

    async fn get_server_info(
        &self,
        _: Request<GetServerInfoRequest>,
    ) -> Answer<GetServerInfoResponse> {
        Err(Status::unimplemented("it only streams"))
    }
}
