//! Connections and streams on which nothing happens.

use std::time::Duration;

use lifestream::proto::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::common::nginx::Nginx;
use crate::common::*;

const PING: u8 = 6;

/// The types of the HTTP/2 frames in `bytes`.
fn frame_types(mut bytes: &[u8]) -> Vec<u8> {
    let mut types = Vec::new();
    while let &[high, middle, low, kind, ..] = bytes {
        types.push(kind);
        bytes = &bytes[9 + u32::from_be_bytes([0, high, middle, low]) as usize..];
    }
    types
}

#[tokio::test]
async fn a_client_that_has_gone_silent_is_pinged_and_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().to_str().unwrap();
    let flags = ["--listen", "127.0.0.1:0", "--store", store, "--stall-timeout", "1m"];
    let server = lifestream::Server::start(flags).await.unwrap();
    let mut socket = TcpStream::connect(server.address()).await.unwrap();
    socket.write_all(PREFACE).await.unwrap();
    let mut heard = vec![socket.read_u8().await.unwrap()];

    tokio::time::pause();
    let closed = tokio::time::timeout(Duration::from_secs(600), socket.read_to_end(&mut heard));
    closed.await.expect("the connection is still open").unwrap();
    assert!(frame_types(&heard).contains(&PING));
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn heartbeats_carry_a_silent_stream_past_a_proxy_s_timeout() {
    let server = Process::start(&[]);
    let nginx = Nginx::with_read_timeout(&[&server.address], "13s");
    let request =
        SimulateRequest { frames_per_second: 1.0 / 15.0, ..until(1, torus(8), checksums()) };
    let (messages, ending) = drain(open(&Life::new(channel(&nginx.address)), request).await).await;
    ending.unwrap();
    assert_eq!(messages.iter().map(|message| message.frames.len()).collect::<Vec<_>>(), [1, 0, 1]);
}
