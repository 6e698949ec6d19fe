//! Lets a browser make any streaming call over a WebSocket. Each binary message is a protobuf, and
//! each text message is JSON. To the layers within, the call looks like one over gRPC.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::{BufMut, Bytes};
use futures_util::future::{Either, maybe_done, select};
use futures_util::{FutureExt, Sink, SinkExt, Stream, StreamExt};
use http::header::{AUTHORIZATION, CONTENT_TYPE, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use http::{HeaderMap, HeaderValue};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, SetOnce, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_util::io::InspectReader;
use tokio_util::task::TaskTracker;
use tonic::Status;
use tonic::body::Body;
use tonic_types::StatusExt;

use super::compression::{PREFIX_BYTES, messages};
use super::protocols::{contents, error_in, error_object, failure};
use super::{Middleware, Next, Request, Response};
use crate::error::{Error, Reason, Result};
use crate::grpc::Method;
use crate::work::Account;

const PROTOCOL: &str = "lifestream";
const TOKEN_PREFIX: &str = "bearer.";

/// In place of gRPC's flag for compression, it tells the `intake` layer that a message is JSON.
pub const JSON_FLAG: u8 = b'{';

/// A call that fails closes its socket with this plus its gRPC code.
const ERROR_CLOSE_CODES: u16 = 4000;

/// What a ping or a pong takes on the wire beside its contents.
const CONTROL_HEADER_BYTES: u64 = 6;

/// How long the client has to take the last message, and to close its side.
const CLOSING_TIME: Duration = Duration::from_secs(5);

/// Marks a request that came over a WebSocket.
#[derive(Default)]
pub struct WebSocketCall {
    /// Whether its first message was text, and so its replies are to be.
    pub is_json: OnceLock<bool>,
    /// Pays for messages that are still arriving. The `intake` layer sets it, and until then
    /// nothing is read.
    pub account: SetOnce<Account>,
}

pub struct WebSocket {
    pub max_request_bytes: u64,
}

fn offered_protocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists =
        headers.get_all(SEC_WEBSOCKET_PROTOCOL).into_iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

impl Middleware for WebSocket {
    fn concerns(&self, request: &Request) -> bool {
        request
            .headers()
            .get(UPGRADE)
            .is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"websocket"))
    }

    async fn handle(&self, mut request: Request, next: impl Next) -> Response {
        let Some(method) = Method::at(request.uri().path()).filter(|method| method.streams_replies)
        else {
            return failure(
                &Reason::Unsupported
                    .because("only the path of a streaming call takes a WebSocket")
                    .into(),
            );
        };
        let mut accepted = match create_response_with_body(&request, Body::empty) {
            Ok(accepted) => accepted,
            Err(error) => return failure(&Reason::ParseError.because(error.to_string()).into()),
        };
        if offered_protocols(request.headers()).any(|name| name == PROTOCOL) {
            accepted
                .headers_mut()
                .insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(PROTOCOL));
        }
        let upgrade = hyper::upgrade::on(&mut request);
        let tasks: TaskTracker = request.extensions().get().cloned().unwrap_or_default();
        let (call, (requests, body)) = (Arc::<WebSocketCall>::default(), mpsc::channel(1));
        as_grpc(&mut request, call.clone(), body);

        // Authentication and admission come before any wait, so a refusal is known at once. A page
        // can read one only from an open socket, but a page of another origin gets none.
        let mut reply = Box::pin(maybe_done(next.run(request)));
        reply.as_mut().now_or_never();
        if let Some(status) =
            reply.as_mut().output_mut().and_then(|refusal| error_in(refusal.headers()))
            && status
                .get_details_error_info()
                .is_some_and(|info| info.reason == Reason::OriginNotAllowed.name())
        {
            return failure(&status);
        }
        let limit = self.max_request_bytes;
        tasks.spawn(async move {
            let Ok(socket) = upgrade.await else { return };
            let bytes_read = AtomicU64::new(0);
            let socket = InspectReader::new(TokioIo::new(socket), |bytes: &[u8]| {
                _ = bytes_read.fetch_add(bytes.len() as u64, Relaxed)
            });
            let config = WebSocketConfig::default()
                .read_buffer_size(4096)
                .max_message_size(Some(limit as usize))
                .max_frame_size(Some(limit as usize));
            let mut socket =
                WebSocketStream::from_raw_socket(socket, Role::Server, Some(config)).await;
            let outcome = {
                let (outgoing, incoming) = (&mut socket).split();
                let outgoing = Mutex::new(outgoing);
                let sending = pin!(async {
                    reply.as_mut().await;
                    let reply = reply.as_mut().take_output().unwrap_or_default();
                    send_replies(reply, &outgoing, &call).await
                });
                let receiving =
                    pin!(pass_requests(incoming, &outgoing, requests, &bytes_read, method, &call));
                match select(sending, receiving).await {
                    Either::Left((outcome, _)) => outcome,
                    Either::Right((outcome, _)) => outcome.map_err(Status::from),
                }
            };
            drop(reply);
            let closing = async {
                close(&mut socket, outcome).await.ok()?;
                // Closing with bytes unread would reset the connection, and lose the last message.
                socket.get_mut().shutdown().await.ok()?;
                tokio::io::copy(socket.get_mut(), &mut tokio::io::sink()).await.ok()
            };
            drop(tokio::time::timeout(CLOSING_TIME, closing).await);
        });
        accepted
    }
}

fn as_grpc(request: &mut Request, call: Arc<WebSocketCall>, requests: mpsc::Receiver<Bytes>) {
    let token =
        offered_protocols(request.headers()).find_map(|name| name.strip_prefix(TOKEN_PREFIX));
    let bearer =
        token.map(|token| format!("Bearer {}", percent_decode_str(token).decode_utf8_lossy()));
    let headers = request.headers_mut();
    headers.extend(
        bearer.and_then(|text| Some((Some(AUTHORIZATION), HeaderValue::try_from(text).ok()?))),
    );
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    for name in ["content-length", "grpc-encoding", "grpc-accept-encoding"] {
        headers.remove(name);
    }
    (*request.method_mut(), *request.version_mut()) = (http::Method::POST, http::Version::HTTP_2);
    request.extensions_mut().insert(call);
    let frames = ReceiverStream::new(requests).map(|bytes| Ok::<_, Status>(Frame::data(bytes)));
    *request.body_mut() = Body::new(StreamBody::new(frames));
}

fn client_left() -> Error {
    Reason::Cancelled.because("the client closed the WebSocket")
}

/// Passes each message on with gRPC's prefix. It returns only with the error that ends the call.
async fn pass_requests(
    mut incoming: impl Stream<Item = Result<Message, tungstenite::Error>> + Unpin,
    outgoing: &Mutex<impl Sink<Message> + Unpin>,
    requests: mpsc::Sender<Bytes>,
    bytes_read: &AtomicU64,
    method: &Method,
    call: &WebSocketCall,
) -> Result<()> {
    let (mut memory, mut requests) =
        (call.account.wait().await.empty_reservation(), Some(requests));
    loop {
        // The library's buffer keeps the size of the largest message, and two more may be waiting.
        let message = std::future::poll_fn(|context| {
            let message = incoming.poll_next_unpin(context);
            memory.grow_to(3 * bytes_read.load(Relaxed)).map_err(Error::from)?;
            message.map(Result::<_>::Ok)
        });
        let (flag, contents) = match message.await? {
            Some(Ok(Message::Binary(bytes))) => (0, bytes),
            Some(Ok(Message::Text(text))) if text.is_empty() && method.streams_requests => {
                requests = None;
                continue;
            }
            Some(Ok(Message::Text(text))) => (JSON_FLAG, text.into()),
            Some(Ok(control @ (Message::Ping(_) | Message::Pong(_) | Message::Frame(_)))) => {
                let size = CONTROL_HEADER_BYTES + control.len() as u64;
                bytes_read.store(bytes_read.load(Relaxed).saturating_sub(size), Relaxed);
                // The library queues a pong for each ping, without limit, until the client reads.
                outgoing.lock().await.flush().await.map_err(|_| client_left())?;
                continue;
            }
            Some(Err(tungstenite::Error::Capacity(error))) => {
                return Err(Reason::LimitExceeded
                    .because(format!("{error}; send less, or raise --max-request-bytes")));
            }
            None | Some(Ok(Message::Close(_)) | Err(_)) => return Err(client_left()),
        };
        bytes_read.store(0, Relaxed);
        call.is_json.get_or_init(|| flag == JSON_FLAG);
        let mut framed = Vec::with_capacity(PREFIX_BYTES + contents.len());
        framed.put_u8(flag);
        framed.put_u32(contents.len() as u32);
        framed.put(contents);
        let sender = requests
            .as_ref()
            .ok_or_else(|| Reason::ParseError.because("the call takes no more requests"))?;
        // If the call has ended, its status is on its way.
        drop(sender.send(framed.into()).await);
        requests.take_if(|_| !method.streams_requests);
    }
}

async fn send_replies(
    reply: Response,
    outgoing: &Mutex<impl Sink<Message> + Unpin>,
    call: &WebSocketCall,
) -> Result<(), Status> {
    error_in(reply.headers()).map_or(Ok(()), Err)?;
    let mut body = reply.into_body();
    while let Some(frame) = body.frame().await {
        // The chunk is charged to the call for as long as it is held.
        let chunk = contents(frame?)?;
        let replies: Vec<Message> = match call.is_json.get() {
            Some(true) if chunk.starts_with(b"{") => {
                String::from_utf8_lossy(&chunk).lines().map(Message::text).collect()
            }
            _ => messages(&chunk)
                .map(|message| Message::Binary(chunk.slice_ref(&message[PREFIX_BYTES..])))
                .collect(),
        };
        let mut outgoing = outgoing.lock().await;
        for reply in replies {
            outgoing.feed(reply).await.map_err(|_| client_left())?;
        }
        outgoing.flush().await.map_err(|_| client_left())?;
    }
    Ok(())
}

async fn close<S: Sink<Message> + Unpin>(
    socket: &mut S,
    outcome: Result<(), Status>,
) -> Result<(), S::Error> {
    let mut code = 1000;
    if let Err(status) = outcome {
        socket
            .feed(Message::text(serde_json::json!({"error": error_object(&status)}).to_string()))
            .await?;
        code = ERROR_CLOSE_CODES + status.code() as u16;
    }
    socket.send(Message::Close(Some(CloseFrame { code: code.into(), reason: "".into() }))).await
}
