//! The `@TABLE` section: transitions with variables and symmetries, of which the first that matches
//! applies.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::forest::{Forest, UNDECIDED};
use super::{Body, read_settings, state_count};
use crate::engine::relatives::Table;
use crate::error::{Result, quote};
use crate::pattern::text::Line;
use crate::work::{Account, Host, Reservation};

/// The place of the cell itself in a block of nine, which are numbered row by row.
const MIDDLE: usize = 4;

/// Each with the places of its neighbours, in the order in which a transition lists them.
const NEIGHBOURHOODS: [(&str, &[usize]); 4] = [
    ("vonNeumann", &[1, 5, 7, 3]),
    ("Moore", &[1, 2, 5, 8, 7, 6, 3, 0]),
    ("hexagonal", &[1, 5, 8, 7, 3, 0]),
    ("oneDimensional", &[3, 5]),
];

#[derive(Clone, Copy)]
enum Symmetry {
    /// This many turns of the ring of neighbours, and perhaps their mirror images.
    Ring { turns: usize, mirrors: bool },
    /// The neighbours in any order.
    Permute,
}

impl Symmetry {
    fn read(name: Line, neighbours: usize) -> Result<Self> {
        let (turns, mirrors) = match (name.text, neighbours) {
            ("permute", _) | ("reflect", 2) => return Ok(Self::Permute),
            ("none", _) => (1, false),
            ("reflect_horizontal", 4 | 8) => (1, true),
            ("rotate2", 6) => (2, false),
            ("rotate3", 6) => (3, false),
            ("rotate4", 4 | 8) => (4, false),
            ("rotate4reflect", 4 | 8) => (4, true),
            ("rotate6", 6) | ("rotate8", 8) => (neighbours, false),
            ("rotate6reflect", 6) | ("rotate8reflect", 8) => (neighbours, true),
            _ => {
                return Err(name.error(
                    0,
                    format!("{} is no symmetry of this neighbourhood", quote(name.text)),
                ));
            }
        };
        Ok(Self::Ring { turns, mirrors })
    }
}

struct Compiler<'a, 'b> {
    forest: Forest<'a>,
    places: &'static [usize],
    symmetry: Symmetry,
    account: Account,
    variables: BTreeMap<&'b str, Vec<u8>>,
}

pub fn read<'a, 'b>(
    heading: Line<'b>,
    body: Body<'_, 'b>,
    account: &Account,
    host: &'a dyn Host,
) -> Result<Forest<'a>> {
    let [states, neighbourhood, symmetry] =
        read_settings(["n_states", "neighborhood", "symmetries"], heading, body)?;
    let states = state_count(states)?;
    let Some(&(_, places)) =
        NEIGHBOURHOODS.iter().find(|(name, _)| name.eq_ignore_ascii_case(neighbourhood.text))
    else {
        return Err(neighbourhood.unsupported(
            0,
            "the neighborhood must be vonNeumann, Moore, hexagonal or oneDimensional",
        ));
    };
    let mut forest = Forest::new(states, places.len() > 4, account, host);
    forest.root = UNDECIDED;
    for level in 1..=forest.levels as u32 {
        forest.root = forest.add(&[vec![level], vec![forest.root; states]].concat())?;
    }
    let symmetry = Symmetry::read(symmetry, places.len())?;
    let mut compiler =
        Compiler { forest, places, symmetry, account: account.clone(), variables: BTreeMap::new() };
    let mut memory = account.empty_reservation();
    for line in body {
        match line.directive("var") {
            Some(definition) => compiler.define(definition)?,
            None => compiler.add_line(line)?,
        }
        memory.grow_to((compiler.variables.len() * (states + 96)) as u64)?;
    }
    Ok(compiler.forest)
}

fn words(line: Line<'_>) -> impl Iterator<Item = Line<'_>> {
    line.split(|c| c.is_whitespace() || "={,}".contains(c)).filter(|word| !word.text.is_empty())
}

impl<'b> Compiler<'_, 'b> {
    /// What a variable or a number stands for.
    fn states(&self, word: Line) -> Result<Vec<u8>> {
        let number = || {
            word.text
                .parse()
                .ok()
                .filter(|&state| usize::from(state) < self.forest.states)
                .map(|state| vec![state])
        };
        let unknown = || {
            word.error(
                0,
                format!("{} is neither a state of the rule nor a variable", quote(word.text)),
            )
        };
        self.variables.get(word.text).cloned().or_else(number).ok_or_else(unknown)
    }

    fn define(&mut self, definition: Line<'b>) -> Result<()> {
        let (mut words, mut states, mut is_listed) = (words(definition), Vec::new(), [false; 256]);
        let name = words.next();
        for word in words {
            self.forest.spend(self.forest.states)?;
            states.extend(
                self.states(word)?
                    .into_iter()
                    .filter(|&state| !std::mem::replace(&mut is_listed[usize::from(state)], true)),
            );
        }
        let name = name.filter(|_| !states.is_empty()).ok_or_else(|| {
            definition.error(0, "expected a name and its states, as in var a={0,1}")
        })?;
        self.variables.insert(name.text, states);
        Ok(())
    }

    /// A line is the cell, its neighbours and its next state. A variable that comes more than once
    /// is *bound*: it has the same state each time.
    fn add_line(&mut self, line: Line) -> Result<()> {
        let count = self.places.len() + 2;
        let terms: Vec<Line> =
            match line.text.len() == count && line.text.bytes().all(|byte| byte.is_ascii_digit()) {
                true => (0..count).map(|i| line.part(&line.text[i..=i])).collect(),
                false => words(line).take(count + 1).collect(),
            };
        if terms.len() != count {
            return Err(line.error(
                0,
                format!(
                    "expected a variable, or a transition of {count} states, found {}",
                    quote(line.text)
                ),
            ));
        }
        let choices = terms.iter().map(|&term| self.states(term)).collect::<Result<Vec<_>>>()?;
        let repeats =
            |term: &Line| terms.iter().filter(|other| other.text == term.text).count() > 1;
        // Golly counts through them in the order of their names, the first fastest.
        let bound = BTreeMap::from_iter(
            terms
                .iter()
                .zip(&choices)
                .filter(|(term, _)| repeats(term))
                .map(|(term, states)| (term.text, states)),
        );
        if choices[count - 1].len() > 1 && !repeats(&terms[count - 1]) {
            return Err(terms[count - 1]
                .error(0, "the next state is a variable that no input gives a value"));
        }
        for mut number in 0..bound.values().map(|states| states.len() as u64).product() {
            let mut sets = Vec::from_iter(choices.iter().map(Vec::as_slice));
            for (&name, states) in &bound {
                let state = &states[(number % states.len() as u64) as usize..][..1];
                number /= states.len() as u64;
                sets.iter_mut()
                    .zip(&terms)
                    .filter(|(_, term)| term.text == name)
                    .for_each(|(set, _)| *set = state);
            }
            self.add_images(sets[0], &sets[1..count - 1], sets[count - 1][0])
                .map_err(|error| line.locate(0, error))?;
        }
        Ok(())
    }

    fn add_images(&mut self, middle: &[u8], ring: &[&[u8]], next: u8) -> Result<()> {
        let (turns, mirrors) = if let Symmetry::Ring { turns, mirrors } = self.symmetry {
            (turns, mirrors)
        } else {
            (1, false)
        };
        for image in 0..turns << usize::from(mirrors) {
            let mut ring = ring.to_vec();
            if image >= turns {
                ring[1..].reverse();
            }
            ring.rotate_left(image % turns * self.places.len() / turns);
            let (places, permutes, all) = (
                self.places,
                matches!(self.symmetry, Symmetry::Permute),
                ((1_u16 << ring.len()) - 1) as u8,
            );
            let mut transition = Transition {
                middle,
                ring: &ring,
                places,
                permutes,
                next,
                done: HashMap::default(),
                memory: self.account.empty_reservation(),
            };
            let root = self.forest.root;
            self.forest.root = transition.decide(&mut self.forest, root, all)?;
            self.forest.collect_if_due()?;
        }
        Ok(())
    }
}

/// The blocks whose cells are in these sets of states, and what becomes of them.
struct Transition<'a> {
    middle: &'a [u8],
    ring: &'a [&'a [u8]],
    places: &'a [usize],
    permutes: bool,
    next: u8,
    done: HashMap<(u32, u8), u32>,
    memory: Reservation,
}

impl Transition<'_> {
    /// The node, with the matching blocks decided if they were not yet. `unused` has a bit for each
    /// set of the ring that no level above has matched.
    fn decide(&mut self, forest: &mut Forest, number: u32, unused: u8) -> Result<u32> {
        forest.spend(2)?;
        if let Some(&done) = self.done.get(&(number, unused)) {
            return Ok(done);
        }
        let mut node = forest.node(number).to_vec();
        let (place, entries) = (Table::ORDER[9 - node[0] as usize], &mut node[1..]);
        match self.places.iter().position(|&own| own == place) {
            _ if place == MIDDLE => {
                for &state in self.middle {
                    if entries[usize::from(state)] == UNDECIDED {
                        entries[usize::from(state)] = self.next.into();
                    }
                }
            }
            None => {
                for entry in entries {
                    *entry = self.decide(forest, *entry, unused)?;
                }
            }
            Some(own) => {
                let (ring, permutes) = (self.ring, self.permutes);
                let is_unused = |i: usize| unused >> i & 1 == 1;
                let is_first_of_its_kind =
                    |i: usize| !(0..i).any(|j| is_unused(j) && ring[j] == ring[i]);
                for i in (0..ring.len()).filter(|&i| {
                    if permutes { is_unused(i) && is_first_of_its_kind(i) } else { i == own }
                }) {
                    for &state in ring[i] {
                        entries[usize::from(state)] =
                            self.decide(forest, entries[usize::from(state)], unused & !(1 << i))?;
                    }
                }
            }
        }
        let decided = forest.add(&node)?;
        self.memory.grow_to(48 * self.done.len() as u64)?;
        self.done.extend([((number, unused), decided), ((decided, unused), decided)]);
        Ok(decided)
    }
}
