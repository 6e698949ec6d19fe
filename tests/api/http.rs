//! Plain HTTP: JSON calls, the page, the probes, and the corners of the gRPC specifications.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use lifestream::proto::*;
use prost::Message;
use serde_json::{Value, json};
use tonic::codec::CompressionEncoding;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::common::*;
use crate::security::{Secrets, TOKEN, exchange};

const JSON: &str = "content-type: application/json\r\n";
const ADVANCE: &str = "life.v1.LifeService/Advance";
const SIMULATE: &str = "life.v1.LifeService/Simulate";

fn post(server: &Process, path: &str, headers: &str, body: &[u8]) -> (String, Vec<u8>) {
    exchange(server, &format!("POST /{path} HTTP/1.0\r\n{headers}"), body)
}

/// The HTTP status, and each line of the reply.
pub fn call(server: &Process, path: &str, headers: &str, request: &str) -> (u16, Vec<Value>) {
    let (head, body) = post(server, path, &format!("{JSON}{headers}"), request.as_bytes());
    let lines = body.lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap());
    (head[9..12].parse().unwrap(), lines.collect())
}

#[test]
fn a_json_call_is_answered_or_refused_as_connect_says() {
    let server = Process::start(&["--max-request-bytes", "2MB", "--max-memory-bytes", "32MiB"]);
    let request = r#"{"board": {"pattern": "[[1,1],[1,0]]"}}"#;
    let (status, reply) = call(&server, ADVANCE, "", &format!("\u{feff}{request}\r\n"));
    assert_eq!((status, &reply[0]["frame"]["pattern"]), (200, &json!("[[1,1],[1,1]]")));
    let packed = post(
        &server,
        ADVANCE,
        &format!("{JSON}content-encoding: gzip\r\n"),
        &gzip(request.as_bytes()),
    );
    assert_eq!(serde_json::from_slice::<Value>(&packed.1).unwrap(), reply[0]);
    assert_eq!(call(&server, "life.v1.LifeService/GetServerInfo", "", "").1[0]["role"], "admin");
    assert_eq!(
        call(&server, "grpc.health.v1.Health/Check", "", "{}").1,
        [json!({"status": "SERVING"})]
    );

    let endless = r#"{"board": {"soup": {"width": 999, "height": 999}, "rule": "B2/S"}, "generations": "9000000000"}"#;
    let swelling = format!(r#"{{"board": {{"points": {{"x": [{}0]}}}}}}"#, "0,".repeat(900_000));
    for (path, headers, request, status, code, words) in [
        (ADVANCE, "", r#"{"board": {"patern": "o!"}}"#, 400, "invalid_argument", "patern"),
        (ADVANCE, "", "{} {}", 400, "invalid_argument", "trailing"),
        (ADVANCE, "", &" ".repeat(3_000_000), 429, "resource_exhausted", "--max-request-bytes"),
        (ADVANCE, "", &swelling, 429, "resource_exhausted", "--max-memory-bytes"),
        (ADVANCE, "connect-timeout-ms: 30\r\n", endless, 504, "deadline_exceeded", "deadline"),
        (ADVANCE, "content-encoding: br\r\n", "{}", 501, "unimplemented", "gzip"),
        (
            SIMULATE,
            "",
            r#"{"board": {"pattern": "3o?"}}"#,
            400,
            "invalid_argument",
            "board.pattern",
        ),
        (
            "life.v1.SessionService/GetSession",
            "",
            r#"{"sessionId": "a"}"#,
            404,
            "not_found",
            "no session a",
        ),
        ("life.v1.LifeService/Nothing", "", "{}", 404, "unimplemented", "Nothing"),
    ] {
        let (found, reply) = call(&server, path, headers, request);
        assert_eq!((found, &reply[0]["code"]), (status, &json!(code)), "{reply:?}");
        assert!(reply[0]["message"].as_str().unwrap().contains(words), "{reply:?}");
        assert_eq!(reply[0]["details"][0]["debug"]["domain"], "life.v1");
    }
    let (head, body) = post(&server, ADVANCE, "content-type: text/plain\r\n", request.as_bytes());
    assert!(
        head.contains(" 415 ") && String::from_utf8(body).unwrap().contains("application/json")
    );
}

#[test]
fn a_json_stream_is_a_message_a_line_and_a_late_failure_is_the_last() {
    let server = Process::start(&[]);
    let (_, lines) =
        call(&server, SIMULATE, "", r#"{"board": {"pattern": "3o!"}, "end_generation": 500}"#);
    let generations =
        lines.iter().map(|line| line["frames"][0]["generation"].as_str().unwrap().to_owned());
    assert!(generations.eq((0..=500).map(|generation| generation.to_string())));
    assert_eq!(lines[500]["end"]["reason"], "END_REASON_END_GENERATION");

    let (status, lines) = call(
        &server,
        SIMULATE,
        "",
        r#"{"board": {"pattern": "3o!", "generation": "9223372036854775806"}}"#,
    );
    assert_eq!((status, lines.len(), &lines[2]["error"]["code"]), (200, 3, &json!("out_of_range")));
}

#[tokio::test]
async fn a_json_stream_waits_for_its_reader_and_stops_when_it_leaves() {
    let server = Process::start_fixed(&[]);
    let request = r#"{"board": {"soup": {"width": 512, "height": 512}}}"#;
    let mut socket = TcpStream::connect(&server.address).unwrap();
    write!(
        socket,
        "POST /{SIMULATE} HTTP/1.1\r\nhost: a\r\n{JSON}content-length: {}\r\n\r\n{request}",
        request.len()
    )
    .unwrap();
    assert!(
        BufReader::new(&socket).lines().any(|line| line.unwrap().contains("application/x-ndjson"))
    );
    let generations = || server.metric("lifestream_generations_total");
    let has_stopped = async || {
        let before = generations();
        tokio::time::sleep(Duration::from_millis(500)).await;
        (before > 0.0 && generations() == before).then_some(())
    };
    eventually("the stream to wait", has_stopped).await;
    assert!(server.metric("lifestream_memory_reserved_bytes") < 4e6);
    drop(socket);
    eventually("the stream to end", async || {
        (server.metric("lifestream_memory_reserved_bytes") == 0.0).then_some(())
    })
    .await;
}

#[test]
#[ignore = "needs curl"]
fn curl_calls_over_each_version_of_http_with_and_without_tls() {
    let secrets = Secrets::new();
    let [ca, cert, key, tokens] = ["ca", "cert", "key", "tokens"].map(|name| secrets.path(name));
    let plain = Process::start(&["--token-file", &tokens]);
    let tls = Process::start(&["--token-file", &tokens, "--tls-cert", &cert, "--tls-key", &key]);
    for (scheme, server, flag, version) in [
        ("http", &plain, "--http1.1", "1.1"),
        ("http", &plain, "--http2-prior-knowledge", "2"),
        ("https", &tls, "--http1.1", "1.1"),
        ("https", &tls, "--http2", "2"),
    ] {
        // A refusal can overtake the request's body, so it is tried many times.
        let refusals = std::iter::repeat_n(("wrong", format!("401 {version}")), 30);
        for (token, expected) in
            refusals.chain([(TOKEN, format!("END_GENERATION\"}}}}\n200 {version}"))])
        {
            let output = Command::new("curl")
                .args([
                    "-sS",
                    "--noproxy",
                    "*",
                    flag,
                    "--cacert",
                    &ca,
                    "--oauth2-bearer",
                    token,
                    "-w",
                    "%{http_code} %{http_version}",
                ])
                .args(["--json", r#"{"board": {"pattern": "3o!"}, "endGeneration": 2}"#])
                .arg(format!("{scheme}://{}/{SIMULATE}", server.address))
                .output();
            let output = output.unwrap();
            assert!(output.stdout.ends_with(expected.as_bytes()), "{output:?}");
        }
    }
}

#[test]
fn the_page_and_the_probes_need_no_token() {
    let secrets = Secrets::new();
    let server = Process::start(&["--token-file", &secrets.path("tokens")]);
    assert!(server.log().contains(&format!("page=http://{}/", server.address)));
    let get = |path: &str, headers: &str| {
        exchange(&server, &format!("GET {path} HTTP/1.0\r\n{headers}"), b"")
    };
    for path in ["/healthz", "/readyz", "/readyz/sessions"] {
        assert!(get(path, "").0.contains(" 200 "));
    }
    assert!(get("/../Cargo.toml", "").0.contains(" 404 "));

    let (head, page) = get("/?session=a", "accept-encoding: gzip;q=0\r\n");
    assert!(
        head.contains("content-security-policy: default-src 'self'") && head.contains("no-cache")
    );
    let tag = head.lines().find_map(|line| line.strip_prefix("etag: w")).unwrap();
    assert!(get("/", &format!("if-none-match: W{tag}\r\n")).0.contains(" 304 "));
    let page = String::from_utf8(page).unwrap();
    let script =
        page.split('"').find(|word| word.ends_with(".js")).unwrap().trim_start_matches('.');
    let (head, packed) = get(script, "accept-encoding: br, gzip\r\n");
    assert!(head.contains("immutable") && head.contains("text/javascript"));
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut unpacked).unwrap();
    assert!(unpacked == get(script, "").1);
}

#[test]
fn the_page_s_own_origin_is_allowed_unless_its_name_could_have_been_rebound() {
    let secrets = Secrets::new();
    let open = Process::start(&["--allow-origin", "https://listed.example:443"]);
    let guarded = Process::start(&["--token-file", &secrets.path("tokens")]);
    for (server, host, origin, status) in [
        (&open, "localhost:8", "http://localhost:8", 200),
        (&open, "[::1]:8", "http://[::1]:8", 200),
        (&open, "localhost:8", "http://localhost:9", 403),
        (&open, "evil.example:8", "http://evil.example:8", 403),
        (&open, "127.0.0.1.evil.example", "http://127.0.0.1.evil.example", 403),
        (&open, "localhost:8", "https://listed.example", 200),
        (&guarded, "wall.example", "https://wall.example", 200),
        (&guarded, "wall.example", "https://evil.example", 403),
    ] {
        let headers =
            format!("host: {host}\r\norigin: {origin}\r\nauthorization: Bearer {TOKEN}\r\n");
        assert_eq!(
            call(server, "life.v1.LifeService/GetServerInfo", &headers, "{}").0,
            status,
            "{origin}"
        );
    }
}

#[tokio::test]
async fn encodings_follow_the_grpc_specifications() {
    let server = Process::start(&["--allow-origin", "*"]);
    let request = AdvanceRequest { board: Some(pattern("[[1,1],[1,0]]")), ..Default::default() }
        .encode_to_vec();
    let web = |encoding: &str, body: &[u8]| {
        let headers = format!(
            "content-type: application/grpc-web\r\ngrpc-encoding: {encoding}\r\norigin: http://a\r\n"
        );
        post(&server, ADVANCE, &headers, &framed(1, body))
    };
    let (head, _) = web("snappy", &request);
    assert!(
        head.contains("grpc-status: 12") && head.contains("grpc-accept-encoding: gzip"),
        "{head}"
    );
    let (head, reply) = web("gzip", &[gzip(&request[..9]), gzip(&request[9..])].concat());
    assert!(String::from_utf8_lossy(&reply).contains("[[1,1],[1,1]]"));
    assert!(
        head.lines().any(|line| line.contains("expose-headers") && line.contains("grpc-encoding"))
    );

    let text = BASE64_STANDARD.encode(framed(0, &request));
    let (head, reply) =
        post(&server, ADVANCE, "content-type: application/grpc-web-text\r\n", text.as_bytes());
    assert!(head.contains("content-type: application/grpc-web-text"), "{head}");
    let decoded: Vec<u8> =
        reply.chunks(4).flat_map(|group| BASE64_STANDARD.decode(group).unwrap()).collect();
    assert!(String::from_utf8_lossy(&decoded).contains("[[1,1],[1,1]]"));

    let health = HealthClient::new(channel(&server.address));
    health
        .send_compressed(CompressionEncoding::Gzip)
        .check(HealthCheckRequest::default())
        .await
        .unwrap();
    let reflection =
        tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient::new(channel(
            &server.address,
        ));
    let listing = tonic_reflection::pb::v1::ServerReflectionRequest {
        host: String::new(),
        message_request: Some(
            tonic_reflection::pb::v1::server_reflection_request::MessageRequest::ListServices(
                String::new(),
            ),
        ),
    };
    let replies = reflection
        .send_compressed(CompressionEncoding::Gzip)
        .server_reflection_info(tokio_stream::once(listing))
        .await;
    assert!(replies.unwrap().into_inner().message().await.unwrap().is_some());
}

#[tokio::test]
async fn a_stream_resumes_from_its_checkpoints_to_the_same_frames() {
    let server = Process::start(&[]);
    for board in [torus(6000), soup(1500, Topology::Infinite)] {
        let request = SimulateRequest {
            checkpoints: true,
            stride: 20,
            ..endless(board.clone(), checksums())
        };
        let (mut stream, mut parts) = (open(&server.life(), request).await, Vec::new());
        let after = loop {
            let frame = stream.message().await.unwrap().unwrap().frames.pop();
            match frame {
                Some(part) if part.checkpoint => parts.push(part),
                Some(frame) if !parts.is_empty() => break frame,
                _ => {}
            }
        };
        let mut bytes = Vec::new();
        for part in &parts {
            assert_eq!(part.generation, after.generation);
            match part.cells.as_ref().unwrap() {
                frame::Cells::Bitmap(bitmap) => bytes.extend(&bitmap.bits),
                _ => bytes.extend(text(part).bytes()),
            }
        }
        let bitmap = Bitmap { x: 0, y: 0, width: 6000, height: 6000, bits: bytes.clone().into() };
        let restored = match board.topology() {
            Topology::Torus => Board {
                cells: Some(board::Cells::Bitmap(bitmap)),
                generation: after.generation,
                ..board
            },
            _ => file(bytes),
        };
        assert_eq!(advance(&server.life(), restored, checksums(), 0).await.unwrap(), after);
    }
}

#[test]
fn only_a_post_runs_a_call() {
    let server = Process::start(&[]);
    for (method, path, allowed) in
        [("PUT", ADVANCE, "POST"), ("DELETE", ADVANCE, "POST"), ("PATCH", "healthz", "GET, HEAD")]
    {
        let (head, _) = exchange(
            &server,
            &format!("{method} /{path} HTTP/1.0\r\n{JSON}"),
            br#"{"board": {"pattern": "o!"}}"#,
        );
        assert!(
            head.contains(" 405 ")
                && head.to_lowercase().contains(&format!("allow: {allowed}").to_lowercase()),
            "{head}"
        );
    }
}

#[test]
fn large_json_replies_are_compressed_for_a_client_that_accepts_it() {
    let server = Process::start(&[]);
    let board = r#""board": {"pattern": "glider", "width": 200, "height": 200}, "view": {"encoding": "ENCODING_GRID"}"#;
    for (path, request) in [
        (ADVANCE, format!("{{{board}}}")),
        (SIMULATE, format!(r#"{{{board}, "endGeneration": 9}}"#)),
    ] {
        let plain = post(
            &server,
            path,
            &format!("{JSON}content-encoding: GZIP\r\n"),
            &gzip(request.as_bytes()),
        )
        .1;
        let (head, packed) = post(
            &server,
            path,
            &format!("{JSON}accept-encoding: br, GZIP\r\n"),
            request.as_bytes(),
        );
        let mut unpacked = Vec::new();
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut unpacked).unwrap();
        assert!(
            head.contains("content-encoding: gzip")
                && unpacked == plain
                && packed.len() < plain.len()
        );
    }
    let small = br#"{"board": {"pattern": "glider"}, "endGeneration": 3}"#;
    let packed = post(&server, SIMULATE, &format!("{JSON}accept-encoding: gzip\r\n"), small).1;
    assert_eq!(
        BufReader::new(flate2::read::GzDecoder::new(&packed[..]))
            .lines()
            .map(Result::unwrap)
            .count(),
        4
    );
}
