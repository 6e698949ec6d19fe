//! Charges a reply's bytes to its call until the transport drops them. Otherwise a client could ask
//! for any number of replies, read none, and fill HTTP/2's buffers.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::Frame;
use tonic::Status;
use tonic::body::Body;

use super::{Middleware, Next, Request, Response, call_of, has_body, trailers_for};
use crate::grpc::Call;

pub struct Backlog;

impl Middleware for Backlog {
    async fn handle(&self, request: Request, next: impl Next) -> Response {
        let call = call_of(&request);
        let response = next.run(request).await;
        let Some(call) = call.filter(|_| has_body(&response)) else { return response };
        // The handler is done with the request.
        call.request_memory().shrink_to(0);
        response.map(|body| Body::new(ChargedBody { body, call }))
    }
}

struct ChargedBody {
    body: Body,
    call: Arc<Call>,
}

/// A chunk of a reply. Until it is sent, `call` also keeps the call's `--max-streams` permit.
struct ChargedBytes {
    bytes: Bytes,
    call: Arc<Call>,
}

impl http_body::Body for ChargedBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context)?);
        let bytes = match frame.map(Frame::into_data) {
            Some(Ok(bytes)) => bytes,
            Some(Err(trailers)) => return Poll::Ready(Some(Ok(trailers))),
            None => return Poll::Ready(None),
        };
        Poll::Ready(Some(match self.call.send_buffer.add(bytes.len() as u64) {
            Ok(()) => {
                Ok(Frame::data(Bytes::from_owner(ChargedBytes { bytes, call: self.call.clone() })))
            }
            Err(shortage) => {
                self.body = Body::empty();
                trailers_for(shortage.into())
            }
        }))
    }
}

impl AsRef<[u8]> for ChargedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for ChargedBytes {
    fn drop(&mut self) {
        self.call.send_buffer.remove(self.bytes.len() as u64);
    }
}
