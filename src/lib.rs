//! Lifestream is a gRPC server that takes a Game of Life board and streams its generations
//! back. This crate has the generated client ([`proto`]), the server to embed ([`Server`]),
//! and a board that steps without one ([`Board`]).
//!
//! A client, here of a server in the same process:
//!
//! ```
//! use lifestream::proto::life_service_client::LifeServiceClient;
//! use lifestream::proto::{Board, SimulateRequest, board::Cells};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let store = folder.path().to_str().unwrap();
//! let server = lifestream::Server::start(["--listen", "127.0.0.1:0", "--store", store]).await?;
//! let mut client = LifeServiceClient::connect(format!("http://{}", server.address())).await?;
//!
//! let r_pentomino = Cells::Pattern("b2o$2o$bo!".into());
//! let board = Some(Board { cells: Some(r_pentomino), ..Default::default() });
//! let request = SimulateRequest { board, end_generation: Some(4), ..Default::default() };
//! let mut stream = client.simulate(request).await?.into_inner();
//! let mut populations = Vec::new();
//! while let Some(message) = stream.message().await? {
//!     populations.extend(message.frames.iter().map(|frame| frame.population()));
//! }
//! assert_eq!(populations, [5, 6, 7, 9, 8]);
//! server.shut_down().await;
//! # Ok(())
//! # }
//! ```

mod access;
mod batch;
mod board;
#[doc(hidden)]
pub mod cli;
mod edit;
mod engine;
mod error;
mod files;
mod grpc;
mod pattern;
pub mod proto;
mod resources;
mod saved;
mod search;
mod server;
mod session;
mod simulation;
mod unpack;
mod view;
mod work;

pub use board::Board;
pub use error::Error;
pub use server::Server;
