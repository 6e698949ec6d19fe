//! What streaming costs beyond tonic itself, and how quickly single answers come.

use std::time::{Duration, Instant};

use lifestream::proto::*;

use crate::common::*;
use crate::engines::golly_pattern;
use crate::{Run, bare, contestant, race};

/// Already connected.
pub async fn plain_client(server: &Process) -> Life {
    let channel = plain_endpoint(&server.address).connect().await.unwrap();
    life_service_client::LifeServiceClient::with_interceptor(channel, Headers::default())
}

/// The answer is the bytes of bitmap received.
pub async fn receive(life: &Life, request: SimulateRequest) -> Run {
    let (life, started) = (life.clone(), Instant::now());
    let reading = tokio::spawn(async move {
        let (mut stream, mut bytes) = (open(&life, request).await, 0);
        while let Some(message) = stream.message().await.unwrap() {
            let Some(frame::Cells::Bitmap(bitmap)) = &message.frames[0].cells else {
                panic!("no bitmap")
            };
            bytes += bitmap.bits.len() as u64;
        }
        bytes
    });
    Run { answer: reading.await.unwrap(), seconds: started.elapsed().as_secs_f64(), peak_bytes: 0 }
}

pub async fn bitmap_frames() {
    let servers = [Process::start(&["--threads", "1"]), bare::start()];
    let clients = [plain_client(&servers[0]).await, plain_client(&servers[1]).await];
    for (side, count) in [(64, 600_000), (256, 100_000), (1024, 8000)] {
        let request = &until(count, torus(side), view(Encoding::Bitmap));
        let runs = race(
            &clients.each_ref().map(|life| contestant(move || receive(life, request.clone()))),
        )
        .await;
        assert_eq!(runs[0].answer, runs[1].answer);
        let [ours, bare] = [0, 1].map(|side| count as f64 / runs[side].seconds);
        println!(
            "bitmap {side}: {ours:.0} messages a second, bare {bare:.0}: {:.0}%",
            100.0 * ours / bare
        );
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

pub async fn first_frame_times(clients: &[Life; 2]) -> [Duration; 2] {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..3000 {
        for (life, times) in clients.iter().zip(&mut times) {
            let started = Instant::now();
            let mut stream = open(life, until(4, torus(16), view(Encoding::Bitmap))).await;
            assert_eq!(stream.message().await.unwrap().unwrap().frames.len(), 1);
            times.push(started.elapsed());
            drain(stream).await.1.unwrap();
        }
    }
    times.map(median)
}

pub async fn latency() {
    let servers = [Process::start(&[]), bare::start()];
    let clients = [plain_client(&servers[0]).await, plain_client(&servers[1]).await];
    let [ours, bare] = first_frame_times(&clients).await;
    println!(
        "first frame: {ours:.0?}, bare {bare:.0?}: {:.2}x",
        ours.as_secs_f64() / bare.as_secs_f64()
    );

    let (numbers, picture) = (view(Encoding::None), View { zoom: 20, ..view(Encoding::Bitmap) });
    let golly = |name| file(golly_pattern(name));
    for (name, board, view, generations) in [
        ("Gosper gun", pattern(GOSPER_GUN), numbers, 1_000_000_000),
        ("glider", pattern(GLIDER), numbers, 4_000_000_000_000_000),
        ("torus 64", torus(64), numbers, 1_000_000_000_000_000),
        ("breeder, zoomed out", golly("Life/Breeders/breeder.lif"), picture, 1_000_000_000),
        (
            "metapixel-parity64",
            golly("HashLife/metapixel-parity64.mc.gz"),
            self::view(Encoding::Macrocell),
            1,
        ),
    ] {
        let started = Instant::now();
        let population = advance(&clients[0], board, view, generations).await.unwrap().population();
        println!("{name} at {generations}: population {population} in {:.1?}", started.elapsed());
    }
}
