//! The patterns that can be asked for by name, and the names of common objects.

/// Each has an RLE header, so that it is centred on a finite board.
const NAMED_PATTERNS: [(&str, &str); 11] = [
    ("glider", "x=3,y=3\nbo$2bo$3o!"),
    ("lwss", "x=5,y=4\nbo2bo$o$o3bo$4o!"),
    ("blinker", "x=3,y=1\n3o!"),
    (
        "pulsar",
        "x=13,y=13\n2b3o3b3o2$o4bobo4bo$o4bobo4bo$o4bobo4bo$2b3o3b3o2$\
         2b3o3b3o$o4bobo4bo$o4bobo4bo$o4bobo4bo2$2b3o3b3o!",
    ),
    ("r-pentomino", "x=3,y=3\nb2o$2o$bo!"),
    ("acorn", "x=7,y=3\nbo$3bo$2o2b3o!"),
    ("diehard", "x=8,y=3\n6bo$2o$bo3b3o!"),
    ("brians-brain", "x=5,y=5,rule=/2/3\nB.B.B2$.A.A$.A.A$2.A!"),
    ("star-wars", "x=5,y=5,rule=345/2/4\n2A.2A$.A.A$2.A2$.B.B!"),
    // Two clocks, of periods 6 and 10, feed a gate that passes a pulse from just one of them.
    (
        "wireworld",
        "x=28,y=11,rule=WireWorld\n3.BA$2.C2.8C$3.2C8.C$12.4C$12.C2.13C$12.4C$.4C8.C$C4.8C$.CCAB!",
    ),
    (
        "gosper-gun",
        "x=36,y=9\n24bo$22bobo$12b2o6b2o12b2o$11bo3bo4b2o12b2o$2o8bo5bo3b2o$\
         2o8bo3bob2o4bobo$10bo5bo7bo$11bo3bo$12b2o!",
    ),
];

/// The RLE of the pattern with this name, in any letter case.
pub fn named_pattern(name: &str) -> Option<&'static str> {
    NAMED_PATTERNS.iter().find(|(known, _)| name.eq_ignore_ascii_case(known)).map(|&(_, rle)| rle)
}

/// By apgcode. The names are those of Life.
const OBJECT_NAMES: [(&str, &str); 49] = [
    ("xs4_33", "block"),
    ("xp2_7", "blinker"),
    ("xs6_696", "beehive"),
    ("xq4_153", "glider"),
    ("xs7_2596", "loaf"),
    ("xs5_253", "boat"),
    ("xs6_356", "ship"),
    ("xs4_252", "tub"),
    ("xs8_6996", "pond"),
    ("xs7_25ac", "long boat"),
    ("xp2_7e", "toad"),
    ("xs12_g8o653z11", "ship-tie"),
    ("xp2_318c", "beacon"),
    ("xs6_25a4", "barge"),
    ("xs14_g88m952z121", "half-bakery"),
    ("xs8_69ic", "mango"),
    ("xs7_178c", "eater 1"),
    ("xq4_6frc", "lightweight spaceship"),
    ("xs8_25ak8", "long barge"),
    ("xs6_39c", "aircraft carrier"),
    ("xp3_co9nas0san9oczgoldlo0oldlogz1047210127401", "pulsar"),
    ("xs14_69bqic", "paperclip"),
    ("xs9_31ego", "integral sign"),
    ("xq4_27dee6", "middleweight spaceship"),
    ("xs8_35ac", "long ship"),
    ("xs8_3pm", "shillelagh"),
    ("xs6_bd", "snake"),
    ("xs14_g88b96z123", "big S"),
    ("xs10_g8o652z01", "boat-tie"),
    ("xs16_g88m996z1221", "bi-pond"),
    ("xs9_4aar", "hat"),
    ("xs9_178ko", "trans-boat with tail"),
    ("xs10_35ako", "very long ship"),
    ("xs9_25ako", "very long boat"),
    ("xq4_27deee6", "heavyweight spaceship"),
    ("xs8_178k8", "tub with tail"),
    ("xs11_g8o652z11", "boat tie ship"),
    ("xs8_312ko", "canoe"),
    ("xs10_32qr", "block on table"),
    ("xs18_rhe0ehr", "dead spark coil"),
    ("xs15_354cgc453", "moose antlers"),
    ("xs12_raar", "table on table"),
    ("xs7_3lo", "long snake"),
    ("xs9_178kc", "cis-boat with tail"),
    ("xs10_69ar", "loop"),
    ("xp2_2a54", "clock"),
    ("xp15_4r4z4r4", "pentadecathlon"),
    ("yl144_1_16_afb5f3db909e60548f086e22ee3353ac", "block-laying switch engine"),
    ("yl384_1_59_7aeb1999980c43b4945fb7fcdb023326", "glider-producing switch engine"),
];

/// An object that has the cells of one of Life's has its name, whatever the rule.
pub fn object_name(apgcode: &str) -> Option<&'static str> {
    OBJECT_NAMES.iter().find(|&&(code, _)| code == apgcode).map(|&(_, name)| name)
}
