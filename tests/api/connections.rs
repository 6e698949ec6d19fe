//! Limits on connections, their timeouts, and health.

use std::time::Duration;

use lifestream::proto::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::Code;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::common::database::Database;
use crate::common::*;
use crate::security::Secrets;

/// Sends `bytes`, and says whether the server closes the connection within `time`.
async fn is_closed(server: &Process, bytes: &[u8], time: Duration) -> bool {
    let mut socket = TcpStream::connect(&server.address).await.unwrap();
    socket.write_all(bytes).await.unwrap();
    tokio::time::timeout(time, socket.read_to_end(&mut Vec::new())).await.is_ok()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn connections_are_limited_for_each_address_and_in_all() {
    let limits = [
        "--max-connections",
        "5",
        "--max-connections-per-address",
        "2",
        "--trusted-proxy",
        "127.0.0.9",
    ];
    let server = Process::start_fixed(&limits);
    let (mut clients, mut admitted) = (Vec::new(), Vec::new());
    for from in [2, 2, 2, 9, 9, 9, 3] {
        let life = Life::new(channel_from(from, &server.address));
        admitted.push(advance(&life, torus(8), checksums(), 1).await.is_ok());
        clients.push(life);
    }
    assert_eq!(admitted, [true, true, false, true, true, true, false]);
    assert!(
        server.metric("lifestream_connections_refused_total{flag=\"--max-connections\"}") >= 1.0
    );
    clients.remove(0);
    let newcomer = Life::new(channel_from(2, &server.address));
    eventually("a free place", async || advance(&newcomer, torus(8), checksums(), 1).await.ok())
        .await;
}

#[tokio::test]
async fn an_unfinished_handshake_is_cut_and_a_finished_one_is_not() {
    let (secrets, flags) = (Secrets::new(), ["--handshake-timeout", "200ms"]);
    let (plain, tls) = (Process::start(&flags), secrets.server(&flags));
    for bytes in [&b""[..], &PREFACE[..10], b"POST / HTTP/1.1\r\nhost: a"] {
        assert!(is_closed(&plain, bytes, PATIENCE).await);
    }
    assert!(is_closed(&tls, b"\x16\x03\x01", PATIENCE).await);
    assert!(!is_closed(&plain, PREFACE, Duration::from_secs(1)).await);
}

#[tokio::test]
async fn an_idle_connection_is_closed_and_one_with_a_quiet_stream_is_not() {
    let server = Process::start(&["--idle-timeout", "200ms"]);
    let life = server.life();
    let slow = SimulateRequest { frames_per_second: 1.0, ..until(2, torus(8), checksums()) };
    let (received, over_http_2, over_http_1) = tokio::join!(
        frames(&life, slow),
        is_closed(&server, PREFACE, Duration::from_secs(20)),
        is_closed(&server, b"GET /nothing HTTP/1.1\r\nhost: a\r\n\r\n", Duration::from_secs(20)),
    );
    assert!(received.unwrap().len() == 3 && over_http_2 && over_http_1);
    tokio::time::sleep(Duration::from_secs(1)).await;
    advance(&life, torus(8), checksums(), 1).await.unwrap();
}

fn of(service: &str) -> HealthCheckRequest {
    HealthCheckRequest { service: service.into() }
}

#[tokio::test]
async fn health_watches_an_unknown_name_and_strangers_cannot_fill_the_server_with_watches() {
    let secrets = Secrets::new();
    let server = Process::start(&["--token-file", &secrets.path("tokens"), "--max-streams", "16"]);
    let mut health = HealthClient::new(channel(&server.address));
    assert_eq!(health.check(of("nothing")).await.unwrap_err().code(), Code::NotFound);
    let mut statuses = health.watch(of("nothing")).await.unwrap().into_inner();
    assert_eq!(statuses.message().await.unwrap().unwrap().status(), ServingStatus::ServiceUnknown);
    assert_refused(
        health.watch(of("")).await,
        Code::ResourceExhausted,
        "QUOTA_EXCEEDED",
        "max_streams",
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn the_health_of_sessions_follows_the_store() {
    let database = Database::start();
    let server = Process::start(&["--store", &database.url()]);
    let mut health = HealthClient::new(channel(&server.address));
    let mut statuses = health.watch(of("life.v1.SessionService")).await.unwrap().into_inner();
    let mut next = async || statuses.message().await.unwrap().unwrap().status();
    assert_eq!(next().await, ServingStatus::Serving);
    database.crash();
    assert_eq!(next().await, ServingStatus::NotServing);
    assert_eq!(
        health.check(of("life.v1.LifeService")).await.unwrap().get_ref().status(),
        ServingStatus::Serving
    );
    database.resume();
    assert_eq!(next().await, ServingStatus::Serving);
}
