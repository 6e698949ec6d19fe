//! What tests and benchmarks share: the real binary on a real socket, and short ways to call it.
#![allow(dead_code)]

pub mod callers;
pub mod database;
pub mod nginx;
pub mod playing;
pub mod process;
pub mod reference;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lifestream::proto::board::Cells;
use lifestream::proto::life_service_client::LifeServiceClient;
use lifestream::proto::session_service_client::SessionServiceClient;
use lifestream::proto::*;
pub use process::Process;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status, Streaming};
use tonic_types::StatusExt;

pub type Transport = InterceptedService<Channel, Headers>;
pub type Life = LifeServiceClient<Transport>;
pub type Sessions = SessionServiceClient<Transport>;

/// Added to every call.
#[derive(Clone, Default)]
pub struct Headers(pub Vec<(&'static str, String)>);

impl Interceptor for Headers {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        for (name, value) in &self.0 {
            request.metadata_mut().insert(*name, value.parse().unwrap());
        }
        Ok(request)
    }
}

impl Headers {
    pub fn over(self, endpoint: Endpoint) -> Transport {
        InterceptedService::new(endpoint.connect_lazy(), self)
    }
}

pub const GLIDER: &str = "bo$2bo$3o!";
pub const GOSPER_GUN: &str = "24bo$22bobo$12b2o6b2o12b2o$11bo3bo4b2o12b2o$2o8bo5bo3b2o$2o8bo3bob2o4bobo$10bo5bo7bo$11bo3bo$12b2o!";

/// A row of 30 million cells in a few bytes. Vertical tabs split the digits, so it looks like a
/// small number to anything but the real parser.
pub const SHORT_AND_COSTLY: &str = "30\u{b}000\u{b}000o!";

/// What an HTTP/2 client sends first, with an empty SETTINGS frame.
pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// HTTP/2's flow-control window is wide for the connection, so that a stalled stream blocks no
/// other, and narrow for each stream, so that it buffers little.
pub fn endpoint(address: &str) -> Endpoint {
    plain_endpoint(address)
        .initial_connection_window_size(1 << 30)
        .initial_stream_window_size(64 << 10)
}

/// With tonic's own windows, as most clients are.
pub fn plain_endpoint(address: &str) -> Endpoint {
    let scheme = if address.contains("://") { "" } else { "http://" };
    Endpoint::from_shared(format!("{scheme}{address}")).unwrap()
}

/// From 127.0.0.`number`, so that the server sees another caller. Linux only.
pub fn endpoint_from(number: u8, address: &str) -> Endpoint {
    endpoint(address).local_address(Some([127, 0, 0, number].into()))
}

pub fn channel(address: &str) -> Transport {
    Headers::default().over(endpoint(address))
}

pub fn channel_from(number: u8, address: &str) -> Transport {
    Headers::default().over(endpoint_from(number, address))
}

pub fn pattern(text: &str) -> Board {
    Board { cells: Some(Cells::Pattern(text.into())), ..Board::default() }
}

pub fn file(bytes: impl Into<bytes::Bytes>) -> Board {
    Board { cells: Some(Cells::File(bytes.into())), ..Board::default() }
}

/// bgolly needs the last slash.
pub const GOLLYS_RULES: &str = "/usr/share/golly/Rules/";

/// A file or folder among the patterns of Debian's `golly`.
pub fn golly_path(name: &str) -> PathBuf {
    Path::new("/usr/share/golly/Patterns").join(name)
}

/// Checks that only the owner may use a file, or a folder and all that is in it.
#[track_caller]
pub fn assert_private(path: &Path) {
    let mode = std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap());
    assert_eq!(mode & 0o077, 0, "{} has the mode {mode:o}", path.display());
    std::fs::read_dir(path)
        .into_iter()
        .flatten()
        .for_each(|entry| assert_private(&entry.unwrap().path()));
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

/// A message with gRPC's prefix: a flag, which is 1 if it is compressed, and its length.
pub fn framed(flag: u8, message: &[u8]) -> Vec<u8> {
    [&[flag][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

pub fn soup(side: u32, topology: Topology) -> Board {
    let soup = Soup { width: side, height: side, seed: 1, density: None };
    Board { cells: Some(Cells::Soup(soup)), topology: topology.into(), ..Board::default() }
}

pub fn torus(side: u32) -> Board {
    soup(side, Topology::Torus)
}

pub fn view(encoding: Encoding) -> View {
    View { encoding: encoding.into(), ..View::default() }
}

pub fn checksums() -> View {
    View { checksum: true, ..view(Encoding::None) }
}

pub fn endless(board: Board, view: View) -> SimulateRequest {
    SimulateRequest { board: Some(board), view: Some(view), ..SimulateRequest::default() }
}

pub fn until(end: u64, board: Board, view: View) -> SimulateRequest {
    SimulateRequest { end_generation: Some(end), ..endless(board, view) }
}

pub async fn advance(
    life: &Life,
    board: Board,
    view: View,
    generations: u64,
) -> Result<Frame, Status> {
    let request =
        AdvanceRequest { board: Some(board), view: Some(view), generations: Some(generations) };
    Ok(life.clone().advance(request).await?.into_inner().frame.unwrap())
}

pub async fn open(life: &Life, request: SimulateRequest) -> Streaming<SimulateResponse> {
    life.clone().simulate(request).await.unwrap().into_inner()
}

/// Every message of a stream, and how it ended.
pub async fn drain<T>(mut stream: Streaming<T>) -> (Vec<T>, Result<(), Status>) {
    let mut messages = Vec::new();
    loop {
        match tokio::time::timeout(PATIENCE, stream.message()).await.expect("the stream is stuck") {
            Ok(Some(message)) => messages.push(message),
            ending => return (messages, ending.map(drop)),
        }
    }
}

pub async fn frames(life: &Life, request: SimulateRequest) -> Result<Vec<Frame>, Status> {
    let (messages, ending) = drain(life.clone().simulate(request).await?.into_inner()).await;
    ending.map(|()| messages.into_iter().flat_map(|message| message.frames).collect())
}

pub fn live_cells(frame: &Frame) -> Vec<(i64, i64)> {
    let Some(frame::Cells::Points(points)) = &frame.cells else { panic!("no points in {frame:?}") };
    points.x.iter().copied().zip(points.y.iter().copied()).collect()
}

pub fn text(frame: &Frame) -> &str {
    let Some(frame::Cells::Pattern(text)) = &frame.cells else { panic!("no text in {frame:?}") };
    text
}

pub fn points(cells: &[(i64, i64)]) -> Points {
    let (x, y) = cells.iter().copied().unzip();
    Points { x, y, ..Points::default() }
}

pub fn reason(status: &Status) -> String {
    status.get_details_error_info().map(|info| info.reason).unwrap_or_default()
}

/// Checks the code and reason, and that the message has `words`.
#[track_caller]
pub fn assert_refused<T>(
    outcome: Result<T, Status>,
    code: Code,
    expected: &str,
    words: &str,
) -> Status {
    let Err(status) = outcome else {
        panic!("expected {expected} ({words}), but the call succeeded")
    };
    assert_eq!((status.code(), reason(&status).as_str()), (code, expected), "{}", status.message());
    assert!(status.message().contains(words), "{:?} lacks {words:?}", status.message());
    status
}

/// Polls until `check` gives something.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let started = std::time::Instant::now();
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Waits until a reading has stopped changing.
pub async fn until_steady<T: PartialEq>(what: &str, read: impl Fn() -> T) {
    eventually(&format!("{what} to stop"), async || {
        let before = read();
        tokio::time::sleep(Duration::from_millis(300)).await;
        (read() == before).then_some(())
    })
    .await;
}

pub fn new_session(id: &str, board: Board, speed: Option<f64>) -> CreateSessionRequest {
    let (session_id, board) = (id.into(), Some(board));
    CreateSessionRequest {
        session_id,
        board,
        paused: speed.is_none(),
        generations_per_second: speed,
        sharing: Sharing::Watch.into(),
        ..Default::default()
    }
}

/// With no speed, it is paused.
pub async fn create(sessions: &Sessions, id: &str, board: Board, speed: Option<f64>) -> Session {
    sessions
        .clone()
        .create_session(new_session(id, board, speed))
        .await
        .unwrap()
        .into_inner()
        .session
        .unwrap()
}

pub async fn look(
    sessions: &Sessions,
    id: &str,
    view: Option<View>,
) -> Result<GetSessionResponse, Status> {
    let request = GetSessionRequest { session_id: id.into(), view, ..Default::default() };
    Ok(sessions.clone().get_session(request).await?.into_inner())
}

pub fn setting(id: &str, cells: &[(i64, i64)]) -> EditSessionRequest {
    EditSessionRequest {
        session_id: id.into(),
        set_cells: Some(points(cells)),
        ..Default::default()
    }
}

pub fn watching(id: &str, view: View, start_generation: Option<u64>) -> WatchSessionRequest {
    WatchSessionRequest {
        session_id: id.into(),
        view: Some(view),
        start_generation,
        ..Default::default()
    }
}

pub type Section = (&'static str, std::pin::Pin<Box<dyn Future<Output = ()>>>);

/// Runs the sections of a benchmark whose names have a word from the command line, or else all.
pub async fn run_chosen(sections: impl IntoIterator<Item = Section>) {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    for (name, section) in sections {
        if words.is_empty() || words.iter().any(|word| name.contains(word.as_str())) {
            println!("\n## {name}");
            section.await;
        }
    }
}
