//! TLS, tokens, browser origins, and the plumbing services.

use std::io::{Read, Write};
use std::path::Path;

use lifestream::proto::life_service_client::LifeServiceClient;
use lifestream::proto::*;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request, Status};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::common::process::refusal;
use crate::common::*;

pub const TOKEN: &str = "a-secret-token";

/// An authority, a certificate from it for 127.0.0.1, and a token file.
pub struct Secrets(tempfile::TempDir, CertifiedIssuer<'static, KeyPair>);

impl Secrets {
    pub fn new() -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let secrets = Self(tempfile::tempdir().unwrap(), authority);
        let (certificate, key) = secrets.certify("replica.test");
        let tokens = format!("\u{feff}# as Windows saves it\r\n{TOKEN}\r\n\r\nanother\r\n");
        for (name, text) in
            [("ca", secrets.1.pem()), ("cert", certificate), ("key", key), ("tokens", tokens)]
        {
            std::fs::write(secrets.path(name), text).unwrap();
        }
        secrets
    }

    /// A new certificate for 127.0.0.1 and `name`, and its key.
    pub fn certify(&self, name: &str) -> (String, String) {
        let (key, names) = (KeyPair::generate().unwrap(), ["127.0.0.1".into(), name.into()]);
        let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &self.1).unwrap();
        (certificate.pem(), key.serialize_pem())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(Path::new(&self.path(name))).unwrap()
    }

    /// A server with TLS, client certificates and tokens.
    pub fn server(&self, flags: &[&str]) -> Process {
        let [ca, cert, key, tokens] = ["ca", "cert", "key", "tokens"].map(|name| self.path(name));
        Process::start(
            &[
                &[
                    "--tls-cert",
                    &cert,
                    "--tls-key",
                    &key,
                    "--tls-client-ca",
                    &ca,
                    "--token-file",
                    &tokens,
                ],
                flags,
            ]
            .concat(),
        )
    }

    /// `identity` is a client's certificate and key.
    pub fn endpoint(&self, server: &Process, identity: Option<(String, String)>) -> Endpoint {
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(self.text("ca")));
        let identity = identity.map(|(certificate, key)| Identity::from_pem(certificate, key));
        let endpoint = endpoint(&format!("https://{}", server.address));
        endpoint.tls_config(identity.into_iter().fold(tls, ClientTlsConfig::identity)).unwrap()
    }

    pub fn channel(&self, server: &Process, identity: Option<&Self>) -> Transport {
        let identity = identity.map(|secrets| (secrets.text("cert"), secrets.text("key")));
        Headers::default().over(self.endpoint(server, identity))
    }
}

pub fn bearing<T>(token: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    request
}

async fn call(channel: Transport, token: &str) -> Result<(), Status> {
    LifeServiceClient::new(channel)
        .get_server_info(bearing(token, GetServerInfoRequest {}))
        .await
        .map(drop)
}

/// The head, in lower case, and the body of the reply to a plain HTTP request.
pub fn exchange(server: &Process, head: &str, body: &[u8]) -> (String, Vec<u8>) {
    let mut socket = std::net::TcpStream::connect(&server.address).unwrap();
    socket
        .write_all(
            &[format!("{head}content-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat(),
        )
        .unwrap();
    let mut reply = Vec::new();
    socket.read_to_end(&mut reply).unwrap();
    let body =
        reply.split_off(reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
    (String::from_utf8(reply).unwrap().to_lowercase(), body)
}

pub fn web_call(
    server: &Process,
    method: &str,
    headers: &[(&str, &str)],
    message: &impl prost::Message,
) -> (String, Vec<u8>) {
    let mut head = format!(
        "POST /life.v1.LifeService/{method} HTTP/1.0\r\ncontent-type: application/grpc-web+proto\r\n"
    );
    headers.iter().for_each(|(name, value)| head += &format!("{name}: {value}\r\n"));
    exchange(server, &head, &framed(0, &message.encode_to_vec()))
}

#[tokio::test]
async fn tokens_guard_all_but_health_and_are_never_logged() {
    let secrets = Secrets::new();
    let mut server =
        Process::start(&["--token-file", &secrets.path("tokens"), "--log-level", "trace"]);
    let channel = || channel(&server.address);
    call(channel(), TOKEN).await.unwrap();
    call(channel(), "another").await.unwrap();
    for wrong in ["a-secret-toke", "a-secret-token2", "# as Windows saves it"] {
        assert_refused(
            call(channel(), wrong).await,
            Code::Unauthenticated,
            "BAD_TOKEN",
            "not known",
        );
    }
    assert_refused(
        look(&server.sessions(), "a", None).await,
        Code::Unauthenticated,
        "BAD_TOKEN",
        "Bearer",
    );
    assert_refused(list_services(channel()).await, Code::Unauthenticated, "BAD_TOKEN", "Bearer");
    HealthClient::new(channel()).check(HealthCheckRequest::default()).await.unwrap();

    let forging = Board { rule: "x\nERROR forged".into(), ..torus(4) };
    server
        .life()
        .advance(bearing(TOKEN, AdvanceRequest { board: Some(forging), ..Default::default() }))
        .await
        .unwrap_err();
    let log =
        eventually("the log", async || Some(server.log()).filter(|log| log.contains("forged")))
            .await;
    assert!(!log.contains("a-secret") && !log.contains("\nERROR forged"), "{log}");
    server.stop(rustix::process::Signal::KILL);
}

#[tokio::test]
async fn mutual_tls_takes_only_its_own_authority() {
    let (ours, theirs) = (Secrets::new(), Secrets::new());
    let server = ours.server(&[]);
    call(ours.channel(&server, Some(&ours)), TOKEN).await.unwrap();
    for stranger in [
        ours.channel(&server, None),
        ours.channel(&server, Some(&theirs)),
        channel(&server.address),
    ] {
        assert!(call(stranger, TOKEN).await.is_err());
    }
    let without_client_ca =
        Process::start(&["--tls-cert", &ours.path("cert"), "--tls-key", &ours.path("key")]);
    call(ours.channel(&without_client_ca, None), "").await.unwrap();
}

#[test]
fn unsafe_or_broken_settings_are_refused() {
    let secrets = Secrets::new();
    for (flags, words) in [
        (&["--listen", "0.0.0.0:0"][..], "--allow-anonymous"),
        (&["--token-file", "/dev/null"], "holds no token"),
        (&["--tls-cert", &secrets.path("cert")], "--tls-key"),
        (
            &["--tls-cert", &secrets.path("cert"), "--tls-key", &secrets.path("tokens")],
            "--tls-cert",
        ),
        (&["--allow-origin", "example.com"], "https://example.com"),
        (&["--kernel", "abacus"], "portable"),
        (&["--max-board-bytes", "lots"], "--max-board-bytes"),
    ] {
        let complaint = refusal(flags);
        assert!(complaint.contains(words), "{complaint}");
    }
}

#[test]
fn browsers_are_served_only_from_listed_origins() {
    let server = Process::start(&["--allow-origin", "https://good.example/"]);
    let request = AdvanceRequest { board: Some(pattern("[[1,1],[1,0]]")), ..Default::default() };
    let (head, body) =
        web_call(&server, "Advance", &[("origin", "https://good.example")], &request);
    assert!(head.contains("access-control-allow-origin: https://good.example"), "{head}");
    let body = String::from_utf8_lossy(&body);
    assert!(body.contains("[[1,1],[1,1]]") && body.contains("grpc-status:0"), "{body}");

    let (head, body) =
        web_call(&server, "Advance", &[("origin", "https://good.example.evil")], &request);
    assert!(
        head.contains("grpc-status: 7") && !head.contains("allow-origin:") && body.len() < 10,
        "{head}"
    );
    let oversized =
        AdvanceRequest { board: Some(file(vec![b'b'; 40 << 20])), ..Default::default() };
    assert!(web_call(&server, "Advance", &[], &oversized).0.contains("grpc-status: 8"));
    let preflight = |origin| {
        let head = format!(
            "OPTIONS /life.v1.LifeService/Advance HTTP/1.0\r\norigin: {origin}\r\naccess-control-request-method: POST\r\n"
        );
        exchange(&server, &head, b"").0.contains("access-control-allow-origin")
    };
    assert!(preflight("https://good.example") && !preflight("https://evil.example"));
}

macro_rules! reflect {
    ($version:ident, $channel:expr, $request:ident($text:expr)) => {{
        use tonic_reflection::pb::$version::*;
        let message_request =
            Some(server_reflection_request::MessageRequest::$request($text.into()));
        let requests =
            tokio_stream::once(ServerReflectionRequest { host: String::new(), message_request });
        let mut client = server_reflection_client::ServerReflectionClient::new($channel);
        let reply =
            client.server_reflection_info(requests).await?.into_inner().message().await?.unwrap();
        String::from_utf8_lossy(&prost::Message::encode_to_vec(&reply)).into_owned()
    }};
}

async fn list_services(channel: Transport) -> Result<String, Status> {
    Ok(reflect!(v1alpha, channel, ListServices("")))
}

#[tokio::test]
async fn reflection_has_the_comments_and_the_error_types() -> Result<(), Status> {
    let server = Process::start(&[]);
    let channel = || channel(&server.address);
    assert!(list_services(channel()).await?.contains("life.v1.SessionService"));
    assert!(
        reflect!(v1, channel(), FileContainingSymbol("life.v1.LifeService"))
            .contains("never dropped or repeated")
    );
    assert!(
        reflect!(v1, channel(), FileContainingSymbol("google.rpc.ErrorInfo")).contains("RetryInfo")
    );
    Ok(())
}

#[test]
fn tokens_do_not_leave_the_machine_in_the_clear_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let (tokens, store) =
        (folder.path().join("tokens").display().to_string(), folder.path().join("store"));
    std::fs::write(&tokens, TOKEN).unwrap();
    let callers =
        crate::common::callers::Callers::new(&crate::common::callers::caller("a", "guest", ""));
    for guard in [["--token-file", &tokens], ["--callers", &callers.path()]] {
        // The address is kept for examples, so the server fails to listen once it gets that far.
        let flags =
            [&guard[..], &["--listen", "192.0.2.1:0", "--store", store.to_str().unwrap()]].concat();
        assert!(refusal(&flags).contains("--allow-plaintext"));
        assert!(refusal(&[&flags[..], &["--allow-plaintext"]].concat()).contains("cannot listen"));
    }
    // This name is not known to be loopback, though it leads there.
    let server = Process::start(&["--token-file", &tokens]);
    let words = format!(
        "analyze glider --server {} --token {TOKEN}",
        server.address.replace("127.0.0.1", "127.1")
    );
    assert!(crate::cli::run(&words, "").unwrap_err().contains("--allow-plaintext"));
    crate::cli::run(&format!("{words} --allow-plaintext"), "").unwrap();
}
