//! The listening socket, and the connections that it accepts.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tonic::transport::server::TcpIncoming;

/// How long a connection may be silent before the server sends a keepalive probe.
pub const KEEPALIVE: Duration = Duration::from_secs(30);

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    // A long backlog, because thousands of clients reconnect at once after a restart.
    socket.listen(4096)
}

/// Each connection, with its client's address.
pub fn accept(listener: TcpListener) -> impl Stream<Item = (TcpStream, IpAddr)> {
    let incoming =
        TcpIncoming::from(listener).with_nodelay(Some(true)).with_keepalive(Some(KEEPALIVE));
    let mut was_failing = false;
    incoming.filter_map(move |accepted| {
        if let Some(error) = accepted.as_ref().err().filter(|_| !was_failing) {
            tracing::warn!(%error, "cannot accept connections for now");
        }
        was_failing = accepted.is_err();
        async {
            if accepted.is_err() {
                // Out of file descriptors, most likely. Trying again at once would spin.
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            let socket = accepted.ok()?;
            let address = socket.peer_addr().ok()?.ip().to_canonical();
            Some((socket, address))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn small_writes_are_not_held_back() {
        let listener = listen(([127, 0, 0, 1], 0).into()).unwrap();
        let _client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (accepted, _) = std::pin::pin!(accept(listener)).next().await.unwrap();
        assert!(accepted.nodelay().unwrap());
    }
}
