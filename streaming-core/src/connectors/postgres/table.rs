//! The target table: its columns, and the statements that write to it.

use tokio_postgres::Client;
use tokio_postgres::types::Type;
use xxhash_rust::xxh3::xxh3_64;

use super::server::Attempt;
use crate::connectors::row::{self, Names};
use crate::{Error, Result};

/// What the user asked for, by the columns' names.
#[derive(Clone, Debug, Default)]
pub struct Writing {
    pub columns: Vec<String>,
    pub key: Option<Vec<String>>,
    pub adding: Vec<String>,
    pub keeping: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Table {
    /// Quoted.
    pub schema: String,
    /// Quoted, and with its schema.
    name: String,
    columns: Vec<Column>,
    given: Vec<String>,
    is_upsert: bool,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    pub role: Role,
    /// Whether the database numbers the rows in it.
    is_serial: bool,
    sql_type: String,
}

/// The types that are not spelled as other sinks spell them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bytes,
    Array,
    Other,
}

/// What becomes of a column when its row exists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Key,
    Replaced,
    Added,
    Kept,
}

/// What is run for a batch, in this order.
pub struct Statements {
    pub before: String,
    pub copy: String,
    pub after: String,
    /// The temporary table that `copy` fills, if any.
    staging: Option<String>,
}

impl Statements {
    /// Puts `table` where the server's message names the temporary one, which the user has never heard of.
    pub fn explain(&self, error: Error, table: &str) -> Error {
        let message = error.to_string();
        let staging = self.staging.as_ref().filter(|staging| message.contains(*staging));
        staging.map_or(error, |staging| Error::new(message.replace(staging, table)))
    }
}

impl Table {
    pub async fn describe(client: &Client, name: &str, writing: &Writing) -> Attempt<Self> {
        const COLUMNS: &str = "
            SELECT nspname::text, relname::text, attname::text, format_type(atttypid, atttypmod),
                   'bytea'::regtype IN (atttypid, typbasetype), typcategory = 'A',
                   pg_get_serial_sequence(attrelid::regclass::text, attname) IS NOT NULL
            FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
            JOIN pg_attribute ON attrelid = pg_class.oid JOIN pg_type ON pg_type.oid = atttypid
            WHERE pg_class.oid = coalesce(to_regclass($1), to_regclass($2))
              AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
            ORDER BY attnum";
        let exact = name.splitn(2, '.').map(quote).collect::<Vec<_>>().join(".");
        let rows =
            client.query_typed(COLUMNS, &[(&exact, Type::TEXT), (&exact.to_ascii_lowercase(), Type::TEXT)]).await?;
        let first = rows.first().ok_or_else(|| Error::new("there is no such table: create it first"))?;
        let schema = quote(first.try_get(0)?);
        let name = format!("{schema}.{}", quote(first.try_get(1)?));
        let (given, is_upsert) = (writing.columns.clone(), writing.key.is_some());
        let mut table = Self { schema, name, columns: Vec::new(), given, is_upsert };
        for row in &rows {
            let kind = match (row.try_get(4)?, row.try_get(5)?) {
                (true, _) => Kind::Bytes,
                (_, true) => Kind::Array,
                _ => Kind::Other,
            };
            let (name, sql_type, is_serial) = (row.try_get(2)?, row.try_get(3)?, row.try_get(6)?);
            table.columns.push(Column { name, kind, role: Role::Replaced, is_serial, sql_type });
        }
        table.assign_roles(writing)?;
        Ok(table)
    }

    fn assign_roles(&mut self, Writing { columns, key, adding, keeping }: &Writing) -> Result<()> {
        let key = key.as_deref().unwrap_or_default();
        if key.is_empty() && (self.is_upsert || !adding.is_empty() || !keeping.is_empty()) {
            return Err(Error::new("an upsert needs a key: name its columns with `upsert`"));
        }
        for (names, role) in [(key, Role::Key), (adding, Role::Added), (keeping, Role::Kept)] {
            for name in names {
                let index = self.find(name)?;
                if std::mem::replace(&mut self.columns[index].role, role) != Role::Replaced {
                    return Err(Error::new(format_args!("`upsert`, `adding` and `keeping` name `{name}` twice")));
                }
            }
        }
        columns.iter().try_for_each(|name| self.find(name).map(drop))
    }

    /// A name that matches no column exactly is taken in lower case, as SQL takes one without quotes.
    fn find(&self, name: &str) -> Result<usize> {
        let exactly = |name: &str| self.columns.iter().position(|column| column.name == name);
        exactly(name).or_else(|| exactly(&name.to_ascii_lowercase())).ok_or_else(|| {
            Error::new(format_args!("there is no column `{name}` to write to, only {}", list(&self.columns, quoted)))
        })
    }

    /// The column for each cell of a record.
    pub fn columns_for(&self, names: &Names) -> Result<Vec<Column>> {
        let choose = || {
            let columns: Vec<Column> = match row::titles(names, &self.given)? {
                Some(titles) => {
                    titles.iter().map(|title| Ok(self.columns[self.find(title)?].clone())).collect::<Result<_>>()?
                }
                None if names.len() == self.columns.len() => self.columns.clone(),
                None => self.columns.iter().filter(|column| !column.is_serial).cloned().collect(),
            };
            if columns.len() != names.len() {
                let (parts, all) = (names.len(), list(&self.columns, quoted));
                return Err(Error::new(format_args!("a record has {parts} parts for {all}: choose with `columns`")));
            }
            let is_written = |needed: &Column| columns.iter().any(|column| column.name == needed.name);
            match self.columns.iter().find(|column| column.role != Role::Replaced && !is_written(column)) {
                Some(needed) => Err(Error::new(format_args!("the upsert needs `{}` in each record", needed.name))),
                None => Ok(columns),
            }
        };
        choose().map_err(|error| error.context(format_args!("table {}", self.name)))
    }

    pub fn statements(&self, names: &Names) -> Result<Statements> {
        let columns = self.columns_for(names)?;
        let (table, all) = (&self.name, list(&columns, quoted));
        if !self.is_upsert {
            let copy = format!("COPY {table} ({all}) FROM STDIN");
            return Ok(Statements { before: String::new(), copy, after: String::new(), staging: None });
        }

        // One statement may not change a row twice, so the batch is copied aside and merged by key first.
        let typed = list(&columns, |column| Some(format!("{} {}", quote(&column.name), column.sql_type)));
        let staging = format!("streaming_{:016x}", xxh3_64(typed.as_bytes()));
        let (staging, unqualified) = (format!("pg_temp.{staging}"), staging);
        let key = list(&columns, |column| quoted(column).filter(|_| column.role == Role::Key));
        let merged = list(&columns, |column| {
            quoted(column).map(|name| match column.role {
                Role::Key | Role::Replaced => name,
                Role::Added => format!("sum({name}) OVER same_key"),
                Role::Kept => format!("last_value({name}) OVER same_key"),
            })
        });
        let changes = list(&columns, |column| {
            let name = quote(&column.name);
            match column.role {
                Role::Key | Role::Kept => None,
                Role::Replaced => Some(format!("{name} = excluded.{name}")),
                Role::Added => {
                    Some(format!("{name} = coalesce(held.{name} + excluded.{name}, held.{name}, excluded.{name})"))
                }
            }
        });
        let action = if changes.is_empty() { "NOTHING".to_owned() } else { format!("UPDATE SET {changes}") };
        Ok(Statements {
            before: format!(
                "CREATE TEMP TABLE IF NOT EXISTS {staging} ({typed}, streaming_order bigserial) ON COMMIT DELETE ROWS"
            ),
            copy: format!("COPY {staging} ({all}) FROM STDIN"),
            after: format!(
                "INSERT INTO {table} AS held ({all}) OVERRIDING SYSTEM VALUE
                 SELECT DISTINCT ON ({key}) {merged} FROM {staging}
                 WINDOW same_key AS (PARTITION BY {key} ORDER BY streaming_order DESC
                                     ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
                 ORDER BY {key}, streaming_order DESC
                 ON CONFLICT ({key}) DO {action}"
            ),
            staging: Some(unqualified),
        })
    }
}

fn list(columns: &[Column], item: impl Fn(&Column) -> Option<String>) -> String {
    columns.iter().filter_map(item).collect::<Vec<_>>().join(", ")
}

fn quoted(column: &Column) -> Option<String> {
    Some(quote(&column.name))
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
