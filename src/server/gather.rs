//! Gathers small writes to a socket. The HTTP/2 library flushes after each message, so a frame
//! for a hundred watchers on one connection would be a hundred system calls at each end.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio_util::task::AbortOnDropHandle;

/// A larger write is worth a call of its own, and is not copied.
const SMALL_WRITE_BYTES: usize = 12 << 10;

/// With this much gathered, the next write waits until it is sent.
const GATHERED_BYTES: usize = 64 << 10;

pub struct Gathering {
    incoming: OwnedReadHalf,
    outgoing: Arc<Outgoing>,
    /// Alive whenever anything is gathered, so a flush has nothing to wait for.
    courier: Option<AbortOnDropHandle<io::Result<()>>>,
}

struct Outgoing {
    socket: OwnedWriteHalf,
    gathered: Mutex<BytesMut>,
}

impl Gathering {
    pub fn new(socket: TcpStream) -> Self {
        let (incoming, socket) = socket.into_split();
        let outgoing = Outgoing { socket, gathered: Mutex::default() }.into();
        Self { incoming, outgoing, courier: None }
    }
}

impl Outgoing {
    fn try_send(&self) -> io::Result<()> {
        let mut gathered = self.gathered.lock();
        while !gathered.is_empty() {
            let sent = self.socket.try_write(&gathered)?;
            gathered.advance(sent);
        }
        // An idle connection keeps no buffer.
        *gathered = BytesMut::new();
        Ok(())
    }

    /// Sends what is gathered once the other tasks that are ready have had a turn.
    async fn send_soon(self: Arc<Self>) -> io::Result<()> {
        tokio::task::yield_now().await;
        loop {
            match self.try_send() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.socket.writable().await?
                }
                outcome => return outcome,
            }
        }
    }

    /// Sends what is gathered, and `then` writes more.
    fn poll_send<T>(
        &self,
        context: &mut Context<'_>,
        then: impl Fn() -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        loop {
            ready!(self.socket.as_ref().poll_write_ready(context))?;
            match self.try_send().and_then(|()| then()) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome),
            }
        }
    }
}

impl AsyncWrite for Gathering {
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { outgoing, courier, .. } = self.get_mut();
        let length = pieces.iter().map(|piece| piece.len()).sum();
        let mut gathered = outgoing.gathered.lock();
        if length > SMALL_WRITE_BYTES || gathered.len() + length > GATHERED_BYTES {
            drop(gathered);
            return outgoing.poll_send(context, || outgoing.socket.try_write_vectored(pieces));
        }
        if gathered.is_empty() {
            *courier = Some(AbortOnDropHandle::new(tokio::spawn(outgoing.clone().send_soon())));
        }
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
        self.outgoing.poll_send(context, || Ok(()))
    }
}

/// A connection that fails is dropped without a shutdown, and its last words say why.
impl Drop for Gathering {
    fn drop(&mut self) {
        drop(self.outgoing.try_send());
    }
}

impl AsyncRead for Gathering {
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

    async fn connection() -> (Gathering, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        (Gathering::new(listener.accept().await.unwrap().0), client)
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn writes_of_all_sizes_arrive_in_order_with_no_flush() {
        let (mut server, mut client) = connection().await;
        let sent: Vec<u8> = (0..8_000_000).map(|index| crate::engine::mix(index) as u8).collect();
        let mut received = vec![0; sent.len()];
        let writing = async {
            let mut rest = &sent[..];
            for size in
                [1, 700, 9000, SMALL_WRITE_BYTES + 1, 40].into_iter().chain([9000; 12]).cycle()
            {
                let Some(piece) = rest.split_off(..size) else { break };
                server.write_all(piece).await?;
            }
            server.write_all(rest).await
        };
        tokio::try_join!(writing, client.read_exact(&mut received)).unwrap();
        assert!(received == sent);
    }

    #[tokio::test]
    async fn a_reader_that_stalls_holds_up_the_writer_and_not_the_close() {
        let (mut server, _client) = connection().await;
        let pause = std::time::Duration::from_millis(100);
        while tokio::time::timeout(pause, server.write_all(&[0; 1000])).await.is_ok() {
            assert!(server.outgoing.gathered.lock().len() <= GATHERED_BYTES);
        }
        let outgoing = Arc::downgrade(&server.outgoing);
        drop(server);
        tokio::time::sleep(pause).await;
        assert_eq!(outgoing.strong_count(), 0);
    }
}
