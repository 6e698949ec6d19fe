//! The boards of a batch: their one shape, and each one's rule and cells.

use std::collections::hash_map::Entry;
use std::ops::Range;

use bytes::Bytes;
use foldhash::HashMap;

use super::rule::FileRule;
use super::{Bitmap, BoardSpec, Soup};
use crate::engine::{Board, Kernel, Rule, Setup, Shape, Size};
use crate::error::{Error, Result};
use crate::proto::simulate_batch_request::Cells;
use crate::proto::{self, SimulateBatchRequest};
use crate::work::{Account, Host, MeteredVec, PeriodicCheck, Uninterrupted};

pub struct Boards {
    pub count: u64,
    pub size: Size,
    source: Source,
    /// Each distinct rule, with its shape. Under B0, edges may show the background.
    setups: MeteredVec<(Rule, Shape)>,
    /// Each board's index in `setups`, or one for all.
    choices: MeteredVec<u32>,
}

enum Source {
    Bitmaps(Bytes),
    Soups(Soup),
}

/// The distinct rules, each text's index among them, and the one grid that they name.
struct Rules {
    distinct: MeteredVec<Rule>,
    choices: MeteredVec<u32>,
    grid: Option<Shape>,
}

impl Rules {
    fn read(texts: &[String], account: &Account, host: &dyn Host) -> Result<Self> {
        let (mut distinct, mut choices) = (MeteredVec::new(account), MeteredVec::new(account));
        let (mut known, mut grid, mut checks) =
            (HashMap::default(), None, PeriodicCheck::new(host));
        let mut memory = account.empty_reservation();
        let texts = texts.iter().map(String::as_str).chain(texts.is_empty().then_some("B3/S23"));
        for (index, text) in texts.enumerate() {
            checks.tick()?;
            memory.grow_to(64 * known.len() as u64)?;
            let choice = match known.entry(text) {
                Entry::Occupied(choice) => *choice.get(),
                Entry::Vacant(choice) => {
                    let locate = |error: Error| error.in_item(format_args!("rule {index}"));
                    let read = FileRule::new(text);
                    let own = read.grid.clone();
                    distinct.push(read.life_like().map_err(locate)?)?;
                    let own = own.map_err(locate)?;
                    if own != *grid.get_or_insert(own) {
                        return Err(locate(Error::invalid(
                            "rules",
                            "they must all end in the same grid, or in none",
                        )));
                    }
                    *choice.insert(distinct.len() as u32 - 1)
                }
            };
            choices.push(choice)?;
        }
        Ok(Self { distinct, choices, grid: grid.flatten() })
    }
}

impl Boards {
    pub fn read(request: SimulateBatchRequest, account: &Account, host: &dyn Host) -> Result<Self> {
        let SimulateBatchRequest { width, height, topology, cells, count, rules, .. } = request;
        let Rules { distinct, choices, grid } =
            Rules::read(&rules, account, host).map_err(|error| error.in_field("rules"))?;
        let cells = cells.ok_or_else(|| Error::invalid("boards", "give boards or a soup"))?;
        let extent = match &cells {
            Cells::Soup(soup) if soup.width > 0 => Some((soup.width.into(), soup.height.into())),
            _ => None,
        };
        let spec =
            BoardSpec::try_from(proto::Board { width, height, topology, ..Default::default() });
        let spec = spec.map_err(Error::without_board_prefix)?;
        let mut setups = MeteredVec::new(account);
        for rule in distinct.iter() {
            setups.push((
                *rule,
                spec.shape(&(*rule).into(), grid, extent).map_err(Error::without_board_prefix)?,
            ))?;
        }
        let size = setups[0].1.size().ok_or_else(|| {
            Error::invalid("width", "the boards of a batch are finite; give a width and a height")
        })?;
        let (source, count) = match cells {
            Cells::Boards(_) if count > 0 => {
                return Err(Error::invalid("count", "it goes only with a soup"));
            }
            Cells::Boards(bits) => {
                let count = count_bitmaps(&bits, size)?;
                (Source::Bitmaps(bits), count)
            }
            Cells::Soup(soup) => (Source::Soups(fitted(soup.into(), size, count)?), count),
        };
        if choices.len() > 1 && choices.len() as u64 != count {
            let cause =
                format!("give one, or one for each of the {count} boards, not {}", choices.len());
            return Err(Error::invalid("rules", cause));
        }
        Ok(Self { count, size, source, setups, choices })
    }

    pub fn setup(&self, index: u64) -> (Rule, Shape) {
        let choice = if self.choices.len() == 1 { 0 } else { index as usize };
        self.setups[self.choices[choice] as usize]
    }

    pub fn board(
        &self,
        index: u64,
        kernel: Kernel,
        account: Account,
        host: &dyn Host,
    ) -> Result<Board> {
        let (rule, shape) = self.setup(index);
        let mut board = Board::empty(Setup { shape, rule: rule.into(), kernel, account }, 0, host)?;
        match &self.source {
            Source::Soups(first) => nth_soup(first, index).lay_on(&mut board, host)?,
            Source::Bitmaps(_) => {
                let bits = self.bitmaps(index..index + 1, kernel)?;
                board
                    .fill(true, host, |sink| Bitmap::new((0, 0), self.size, &bits)?.words(sink))?;
            }
        }
        Ok(board)
    }

    /// The bitmaps of a few small boards, back to back.
    pub fn bitmaps(&self, boards: Range<u64>, kernel: Kernel) -> Result<Bytes> {
        let (each, row_bytes) =
            (self.size.bitmap_bytes() as usize, self.size.width.div_ceil(8) as usize);
        let first = match &self.source {
            Source::Bitmaps(bits) => {
                return Ok(bits.slice(boards.start as usize * each..boards.end as usize * each));
            }
            Source::Soups(first) => first,
        };
        let mut bits = vec![0; (boards.end - boards.start) as usize * each];
        for (index, bitmap) in boards.zip(bits.chunks_exact_mut(each)) {
            nth_soup(first, index).words(kernel, &Uninterrupted, &mut |word| {
                let row = &mut bitmap[word.y as usize * row_bytes..][..row_bytes];
                let bytes = row[word.x as usize / 8..].iter_mut().zip(word.bits.to_be_bytes());
                bytes.for_each(|(byte, cells)| *byte = cells);
                Ok(())
            })?;
        }
        Ok(bits.into())
    }
}

fn nth_soup(first: &Soup, index: u64) -> Soup {
    Soup { seed: first.seed.wrapping_add(index), ..*first }
}

/// Checks that `bits` are whole bitmaps with no padding set.
fn count_bitmaps(bits: &[u8], size: Size) -> Result<u64> {
    let (each, Size { width, height }) = (size.bitmap_bytes(), size);
    if bits.is_empty() || !(bits.len() as u64).is_multiple_of(each) {
        let cause = format!(
            "each board is {height} rows of {width} cells, padded to whole bytes, and so {each} \
             bytes; {} bytes are not one or more of those",
            bits.len()
        );
        return Err(Error::invalid("boards", cause));
    }
    for (index, bitmap) in bits.chunks_exact(each as usize).enumerate() {
        Bitmap::check_padding(width, bitmap)
            .map_err(|error| error.in_field("boards").in_item(format_args!("board {index}")))?;
    }
    Ok(bits.len() as u64 / each)
}

fn fitted(mut soup: Soup, board: Size, count: u64) -> Result<Soup> {
    if soup.size == (Size { width: 0, height: 0 }) {
        soup.size = board;
    }
    soup.check(["soup", "soup.density"])?;
    Board::check_on_board(Shape::bounded(board), Some(soup.size.rect()))
        .map_err(|error| error.in_field("soup"))?;
    if count == 0 { Err(Error::invalid("count", "say how many soups to run")) } else { Ok(soup) }
}
