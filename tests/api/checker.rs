//! Records what clients of one session saw, and holds it to each promise of the API by
//! replaying it on the reference stepper.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::common::reference::Reference;

/// Generation and revision.
pub type Position = (u64, u64);
pub type Cells = Vec<(i64, i64)>;

pub fn digest(cells: &Cells) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(cells)
}

#[derive(Default)]
pub struct History {
    /// Each acknowledged edit: where its reply put it, and the cells that it set.
    pub edits: Vec<(Position, Cells)>,
    /// Each acknowledged step: where it landed, and its length.
    pub steps: Vec<(Position, u64)>,
    /// The replies to a change and to its deliberate repeat.
    pub repeats: Vec<(Position, Position)>,
    /// The digest of every board that anyone was shown.
    pub boards: Vec<(Position, u64)>,
    /// If the session reseeds: the first board of each revision, as watchers saw it.
    pub revised: BTreeMap<Position, Cells>,
    /// For each call, the latest position that anyone had seen before it began, and its reply.
    pub calls: Vec<(Position, Position)>,
    /// Each watcher's frames, over all its connections.
    pub watchers: Vec<Vec<Position>>,
    pub latest: Position,
}

type Rule = fn(&History, &Reference) -> Result<(), String>;

const RULES: [(&str, Rule); 6] = [
    ("no edit is lost or doubled", History::edits_count_up),
    ("a repeat gets the first reply", History::repeats_agree),
    ("generations never go back", History::never_goes_back),
    ("a position names one board", History::one_board_each),
    ("boards follow from the rule and the changes", History::boards_are_right),
    ("watchers see every frame in order", History::no_gaps),
];

fn first_fault<T: std::fmt::Debug>(mut faults: impl Iterator<Item = T>) -> Result<(), String> {
    faults.next().map_or(Ok(()), |fault| Err(format!("{fault:?}")))
}

impl History {
    /// The promises that were broken, with an instance of each.
    pub fn violations(&self, start: &Reference) -> Vec<String> {
        RULES
            .iter()
            .filter_map(|(name, rule)| Some(format!("{name}: {}", rule(self, start).err()?)))
            .collect()
    }

    /// The revisions that no client asked for.
    pub fn reseeds(&self) -> BTreeMap<Position, &Cells> {
        let edits: HashSet<_> = self.edits.iter().map(|(position, _)| position).collect();
        let unasked = self.revised.iter().filter(|(position, _)| !edits.contains(position));
        unasked.map(|(position, cells)| (*position, cells)).collect()
    }

    /// Clients retry until they are answered, so the revisions are the edits and reseeds, one each.
    fn edits_count_up(&self, _: &Reference) -> Result<(), String> {
        let mut revisions: Vec<u64> =
            self.edits.iter().map(|((_, revision), _)| *revision).collect();
        revisions.extend(self.reseeds().keys().map(|(_, revision)| revision));
        revisions.sort_unstable();
        revisions.push(self.latest.1 + 1);
        first_fault(
            revisions.into_iter().zip(1..).filter(|(revision, expected)| revision != expected),
        )
    }

    fn repeats_agree(&self, _: &Reference) -> Result<(), String> {
        first_fault(self.repeats.iter().filter(|(first, again)| first != again))
    }

    fn never_goes_back(&self, _: &Reference) -> Result<(), String> {
        first_fault(self.calls.iter().filter(|(seen, reply)| reply.0 < seen.0 || reply.1 < seen.1))
    }

    fn one_board_each(&self, _: &Reference) -> Result<(), String> {
        let mut boards = BTreeMap::new();
        let differing = self
            .boards
            .iter()
            .filter(|(position, cells)| *boards.entry(position).or_insert(cells) != cells);
        first_fault(differing.map(|(position, _)| position))
    }

    fn boards_are_right(&self, start: &Reference) -> Result<(), String> {
        let edits: BTreeMap<_, _> =
            self.edits.iter().map(|(position, cells)| (*position, cells)).collect();
        let (mut board, mut now) = (start.clone(), (0, 0));
        let (reseeds, mut since_change, mut has_settled) = (self.reseeds(), HashSet::new(), false);
        let mut shown: Vec<_> = self.boards.iter().collect();
        shown.sort();
        for (position, expected) in shown {
            while now < *position {
                let revised = (now.0, now.1 + 1);
                if !reseeds.is_empty() {
                    let live = board.live();
                    has_settled |= live.is_empty() || !since_change.insert(digest(&live));
                }
                if let Some(cells) = edits.get(&revised) {
                    cells.iter().for_each(|&cell| board.set(cell, true));
                } else if let Some(cells) = reseeds.get(&revised) {
                    if !has_settled {
                        return Err(format!(
                            "{revised:?} is a reseed of a board that had not settled"
                        ));
                    }
                    board.live().into_iter().for_each(|cell| board.set(cell, false));
                    cells.iter().for_each(|&cell| board.set(cell, true));
                } else {
                    board.step();
                    now.0 += 1;
                    continue;
                }
                (now, since_change, has_settled) = (revised, HashSet::new(), false);
            }
            if now != *position || digest(&board.live()) != *expected {
                return Err(format!("{position:?}, replayed as {now:?}"));
            }
        }
        Ok(())
    }

    fn no_gaps(&self, _: &Reference) -> Result<(), String> {
        let changes: HashSet<_> =
            self.edits.iter().map(|(position, _)| position).chain(self.revised.keys()).collect();
        let next = |(generation, revision): Position| {
            let step = self
                .steps
                .iter()
                .find(|&&(landing, length)| landing == (generation + length, revision));
            match changes.contains(&(generation, revision + 1)) {
                true => (generation, revision + 1),
                false => (generation + step.map_or(1, |&(_, length)| length), revision),
            }
        };
        first_fault(
            self.watchers
                .iter()
                .flat_map(|frames| frames.windows(2))
                .filter(|pair| pair[1] != next(pair[0])),
        )
    }
}

#[test]
fn each_rule_catches_its_own_fault() {
    let blinker = [vec![(1, 2), (2, 2), (3, 2)], vec![(2, 1), (2, 2), (2, 3)]];
    let start = Reference::new(5, 5, true, &blinker[0]);
    let faults: [&dyn Fn(&mut History); 6] = [
        &|history| history.latest.1 = 2,
        &|history| history.repeats.push(((1, 1), (1, 2))),
        &|history| history.calls.push(((2, 1), (1, 1))),
        &|history| history.boards.push(((1, 1), 0)),
        &|history| history.boards.push(((2, 0), digest(&blinker[0]))),
        &|history| history.watchers[0].push((3, 1)),
    ];
    for (fault, (name, rule)) in faults.into_iter().zip(RULES) {
        let (edits, boards) = (vec![((1, 1), vec![(2, 2)])], vec![((1, 1), digest(&blinker[1]))]);
        let mut history = History {
            edits,
            boards,
            watchers: vec![vec![(0, 0), (1, 0), (1, 1)]],
            latest: (1, 1),
            ..History::default()
        };
        assert_eq!(history.violations(&start), [""; 0]);
        fault(&mut history);
        assert!(rule(&history, &start).is_err(), "{name}");
    }
}

#[test]
fn a_reseed_counts_only_once_the_board_has_repeated() {
    let start = Reference::new(5, 5, true, &[(1, 2), (2, 2), (3, 2)]);
    for (generation, is_right) in [(1, false), (2, true)] {
        let (latest, soup) = ((generation, 1), vec![(0, 0)]);
        let (boards, revised) = (vec![(latest, digest(&soup))], [(latest, soup)].into());
        let history = History { boards, revised, latest, ..History::default() };
        assert_eq!(history.violations(&start).is_empty(), is_right);
    }
}
