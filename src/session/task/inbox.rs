//! The queues of a session's task. Deletions have their own, so that nothing holds them up: neither
//! a long step nor a recovery.

use tokio::sync::mpsc;

use super::command::{Action, Command, Refusal};

/// When a queue is full, senders wait.
const QUEUE_COMMANDS: usize = 64;

#[derive(Clone)]
pub struct Queues<T> {
    pub commands: T,
    pub deletions: T,
}

pub type InboxSender = Queues<mpsc::Sender<Command>>;
pub type Inbox = Queues<mpsc::Receiver<Command>>;

impl InboxSender {
    pub fn channel() -> (Self, Inbox) {
        let (commands, deletions) = (mpsc::channel(QUEUE_COMMANDS), mpsc::channel(QUEUE_COMMANDS));
        (
            Queues { commands: commands.0, deletions: deletions.0 },
            Queues { commands: commands.1, deletions: deletions.1 },
        )
    }

    pub fn queue_for(&self, action: &Action) -> &mpsc::Sender<Command> {
        if matches!(action, Action::Remove(..)) { &self.deletions } else { &self.commands }
    }
}

impl Inbox {
    /// How many are waiting in each queue.
    pub fn lengths(&self) -> Queues<usize> {
        Queues { commands: self.commands.len(), deletions: self.deletions.len() }
    }

    pub fn refuse_first(&mut self, counts: &Queues<usize>, refusal: Refusal) {
        for (queue, count) in
            [(&mut self.commands, counts.commands), (&mut self.deletions, counts.deletions)]
        {
            let first = std::iter::from_fn(|| queue.try_recv().ok()).take(count);
            first.for_each(|command| command.decline(Some(refusal.clone())));
        }
    }

    /// Closes the queues, and tells every waiting caller to retry.
    pub async fn close(self) {
        for mut queue in [self.commands, self.deletions] {
            queue.close();
            while let Some(unseen) = queue.recv().await {
                unseen.decline(None);
            }
        }
    }
}
