//! Decodes large requests on a worker thread. tonic decodes a request when its service is first
//! polled, which for the largest would hold up a network thread for a third of a second.

use std::task::Poll;

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tonic::Status;

use super::intake::SMALL_REQUEST_BYTES;
use super::{Middleware, Next, Request, Response, call_of};
use crate::work::Turn;

pub struct Offload;

impl Middleware for Offload {
    fn concerns(&self, request: &Request) -> bool {
        call_of(request).is_some_and(|call| call.request_bytes() >= SMALL_REQUEST_BYTES)
    }

    async fn handle(&self, request: Request, next: impl Next) -> Response {
        let call = call_of(&request).expect("only calls concern this layer");
        let (mut response, runtime) = (Box::pin(next.run(request)), Handle::current());
        let first_poll = move |_: &Turn| {
            let _tasks_go_here = runtime.enter();
            let state = response.as_mut().now_or_never().map_or(Poll::Pending, Poll::Ready);
            Ok((state, response))
        };
        match call.limit_upload(call.work.subtask().run(first_poll)).await {
            Ok((Poll::Ready(response), _)) => response,
            Ok((Poll::Pending, response)) => response.await,
            Err(error) => Status::from(error).into_http(),
        }
    }
}
