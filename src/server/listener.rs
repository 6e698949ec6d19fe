//! The listening socket, and the connections that it accepts.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tonic::transport::server::TcpIncoming;

/// How long a connection may be silent before its client is asked whether it is still there.
pub const KEEPALIVE: Duration = Duration::from_secs(30);

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    // After a restart, thousands of clients come back at once.
    socket.listen(4096)
}

pub fn connections(listener: TcpListener) -> impl Stream<Item = io::Result<TcpStream>> {
    // tonic applies its own socket options only to listeners that it makes.
    let incoming =
        TcpIncoming::from(listener).with_nodelay(Some(true)).with_keepalive(Some(KEEPALIVE));
    incoming.filter_map(async |accepted| {
        if let Err(error) = &accepted {
            // Out of file descriptors, most likely. Trying again at once would spin.
            tracing::warn!(%error, "cannot accept a connection");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        accepted.ok().map(Ok)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn small_writes_are_not_held_back() {
        let listener = listen(([127, 0, 0, 1], 0).into()).unwrap();
        let _client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let accepted = std::pin::pin!(connections(listener)).next().await.unwrap().unwrap();
        assert!(accepted.nodelay().unwrap());
    }
}
