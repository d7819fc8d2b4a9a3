//! Parquet. Such a file cannot be cut back and continued, so batches are committed as rows and converted at the end.

mod convert;

use std::fs::File;
use std::io::{self, Read, Seek};

use serde::Serialize;

pub use self::convert::convert;
use super::FilePart;
use super::formats::{Format, FormatOf};
use super::marker::Encoding;
use crate::connectors::row::{self, Cell, Names};
use crate::{Error, Result};

/// Rows start with this and a JSON list of the columns' names, on one line.
const VERSION: &str = "streaming-rows-1 ";

/// A cell is a tag, and unless it is null eight bytes in little-endian order: a number, or the length of what follows.
mod tag {
    pub const NULL: u8 = 0;
    pub const BOOL: u8 = 1;
    pub const SIGNED: u8 = 2;
    pub const UNSIGNED: u8 = 3;
    pub const SINGLE: u8 = 4;
    pub const DOUBLE: u8 = 5;
    pub const TEXT: u8 = 6;
    pub const BYTES: u8 = 7;
}

/// The format of [`FileSink::parquet`](super::FileSink::parquet).
#[derive(Clone, Copy, Debug)]
pub struct Parquet;

impl Format for Parquet {
    const ENCODING: Encoding = Encoding::Rows;

    fn extension(&self) -> &'static str {
        "parquet"
    }

    fn header(&self, names: &Names, given: &[String]) -> Result<Vec<u8>> {
        let own = |(index, name): (usize, &Option<String>)| name.clone().unwrap_or_else(|| format!("_{}", index + 1));
        let titles: Vec<String> = match row::titles(names, given)? {
            Some(titles) => titles.into_iter().map(str::to_owned).collect(),
            None => names.iter().enumerate().map(own).collect(),
        };
        if let Some((_, twice)) = titles.iter().enumerate().find(|(index, title)| titles[..*index].contains(title)) {
            return Err(Error::new(format_args!("two columns are named `{twice}`: name them with `columns`")));
        }
        Ok(format!("{VERSION}{}\n", serde_json::Value::from(titles)).into_bytes())
    }
}

impl<T: Serialize> FormatOf<T> for Parquet {
    #[inline]
    fn write(FilePart { bytes: out, rows, .. }: &mut FilePart<Self>, record: &T) -> Result<()> {
        rows.cells(record, |_, cell| {
            let (tag, number, rest): (u8, u64, &[u8]) = match cell {
                Cell::Null => {
                    out.push(tag::NULL);
                    return Ok(());
                }
                Cell::Bool(value) => (tag::BOOL, value.into(), &[]),
                Cell::Signed(value) => (tag::SIGNED, value.cast_unsigned(), &[]),
                Cell::Unsigned(value) => (tag::UNSIGNED, value, &[]),
                Cell::Single(value) => (tag::SINGLE, value.to_bits().into(), &[]),
                Cell::Double(value) => (tag::DOUBLE, value.to_bits(), &[]),
                Cell::Text(text) => (tag::TEXT, text.len() as u64, text.as_bytes()),
                Cell::Json(json) => (tag::TEXT, json.len() as u64, json),
                Cell::Bytes(bytes) => (tag::BYTES, bytes.len() as u64, bytes),
            };
            out.push(tag);
            out.extend_from_slice(&number.to_le_bytes());
            out.extend_from_slice(rest);
            Ok(())
        })
    }
}

/// Lends the cells of a file of rows. Copying each out of a `BufReader` would double the time to read them.
struct Cells<'f> {
    file: &'f File,
    buffer: Vec<u8>,
    used: usize,
}

impl<'f> Cells<'f> {
    fn at(mut file: &'f File, start: usize) -> io::Result<Self> {
        file.seek(io::SeekFrom::Start(start as u64))?;
        Ok(Self { file, buffer: Vec::new(), used: 0 })
    }

    /// Whether `len` more bytes follow, which are then in the buffer.
    #[inline(always)]
    fn has(&mut self, len: usize) -> io::Result<bool> {
        if self.buffer.len() - self.used < len {
            self.read_on(len)?;
        }
        Ok(self.buffer.len() - self.used >= len)
    }

    #[cold]
    fn read_on(&mut self, len: usize) -> io::Result<usize> {
        self.buffer.drain(..std::mem::take(&mut self.used));
        self.file.take(len.max(256 << 10) as u64).read_to_end(&mut self.buffer)
    }

    #[inline(always)]
    fn bytes(&mut self, len: usize) -> io::Result<&[u8]> {
        self.has(len)?;
        let bytes = self.buffer[self.used..].get(..len).ok_or(io::ErrorKind::UnexpectedEof)?;
        self.used += len;
        Ok(bytes)
    }

    /// The next cell's tag, its number, and its text or bytes.
    #[inline(always)]
    fn next(&mut self) -> io::Result<(u8, u64, &[u8])> {
        let (tag, mut number) = (self.bytes(1)?[0], [0; 8]);
        if tag != tag::NULL {
            number.copy_from_slice(self.bytes(8)?);
        }
        let number = u64::from_le_bytes(number);
        let len = if tag >= tag::TEXT { i32::try_from(number).map_err(io::Error::other)? } else { 0 };
        Ok((tag, number, self.bytes(len as usize)?))
    }
}
