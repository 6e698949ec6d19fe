//! Replacing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

/// The most links that are followed, as on Linux.
const MAX_LINKS: usize = 40;

/// The temporary files that have been made, for an exit that runs no destructors.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Ends the process at once, and leaves no temporary file.
pub fn abandon_all_and_exit(code: i32) -> ! {
    let unfinished = UNFINISHED.lock();
    unfinished.iter().for_each(|path| drop(fs::remove_file(path)));
    std::process::exit(code)
}

/// What a chain of symbolic links ends at. It need not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.set_file_name(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// The next contents of a file. Dropping it leaves the file as it was.
pub struct Draft {
    file: NamedTempFile,
    destination: PathBuf,
}

impl Draft {
    /// A link stays a link, and a file that exists keeps its permissions.
    pub fn of(path: &Path) -> io::Result<Self> {
        let destination = resolve(path)?;
        let old = fs::metadata(&destination).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        #[cfg_attr(not(unix), expect(unused_mut))]
        let mut builder = tempfile::Builder::new();
        // Temporary files are private, but a new one is to become an ordinary file.
        #[cfg(unix)]
        if old.is_none() {
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        }
        let folder = destination.parent().unwrap_or(&destination);
        let mut unfinished = UNFINISHED.lock();
        let file = builder.tempfile_in(folder).map_err(|error| error.kind())?;
        unfinished.push(file.path().into());
        if let Some(old) = old {
            // Only root may give a file away, and for others there is nothing better to do.
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                drop(fchown(&file, Some(old.uid()), Some(old.gid())));
            }
            file.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { file, destination })
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    pub fn commit(self) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        Ok(self.file.persist(self.destination).map(drop)?)
    }
}

pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = Draft::of(path)?;
    draft.file().write_all(contents)?;
    draft.commit()
}
