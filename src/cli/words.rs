//! Boards, fates and endings in plain words.

use crate::proto::{BoardInfo, End, EndReason, Fate, FateKind, Topology};

/// Such as `1 cell` or `5 cells`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn describe_board(info: &BoardInfo) -> String {
    match info.topology() {
        Topology::Torus => format!("{} on a {}x{} torus", info.rule, info.width, info.height),
        Topology::Bounded => format!("{} on a {}x{} board", info.rule, info.width, info.height),
        Topology::Other => info.rule.clone(),
        _ => format!("{} on the plane", info.rule),
    }
}

pub fn describe_fate(fate: &Fate) -> String {
    let (generation, period, cells) =
        (fate.generation(), fate.period, counted(fate.population(), "cell"));
    match fate.kind() {
        FateKind::Extinct => format!("It dies out at generation {generation}."),
        FateKind::Still => format!("It is still from generation {generation}, with {cells}."),
        FateKind::Oscillating => format!(
            "It oscillates with period {period} from generation {generation}, with {cells}."
        ),
        FateKind::Moving => format!(
            "It moves by ({}, {}) every {} from generation {generation}, with {cells}.",
            fate.dx,
            fate.dy,
            counted(period, "generation")
        ),
        FateKind::Escaping => format!(
            "It settles at generation {generation} with {cells}: a core of period {period}, and {}.",
            counted(fate.escaping_ships.into(), "escaping ship")
        ),
        FateKind::Undecided | FateKind::Unspecified => {
            format!("It is undecided at generation {generation}, with {cells}.")
        }
    }
}

/// A sentence on how a stream ended, if it found a fate or its session was deleted.
pub fn describe_end(end: &End) -> Option<String> {
    let deleted =
        (end.reason() == EndReason::SessionDeleted).then(|| "The session was deleted.".into());
    end.fate.as_ref().map(describe_fate).or(deleted)
}

/// The text as one word of a shell's command line, with no control character in it.
pub fn shell_word(text: &str) -> String {
    if !text.contains(char::is_control) {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    let escape = |character: char| match character {
        '\'' | '\\' => format!("\\{character}"),
        _ if character.is_control() => {
            character.to_string().bytes().map(|byte| format!("\\x{byte:02x}")).collect()
        }
        _ => character.into(),
    };
    format!("$'{}'", text.chars().map(escape).collect::<String>())
}
