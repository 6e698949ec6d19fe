//! `lifestream caller`: changes the callers file, and keeps its comments and layout.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use super::failure::{in_file, note};
use super::words::counted;
use super::{Outcome, print};
use crate::access::file::{self, CallersFile, Entry, check_name};
use crate::access::{Role, digest, new_token};
use crate::files;
use crate::work::CallerId;

const EXAMPLES: &str = "\
Examples:
  lifestream caller add wall-admin --role admin --callers callers.toml > admin.token
  lifestream caller list --callers callers.toml

A running server reads the file again on SIGHUP.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct CallerCommand {
    #[command(subcommand)]
    verb: Verb,

    /// The callers file
    #[arg(long, env = "LIFESTREAM_CALLERS", value_name = "FILE", global = true)]
    callers: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Verb {
    /// Print a new token, and store its digest. A caller who exists keeps its other tokens
    Add {
        /// 1 to 63 letters, digits and -_.@
        name: String,
        /// What it may do
        #[arg(long)]
        role: Role,
    },
    /// List the callers
    List,
    /// Remove a caller. Its sessions stay
    Remove {
        /// The caller's name
        name: String,
        /// Remove only its tokens, all but the newest
        #[arg(long)]
        old_tokens: bool,
    },
}

impl CallerCommand {
    pub fn execute(self) -> Outcome {
        let path = &self.callers.ok_or("give the callers file with --callers FILE")?;
        match self.verb {
            Verb::List => list(&CallersFile::parse(&file::read_text(path)?, path)?),
            Verb::Add { name, role } => {
                let token = new_token();
                change(path, |callers| add(callers, &name, role, &token))?;
                note("This is the only time that the token is shown.");
                print::line(&token)
            }
            Verb::Remove { name, old_tokens } => {
                change(path, |callers| remove(callers, &name, old_tokens))
            }
        }
    }
}

fn list(file: &CallersFile) -> Outcome {
    let named = file.callers.iter().map(|(name, entry)| (name.as_str(), entry));
    for (name, entry) in
        file.anonymous.iter().map(|entry| (CallerId::ANONYMOUS, entry)).chain(named)
    {
        let Entry { role, token_sha256, certificate_names, .. } = entry;
        let mut words = vec![role.name().to_owned()];
        let tokens = token_sha256.0.len() as u64;
        words.extend((tokens > 0).then(|| counted(tokens, "token")));
        words.extend(certificate_names.iter().map(|name| format!("certificate {name}")));
        print::line(&format!("{name}: {}", words.join(", ")))?;
    }
    Ok(())
}

/// Lets `edit` change the table of callers. A missing file counts as an empty one.
fn change(path: &Path, edit: impl FnOnce(&mut dyn TableLike) -> Result<(), String>) -> Outcome {
    let failed = |cause: &dyn std::fmt::Display| in_file(path, cause);
    // Concurrent commands lock the folder, because a lock on the file is lost when it is replaced.
    #[cfg(unix)]
    let _lock = {
        let folder =
            std::fs::File::open(path.with_file_name(".")).map_err(|error| failed(&error))?;
        folder.lock().map(|()| folder).map_err(|error| failed(&error))?
    };
    let text = if path.exists() { file::read_text(path)? } else { String::new() };
    CallersFile::parse(&text, path)?;
    let mut document: DocumentMut = text.parse().map_err(|error| failed(&error))?;
    let mut empty = Table::new();
    empty.set_implicit(true);
    let callers = document.entry("callers").or_insert(empty.into()).as_table_like_mut();
    edit(callers.ok_or_else(|| failed(&"callers is not a table"))?)
        .map_err(|cause| failed(&cause))?;
    files::replace(path, document.to_string().as_bytes()).map_err(|error| failed(&error))
}

fn add(callers: &mut dyn TableLike, name: &str, role: Role, token: &str) -> Result<(), String> {
    check_name(name)?;
    if !callers.contains_key(name) {
        callers.insert(name, Table::from_iter([("role", role.name())]).into());
    }
    let entry = callers
        .get_mut(name)
        .and_then(Item::as_table_like_mut)
        .ok_or("the caller is not a table")?;
    if let Some(old) = entry.get("role").and_then(Item::as_str).filter(|&old| old != role.name()) {
        return Err(format!("{name} has the role {old}; to change that, edit the file"));
    }
    let digests = entry.entry("token_sha256").or_insert(value(Array::new())).as_array_mut();
    digests.ok_or("token_sha256 is not a list")?.push(hex::encode(digest(token)));
    Ok(())
}

fn remove(callers: &mut dyn TableLike, name: &str, only_old_tokens: bool) -> Result<(), String> {
    let entry = callers.get_mut(name).and_then(Item::as_table_like_mut);
    let entry = entry.ok_or_else(|| format!("there is no caller {name}"))?;
    if !only_old_tokens {
        callers.remove(name);
    } else if let Some(digests) = entry.get_mut("token_sha256").and_then(Item::as_array_mut) {
        *digests = digests.iter().last().and_then(|newest| newest.as_str()).into_iter().collect();
    }
    Ok(())
}
