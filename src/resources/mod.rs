//! What all the work on a server shares: cores, memory and limits.

mod cores;

use std::time::Duration;

use crate::budget::{Account, Budget};
use crate::engine::{Board, Kernel};
use crate::error::Result;
use crate::pattern::{BoardSpec, Kind, Loader};
use crate::view::{Camera, View};
pub use cores::{Cores, Load, Owned};

pub struct Resources {
    pub kernel: Kernel,
    pub cores: Cores,
    pub budget: Budget,
    pub max_board_bytes: u64,
    pub max_request_bytes: u64,
    pub stall_timeout: Duration,
}

impl Resources {
    pub fn board_account(&self) -> Account {
        self.budget.account(self.max_board_bytes, "--max-board-bytes")
    }

    pub fn camera(&self, view: View) -> Camera {
        Camera::new(view, self.board_account())
    }

    /// Runs `work` with a loader that draws on `account`.
    pub async fn with_loader<T: Send + 'static>(
        &self,
        load: Load,
        account: Account,
        work: impl FnOnce(&Loader) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Self { kernel, max_request_bytes, .. } = *self;
        self.cores
            .run(load, move |host| {
                work(&Loader { kernel, account: &account, max_request_bytes, host })
            })
            .await
    }

    pub async fn load(&self, spec: BoardSpec, account: Account) -> Result<(Board, Kind)> {
        let load = if spec.is_small() { Load::Light } else { Load::Heavy };
        self.with_loader(load, account, move |loader| loader.load(&spec)).await
    }
}
