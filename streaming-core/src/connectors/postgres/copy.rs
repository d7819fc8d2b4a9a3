//! Records in the text format of `COPY`, from which the server converts to any type that it knows.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::table::{Column, Kind, Role, Table};
use crate::connectors::row::{Cell, Rows};
use crate::{Error, Result};

/// One task's records for a [`PostgresSink`](super::PostgresSink).
#[derive(Debug)]
pub struct PostgresPart {
    table: Arc<Table>,
    /// Chosen by the first record.
    columns: Vec<Column>,
    pub(super) rows: Rows,
    pub(super) text: Vec<u8>,
}

impl PostgresPart {
    pub(super) fn new(table: Arc<Table>) -> Self {
        Self { table, columns: Vec::new(), rows: Rows::default(), text: Vec::new() }
    }

    #[inline]
    pub(super) fn write(&mut self, record: &impl Serialize) -> Result<()> {
        if self.columns.is_empty() {
            self.columns = self.table.columns_for(self.rows.learn(record)?)?;
        }
        self.rows.cells(record, |index, cell| {
            if index > 0 {
                self.text.push(b'\t');
            }
            let column = &self.columns[index];
            write_cell(column, cell, &mut self.text).map_err(|error| error.context(format!("column `{}`", column.name)))
        })?;
        self.text.push(b'\n');
        Ok(())
    }
}

#[inline]
fn write_cell(column: &Column, cell: Cell<'_>, out: &mut Vec<u8>) -> Result<()> {
    match (cell, column.kind) {
        // A unique index lets nulls repeat, so the result would depend on where the batches were cut.
        (Cell::Null, _) if column.role == Role::Key => return Err(Error::new("the key of an upsert cannot be null")),
        (Cell::Null, _) => out.extend_from_slice(b"\\N"),
        (Cell::Bytes(bytes), _) => write_bytes(bytes, out),
        (Cell::Text(text), Kind::Bytes) => write_bytes(text.as_bytes(), out),
        (Cell::Text(text), _) => escape(text.as_bytes(), out),
        (Cell::Json(json), Kind::Bytes) => {
            write_bytes(&serde_json::from_slice::<Vec<u8>>(json).map_err(Error::other)?, out);
        }
        (Cell::Json(json), Kind::Array) => {
            escape(array(&serde_json::from_slice(json).map_err(Error::other)?).as_bytes(), out);
        }
        (Cell::Json(json), Kind::Other) => escape(json, out),
        (other, _) => other.spell(out),
    }
    Ok(())
}

fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(b"\\\\x");
    Cell::Bytes(bytes).spell(out);
}

#[inline]
fn escape(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = text.iter().position(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r')) {
        out.extend_from_slice(&text[..at]);
        out.extend_from_slice(match text[at] {
            b'\t' => b"\\t",
            b'\n' => b"\\n",
            b'\r' => b"\\r",
            _ => b"\\\\",
        });
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}

fn array(value: &Value) -> String {
    let quote = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    match value {
        Value::Null => "NULL".to_owned(),
        Value::Array(items) => format!("{{{}}}", items.iter().map(array).collect::<Vec<_>>().join(",")),
        Value::String(text) => quote(text),
        other => quote(&other.to_string()),
    }
}
