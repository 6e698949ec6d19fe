//! PostgreSQL as people run it: with other defaults, behind a pooler, and with a standby.

use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::Signal;

use crate::common::database::{Database, PASSWORD, free_port};
use crate::common::process::command;
use crate::common::*;
use crate::crashes::{BUSY, Clients, Dice};
use crate::sessions::{delete, edit, list};

/// Starts replicas together, and has each create, edit and delete at the same time as the others.
async fn exercise(url: &str) {
    let start = |url: String| std::thread::spawn(move || Process::start(&["--store", &url]));
    let replicas = [url; 3].map(String::from).map(start).map(|thread| thread.join().unwrap());
    let work = async |index: usize| {
        let (id, [first, second]) =
            (format!("s{index}"), [0, 1].map(|next| replicas[(index + next) % 3].sessions()));
        create(&first, &id, torus(8), Some(100.0)).await;
        assert_eq!(edit(&second, setting(&id, &[(1, 1)])).await.unwrap().revision(), 1);
        if index % 2 == 1 {
            delete(&first, &id).await.unwrap();
        }
    };
    join_all((0..60).map(work)).await;
    assert_eq!(list(&replicas[0].sessions()).await.len(), 30);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_stricter_isolation_and_a_publication_change_nothing() {
    let database = Database::start();
    database
        .execute("ALTER DATABASE postgres SET default_transaction_isolation = 'repeatable read'");
    database.execute("CREATE PUBLICATION everything FOR ALL TABLES");
    exercise(&database.url()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn replicas_work_behind_a_pooler_in_transaction_mode() {
    let database = Database::start();
    exercise(&database.add_pooler().url).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn behind_a_held_lock_a_replica_keeps_to_its_seven_backends() {
    let database = Database::start();
    let server = Process::start(&["--store", &database.url()]);
    create(&server.sessions(), "a", torus(8), None).await;
    let mut holder = database.hold("BEGIN; LOCK lifestream_replicas, lifestream_sessions");
    let count = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'lifestream'";
    for _ in 0..50 {
        let impatient = async |_| {
            tokio::time::timeout(
                Duration::from_millis(300),
                server.sessions().list_sessions(lifestream::proto::ListSessionsRequest::default()),
            )
            .await
        };
        join_all((0..8).map(impatient)).await;
        tokio::time::sleep(Duration::from_millis(250)).await;
        assert!(database.execute(count).parse::<u32>().unwrap() <= 7);
    }
    assert!(server.log().contains("statement timeout"));
    holder.wait().unwrap();
    eventually("service", async || look(&server.sessions(), "a", None).await.ok()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn history_holds_when_a_primary_freezes_or_crashes_and_its_standby_takes_over() {
    let failovers = std::env::var("FAILOVERS").map_or(2, |count| count.parse().unwrap());
    let mut primary = Database::start();
    let mut standby = primary.add_synchronous_standby(free_port());
    let url = format!(
        "postgres://life:{PASSWORD}@127.0.0.1:{},127.0.0.1:{}/postgres",
        primary.port, standby.port
    );
    let replicas = [0, 1].map(|_| Process::start(&["--store", &url]));
    let (clients, mut dice) = (Clients::start(&replicas[0].address, BUSY).await, Dice(3));
    for failover in 0..failovers {
        clients.progress().await;
        dice.wait(1000).await;
        if failover % 2 == 0 {
            primary.signal(Signal::STOP)
        } else {
            primary.crash()
        }
        standby.promote();
        clients.progress().await;
        clients.progress().await;
        // A replica that starts now must also get past the old primary.
        drop(Process::try_on(&url, command()).unwrap());
        let port = primary.port;
        drop(std::mem::replace(&mut primary, standby));
        standby = primary.add_synchronous_standby(port);
    }
    clients.check().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn an_edit_survives_a_crash_of_a_database_that_does_not_wait_for_its_disk() {
    let database = Database::start();
    database.execute("ALTER SYSTEM SET synchronous_commit = off");
    database.execute("ALTER SYSTEM SET wal_writer_delay = '10s'");
    database.restart();
    let server = Process::start(&["--store", &database.url()]);
    create(&server.sessions(), "a", torus(8), None).await;
    let edited = edit(&server.sessions(), setting("a", &[(1, 1)])).await.unwrap();
    drop(server);
    database.restart();
    assert_eq!(list(&Process::start(&["--store", &database.url()]).sessions()).await, [edited]);
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL, and the right to mount a file system"]
async fn a_host_whose_first_address_is_frozen_is_reached_at_its_second() {
    use tokio::net::{TcpListener, TcpStream};
    let (database, port) = (Database::start(), free_port());
    let _frozen = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    let (working, target) = (TcpListener::bind(("127.0.0.2", port)).await.unwrap(), database.port);
    tokio::spawn(async move {
        while let Ok((mut client, _)) = working.accept().await {
            let mut server = TcpStream::connect(("127.0.0.1", target)).await.unwrap();
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut client, &mut server).await },
            );
        }
    });
    let hosts = database.path("hosts");
    std::fs::write(&hosts, "127.0.0.1 both.test\n127.0.0.2 both.test\n").unwrap();
    let mut command = process::command_of("unshare");
    let script = format!("mount --bind {hosts} /etc/hosts && exec \"$@\"");
    command.args(["--map-root-user", "--mount", "sh", "-c", &script, "sh", process::BINARY]);
    let server =
        Process::try_on(&format!("postgres://life:{PASSWORD}@both.test:{port}/postgres"), command)
            .unwrap();
    create(&server.sessions(), "a", torus(8), None).await;
}
