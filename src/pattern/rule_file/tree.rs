//! The `@TREE` section: a decision tree, a node a line.

use std::fmt::Write;

use super::forest::Forest;
use super::{Body, read_settings, state_count};
use crate::engine::relatives::Table;
use crate::error::Result;
use crate::pattern::text::Line;
use crate::work::{Account, Host, MeteredVec};

pub fn read<'a, 'b>(
    heading: Line<'b>,
    body: Body<'_, 'b>,
    account: &Account,
    host: &'a dyn Host,
) -> Result<Forest<'a>> {
    let [states, neighbours, node_count] =
        read_settings(["num_states", "num_neighbors", "num_nodes"], heading, body)?;
    let has_corners = match neighbours.number()? {
        count @ (4_u32 | 8) => count == 8,
        _ => return Err(neighbours.error(0, "a tree has 4 or 8 neighbours")),
    };
    let mut forest = Forest::new(state_count(states)?, has_corners, account, host);
    let mut numbers = MeteredVec::new(account);
    for line in body {
        let fields = Vec::from_iter(line.fields().take(forest.states + 2));
        let mut node = fields.iter().map(|field| field.number()).collect::<Result<Vec<u32>>>()?;
        let level = node.first().copied().unwrap_or(0);
        if node.len() != forest.states + 1 || level == 0 {
            return Err(line.error(
                0,
                format!("a node is its level, from 1 up, and {} entries", forest.states),
            ));
        }
        for (entry, field) in node.iter_mut().zip(fields).skip(1) {
            let child = numbers
                .get(*entry as usize)
                .copied()
                .filter(|&child| forest.node(child)[0] == level - 1);
            *entry = match level {
                1 if (*entry as usize) < forest.states => *entry,
                1 => return Err(field.error(0, format!("state {entry} is not in the rule"))),
                _ => child.ok_or_else(|| {
                    field.error(0, format!("{entry} is not an earlier node of level {}", level - 1))
                })?,
            };
        }
        forest.root = forest.add(&node)?;
        numbers.push(forest.root)?;
    }
    if numbers.len() != node_count.number::<usize>()? {
        return Err(
            node_count.error(0, format!("the tree has {} nodes; was it cut short?", numbers.len()))
        );
    } else if numbers.is_empty() || forest.node(forest.root)[0] as usize != forest.levels {
        return Err(heading.error(
            0,
            format!("the last node is the root, and must be of level {}", forest.levels),
        ));
    }
    Ok(forest)
}

/// A rule file from which the same table is read back.
pub fn write(table: &Table) -> String {
    let (states, root_level) = (table.colours.len(), if table.has_corners { 9 } else { 5 });
    let nodes = Vec::from_iter(table.entries.chunks(states));
    let mut levels = vec![root_level; nodes.len()];
    for (number, node) in nodes.iter().enumerate().rev() {
        let level = levels[number];
        if level > 1 {
            node.iter().for_each(|&entry| levels[entry as usize / states] = level - 1);
        }
    }
    let mut text = format!(
        "@RULE {}\n@TREE\nnum_states={states}\nnum_neighbors={}\nnum_nodes={}",
        table.name,
        root_level - 1,
        nodes.len()
    );
    for (node, level) in nodes.into_iter().zip(levels) {
        let _ = write!(text, "\n{level}");
        for &entry in node {
            let _ = write!(text, " {}", if level == 1 { entry } else { entry / states as u32 });
        }
    }
    text += "\n@COLORS\n";
    for (state, colour) in table.colours.iter().enumerate() {
        let [_, red, green, blue] = colour.to_be_bytes();
        let _ = writeln!(text, "{state} {red} {green} {blue}");
    }
    text
}
