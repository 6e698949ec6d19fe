//! Fault injection: whichever cancellation check or memory reservation fails, a computation gives
//! the exact board or an error.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use proptest::prelude::*;

use crate::edit::Edit;
use crate::edit::SoupRecord;
use crate::engine::testing::*;
use crate::engine::{Board, Rule, Setup, Shape, Size, fate, mix};
use crate::error::Result;
use crate::saved;
use crate::session::history::{Head, ReplayCursor};
use crate::session::state::{Entry, Event, Position, StatusRecord};
use crate::simulation::{Pause, Simulation};
use crate::work::testing::FailingHost;
use crate::work::{Account, Halt, Host, Turn, Uninterrupted};

/// How many of a computation's checks, and of its reservations, are each made to fail.
const FAULTS: u64 = 12;

/// Runs `compute` on a board from `make`: once undisturbed, and then with one fault at a time.
fn survives_faults<T: PartialEq + std::fmt::Debug>(
    seed: u64,
    make: impl Fn(Account) -> Board,
    compute: impl Fn(Board, &dyn Host) -> Result<T>,
) -> T {
    let run = |checks: u64, reservations: u64| {
        let (server, host) = (Account::server(u64::MAX), FailingHost(checks.into()));
        let board = make(server.part(1 << 30, "--max-board-bytes"));
        server.fail_after(reservations);
        let outcome = compute(board, &host);
        assert_eq!(server.reserved_bytes(), 0, "memory leaked");
        let checks_made = checks.wrapping_sub(host.0.load(Relaxed));
        (outcome, checks_made, reservations.wrapping_sub(server.fail_after(u64::MAX)))
    };
    let (expected, checks, reservations) = run(u64::MAX, u64::MAX);
    let expected = expected.unwrap();
    let spread = |count: u64| {
        let nth = move |n| if count <= FAULTS { n } else { mix(seed ^ n) % count };
        (0..count.min(FAULTS)).map(nth)
    };
    let failing_checks = spread(checks).map(|nth| (nth, u64::MAX));
    for fault in failing_checks.chain(spread(reservations).map(|nth| (u64::MAX, nth))) {
        if let (Ok(answer), ..) = run(fault.0, fault.1) {
            assert!(answer == expected, "a wrong answer after (check, reservation) {fault:?}");
        }
    }
    expected
}

/// A soup on a torus (`holder` 0), or on the plane as tiles (1) or as a HashLife tree (2).
fn start(seed: u64, holder: u8, side: u32) -> impl Fn(Account) -> Board {
    move |account| {
        let torus = Shape::torus(Size { width: side, height: side });
        let shape = if holder == 0 { torus } else { Shape::PLANE };
        let cells = soup(side, side, seed);
        let board = board(Setup { account, ..setup(shape, Rule::life()) }, &cells);
        if holder == 2 { as_tree(&board) } else { board }
    }
}

fn stepped(mut board: Board, generations: u64) -> Board {
    (0..generations).for_each(|_| board.step(&Uninterrupted).unwrap());
    board
}

fn contents(board: &Board) -> Result<(u64, u64, Cells)> {
    Ok((board.generation(), board.population(), board.live_cells(&Uninterrupted)?.to_vec()))
}

fn some_edit(seed: u64) -> Edit {
    let words = |seed| {
        crate::edit::save_words(&[drawing(&soup(90, 90, seed))], &account(1 << 30), &Uninterrupted)
            .unwrap()
    };
    let soup = SoupRecord { width: 70, height: 9, seed, density: 0.3 };
    Edit {
        soup: Some(soup),
        clear_all: seed.is_multiple_of(5),
        clear: words(!seed),
        set: words(seed + 1),
        ..Edit::default()
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_step_that_runs_out_of_memory_can_be_tried_again(seed: u64, holder in 0..3_u8) {
        let make = start(seed, holder, 126);
        let answer = survives_faults(seed, &make, |mut board, host| {
            while board.generation() < 40 {
                if let Err(Halt::Spoiled(error)) = board.step(host) {
                    return Err(error);
                }
            }
            contents(&board)
        });
        prop_assert_eq!(answer, contents(&stepped(make(account(1 << 30)), 40)).unwrap());
    }

    #[test]
    fn advancing(seed: u64, holder in 0..3_u8, count in 1..2000_u64) {
        let make = start(seed, holder, 100);
        let answer = survives_faults(seed, &make, |mut board, host| {
            board.advance(count, host)?;
            contents(&board)
        });
        prop_assert_eq!(answer, contents(&stepped(make(account(1 << 30)), count)).unwrap());
    }

    #[test]
    fn editing(seed: u64, holder in 0..3_u8) {
        let edit = some_edit(seed);
        survives_faults(seed, start(seed, holder, 100), |mut board, host| {
            let scratch = board.setup().account.sibling();
            edit.apply(&mut board, &scratch, host)?;
            board.advance(3, host)?;
            contents(&board)
        });
    }

    #[test]
    fn analysing(seed: u64, holder in 0..3_u8) {
        let make = start(seed, holder, 12);
        survives_faults(seed, make, |board, host| fate::analyze(&board, 600, host));
    }

    #[test]
    fn replaying(seed: u64, holder in 0..3_u8, run in 1..300_u64, jump in 1..300_u64) {
        let at = |generation, revision| Position { generation, revision };
        let (make, edit, end) = (start(seed, holder, 100), some_edit(seed), at(2 * run + jump, 1));
        let log = [(at(run, 0), Event::Edit(edit.clone())), (at(run, 1), Event::Jump(jump))];
        let record = StatusRecord { rule: "B3/S23".into(), position: end, ..Default::default() };
        let mut head = Head::new(record.try_into().unwrap());
        for (position, event) in [(at(0, 0), Event::Checkpoint(Vec::new()))].iter().chain(&log) {
            head.append(*position, event.clone());
        }
        let answer = survives_faults(seed, &make, |board, host| {
            let (setup, scratch) = (board.setup().clone(), board.setup().account.sibling());
            let board = saved::restore(&saved::save(&board, &scratch, host)?, setup, 0, host)?;
            let mut script = ReplayCursor::new(head.segments[0], end, scratch.empty_reservation());
            script.follow(&head);
            let page = log.clone().map(|(position, event)| Entry { position, event: Some(event) });
            script.take_page(page.into());
            let mut simulation = Simulation { board, script };
            let turn = Turn::new(host, Duration::from_secs(3600));
            while !matches!(simulation.step_loop(&turn)?, Pause::Done) {}
            contents(&simulation.board)
        });
        let mut expected = stepped(make(account(1 << 30)), run);
        edit.apply(&mut expected, &account(1 << 30), &Uninterrupted).unwrap();
        prop_assert_eq!(answer, contents(&stepped(expected, jump + run)).unwrap());
    }
}
