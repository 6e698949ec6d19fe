//! The queue of a `Play` call's commands. It is read ahead, so that a `cancel` is seen while an
//! earlier command is still computing. When it is full, the client feels backpressure.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::error::{Error, Reason, Result};
use crate::grpc::{Call, RequestStream};
use crate::proto::{PlayRequest, play_request};
use crate::work::{Host, Interrupted, Reservation};

/// The memory of the commands that are waiting. One that is larger waits alone.
const QUEUE_BYTES: u32 = 4 << 20;

/// Work this brief always finishes, so that a `cancel` which is sent early does not undo it by chance.
const UNCANCELLABLE_TIME: Duration = Duration::from_millis(50);

pub struct Command {
    pub request: Option<play_request::Command>,
    pub wire_bytes: u64,
    pub _memory: Reservation,
}

pub struct Commands {
    queue: mpsc::UnboundedReceiver<(Command, OwnedSemaphorePermit)>,
    /// How many `cancel` commands have been read, and not yet taken.
    cancels: Arc<AtomicU32>,
}

/// The queue, and the future that fills it until the client stops sending.
pub fn read(
    call: Arc<Call>,
    mut requests: RequestStream,
) -> (Commands, impl Future<Output = Result<()>>) {
    let ((sender, queue), cancels) = (mpsc::unbounded_channel(), Arc::new(AtomicU32::new(0)));
    let commands = Commands { queue, cancels: cancels.clone() };
    let reading = async move {
        let room = Arc::new(Semaphore::new(QUEUE_BYTES as usize));
        while let Some((bytes, memory)) = requests.try_next().await? {
            let wire_bytes = bytes.len() as u64;
            let decoded = call.decode::<PlayRequest>(bytes).await?;
            let request =
                decoded.map_err(|error| Reason::ParseError.because(error.to_string()))?.command;
            cancels.fetch_add(
                matches!(request, Some(play_request::Command::Cancel(_))).into(),
                Relaxed,
            );
            let size = memory.bytes().min(QUEUE_BYTES.into()) as u32;
            let permit =
                room.clone().acquire_many_owned(size).await.map_err(|_| Error::panicked())?;
            drop(sender.send((Command { request, wire_bytes, _memory: memory }, permit)));
        }
        Ok(())
    };
    (commands, reading)
}

impl Commands {
    /// None once the client has stopped sending.
    pub async fn next(&mut self) -> Option<Command> {
        let (command, _) = self.queue.recv().await?;
        self.cancels.fetch_sub(
            matches!(command.request, Some(play_request::Command::Cancel(_))).into(),
            Relaxed,
        );
        Some(command)
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn have_ended(&self) -> bool {
        self.queue.is_closed() && self.queue.is_empty()
    }

    /// For work that starts now.
    pub fn canceller(&self) -> Canceller {
        Canceller { cancels: self.cancels.clone(), from: Instant::now() + UNCANCELLABLE_TIME }
    }
}

#[derive(Clone)]
pub struct Canceller {
    cancels: Arc<AtomicU32>,
    from: Instant,
}

impl Canceller {
    pub fn has_cancelled(&self) -> bool {
        self.cancels.load(Relaxed) > 0 && Instant::now() >= self.from
    }
}

/// A host that also interrupts for a `cancel` command.
pub struct Cancellable<'a>(pub &'a dyn Host, pub Option<&'a Canceller>);

impl Host for Cancellable<'_> {
    fn check(&self) -> Result<(), Interrupted> {
        self.0.check()?;
        if self.1.is_some_and(Canceller::has_cancelled) { Err(Interrupted) } else { Ok(()) }
    }

    fn is_contended(&self) -> bool {
        self.0.is_contended()
    }

    fn share(&self, next_piece: &(dyn Fn(bool) -> bool + Sync)) -> Result<(), Interrupted> {
        self.0.share(next_piece)?;
        self.check()
    }
}
