//! Running one statement on a pooled connection.
//!
//! Each statement goes in one round trip as a transaction of its own, and leaves nothing behind on
//! its connection. So it depends neither on the database's defaults nor on a pooler's mode.

use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, PoolError, RecycleError, RecycleResult};
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

use super::hosts::{Connection, Hosts, describe};
use crate::error::{Error, Result};
use crate::session::store::unavailable;

/// The database's `statement_timeout` is this much shorter than the client's timeout.
const GRACE: Duration = Duration::from_secs(1);

pub type Parameter = (Box<dyn ToSql + Send + Sync>, Type);

/// A value whose type in the database is known without asking.
pub trait Typed: ToSql + Send + Sync + Sized + 'static {
    const TYPE: Type;

    fn parameter(self) -> Parameter {
        (Box::new(self), Self::TYPE)
    }
}

macro_rules! typed {
    ($($rust:ty => $name:ident),*) => {
        $(impl Typed for $rust { const TYPE: Type = Type::$name; })*
    };
}

typed! {
    bool => BOOL, i64 => INT8, f64 => FLOAT8, String => TEXT, Option<String> => TEXT,
    Vec<u8> => BYTEA, Option<Vec<u8>> => BYTEA,
    Vec<bool> => BOOL_ARRAY, Vec<i64> => INT8_ARRAY, Vec<String> => TEXT_ARRAY,
    Vec<Vec<u8>> => BYTEA_ARRAY, Vec<Option<Vec<u8>>> => BYTEA_ARRAY
}

macro_rules! parameters {
    ($($value:expr),* $(,)?) => { vec![$($value.parameter()),*] };
}
pub(super) use parameters;

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        unavailable(describe(&error))
    }
}

/// Starts a transaction that cannot hold its locks for long, even if this replica freezes in it.
/// Its commit is durable whatever the database's default.
pub fn begin(limit: Duration) -> String {
    format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {}; \
         SET LOCAL synchronous_commit = on; SET LOCAL idle_in_transaction_session_timeout = '3s'",
        limit.as_millis()
    )
}

struct Manager(Arc<Hosts>);

impl managed::Manager for Manager {
    type Type = Connection;
    type Error = Error;

    async fn create(&self) -> Result<Connection> {
        self.0.connect().await
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<Error> {
        if connection.client.is_closed() { Err(RecycleError::message("closed")) } else { Ok(()) }
    }
}

#[derive(Clone)]
pub struct Pool {
    connections: managed::Pool<Manager>,
    /// Applies separately to getting a connection and to running the statement.
    time_limit: Duration,
}

impl Pool {
    pub fn new(hosts: Arc<Hosts>, size: usize, time_limit: Duration) -> Result<Self> {
        let connections = managed::Pool::builder(Manager(hosts)).max_size(size).build();
        Ok(Self { connections: connections.map_err(unavailable)?, time_limit })
    }

    /// Call it when one connection fails. The others lead to the same host, and would each take as
    /// long to fail.
    pub fn drop_idle_connections(&self) {
        self.connections.retain(|_, _| false);
    }

    pub async fn query(&self, sql: &'static str, parameters: Vec<Parameter>) -> Result<Vec<Row>> {
        let connection = match timeout(self.time_limit, self.connections.get()).await {
            Ok(Ok(connection)) => connection,
            Ok(Err(PoolError::Backend(error))) => return Err(error),
            _ => return Err(unavailable("no connection to the database came in time")),
        };
        // Spawned, so that a cancelled caller does not return a busy connection to the pool.
        let pool = self.clone();
        tokio::spawn(async move { pool.run(connection, sql, parameters).await })
            .await
            .map_err(unavailable)?
    }

    async fn run(
        &self,
        connection: Object<Manager>,
        sql: &str,
        parameters: Vec<Parameter>,
    ) -> Result<Vec<Row>> {
        let borrowed: Vec<_> =
            parameters.iter().map(|(value, kind)| (&**value as _, kind.clone())).collect();
        let (client, begin) = (&connection.client, begin(self.time_limit - GRACE));
        // All three are sent, in this order, before the first answer is awaited.
        let transaction = futures_util::future::join3(
            client.batch_execute(&begin),
            client.query_typed(sql, &borrowed),
            client.batch_execute("COMMIT"),
        );
        let failure = match timeout(self.time_limit, transaction).await {
            Ok((begun, rows, committed)) => {
                match begun.and(rows).and_then(|rows| committed.map(|()| rows)) {
                    // The host has become a standby, so the primary must be found again.
                    Err(error) if error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => {
                        error.into()
                    }
                    outcome => return Ok(outcome?),
                }
            }
            Err(_) => unavailable("the database did not answer in time"),
        };
        drop(Object::take(connection));
        self.drop_idle_connections();
        Err(failure)
    }
}
