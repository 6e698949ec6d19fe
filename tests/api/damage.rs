//! Whatever happens to the store's file, a server gives all that was stored or names the damage.

use std::path::Path;

use lifestream::proto::*;
use rustix::process::Signal;
use tonic::{Code, Status};

use crate::backups::export;
use crate::common::process::command;
use crate::common::*;
use crate::crashes::Dice;
use crate::sessions::edit;

const IDS: [&str; 3] = ["a", "b", "c"];

fn edit_of(id: &str) -> EditSessionRequest {
    EditSessionRequest { request_id: "once".into(), ..setting(id, &[(1, 1)]) }
}

/// The list, each session, and the stored reply to each edit.
async fn contents(mut sessions: Sessions) -> Result<impl PartialEq, Status> {
    let listed = sessions.list_sessions(ListSessionsRequest::default()).await?.into_inner();
    let mut details = Vec::new();
    for id in IDS {
        details.push((export(&sessions, id).await?, edit(&sessions, edit_of(id)).await?));
    }
    Ok((listed, details))
}

fn copy_folder(from: &str) -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    for name in ["FORMAT", "COMMITS"] {
        std::fs::copy(Path::new(from).join(name), copy.path().join(name)).unwrap();
    }
    copy
}

async fn sweep(ending: Signal) {
    let count = std::env::var("DAMAGED_FILES").map_or(60, |count| count.parse().unwrap());
    let mut server = Process::start(&[]);
    for (id, board) in IDS.into_iter().zip([torus(300), pattern(GOSPER_GUN), torus(8)]) {
        create(&server.sessions(), id, board, None).await;
        edit(&server.sessions(), edit_of(id)).await.unwrap();
    }
    let expected = contents(server.sessions()).await.unwrap();
    server.stop(ending);
    let store = server.flag("--store");
    let whole = std::fs::read(Path::new(store).join("sessions.redb")).unwrap();

    // Most of the file is unused, so the flips go where something is written.
    let written: Vec<usize> = (0..whole.len()).filter(|&at| whole[at] != 0).collect();
    let mut dice = Dice(5);
    let mut pick = |among: usize| dice.roll(among as u64) as usize;
    let flip = |at: usize, bit: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << bit;
        (format!("bit {bit} of byte {at}"), bytes)
    };
    let (mut named, mut unharmed) = (0, 0);
    for case in 0..count {
        let (what, bytes) = match (case, case % 6) {
            (0, _) => ("no bytes".into(), Vec::new()),
            (1..=8, _) => flip(9, case - 1),
            (_, 0) => {
                let length = pick(whole.len()) >> pick(12);
                (format!("the first {length} bytes"), whole[..length].to_vec())
            }
            (_, 1 | 2) => flip(pick(320), pick(8)),
            _ => flip(written[pick(written.len())], pick(8)),
        };
        let folder = copy_folder(store);
        std::fs::write(folder.path().join("sessions.redb"), bytes).unwrap();
        match Process::try_on(folder.path().to_str().unwrap(), command()) {
            Err(said) => assert!(
                said.contains("is damaged") && said.ends_with("status: 1"),
                "{what}: {said}"
            ),
            Ok(server) => match contents(server.sessions()).await {
                Err(status) => assert_eq!(status.code(), Code::DataLoss, "{what}: {status}"),
                Ok(found) => {
                    assert!(found == expected, "{what} changed the sessions");
                    unharmed += 1;
                    continue;
                }
            },
        }
        named += 1;
    }
    println!("{named} were named as damaged, and {unharmed} were whole");
    assert!(named > 0 && unharmed > 0);
}

#[tokio::test]
async fn damage_after_a_kill_is_named() {
    sweep(Signal::KILL).await;
}

#[tokio::test]
async fn damage_after_a_clean_stop_is_named() {
    sweep(Signal::TERM).await;
}

#[tokio::test]
async fn a_damaged_default_folder_is_data_loss_and_stops_only_sessions() {
    let home = tempfile::tempdir().unwrap();
    let start = || {
        let mut command = command();
        command.env("HOME", home.path()).env("XDG_DATA_HOME", home.path());
        Process::spawn(command, vec!["--listen".into(), "127.0.0.1:0".into()], None)
    };
    create(&start().sessions(), "a", torus(4), None).await;
    let folder =
        ["lifestream", "Library/Application Support/lifestream"].map(|name| home.path().join(name));
    std::fs::write(folder.iter().find(|path| path.exists()).unwrap().join("sessions.redb"), [])
        .unwrap();
    let server = start();
    assert_refused(
        look(&server.sessions(), "a", None).await,
        Code::DataLoss,
        "SESSION_DAMAGED",
        "empty",
    );
    advance(&server.life(), torus(4), checksums(), 1).await.unwrap();
}
