//! A board, however it is written, is read back the same or refused.

use super::tests::load;
use crate::engine::testing::*;

/// Dead and alive.
const SYMBOLS: [(&str, &str); 12] = [
    (".", "O"),
    (".", "#"),
    ("-", "x"),
    ("_", "*"),
    ("0", "1"),
    ("0", "X"),
    (".", "0"),
    (".", "1"),
    (" ", "O"),
    (" ", "#"),
    ("◻", "◼"),
    ("⬜", "⬛"),
];
const VALUES: [(&str, &str); 10] = [
    ("0", "1"),
    ("0.0", "1.0"),
    ("0.", "1."),
    ("0.00E+00", "1.00E+00"),
    ("False", "True"),
    ("false", "true"),
    ("\"0\"", "\"1\""),
    ("0", "255"),
    ("", "1"),
    ("", "x"),
];
const TITLES: [&str; 6] =
    ["", "", "My board\n", "Generation 1:\n", "# by hand\n", "Soup (as found)\n\n"];

struct Sample {
    width: i64,
    height: i64,
    cells: Cells,
}

impl Sample {
    fn rows(&self, (dead, alive): (&str, &str), between: &str) -> Vec<String> {
        let cell = |x, y| if self.cells.contains(&(x, y)) { alive } else { dead };
        let row = |y| (0..self.width).map(|x| cell(x, y)).collect::<Vec<_>>().join(between);
        (0..self.height).map(row).collect()
    }

    fn points(&self, spell: impl Fn(i64, i64) -> String, between: &str) -> String {
        self.cells.iter().map(|&(x, y)| spell(x, y)).collect::<Vec<_>>().join(between)
    }

    /// `pick` chooses among so many ways.
    fn written(&self, pick: &mut dyn FnMut(usize) -> usize) -> String {
        let (symbols, values) = (SYMBOLS[pick(SYMBOLS.len())], VALUES[pick(VALUES.len())]);
        let (literal_values, delimiter) = (VALUES[pick(8)], [",", ";", "\t", ", "][pick(4)]);
        // Two columns of such numbers are coordinates.
        let [values, literal_values] = [values, literal_values]
            .map(|pair| if self.width < 4 && pair.1 == "255" { VALUES[0] } else { pair });
        let size = ["", "", &format!("{} {}\n", self.height, self.width)][pick(3)].to_owned();
        let labels = |start: i64| {
            (start..start + self.width).map(|x| x.to_string()).collect::<Vec<_>>().join(delimiter)
        };
        let nested = |open: &str, close: &str, between: &str, rows: &str| {
            format!(
                "{open}{open}{}{close}{close}",
                self.rows(literal_values, between).join(&format!("{close}{rows}{open}"))
            )
        };
        match pick(16) {
            0 | 1 => size + &self.rows(symbols, "").join("\n"),
            2 if symbols.0 != " " => size + &self.rows(symbols, [" ", "\t"][pick(2)]).join("\n"),
            2 | 3 => self.rows(values, delimiter).join("\n"),
            4 => self.rows(values, delimiter).join(&format!("{delimiter}\n")) + delimiter,
            5 => size + &self.rows(literal_values, " ").join("\n").replace('"', ""),
            6 if self.width > 2 => format!(
                "{}\n{}",
                labels(pick(2) as i64),
                self.rows(VALUES[0], delimiter).join("\n")
            ),
            6 | 7 => (0..)
                .zip(self.rows(VALUES[0], delimiter))
                .fold(format!("{delimiter}{}", labels(0)), |text, (y, row)| {
                    format!("{text}\n{y}{delimiter}{row}")
                }),
            8 => format!(
                "board = {};",
                [
                    nested("[", "]", ", ", ",\n "),
                    nested("{", "}", ",", ","),
                    nested("(", ")", ", ", ", ")
                ][pick(3)]
            ),
            9 => format!("np.array({}, dtype=uint8)", nested("[", "]", " ", "\n ")),
            10 => format!(
                "{{\"name\": \"soup\", \"size\": [3, 3], \"grid\": {}}}",
                nested("[", "]", ",", ",")
            ),
            11 if self.width > 1 => format!("['{}']", self.rows(symbols, "").join("',\n '")),
            11 | 12 => {
                format!("x{delimiter}y\n{}", self.points(|x, y| format!("{x}{delimiter}{y}"), "\n"))
            }
            13 => format!("[{}]", self.points(|x, y| format!("{{y: {y}, x: {x}}}"), ", ")),
            14 => format!("[{}]", self.points(|x, y| format!("({}, {})", x + 10, y + 10), ", ")),
            _ => self.points(|x, y| format!("{} {}", x - 5, y + 9), "\n"),
        }
    }
}

fn from_corner(cells: &Cells) -> Cells {
    let corner =
        cells.iter().fold((i64::MAX, i64::MAX), |(x, y), cell| (x.min(cell.0), y.min(cell.1)));
    cells.iter().map(|(x, y)| (x - corner.0, y - corner.1)).collect()
}

#[test]
fn no_style_gives_another_board() {
    let mut faults = Vec::new();
    for seed in 0..30_000 {
        let mut state = seed;
        let mut pick = |among: usize| {
            state = crate::engine::mix(state);
            (state % among as u64) as usize
        };
        let (width, height) = (1 + pick(11) as u32, 1 + pick(8) as u32);
        let sample =
            Sample { width: width.into(), height: height.into(), cells: soup(width, height, seed) };
        // With one state only, "00" could be either.
        if sample.cells.len().is_multiple_of((width * height) as usize) {
            continue;
        }
        let text = format!(
            "{}{}{}",
            TITLES[pick(TITLES.len())],
            sample.written(&mut pick),
            ["", "\n", "\n\n"][pick(3)]
        );
        let text = if pick(5) == 0 { format!("Look:\n```text\n{text}\n```\nThanks") } else { text };
        let text = format!(
            "{}{}",
            ["", "\u{feff}"][pick(2)],
            text.replace('\n', ["\n", "\r\n", "\r"][pick(3)])
        );
        match load(&text) {
            Ok(board) if from_corner(&live(&board)) == from_corner(&sample.cells) => {}
            Ok(_) => faults.push(format!("{text:?} was misread")),
            // Only small boards are ambiguous, and blanks for dead beside comments.
            Err(error)
                if width < 6 || height < 5 || error.to_string().contains("could be a comment") => {}
            Err(error) => faults.push(format!("{error}: {text:?}")),
        }
    }
    assert!(
        faults.is_empty(),
        "{} faults:\n{}",
        faults.len(),
        faults[..faults.len().min(40)].join("\n")
    );
}

#[test]
fn a_sheet_may_have_an_empty_row_between_its_title_and_its_header() {
    let board = load("Report,\n,\nx,y\n10,10\n12,9\n").unwrap();
    assert_eq!(live(&board), [(12, 9), (10, 10)]);
}
