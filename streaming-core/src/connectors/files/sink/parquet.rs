//! Parquet. Such a file cannot be cut back and continued, so batches are committed as rows and converted at the end.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use serde::Serialize;

use super::FilePart;
use super::formats::{Format, FormatOf};
use super::marker::Encoding;
use crate::connectors::row::{self, Cell, Names};
use crate::{BoxError, Error, Result};

/// Rows start with this and a JSON list of the columns' names, on one line.
const VERSION: &str = "streaming-rows-1 ";
const ROW_GROUP_BYTES: usize = 32 << 20;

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

/// Lends the cells of a file of rows. Copying each out of a `BufReader` took half of a conversion's time.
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

/// One column of the row group in hand.
#[derive(Default)]
struct Column {
    /// The tag of all its values in the file. Where they differ it is text, which can spell any of them.
    tag: u8,
    /// 1 for each row with a value, and 0 for each without.
    levels: Vec<i16>,
    /// The values, or where each ends in `rest`.
    numbers: Vec<u64>,
    rest: Vec<u8>,
}

impl Column {
    fn schema(&self, name: &str) -> parquet::errors::Result<Arc<Type>> {
        let (physical, logical) = match self.tag {
            tag::NULL => (Physical::INT32, Some(LogicalType::Unknown)),
            tag::BOOL => (Physical::BOOLEAN, None),
            tag::SIGNED => (Physical::INT64, None),
            tag::UNSIGNED => (Physical::INT64, Some(LogicalType::integer(64, false))),
            tag::SINGLE => (Physical::FLOAT, None),
            tag::DOUBLE => (Physical::DOUBLE, None),
            tag::TEXT => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            _ => (Physical::BYTE_ARRAY, None),
        };
        let column = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        column.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
    }

    /// Reads the next cell, and gives about its size.
    #[inline]
    fn read(&mut self, rows: &mut Cells<'_>) -> io::Result<usize> {
        let (start, (tag, number, bytes)) = (self.rest.len(), rows.next()?);
        self.levels.push((tag != tag::NULL).into());
        if tag != self.tag {
            let cell = match tag {
                tag::NULL => Cell::Null,
                tag::BOOL => Cell::Bool(number != 0),
                tag::SIGNED => Cell::Signed(number.cast_signed()),
                tag::UNSIGNED => Cell::Unsigned(number),
                tag::SINGLE => Cell::Single(f32::from_bits(number as u32)),
                tag::DOUBLE => Cell::Double(f64::from_bits(number)),
                _ => Cell::Bytes(bytes),
            };
            cell.spell(&mut self.rest);
        } else if tag >= tag::TEXT {
            self.rest.extend_from_slice(bytes);
        }
        if tag != tag::NULL {
            self.numbers.push(if self.tag >= tag::TEXT { self.rest.len() as u64 } else { number });
        }
        Ok(10 + self.rest.len() - start)
    }

    fn write(self, writer: &mut ColumnWriter<'_>) -> parquet::errors::Result<()> {
        fn all<T>(numbers: &[u64], convert: impl FnMut(u64) -> T) -> Vec<T> {
            numbers.iter().copied().map(convert).collect()
        }
        let (rest, mut start, mut later) = (Bytes::from(self.rest), 0, &self.numbers[..]);
        // Few enough for the values to stay in the cache.
        for levels in self.levels.chunks(4096) {
            let numbers;
            (numbers, later) = later.split_at(levels.iter().filter(|&&level| level == 1).count());
            let levels = Some(levels);
            match writer {
                ColumnWriter::BoolColumnWriter(out) => out.write_batch(&all(numbers, |bit| bit != 0), levels, None),
                ColumnWriter::Int32ColumnWriter(out) => out.write_batch(&[], levels, None),
                ColumnWriter::Int64ColumnWriter(out) => out.write_batch(&all(numbers, u64::cast_signed), levels, None),
                ColumnWriter::DoubleColumnWriter(out) => out.write_batch(&all(numbers, f64::from_bits), levels, None),
                ColumnWriter::FloatColumnWriter(out) => {
                    out.write_batch(&all(numbers, |bits| f32::from_bits(bits as u32)), levels, None)
                }
                ColumnWriter::ByteArrayColumnWriter(out) => {
                    let value =
                        |end| ByteArray::from(rest.slice(std::mem::replace(&mut start, end as usize)..end as usize));
                    out.write_batch(&all(numbers, value), levels, None)
                }
                _ => Err(parquet::errors::ParquetError::General("a column has a type that no cell has".to_owned())),
            }?;
        }
        Ok(())
    }
}

/// Reads `rows` twice: for the columns' types, which a null does not tell, and then for their values.
pub fn convert(rows: &File, out: &File) -> Result<(), BoxError> {
    let mut header = String::new();
    BufReader::new(rows).read_line(&mut header)?;
    let names: Vec<String> = serde_json::from_str(header.strip_prefix(VERSION).ok_or("its version is unknown")?)?;

    let mut columns: Vec<Column> = names.iter().map(|_| Column::default()).collect();
    let mut cells = Cells::at(rows, header.len())?;
    while cells.has(1)? {
        for column in &mut columns {
            column.tag = match (column.tag, cells.next()?.0) {
                (tag::NULL, tag) | (tag, tag::NULL) => tag,
                (before, now) if before == now => now,
                _ => tag::TEXT,
            };
        }
    }

    let fields = columns.iter().zip(&names).map(|(column, name)| column.schema(name)).collect::<Result<_, _>>()?;
    let schema = Type::group_type_builder("record").with_fields(fields).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?;
    let mut cells = Cells::at(rows, header.len())?;
    while cells.has(1)? {
        let mut size = 0;
        while size < ROW_GROUP_BYTES && cells.has(1)? {
            for column in &mut columns {
                size += column.read(&mut cells)?;
            }
        }
        let mut group = file.next_row_group()?;
        for column in &mut columns {
            let mut writer = group.next_column()?.ok_or("a column is missing from the schema")?;
            std::mem::replace(column, Column { tag: column.tag, ..Column::default() }).write(writer.untyped())?;
            writer.close()?;
        }
        group.close()?;
    }
    file.close()?;
    Ok(())
}
