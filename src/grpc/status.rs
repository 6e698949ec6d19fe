//! The one place where errors become statuses.

use std::collections::HashMap;
use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::error::{Error, Reason};

const RETRY_DELAY: Duration = Duration::from_millis(500);

fn code(reason: Reason) -> Code {
    use Reason::*;
    match reason {
        ParseError | Unsupported | OffBoard | InvalidField => Code::InvalidArgument,
        LimitExceeded | FrameTooLarge | ServerBusy | QuotaExceeded => Code::ResourceExhausted,
        ShuttingDown | StoreUnavailable | FailingOver => Code::Unavailable,
        Deadline | UnaryTimeout | ReaderStalled => Code::DeadlineExceeded,
        Panic => Code::Internal,
        Unimplemented => Code::Unimplemented,
        Cancelled => Code::Cancelled,
        Overflow | HistoryPruned => Code::OutOfRange,
        SessionNotFound => Code::NotFound,
        SessionExists => Code::AlreadyExists,
        SessionChanged => Code::Aborted,
        SessionRunning | BadSetting => Code::FailedPrecondition,
        SessionDamaged => Code::DataLoss,
        BadToken => Code::Unauthenticated,
        OriginNotAllowed | NotAllowed => Code::PermissionDenied,
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (details, reason) = (error.details(), error.reason());
        let code = code(reason);
        metrics::counter!("lifestream_refusals_total", "reason" => reason.name()).increment(1);
        tracing::debug!(reason = reason.name(), cause = ?error.to_string(), "call failed");

        let (line, column) = details.place.unzip();
        let (limit, flag) = details.limit.unzip();
        let metadata = [
            ("field", details.field.map(str::to_owned)),
            ("line", line.map(|line| line.to_string())),
            ("column", column.map(|column| column.to_string())),
            ("limit", limit.map(|limit| limit.to_string())),
            ("flag", flag.map(str::to_owned)),
        ];
        let metadata: HashMap<String, String> = metadata
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)))
            .collect();
        let mut attached = ErrorDetails::with_error_info(reason.name(), "life.v1", metadata);
        if code == Code::Unavailable || error.is_temporary() {
            attached.set_retry_info(details.wait.or(Some(RETRY_DELAY)));
        }
        Status::with_error_details(code, error.to_string(), attached)
    }
}

/// The code's name, as the gRPC specification spells it.
pub fn code_name(code: Code) -> &'static str {
    const NAMES: [&str; 17] = [
        "OK",
        "CANCELLED",
        "UNKNOWN",
        "INVALID_ARGUMENT",
        "DEADLINE_EXCEEDED",
        "NOT_FOUND",
        "ALREADY_EXISTS",
        "PERMISSION_DENIED",
        "RESOURCE_EXHAUSTED",
        "FAILED_PRECONDITION",
        "ABORTED",
        "OUT_OF_RANGE",
        "UNIMPLEMENTED",
        "INTERNAL",
        "UNAVAILABLE",
        "DATA_LOSS",
        "UNAUTHENTICATED",
    ];
    NAMES[code as usize]
}
