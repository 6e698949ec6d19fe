//! Golly's macrocell format: a quadtree with shared nodes, read and written as one.

use foldhash::HashMap;

use super::rule::{FileRule, in_golly_form, spell};
use super::text::Line;
use super::{Content, Format, Pattern, Placement, Reader, TextSink, golly_origin};
use crate::engine::hashlife::{Id, LEAF_LEVEL, Leaf, Square, Tree};
use crate::engine::{Board, Rect};
use crate::error::{Reason, Result};
use crate::work::{Account, Host, MeteredVec};

/// Far beyond the plane, but a small pattern may sit in a needlessly large root.
const MAX_LEVEL: u32 = 1024;

/// Eight rows of eight cells. Smaller squares use its top-left corner.
type Block = [u8; 8];

/// One line of the file. Squares below our own leaves are kept as bits.
#[derive(Clone, Copy, Default)]
struct Node {
    level: u32,
    block: Block,
    id: Id,
}

pub(super) fn read(reader: Reader) -> Result<Pattern> {
    let (mut rule, mut generation) = (None, None);
    let (mut tree, mut nodes) = (Tree::new(reader.account), MeteredVec::new(reader.scratch));
    nodes.push(Node::default())?;
    for line in reader.lines().map(Line::trim).filter(|line| !line.is_blank()).skip(1) {
        if let Some(given) = FileRule::on_comment(line) {
            rule = Some(given);
        } else if let Some(number) = line
            .directive("#G")
            .or(line.after("#G").filter(|rest| rest.text.starts_with(|c: char| c.is_ascii_digit())))
        {
            generation = Some(number.number()?);
        } else if line.text.starts_with(['.', '*', '$']) {
            nodes.push(Node { level: 3, block: read_block(line)?, id: Id::EMPTY })?;
        } else if !line.starts_with("#") {
            let node = read_node(line, &nodes, rule.as_ref(), &mut tree, reader.host)?;
            nodes.push(node)?;
        }
    }

    let mut root = nodes[nodes.len() - 1];
    if root.level < LEAF_LEVEL {
        let margin = 8 - (1 << root.level) / 2;
        let row =
            |y: usize| y.checked_sub(margin).and_then(|y| root.block.get(y)).copied().unwrap_or(0);
        let leaf = Leaf::from_rows(|y| u16::from(row(y)) << 8 >> margin);
        (root.id, root.level) = (tree.add_leaf(leaf, reader.host)?, LEAF_LEVEL);
    }
    tree.set_root(root.id, root.level, reader.host)?;
    tree.shift_one_row(true, reader.host)?;
    Ok(Pattern {
        rule,
        generation,
        ..Pattern::new(Format::Macrocell, Content::Tree(tree.into()), Placement::Golly)
    })
}

fn read_block(line: Line) -> Result<Block> {
    let (mut block, mut x, mut y) = (Block::default(), 0, 0);
    for (offset, character) in line.chars() {
        match character {
            '$' => (x, y) = (0, y + 1),
            '.' | '*' if x >= 8 || y >= 8 => {
                return Err(line.error(offset, "a leaf is only 8 by 8"));
            }
            '.' => x += 1,
            '*' => (block[y], x) = (block[y] | 0x80 >> x, x + 1),
            _ => {
                return Err(
                    line.error(offset, format!("{character:?} is not part of a macrocell leaf"))
                );
            }
        }
    }
    Ok(block)
}

fn read_node(
    line: Line,
    nodes: &[Node],
    rule: Option<&FileRule>,
    tree: &mut Tree,
    host: &dyn Host,
) -> Result<Node> {
    let [level, fields @ ..] = line.exactly::<5>("a level and four children")?;
    let level = match level.number()? {
        0 => return Err(line.error(0, "levels start at 1")),
        level if level > MAX_LEVEL => {
            let error = Reason::Overflow.because("this square is far larger than the plane");
            return Err(line.locate(0, error));
        }
        level => level,
    };
    let mut children = [Node::default(); 4];
    for (child, field) in children.iter_mut().zip(fields) {
        let number: u32 = field.number()?;
        if level == 1 {
            let alive = FileRule::is_alive(rule, number).map_err(|error| field.locate(0, error))?;
            child.block[0] = u8::from(alive) << 7;
        } else if number != 0 {
            let wrong = || {
                field.error(0, format!("{number} is not an earlier node of level {}", level - 1))
            };
            *child = *nodes
                .get(number as usize)
                .filter(|node| node.level == level - 1)
                .ok_or_else(wrong)?;
        }
    }

    let mut node = Node { level, ..Node::default() };
    if level > LEAF_LEVEL {
        node.id = tree.add_node(children.map(|child| child.id), host)?;
        return Ok(node);
    }
    let half = 1 << (level - 1);
    let row = |y: usize| {
        let side = |east: usize| u16::from(children[y / half * 2 + east].block[y % half]) << 8;
        side(0) | side(1) >> half
    };
    if level == LEAF_LEVEL {
        node.id = tree.add_leaf(Leaf::from_rows(row), host)?;
    } else {
        (0..2 * half).for_each(|y| node.block[y] = (row(y) >> 8) as u8);
    }
    Ok(node)
}

/// Writes the cells in `area` so that the text alone restores them, here and in Golly.
pub fn write(
    board: &Board,
    area: Rect,
    scratch: &Account,
    host: &dyn Host,
    out: TextSink,
) -> Result<()> {
    let converted = in_golly_form(board, host)?;
    let board = converted.as_ref().unwrap_or(board);
    let setup = board.setup();
    let origin = golly_origin(setup.shape);
    let mut tree = board.to_tree(area, (-origin.0, -origin.1), scratch, host)?;
    tree.shift_one_row(false, host)?;
    let (rule, generation) = (spell(&setup.rule, setup.shape), board.generation());
    out(format!("[M2] (lifestream)\n#R {rule}\n#G {generation}\n").as_bytes())?;

    let (mut lines, mut blocks) = (0, HashMap::<Block, u32>::default());
    let mut line = |text: String| {
        lines += 1;
        out(text.as_bytes()).map(|()| lines)
    };
    let mut memory = scratch.empty_reservation();
    tree.list(scratch, host, &mut |square| {
        let (level, [nw, ne, sw, se]) = match square {
            Square::Node { level, quadrants } => (level, quadrants),
            Square::Leaf(leaf) => {
                memory.grow_to(32 * blocks.len() as u64)?;
                let mut quadrants = [0; 4];
                for (i, number) in quadrants.iter_mut().enumerate() {
                    let block =
                        std::array::from_fn(|y| leaf.row(i / 2 * 8 + y).to_be_bytes()[i % 2]);
                    if block != Block::default() {
                        *number = blocks
                            .get(&block)
                            .map_or_else(|| line(spell_block(block)), |&known| Ok(known))?;
                        blocks.insert(block, *number);
                    }
                }
                (LEAF_LEVEL, quadrants)
            }
        };
        line(format!("{level} {nw} {ne} {sw} {se}\n"))
    })
}

fn spell_block(block: Block) -> String {
    let rows = block.iter().rposition(|&row| row != 0).map_or(0, |last| last + 1);
    let cells = |row: u8| {
        (0..8 - row.trailing_zeros()).map(move |x| if row << x >= 0x80 { '*' } else { '.' })
    };
    block[..rows].iter().flat_map(|&row| cells(row).chain(['$'])).chain(['\n']).collect()
}
