//! The stored encodings of cells, all compressed with zstd. `docs/store-format.md` has the layouts.

use crate::engine::hashlife::{Id, LEAF_LEVEL, Leaf, Square, Tree};
use crate::engine::relatives::Relative;
use crate::engine::{Board, Rect, Setup, Size};
use crate::error::{Error, Result, damaged};
use crate::pattern::{Bitmap, rule_file};
use crate::unpack::unpack;
use crate::work::{Account, Host, MeteredVec, PeriodicCheck};

/// The tag byte before a finite board's bitmap. A bitmap without it is from before format 3, and
/// holds the cells that differ from the background.
const TRUE_STATES: u8 = b'T';

/// The tag byte before a rule table, which then comes before all else.
const RULE_FILE: u8 = b'R';

pub fn holds_true_states(saved: &[u8]) -> bool {
    saved.first() == Some(&TRUE_STATES)
}

pub fn compress(bytes: &[u8], account: &Account, host: &dyn Host) -> Result<Vec<u8>> {
    let _output = account.reserve(bytes.len() as u64)?;
    let mut packed = Vec::new();
    // A decoder reads on from one zstd frame to the next.
    for chunk in bytes.chunks(1 << 20).chain(bytes.is_empty().then_some(bytes)) {
        host.check()?;
        packed.extend(zstd::bulk::compress(chunk, 1).expect("level 1 is valid"));
    }
    packed.shrink_to_fit();
    Ok(packed)
}

pub fn decompress(bytes: &[u8], account: &Account, host: &dyn Host) -> Result<MeteredVec<u8>> {
    let unpacked =
        unpack(zstd::Decoder::with_buffer(bytes).map_err(damaged)?, u64::MAX, account, host)?;
    unpacked.ok_or_else(|| damaged("cells are too long"))
}

/// The cells, with the rule if that is a table.
pub fn save(board: &Board, scratch: &Account, host: &dyn Host) -> Result<Vec<u8>> {
    let cells = save_cells(board, scratch, host)?;
    let Some(table) = board.setup().rule.table() else { return Ok(cells) };
    let _text = scratch.reserve(16 * table.entries.len() as u64 + cells.len() as u64)?;
    let file = compress(rule_file::write(table).as_bytes(), scratch, host)?;
    Ok([&[RULE_FILE][..], &(file.len() as u32).to_le_bytes(), &file, &cells].concat())
}

/// The text of the rule file that was saved, if there is one, and what follows it.
pub fn split_rule_file<'a>(
    saved: &'a [u8],
    scratch: &Account,
    host: &dyn Host,
) -> Result<(Option<String>, &'a [u8])> {
    let Some((&[RULE_FILE, ref length @ ..], rest)) = saved.split_first_chunk::<5>() else {
        return Ok((None, saved));
    };
    let (file, cells) = rest
        .split_at_checked(u32::from_le_bytes(*length) as usize)
        .ok_or_else(|| damaged("a rule is cut short"))?;
    let text = unpack(
        zstd::Decoder::with_buffer(file).map_err(damaged)?,
        rule_file::MAX_FILE_BYTES,
        scratch,
        host,
    )?;
    let text = text.ok_or_else(|| damaged("a rule is too long"))?;
    Ok((Some(String::from_utf8_lossy(&text).into_owned()), cells))
}

/// A finite board is a bitmap, or under one of Life's relatives a byte a cell. The plane is a
/// quadtree, which stays small after a long jump.
fn save_cells(board: &Board, scratch: &Account, host: &dyn Host) -> Result<Vec<u8>> {
    if let Some(size) = board.setup().shape.size() {
        let is_bitmap = board.setup().rule.life_like().is_some();
        let _raster = scratch.reserve(if is_bitmap { 8 * board.words() } else { size.area() })?;
        let raster = board.whole_bitmap().map_or_else(|| board.states(size.rect(), 0, host), Ok)?;
        let mut saved = compress(&raster, scratch, host)?;
        saved.reserve_exact(1);
        saved.insert(0, TRUE_STATES);
        return Ok(saved);
    }
    let (mut bytes, mut count) = (MeteredVec::new(scratch), 0);
    board.to_tree(Rect::PLANE, (0, 0), scratch, host)?.list::<Error>(
        scratch,
        host,
        &mut |square| {
            match square {
                Square::Leaf(leaf) => {
                    bytes.push(LEAF_LEVEL as u8)?;
                    (0..16)
                        .try_for_each(|y| bytes.extend_from_slice(&leaf.row(y).to_be_bytes()))?;
                }
                Square::Node { level, quadrants } => {
                    bytes.push(level as u8)?;
                    bytes.extend_from_slice(quadrants.map(u32::to_le_bytes).as_flattened())?;
                }
            }
            count += 1;
            Ok(count)
        },
    )?;
    compress(&bytes, scratch, host)
}

/// A rule table that was saved takes the place of the one in `setup`.
pub fn restore(saved: &[u8], mut setup: Setup, generation: u64, host: &dyn Host) -> Result<Board> {
    let scratch = setup.account.sibling();
    let (file, saved) = split_rule_file(saved, &scratch, host)?;
    match (file, setup.rule.table()) {
        (Some(text), Some(_)) => {
            setup.rule = Relative::Table(rule_file::read(&text, &scratch, host)?).into()
        }
        (None, None) => {}
        _ => return Err(damaged("the cells are for another rule")),
    }
    let bytes = decompress(&saved[holds_true_states(saved).into()..], &scratch, host)?;
    match setup.shape.size() {
        Some(size) => {
            let mut board = Board::empty(setup, generation, host)?;
            lay_raster(&bytes, size, &mut board, host)?;
            if !holds_true_states(saved) {
                board.xor_background(host)?;
            }
            Ok(board)
        }
        None => restore_tree(&bytes, setup, generation, host),
    }
}

fn lay_raster(bytes: &[u8], size: Size, board: &mut Board, host: &dyn Host) -> Result<()> {
    if board.setup().rule.life_like().is_some() {
        let bitmap = Bitmap::new((0, 0), size, bytes).map_err(damaged)?;
        return board.fill(true, host, |sink| bitmap.words(sink));
    } else if bytes.len() as u64 != size.area() {
        return Err(damaged("the cells are for another size of board"));
    }
    board.lay_states((0, 0), size.width as usize, bytes, host)
}

fn restore_tree(bytes: &[u8], setup: Setup, generation: u64, host: &dyn Host) -> Result<Board> {
    let empty_tree = if setup.rule.life_like().is_some() { Tree::new } else { Tree::of_states };
    let (mut tree, mut ids, mut checks) = (
        empty_tree(&setup.account),
        MeteredVec::new(&setup.account.sibling()),
        PeriodicCheck::new(host),
    );
    ids.push((Id::EMPTY, 0))?;
    let (mut rest, mut level) = (bytes, LEAF_LEVEL);
    while let Some(&tag) = rest.split_off_first() {
        checks.tick()?;
        level = tag.into();
        let length = match level {
            ..LEAF_LEVEL => return Err(damaged("a square is too small")),
            LEAF_LEVEL => 32,
            _ => 16,
        };
        let square = rest.split_off(..length).ok_or_else(|| damaged("a square is cut short"))?;
        let id = if level == LEAF_LEVEL {
            tree.add_leaf(Leaf::from_rows(|y| u16::from_be_bytes(square.as_chunks().0[y])), host)?
        } else {
            let mut quadrants = [Id::EMPTY; 4];
            for (id, &number) in quadrants.iter_mut().zip(square.as_chunks().0) {
                let number = u32::from_le_bytes(number) as usize;
                let child = ids.get(number).filter(|child| number == 0 || child.1 == level - 1);
                *id = child.ok_or_else(|| damaged("a square is missing"))?.0;
            }
            tree.add_node(quadrants, host)?
        };
        ids.push((id, level))?;
    }
    tree.set_root(ids[ids.len() - 1].0, level, host)?;
    let board = Board::from_tree(setup, generation, tree, host)?;
    Board::check_on_board(board.setup().shape, board.bounds(host)?).map_err(damaged)?;
    Ok(board)
}
