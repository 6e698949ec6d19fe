//! The PostgreSQL store, which replicas share. Every change is one statement, so a replica that
//! freezes is never inside a transaction, holding locks that a takeover needs.

mod conninfo;
mod hosts;
mod pool;
mod tls;
mod verifier;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_postgres::Row;
use uuid::Uuid;

use super::{
    Acquired, Claim, Created, FORMAT_VERSION, Lease, MIGRATION_LOG, NewRecord, PAGE_BYTES,
    PAGE_ENTRIES, Replica, Store, StoredSession, Write, unknown_format,
};
use crate::error::Result;
use conninfo::ConnInfo;
pub use conninfo::names_a_database;
use hosts::Hosts;
use pool::{Parameter, Pool, Typed, parameters};

/// Migration n takes the schema from version n to n + 1.
const MIGRATIONS: [&str; FORMAT_VERSION as usize] =
    [include_str!("schema_1.sql"), include_str!("schema_2.sql"), include_str!("schema_3.sql")];

/// Measured on the database's clock. A replica trusts less of it, in case its own clock is slow.
const LEASE: Duration = Duration::from_secs(5);
const TRUSTED_LEASE: Duration = Duration::from_millis(4500);

const CONNECTIONS: usize = 6;
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
const LEASE_TIMEOUT: Duration = Duration::from_secs(3);
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Postgres {
    pool: Pool,
    /// A separate connection, so that a busy pool cannot delay renewing the lease.
    lease_pool: Pool,
    replica: Mutex<String>,
    reached_at: Replica,
}

/// Migrates the schema, unless it is too new.
async fn migrate(hosts: &Hosts) -> Result<()> {
    let connection = hosts.connect().await?;
    let client = &connection.client;
    client.batch_execute(&pool::begin(MIGRATION_TIMEOUT)).await?;
    client.batch_execute("SELECT pg_advisory_xact_lock(hashtext('lifestream schema'))").await?;
    let exists = "SELECT FROM pg_tables
                  WHERE tablename = 'lifestream_store'
                    AND schemaname = ANY (current_schemas(false))";
    let version: i32 = match client.query_typed(exists, &[]).await?.is_empty() {
        true => 0,
        false => client.query_typed_one("SELECT version FROM lifestream_store", &[]).await?.get(0),
    };
    if version > FORMAT_VERSION.into() {
        return Err(unknown_format(version));
    }
    for migration in MIGRATIONS.iter().skip(version as usize) {
        client.batch_execute(migration).await?;
    }
    client.batch_execute("COMMIT").await?;
    if (1..FORMAT_VERSION.into()).contains(&version) {
        tracing::warn!(
            target: MIGRATION_LOG,
            "migrated the store from format {version} to {FORMAT_VERSION}, which older releases \
             cannot open"
        );
    }
    Ok(())
}

impl Postgres {
    /// `settings` is a URL, or `key=value` pairs.
    pub async fn open(settings: &str, reached_at: Replica) -> Result<Self> {
        let info = ConnInfo::read(settings, |name| std::env::var(name).ok())?;
        let hosts = Arc::new(Hosts::new(&info)?);
        migrate(&hosts).await?;
        let store = Self {
            pool: Pool::new(hosts.clone(), CONNECTIONS, STATEMENT_TIMEOUT)?,
            lease_pool: Pool::new(hosts, 1, LEASE_TIMEOUT)?,
            replica: Mutex::default(),
            reached_at,
        };
        store.register().await?;
        Ok(store)
    }

    async fn query(&self, sql: &'static str, parameters: Vec<Parameter>) -> Result<Vec<Row>> {
        self.pool.query(sql, parameters).await
    }

    fn replica(&self) -> String {
        self.replica.lock().clone()
    }

    async fn register(&self) -> Result<()> {
        let replica = Uuid::new_v4().to_string();
        let sql = "INSERT INTO lifestream_replicas
                   VALUES ($1, $2, now() + make_interval(secs => $3), $4)";
        let Replica { address, secret } = self.reached_at.clone();
        self.lease_pool
            .query(sql, parameters![replica.clone(), address, LEASE.as_secs_f64(), secret])
            .await?;
        *self.replica.lock() = replica;
        Ok(())
    }

    /// Frees the sessions of replicas whose leases have run out.
    async fn remove_dead_replicas(&self) -> Result<()> {
        self.query("DELETE FROM lifestream_replicas WHERE lease_until < now()", Vec::new()).await?;
        Ok(())
    }
}

#[async_trait]
impl Store for Postgres {
    fn is_shared(&self) -> bool {
        true
    }

    async fn create(
        &self,
        NewRecord { first, quota }: NewRecord,
        replaces: Option<Claim>,
    ) -> Result<Created> {
        let sql = "
            WITH placed AS (
                SELECT lifestream_make_room($2, $10, $1, $11, $12, $13) AS outcome
            ), made AS (
                INSERT INTO lifestream_sessions SELECT $2, $3, NULL, 0, $4, $5, $10
                FROM placed WHERE outcome = 'done' RETURNING uid
            ), logged AS (
                INSERT INTO lifestream_entries
                SELECT uid, e.* FROM made, unnest($6::bigint[], $7::bytea[]) e
            ), noted AS (
                INSERT INTO lifestream_receipts
                SELECT uid, $8, $9 FROM made WHERE $8::bytea IS NOT NULL
            )
            SELECT outcome FROM placed";
        let Write { claim, head, running, entries, receipt, .. } = first;
        let (numbers, entries): (Vec<i64>, Vec<Vec<u8>>) =
            entries.into_iter().map(|(n, entry)| (n as i64, entry)).unzip();
        let (request_id, receipt) = receipt.map(|(id, receipt)| (id.into_bytes(), receipt)).unzip();
        let [in_all, for_creator] =
            [quota.in_all, quota.for_creator].map(|limit| limit.min(1 << 62) as i64);
        let parameters = parameters![
            in_all,
            claim.id,
            claim.uid,
            running,
            head,
            numbers,
            entries,
            request_id,
            receipt,
            quota.creator,
            for_creator,
            replaces.as_ref().map(|old| old.uid.clone()),
            replaces.map_or(0, |old| old.epoch as i64),
        ];
        Ok(match self.query(sql, parameters).await?.first().map(|row| row.get(0)) {
            Some("done") => Created::Done,
            Some("exists") => Created::Exists,
            Some("creator full") => Created::CreatorFull,
            _ => Created::Full,
        })
    }

    async fn acquire(&self, id: &str) -> Result<Acquired> {
        let look = "SELECT r.address, r.lease_until > now(), r.secret FROM lifestream_sessions s
                    LEFT JOIN lifestream_replicas r ON r.id = s.owner AND r.id <> $2
                    WHERE s.id = $1";
        let take = "UPDATE lifestream_sessions SET owner = $2, epoch = epoch + 1
                    WHERE id = $1 AND (owner IS NULL OR owner = $2) RETURNING uid, epoch, head";
        let replica = self.replica();
        let parameters = || parameters![id.to_owned(), replica.clone()];
        // The loop repeats only when another replica has just won the session.
        loop {
            let Some(owner) = self.query(look, parameters()).await?.pop() else {
                return Ok(Acquired::Missing);
            };
            match owner.get(1) {
                Some(true) => {
                    return Ok(Acquired::Elsewhere(Replica {
                        address: owner.get(0),
                        secret: owner.get(2),
                    }));
                }
                Some(false) => self.remove_dead_replicas().await?,
                None => {}
            }
            if let Some(row) = self.query(take, parameters()).await?.pop() {
                let claim =
                    Claim { id: id.into(), uid: row.get(0), epoch: row.get::<_, i64>(1) as u64 };
                return Ok(Acquired::Mine(claim, row.get(2)));
            }
        }
    }

    async fn write(&self, mut batch: Vec<Write>) -> Result<Vec<bool>> {
        let sql = "
            WITH fenced AS (
                UPDATE lifestream_sessions s SET head = w.head, running = w.running
                FROM unnest($1::text[], $2::bigint[], $3::bytea[], $4::boolean[], $5::bigint[],
                            $6::bytea[], $7::bytea[])
                    WITH ORDINALITY
                    w (uid, epoch, head, running, keep_from, request_id, receipt, place)
                WHERE s.uid = w.uid AND s.epoch = w.epoch
                RETURNING w.place, w.uid, w.keep_from, w.request_id, w.receipt
            ), logged AS (
                INSERT INTO lifestream_entries SELECT uid, number, entry
                FROM fenced
                JOIN unnest($8::bigint[], $9::bigint[], $10::bytea[]) e (place, number, entry)
                USING (place)
            ), noted AS (
                INSERT INTO lifestream_receipts
                SELECT uid, request_id, receipt FROM fenced WHERE receipt IS NOT NULL
            ), pruned AS (
                DELETE FROM lifestream_entries e USING fenced f
                WHERE f.keep_from > 0 AND e.uid = f.uid AND e.number < f.keep_from
            )
            SELECT place FROM fenced";
        fn column<T>(batch: &[Write], field: impl Fn(&Write) -> T) -> Vec<T> {
            batch.iter().map(field).collect()
        }
        let entries = (1_i64..).zip(&mut batch).flat_map(|(place, write)| {
            write.entries.drain(..).map(move |(number, entry)| (place, number as i64, entry))
        });
        let (places, numbers, entries): (Vec<i64>, Vec<i64>, Vec<Vec<u8>>) = entries.collect();
        let parameters = parameters![
            column(&batch, |write| write.claim.uid.clone()),
            column(&batch, |write| write.claim.epoch as i64),
            column(&batch, |write| write.head.clone()),
            column(&batch, |write| write.running),
            column(&batch, |write| write.keep_from as i64),
            column(&batch, |write| write.receipt.as_ref().map(|(id, _)| id.as_bytes().to_vec())),
            column(&batch, |write| write.receipt.as_ref().map(|(_, receipt)| receipt.clone())),
            places,
            numbers,
            entries,
        ];
        let mut written = vec![false; batch.len()];
        for row in self.query(sql, parameters).await? {
            written[row.get::<_, i64>(0) as usize - 1] = true;
        }
        Ok(written)
    }

    async fn delete(&self, claim: &Claim) -> Result<bool> {
        // The counter is locked first, as in `create`, so that the two cannot deadlock.
        let sql = "WITH gone AS (
                       DELETE FROM lifestream_sessions
                       WHERE uid = $1 AND epoch = $2
                         AND EXISTS (SELECT FROM lifestream_store FOR UPDATE)
                       RETURNING 1
                   )
                   UPDATE lifestream_store SET sessions = sessions - 1 FROM gone RETURNING 1";
        Ok(!self.query(sql, parameters![claim.uid.clone(), claim.epoch as i64]).await?.is_empty())
    }

    async fn list(&self, first_id: &str, count: usize) -> Result<Vec<StoredSession>> {
        let sql =
            "SELECT id, uid, head FROM lifestream_sessions WHERE id >= $1 ORDER BY id LIMIT $2";
        let rows = self.query(sql, parameters![first_id.to_owned(), count as i64]).await?;
        Ok(rows
            .iter()
            .map(|row| StoredSession { id: row.get(0), uid: row.get(1), head: row.get(2) })
            .collect())
    }

    async fn entries(&self, uid: &str, first: u64) -> Result<Vec<(u64, Vec<u8>)>> {
        let sql = "SELECT number, entry FROM (
                       SELECT number, entry,
                           sum(length(entry)) OVER (ORDER BY number) - length(entry) AS before
                       FROM lifestream_entries WHERE uid = $1 AND number >= $2
                       ORDER BY number LIMIT $3
                   ) page WHERE before < $4 ORDER BY number";
        let parameters =
            parameters![uid.to_owned(), first as i64, PAGE_ENTRIES as i64, PAGE_BYTES as i64];
        let rows = self.query(sql, parameters).await?;
        Ok(rows.iter().map(|row| (row.get::<_, i64>(0) as u64, row.get(1))).collect())
    }

    async fn receipt(&self, uid: &str, request_id: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT receipt FROM lifestream_receipts WHERE uid = $1 AND request_id = $2";
        let parameters = parameters![uid.to_owned(), request_id.as_bytes().to_vec()];
        Ok(self.query(sql, parameters).await?.pop().map(|row| row.get(0)))
    }

    async fn prune_receipts(&self, older_than: Duration) -> Result<u64> {
        let sql = "DELETE FROM lifestream_receipts WHERE ctid = ANY (ARRAY (
                       SELECT ctid FROM lifestream_receipts
                       WHERE written < now() - make_interval(secs => $1)
                       LIMIT 10000 FOR UPDATE SKIP LOCKED
                   )) RETURNING 1";
        while !self.query(sql, parameters![older_than.as_secs_f64()]).await?.is_empty() {}
        let counted = self.query("SELECT count(*) FROM lifestream_receipts", Vec::new()).await?;
        Ok(counted.iter().map(|row| row.get::<_, i64>(0) as u64).sum())
    }

    /// Renewing the lease is the check.
    async fn check(&self) -> Result<()> {
        Ok(())
    }

    async fn running(&self, with_ours: bool) -> Result<Vec<String>> {
        self.remove_dead_replicas().await?;
        // In random order, so that the survivors share a dead replica's sessions.
        let sql = "SELECT id FROM lifestream_sessions
                   WHERE running AND (owner IS NULL OR owner = $1) ORDER BY random()";
        let rows = self.query(sql, parameters![with_ours.then(|| self.replica())]).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    async fn renew_lease(&self) -> Result<Lease> {
        let sql = "UPDATE lifestream_replicas SET lease_until = now() + make_interval(secs => $2)
                   WHERE id = $1 RETURNING 1";
        let renewed =
            self.lease_pool.query(sql, parameters![self.replica(), LEASE.as_secs_f64()]).await;
        if renewed.inspect_err(|_| self.pool.drop_idle_connections())?.is_empty() {
            return self.register().await.map(|()| Lease::Lost);
        }
        Ok(Lease::Renewed(TRUSTED_LEASE))
    }

    async fn close(&self) -> Result<()> {
        self.query("DELETE FROM lifestream_replicas WHERE id = $1", parameters![self.replica()])
            .await?;
        Ok(())
    }
}
