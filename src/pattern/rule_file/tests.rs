//! Compiled tables against a plain reading of their transitions.

use proptest::prelude::*;

use super::*;
use crate::engine::mix;
use crate::engine::relatives::{Block, Relative};
use crate::engine::testing::*;
use crate::work::Uninterrupted;

fn compile(text: &str) -> Result<Table> {
    read(text, &account(1 << 30), &Uninterrupted)
}

fn table(states: u32, neighbourhood: &str, symmetry: &str, body: &str) -> String {
    format!(
        "@RULE Test\n@TABLE\nn_states:{states}\nneighborhood:{neighbourhood}\nsymmetries:{symmetry}\n{body}\n"
    )
}

const VARIABLES: [(&str, &[u8]); 4] =
    [("a", &[0, 1]), ("b", &[2, 1]), ("c", &[0, 1, 2]), ("d", &[0, 1, 2])];

/// Every order of a ring of `count` that a symmetry allows.
fn orders(symmetry: &str, count: usize) -> Vec<Vec<usize>> {
    let digits = symmetry.trim_matches(|c: char| !c.is_ascii_digit());
    let mut orders = vec![Vec::from_iter(0..count)];
    let turn = |order: &Vec<usize>| {
        order.iter().map(|i| (i + count / digits.parse().unwrap_or(1)) % count).collect()
    };
    let mirror = |order: &Vec<usize>| order.iter().map(|i| (count - i) % count).collect();
    let swap = |order: &Vec<usize>, a: usize| {
        order
            .iter()
            .map(|&i| {
                if i == a {
                    0
                } else if i == 0 {
                    a
                } else {
                    i
                }
            })
            .collect()
    };
    for index in 0.. {
        let Some(order) = orders.get(index).cloned() else { break };
        let mut images: Vec<Vec<usize>> = vec![turn(&order)];
        images.extend(symmetry.contains("reflect").then(|| mirror(&order)));
        images.extend((1..count).filter(|_| symmetry == "permute").map(|a| swap(&order, a)));
        for image in images {
            if !orders.contains(&image) {
                orders.push(image);
            }
        }
    }
    orders
}

/// What the first transition that matches makes of a cell and its ring.
fn plain_next(lines: &[Vec<&str>], orders: &[Vec<usize>], middle: u8, ring: &[u8]) -> u8 {
    for line in lines {
        for number in 0..81_usize {
            let value = |variable: usize| number / 3_usize.pow(variable as u32) % 3;
            let states = |term: &str| match VARIABLES.iter().position(|(name, _)| *name == term) {
                Some(variable) if line.iter().filter(|other| **other == term).count() > 1 => {
                    VARIABLES[variable].1.get(value(variable)).copied().into_iter().collect()
                }
                Some(variable) => VARIABLES[variable].1.to_vec(),
                None => vec![term.parse().unwrap()],
            };
            let sets = Vec::from_iter(line.iter().map(|term| states(term)));
            let fits = |order: &Vec<usize>| {
                order.iter().zip(&sets[1..]).all(|(&i, set)| set.contains(&ring[i]))
            };
            if sets[0].contains(&middle) && orders.iter().any(fits) {
                return sets[sets.len() - 1][0];
            }
        }
    }
    middle
}

const KINDS: [(&str, &[usize], &[&str]); 4] = [
    (
        "vonNeumann",
        &[1, 5, 7, 3],
        &["none", "rotate4", "rotate4reflect", "reflect_horizontal", "permute"],
    ),
    (
        "Moore",
        &[1, 2, 5, 8, 7, 6, 3, 0],
        &["none", "rotate4", "rotate8", "rotate4reflect", "rotate8reflect", "reflect_horizontal"],
    ),
    (
        "hexagonal",
        &[1, 5, 8, 7, 3, 0],
        &["none", "rotate2", "rotate3", "rotate6", "rotate6reflect", "permute"],
    ),
    ("oneDimensional", &[3, 5], &["none", "permute"]),
];

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn the_first_transition_that_matches_applies(kind in 0..4_usize, seed: u64) {
        let mut random = (0..).map(|index| mix(mix(seed) ^ index) as usize);
        let mut pick = |count: usize| random.next().unwrap() % count;
        let (neighbourhood, places, symmetries) = KINDS[kind];
        let symmetry = symmetries[pick(symmetries.len())];
        let lines = Vec::from_iter((0..6).map(|_| {
            let mut line = Vec::from_iter((0..=places.len()).map(|_| ["0", "1", "2", "a", "b", "c", "d"][pick(7)]));
            line.push(if pick(2) == 0 { line[pick(line.len())] } else { ["0", "1", "2"][pick(3)] });
            line
        }));
        let body = "var a={0,1}\nvar b={2,1}\nvar c={a,2}\nvar d=c\n".to_owned() + &Vec::from_iter(lines.iter().map(|line| line.join(","))).join("\n");
        let compiled = compile(&table(3, neighbourhood, symmetry, &body)).unwrap();
        prop_assert_eq!(&compile(&write(&compiled)).unwrap(), &compiled);

        let (rule, orders) = (Relative::Table(compiled), orders(symmetry, places.len()));
        for _ in 0..40 {
            // Most random blocks match nothing, so these are made to resemble a transition.
            let (mut block, line): (Block, _) = (std::array::from_fn(|_| pick(3) as u8), &lines[pick(6)]);
            let (order, fill) = (&orders[pick(orders.len())], pick(3) as u8);
            order.iter().zip(&line[1..]).for_each(|(&i, term)| block[places[i]] = term.parse().unwrap_or(if pick(8) == 0 { 1 } else { fill }));
            let ring = Vec::from_iter(places.iter().map(|&place| block[place]));
            prop_assert_eq!(rule.next(block), plain_next(&lines, &orders, block[4], &ring));
        }
    }

    #[test]
    fn a_damaged_file_is_refused_or_gives_a_whole_table(is_tree: bool, edits in prop::collection::vec((0..2000_usize, "[0-9 ,a\n@={}]?"), 1..4)) {
        let mut text = if is_tree { write(&compile(WIREWORLD).unwrap()) } else { WIREWORLD.into() };
        for (place, piece) in edits {
            let place = place % text.len();
            text.replace_range(place..=place, &piece);
        }
        if let Ok(table) = compile(&text) {
            prop_assert_eq!(&compile(&write(&table)).unwrap(), &table);
        }
    }
}

#[test]
fn our_wireworld_is_wireworld() {
    let rule = Relative::Table(
        find("Wireworld", None, &account(1 << 30), &Uninterrupted).unwrap().unwrap(),
    );
    for number in 0..1 << 18 {
        let block: Block = std::array::from_fn(|place| (number >> (2 * place) & 3) as u8);
        let heads = block.iter().filter(|&&state| state == 1).count();
        assert_eq!(
            rule.next(block),
            [0, 2, 3, if heads == 1 || heads == 2 { 1 } else { 3 }][usize::from(block[4])]
        );
    }
}

#[test]
fn colours_are_single_or_a_gradient() {
    let text = table(
        4,
        "vonNeumann",
        "none",
        "@COLORS\n0 0 200 200 0 0 blue to red\n0 1 2 3 dark\n9 9 9 9",
    );
    assert_eq!(compile(&text).unwrap().colours, [0x010203, 0x0000c8, 0x640064, 0xc80000]);
}

#[test]
fn faults_and_limits_are_named() {
    let all = Vec::from_iter((0..256).map(|state| state.to_string())).join(",");
    let variables = format!("var a={{{all}}}\nvar b=a\nvar c=a\nvar d=a\n");
    let tree =
        |rest: &str| format!("@RULE T\n@TREE\nnum_states=2\nnum_neighbors=4\nnum_nodes={rest}");
    for (text, reason, words) in [
        ("@TABLE".into(), Reason::ParseError, "starts with @RULE"),
        ("@RULE ../up".into(), Reason::ParseError, "no name"),
        ("@RULE A\n@COLORS".into(), Reason::ParseError, "neither"),
        (table(257, "Moore", "none", ""), Reason::ParseError, "2 to 256"),
        (table(2, "Margolus", "none", ""), Reason::Unsupported, "neighborhood"),
        (table(2, "vonNeumann", "rotate8", ""), Reason::ParseError, "symmetry"),
        (table(2, "vonNeumann", "none", "0,0,0,0,1"), Reason::ParseError, "6 states"),
        (table(2, "vonNeumann", "none", "000002"), Reason::ParseError, "line 6, column 6"),
        (
            table(2, "vonNeumann", "none", "var a={0,1}\n0,0,0,0,0,a"),
            Reason::ParseError,
            "no input",
        ),
        (tree("2\n1 0 1"), Reason::ParseError, "cut short"),
        (tree("1\n1 0 2"), Reason::ParseError, "state 2"),
        (tree("2\n1 0 1\n3 0 0"), Reason::ParseError, "earlier node"),
        (tree("1\n1 0 1"), Reason::ParseError, "root"),
        (table(2, "Moore", "none", &"#".repeat(8 << 20)), Reason::LimitExceeded, "at most"),
        (
            table(256, "Moore", "none", &format!("{variables}0,a,b,c,d,a,b,c,d,1")),
            Reason::LimitExceeded,
            "line 10",
        ),
    ] {
        let error = compile(&text).unwrap_err();
        assert!(error.reason() == reason && error.to_string().contains(words), "{words}: {error}");
    }
}
