//! PostgreSQL: append to a table or upsert into it, exactly once.
//!
//! ```
//! use streaming_core::postgres;
//!
//! let url = "postgresql://app:secret@localhost/shop";
//! let events = postgres::sink(url, "events");
//! let totals = postgres::sink(url, "reports.totals").upsert(["word"]).adding(["count"]);
//! ```

mod copy;
mod marker;
mod server;
mod table;

use std::fmt;
use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::SinkExt;
use serde::Serialize;
use tokio_postgres::NoTls;

pub use self::copy::PostgresPart;
use self::marker::Marker;
use self::server::Server;
pub use self::server::Tls;
use self::table::{Table, Writing};
use crate::connectors::row;
use crate::{Error, Output, Result, Run, Sink, Time};

/// Appends records to `table`, which must exist. Its name may follow a schema's and a dot.
///
/// `url` is a `postgresql://` URL or a list of `key=value` settings. A struct's fields go to the columns of the same
/// names, and a tuple's parts to the table's columns in order. Each batch is one transaction.
pub fn sink(url: impl Into<String>, table: impl Into<String>) -> PostgresSink {
    PostgresSink { url: url.into(), tls: NoTls, table: table.into(), writing: Writing::default(), open: None }
}

/// A sink for one table; see [`sink`].
#[must_use]
pub struct PostgresSink<T = NoTls> {
    url: String,
    tls: T,
    table: String,
    writing: Writing,
    open: Option<Open<T>>,
}

struct Open<T> {
    server: Server<T>,
    table: Arc<Table>,
    marker: Marker,
}

/// Leaves out the URL, which may hold a password.
impl<T> fmt::Debug for PostgresSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresSink").field("table", &self.table).finish_non_exhaustive()
    }
}

impl<T> PostgresSink<T> {
    /// Names the column for each part of the record, in order.
    pub fn columns(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.writing.columns = strings(columns);
        self
    }

    /// Where a row with the same `key` exists, replaces its other columns. The key needs a unique index.
    ///
    /// Several records of one key in a batch act as if written one after the other.
    pub fn upsert(mut self, key: impl IntoIterator<Item: Into<String>>) -> Self {
        self.writing.key = Some(strings(key));
        self
    }

    /// In an [`upsert`](Self::upsert), adds to these columns instead of replacing them. A null adds nothing.
    pub fn adding(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.writing.adding = strings(columns);
        self
    }

    /// In an [`upsert`](Self::upsert), leaves these columns as they were first written.
    pub fn keeping(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.writing.keeping = strings(columns);
        self
    }

    /// Encrypts the connection, with a connector from a crate such as `postgres-native-tls`.
    pub fn tls<U: Tls>(self, connector: U) -> PostgresSink<U> {
        PostgresSink { url: self.url, tls: connector, table: self.table, writing: self.writing, open: None }
    }
}

fn strings(names: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

impl<T: Tls> Output for PostgresSink<T> {
    type Part = PostgresPart;

    fn open(&mut self, run: &Run, name: &str) -> Result<Option<Time>> {
        self.open = None;
        let mut server = Server::new(&self.url, self.tls.clone(), run, &self.table)?;
        let table = server.run(async |client| Table::describe(client, &self.table, &self.writing).await)?;
        let mut marker = Marker::new(&table.schema, run, name);
        marker.batch = server.run(async |client| marker.claim(client).await)?;
        let committed = marker.batch;
        self.open = Some(Open { server, table: Arc::new(table), marker });
        Ok(committed)
    }

    fn part(&mut self) -> PostgresPart {
        PostgresPart::new(self.open.as_ref().map(|open| Arc::clone(&open.table)).unwrap_or_default())
    }

    fn commit(&mut self, time: Time, parts: Vec<PostgresPart>) -> Result<()> {
        let Open { server, table, marker } =
            self.open.as_mut().ok_or_else(|| Error::new("the PostgreSQL sink was not opened"))?;
        let Some(names) = row::shared_names(parts.iter().map(|part| &part.rows))? else { return Ok(()) };
        let statements = table.statements(names)?;
        let parts: Vec<Bytes> = parts.into_iter().map(|part| part.text.into()).collect();
        let written = server.run(async |client| {
            // An attempt whose answer was lost may have committed: then the marker has moved.
            if marker.begin(client, time).await? {
                client.batch_execute(&statements.before).await?;
                let mut copy = pin!(client.copy_in(&statements.copy).await?);
                for part in &parts {
                    for start in (0..part.len()).step_by(MESSAGE_BYTES) {
                        copy.feed(part.slice(start..part.len().min(start + MESSAGE_BYTES))).await?;
                    }
                }
                copy.finish().await?;
                client.batch_execute(&statements.after).await?;
            }
            Ok(client.batch_execute("COMMIT").await?)
        });
        written.map_err(|error| statements.explain(error, &self.table))?;
        marker.batch = Some(time);
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        if let Some(Open { mut server, marker, .. }) = self.open.take() {
            marker.release(&mut server);
        }
        Ok(())
    }
}

/// The server holds each message of a `COPY` in memory whole.
const MESSAGE_BYTES: usize = 256 << 10;

impl<R: Serialize, T: Tls> Sink<R> for PostgresSink<T> {
    #[inline]
    fn write(part: &mut PostgresPart, record: R) -> Result<()> {
        part.write(&record)
    }
}
