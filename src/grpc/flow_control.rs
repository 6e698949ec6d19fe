//! HTTP/2 flow control for our own clients: the command line, and a replica that forwards.

use tonic::transport::Endpoint;

/// The most unread data that one stream can have buffered.
pub const STREAM_WINDOW_BYTES: u32 = 128 << 10;

/// The HTTP/2 library counts up to 256 bytes of overhead for each small unread frame, and closes
/// the connection when that reaches half of this window. So the window is large enough for a whole
/// stream window of the smallest frames.
const CONNECTION_WINDOW_BYTES: u32 = 256 * STREAM_WINDOW_BYTES;

/// With the defaults, a reader that pauses blocks the other calls, or loses the connection.
pub fn with_safe_windows(endpoint: Endpoint) -> Endpoint {
    endpoint
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
}

#[cfg(test)]
mod tests {
    use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
    use tokio::sync::watch;
    use tonic::transport::server::{Server, TcpIncoming};
    use tonic::{Request, Response, Status};
    use tonic_health::pb::health_client::HealthClient;
    use tonic_health::pb::health_server::{Health, HealthServer};
    use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

    use super::*;

    /// An empty message is five bytes.
    const WINDOW_MESSAGES: u32 = STREAM_WINDOW_BYTES / 5;

    /// Streams empty messages, each in a frame of its own, and counts them.
    struct Trickle(watch::Sender<u32>);

    #[tonic::async_trait]
    impl Health for Trickle {
        type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

        async fn check(
            &self,
            _: Request<HealthCheckRequest>,
        ) -> Result<Response<HealthCheckResponse>, Status> {
            Ok(Response::new(HealthCheckResponse::default()))
        }

        async fn watch(
            &self,
            _: Request<HealthCheckRequest>,
        ) -> Result<Response<Self::WatchStream>, Status> {
            let messages = stream::repeat(self.0.clone()).then(async |sent| {
                tokio::task::yield_now().await;
                sent.send_modify(|count| *count += 1);
                Ok(HealthCheckResponse::default())
            });
            Ok(Response::new(messages.take(2 * WINDOW_MESSAGES as usize).boxed()))
        }
    }

    /// Lets a window's worth of messages pile up, makes another call, and then reads them all.
    async fn pause_and_read(configure: fn(Endpoint) -> Endpoint) -> Result<usize, Status> {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}", incoming.local_addr().unwrap());
        let (sender, mut sent) = watch::channel(0);
        tokio::spawn(
            Server::builder().serve_with_incoming(HealthServer::new(Trickle(sender)), incoming),
        );
        let mut client = HealthClient::new(configure(url.parse().unwrap()).connect_lazy());
        let stream = client.watch(HealthCheckRequest::default()).await?.into_inner();
        // If the connection is cut, the count stops short.
        let next_time = std::time::Duration::from_millis(500);
        while *sent.borrow() < WINDOW_MESSAGES
            && tokio::time::timeout(next_time, sent.changed()).await.is_ok()
        {}
        client.check(HealthCheckRequest::default()).await?;
        Ok(stream.try_collect::<Vec<_>>().await?.len())
    }

    #[tokio::test]
    async fn a_paused_reader_of_tiny_messages_keeps_its_connection() {
        assert_eq!(pause_and_read(with_safe_windows).await.unwrap(), 2 * WINDOW_MESSAGES as usize);
        assert!(pause_and_read(|defaults| defaults).await.is_err());
    }
}
