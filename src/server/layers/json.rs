//! Converts messages from and to proto3 JSON by their descriptors, so a new RPC needs no code here.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::sync::Arc;

use bytes::{BufMut, Bytes};
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};

use super::compression::{PREFIX_BYTES, messages};
use super::footprint::DecodedSizes;
use super::protocols::Plain;
use super::websocket::WebSocketCall;
use super::{Middleware, Next, Request, Response, call_of, has_body, map_chunks};
use crate::error::{Error, Reason, Result};
use crate::grpc::Method;
use crate::work::{Account, Cost, Host, Interrupted, Turn, cost_of};

pub fn conversion_cost(bytes: &[u8]) -> Cost {
    cost_of(bytes.len(), 16)
}

/// A reader or writer that calls [`Host::check`] on each use, so a conversion can be interrupted.
struct Interruptible<'a, T>(T, &'a dyn Host);

impl<T> Interruptible<'_, T> {
    fn check(&self) -> io::Result<()> {
        self.1.check().map_err(|interrupted| io::Error::other(Error::from(interrupted)))
    }
}

impl<T: Read> Read for Interruptible<'_, T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.check().and_then(|()| self.0.read(buffer))
    }
}

impl<T: Write> Write for Interruptible<'_, T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.check().and_then(|()| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn failed(error: serde_json::Error) -> Error {
    if error.is_io() {
        return Interrupted.into();
    }
    // serde's message may quote any amount of the request.
    let mut cause = error.to_string();
    cause.truncate(cause.floor_char_boundary(300));
    Reason::ParseError.because(format!("the JSON is not a valid request: {cause}"))
}

/// Estimates the memory that parsing will take, by counting the punctuation outside strings.
fn parsed_bytes(json: &[u8]) -> u64 {
    let (mut bytes, mut is_quoted, mut rest) = (4 * json.len() as u64, false, json.iter());
    while let Some(byte) = rest.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = rest.next(),
            b',' if !is_quoted => bytes += DecodedSizes::JSON.number,
            b'{' if !is_quoted => bytes += DecodedSizes::JSON.message,
            _ => {}
        }
    }
    bytes
}

/// Returns the message with gRPC's length prefix. An empty body is an empty message.
pub fn to_protobuf(
    json: &[u8],
    descriptor: MessageDescriptor,
    account: &Account,
    host: &dyn Host,
) -> Result<Vec<u8>> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let json = if json.trim_ascii().is_empty() { b"{}" } else { json };
    let _memory = account.reserve(parsed_bytes(json))?;
    let mut parser =
        serde_json::Deserializer::from_reader(BufReader::new(Interruptible(json, host)));
    let message = DynamicMessage::deserialize(descriptor, &mut parser).map_err(failed)?;
    parser.end().map_err(failed)?;
    let mut framed = vec![0];
    framed.put_u32(message.encoded_len() as u32);
    framed.extend(message.encode_to_vec());
    Ok(framed)
}

/// Each message of a chunk of a reply, on a line of its own.
fn to_lines(
    chunk: &[u8],
    descriptor: &MessageDescriptor,
    account: &Account,
    host: &dyn Host,
) -> Result<Bytes> {
    let mut text = Vec::new();
    for wire in messages(chunk).map(|message| &message[PREFIX_BYTES..]) {
        let _memory = account.reserve(DecodedSizes::JSON.bytes(descriptor, wire))?;
        let message =
            DynamicMessage::decode(descriptor.clone(), wire).map_err(|_| Error::panicked())?;
        let mut writer = BufWriter::new(Interruptible(&mut text, host));
        serde_json::to_writer(&mut writer, &message).map_err(failed)?;
        writeln!(writer).and_then(|()| writer.flush()).map_err(|_| Interrupted)?;
    }
    text.shrink_to_fit();
    Ok(text.into())
}

/// Converts replies to JSON. The `intake` layer converts requests.
pub struct Json;

impl Middleware for Json {
    fn concerns(&self, request: &Request) -> bool {
        request.extensions().get() == Some(&Plain::Json)
            || request.extensions().get::<Arc<WebSocketCall>>().is_some()
    }

    async fn handle(&self, request: Request, next: impl Next) -> Response {
        let method = Method::at(request.uri().path());
        let Some((method, call)) = method.zip(call_of(&request)) else {
            return next.run(request).await;
        };
        let socket = request.extensions().get::<Arc<WebSocketCall>>().cloned();
        let response = next.run(request).await;
        if !has_body(&response) {
            return response;
        }
        let convert = move |chunk: Bytes| {
            let (work, cost) = (call.work.clone(), conversion_cost(&chunk));
            let account = work.account.clone();
            let is_json = socket.as_ref().is_none_or(|socket| socket.is_json.get() == Some(&true));
            let convert = move |turn: &Turn| {
                if is_json {
                    to_lines(&chunk, &method.descriptor.output(), &account, turn)
                } else {
                    Ok(chunk)
                }
            };
            async move { work.run(cost, convert).await }
        };
        response.map(|body| map_chunks(body, convert))
    }
}
