//! One suite for both stores.

#[cfg(unix)]
#[path = "../../../tests/common/database.rs"]
mod database;

use super::*;

fn write(claim: &Claim, head: &str, entries: impl IntoIterator<Item = u64>) -> Write {
    let entries = entries.into_iter().map(|number| (number, vec![number as u8; 4000])).collect();
    Write {
        claim: claim.clone(),
        head: head.into(),
        running: true,
        entries,
        receipt: None,
        keep_from: 0,
    }
}

fn first(id: &str, uid: &str) -> Write {
    write(&Claim { id: id.into(), uid: uid.into(), epoch: 0 }, "first", [0])
}

fn quota(in_all: u64) -> SessionQuota {
    SessionQuota { in_all, creator: "a".into(), for_creator: u64::MAX }
}

fn new(first: Write, quota: SessionQuota) -> NewRecord {
    NewRecord { first, quota }
}

fn replica(name: impl Display) -> Replica {
    Replica { address: format!("replica:{name}"), secret: format!("secret {name}") }
}

async fn own(store: &dyn Store, id: &str) -> (Claim, String) {
    match store.acquire(id).await.unwrap() {
        Acquired::Mine(claim, head) => (claim, String::from_utf8(head).unwrap()),
        other => panic!("{other:?}"),
    }
}

async fn numbers(store: &dyn Store, uid: &str, first: u64) -> Vec<u64> {
    store.entries(uid, first).await.unwrap().into_iter().map(|(number, _)| number).collect()
}

async fn suite(store: &dyn Store) {
    let odd_id = "it's\0'; --";
    let with_receipt = Write { receipt: Some((odd_id.into(), b"made".into())), ..first("b", "1") };
    assert_eq!(store.create(new(with_receipt, quota(2)), None).await.unwrap(), Created::Done);
    assert_eq!(store.create(new(first("b", "2"), quota(2)), None).await.unwrap(), Created::Exists);
    assert_eq!(
        store
            .create(new(Write { running: false, ..first("a-1", "3") }, quota(2)), None)
            .await
            .unwrap(),
        Created::Done
    );
    assert_eq!(store.create(new(first("b", "4"), quota(2)), None).await.unwrap(), Created::Exists);
    assert_eq!(store.create(new(first("c", "5"), quota(2)), None).await.unwrap(), Created::Full);
    let ids = async |from, count| {
        store.list(from, count).await.unwrap().into_iter().map(|row| row.id).collect::<Vec<_>>()
    };
    assert_eq!(
        [ids("", 9).await, ids("", 1).await, ids("b", 9).await],
        [vec!["a-1", "b"], vec!["a-1"], vec!["b"]]
    );
    assert_eq!(store.running(true).await.unwrap(), ["b"]);
    assert_eq!(store.acquire("c").await.unwrap(), Acquired::Missing);

    // A stale claim writes nothing at all, and does not hold back its batch.
    let ((stale, _), (current, head)) = (own(store, "b").await, own(store, "b").await);
    assert_eq!(head, "first");
    let lost = Write {
        receipt: Some(("lost".into(), vec![1])),
        keep_from: 9,
        ..write(&stale, "stale", [900])
    };
    assert_eq!(
        store.write(vec![lost, write(&current, "second", 1..600)]).await.unwrap(),
        [false, true]
    );
    assert_eq!(store.receipt("1", "lost").await.unwrap(), None);
    assert!(!store.delete(&stale).await.unwrap());
    assert_eq!(numbers(store, "1", 0).await, (0..263).collect::<Vec<_>>());

    let pruning = Write { keep_from: 598, running: false, ..write(&current, "third", []) };
    assert_eq!(store.write(vec![pruning]).await.unwrap(), [true]);
    assert_eq!(store.entries("1", 0).await.unwrap(), write(&current, "", 598..600).entries);
    assert_eq!(numbers(store, "3", 0).await, [0]);
    assert!(store.running(true).await.unwrap().is_empty());

    assert_eq!(store.prune_receipts(Duration::from_secs(3600)).await.unwrap(), 1);
    assert_eq!(store.receipt("1", odd_id).await.unwrap().unwrap(), b"made");
    assert_eq!(store.prune_receipts(Duration::ZERO).await.unwrap(), 0);
    assert_eq!(store.receipt("1", odd_id).await.unwrap(), None);

    let (last, head) = own(store, "b").await;
    assert_eq!(head, "third");
    assert!(store.delete(&last).await.unwrap());
    assert!(numbers(store, "1", 0).await.is_empty());
    assert_eq!(store.create(new(first("b", "6"), quota(2)), None).await.unwrap(), Created::Done);
    assert_eq!(store.write(vec![write(&last, "ghost", [])]).await.unwrap(), [false]);

    let by = |creator: &str, for_creator| SessionQuota {
        in_all: 9,
        creator: creator.into(),
        for_creator,
    };
    assert_eq!(
        store.create(new(first("c", "7"), by("a", 2)), None).await.unwrap(),
        Created::CreatorFull
    );
    assert_eq!(
        store.create(new(first("c", "7"), by("other", 1)), None).await.unwrap(),
        Created::Done
    );
    assert!(store.delete(&own(store, "b").await.0).await.unwrap());
    assert_eq!(store.create(new(first("d", "8"), by("a", 2)), None).await.unwrap(), Created::Done);

    // A replacement happens whole or not at all, and needs no room of its own.
    let ((stale, _), (old, _)) = (own(store, "d").await, own(store, "d").await);
    let replace = async |quota, old: &Claim| {
        store.create(new(first("d", "9"), quota), Some(old.clone())).await.unwrap()
    };
    assert_eq!(replace(quota(3), &stale).await, Created::Exists);
    assert_eq!(replace(by("other", 1), &old).await, Created::CreatorFull);
    assert_eq!(store.write(vec![write(&old, "kept", [1])]).await.unwrap(), [true]);
    assert_eq!(replace(SessionQuota { in_all: 3, ..by("a", 2) }, &old).await, Created::Done);
    assert_eq!(store.write(vec![write(&old, "ghost", [])]).await.unwrap(), [false]);
    assert_eq!([numbers(store, "8", 0).await, numbers(store, "9", 0).await], [vec![], vec![0]]);
    assert_eq!(store.create(new(first("e", "10"), quota(4)), None).await.unwrap(), Created::Done);
    assert_eq!(store.create(new(first("f", "11"), quota(4)), None).await.unwrap(), Created::Full);
}

#[tokio::test]
async fn the_embedded_store_passes_the_suite() {
    let folder = tempfile::tempdir().unwrap();
    suite(&Embedded::new(Ok(folder.path().into()), false)).await;
}

#[tokio::test]
async fn a_failed_salvage_keeps_only_one_copy_of_the_damaged_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("sessions.redb"), vec![7; 64 << 10]).unwrap();
    let store = Embedded::new(Ok(folder.path().into()), true);
    for _ in 0..3 {
        let error = store.check().await.unwrap_err();
        assert!(error.to_string().contains("cannot be salvaged"), "{error}");
    }
    let names = std::fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().contains("damaged")).count(), 1);
}

#[tokio::test]
#[cfg(unix)]
#[ignore = "needs PostgreSQL"]
async fn postgres_passes_the_suite() {
    let database = database::Database::start();
    suite(&Postgres::open(&database.url(), replica(0)).await.unwrap()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[cfg(unix)]
#[ignore = "needs PostgreSQL"]
async fn replicas_start_together_and_own_a_session_one_at_a_time() {
    let database = database::Database::start();
    let url = database.url();
    let opening = (0..4).map(|index| Postgres::open(&url, replica(index)));
    let replicas = futures_util::future::try_join_all(opening).await.unwrap();

    let creating = replicas.iter().zip(["a", "b", "c", "d"]).map(|(store, id)| {
        store.create(new(first(id, id), SessionQuota { for_creator: 1, ..quota(9) }), None)
    });
    let created = futures_util::future::try_join_all(creating).await.unwrap();
    assert_eq!(created.iter().filter(|&outcome| *outcome == Created::Done).count(), 1);
    let id = &replicas[0].running(false).await.unwrap()[0];

    let (deposed, _) = own(&replicas[0], id).await;
    assert_eq!(replicas[1].acquire(id).await.unwrap(), Acquired::Elsewhere(replica(0)));
    database
        .execute("UPDATE lifestream_replicas SET lease_until = now() WHERE address = 'replica:0'");
    own(&replicas[1], id).await;
    assert_eq!(replicas[0].write(vec![write(&deposed, "late", [])]).await.unwrap(), [false]);
    assert_eq!(replicas[0].renew_lease().await.unwrap(), Lease::Lost);
    replicas[1].close().await.unwrap();
    assert_eq!(own(&replicas[0], id).await.1, "first");

    database.execute("UPDATE lifestream_store SET version = 4");
    let refusal = Postgres::open(&url, replica(9)).await.err().unwrap();
    assert!(refusal.to_string().contains("format version 4"), "{refusal}");
}
