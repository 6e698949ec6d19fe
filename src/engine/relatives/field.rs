//! The cells of a board under one of Life's relatives, on a sheet or in a tree.

use std::sync::Arc;

use super::sheet::{Sheet, has_joined_edges};
use super::sweep::Sweep;
use super::{Relative, StateSink};
use crate::engine::cells::{Cells, WordSource};
use crate::engine::hashlife::{Law, STATE_PLANE, Tree};
use crate::engine::race::Race;
use crate::engine::scan::Scanner;
use crate::engine::{Board, Drawing, Join, Rect, Setup, Shape, Word, mix};
use crate::error::{Reason, Result};
use crate::work::{Account, Halt, Host, MeteredVec, PeriodicCheck, Reservation, Uninterrupted};

/// On the plane, a sheet over this area must have a live cell in each so many, or a tree is better.
const SMALL_AREA: u64 = if cfg!(test) { 1 << 14 } else { 1 << 22 };
const AREA_PER_LIVE_CELL: u64 = 64;

/// For the [`Race`]: this many cells count as a tile, which takes about this many nanoseconds.
const TILE_CELLS: u64 = 256;
const TILE_COST: f64 = 200.0;

pub struct Field {
    form: Form,
    population: u64,
    rule: Arc<Relative>,
    setup: Setup,
    race: Race,
    /// The tree that last held the cells, for the futures that it remembers.
    old_tree: Option<Box<Tree>>,
    rule_memory: Reservation,
}

enum Form {
    Sheet(Sheet),
    Tree(Box<Tree>),
}

impl Field {
    pub fn new(rule: &Arc<Relative>, setup: &Setup) -> Result<Self> {
        let Setup { shape, ref account, .. } = *setup;
        let is_plain =
            [shape.x, shape.y].iter().all(|axis| matches!(axis.join, Join::Dead | Join::PLAIN));
        if rule.fills_empty_space() && shape.size().is_none() {
            return Err(Reason::Unsupported
                .because("this rule brings empty space to life, so it needs a finite board"));
        } else if rule.range() > 1 && !is_plain {
            return Err(Reason::Unsupported
                .because("a rule with a range over 1 takes no twisted or shifted grid"));
        }
        let rule_memory = account
            .reserve(setup.rule.table().map_or(0, |table| 4 * table.entries.len() as u64))?;
        let sheet = Sheet::new(area_around(Rect::cell(0, 0), rule, shape)?, rule, account)?;
        let (form, race) = (Form::Sheet(sheet), Race::starting_on_tiles(TILE_COST));
        Ok(Self {
            form,
            population: 0,
            rule: rule.clone(),
            setup: setup.clone(),
            race,
            old_tree: None,
            rule_memory,
        })
    }

    /// Takes the cells of a tree of states.
    pub fn adopt(&mut self, mut tree: Tree, host: &dyn Host) -> Result<()> {
        Board::check_on_board(self.setup.shape, tree.bounds_of_states()?)?;
        self.race = Race::starting_on_tree(TILE_COST, tree.measure(host)?.tiles);
        self.form = Form::Tree(tree.into());
        if !self.may_be_tree() {
            self.hold_as_sheet(None, host)?;
        }
        self.count(host)
    }

    /// HashLife knows no edges, and only a range of 1.
    fn may_be_tree(&self) -> bool {
        self.setup.shape == Shape::PLANE && self.rule.range() == 1
    }

    fn count(&mut self, host: &dyn Host) -> Result<()> {
        self.population = match &mut self.form {
            Form::Sheet(sheet) => sheet.population,
            Form::Tree(tree) => tree.measure(host)?.population,
        };
        Ok(())
    }

    /// Moves the cells to a new sheet, with room around them and around `more`.
    fn hold_as_sheet(&mut self, more: Option<Rect>, host: &dyn Host) -> Result<(), Halt> {
        let bounds = self.bounds(host)?;
        let needed = Rect::around(bounds.into_iter().chain(more)).unwrap_or(Rect::cell(0, 0));
        let mut sheet = Sheet::new(
            area_around(needed, &self.rule, self.setup.shape)?,
            &self.rule,
            &self.setup.account,
        )?;
        sheet.changed.fill(0..0);
        if let Some(bounds) = bounds {
            self.scan_states(bounds, 0, host, &mut |cell, states| {
                sheet.write(cell, states);
                Ok(())
            })?;
            // What changed last is forgotten, so all that is near life must be marked again.
            let columns =
                (bounds.left - sheet.area.left) as u32..(bounds.right - sheet.area.left + 1) as u32;
            sheet.changed[(bounds.top - sheet.area.top) as usize..][..bounds.height() as usize]
                .fill(columns);
        }
        if let Form::Tree(tree) = std::mem::replace(&mut self.form, Form::Sheet(sheet)) {
            self.old_tree = Some(tree).filter(|_| self.may_be_tree());
        }
        Ok(())
    }

    fn hold_as_tree(&mut self, host: &dyn Host) -> Result<()> {
        if let Form::Sheet(sheet) = &self.form {
            // The account may be full, so a new tree is built beside it and then moved in.
            let beside = || Tree::of_states(&self.setup.account.sibling()).into();
            let mut tree = self.old_tree.take().unwrap_or_else(beside);
            tree.replace_states(host, |sink| sheet.scan(Rect::PLANE, 0, host, sink))?;
            tree.move_to(&self.setup.account);
            self.form = Form::Tree(tree);
        }
        Ok(())
    }

    /// Chooses the form for the cells and `more`, which has up to `count` live ones. A sheet then
    /// has room for both.
    fn choose_form(&mut self, more: Option<Rect>, count: u64, host: &dyn Host) -> Result<(), Halt> {
        let needed = Rect::around(self.bounds(host)?.into_iter().chain(more));
        let area = needed.map_or(0, |needed| needed.width().saturating_mul(needed.height()));
        let most = self
            .population
            .saturating_add(count)
            .saturating_mul(AREA_PER_LIVE_CELL)
            .max(SMALL_AREA);
        if !self.may_be_tree() {
            return self.hold_as_sheet(more, host);
        }
        match (area <= most.min(self.setup.account.limit() / 4))
            .then(|| self.hold_as_sheet(more, host))
        {
            None | Some(Err(Halt::OutOfMemory(_))) => Ok(self.hold_as_tree(host)?),
            Some(outcome) => outcome,
        }
    }

    /// Sets the cells that `source` gives, zeros included. They lie in `area`, and `count` is at
    /// least how many live.
    pub fn write(
        &mut self,
        area: Rect,
        count: u64,
        host: &dyn Host,
        source: impl FnOnce(StateSink) -> Result<()>,
    ) -> Result<()> {
        if !matches!(&self.form, Form::Sheet(sheet) if sheet.area.contains(area)) {
            self.choose_form(Some(area), count, host)?;
        }
        match &mut self.form {
            Form::Sheet(sheet) => source(&mut |cell, states| {
                sheet.write(cell, states);
                Ok(host.check()?)
            })?,
            Form::Tree(tree) if self.population == 0 => tree.replace_states(host, source)?,
            Form::Tree(tree) => source(&mut |cell, states| tree.paint_states(cell, states, host))?,
        }
        self.count(host)
    }

    /// Gives each word's cells its state. Where words overlap, the highest state wins.
    fn write_words(&mut self, mut words: MeteredVec<(Word, u8)>, host: &dyn Host) -> Result<()> {
        let Some(area) = Rect::around(words.iter().map(|(word, _)| word.bounds())) else {
            return Ok(());
        };
        let count = words.iter().map(|(word, _)| u64::from(word.bits.count_ones())).sum();
        words.sort_unstable_by_key(|&(word, state)| (word.y, word.x, state));
        self.write(area, count, host, |sink| {
            for layers in words.chunk_by(|a, b| (a.0.y, a.0.x) == (b.0.y, b.0.x)) {
                let (Word { x, y, .. }, mut states, mut painted) = (layers[0].0, [0; 64], 0);
                for &(word, state) in layers {
                    word.columns().for_each(|column| states[(column - x) as usize] = state);
                    painted |= word.bits;
                }
                for run in (Word { x: 0, y, bits: painted }).runs() {
                    sink((x + run.start, y), &states[run.start as usize..run.end as usize])?;
                }
            }
            Ok(())
        })
    }

    /// One mark and one commit. Returns how many cells were marked, or None if there is no sheet.
    fn sweep(&mut self, host: &dyn Host) -> Result<Option<u64>, Halt> {
        let (shape, range) = (self.setup.shape, self.rule.range());
        let reach = |sheet: &Sheet| {
            sheet
                .changes()
                .and_then(|changes| changes.widened(range as i64).intersection(shape.rect()))
        };
        if matches!(&self.form, Form::Sheet(sheet) if reach(sheet).is_some_and(|reach| !sheet.area.contains(reach)))
        {
            self.choose_form(None, 0, host)?;
        }
        let Form::Sheet(sheet) = &mut self.form else { return Ok(None) };
        let Some(mut active) = reach(sheet) else { return Ok(Some(0)) };
        let is_joined = has_joined_edges(shape);
        if is_joined {
            sheet.fill_border(shape);
            active = sheet.area;
        }
        let sweep = Sweep {
            sheet,
            rule: &self.rule,
            active,
            follows_changes: range == 1 && !is_joined,
            host,
        };
        Ok(Some(self.setup.kernel.run_without_rule(sweep)?))
    }
}

/// A sheet's area: the whole of each axis that ends, and along the others `cells` with room to grow.
fn area_around(cells: Rect, rule: &Relative, shape: Shape) -> Result<Rect> {
    let room = 16 + 2 * rule.range() as u64 + cells.width().max(cells.height()).min(1 << 32) / 16;
    Tree::check_states_fit(cells)?;
    let (grid, roomy) = (
        shape.rect(),
        cells
            .widened(room as i64)
            .intersection(STATE_PLANE.widened(rule.range() as i64 + 1))
            .unwrap_or(cells),
    );
    let (across, down) = (
        if shape.x.length.is_some() { grid } else { roomy },
        if shape.y.length.is_some() { grid } else { roomy },
    );
    Ok(Rect { top: down.top, bottom: down.bottom, ..across })
}

impl Cells for Field {
    fn copy_to(&self, account: &Account, _: &dyn Host) -> Result<Box<dyn Cells>> {
        let form = match &self.form {
            Form::Sheet(sheet) => Form::Sheet(sheet.copy_to(account)?),
            Form::Tree(tree) => Form::Tree(tree.copy_to(account)?.into()),
        };
        let (rule, setup) =
            (self.rule.clone(), Setup { account: account.clone(), ..self.setup.clone() });
        let rule_memory = account.reserve(self.rule_memory.bytes())?;
        Ok(Box::new(Self { form, rule, setup, old_tree: None, rule_memory, ..*self }))
    }

    fn population(&self) -> u64 {
        self.population
    }

    /// A cell here may cost several times as much as a word of bits.
    fn words(&self) -> u64 {
        match &self.form {
            Form::Sheet(sheet) => sheet.cells.len() as u64 * (3 + self.rule.range() as u64),
            Form::Tree(_) => u64::MAX,
        }
    }

    fn bounds(&self, host: &dyn Host) -> Result<Option<Rect>> {
        match &self.form {
            Form::Sheet(sheet) => sheet.bounds(host),
            Form::Tree(tree) => tree.bounds_of_states(),
        }
    }

    fn scan(&self, area: Rect, scanner: &mut Scanner) -> Result<()> {
        let zoom = scanner.zoom;
        self.scan_states(area, zoom, &Uninterrupted, &mut |(first, y), states| {
            scanner.checks.tick()?;
            let mut living = (first..).zip(states).filter(|&(_, &state)| state != 0);
            living.try_for_each(|(x, _)| scanner.push(x << zoom, y, Word::LEFTMOST))
        })
    }

    fn scan_states(&self, area: Rect, zoom: u32, host: &dyn Host, sink: StateSink) -> Result<()> {
        match &self.form {
            Form::Sheet(sheet) => sheet.scan(area, zoom, host, sink),
            Form::Tree(tree) => tree.scan_states(area, zoom, host, sink),
        }
    }

    fn fill(&mut self, source: WordSource, alive: bool, host: &dyn Host) -> Result<()> {
        self.colour(source, alive.into(), host)
    }

    fn colour(&mut self, source: WordSource, state: u8, host: &dyn Host) -> Result<()> {
        let mut words = MeteredVec::new(&self.setup.account.sibling());
        source(&mut |word| Ok(word.aligned().try_for_each(|word| words.push((word, state)))?))?;
        self.write_words(words, host)
    }

    fn paint(&mut self, drawing: &Drawing, alive: bool, host: &dyn Host) -> Result<()> {
        let (mut words, mut checks) =
            (MeteredVec::new(&self.setup.account.sibling()), PeriodicCheck::new(host));
        words.make_room(drawing.word_count() as usize)?;
        for (state, layer) in drawing.layers() {
            for word in layer.words() {
                checks.tick()?;
                words.push((word, if alive { state } else { 0 }))?;
            }
        }
        self.write_words(words, host)
    }

    /// One generation by mark and commit, unless the cells are too far apart for a sheet.
    fn step(&mut self, generation: u64, host: &dyn Host) -> Result<(), Halt> {
        if let Form::Tree(_) = self.form {
            self.choose_form(None, 0, host)?;
        }
        self.old_tree = None;
        if self.sweep(host)?.is_none()
            && let Form::Tree(tree) = &mut self.form
        {
            tree.collect_if_stale(host)?;
            tree.jump(generation, 0, u64::MAX, Law::States(&self.rule), host)?;
        }
        Ok(self.count(host)?)
    }

    fn jump(&mut self, now: u64, done: u64, left: u64, host: &dyn Host) -> Result<Option<u64>> {
        if !self.may_be_tree() {
            return Ok(None);
        }
        let alignment = done.trailing_zeros();
        let gained = match &mut self.form {
            Form::Sheet(sheet)
                if self.race.switches_to_tree(
                    sheet.cells.len() as u64 / (16 * TILE_CELLS),
                    left,
                    alignment,
                ) =>
            {
                self.hold_as_tree(host).map(|()| 0)?
            }
            Form::Sheet(_) => {
                let marked = self.sweep(host)?;
                self.race.record_steps(1, 1 + marked.unwrap_or(0) / TILE_CELLS);
                marked.is_some().into()
            }
            Form::Tree(tree) => {
                if done == 0 {
                    tree.collect_if_stale(host)?;
                }
                let gained = self.race.run_tree(
                    tree,
                    now,
                    left.min(1 << alignment.min(63)),
                    Law::States(&self.rule),
                    host,
                )?;
                if self.race.is_tree_out_of_credit() {
                    self.count(host)?;
                    self.choose_form(None, 0, host)?;
                    if let Form::Tree(_) = self.form {
                        self.race.extend_credit();
                    }
                }
                gained
            }
        };
        if gained == left || matches!(self.form, Form::Sheet(_)) {
            self.count(host)?;
        }
        Ok(Some(gained))
    }

    fn fingerprint(&mut self, host: &dyn Host) -> Result<u64> {
        let (Shape { x, y }, bounds) =
            (self.setup.shape, self.bounds(host)?.unwrap_or(Rect::cell(0, 0)));
        let (left, top) = (x.length.map_or(bounds.left, |_| 0), y.length.map_or(bounds.top, |_| 0));
        let mut sum = 0_u64;
        self.scan_states(bounds, 0, host, &mut |(first, y), states| {
            let row = mix((y - top) as u64);
            for (x, &state) in (first - left..).zip(states).filter(|&(_, &state)| state != 0) {
                sum = sum.wrapping_add(mix(row.wrapping_add(x as u64)).wrapping_mul(state.into()));
            }
            Ok(())
        })?;
        Ok(sum)
    }

    fn compact(&mut self, max_bytes: u64, host: &dyn Host) -> Result<()> {
        self.old_tree = None;
        if self.may_be_tree() && self.setup.account.reserved_bytes() > max_bytes {
            self.hold_as_tree(host)?;
        }
        if let Form::Tree(tree) = &mut self.form {
            **tree = tree.compact_copy(&self.setup.account.sibling(), host)?;
            tree.move_to(&self.setup.account);
        }
        Ok(())
    }

    fn as_tree(&self) -> Option<&Tree> {
        if let Form::Tree(tree) = &self.form { Some(tree) } else { None }
    }
}
