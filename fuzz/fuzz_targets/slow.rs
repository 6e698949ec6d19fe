//! No shape of text takes more than linear time. The input's middle is repeated until the text is
//! long, so quadratic work runs into the fuzzer's `-timeout`.
#![no_main]

use lifestream::Board;

const TEXT_BYTES: usize = 256 << 10;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [start, length, text @ ..] = input else { return };
    let (first, rest) = text.split_at(usize::from(*start) % (text.len() + 1));
    let (middle, last) = rest.split_at(usize::from(*length) % (rest.len() + 1));
    let middle = middle.repeat(TEXT_BYTES / middle.len().max(1));
    drop(Board::parse_with_limit([first, &middle, last].concat(), 16 << 20));
});
