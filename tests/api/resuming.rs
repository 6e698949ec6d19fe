//! The cache of checkpoints on disk.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use lifestream::proto::play_request::Command;
use lifestream::proto::*;
use rustix::process::Signal;

use crate::common::callers::{Callers, caller};
use crate::common::playing::{Playing, paused};
use crate::common::*;
use crate::play::chaos;

const FAR: u64 = 1 << 50;

fn checkpoints(cache: &Path) -> Vec<PathBuf> {
    let callers = fs::read_dir(cache.join("checkpoints")).into_iter().flatten().flatten();
    callers
        .flat_map(|caller| fs::read_dir(caller.path()).unwrap())
        .map(|file| file.unwrap().path())
        .collect()
}

fn generation_of(checkpoint: &Path) -> u64 {
    checkpoint.file_name().unwrap().to_str().unwrap().split('-').nth(1).unwrap().parse().unwrap()
}

/// Computes until there is a new checkpoint, and returns that.
async fn leave_a_checkpoint(life: &Life, cache: &Path, board: Board) -> PathBuf {
    let known = checkpoints(cache);
    let request = SimulateRequest { start_generation: Some(FAR), ..endless(board, checksums()) };
    let mut stream = open(life, request).await;
    let found = eventually("a checkpoint", async || {
        checkpoints(cache).into_iter().find(|path| !known.contains(path))
    })
    .await;
    // Progress that comes later shows that the file is whole.
    while stream.message().await.unwrap().unwrap().generation_reached() <= generation_of(&found) {}
    found
}

/// A copy that claims a generation which nothing could compute, so only its use explains a reply.
fn forge(checkpoint: &Path) -> PathBuf {
    let name = checkpoint.file_name().unwrap().to_str().unwrap();
    let name = name.replacen(&format!("-{}-", generation_of(checkpoint)), &format!("-{FAR}-"), 1);
    let mut bytes = fs::read(checkpoint).unwrap();
    bytes.truncate(bytes.len() - 4);
    bytes.extend(crc32fast::hash(&[name.as_bytes(), &bytes].concat()).to_le_bytes());
    fs::write(checkpoint.with_file_name(&name), bytes).unwrap();
    checkpoint.with_file_name(name)
}

/// Whether the far generation comes at once, and not a report of progress.
async fn resumes(life: &Life, request: SimulateRequest) -> bool {
    let request = SimulateRequest { start_generation: Some(FAR), ..request };
    !open(life, request).await.message().await.unwrap().unwrap().frames.is_empty()
}

#[tokio::test]
async fn a_checkpoint_outlives_a_kill_and_serves_only_the_same_caller_and_board() {
    let (cache, callers) = (
        tempfile::tempdir().unwrap(),
        Callers::new(&(caller("a", "member", "") + &caller("b", "member", ""))),
    );
    let flags = ["--cache", cache.path().to_str().unwrap()];
    let mut server = callers.server(&flags);
    frames(&server.life_as("a"), until(50, chaos(), checksums())).await.unwrap();
    assert!(!cache.path().join("checkpoints").exists(), "little work wrote something");
    let checkpoint = leave_a_checkpoint(&server.life_as("a"), cache.path(), chaos()).await;
    assert_private(checkpoint.parent().unwrap());
    server.stop(Signal::KILL);

    let (server, uncached) = (callers.server(&flags), Process::start(&["--max-cache-bytes", "0"]));
    let (life, later) = (server.life_as("a"), generation_of(&checkpoint) + 99);
    let expected = advance(&uncached.life(), chaos(), checksums(), later).await.unwrap();
    assert_eq!(advance(&life, chaos(), checksums(), later).await.unwrap(), expected);

    let (forged, same) = (forge(&checkpoint), endless(chaos(), checksums()));
    assert!(resumes(&life, same.clone()).await);
    assert_eq!(advance(&life, chaos(), checksums(), FAR).await.unwrap().generation(), FAR);
    let mut playing = Playing::start(&life, paused(chaos(), checksums())).await;
    assert_eq!(playing.frame_after(Command::Seek(FAR)).await.generation(), FAR);
    let edit = Edit { generation: Some(3), set_cells: Some(points(&[(1, 1)])), ..Edit::default() };
    let mut edited =
        Playing::start(&life, Start { edits: vec![edit], ..paused(chaos(), checksums()) }).await;
    edited.send(Command::Seek(FAR));
    assert_eq!(edited.next().await.frames, []);
    drop(edited);

    assert!(!resumes(&server.life_as("b"), same.clone()).await);
    assert!(!resumes(&life, SimulateRequest { stop_when_settled: true, ..same.clone() }).await);
    for other in [
        Board { rule: "B2/S0".into(), ..chaos() },
        Board { generation: Some(2), ..chaos() },
        Board { topology: Topology::Bounded.into(), ..chaos() },
    ] {
        assert!(!resumes(&life, endless(other, checksums())).await);
    }

    let mut bytes = fs::read(forge(&forge_source(cache.path(), &checkpoint))).unwrap();
    bytes[999] ^= 1;
    fs::write(&forged, bytes).unwrap();
    assert!(!resumes(&life, same.clone()).await, "a damaged checkpoint was used");
    forge(&forge_source(cache.path(), &checkpoint));
    let long_ago = SystemTime::now() - Duration::from_secs(8 * 24 * 3600);
    fs::File::options().write(true).open(&forged).unwrap().set_modified(long_ago).unwrap();
    assert!(!resumes(&life, same).await && !forged.exists());
}

/// Any true checkpoint of the same board, since newer ones may have taken this one's place.
fn forge_source(cache: &Path, checkpoint: &Path) -> PathBuf {
    let board = |path: &Path| path.to_str().unwrap().rsplitn(4, '-').last().unwrap().to_owned();
    checkpoints(cache)
        .into_iter()
        .find(|path| board(path) == board(checkpoint) && generation_of(path) < FAR)
        .unwrap()
}

#[tokio::test]
async fn a_full_cache_takes_from_whoever_has_most_and_a_broken_one_is_no_error() {
    let (cache, callers) = (
        tempfile::tempdir().unwrap(),
        Callers::new(&(caller("a", "member", "") + &caller("b", "member", ""))),
    );
    let server =
        callers.server(&["--cache", cache.path().to_str().unwrap(), "--max-cache-bytes", "768KiB"]);
    let modest = leave_a_checkpoint(&server.life_as("a"), cache.path(), chaos()).await;
    for generation in 1..=3 {
        leave_a_checkpoint(
            &server.life_as("b"),
            cache.path(),
            Board { generation: Some(generation), ..chaos() },
        )
        .await;
    }
    let left = checkpoints(cache.path());
    assert!(
        left.len() == 3 && left.iter().any(|path| path.parent() == modest.parent()),
        "{left:?}"
    );

    let server = Process::start(&["--cache", "/dev/null/cache"]);
    let mut stream = open(
        &server.life(),
        SimulateRequest { start_generation: Some(FAR), ..endless(chaos(), checksums()) },
    )
    .await;
    eventually("the warning", async || {
        server.log().contains("cannot write to the cache").then_some(())
    })
    .await;
    for _ in 0..4 {
        stream.message().await.unwrap().unwrap();
    }
}
