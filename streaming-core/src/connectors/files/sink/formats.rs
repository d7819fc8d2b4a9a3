//! The formats that are written line by line.

use std::any::type_name;

use serde::Serialize;

use super::FilePart;
use super::marker::Encoding;
use crate::connectors::row::{self, Cell, Names};
use crate::encode::{Encode, Json};
use crate::{DeadLetter, Error, Result, Saved};

/// What a format does for a whole file.
#[diagnostic::on_unimplemented(
    message = "this file sink has no format",
    note = "choose one, such as `.text()`, `.json_lines()` or `.csv()`"
)]
pub trait Format: Clone + Send {
    const ENCODING: Encoding = Encoding::Final;

    fn extension(&self) -> &'static str;

    /// What a file starts with, given its records' own names for their cells and those that the user gave.
    fn header(&self, _names: &Names, _given: &[String]) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}

/// What a format does for a record.
#[diagnostic::on_unimplemented(message = "`{T}` cannot be written as `{Self}`", note = "derive `Serialize` for it")]
pub trait FormatOf<T>: Sized {
    fn write(part: &mut FilePart<Self>, record: &T) -> Result<()>;
}

/// Leaves a sink without a format short of [`Format`] alone, so that the compiler does not blame the record.
impl<T> FormatOf<T> for () {
    fn write(_: &mut FilePart<Self>, _: &T) -> Result<()> {
        Err(Error::new("this file sink has no format"))
    }
}

/// The format of [`FileSink::text`](super::FileSink::text).
#[derive(Clone, Copy, Debug)]
pub struct TextLines;

impl Format for TextLines {
    fn extension(&self) -> &'static str {
        "txt"
    }
}

impl<T: Serialize> FormatOf<T> for TextLines {
    #[inline]
    fn write(FilePart { bytes, rows, .. }: &mut FilePart<Self>, record: &T) -> Result<()> {
        let mut is_first = true;
        rows.any_cells(record, |cell| {
            if !std::mem::take(&mut is_first) {
                bytes.push(b'\t');
            }
            cell.spell(bytes);
        })?;
        bytes.push(b'\n');
        Ok(())
    }
}

/// The format of [`FileSink::json_lines`](super::FileSink::json_lines).
#[derive(Clone, Copy, Debug)]
pub struct JsonLines;

impl Format for JsonLines {
    fn extension(&self) -> &'static str {
        "jsonl"
    }
}

impl<T: Serialize> FormatOf<T> for JsonLines {
    #[inline]
    fn write(part: &mut FilePart<Self>, record: &T) -> Result<()> {
        if type_name::<T>().trim_start_matches('&') == type_name::<DeadLetter>() {
            return write_dead_letter(&Saved::new(record)?.read()?, &mut part.bytes);
        }
        write_line(&Json, record, &mut part.bytes)
    }
}

/// JSON spells bytes as numbers, so people get them as text too.
fn write_dead_letter(DeadLetter { origin, error, bytes }: &DeadLetter, out: &mut Vec<u8>) -> Result<()> {
    #[derive(Serialize)]
    struct Readable<'a> {
        origin: &'a str,
        error: &'a str,
        text: &'a str,
        bytes: &'a [u8],
    }
    write_line(&Json, &Readable { origin, error, text: &String::from_utf8_lossy(bytes), bytes }, out)
}

#[inline]
fn write_line<T>(encoder: &impl Encode<T>, record: &T, out: &mut Vec<u8>) -> Result<()> {
    encoder.encode(record, out).map_err(Error::other)?;
    out.push(b'\n');
    Ok(())
}

/// The format of [`FileSink::encode`](super::FileSink::encode).
#[derive(Clone, Copy, Debug)]
pub struct Encoded<E> {
    pub(super) encoder: E,
    pub(super) extension: &'static str,
}

impl<E: Clone + Send> Format for Encoded<E> {
    fn extension(&self) -> &'static str {
        self.extension
    }
}

impl<T, E: Encode<T> + Clone + Send> FormatOf<T> for Encoded<E> {
    #[inline]
    fn write(part: &mut FilePart<Self>, record: &T) -> Result<()> {
        write_line(&part.format.encoder, record, &mut part.bytes)
    }
}

/// The format of [`FileSink::csv`](super::FileSink::csv).
#[derive(Clone, Copy, Debug)]
pub struct CsvRows {
    pub(super) separator: u8,
    pub(super) verbatim: bool,
}

impl Default for CsvRows {
    fn default() -> Self {
        Self { separator: b',', verbatim: false }
    }
}

impl CsvRows {
    #[inline]
    fn cell(self, index: usize, cell: Cell<'_>, out: &mut Vec<u8>) {
        if index > 0 {
            out.push(self.separator);
        }
        match cell {
            Cell::Text(text) => self.text(text.as_bytes(), !self.verbatim && is_formula(text), out),
            Cell::Json(json) => self.text(json, false, out),
            other => other.spell(out),
        }
    }

    /// Empty text is quoted, which tells it from null.
    #[inline]
    fn text(self, text: &[u8], is_formula: bool, out: &mut Vec<u8>) {
        let is_special = |byte: &u8| matches!(byte, b'"' | b'\n' | b'\r') || *byte == self.separator;
        if !is_formula && !text.is_empty() && !text.iter().any(is_special) {
            return out.extend_from_slice(text);
        }
        out.extend_from_slice(if is_formula { b"\"'" } else { b"\"" });
        for piece in text.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(piece);
            out.extend(piece.last().filter(|&&byte| byte == b'"'));
        }
        out.push(b'"');
    }
}

#[inline]
fn is_formula(text: &str) -> bool {
    text.len() > 1
        && matches!(text.as_bytes()[0], b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r')
        && text.parse::<f64>().is_err()
}

impl Format for CsvRows {
    fn extension(&self) -> &'static str {
        "csv"
    }

    fn header(&self, names: &Names, given: &[String]) -> Result<Vec<u8>> {
        let mut header = Vec::new();
        if let Some(titles) = row::titles(names, given)? {
            titles.into_iter().enumerate().for_each(|(index, title)| self.cell(index, Cell::Text(title), &mut header));
            header.push(b'\n');
        }
        Ok(header)
    }
}

impl<T: Serialize> FormatOf<T> for CsvRows {
    #[inline]
    fn write(FilePart { format, bytes, rows }: &mut FilePart<Self>, record: &T) -> Result<()> {
        let start = bytes.len();
        rows.cells(record, |index, cell| {
            format.cell(index, cell, bytes);
            Ok(())
        })?;
        // Readers skip an empty line.
        bytes.extend_from_slice(if bytes.len() == start { b"\"\"\n" } else { b"\n" });
        Ok(())
    }
}
