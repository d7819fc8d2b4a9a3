//! The marker: a row that changes in the same transaction as each batch's records.

use std::hash::{BuildHasher, RandomState};

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use xxhash_rust::xxh3::xxh3_64;

use super::server::{Attempt, Failure, Server, Tls};
use crate::connectors::writer_suffix;
use crate::{Error, Run, Time};

/// One writer's row in the table of markers.
pub struct Marker {
    table: String,
    checkpoint: String,
    output: String,
    run: i64,
    /// Without a checkpoint, the marker only settles this run's own commits whose answers were lost.
    is_temporary: bool,
    has_peers: bool,
    /// The last batch known to be committed.
    pub batch: Option<Time>,
}

impl Marker {
    /// `schema` is quoted.
    pub fn new(schema: &str, run: &Run, output: &str) -> Self {
        let (checkpoint, number) = match &run.checkpoint {
            Some(checkpoint) => (checkpoint.id.clone(), checkpoint.run.cast_signed()),
            None => (format!("none-{:016x}", RandomState::new().hash_one(output)), 1),
        };
        let (table, is_temporary) = (format!("{schema}.streaming_markers_v1"), run.checkpoint.is_none());
        let output = format!("{output}{}", writer_suffix(run.process.index));
        Self { table, checkpoint, output, run: number, is_temporary, has_peers: run.process.count > 1, batch: None }
    }

    /// Takes the marker from earlier runs, which can commit nothing afterwards, and gives their last batch.
    pub async fn claim(&self, client: &Client) -> Attempt<Option<Time>> {
        self.create_table(client).await?;
        self.start_transaction(client).await?;
        let claim = format!(
            "INSERT INTO {} AS marker (checkpoint, output, run) VALUES ($1, $2, $3)
             ON CONFLICT (checkpoint, output) DO UPDATE SET run = greatest(marker.run, $3) RETURNING run, batch",
            self.table
        );
        let batch = self.read(client, &claim, Some(self.run)).await?;
        client.batch_execute("COMMIT").await?;
        Ok(batch)
    }

    /// Starts a batch's transaction and moves the marker to `time`. False if that batch is committed already.
    pub async fn begin(&self, client: &Client, time: Time) -> Attempt<bool> {
        self.start_transaction(client).await?;
        let lock = format!("SELECT run, batch FROM {} WHERE checkpoint = $1 AND output = $2 FOR UPDATE", self.table);
        let batch = self.read(client, &lock, None).await?;
        if batch < self.batch {
            let lost = "the database has lost batches that it had committed, as after a restore or a failover";
            return Err(Error::new(lost).into());
        }
        if batch >= Some(time) {
            return Ok(false);
        }
        let advance = format!("UPDATE {} SET batch = $3 WHERE checkpoint = $1 AND output = $2", self.table);
        self.query(client, &advance, Some(time.as_millis().cast_signed())).await?;
        Ok(true)
    }

    /// Removes a marker that no later run will ask for. One that stays does no harm, so this is tried only once.
    pub fn release(&self, server: &mut Server<impl Tls>) {
        if self.is_temporary {
            let delete = format!("DELETE FROM {} WHERE checkpoint = $1 AND output = $2", self.table);
            let _ = server.attempt(&async |client| self.query(client, &delete, None).await);
        }
    }

    async fn create_table(&self, client: &Client) -> Attempt {
        // Even `IF NOT EXISTS` needs the right to create tables.
        let found =
            client.query_typed("SELECT WHERE to_regclass($1) IS NOT NULL", &[(&self.table, Type::TEXT)]).await?;
        if !found.is_empty() {
            return Ok(());
        }
        let columns =
            "checkpoint text, output text, run bigint NOT NULL, batch bigint, PRIMARY KEY (checkpoint, output)";
        client.batch_execute(&format!("CREATE TABLE {} ({columns})", self.table)).await.map_err(|error| {
            let races = [SqlState::DUPLICATE_TABLE, SqlState::DUPLICATE_OBJECT, SqlState::UNIQUE_VIOLATION];
            let lost_race = error.code().is_some_and(|code| races.contains(code));
            match Failure::from(error) {
                Failure::Final(error) if !lost_race => error.context(format!("cannot create {}", self.table)).into(),
                Failure::Final(error) | Failure::Passing(error) => Failure::Passing(error),
            }
        })
    }

    /// A frozen run, or a connection of ours that broke unseen by the server, would hold the marker's lock for ever.
    /// So each transaction is labelled with its marker and run, and ends those before it. A frozen peer would hold the locks
    /// of rows that other writers need too, so the server ends a transaction whose client falls silent.
    async fn start_transaction(&self, client: &Client) -> Attempt {
        let marker = xxh3_64(format!("{} {} {}", self.table, self.checkpoint, self.output).as_bytes());
        let (prefix, run) = (format!("streaming {marker:016x}"), self.run);
        let impatience = if self.has_peers { "SET LOCAL idle_in_transaction_session_timeout = '10s';" } else { "" };
        let start = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SET LOCAL application_name = '{prefix} {run:020}';
             {impatience}
             SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
             SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity(NULL)
             WHERE pid <> pg_backend_pid() AND pg_get_userbyid(usesysid) = current_user
               AND application_name COLLATE \"C\" BETWEEN '{prefix} ' AND '{prefix} {run:020}'"
        );
        Ok(client.batch_execute(&start).await?)
    }

    /// Runs a statement that gives the marker's run and batch, and checks that the run is this one.
    async fn read(&self, client: &Client, statement: &str, number: Option<i64>) -> Attempt<Option<Time>> {
        let rows = self.query(client, statement, number).await?;
        let row = rows.first().ok_or_else(|| Error::new(format_args!("its marker is gone from {}", self.table)))?;
        let (run, batch): (i64, Option<i64>) = (row.try_get(0)?, row.try_get(1)?);
        if run > self.run {
            let ours = self.run;
            return Err(Error::new(format_args!("run {run} of this checkpoint has taken over from run {ours}")).into());
        }
        Ok(batch.map(|millis| Time::from_millis(millis.cast_unsigned())))
    }

    /// `$1` and `$2` are the marker's key, and `$3` is `number`.
    async fn query(&self, client: &Client, statement: &str, number: Option<i64>) -> Attempt<Vec<tokio_postgres::Row>> {
        let values: [(&(dyn ToSql + Sync), _); 3] =
            [(&self.checkpoint, Type::TEXT), (&self.output, Type::TEXT), (&number, Type::INT8)];
        Ok(client.query_typed(statement, &values).await?)
    }
}
