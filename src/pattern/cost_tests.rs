//! Reading any shape of text takes linear work, and stops when it is told to.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::tests::load_with;
use super::{BoardSpec, Source};
use crate::error::Reason;
use crate::work::testing::FailingHost;

/// What comes first, what is repeated, and what comes last.
const SHAPES: [[&str; 3]; 20] = [
    ["", "some words here\n", "[[0,1],[1,0]]"],
    ["", "True,False,", "NA\nTrue,False"],
    ["", "\n", ""],
    ["", "\n", "O"],
    ["", " ", "O"],
    ["", "#C remark\n", "x = 1, y = 1\no!"],
    ["x = 1, y = 1\n", "bo", "!"],
    ["x = 1, y = 1\n", "o$\n", "!"],
    ["", ".O", ""],
    ["", ".O\n", "?"],
    ["", "0,1\n", ""],
    ["9 9\n", "1 2\n", "x"],
    ["x,y,label\n", "1,2,a\n", ""],
    ["[", "[0,1],", "[1]]"],
    ["[", "{x: 1, y: 2},", "]"],
    ["{\"a\": {\"b\": {\"rows\": [", "\".O\",", "\".O\"]}}}"],
    ["{\"points\": {\"x\": [", "1,", "1]}}"],
    ["#Life 1.06\n", "1 2\n", ""],
    ["[M2]\n", "*$\n", ""],
    ["xp2_", "1", ""],
];

#[test]
fn every_shape_takes_linear_work_and_can_be_stopped_anywhere() {
    for [first, middle, last] in SHAPES {
        // Gives the outcome's reason, and how many checks were made.
        let read = |repeats: usize, checks_to_pass: u64| {
            let source = Source::Text([first, &middle.repeat(repeats), last].concat());
            let host = FailingHost(AtomicU64::new(checks_to_pass));
            let outcome = load_with(BoardSpec { source, ..BoardSpec::default() }, &host);
            (
                outcome.err().map(|error| error.reason()),
                checks_to_pass.wrapping_sub(host.0.load(Relaxed)),
            )
        };
        let (small, large) = (read(10_000, u64::MAX).1, read(40_000, u64::MAX).1);
        assert!(large > small && large < 5 * small, "{middle:?}: {small} and {large} checks");
        for passed in (0..40).map(|part| small * part / 40) {
            let (reason, checks) = read(10_000, passed);
            assert!(
                reason == Some(Reason::Cancelled) && checks < passed + 20,
                "{middle:?}: {reason:?}, {passed}, {checks}"
            );
        }
    }
}
