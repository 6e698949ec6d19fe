//! A small stream and health checks beside a load, on a thread of their own, so that the load's
//! client does not delay them.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use lifestream::proto::*;
use tokio_util::sync::CancellationToken;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::common::*;
use crate::spread;

pub struct Bystander {
    stop: CancellationToken,
    thread: JoinHandle<([f64; 2], Vec<Duration>)>,
}

impl Bystander {
    /// It streams twice: from an address of its own, and from that of the load.
    pub async fn beside(server: &Process) -> Self {
        let (address, stop) = (server.address.clone(), CancellationToken::new());
        let stopped = stop.clone();
        let observe = async move {
            let rate = |from| frame_rate(Life::new(channel_from(from, &address)), &stopped);
            let (apart, among, health) =
                tokio::join!(rate(200), rate(1), health_times(&address, &stopped));
            ([apart, among], health)
        };
        let thread = std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
                .block_on(observe)
        });
        tokio::time::sleep(Duration::from_millis(100)).await;
        Self { stop, thread }
    }

    /// Prints what it saw, and fails if it was not served well.
    pub fn judge(self) {
        self.stop.cancel();
        let ([apart, among], health) = self.thread.join().unwrap();
        let slowest = *health.iter().max().unwrap();
        println!("  a bystander: {apart:.1} frames a second, {among:.1} from the same address");
        println!("  health: {}", spread(health));
        assert!(apart >= 29.0 && slowest <= Duration::from_millis(50), "the bystander was held up");
    }
}

async fn frame_rate(life: Life, stop: &CancellationToken) -> f64 {
    let request =
        SimulateRequest { frames_per_second: 30.0, ..endless(torus(64), view(Encoding::Bitmap)) };
    let (mut stream, started, mut count) = (open(&life, request).await, Instant::now(), 0);
    while let Some(message) = stop.run_until_cancelled(stream.message()).await {
        assert_eq!(message.unwrap().unwrap().frames[0].generation(), count);
        count += 1;
    }
    (count as f64 / started.elapsed().as_secs_f64()).min(30.0)
}

async fn health_times(address: &str, stop: &CancellationToken) -> Vec<Duration> {
    let (mut health, mut times) = (HealthClient::new(channel_from(200, address)), Vec::new());
    while !stop.is_cancelled() {
        let started = Instant::now();
        health.check(HealthCheckRequest::default()).await.unwrap();
        times.push(started.elapsed());
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    times
}
