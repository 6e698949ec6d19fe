//! Writing files whole or not at all, and keeping some of them from other users.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use atomic_write_file::AtomicWriteFile;

/// The most links that are followed, as on Linux.
const MAX_LINKS: usize = 40;

/// What a chain of symbolic links ends at. Unlike with `fs::canonicalize`, it need not exist yet.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else {
            return match fs::metadata(&path).is_ok_and(|old| !old.is_file()) {
                true => Err(io::Error::other("it is not a regular file")),
                false => Ok(path),
            };
        };
        path.set_file_name(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// The next contents of a file, which appear when they are committed. A link stays a link, and a
/// file that exists keeps its permissions.
pub fn draft(path: &Path) -> io::Result<AtomicWriteFile> {
    AtomicWriteFile::open(follow_links(path)?)
}

/// Like [`draft`], for a file that only its owner may read.
pub fn private_draft(path: &Path) -> io::Result<AtomicWriteFile> {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = AtomicWriteFile::options();
    #[cfg(unix)]
    {
        atomic_write_file::unix::OpenOptionsExt::preserve_mode(&mut options, false);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    options.open(follow_links(path)?)
}

pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = draft(path)?;
    draft.write_all(contents)?;
    draft.commit()
}

/// Opens a file to read and write. If it is new, only its owner may read it.
pub fn open_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).truncate(false).open(path)
}

/// Takes away every right of the group and of other users.
pub fn make_private(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = fs::metadata(path)?.permissions().mode();
        if mode & 0o077 != 0 {
            return fs::set_permissions(path, PermissionsExt::from_mode(mode & 0o700));
        }
    }
    fs::metadata(path).map(drop)
}

/// Makes a folder if it is missing, and takes away every right of the group and of other users. On
/// Unix it fails for a folder that another user owns.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&fs::metadata(path)?)
        != rustix::process::geteuid().as_raw()
    {
        return Err(io::Error::other("it belongs to another user"));
    }
    make_private(path)
}
