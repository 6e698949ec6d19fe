//! The patterns that can be asked for by name.

/// The headers centre them on a finite board.
const NAMED_PATTERNS: [(&str, &str); 8] = [
    ("glider", "x=3,y=3\nbo$2bo$3o!"),
    ("lwss", "x=5,y=4\nbo2bo$o$o3bo$4o!"),
    ("blinker", "x=3,y=1\n3o!"),
    (
        "pulsar",
        "x=13,y=13\n2b3o3b3o2$o4bobo4bo$o4bobo4bo$o4bobo4bo$2b3o3b3o2$2b3o3b3o$o4bobo4bo$o4bobo4bo$o4bobo4bo2$2b3o3b3o!",
    ),
    ("r-pentomino", "x=3,y=3\nb2o$2o$bo!"),
    ("acorn", "x=7,y=3\nbo$3bo$2o2b3o!"),
    ("diehard", "x=8,y=3\n6bo$2o$bo3b3o!"),
    (
        "gosper-gun",
        "x=36,y=9\n24bo$22bobo$12b2o6b2o12b2o$11bo3bo4b2o12b2o$2o8bo5bo3b2o$2o8bo3bob2o4bobo$10bo5bo7bo$11bo3bo$12b2o!",
    ),
];

/// Its RLE.
pub fn named_pattern(name: &str) -> Option<&'static str> {
    NAMED_PATTERNS.iter().find(|(known, _)| name.eq_ignore_ascii_case(known)).map(|&(_, rle)| rle)
}
