//! Records how each call ends: in the metrics, and in the audit log if it was denied.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use http::HeaderMap;
use http_body_util::BodyExt;
use tonic::body::Body;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::{Middleware, Next, Request, Response, has_body, method_name, peer_of};
use crate::access::audit::{self, AuditContext};
use crate::error::Reason;
use crate::grpc::code_name;
use crate::work::CallerId;

const DENIALS: [Reason; 4] =
    [Reason::BadToken, Reason::OriginNotAllowed, Reason::NotAllowed, Reason::QuotaExceeded];

pub struct Outcome;

/// Counts the call in the metrics when dropped. If no status was sent, it counts as cancelled.
struct Record {
    method: &'static str,
    peer: IpAddr,
    audit_context: Arc<AuditContext>,
    code: Code,
}

impl Record {
    fn note_status(&mut self, headers: &HeaderMap) {
        if headers.get("grpc-status").is_some_and(|code| code == "0") {
            self.code = Code::Ok;
            return;
        }
        let Some(status) = Status::from_header_map(headers) else { return };
        self.code = status.code();
        let reason = status.get_details_error_info().map(|info| info.reason).unwrap_or_default();
        if DENIALS.iter().any(|denial| denial.name() == reason) {
            let AuditContext { address, caller, session } = &*self.audit_context;
            let (caller, session) =
                (caller.get().map_or("", CallerId::name), session.get().map_or("", String::as_str));
            audit::denial(
                caller,
                *address.get().unwrap_or(&self.peer),
                self.method,
                session,
                &reason,
            );
        }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let (method, code) = (self.method, code_name(self.code));
        metrics::counter!("lifestream_calls_total", "method" => method, "code" => code)
            .increment(1);
    }
}

impl Middleware for Outcome {
    async fn handle(&self, mut request: Request, next: impl Next) -> Response {
        let (method, peer, started) =
            (method_name(&request), peer_of(&request).address, Instant::now());
        let mut record =
            Record { method, peer, audit_context: Arc::default(), code: Code::Cancelled };
        request.extensions_mut().insert(record.audit_context.clone());
        let response = next.run(request).await;
        metrics::histogram!("lifestream_call_duration_seconds", "method" => method)
            .record(started.elapsed());
        if !has_body(&response) {
            record.note_status(response.headers());
            return response;
        }
        response.map(|body| {
            Body::new(body.map_frame(move |frame| {
                frame.trailers_ref().inspect(|trailers| record.note_status(trailers));
                frame
            }))
        })
    }
}
