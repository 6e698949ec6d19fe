//! Checkpoints on disk, so that a request that is repeated need not compute everything again.
//!
//! Each caller has a folder. A file is named for its board and its [`CheckpointId`], and holds the saved
//! cells and then a CRC-32 of its name and those cells. The files are all that there is, so several
//! processes may share a cache, and any of them may be deleted at any time.

use std::fs;
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use super::checkpoints::CheckpointId;
use crate::files;
use crate::work::{Account, CallerId, Reservation};

const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);

/// A client may be a few frames behind the server, and so before its latest checkpoint.
const KEPT_FOR_A_BOARD: usize = 4;

/// The least that a file counts for, which bounds their number.
const MIN_FILE_BYTES: u64 = 256 << 10;

const EXTENSION: &str = ".checkpoint";

pub struct Cache {
    folder: PathBuf,
    max_bytes: u64,
    complaint: Once,
}

struct Sha256Hasher(Sha256);

impl Hasher for Sha256Hasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("the whole digest is used")
    }
}

fn hex_digest(value: impl Hash) -> String {
    let mut hasher = Sha256Hasher(Sha256::new());
    value.hash(&mut hasher);
    hex::encode(&hasher.0.finalize()[..16])
}

struct CachedFile {
    modified: SystemTime,
    bytes: u64,
    path: PathBuf,
}

/// Our files in a caller's folder, newest first. Those that have expired are deleted.
fn files_in(folder: &Path) -> Vec<CachedFile> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let describe = |entry: fs::DirEntry| {
        let (metadata, path) = (entry.metadata().ok()?, entry.path());
        let modified = metadata
            .modified()
            .ok()
            .filter(|_| entry.file_name().to_string_lossy().ends_with(EXTENSION))?;
        if modified.elapsed().is_ok_and(|age| age > LIFETIME) {
            drop(fs::remove_file(path));
            return None;
        }
        Some(CachedFile { modified, bytes: metadata.len().max(MIN_FILE_BYTES), path })
    };
    let mut files = Vec::from_iter(entries.filter_map(describe));
    files.sort_by_key(|file| std::cmp::Reverse(file.modified));
    files
}

impl Cache {
    /// The folder is made when the first checkpoint is written.
    pub fn new(folder: PathBuf, max_bytes: u64) -> Self {
        Self { folder, max_bytes, complaint: Once::new() }
    }

    /// `board` is all that decides the board's future.
    pub fn key(self: &Arc<Self>, caller: &CallerId, board: impl Hash) -> CacheKey {
        let board = hex_digest((env!("CARGO_PKG_VERSION"), board));
        CacheKey { cache: self.clone(), caller: caller.clone(), board, ids: None }
    }

    pub async fn keep_sweeping(self: Arc<Self>) {
        loop {
            let cache = self.clone();
            drop(tokio::task::spawn_blocking(move || cache.sweep()).await);
            tokio::time::sleep(SWEEP_INTERVAL).await;
        }
    }

    /// Deletes what has expired, and what is over the limit. Whoever has the most loses its
    /// oldest file first, so no caller can push another below an equal share.
    fn sweep(&self) {
        let folders = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let is_ours = |folder: &fs::DirEntry| {
            folder
                .file_name()
                .to_str()
                .is_some_and(|name| name.len() == 32 && hex::decode(name).is_ok())
        };
        let mut callers = Vec::from_iter(folders.filter(is_ours).map(|folder| {
            let files = files_in(&folder.path());
            if files.is_empty() {
                drop(fs::remove_dir(folder.path()));
            }
            (files.iter().map(|file| file.bytes).sum::<u64>(), files)
        }));
        let mut total = callers.iter().map(|caller| caller.0).sum::<u64>();
        while total > self.max_bytes
            && let Some((used, files)) = callers.iter_mut().max_by_key(|caller| caller.0)
            && let Some(oldest) = files.pop()
        {
            drop(fs::remove_file(&oldest.path));
            (*used, total) = (*used - oldest.bytes, total - oldest.bytes);
        }
    }
}

/// One caller's checkpoints of one board.
pub struct CacheKey {
    cache: Arc<Cache>,
    caller: CallerId,
    board: String,
    /// None until the folder has been read.
    ids: Option<Vec<CheckpointId>>,
}

impl CacheKey {
    fn folder(&self) -> PathBuf {
        self.cache.folder.join(hex_digest(&self.caller))
    }

    fn name(&self, CheckpointId { generation, edits, digest }: CheckpointId) -> String {
        format!("{}-{generation}-{edits}-{digest}{EXTENSION}", self.board)
    }

    /// Newest first.
    fn list(&self) -> Vec<CheckpointId> {
        let id = |file: CachedFile| {
            let numbers = file.path.file_stem()?.to_str()?.strip_prefix(&self.board)?;
            let ["", generation, edits, digest] = numbers.split('-').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(CheckpointId {
                generation: generation.parse().ok()?,
                edits: edits.parse().ok()?,
                digest: digest.parse().ok()?,
            })
        };
        files_in(&self.folder()).into_iter().filter_map(id).collect()
    }

    pub fn latest(&mut self, is_useful: impl Fn(&CheckpointId) -> bool) -> Option<CheckpointId> {
        let ids = self.ids.take().unwrap_or_else(|| self.list());
        self.ids.insert(ids).iter().copied().filter(is_useful).max()
    }

    /// For a checkpoint that could not be used.
    pub fn pass_over(&mut self, id: CheckpointId) {
        self.ids.iter_mut().for_each(|ids| ids.retain(|&known| known != id));
    }

    fn checksum(&self, id: CheckpointId, cells: &[u8]) -> [u8; 4] {
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(self.name(id).as_bytes());
        checksum.update(cells);
        checksum.finalize().to_le_bytes()
    }

    /// None if the file is missing or damaged, or there is no memory for it.
    pub fn read(&self, id: CheckpointId, account: &Account) -> Option<(Vec<u8>, Reservation)> {
        // This fails in a folder of another user's, who could have put anything there.
        files::make_private_folder(&self.cache.folder).ok()?;
        let path = self.folder().join(self.name(id));
        let memory = account.reserve(fs::metadata(&path).ok()?.len()).ok()?;
        let mut cells = fs::read(&path).ok()?;
        let checksum = cells.split_off(cells.len().checked_sub(4)?);
        (checksum == self.checksum(id, &cells)).then_some((cells, memory))
    }

    pub fn write(&mut self, id: CheckpointId, cells: &[u8]) {
        if let Err(error) = self.try_write(id, cells) {
            let Cache { folder, complaint, .. } = &*self.cache;
            complaint.call_once(|| tracing::warn!(%error, ?folder, "cannot write to the cache, so resuming will be slower"));
        }
    }

    fn try_write(&mut self, id: CheckpointId, cells: &[u8]) -> io::Result<()> {
        if cells.len() as u64 + 4 > self.cache.max_bytes {
            return Ok(());
        }
        let folder = self.folder();
        files::make_private_folder(&self.cache.folder)?;
        files::make_private_folder(&folder)?;
        // A file that a crash cuts short fails its checksum, so it need not be atomic or durable.
        let mut file = files::open_private(&folder.join(self.name(id)))?;
        file.write_all(cells)?;
        file.write_all(&self.checksum(id, cells))?;
        file.set_len(cells.len() as u64 + 4)?;
        let mut ids = self.list();
        for old in ids.drain(KEPT_FOR_A_BOARD.min(ids.len())..) {
            drop(fs::remove_file(folder.join(self.name(old))));
        }
        self.ids = Some(ids);
        self.cache.sweep();
        Ok(())
    }
}
