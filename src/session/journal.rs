//! Group commit: writes that arrive while one is in progress go to the store together.

use tokio::sync::{mpsc, oneshot};

use super::store::Write;
use crate::error::{Error, Result};

/// A batch is closed at either, so that a large checkpoint does not wait for others.
const BATCH_WRITES: usize = 1024;
const BATCH_BYTES: usize = 4 << 20;

/// Its queue needs no bound: each session waits for its write before it makes another.
pub struct Journal(mpsc::UnboundedSender<(Write, oneshot::Sender<Result<bool>>)>);

impl Journal {
    /// `commit` says of each write whether its claim still held.
    pub fn start<F>(commit: impl Fn(Vec<Write>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Vec<bool>>> + Send,
    {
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
                let written = commit(batch).await;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::store::Claim;

    fn write(epoch: u64, bytes: usize) -> Write {
        let claim = Claim { id: String::new(), uid: String::new(), epoch };
        let entries = vec![(0, vec![0; bytes])];
        Write { claim, head: Vec::new(), running: false, entries, receipt: None, keep_from: 0 }
    }

    #[tokio::test]
    async fn small_writes_share_a_commit_and_a_large_one_closes_it() {
        let (sizes, mut batches) = mpsc::unbounded_channel();
        let journal = Journal::start(move |batch| {
            sizes.send(batch.len()).unwrap();
            std::future::ready(Ok(batch.iter().map(|write| write.claim.epoch % 2 == 1).collect()))
        });
        let writes = (0..5)
            .map(|epoch| journal.write(write(epoch, if epoch == 2 { BATCH_BYTES } else { 9 })));
        let held = futures_util::future::try_join_all(writes).await.unwrap();
        assert_eq!(held, [false, true, false, true, false]);
        assert_eq!([batches.recv().await, batches.recv().await], [Some(3), Some(2)]);
    }
}
