//! Group commit: writes that arrive while one is in progress go to the store together. A batch
//! takes from each creator in turn, so one with thousands of sessions does not hold up the others.

use std::collections::VecDeque;

use tokio::sync::{mpsc, oneshot};

use crate::error::{Error, Result};
use crate::session::store::Write;
use crate::work::CallerId;

/// A batch is closed at either limit, so that a large checkpoint does not wait for others.
const BATCH_WRITES: usize = 128;
const BATCH_BYTES: usize = 4 << 20;

struct Pending {
    write: Write,
    creator: CallerId,
    /// Receives the result: false if the write was fenced off by a newer claim.
    waiter: oneshot::Sender<Result<bool>>,
}

/// Each creator's waiting writes, in the order in which the creators will be served.
#[derive(Default)]
struct WriteQueues(VecDeque<VecDeque<Pending>>);

impl WriteQueues {
    fn add(&mut self, pending: Pending) {
        match self.0.iter_mut().find(|queue| queue[0].creator == pending.creator) {
            Some(queue) => queue.push_back(pending),
            None => self.0.push_back([pending].into()),
        }
    }

    fn take_batch(&mut self) -> Vec<Pending> {
        let (mut batch, mut bytes) = (Vec::<Pending>::new(), 0);
        while batch.len() < BATCH_WRITES
            && bytes < BATCH_BYTES
            && let Some(mut queue) = self.0.pop_front()
        {
            bytes += queue[0].write.entries.iter().map(|(_, entry)| entry.len()).sum::<usize>();
            batch.extend(queue.pop_front());
            self.0.extend((!queue.is_empty()).then_some(queue));
        }
        batch
    }
}

/// The queue needs no bound: each session waits for its write before it makes another.
pub struct Journal(mpsc::UnboundedSender<Pending>);

impl Journal {
    /// `commit` stores a batch, and returns false for each write whose claim was stale.
    pub fn start<F>(commit: impl Fn(Vec<Write>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Vec<bool>>> + Send,
    {
        let ((sender, mut arrivals), mut queues) =
            (mpsc::unbounded_channel(), WriteQueues::default());
        tokio::spawn(async move {
            loop {
                if queues.0.is_empty() {
                    let Some(first) = arrivals.recv().await else { return };
                    queues.add(first);
                }
                while let Ok(pending) = arrivals.try_recv() {
                    queues.add(pending);
                }
                let (batch, waiters): (Vec<_>, Vec<_>) = queues
                    .take_batch()
                    .into_iter()
                    .map(|pending| (pending.write, pending.waiter))
                    .unzip();
                let written = commit(batch).await;
                for (index, waiter) in waiters.into_iter().enumerate() {
                    let claim_held = written.as_ref().map(|written| written[index]);
                    drop(waiter.send(claim_held.map_err(Error::clone)));
                }
            }
        });
        Self(sender)
    }

    /// Waits for the commit. False means that the claim was stale, so nothing was written.
    pub async fn write(&self, write: Write, creator: CallerId) -> Result<bool> {
        let (waiter, outcome) = oneshot::channel();
        self.0.send(Pending { write, creator, waiter }).map_err(|_| Error::shutting_down())?;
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
        let writes = (0..5).map(|epoch| {
            journal
                .write(write(epoch, if epoch == 2 { BATCH_BYTES } else { 9 }), CallerId::Sessions)
        });
        let held = futures_util::future::try_join_all(writes).await.unwrap();
        assert_eq!(held, [false, true, false, true, false]);
        assert_eq!([batches.recv().await, batches.recv().await], [Some(3), Some(2)]);
    }

    #[test]
    fn a_late_write_passes_another_creator_s_backlog() {
        let mut queues = WriteQueues::default();
        for epoch in 0..=5000 {
            let creator = CallerId::Named(if epoch < 5000 { "crowd" } else { "single" }.into());
            queues.add(Pending { write: write(epoch, 9), creator, waiter: oneshot::channel().0 });
        }
        assert_eq!(queues.take_batch()[1].write.claim.epoch, 5000);
    }
}
