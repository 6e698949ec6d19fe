//! The cells of a board under one of Life's relatives, on a sheet or in a tree.

use std::sync::Arc;

use super::sheet::{Sheet, has_joined_edges};
use super::sweep::Sweep;
use super::{Relative, StateSink};
use crate::engine::cells::{Cells, WordSource};
use crate::engine::hashlife::{Law, STATE_PLANE, Tree};
use crate::engine::race::Race;
use crate::engine::scan::Scanner;
use crate::engine::{Board, Drawing, Rect, Setup, Shape, Word, mix};
use crate::error::{Reason, Result};
use crate::work::{Account, Halt, Host, MeteredVec, PeriodicCheck, Reservation, Uninterrupted};

/// On the plane, cells are held in a tree if a sheet would be larger than this, and also have more
/// than this much area for each live cell.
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
        if rule.fills_empty_space() && shape.size().is_none() {
            return Err(Reason::Unsupported
                .because("this rule brings empty space to life, so it needs a finite board"));
        } else if rule.range() > 1 && !shape.has_plain_edges() {
            return Err(Reason::Unsupported
                .because("a rule with a range over 1 takes no twisted or shifted grid"));
        }
        let rule_memory = account
            .reserve(setup.rule.table().map_or(0, |table| 4 * table.entries.len() as u64))?;
        let sheet = Sheet::new(with_room(Rect::cell(0, 0), 0, shape), rule, account)?;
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
            self.hold_as_sheet(None, self.setup.account.limit(), host)?;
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

    /// Moves the cells to a new sheet that also covers `more`. It has room to grow, if that fits in
    /// `max_bytes`.
    fn hold_as_sheet(
        &mut self,
        more: Option<Rect>,
        max_bytes: u64,
        host: &dyn Host,
    ) -> Result<(), Halt> {
        let (bounds, &Setup { shape, ref account, .. }) = (self.bounds(host)?, &self.setup);
        let needed = Rect::around(bounds.into_iter().chain(more)).unwrap_or(Rect::cell(0, 0));
        Tree::check_states_fit(needed)?;
        let room = 16
            + 2 * self.rule.range() as u64
            + needed.width().max(needed.height()).min(1 << 32) / 16;
        let fits = |&area: &Rect| {
            Sheet::bytes(area, &self.rule).saturating_add(self.rule_memory.bytes()) <= max_bytes
        };
        let area = Some(with_room(needed, room, shape))
            .filter(fits)
            .unwrap_or(with_room(needed, 0, shape));
        // The account may be full, so the sheet is filled beside it and then moved in.
        let beside = account.sibling();
        let rule_memory = beside.reserve(self.rule_memory.bytes())?;
        let mut sheet = Sheet::new(area, &self.rule, &beside)?;
        drop(rule_memory);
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
        sheet.move_to(account);
        if let Form::Tree(tree) = std::mem::replace(&mut self.form, Form::Sheet(sheet)) {
            self.old_tree = Some(tree).filter(|_| self.may_be_tree());
        }
        self.old_tree.take_if(|_| account.reserved_bytes() > max_bytes);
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
        let limit = self.setup.account.limit();
        if !self.may_be_tree() {
            return self.hold_as_sheet(more, limit, host);
        }
        match (area <= most).then(|| self.hold_as_sheet(more, limit, host)) {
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

    /// Gives the cells of each word from `source` its state. Where words overlap, the last wins.
    pub fn write_words(
        &mut self,
        host: &dyn Host,
        source: impl FnOnce(&mut dyn FnMut(Word, u8) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let (mut words, mut checks) =
            (MeteredVec::new(&self.setup.account.sibling()), PeriodicCheck::new(host));
        // Around all that lives, so that no room is made for clearing what is dead already.
        let (mut life, mut count) = (self.bounds(host)?, 0);
        let mut area = None;
        source(&mut |word, state| {
            checks.tick()?;
            if state != 0 {
                life = Rect::around(life.into_iter().chain([word.bounds()]));
            }
            for word in word.aligned().filter_map(|word| word.clipped(life?)) {
                area = Rect::around(area.into_iter().chain([word.bounds()]));
                count += u64::from(word.bits.count_ones());
                words.push((word, state))?;
            }
            Ok(())
        })?;
        let Some(area) = area else { return Ok(()) };
        words.sort_by_key(|(word, _)| (word.y, word.x));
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
        let in_range_of =
            |cells: Option<Rect>| cells?.widened(range as i64).intersection(shape.rect());
        let reach = |sheet: &Sheet| in_range_of(sheet.changes());
        if let Form::Sheet(sheet) = &self.form
            && reach(sheet).is_some_and(|reach| !sheet.area.contains(reach))
        {
            self.choose_form(in_range_of(self.bounds(host)?), 0, host)?;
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
        Ok(Some(self.setup.kernel.run_without_circuit(sweep)?))
    }
}

/// A sheet's area: the whole of each axis that ends, and along the others `cells` and `room` more.
fn with_room(cells: Rect, room: u64, shape: Shape) -> Rect {
    let (grid, roomy) =
        (shape.rect(), cells.widened(room as i64).intersection(STATE_PLANE).unwrap_or(cells));
    let (across, down) = (
        if shape.x.length.is_some() { grid } else { roomy },
        if shape.y.length.is_some() { grid } else { roomy },
    );
    Rect { top: down.top, bottom: down.bottom, ..across }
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
        self.write_words(host, |sink| source(&mut |word| sink(word, alive.into())))
    }

    fn paint(&mut self, drawing: &Drawing, alive: bool, host: &dyn Host) -> Result<()> {
        let account = &self.setup.account;
        // A short file may have runs of any length, and is refused before they are expanded.
        if drawing.word_count() > account.limit() / size_of::<(Word, u8)>() as u64 {
            return Err(account
                .exceeded(drawing.word_count().saturating_mul(size_of::<(Word, u8)>() as u64))
                .into());
        }
        self.write_words(host, |sink| {
            drawing.layers().try_for_each(|(state, layer)| {
                layer.words().try_for_each(|word| sink(word, if alive { state } else { 0 }))
            })
        })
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
            tree.step(generation, Law::States(&self.rule), host)?;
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
        if self.setup.shape.size().is_none() && self.setup.account.reserved_bytes() > max_bytes {
            let sheet_bytes =
                self.bounds(host)?.map_or(0, |bounds| Sheet::bytes(bounds, &self.rule));
            if self.may_be_tree()
                && sheet_bytes.saturating_add(self.rule_memory.bytes()) > max_bytes
            {
                self.hold_as_tree(host)?;
            } else {
                self.hold_as_sheet(None, max_bytes, host)?;
            }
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
