//! The stored encodings of cells, all compressed with zstd. `docs/store-format.md` has the layouts.

use crate::engine::hashlife::{Id, LEAF_LEVEL, Leaf, Square, Tree};
use crate::engine::{Board, Rect, Setup};
use crate::error::{Error, Result, damaged};
use crate::pattern::Bitmap;
use crate::unpack::unpack;
use crate::work::{Account, Host, MeteredVec, PeriodicCheck};

/// The tag byte before a finite board's bitmap. A bitmap without it is from before format 3, and
/// holds the cells that differ from the background.
const TRUE_STATES: u8 = b'T';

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

/// A finite board is a bitmap. The plane is a quadtree, which stays small after a long jump.
pub fn save(board: &Board, scratch: &Account, host: &dyn Host) -> Result<Vec<u8>> {
    if board.setup().shape.size().is_some() {
        let _bitmap = scratch.reserve(8 * board.words())?;
        let mut saved = compress(&board.whole_bitmap().unwrap_or_default(), scratch, host)?;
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

pub fn restore(saved: &[u8], setup: Setup, generation: u64, host: &dyn Host) -> Result<Board> {
    let scratch = setup.account.sibling();
    let bytes = decompress(&saved[holds_true_states(saved).into()..], &scratch, host)?;
    if let Some(size) = setup.shape.size() {
        let bitmap = Bitmap::new((0, 0), size, &bytes).map_err(damaged)?;
        let mut board = Board::empty(setup, generation, host)?;
        board.fill(true, host, |sink| bitmap.words(sink))?;
        if !holds_true_states(saved) {
            board.xor_background(host)?;
        }
        return Ok(board);
    }
    let (mut tree, mut ids, mut checks) =
        (Tree::new(&setup.account), MeteredVec::new(&scratch), PeriodicCheck::new(host));
    ids.push((Id::EMPTY, 0))?;
    let (mut rest, mut level) = (&bytes[..], LEAF_LEVEL);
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
