//! Any rule file is refused, or gives a rule that steps and jumps to the same cells.
#![no_main]

use lifestream::Board;

libfuzzer_sys::fuzz_target!(|rule_file: &str| {
    let load = || Board::parse_with_rule_file("x = 4, y = 3\n2A.A$.3A$A.A!", rule_file);
    let Ok(board) = load() else { return };
    let stepped = (0..4).try_fold(board, |board, _| board.step()).unwrap();
    assert_eq!(stepped.to_rle().unwrap(), load().unwrap().advance(4).unwrap().to_rle().unwrap());
});
