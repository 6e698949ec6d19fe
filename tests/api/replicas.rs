//! Several replicas on one PostgreSQL, behind nginx.

use std::time::{Duration, Instant};

use lifestream::proto::*;
use rustix::process::Signal;
use tonic::Code;

use crate::common::database::{Database, PASSWORD};
use crate::common::nginx::Nginx;
use crate::common::process::refusal;
use crate::common::*;
use crate::crashes::{BUSY, Clients, Dice, ID};
use crate::security::{Secrets, TOKEN, bearing};
use crate::sessions::{delete, edit, state};
use crate::watching::{take, watch};

struct Cluster {
    nginx: Nginx,
    replicas: Vec<Process>,
    database: Database,
}

impl Cluster {
    fn start(flags: &[&str]) -> Self {
        let (database, start) = (Database::start(), |url: &str| {
            Process::start_fixed(&[&["--store", url], flags].concat())
        });
        let replicas: Vec<_> = (0..3).map(|_| start(&database.url())).collect();
        let nginx =
            Nginx::start(&replicas.iter().map(|replica| &*replica.address).collect::<Vec<_>>());
        Self { nginx, replicas, database }
    }

    fn owner_address(&self) -> String {
        self.database.execute(
            "SELECT address FROM lifestream_sessions JOIN lifestream_replicas r ON r.id = owner",
        )
    }

    async fn owner(&self) -> usize {
        let find = async || {
            Some(self.owner_address())
                .and_then(|owner| self.replicas.iter().position(|r| r.address == owner))
        };
        eventually("an owner", find).await
    }

    /// Waits, without calling, for a replica other than `old` to own the session.
    async fn takeover(&self, old: usize, what: &str) {
        let started = Instant::now();
        eventually("a takeover", async || (self.owner().await != old).then_some(())).await;
        println!("taken over {:.2?} after {what}", started.elapsed());
    }
}

/// Runs the crash checker through nginx while `fault` happens, twice.
async fn check_under(fault: impl AsyncFn(&mut Cluster, usize)) {
    let mut cluster = Cluster::start(&[]);
    let (clients, mut dice) = (Clients::start(&cluster.nginx.address, BUSY).await, Dice(7));
    for _ in 0..2 {
        clients.progress().await;
        dice.wait(1500).await;
        let owner = cluster.owner().await;
        fault(&mut cluster, owner).await;
    }
    clients.progress().await;
    clients.check().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and nginx"]
async fn history_holds_when_the_owner_is_killed() {
    check_under(async |cluster, owner| {
        cluster.replicas[owner].stop(Signal::KILL);
        cluster.takeover(owner, "SIGKILL").await;
        cluster.replicas[owner].resume();
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and nginx"]
async fn history_holds_when_the_owner_freezes_past_its_lease() {
    check_under(async |cluster, owner| {
        cluster.replicas[owner].signal(Signal::STOP);
        cluster.takeover(owner, "SIGSTOP").await;
        tokio::time::sleep(Duration::from_secs(2)).await;
        cluster.replicas[owner].signal(Signal::CONT);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and nginx"]
async fn history_holds_when_the_database_restarts() {
    check_under(async |cluster, owner| {
        cluster.database.crash();
        let replica = &cluster.replicas[owner];
        let refusal =
            eventually("a refusal", async || look(&replica.sessions(), ID, None).await.err()).await;
        assert_eq!(refusal.code(), Code::Unavailable);
        assert_eq!(
            frames(&replica.life(), until(9, torus(8), checksums())).await.unwrap().len(),
            10
        );
        cluster.database.resume();
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and nginx"]
async fn history_holds_through_a_rolling_restart() {
    check_under(async |cluster, _| {
        for replica in &mut cluster.replicas {
            assert!(replica.stop(Signal::TERM).success());
            replica.resume();
            tokio::time::sleep(Duration::from_millis(400)).await;
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and nginx"]
async fn running_sessions_are_taken_over_unasked() {
    let mut cluster = Cluster::start(&[]);
    create(&cluster.replicas[0].sessions(), "a", torus(16), Some(50.0)).await;
    for signal in [Signal::KILL, Signal::TERM] {
        let old = cluster.owner().await;
        let before = state(&cluster.replicas[old].sessions(), "a").await.generation();
        cluster.replicas[old].stop(signal);
        cluster.takeover(old, &format!("{signal:?}")).await;
        let heir = &cluster.replicas[cluster.owner().await];
        eventually("it to run", async || {
            (heir.metric("lifestream_generations_total") > 0.0).then_some(())
        })
        .await;
        assert!(state(&heir.sessions(), "a").await.generation() > before);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and nginx"]
async fn any_replica_takes_any_call_and_stalled_watchers_block_none() {
    let cluster = Cluster::start(&["--max-sessions", "1"]);
    let [owner, other, third] = [0, 1, 2].map(|index| cluster.replicas[index].sessions());
    create(&owner, "a", Board { rule: "B2/S".into(), ..torus(512) }, Some(200.0)).await;
    let second = other.clone().create_session(new_session("b", torus(4), None)).await;
    assert_refused(second, Code::ResourceExhausted, "LIMIT_EXCEEDED", "--max-sessions");

    let mut stalled = Vec::new();
    for _ in 0..8 {
        stalled.push(watch(&other, watching("a", view(Encoding::Bitmap), None)).await);
    }
    let mut reader = watch(&other, watching("a", checksums(), Some(0))).await;
    assert_eq!(take(&mut reader, 300).await[299].generation(), 299);
    assert_eq!(edit(&other, setting("a", &[(1, 1)])).await.unwrap().revision(), 1);
    assert_refused(
        edit(&third, setting("a", &[(-1, 1)])).await,
        Code::InvalidArgument,
        "OFF_BOARD",
        "set_cells",
    );
    delete(&third, "a").await.unwrap();
    assert_eq!(
        drain(reader).await.0.pop().unwrap().end.unwrap().reason(),
        EndReason::SessionDeleted
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn tls_and_credentials_reach_the_owner_and_the_database() {
    let (database, secrets, strangers) = (Database::start(), Secrets::new(), Secrets::new());
    let complaint = |url: &str| refusal(&["--listen", "127.0.0.1:0", "--store", url]);
    assert!(complaint(&format!("{}?sslmode=require", database.url())).contains("TLS"));
    database.serve_tls(&secrets.text("cert"), &secrets.text("key"));
    let verifying = |secrets: &Secrets| {
        format!("{}?sslmode=verify-full&sslrootcert={}", database.url(), secrets.path("ca"))
    };
    assert!(complaint(&verifying(&strangers)).contains("certificate"));
    let wrong_password = complaint(&database.url().replace(PASSWORD, "also-secret"));
    assert!(wrong_password.contains("password") && !wrong_password.contains("also-secret"));
    assert!(
        refusal(&[
            "--listen",
            "127.0.0.1:0",
            "--advertise",
            "0.0.0.0:1",
            "--store",
            &database.url()
        ])
        .contains("--advertise")
    );

    let replicas =
        [0, 1].map(|_| secrets.server(&["--store", &verifying(&secrets), "--log-level", "trace"]));
    let [mut owner, mut other] =
        replicas.each_ref().map(|replica| Sessions::new(secrets.channel(replica, Some(&secrets))));
    owner.create_session(bearing(TOKEN, new_session("a", torus(8), Some(10.0)))).await.unwrap();
    assert_eq!(
        other
            .edit_session(bearing(TOKEN, setting("a", &[])))
            .await
            .unwrap()
            .into_inner()
            .session
            .unwrap()
            .revision(),
        1
    );
    let mut stream = other
        .watch_session(bearing(TOKEN, watching("a", checksums(), Some(0))))
        .await
        .unwrap()
        .into_inner();
    assert_eq!(take(&mut stream, 1).await[0].generation(), 0);
    assert!(replicas.iter().all(|replica| !replica.log().contains(PASSWORD)));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nginx"]
async fn a_stream_cut_behind_nginx_resumes_to_the_same_checksums() {
    let mut server = Process::start_fixed(&[]);
    let nginx = Nginx::start(&[&server.address]);
    let (life, request) = (Life::new(channel(&nginx.address)), until(600, torus(256), checksums()));
    let mut stream =
        open(&life, SimulateRequest { frames_per_second: 200.0, ..request.clone() }).await;
    let mut received = Vec::new();
    while received.len() < 50 {
        received.extend(stream.message().await.unwrap().unwrap().frames);
    }
    server.restart(Signal::KILL);
    let (messages, ending) = drain(stream).await;
    assert!(ending.is_err());
    received.extend(messages.into_iter().flat_map(|message| message.frames));

    let resumed = SimulateRequest {
        start_generation: received.last().unwrap().generation,
        ..request.clone()
    };
    received.extend(frames(&life, resumed).await.unwrap().into_iter().skip(1));
    assert_eq!(received, frames(&life, request).await.unwrap());
}
