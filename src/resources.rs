//! What all calls on a server share: the stepping kernel, memory and cores, and size limits.

use std::path::PathBuf;
use std::time::Duration;

use crate::engine::Kernel;
use crate::pattern::Loader;
use crate::view::{Camera, View};
use crate::work::{Account, Callers, Host, Work};

pub struct Resources {
    pub kernel: Kernel,
    pub callers: Callers,
    pub max_board_bytes: u64,
    pub max_request_bytes: u64,
    pub stall_timeout: Duration,
    /// The folder of `.rule` files.
    pub rules: Option<PathBuf>,
}

impl Resources {
    /// A new account under `work`'s, for one board or for the buffers of one view.
    pub fn board_account(&self, work: &Work) -> Account {
        work.account.part(self.max_board_bytes, "--max-board-bytes")
    }

    pub fn camera(&self, view: View, work: &Work) -> Camera {
        Camera::new(view, self.board_account(work))
    }

    /// A loader that charges its board to `account`.
    pub fn loader<'a>(&'a self, account: &'a Account, host: &'a dyn Host) -> Loader<'a> {
        Loader {
            kernel: self.kernel,
            account,
            max_request_bytes: self.max_request_bytes,
            rules: self.rules.as_deref(),
            host,
        }
    }
}
