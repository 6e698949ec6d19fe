//! Every call, by every kind of caller, on a session with each sharing.

use std::collections::BTreeSet;

use lifestream::proto::*;
use tonic::{Code, Status};

use crate::backups::export;
use crate::common::callers::{Callers, caller, token_of};
use crate::common::database::Database;
use crate::common::*;
use crate::security::{Secrets, TOKEN};
use crate::sessions::{delete, edit, list, pause, step};

/// The columns of the table. The creator is known by its certificate, and the last by `--token-file`.
const CALLERS: [&str; 7] =
    ["viewer", "anonymous", "guest", "member", "creator", "admin", "unnamed"];

/// For sharing PRIVATE, WATCH and DRAW: `+` is allowed, `-` is NOT_ALLOWED, and `?` is NOT_FOUND.
#[rustfmt::skip]
const TABLE: [(&str, [&str; 3]); 28] = [
    ("GetServerInfo",            ["+++++++", "+++++++", "+++++++"]),
    ("Simulate",                 ["-++++++", "-++++++", "-++++++"]),
    ("Play",                     ["-++++++", "-++++++", "-++++++"]),
    ("SimulateBatch",            ["-++++++", "-++++++", "-++++++"]),
    ("Advance",                  ["-++++++", "-++++++", "-++++++"]),
    ("Analyze",                  ["-++++++", "-++++++", "-++++++"]),
    ("Identify",                 ["-++++++", "-++++++", "-++++++"]),
    ("SearchSoups",              ["-++++++", "-++++++", "-++++++"]),
    ("CreateSession",            ["---++++", "---++++", "---++++"]),
    ("CreateSession for another", ["-----++", "-----++", "-----++"]),
    ("CreateSession for all",    ["-----++", "-----++", "-----++"]),
    ("ListSessions",             ["????+++", "+++++++", "+++++++"]),
    ("GetSession",               ["????+++", "+++++++", "+++++++"]),
    ("GetSession with a view",   ["????+++", "+++++++", "+++++++"]),
    ("WatchSession",             ["????+++", "+++++++", "+++++++"]),
    ("EditSession set",          ["????+++", "----+++", "-++++++"]),
    ("EditSession clear",        ["????+++", "----+++", "-++++++"]),
    ("EditSession stamp",        ["????+++", "----+++", "-++++++"]),
    ("EditSession clear_all",    ["????+++", "----+++", "----+++"]),
    ("EditSession soup",         ["????+++", "----+++", "----+++"]),
    ("UpdateSession pause",      ["????+++", "----+++", "----+++"]),
    ("UpdateSession speed",      ["????+++", "----+++", "----+++"]),
    ("UpdateSession sharing",    ["????+++", "----+++", "----+++"]),
    ("StepSession",              ["????+++", "----+++", "----+++"]),
    ("DeleteSession",            ["????+++", "----+++", "----+++"]),
    ("ExportSession",            ["????+++", "+++++++", "+++++++"]),
    ("ImportSession of the creator's", ["----+++", "----+++", "----+++"]),
    ("ImportSession for all",    ["-----++", "-----++", "-----++"]),
];

async fn perform(row: &str, transport: &Transport, id: &str) -> Result<(), Status> {
    let (mut life, mut sessions) = (Life::new(transport.clone()), Sessions::new(transport.clone()));
    let (board, new) = (Some(torus(8)), new_session(&format!("new-{id}"), torus(8), None));
    let no_edit = EditSessionRequest { session_id: id.into(), ..Default::default() };
    let no_update = UpdateSessionRequest { session_id: id.into(), ..Default::default() };
    let stamp = Stamp { pattern: GLIDER.into(), x: 7, wrap: true, ..Default::default() };
    let soup = Some(Soup { width: 8, height: 8, ..Default::default() });
    match row {
        "GetServerInfo" => life.get_server_info(GetServerInfoRequest {}).await.map(drop),
        "Simulate" => frames(&life, until(1, torus(8), checksums())).await.map(drop),
        "Play" => {
            let start = play_request::Command::Start(playing::paused(torus(8), checksums()));
            let requests = tokio_stream::iter([PlayRequest { command: Some(start) }]);
            life.play(requests).await?.into_inner().message().await.map(drop)
        }
        "SimulateBatch" => life.simulate_batch(crate::batches::soups(8, 1)).await.map(drop),
        "Advance" => advance(&life, torus(8), checksums(), 1).await.map(drop),
        "Analyze" => life.analyze(AnalyzeRequest { board, max_generations: 9 }).await.map(drop),
        "Identify" => life.identify(IdentifyRequest { board, max_generations: 9 }).await.map(drop),
        "SearchSoups" => life
            .search_soups(SearchSoupsRequest { count: Some(1), ..Default::default() })
            .await
            .map(drop),
        "CreateSession" => sessions.create_session(new).await.map(drop),
        "CreateSession for another" => sessions
            .create_session(CreateSessionRequest { creator: "other".into(), ..new })
            .await
            .map(drop),
        "CreateSession for all" => sessions
            .create_session(CreateSessionRequest { open_to_members: true, ..new })
            .await
            .map(drop),
        "ListSessions" => match list(&sessions).await.iter().any(|found| found.session_id == id) {
            true => Ok(()),
            false => Err(Status::not_found("")),
        },
        "GetSession" => look(&sessions, id, None).await.map(drop),
        "GetSession with a view" => look(&sessions, id, Some(checksums())).await.map(drop),
        "WatchSession" => sessions.watch_session(watching(id, checksums(), None)).await.map(drop),
        "EditSession set" => edit(&sessions, setting(id, &[(1, 1)])).await.map(drop),
        "EditSession clear" => {
            edit(&sessions, EditSessionRequest { clear_cells: Some(points(&[(1, 1)])), ..no_edit })
                .await
                .map(drop)
        }
        "EditSession stamp" => {
            edit(&sessions, EditSessionRequest { stamps: vec![stamp], ..no_edit }).await.map(drop)
        }
        "EditSession clear_all" => {
            edit(&sessions, EditSessionRequest { clear_all: true, ..no_edit }).await.map(drop)
        }
        "EditSession soup" => {
            edit(&sessions, EditSessionRequest { soup, ..no_edit }).await.map(drop)
        }
        "UpdateSession pause" => pause(&sessions, id, false).await.map(drop),
        "UpdateSession speed" => sessions
            .update_session(UpdateSessionRequest { generations_per_second: Some(5.0), ..no_update })
            .await
            .map(drop),
        "UpdateSession sharing" => sessions
            .update_session(UpdateSessionRequest { sharing: Sharing::Draw.into(), ..no_update })
            .await
            .map(drop),
        "StepSession" => step(&sessions, id, 1, "").await.map(drop),
        "DeleteSession" => delete(&sessions, id).await,
        "ExportSession" => export(&sessions, id).await.map(drop),
        "ImportSession of the creator's" | "ImportSession for all" => {
            let open_to_members = row.ends_with("all");
            let session = Some(Session {
                session_id: new.session_id,
                info: Some(BoardInfo { topology: Topology::Infinite.into(), ..Default::default() }),
                generations_per_second: 1.0,
                creator: if open_to_members { "" } else { "creator" }.into(),
                open_to_members,
                ..Default::default()
            });
            let cells = zstd::bulk::compress(&[], 1).unwrap().into();
            sessions
                .import_session(ImportSessionRequest { replace: false, session, cells })
                .await
                .map(drop)
        }
        _ => panic!("there is no request for {row}"),
    }
}

/// The replicas' own certificate is an admin's, so taking it for the caller's would show.
fn callers() -> Callers {
    let named = ["viewer", "guest", "member", "admin"].map(|role| caller(role, role, "")).concat();
    let creator = caller("creator", "member", "certificate_names = ['Creator.test']");
    let replica = caller("replica", "admin", "certificate_names = ['replica.test']");
    Callers::new(&format!("[anonymous]\nrole = 'guest'\n{named}{creator}{replica}"))
}

fn connect(name: &str, secrets: &Secrets, server: &Process) -> Transport {
    let (headers, certified) = match name {
        "anonymous" => (Headers::default(), None),
        "creator" => (Headers::default(), Some("creator.test")),
        "unnamed" => {
            (Headers(vec![("authorization", format!("Bearer {TOKEN}"))]), Some("nobody.test"))
        }
        _ => (token_of(name), None),
    };
    headers.over(secrets.endpoint(server, certified.map(|name| secrets.certify(name))))
}

/// Each session is `owner`'s, and each call goes to `front`.
async fn check_table(secrets: &Secrets, owner: &Process, front: &Process) {
    let mut creator = Sessions::new(connect("creator", secrets, owner));
    let admin = Sessions::new(connect("admin", secrets, front));
    let transports = CALLERS.map(|name| connect(name, secrets, front));
    for (row, expected) in TABLE {
        for (sharing, expected) in
            [Sharing::Private, Sharing::Watch, Sharing::Draw].into_iter().zip(expected)
        {
            let mut found = String::new();
            for transport in &transports {
                let new = CreateSessionRequest {
                    sharing: sharing.into(),
                    ..new_session("a", torus(8), None)
                };
                creator.create_session(new).await.unwrap();
                let before = look(&creator, "a", None).await.unwrap();
                found.push(match perform(row, transport, "a").await {
                    Ok(()) => '+',
                    Err(status) => {
                        assert_eq!(look(&creator, "a", None).await.unwrap(), before, "{row}");
                        match (status.code(), reason(&status).as_str()) {
                            (Code::PermissionDenied, "NOT_ALLOWED") => '-',
                            (Code::NotFound, _) => '?',
                            _ => panic!("{row}: {status}"),
                        }
                    }
                });
                drop((delete(&creator, "a").await, delete(&admin, "new-a").await));
            }
            assert_eq!(found, expected, "{row} with {sharing:?}");
        }
    }
}

#[test]
fn the_table_has_every_call_in_the_protos() {
    let protos = std::fs::read_dir("proto/life/v1").unwrap();
    let text: String =
        protos.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let calls = text.lines().filter_map(|line| line.trim().strip_prefix("rpc ")?.split('(').next());
    let rows = TABLE.iter().filter_map(|(row, _)| row.split(' ').next());
    assert_eq!(calls.collect::<BTreeSet<_>>(), rows.collect());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_table_holds_on_one_server() {
    let (secrets, callers) = (Secrets::new(), callers());
    let server = secrets.server(&["--callers", &callers.path()]);
    check_table(&secrets, &server, &server).await;

    let bare_token = Headers(vec![("authorization", format!("Bearer {TOKEN}"))]);
    let refusal =
        perform("GetServerInfo", &bare_token.over(secrets.endpoint(&server, None)), "").await;
    assert_refused(refusal, Code::Unauthenticated, "BAD_TOKEN", "client certificate");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn the_table_holds_through_a_forwarding_replica() {
    let (secrets, callers, database) = (Secrets::new(), callers(), Database::start());
    let [owner, front] = [(); 2]
        .map(|()| secrets.server(&["--callers", &callers.path(), "--store", &database.url()]));
    check_table(&secrets, &owner, &front).await;
    let line = "caller=\"creator\" address=127.0.0.1 method=\"StepSession\"";
    assert!(owner.log().contains(line) && !front.log().contains(line), "nothing was forwarded");
}

#[tokio::test]
async fn a_client_cannot_pass_for_a_replica() {
    let (secrets, callers) = (Secrets::new(), callers());
    let server = secrets.server(&["--callers", &callers.path()]);
    let claim = [
        ("lifestream-forwarded", "1"),
        ("lifestream-address", "192.0.2.1"),
        ("lifestream-certificate", "replica.test"),
    ];
    let info = async |secret: Option<&str>| {
        let headers = claim.into_iter().chain(secret.map(|secret| ("lifestream-secret", secret)));
        let headers = Headers(headers.map(|(name, value)| (name, value.into())).collect());
        Life::new(headers.over(secrets.endpoint(&server, None)))
            .get_server_info(GetServerInfoRequest {})
            .await
    };
    let honest = info(None).await.unwrap().into_inner();
    assert_eq!((&*honest.caller, &*honest.role), ("anonymous", "guest"));
    for guess in ["", "1"] {
        assert_refused(info(Some(guess)).await, Code::Unavailable, "FAILING_OVER", "");
    }
}

#[tokio::test]
async fn a_new_session_is_private_and_an_outsider_causes_no_work_on_it() {
    let callers =
        Callers::new(&format!("[anonymous]\nrole = 'guest'\n{}", caller("m", "member", "")));
    let mut server = callers.server(&[]);
    let request = CreateSessionRequest { sharing: 0, ..new_session("a", torus(4000), None) };
    let made = server.sessions_as("m").create_session(request).await.unwrap().into_inner().session;
    assert_eq!(made.unwrap().sharing(), Sharing::Private);
    server.restart(rustix::process::Signal::TERM);

    let outsider = server.sessions();
    let stamp = Some(Stamp { pattern: "3o?".into(), ..Default::default() });
    let malformed = EditSessionRequest { stamp, ..setting("a", &[]) };
    for outcome in [
        look(&outsider, "a", None).await.map(drop),
        crate::backups::export(&outsider, "a").await.map(drop),
        crate::sessions::edit(&outsider, malformed).await.map(drop),
    ] {
        assert_refused(outcome, Code::NotFound, "SESSION_NOT_FOUND", "no session");
    }
    // Loading the session would keep its task for a minute.
    let gone = async || (server.metric("lifestream_sessions_held") == 0.0).then_some(());
    tokio::time::timeout(PATIENCE / 2, eventually("the task's end", gone)).await.unwrap();
    assert_eq!(server.metric("lifestream_caller_memory_bytes{caller=\"m\"}"), 0.0);
}
