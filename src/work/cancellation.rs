//! The signal that stops a call from outside, with its reason.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use crate::error::Error;

#[derive(Clone, Default)]
pub struct Cancellation {
    token: CancellationToken,
    cause: Arc<OnceLock<Error>>,
}

impl Cancellation {
    /// A cancellation that also fires when the server shuts down.
    pub fn under(shutdown: &CancellationToken) -> Self {
        Self { token: shutdown.child_token(), cause: Arc::default() }
    }

    pub fn cancel(&self, cause: Error) {
        self.cause.get_or_init(|| cause);
        self.token.cancel();
    }

    pub fn check(&self) -> Result<(), Error> {
        if self.token.is_cancelled() { Err(self.cause()) } else { Ok(()) }
    }

    pub async fn cancelled(&self) -> Error {
        self.token.cancelled().await;
        self.cause()
    }

    fn cause(&self) -> Error {
        self.cause.get().cloned().unwrap_or_else(Error::shutting_down)
    }
}
