//! Recovery ends soon, at or after all that was shown, and a deletion does not wait for it.

use std::time::Duration;

use lifestream::proto::*;
use rustix::process::Signal;
use tokio::time::timeout;
use tonic::Code;

use crate::common::*;
use crate::sessions::{delete, edit, pause, state, step};

/// Two ships fly at each other at the speed of light, cheaply, and then fill the plane.
pub fn ships(distance: i64) -> Board {
    let ship = [(0, 0), (0, 3), (1, 1), (1, 2)];
    let both = [ship, ship.map(|(x, y)| (distance - x, y + 1))].concat();
    let cells = Some(board::Cells::Points(points(&both)));
    Board { cells, rule: "B2/S".into(), ..Board::default() }
}

#[tokio::test]
async fn a_kill_before_an_explosion_leaves_the_session_loadable() {
    const COLLISION: u64 = 1_000_000;
    let mut server = Process::start(&[]);
    let sessions = server.sessions();
    create(&sessions, "a", ships(2 * COLLISION as i64), Some(1e9)).await;
    let shown = loop {
        let now = state(&sessions, "a").await;
        if now.generation() > COLLISION * 9 / 10 {
            break now.generation();
        }
    };
    server.restart(Signal::KILL);
    let recovered = pause(&server.sessions(), "a", true).await.unwrap();
    assert!(recovered.generation() >= shown);
    let found = look(&server.sessions(), "a", Some(checksums())).await.unwrap().frame.unwrap();
    let expected =
        advance(&server.life(), ships(2 * COLLISION as i64), checksums(), found.generation()).await;
    assert_eq!(found.checksum, expected.unwrap().checksum);
}

#[tokio::test]
async fn a_deletion_does_not_wait_for_the_session_s_work() {
    let server = Process::start(&["--unary-timeout", "1h"]);
    let sessions = server.sessions();
    create(&sessions, "a", Board { rule: "B2/S".into(), ..torus(512) }, None).await;
    let busy = server.cpu_time() + Duration::from_millis(100);
    let deleting = async {
        eventually("the step to begin", async || (server.cpu_time() > busy).then_some(())).await;
        delete(&sessions, "a").await.unwrap();
    };
    let both = async { tokio::join!(step(&sessions, "a", 1 << 50, ""), deleting) };
    let (stepped, ()) = timeout(PATIENCE, both).await.unwrap();
    assert_refused(stepped, Code::NotFound, "SESSION_NOT_FOUND", "no session");
}

#[tokio::test]
async fn a_slow_session_gains_no_generation_from_a_crash() {
    let mut server = Process::start(&[]);
    create(&server.sessions(), "a", torus(8), Some(1e-300)).await;
    for _ in 0..2 {
        assert_eq!(state(&server.sessions(), "a").await.generation(), 0);
        // An edit stores a new horizon.
        edit(&server.sessions(), setting("a", &[(1, 1)])).await.unwrap();
        server.restart(Signal::KILL);
    }
    assert_eq!(state(&server.sessions(), "a").await.generation(), 0);
}
