//! Any bytes are refused or give a board, and that board survives being written and read.
#![no_main]

use lifestream::Board;

const LIMIT_BYTES: u64 = 256 << 10;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(board) = Board::parse_with_limit(file, LIMIT_BYTES) else { return };
    if let (Ok(cells), Ok(rle)) = (board.cells(), board.to_rle()) {
        assert_eq!(cells.len() as u64, board.population());
        let again = Board::parse(&rle).expect("our own RLE is read");
        assert_eq!((again.cells().unwrap(), again.to_rle().unwrap()), (cells, rle));
    }
    drop(board.step());
});
