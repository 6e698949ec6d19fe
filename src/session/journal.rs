//! Group commit: writes that arrive while one is in progress go to the store together.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::store::{Store, Write};
use crate::error::{Error, Result};

/// A batch is closed at either, so that a large checkpoint does not wait for others.
const BATCH_WRITES: usize = 1024;
const BATCH_BYTES: usize = 4 << 20;

/// Its queue needs no bound: each session waits for its write before it makes another.
pub struct Journal(mpsc::UnboundedSender<(Write, oneshot::Sender<Result<bool>>)>);

impl Journal {
    pub fn start(store: Arc<dyn Store>) -> Self {
        let (sender, mut queue) = mpsc::unbounded_channel::<(Write, oneshot::Sender<_>)>();
        tokio::spawn(async move {
            while let Some(first) = queue.recv().await {
                let (mut batch, mut waiters, mut bytes) = (Vec::new(), Vec::new(), 0);
                let mut next = Some(first);
                while let Some((write, waiter)) = next {
                    bytes += write.entries.iter().map(|(_, entry)| entry.len()).sum::<usize>();
                    batch.push(write);
                    waiters.push(waiter);
                    next = (batch.len() < BATCH_WRITES && bytes < BATCH_BYTES)
                        .then(|| queue.try_recv().ok())
                        .flatten();
                }
                let written = store.write(batch).await;
                for (index, waiter) in waiters.into_iter().enumerate() {
                    drop(waiter.send(
                        written.as_ref().map(|written| written[index]).map_err(Error::clone),
                    ));
                }
            }
        });
        Self(sender)
    }

    /// Says whether the write's claim still held.
    pub async fn write(&self, write: Write) -> Result<bool> {
        let (waiter, outcome) = oneshot::channel();
        self.0.send((write, waiter)).map_err(|_| Error::shutting_down())?;
        outcome.await.map_err(|_| Error::shutting_down())?
    }
}
