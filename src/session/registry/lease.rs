//! A replica may hold sessions only while it holds its lease in the store.

use std::time::Instant;

use foldhash::HashMap;
use tokio_util::sync::CancellationToken;

use super::handle::Handle;
use crate::error::{Error, Reason, Result};

/// The tasks that run under the present lease.
#[derive(Default)]
pub struct LeasedTasks {
    pub tasks: HashMap<String, Handle>,
    /// Cancelled when the lease is in doubt, which ends all of `tasks`.
    pub under_lease: CancellationToken,
    pub trusted_until: Option<Instant>,
    pub failure: Option<Error>,
}

impl LeasedTasks {
    /// Without a lease even a read must be refused: another replica may have moved on.
    pub fn check_lease(&self) -> Result<()> {
        if self.trusted_until.is_some_and(|until| until <= Instant::now()) {
            return Err(self.failure.clone().unwrap_or_else(|| {
                Reason::StoreUnavailable
                    .because("this replica's lease has not been renewed; try again")
            }));
        }
        Ok(())
    }

    pub fn drop_all(&mut self, failure: Error) {
        (self.trusted_until, self.failure) = (Some(Instant::now()), Some(failure));
        std::mem::take(&mut self.under_lease).cancel();
        self.tasks.clear();
    }
}
