//! Quotas, reloading, the audit log, and what the metrics say of callers.

use futures_util::future::join_all;
use lifestream::proto::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use tokio::task::JoinSet;
use tonic::{Code, Status};

use crate::common::callers::{Callers, caller, token_of};
use crate::common::database::Database;
use crate::common::*;
use crate::security::Secrets;
use crate::sessions::{delete, edit, list, pause, state, step};
use crate::watching::{take, watch};

const GUESTS: &str = "[anonymous]\nrole = 'guest'\n";

#[track_caller]
fn assert_over_quota<T>(outcome: Result<T, Status>, key: &str) {
    assert_refused(outcome, Code::ResourceExhausted, "QUOTA_EXCEEDED", &format!("quota {key}"));
}

fn slow_stream() -> SimulateRequest {
    SimulateRequest { frames_per_second: 1.0, ..endless(torus(8), checksums()) }
}

async fn share(sessions: &Sessions, id: &str, sharing: Sharing) {
    let request = UpdateSessionRequest {
        session_id: id.into(),
        sharing: sharing.into(),
        ..Default::default()
    };
    sessions.clone().update_session(request).await.unwrap();
}

#[tokio::test]
async fn each_quota_is_named_and_binds_only_its_caller() {
    let quotas = "max_streams = 1\nmax_memory_bytes = '4MiB'\nmax_sessions = 1\n\
                  max_generations_per_second = 5\nmax_request_ids = 1";
    let callers = Callers::new(&(caller("lab", "member", quotas) + &caller("other", "member", "")));
    let server = callers.server(&[]);
    let (mut life, mut sessions) = (server.life_as("lab"), server.sessions_as("lab"));

    let _open = open(&life, slow_stream()).await;
    assert_over_quota(life.simulate(slow_stream()).await, "max_streams");
    assert_over_quota(advance(&life, torus(8192), checksums(), 1).await, "max_memory_bytes");
    advance(&server.life_as("other"), torus(8192), view(Encoding::None), 1).await.unwrap();
    let too_fast = sessions.create_session(new_session("a", torus(8), Some(6.0))).await;
    assert_over_quota(too_fast, "max_generations_per_second");
    assert_eq!(create(&sessions, "a", torus(8), None).await.generations_per_second, 5.0);
    let faster = UpdateSessionRequest {
        session_id: "a".into(),
        generations_per_second: Some(6.0),
        ..Default::default()
    };
    assert_over_quota(sessions.update_session(faster).await, "max_generations_per_second");
    assert_over_quota(
        sessions.create_session(new_session("b", torus(8), None)).await,
        "max_sessions",
    );
    create(&server.sessions_as("other"), "b", torus(8), None).await;

    let first = step(&sessions, "a", 1, "one").await.unwrap();
    assert_over_quota(step(&sessions, "a", 1, "two").await, "max_request_ids");
    assert_eq!(step(&sessions, "a", 1, "one").await.unwrap(), first);
}

#[tokio::test]
async fn a_guest_s_edits_are_held_to_a_rate_and_a_member_s_are_not() {
    let callers = Callers::new(&format!("{GUESTS}{}", caller("maker", "member", "")));
    let server = callers.server(&[]);
    let (maker, guest) = (server.sessions_as("maker"), server.sessions());
    create(&maker, "wall", torus(8), None).await;
    share(&maker, "wall", Sharing::Draw).await;
    let flood = async |sessions| {
        let edits = (0..200).map(|_| edit(sessions, setting("wall", &[(1, 1)])));
        futures_util::future::try_join_all(edits).await
    };
    flood(&maker).await.unwrap();
    assert_over_quota(flood(&guest).await, "max_edits_per_second");
}

#[tokio::test]
async fn a_session_s_memory_is_its_creator_s_and_a_view_s_is_the_watcher_s() {
    let text = caller("lab", "member", "") + &caller("poor", "viewer", "max_memory_bytes = '1MiB'");
    let callers = Callers::new(&text);
    let server = callers.server(&[]);
    create(&server.sessions_as("lab"), "a", torus(4096), Some(100.0)).await;
    let of = |metric: &str, name: &str| {
        server.metric(&format!("lifestream_caller_{metric}{{caller=\"{name}\"}}"))
    };
    let is_charged = async || {
        (of("memory_bytes", "lab") > 2e6 && of("core_milliseconds_total", "lab") > 50.0)
            .then_some(())
    };
    eventually("the creator's metrics", is_charged).await;

    let poor = server.sessions_as("poor");
    assert_over_quota(look(&poor, "a", Some(view(Encoding::Bitmap))).await, "max_memory_bytes");
    assert!(!state(&poor, "a").await.paused);
    let _watching = watch(&poor, watching("a", view(Encoding::None), Some(1 << 40))).await;
    eventually("the stream to be counted", async || (of("streams", "poor") == 1.0).then_some(()))
        .await;
    assert_eq!(
        server.metric("lifestream_calls_total{method=\"GetSession\",code=\"RESOURCE_EXHAUSTED\"}"),
        1.0
    );
    assert_eq!(server.metric("lifestream_call_duration_seconds_count{method=\"GetSession\"}"), 2.0);
}

#[tokio::test]
async fn anonymous_callers_have_a_quota_for_each_network_and_one_together() {
    let callers = Callers::new(&format!("{GUESTS}max_streams = 1\nmax_total_streams = 3"));
    for is_trusted in [true, false] {
        let server = callers
            .server(&["--trusted-proxy", if is_trusted { "127.0.0.0/8" } else { "10.0.0.1" }]);
        let stream = async |address: &str| {
            let headers = Headers(vec![("x-forwarded-for", address.into())]);
            Life::new(headers.over(endpoint(&server.address))).simulate(slow_stream()).await
        };
        let _first = stream("2001:db8:0:1::1").await.unwrap();
        assert_over_quota(stream("2001:db8:0:1::2").await, "max_streams");
        if is_trusted {
            let _others =
                [stream("2001:db8:0:2::1").await.unwrap(), stream("192.0.2.1").await.unwrap()];
            assert_over_quota(stream("192.0.2.2").await, "max_total_streams");
        } else {
            assert_over_quota(stream("192.0.2.1").await, "max_streams");
        }
    }
}

#[tokio::test]
async fn request_ids_are_each_caller_s_own_and_the_store_s_limit_outlasts_a_restart() {
    let callers = Callers::new(&(caller("a", "admin", "") + &caller("b", "admin", "")));
    let mut server = callers.server(&["--max-request-ids", "2"]);
    create(&server.sessions_as("a"), "s", torus(8), None).await;
    for (name, generation) in [("a", 1), ("b", 2), ("a", 1)] {
        assert_eq!(
            step(&server.sessions_as(name), "s", 1, "x").await.unwrap().generation(),
            generation
        );
    }
    server.restart(rustix::process::Signal::KILL);
    let sessions = server.sessions_as("b");
    assert_eq!(step(&sessions, "s", 1, "x").await.unwrap().generation(), 2);
    assert_refused(
        step(&sessions, "s", 1, "y").await,
        Code::ResourceExhausted,
        "SERVER_BUSY",
        "request ids",
    );
    step(&sessions, "s", 1, "").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_creator_s_sessions_are_counted_over_all_replicas() {
    let (callers, database) =
        (Callers::new(&caller("lab", "member", "max_sessions = 3")), Database::start());
    let replicas = [(); 2].map(|()| callers.server(&["--store", &database.url()]));
    let make = async |index: usize| {
        let new = new_session(&index.to_string(), torus(8), None);
        replicas[index % 2].sessions_as("lab").create_session(new).await
    };
    let (made, refused): (Vec<_>, Vec<_>) =
        join_all((0..20).map(make)).await.into_iter().partition(Result::is_ok);
    assert_eq!(made.len(), 3);
    refused.into_iter().for_each(|refusal| assert_over_quota(refusal, "max_sessions"));
}

#[tokio::test]
async fn making_a_session_private_ends_others_streams_and_hides_it_from_their_pages() {
    let callers = Callers::new(&(GUESTS.to_owned() + &caller("lab", "member", "")));
    let server = callers.server(&[]);
    let (lab, anonymous) = (server.sessions_as("lab"), server.sessions());
    for id in ["a", "b", "c"] {
        create(&lab, id, torus(8), Some(50.0)).await;
    }
    let mut own = watch(&lab, watching("b", checksums(), None)).await;
    let sampled =
        WatchSessionRequest { max_frames_per_second: 0.001, ..watching("b", checksums(), None) };
    let requests =
        [watching("b", checksums(), None), watching("b", checksums(), Some(1 << 40)), sampled];
    let others = join_all(requests.map(|request| watch(&anonymous, request))).await;
    share(&lab, "b", Sharing::Private).await;
    for stream in others {
        assert_refused(
            drain(stream).await.1,
            Code::NotFound,
            "SESSION_NOT_FOUND",
            "there is no session b",
        );
    }
    take(&mut own, 30).await;

    let request = ListSessionsRequest { page_size: 1, ..Default::default() };
    let page = anonymous.clone().list_sessions(request).await.unwrap().into_inner();
    assert_eq!((page.sessions.len(), &*page.next_page_token), (1, "from.c"));
    share(&lab, "b", Sharing::Watch).await;
    take(&mut watch(&anonymous, watching("b", checksums(), None)).await, 3).await;
    assert_eq!(list(&anonymous).await.len(), 3);
}

#[tokio::test]
async fn a_reload_applies_whole_or_not_at_all() {
    let callers = Callers::new(
        &(caller("a", "guest", "") + &caller("b", "guest", "") + &caller("c", "guest", "")),
    );
    let server = callers.server(&[]);
    let [a, b, mut c] = [
        open(&server.life_as("a"), slow_stream()).await,
        open(&server.life_as("b"), slow_stream()).await,
        open(&server.life_as("c"), slow_stream()).await,
    ];
    callers.write("[anonymous]\nrole = 'guest'\nmax_steams = 1");
    assert!(server.reload().await.contains("line 3: unknown field `max_steams`"));
    assert_refused(
        server.life().simulate(slow_stream()).await,
        Code::Unauthenticated,
        "BAD_TOKEN",
        "Bearer",
    );
    advance(&server.life_as("a"), torus(8), checksums(), 1).await.unwrap();

    callers.write(
        &(GUESTS.to_owned()
            + &caller("b", "viewer", "")
            + &caller("c", "member", "max_streams = 1")),
    );
    server.reload().await;
    assert_refused(drain(a).await.1, Code::Unauthenticated, "BAD_TOKEN", "withdrawn");
    assert_refused(drain(b).await.1, Code::PermissionDenied, "NOT_ALLOWED", "role");
    assert_refused(
        server.life_as("a").simulate(slow_stream()).await,
        Code::Unauthenticated,
        "BAD_TOKEN",
        "not known",
    );
    assert_over_quota(server.life_as("c").simulate(slow_stream()).await, "max_streams");
    create(&server.sessions_as("c"), "s", torus(8), None).await;
    while c.message().await.unwrap().unwrap().frames[0].generation() < 2 {}
}

/// Watches up to generation `end`. When its token is withdrawn, it resumes with the new one.
/// `uncut` counts the frames that come before that.
async fn watch_through_rotation(
    [old, new]: [Sessions; 2],
    end: u64,
    uncut: Arc<AtomicU64>,
) -> usize {
    let (mut stream, mut next, mut resumptions) =
        (watch(&old, watching("a", checksums(), Some(0))).await, 0, 0);
    while next <= end {
        match stream.message().await {
            Ok(message) => {
                for frame in message.unwrap().frames {
                    assert_eq!(frame.generation(), next);
                    next += 1;
                    uncut.fetch_add(u64::from(resumptions == 0), SeqCst);
                }
            }
            Err(status) => {
                assert_eq!(reason(&status), "BAD_TOKEN", "{status}");
                (stream, resumptions) =
                    (watch(&new, watching("a", checksums(), Some(next))).await, resumptions + 1);
            }
        }
    }
    resumptions
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_and_a_certificate_are_rotated_under_a_thousand_streams() {
    let (secrets, renewed) = (Secrets::new(), Secrets::new());
    let admin = caller("admin", "admin", "");
    let new = caller("new", "viewer", "").replace("callers.new", "callers.screen");
    let old = caller("old", "viewer", "").replace("callers.old", "callers.screen");
    let digest = |table: &str| table.split(['[', ']']).nth(3).unwrap().to_owned();
    let both = old.replace(&digest(&old), &format!("{}, {}", digest(&old), digest(&new)));
    let callers = Callers::new(&(admin.clone() + &old));
    let server =
        callers.server(&["--tls-cert", &secrets.path("cert"), "--tls-key", &secrets.path("key")]);
    let connect = |name, trusted: &Secrets| {
        Sessions::new(token_of(name).over(trusted.endpoint(&server, None)))
    };
    let control = connect("admin", &secrets);
    create(&control, "a", torus(16), None).await;
    let clients = [(); 10].map(|()| [connect("old", &secrets), connect("new", &renewed)]);
    let uncut = Arc::new(AtomicU64::new(0));
    let watchers = JoinSet::from_iter(
        (0..1000)
            .map(|index| watch_through_rotation(clients[index % 10].clone(), 31, uncut.clone())),
    );
    let streams = || server.metric("lifestream_caller_streams{caller=\"screen\"}");
    eventually("all streams", async || (streams() == 1000.0).then_some(())).await;
    let step_ten = async || {
        for _ in 0..10 {
            step(&control, "a", 1, "").await.unwrap();
        }
    };

    // A key that does not match is a bad file too, as when only one of the two has been copied.
    std::fs::write(secrets.path("cert"), renewed.text("cert")).unwrap();
    assert!(server.reload().await.contains("nothing was reloaded"));
    std::fs::write(secrets.path("key"), renewed.text("key")).unwrap();
    callers.write(&(admin.clone() + &both));
    tokio::join!(step_ten(), server.reload());
    assert!(
        look(&connect("old", &secrets), "a", None).await.is_err(),
        "the old certificate is still served"
    );
    step(&control, "a", 1, "").await.unwrap();
    let all_uncut = async || (uncut.load(SeqCst) == 12 * 1000).then_some(());
    eventually("generations 0 to 11 on the old token", all_uncut).await;

    callers.write(&(admin + &new));
    tokio::join!(step_ten(), server.reload());
    step_ten().await;
    assert_eq!(watchers.join_all().await, [1; 1000]);
}

#[tokio::test]
async fn the_audit_log_names_changes_and_denials_but_no_drawing_and_no_token() {
    let callers = Callers::new(&(GUESTS.to_owned() + &caller("lab", "member", "")));
    let server = callers.server(&[]);
    let lab = server.sessions_as("lab");
    create(&lab, "a", torus(8), Some(1.0)).await;
    edit(&lab, setting("a", &[(1, 1)])).await.unwrap();
    edit(&lab, EditSessionRequest { clear_all: true, ..setting("a", &[]) }).await.unwrap();
    pause(&lab, "a", true).await.unwrap();
    join_all([(); 2].map(|()| step(&lab, "a", 3, "twice"))).await;
    delete(&server.sessions(), "a").await.unwrap_err();
    share(&lab, "a", Sharing::Private).await;
    look(&server.sessions(), "a", None).await.unwrap_err();
    let intruder = server.sessions_as("intruder");
    join_all((0..200).map(|_| look(&intruder, "a", None))).await;
    delete(&lab, "a").await.unwrap();

    let log = eventually("the last line", async || {
        Some(server.log()).filter(|log| log.contains("deleted"))
    })
    .await;
    assert!(!log.contains("token-"), "{log}");
    let lines = log.lines().filter_map(|line| Some(line.split_once("audit: ")?.1.replace('"', "")));
    let (flood, lines): (Vec<_>, Vec<_>) = lines.partition(|line| line.contains("BAD_TOKEN"));
    assert!((1..50).contains(&flood.len()), "{log}");
    let expected = [
        ("changed caller=lab", "CreateSession", "change=created"),
        ("changed caller=lab", "EditSession", "change=cleared"),
        ("changed caller=lab", "UpdateSession", "change=paused"),
        ("changed caller=lab", "StepSession", "change=stepped by 3"),
        ("denied caller=anonymous", "DeleteSession", "reason=NOT_ALLOWED"),
        ("changed caller=lab", "UpdateSession", "change=sharing private"),
        ("denied caller=anonymous", "GetSession", "reason=PRIVATE"),
        ("changed caller=lab", "DeleteSession", "change=deleted"),
    ];
    assert_eq!(
        lines,
        expected.map(|(who, method, what)| format!(
            "{who} address=127.0.0.1 method={method} session=a {what}"
        ))
    );
}
