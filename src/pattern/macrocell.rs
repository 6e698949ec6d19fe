//! Golly's macrocell format: a quadtree with shared nodes, read and written as one.

use foldhash::HashMap;

use super::rule::{FileRule, Numbering, in_golly_form, spell};
use super::text::Line;
use super::{Content, Format, Pattern, Placement, Reader, TextSink, golly_origin};
use crate::engine::hashlife::{CELL_LEVEL, Id, LEAF_LEVEL, Leaf, Square, Tree};
use crate::engine::{Board, Rect};
use crate::error::{Reason, Result};
use crate::work::{Account, Host, MeteredVec};

/// Far beyond the plane, but a small pattern may sit in a needlessly large root.
const MAX_LEVEL: u32 = 1024;

/// Eight rows of eight cells, of which smaller squares use the top-left corner. In a tree of
/// states, it starts with the four states of a square of level 1.
type Block = [u8; 8];

/// One line of the file. Squares below our own leaves are kept as blocks.
#[derive(Clone, Copy, Default)]
struct Node {
    level: u32,
    block: Block,
    id: Id,
}

/// The file's level of a leaf in a tree of states.
const STATE_LEAF_LEVEL: u32 = LEAF_LEVEL - CELL_LEVEL;

pub(super) fn read(reader: Reader) -> Result<Pattern> {
    let lines = reader.lines().map(Line::trim).filter(|line| !line.is_blank()).skip(1);
    let mut rule = lines
        .clone()
        .take_while(|line| line.starts_with("#"))
        .filter_map(FileRule::on_comment)
        .last();
    let needs_states = |rule: Option<&FileRule>| match (reader.rule, rule) {
        (Some(rule), _) | (_, Some(FileRule { rule: Ok(rule), .. })) => rule.relative().is_some(),
        (None, rule) => rule.is_some(),
    };
    let (holds_states, mut generation) = (needs_states(rule.as_ref()), None);
    let mut tree =
        if holds_states { Tree::of_states(reader.account) } else { Tree::new(reader.account) };
    let mut nodes = MeteredVec::new(reader.scratch);
    nodes.push(Node::default())?;
    for line in lines {
        if let Some(given) = FileRule::on_comment(line) {
            rule = Some(given);
            if nodes.len() > 1 && needs_states(rule.as_ref()) != holds_states {
                return Err(line.error(0, "this rule must come before the cells"));
            }
        } else if let Some(number) = line
            .directive("#G")
            .or(line.after("#G").filter(|rest| rest.text.starts_with(|c: char| c.is_ascii_digit())))
        {
            generation = Some(number.number()?);
        } else if line.text.starts_with(['.', '*', '$']) {
            let block = read_block(line)?;
            let id = if holds_states {
                add_block_of_states(block, &mut tree, reader.host)?
            } else {
                Id::EMPTY
            };
            nodes.push(Node { level: 3, block, id })?;
        } else if !line.starts_with("#") {
            let node = read_node(
                line,
                &nodes,
                &Numbering::new(rule.as_ref(), reader.rule),
                &mut tree,
                reader.host,
            )?;
            nodes.push(node)?;
        }
    }

    let mut root = nodes[nodes.len() - 1];
    if holds_states && root.level >= STATE_LEAF_LEVEL {
        root.level += CELL_LEVEL;
    } else if holds_states {
        let mut states = [0; 16];
        let middle_four = [5, 6, 9, 10];
        middle_four.into_iter().zip(root.block).for_each(|(cell, state)| states[cell] = state);
        (root.id, root.level) =
            (tree.add_leaf(Leaf::from_states(states), reader.host)?, LEAF_LEVEL);
    } else if root.level < LEAF_LEVEL {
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

fn add_block_of_states(block: Block, tree: &mut Tree, host: &dyn Host) -> Result<Id> {
    let mut quadrants = [Id::EMPTY; 4];
    for (corner, id) in quadrants.iter_mut().enumerate() {
        let state =
            |cell: usize| block[corner / 2 * 4 + cell / 4] << (corner % 2 * 4 + cell % 4) >> 7;
        *id = tree.add_leaf(Leaf::from_states(std::array::from_fn(state)), host)?;
    }
    Ok(tree.add_node(quadrants, host)?)
}

/// Where a cell of one quadrant is among a leaf's sixteen states.
fn place_in_leaf(quadrant: usize, cell: usize) -> usize {
    quadrant / 2 * 8 + quadrant % 2 * 2 + cell / 2 * 4 + cell % 2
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
    numbering: &Numbering,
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
            let state = numbering.state(number).map_err(|error| field.locate(0, error))?;
            child.block[0] = if tree.holds_states() { state } else { state << 7 };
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
    let row = |y: usize| {
        let half = 1 << (level - 1);
        let side = |east: usize| u16::from(children[y / half * 2 + east].block[y % half]) << 8;
        side(0) | side(1) >> half
    };
    match (tree.holds_states(), level) {
        (true, 1) => node.block[..4].copy_from_slice(&children.map(|child| child.block[0])),
        (true, STATE_LEAF_LEVEL) => {
            let mut states = [0; 16];
            (0..16)
                .for_each(|i| states[place_in_leaf(i / 4, i % 4)] = children[i / 4].block[i % 4]);
            node.id = tree.add_leaf(Leaf::from_states(states), host)?;
        }
        (false, ..LEAF_LEVEL) => (0..1 << level).for_each(|y| node.block[y] = (row(y) >> 8) as u8),
        (false, LEAF_LEVEL) => node.id = tree.add_leaf(Leaf::from_rows(row), host)?,
        _ => node.id = tree.add_node(children.map(|child| child.id), host)?,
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
    let (mut memory, holds_states) = (scratch.empty_reservation(), tree.holds_states());
    let spell_block = if holds_states { spell_states } else { spell_bits };
    tree.list(scratch, host, &mut |square| {
        let (level, [nw, ne, sw, se]) = match square {
            Square::Node { level, quadrants } => (level, quadrants),
            Square::Leaf(leaf) => {
                memory.grow_to(32 * blocks.len() as u64)?;
                let mut quadrants = [0; 4];
                for (i, number) in quadrants.iter_mut().enumerate() {
                    let block = match holds_states.then(|| leaf.states()) {
                        Some(states) => std::array::from_fn(|cell| {
                            if cell < 4 { states[place_in_leaf(i, cell)] } else { 0 }
                        }),
                        None => {
                            std::array::from_fn(|y| leaf.row(i / 2 * 8 + y).to_be_bytes()[i % 2])
                        }
                    };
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
        let level = if holds_states { level - CELL_LEVEL } else { level };
        line(format!("{level} {nw} {ne} {sw} {se}\n"))
    })
}

fn spell_states([nw, ne, sw, se, ..]: Block) -> String {
    format!("1 {nw} {ne} {sw} {se}\n")
}

fn spell_bits(block: Block) -> String {
    let rows = block.iter().rposition(|&row| row != 0).map_or(0, |last| last + 1);
    let cells = |row: u8| {
        (0..8 - row.trailing_zeros()).map(move |x| if row << x >= 0x80 { '*' } else { '.' })
    };
    block[..rows].iter().flat_map(|&row| cells(row).chain(['$'])).chain(['\n']).collect()
}
