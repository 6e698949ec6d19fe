//! The error that every layer reports. `grpc::status` turns it into a gRPC status.

use std::fmt;
use std::path::Path;
use std::time::Duration;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in words for people and with a reason for programs.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
pub(crate) struct Details {
    pub reason: Reason,
    pub message: String,
    pub field: Option<&'static str>,
    /// Line and column, from 1.
    pub place: Option<(usize, usize)>,
    /// A limit, and the flag that sets it.
    pub limit: Option<(u64, &'static str)>,
    /// The same request may succeed once others have let go of what they hold.
    pub is_temporary: bool,
    /// How long that will take, if it is known.
    pub wait: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Reason {
    ParseError,
    Unsupported,
    Unimplemented,
    OffBoard,
    InvalidField,
    LimitExceeded,
    FrameTooLarge,
    ServerBusy,
    ShuttingDown,
    StoreUnavailable,
    FailingOver,
    Deadline,
    UnaryTimeout,
    ReaderStalled,
    Panic,
    Cancelled,
    Overflow,
    HistoryPruned,
    SessionNotFound,
    SessionExists,
    SessionChanged,
    SessionRunning,
    SessionDamaged,
    BadToken,
    OriginNotAllowed,
    NotAllowed,
    QuotaExceeded,
    BadSetting,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Error {
        let (message, is_temporary) = (message.into(), self == Self::ServerBusy);
        Error(Box::new(Details {
            reason: self,
            message,
            field: None,
            place: None,
            limit: None,
            is_temporary,
            wait: None,
        }))
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Error {
    pub(crate) fn invalid(field: &'static str, message: impl Into<String>) -> Self {
        Reason::InvalidField.because(message).in_field(field)
    }

    pub(crate) fn panicked() -> Self {
        Reason::Panic.because("a bug in the server stopped this simulation; please report it")
    }

    pub(crate) fn shutting_down() -> Self {
        Reason::ShuttingDown.because("the server is shutting down; resume on another, or later")
    }

    pub(crate) fn reader_stalled(timeout: Duration) -> Self {
        let message = format!("the client read nothing for {timeout:?}; resume when it can");
        Reason::ReaderStalled
            .because(message)
            .with_limit(timeout.as_millis() as u64, "--stall-timeout")
    }

    /// `key` is the quota's name in the callers file.
    pub(crate) fn over_quota(key: &'static str, limit: u64, what: impl fmt::Display) -> Self {
        Reason::QuotaExceeded
            .because(format!("{what}, which is the quota {key}"))
            .with_limit(limit, key)
    }

    pub(crate) fn temporary(mut self) -> Self {
        self.0.is_temporary = true;
        self
    }

    pub(crate) fn retry_after(mut self, wait: Duration) -> Self {
        self.0.wait = Some(wait);
        self.temporary()
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.0.is_temporary
    }

    /// Whether the job exceeds a limit, and so would fail however long it waited.
    pub(crate) fn is_too_large(&self) -> bool {
        matches!(self.reason(), Reason::LimitExceeded | Reason::QuotaExceeded)
            && !self.is_temporary()
    }

    /// Says which item of a list is at fault.
    pub(crate) fn in_item(mut self, item: impl fmt::Display) -> Self {
        self.0.message = format!("{} (in {item})", self.0.message);
        self
    }

    /// Names the field at fault, unless a more exact one is already named.
    pub(crate) fn in_field(mut self, field: &'static str) -> Self {
        self.0.field.get_or_insert(field);
        self
    }

    /// For a request that has the fields of a `Board` at its top level.
    pub(crate) fn without_board_prefix(mut self) -> Self {
        self.0.field = self.0.field.map(|field| field.trim_start_matches("board."));
        self
    }

    pub(crate) fn at(mut self, line: usize, column: usize) -> Self {
        self.0.place.get_or_insert((line, column));
        self
    }

    pub(crate) fn with_limit(mut self, limit: u64, flag: &'static str) -> Self {
        self.0.limit = Some((limit, flag));
        self
    }

    /// The reason as the API spells it, such as `PARSE_ERROR`.
    pub fn reason_name(&self) -> &'static str {
        self.0.reason.name()
    }

    pub(crate) fn reason(&self) -> Reason {
        self.0.reason
    }

    pub(crate) fn details(&self) -> &Details {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(field) = self.0.field {
            write!(f, "{field}: ")?;
        }
        if let Some((line, column)) = self.0.place {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// Users' text, fit for a message: escaped, and cut short because some clients
/// lose a status that is over 8 KiB.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// An error with its causes, which many libraries leave out of their text.
pub(crate) fn causes(error: &dyn std::error::Error) -> String {
    let mut texts: Vec<String> =
        std::iter::successors(Some(error), |error| error.source()).map(|e| e.to_string()).collect();
    texts.dedup();
    texts.join(": ")
}

pub(crate) fn bad_setting(flag: &'static str, cause: impl fmt::Display) -> Error {
    Reason::BadSetting.because(cause.to_string()).in_field(flag)
}

/// The file that a flag names.
pub(crate) fn read_setting(flag: &'static str, path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path)
        .map_err(|error| bad_setting(flag, format!("cannot read {}: {error}", path.display())))
}

pub(crate) fn damaged(cause: impl fmt::Display) -> Error {
    Reason::SessionDamaged
        .because(format!("the stored session is damaged ({cause}); restore a backup, or delete it"))
}
