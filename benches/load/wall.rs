//! A public wall beside two callers who take all that their default quotas allow.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use lifestream::proto::*;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpSocket;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::common::callers::{Callers, caller, token_of};
use crate::common::*;
use crate::spread;

const WATCHERS: usize = 100;
const EDITS: usize = 300;
const CONNECTIONS: usize = 8000;

/// Takes one kind of thing after another until each is refused, and holds them until `stop`.
async fn hog(
    address: String,
    from: u8,
    headers: Headers,
    is_ready: CancellationToken,
    stop: CancellationToken,
) {
    let connect = || headers.clone().over(endpoint_from(from, &address));
    let (life, sessions) = (Life::new(connect()), Sessions::new(connect()));
    let simulate = async |request: SimulateRequest| life.clone().simulate(request).await.ok();
    let unseen = |side| SimulateRequest {
        stride: 1 << 40,
        ..endless(Board { rule: "B2/S".into(), ..torus(side) }, view(Encoding::None))
    };
    let mut large = join_all((0..40).map(|_| simulate(unseen(16_384)))).await;
    // Two boards go, so that the sessions and streams below have some quota to use up.
    large.iter_mut().filter(|stream| stream.is_some()).take(2).for_each(|stream| *stream = None);
    let make = async |index| {
        sessions
            .clone()
            .create_session(new_session(&format!("s{index}"), torus(32), Some(1e300)))
            .await
            .is_ok()
    };
    let made = stream::iter(0..3000)
        .map(make)
        .buffer_unordered(64)
        .filter(|&is_made| std::future::ready(is_made))
        .count()
        .await;

    let mut readers = JoinSet::new();
    for index in 0..200 {
        let viewport = Some(Rect { x: 0, y: 0, width: 512 - index, height: 512 });
        let costly = View { viewport, checksum: true, ..view(Encoding::None) };
        let mut stream = sessions
            .clone()
            .watch_session(watching("wall", costly, Some(0)))
            .await
            .unwrap()
            .into_inner();
        readers.spawn(async move { while let Ok(Some(_)) = stream.message().await {} });
    }
    let unread =
        join_all((0..6000).map(|_| simulate(endless(torus(128), view(Encoding::Bitmap))))).await;
    let mut sockets = Vec::new();
    for _ in 0..CONNECTIONS / 4 + 100 {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, from], 0).into()).unwrap();
        let mut socket = socket.connect(address.parse().unwrap()).await.unwrap();
        drop(socket.write_all(PREFACE).await);
        sockets.push(socket);
    }
    let [large, unread] =
        [&large, &unread].map(|streams| (streams.iter().flatten().count(), streams.len()));
    assert!(large.0 + 2 < large.1 && unread.0 < unread.1, "a quota was never reached");
    println!(
        "127.0.0.{from} has {made} sessions, 200 costly views, {} large boards and {} unread streams",
        large.0, unread.0
    );
    is_ready.cancel();
    stop.cancelled().await;
}

/// When each revision came.
async fn arrivals(mut stream: tonic::Streaming<WatchSessionResponse>) -> Vec<Instant> {
    let mut times = Vec::new();
    while times.len() < EDITS {
        for frame in stream.message().await.unwrap().unwrap().frames {
            times.resize(frame.revision() as usize, Instant::now());
        }
    }
    times
}

pub async fn beside_hogs() {
    let members = caller("hog", "member", "") + &caller("artist", "member", "");
    let callers = Callers::new(&format!("[anonymous]\nrole = 'guest'\n{members}"));
    let server = callers.server(&["--max-connections", &CONNECTIONS.to_string()]);
    let mut artist = server.sessions_as("artist");
    create(&artist, "wall", torus(512), Some(10.0)).await;

    let stop = CancellationToken::new();
    let mut hogs = Vec::new();
    for (from, headers) in [(2, Headers::default()), (3, token_of("hog"))] {
        let is_ready = CancellationToken::new();
        let hog = hog(server.address.clone(), from, headers, is_ready.clone(), stop.clone());
        // On a thread of its own, so that its client does not delay the watchers'.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let on_failure = is_ready.clone().drop_guard();
        hogs.push(std::thread::spawn(move || (runtime.block_on(hog), drop(on_failure))));
        is_ready.cancelled().await;
    }
    let refusals = "lifestream_connections_refused_total{flag=\"--max-connections-per-address\"}";
    eventually("both to be refused connections", async || {
        (server.metric(refusals) >= 200.0).then_some(())
    })
    .await;

    let mut watchers = JoinSet::new();
    let screen = View {
        viewport: Some(Rect { x: 0, y: 0, width: 160, height: 80 }),
        ..view(Encoding::Bitmap)
    };
    for index in 0..WATCHERS {
        let mut sessions = Sessions::new(channel_from(100 + index as u8, &server.address));
        watchers.spawn(arrivals(
            sessions.watch_session(watching("wall", screen, None)).await.unwrap().into_inner(),
        ));
    }
    sleep(Duration::from_secs(2)).await;
    let (life, mut sent, mut advances) = (server.life_as("artist"), Vec::new(), Vec::new());
    for x in 0..EDITS {
        sleep(Duration::from_millis(47)).await;
        sent.push(Instant::now());
        artist.edit_session(setting("wall", &[(x as i64, 0)])).await.unwrap();
        sleep(Duration::from_millis(20)).await;
        let started = Instant::now();
        advance(&life, torus(256), checksums(), 100).await.unwrap();
        advances.push(started.elapsed());
    }
    let all = watchers.join_all().await;
    stop.cancel();
    hogs.into_iter().for_each(|hog| assert!(hog.join().is_ok()));
    let mut delays: Vec<_> = all
        .iter()
        .flat_map(|times| times.iter().zip(&sent).map(|(time, sent)| *time - *sent))
        .collect();
    delays.sort();
    let slow = delays[delays.len() * 99 / 100];
    println!(
        "an edit to {WATCHERS} watchers: {}\n{EDITS} Advance calls, none refused: {}",
        spread(delays),
        spread(advances)
    );
    assert!(slow <= Duration::from_millis(50));
}
