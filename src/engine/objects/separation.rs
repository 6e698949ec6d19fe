//! Splitting cells that repeat together into objects, as Catagolue does.
//!
//! An *island* is the live cells that touch, within a generation or from one to the next. Islands
//! affect each other only at *contacts*: dead cells with neighbours in more than one. Those stay
//! dead, or they would join the islands. So a group of islands evolves alone as it does among the
//! others if, and only if, it causes no birth at any contact by itself.

use foldhash::{HashMap, HashSet};

use super::{Cell, Object};
use crate::engine::arrangements::RING;
use crate::engine::geometry::ones;
use crate::engine::{Arrangements, Rule};
use crate::error::Result;
use crate::work::{Host, PeriodicCheck};

/// Every way to split a group is tried only up to this many islands, and this many ways.
const MOST_ISLANDS: usize = 16;
const MOST_ASSIGNMENTS: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Contact {
    /// The island of each live neighbour, in the order of a ring.
    islands: [Option<usize>; 8],
    births: Arrangements,
}

impl Contact {
    fn islands(&self) -> impl Iterator<Item = usize> {
        self.islands.into_iter().flatten()
    }

    fn has_birth(&self, is_present: impl Fn(usize) -> bool) -> bool {
        let ring = (0..8).map(|bit| u8::from(self.islands[bit].is_some_and(&is_present)) << bit);
        self.births.contains(ring.sum())
    }
}

/// Union-find.
struct Partition(Vec<usize>);

impl Partition {
    fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    fn leader(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, members: impl Iterator<Item = usize>) {
        let mut first = None;
        for member in members {
            let leader = self.leader(member);
            self.0[leader] = *first.get_or_insert(leader);
        }
    }

    fn leaders(&mut self) -> Vec<usize> {
        (0..self.0.len()).map(|member| self.leader(member)).collect()
    }
}

fn ring_around((x, y): Cell) -> [Cell; 8] {
    RING.map(|(dx, dy)| (x + dx, y + dy))
}

/// The island of each live cell of each phase, and how many islands there are.
fn find_islands(
    whole: &Object,
    checks: &mut PeriodicCheck,
) -> Result<(Vec<HashMap<Cell, usize>>, usize)> {
    let mut numbers = 0..;
    let mut phases: Vec<HashMap<Cell, usize>> = whole
        .phases
        .iter()
        .map(|cells| cells.iter().copied().zip(&mut numbers).collect())
        .collect();
    let mut partition = Partition::new(whole.phases.iter().map(Vec::len).sum());
    for (time, cells) in whole.phases.iter().enumerate() {
        let (next, (dx, dy)) =
            phases.get(time + 1).map_or((&phases[0], whole.shift), |next| (next, (0, 0)));
        for &cell in cells {
            checks.tick()?;
            let block = ring_around(cell).into_iter().chain([cell]);
            partition.join(
                block
                    .flat_map(|(x, y)| [phases[time].get(&(x, y)), next.get(&(x - dx, y - dy))])
                    .flatten()
                    .copied(),
            );
        }
    }
    let mut islands = HashMap::default();
    let mut island = |leader: usize| {
        let next = islands.len();
        *islands.entry(leader).or_insert(next)
    };
    let numbers: Vec<usize> = partition.leaders().into_iter().map(&mut island).collect();
    phases.iter_mut().flat_map(HashMap::values_mut).for_each(|number| *number = numbers[*number]);
    Ok((phases, islands.len()))
}

/// `whole` starts at `generation`.
pub fn separate(
    whole: &Object,
    rule: &Rule,
    generation: u64,
    host: &dyn Host,
) -> Result<Vec<Object>> {
    let mut checks = PeriodicCheck::new(host);
    let (islands, count) = find_islands(whole, &mut checks)?;
    let births = [0, 1].map(|later| rule.step_from(generation + later).birth);
    let mut contacts = HashSet::default();
    for (time, phase) in islands.iter().enumerate().filter(|_| count > 1) {
        for cell in phase.keys().copied().flat_map(ring_around) {
            checks.tick()?;
            let contact = Contact {
                islands: ring_around(cell).map(|near| phase.get(&near).copied()),
                births: births[time % 2],
            };
            if contact.islands().min() != contact.islands().max() {
                contacts.insert(contact);
            }
        }
    }

    let groups = group_islands(count, &Vec::from_iter(contacts), host)?;
    let mut objects: Vec<Object> = groups
        .iter()
        .map(|_| Object { phases: vec![Vec::new(); islands.len()], shift: whole.shift })
        .collect();
    let owners: HashMap<usize, usize> = groups
        .iter()
        .enumerate()
        .flat_map(|(owner, group)| group.iter().map(move |&island| (island, owner)))
        .collect();
    for (time, cells) in whole.phases.iter().enumerate() {
        cells
            .iter()
            .for_each(|cell| objects[owners[&islands[time][cell]]].phases[time].push(*cell));
    }
    objects.iter_mut().for_each(|object| object.shorten(rule.background_period() as usize));
    Ok(objects)
}

fn group_islands(count: usize, contacts: &[Contact], host: &dyn Host) -> Result<Vec<Vec<usize>>> {
    let mut touching = Partition::new(count);
    contacts.iter().for_each(|contact| touching.join(contact.islands()));
    let (components, mut sizes) = (touching.leaders(), vec![0; count]);
    components.iter().for_each(|&leader| sizes[leader] += 1);

    // A small component starts as one group, to be split by search. The islands of a large one
    // start apart, and are merged where they need each other.
    let mut partition = Partition::new(count);
    for island in (0..count).filter(|&island| sizes[components[island]] <= MOST_ISLANDS) {
        partition.join([components[island], island].into_iter());
    }
    let leaders = loop {
        host.check()?;
        let leaders = partition.leaders();
        let is_broken = |contact: &&Contact| {
            contact.islands().any(|own| contact.has_birth(|other| leaders[other] == leaders[own]))
        };
        let broken: Vec<&Contact> = contacts.iter().filter(is_broken).collect();
        if broken.is_empty() {
            break leaders;
        }
        broken.into_iter().for_each(|contact| partition.join(contact.islands()));
    };

    let mut groups = vec![(Vec::new(), Vec::new()); count];
    (0..count).for_each(|island| groups[leaders[island]].0.push(island));
    for contact in contacts {
        contact
            .islands()
            .map(|island| leaders[island])
            .collect::<HashSet<_>>()
            .into_iter()
            .for_each(|leader| groups[leader].1.push(*contact));
    }
    let mut smallest = Vec::new();
    for (islands, contacts) in groups.into_iter().filter(|(islands, _)| !islands.is_empty()) {
        if islands.len() > MOST_ISLANDS {
            smallest.push(islands);
            continue;
        }
        let renumber = |contact: Contact| Contact {
            islands: contact.islands.map(|island| islands.binary_search(&island?).ok()),
            ..contact
        };
        let mut search = Search {
            contacts: contacts.into_iter().map(renumber).collect(),
            checks: PeriodicCheck::new(host),
        };
        let parts = search.smallest_parts((1 << islands.len()) - 1)?;
        smallest.extend(parts.into_iter().map(|part| ones(part).map(|bit| islands[bit]).collect()));
    }
    Ok(smallest)
}

/// Tries the ways to split a few islands. A group is a set of bits.
struct Search<'a> {
    contacts: Vec<Contact>,
    checks: PeriodicCheck<'a>,
}

impl Search<'_> {
    fn stands_alone(&self, group: u64) -> bool {
        !self.contacts.iter().any(|contact| contact.has_birth(|island| group >> island & 1 == 1))
    }

    fn smallest_parts(&mut self, group: u64) -> Result<Vec<u64>> {
        let singles: Vec<u64> = ones(group).map(|island| 1 << island).collect();
        if singles.iter().all(|&single| self.stands_alone(single)) {
            return Ok(singles);
        }
        let is_affordable =
            |&count: &u64| count.saturating_pow(group.count_ones()) <= MOST_ASSIGNMENTS;
        for count in (2..singles.len() as u64).take_while(is_affordable) {
            if let Some(parts) = self.split(group, count)? {
                let parts = parts.into_iter().map(|part| self.smallest_parts(part));
                return Ok(parts.collect::<Result<Vec<_>>>()?.concat());
            }
        }
        Ok(vec![group])
    }

    /// The first way to make `count` parts that all stand alone.
    fn split(&mut self, group: u64, count: u64) -> Result<Option<Vec<u64>>> {
        if count == 1 {
            return Ok(self.stands_alone(group).then(|| vec![group]));
        }
        // The lowest island is in the first part, and `rest` runs through the others' subsets.
        let others = group & (group - 1);
        let mut rest = others;
        while rest != 0 {
            self.checks.tick()?;
            if self.stands_alone(group ^ rest)
                && let Some(mut parts) = self.split(rest, count - 1)?
            {
                parts.push(group ^ rest);
                return Ok(Some(parts));
            }
            rest = (rest - 1) & others;
        }
        Ok(None)
    }
}

impl Object {
    /// Cuts its phases down to its least period, which is a multiple of `unit`.
    fn shorten(&mut self, unit: usize) {
        let whole = self.phases.len();
        for period in (unit..whole).step_by(unit).filter(|&period| whole.is_multiple_of(period)) {
            let laps = (whole / period) as i64;
            let (dx, dy) = (self.shift.0 / laps, self.shift.1 / laps);
            if self.cells_at(0).map(|(x, y)| (x + dx, y + dy)).eq(self.cells_at(period as i64)) {
                self.phases.truncate(period);
                self.shift = (dx, dy);
                return;
            }
        }
    }
}
