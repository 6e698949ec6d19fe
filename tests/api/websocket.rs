//! Streaming calls over a WebSocket.

use futures_util::{SinkExt, StreamExt};
use lifestream::proto::*;
use prost::Message as _;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::common::callers::{Callers, caller};
use crate::common::*;

const PLAY: &str = "life.v1.LifeService/Play";
const SIMULATE: &str = "life.v1.LifeService/Simulate";

type Socket = WebSocketStream<TcpStream>;

async fn connect(
    address: &str,
    path: &str,
    headers: &[(&'static str, &str)],
) -> Result<Socket, Error> {
    let mut request = format!("ws://{address}/{path}").into_client_request()?;
    for &(name, value) in headers {
        request.headers_mut().insert(name, value.parse().unwrap());
    }
    Ok(tokio_tungstenite::client_async(request, TcpStream::connect(address).await?).await?.0)
}

/// Sends the requests, and returns all the replies and the closing code.
async fn exchange(mut socket: Socket, requests: Vec<Message>) -> (Vec<Message>, u16) {
    for request in requests {
        drop(socket.send(request).await);
    }
    let mut replies = Vec::new();
    loop {
        match tokio::time::timeout(PATIENCE, socket.next()).await.unwrap().unwrap().unwrap() {
            Message::Close(frame) => return (replies, frame.unwrap().code.into()),
            reply => replies.push(reply),
        }
    }
}

fn text(json: Value) -> Message {
    Message::text(json.to_string())
}

fn parsed(message: &Message) -> Value {
    serde_json::from_str(message.to_text().unwrap()).unwrap()
}

async fn assert_plays(address: &str) {
    let start = json!({"start": {"board": {"pattern": "glider"}, "clock": {"paused": true}}});
    let requests = vec![text(start), text(json!({"seek": 400})), Message::text("")];
    let (replies, code) = exchange(connect(address, PLAY, &[]).await.unwrap(), requests).await;
    let answer = replies.iter().map(parsed).rfind(|reply| reply["frames"].is_array()).unwrap();
    assert!(
        answer["frames"][0]["pattern"].as_str().unwrap().contains("Pos=100,100 Gen=400"),
        "{answer}"
    );
    assert_eq!((&answer["commandsDone"], code), (&json!("2"), 1000));
}

#[tokio::test]
async fn any_streaming_call_works_in_json_and_in_protobuf() {
    let server = Process::start_fixed(&[]);
    assert_plays(&server.address).await;

    let request = until(9, torus(64), view(Encoding::Bitmap));
    let socket = connect(&server.address, SIMULATE, &[]).await.unwrap();
    let (replies, code) = exchange(socket, vec![Message::binary(request.encode_to_vec())]).await;
    let replies =
        replies.into_iter().map(|reply| SimulateResponse::decode(reply.into_data()).unwrap());
    assert_eq!(
        (Vec::from_iter(replies.flat_map(|reply| reply.frames)), code),
        (frames(&server.life(), request).await.unwrap(), 1000)
    );

    create(&server.sessions(), "a", torus(8), None).await;
    let mut watcher =
        connect(&server.address, "life.v1.SessionService/WatchSession", &[]).await.unwrap();
    watcher.send(text(json!({"sessionId": "a"}))).await.unwrap();
    assert_eq!(parsed(&watcher.next().await.unwrap().unwrap())["session"]["sessionId"], "a");
    let open_calls = async |count| {
        eventually("the count of calls", async || {
            (server.metric("lifestream_streams") == count).then_some(())
        })
        .await
    };
    open_calls(1.0).await;
    drop(watcher);
    open_calls(0.0).await;
}

#[tokio::test]
async fn tokens_roles_origins_and_limits_are_those_of_the_call() {
    let callers = Callers::new(&(caller("m", "member", "") + &caller("v", "viewer", "")));
    let server = callers.server(&["--max-request-bytes", "4KiB"]);
    let glider = || text(json!({"board": {"pattern": "glider"}, "endGeneration": 1}));
    for (token, request, code, words) in [
        ("m", glider(), 1000, "END_REASON"),
        ("nobody", glider(), 4016, "BAD_TOKEN"),
        ("v", glider(), 4007, "NOT_ALLOWED"),
        ("m", text(json!({"bored": 1})), 4003, "bored"),
        ("m", Message::binary(vec![0; 5000]), 4008, "--max-request-bytes"),
    ] {
        let protocols = format!("lifestream, bearer.token-{token}");
        let socket = connect(&server.address, SIMULATE, &[("sec-websocket-protocol", &protocols)])
            .await
            .unwrap();
        let (replies, found) = exchange(socket, vec![request]).await;
        assert!(
            found == code && replies.last().unwrap().to_text().unwrap().contains(words),
            "{found}: {replies:?}"
        );
    }
    for (path, origin, status) in
        [(PLAY, "https://example.com", 403), ("life.v1.LifeService/Advance", "", 400)]
    {
        let Err(Error::Http(refusal)) = connect(&server.address, path, &[("origin", origin)]).await
        else {
            panic!("it was upgraded")
        };
        assert_eq!(refusal.status(), status);
    }
}

#[tokio::test]
async fn pings_whose_pongs_are_unread_meet_backpressure() {
    let server = Process::start_fixed(&[]);
    let mut socket = connect(&server.address, PLAY, &[]).await.unwrap();
    let start = json!({"start": {"board": {"pattern": "glider"}, "credit": 0}});
    socket.send(text(start)).await.unwrap();
    let mut pings = 0;
    let (ping, wait) = (Message::Ping(vec![0; 125].into()), std::time::Duration::from_secs(2));
    while let Ok(sent) = tokio::time::timeout(wait, socket.feed(ping.clone())).await {
        sent.unwrap();
        pings += 1;
        assert!(pings < 1_000_000, "the server reads on, and keeps every pong");
    }
    assert!(server.metric("lifestream_memory_reserved_bytes") < 8e6);
}

#[tokio::test]
async fn an_unread_socket_is_ended_and_a_shutdown_is_announced() {
    let mut server = Process::start_fixed(&["--stall-timeout", "1s"]);
    let mut unread = connect(&server.address, SIMULATE, &[]).await.unwrap();
    unread
        .send(Message::binary(endless(torus(512), view(Encoding::Bitmap)).encode_to_vec()))
        .await
        .unwrap();
    eventually("the stall", async || {
        (server.metric("lifestream_refusals_total{reason=\"READER_STALLED\"}") > 0.0).then_some(())
    })
    .await;
    assert!(server.metric("lifestream_memory_reserved_bytes") < 8e6);
    assert_eq!(exchange(unread, Vec::new()).await.1, 4004);

    let mut idle = connect(&server.address, PLAY, &[]).await.unwrap();
    idle.send(text(json!({"start": {"board": {"pattern": "glider"}, "credit": 0}}))).await.unwrap();
    idle.next().await.unwrap().unwrap();
    server.signal(rustix::process::Signal::TERM);
    assert_eq!(exchange(idle, Vec::new()).await.1, 4014);
    assert!(server.wait().success());
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn the_documented_proxy_passes_it() {
    let server = Process::start(&[]);
    assert_plays(&nginx::Nginx::for_a_wall_without_tls(&server.address).address).await;
}
