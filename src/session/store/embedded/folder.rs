//! The small files beside the database: the format's version, a count of commits, and spare room.

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Reason, Result, quote};
use crate::files;
use crate::session::store::{FORMAT_VERSION, MIGRATION_LOG, unavailable, unknown_format};

pub const DATABASE: &str = "sessions.redb";
pub const VERSION: &str = "FORMAT";
const COMMITS: &str = "COMMITS";
const SPARE_ROOM: &str = "SPARE";

/// A deletion writes before it frees space, so a spare file of this size is kept, and removed when
/// the disk is full.
const SPARE_BYTES: u64 = 2 << 20;

/// The store's folder, locked against other servers until this is dropped.
pub struct Folder {
    path: PathBuf,
    commits: File,
}

pub fn locked(folder: &Path) -> Error {
    unavailable(format!(
        "{} is locked by another server; call that one (with --server), or give another --store",
        folder.display()
    ))
}

pub fn unavailable_at(path: &Path, cause: impl Display) -> Error {
    unavailable(format!("{}: {cause}", path.display()))
}

/// A new folder has version 0.
fn read_version(folder: &Path) -> Result<u8> {
    let path = folder.join(VERSION);
    match fs::read(&path) {
        Ok(bytes) if bytes.is_empty() => Ok(0),
        Ok(bytes) => {
            let text = String::from_utf8_lossy(&bytes);
            let known =
                text.trim().parse().ok().filter(|version| (1..=FORMAT_VERSION).contains(version));
            known.ok_or_else(|| unknown_format(quote(text.trim())))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
        Err(error) => Err(unavailable_at(&path, error)),
    }
}

/// Makes the store's files private to their owner, and the folder too unless it holds other files.
fn restrict_permissions(folder: &Path) -> io::Result<()> {
    let mut holds_other_things = false;
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        let text = name.to_string_lossy();
        if [VERSION, COMMITS, SPARE_ROOM].contains(&&*text)
            || (text.starts_with("sessions.") && text.ends_with(".redb"))
        {
            files::make_private(&folder.join(name))?;
        } else {
            holds_other_things = true;
        }
    }
    if holds_other_things { Ok(()) } else { files::make_private(folder) }
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self> {
        // The version has a file of its own, because merely opening a database writes to it.
        read_version(path)?;
        let failed = |error: io::Error| unavailable_at(path, error);
        fs::create_dir_all(path).map_err(failed)?;
        if let Err(error) = restrict_permissions(path) {
            tracing::warn!(%error, "other users may be able to read the store");
        }
        let commits = files::open_private(&path.join(COMMITS)).map_err(failed)?;
        match commits.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), commits }),
            Err(TryLockError::WouldBlock) => Err(locked(path)),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn database(&self) -> PathBuf {
        self.path.join(DATABASE)
    }

    pub fn database_bytes(&self) -> u64 {
        fs::metadata(self.database()).map_or(0, |file| file.len())
    }

    pub fn version(&self) -> Result<u8> {
        read_version(&self.path)
    }

    /// A crash leaves either the old version or the new.
    pub fn write_version(&self) -> io::Result<()> {
        let mut file = files::private_draft(&self.path.join(VERSION))?;
        writeln!(file, "{FORMAT_VERSION}")?;
        file.commit()
    }

    /// Copies the database to a file beside it.
    pub fn copy_database(&self, name: &str) -> io::Result<PathBuf> {
        let (mut database, path) = (File::open(self.database())?, self.path.join(name));
        let mut copy = files::private_draft(&path)?;
        io::copy(&mut database, copy.as_file_mut())?;
        copy.commit().map(|()| path)
    }

    /// Keeps the database of an older format, since a migration cannot be undone.
    pub fn keep_old_format(&self, version: u8) -> io::Result<()> {
        let kept = self.copy_database(&format!("sessions.format-{version}.redb"))?;
        tracing::warn!(
            target: MIGRATION_LOG,
            ?kept,
            "migrating the store from format {version} to {FORMAT_VERSION}, which older releases \
             cannot open; its old file is kept until you remove it"
        );
        Ok(())
    }

    /// Syncs the directory, so that its entries survive a power cut.
    pub fn sync(&self) -> io::Result<()> {
        if cfg!(unix) { File::open(&self.path)?.sync_all() } else { Ok(()) }
    }

    /// The database has had at least this many commits. The count is stored with its complement,
    /// and if the two disagree, nothing is known.
    pub fn commits(&self) -> io::Result<u64> {
        let mut bytes = Vec::new();
        (&self.commits).rewind()?;
        (&self.commits).take(16).read_to_end(&mut bytes)?;
        Ok(match bytes.as_chunks().0 {
            &[count, complement] if count.map(|byte| !byte) == complement => {
                u64::from_le_bytes(count)
            }
            _ => 0,
        })
    }

    /// No fsync is needed: after a power cut the count may be low, and is still a lower bound.
    pub fn note_commits(&self, count: u64) -> io::Result<()> {
        (&self.commits).rewind()?;
        (&self.commits).write_all([count, !count].map(u64::to_le_bytes).as_flattened())
    }

    pub fn has_spare_room(&self) -> bool {
        fs::metadata(self.path.join(SPARE_ROOM)).is_ok_and(|file| file.len() == SPARE_BYTES)
    }

    pub fn keep_spare_room(&self) -> io::Result<()> {
        if self.has_spare_room() {
            return Ok(());
        }
        let mut file = files::open_private(&self.path.join(SPARE_ROOM))?;
        file.write_all(&vec![0; SPARE_BYTES as usize]).inspect_err(|_| self.give_up_spare_room())
    }

    pub fn give_up_spare_room(&self) {
        drop(fs::remove_file(self.path.join(SPARE_ROOM)));
    }

    pub fn damaged(&self, cause: impl Display) -> Error {
        Reason::SessionDamaged.because(format!(
            "{} is damaged ({cause}); restore the whole folder from a backup, or start once with \
             --salvage-store to keep what can be read (nothing, if the file was cut short)",
            self.database().display()
        ))
    }
}
