//! Coalesces writes to a socket. The HTTP/2 library flushes after each message, and after each 16
//! KiB of a long one. Without this, a frame for a hundred watchers on one connection would take a
//! hundred system calls at each end.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio_util::task::AbortOnDropHandle;

/// HTTP/2's usual frame size. A write this long is seldom the end of its message.
const FULL_FRAME_BYTES: usize = 16 << 10;

/// A write that would overfill this buffer is sent at once, along with the buffered bytes.
const GATHERED_BYTES: usize = 64 << 10;

pub struct CoalescingWriter {
    incoming: OwnedReadHalf,
    outgoing: Arc<Outgoing>,
    /// Whether several calls use the connection. With only one, small writes are not delayed.
    is_shared: Arc<AtomicBool>,
    /// The task that sends the buffer. It runs whenever bytes are buffered, so flushing is a no-op.
    sender: Option<AbortOnDropHandle<io::Result<()>>>,
}

struct Outgoing {
    socket: OwnedWriteHalf,
    /// None unless the `sender` task is running, so that an idle connection keeps no buffer.
    gathered: Mutex<Option<BytesMut>>,
}

impl CoalescingWriter {
    pub fn new(socket: TcpStream, is_shared: Arc<AtomicBool>) -> Self {
        let (incoming, socket) = socket.into_split();
        let outgoing = Outgoing { socket, gathered: Mutex::default() }.into();
        Self { incoming, outgoing, is_shared, sender: None }
    }
}

impl Outgoing {
    /// Sends all that is `gathered`, and returns how much of `pieces` went with it.
    fn try_send(&self, gathered: &mut Option<BytesMut>, pieces: &[IoSlice]) -> io::Result<usize> {
        while let Some(gathered) = gathered.as_mut().filter(|gathered| !gathered.is_empty()) {
            let (length, all) = (gathered.len(), [&[IoSlice::new(gathered)], pieces].concat());
            let sent = self.socket.try_write_vectored(&all)?;
            if sent > length {
                gathered.clear();
                return Ok(sent - length);
            }
            gathered.advance(sent);
        }
        if pieces.is_empty() { Ok(0) } else { self.socket.try_write_vectored(pieces) }
    }

    fn poll_send(&self, context: &mut Context<'_>, pieces: &[IoSlice]) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.socket.as_ref().poll_write_ready(context))?;
            match self.try_send(&mut self.gathered.lock(), pieces) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome),
            }
        }
    }

    /// Sends the buffered bytes once the other ready tasks have had a chance to add to them.
    async fn send_soon(self: Arc<Self>) -> io::Result<()> {
        let try_finish = || {
            let mut gathered = self.gathered.lock();
            self.try_send(&mut gathered, &[]).map(|_| *gathered = None)
        };
        tokio::task::yield_now().await;
        loop {
            match try_finish() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.socket.writable().await?
                }
                outcome => return outcome,
            }
        }
    }
}

impl AsyncWrite for CoalescingWriter {
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { outgoing, is_shared, sender, .. } = self.get_mut();
        let length = pieces.iter().map(|piece| piece.len()).sum();
        let mut gathered = outgoing.gathered.lock();
        let is_more_likely = length >= FULL_FRAME_BYTES || is_shared.load(Relaxed);
        if !is_more_likely || gathered.as_ref().map_or(0, BytesMut::len) + length > GATHERED_BYTES {
            drop(gathered);
            return outgoing.poll_send(context, pieces);
        }
        let gathered = gathered.get_or_insert_with(|| {
            *sender = Some(AbortOnDropHandle::new(tokio::spawn(outgoing.clone().send_soon())));
            BytesMut::with_capacity(GATHERED_BYTES.min(4 * length))
        });
        pieces.iter().for_each(|piece| gathered.extend_from_slice(piece));
        Poll::Ready(Ok(length))
    }

    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// The socket itself closes when it is dropped.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outgoing.poll_send(context, &[]).map_ok(drop)
    }
}

/// A failed connection is dropped without a shutdown, but its buffered bytes tell the client why.
impl Drop for CoalescingWriter {
    fn drop(&mut self) {
        drop(self.outgoing.try_send(&mut self.outgoing.gathered.lock(), &[]));
    }
}

impl AsyncRead for CoalescingWriter {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.incoming).poll_read(context, buffer)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    async fn connection(is_shared: bool) -> (CoalescingWriter, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        (
            CoalescingWriter::new(listener.accept().await.unwrap().0, Arc::new(is_shared.into())),
            client,
        )
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn writes_of_all_sizes_arrive_in_order_with_no_flush() {
        check_writes(true).await;
        check_writes(false).await;
    }

    async fn check_writes(is_shared: bool) {
        let (mut server, mut client) = connection(is_shared).await;
        let sent: Vec<u8> = (0..8_000_000).map(|index| crate::engine::mix(index) as u8).collect();
        let mut received = vec![0; sent.len()];
        let writing = async {
            let mut rest = &sent[..];
            for size in [1, 700, 9000, GATHERED_BYTES + 1, 40]
                .into_iter()
                .chain([FULL_FRAME_BYTES; 9])
                .cycle()
            {
                let Some(piece) = rest.split_off(..size) else { break };
                server.write_all(piece).await?;
            }
            // The last write is one that is gathered.
            let (rest, last) = rest.split_at(rest.len().saturating_sub(FULL_FRAME_BYTES));
            server.write_all(rest).await?;
            server.write_all(last).await
        };
        tokio::try_join!(writing, client.read_exact(&mut received)).unwrap();
        assert!(received == sent);
    }

    #[tokio::test]
    async fn a_reader_that_stalls_holds_up_the_writer_and_not_the_close() {
        let (mut server, _client) = connection(true).await;
        let pause = std::time::Duration::from_millis(100);
        while tokio::time::timeout(pause, server.write_all(&[0; 1000])).await.is_ok() {
            assert!(
                server.outgoing.gathered.lock().as_ref().map_or(0, BytesMut::len) <= GATHERED_BYTES
            );
        }
        let outgoing = Arc::downgrade(&server.outgoing);
        drop(server);
        tokio::time::sleep(pause).await;
        assert_eq!(outgoing.strong_count(), 0);
    }
}
