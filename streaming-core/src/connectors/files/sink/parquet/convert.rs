//! Turns a file of rows into Parquet.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::data_type::ByteArray;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, Type};

use super::{Cells, VERSION, tag};
use crate::connectors::row::Cell;
use crate::rdd::tasks;
use crate::{BoxError, Result};

const ROW_GROUP_BYTES: usize = 32 << 20;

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

    /// The column's pages, apart from any file, so that columns can be encoded in parallel.
    fn encode(
        self,
        description: ColumnDescPtr,
        properties: WriterPropertiesPtr,
    ) -> parquet::errors::Result<(Bytes, ColumnCloseResult)> {
        let mut pages = TrackedWrite::new(Vec::new());
        let mut writer = get_column_writer(description, properties, Box::new(SerializedPageWriter::new(&mut pages)));
        self.write(&mut writer)?;
        let summary = writer.close()?;
        Ok((pages.into_inner()?.into(), summary))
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
    let properties = Arc::new(WriterProperties::builder().set_compression(Compression::SNAPPY).build());
    let mut file = SerializedFileWriter::new(out, Arc::new(schema), Arc::clone(&properties))?;
    let mut cells = Cells::at(rows, header.len())?;
    while cells.has(1)? {
        let mut size = 0;
        while size < ROW_GROUP_BYTES && cells.has(1)? {
            for column in &mut columns {
                size += column.read(&mut cells)?;
            }
        }
        let take = |column: &mut Column| std::mem::replace(column, Column { tag: column.tag, ..Column::default() });
        let full = columns.iter_mut().map(take).zip(file.schema_descr().columns().iter().cloned()).collect();
        let mut group = file.next_row_group()?;
        for encoded in tasks::each(full, |(column, description)| column.encode(description, Arc::clone(&properties))) {
            let (pages, summary) = encoded?;
            group.append_column(&pages, summary)?;
        }
        group.close()?;
    }
    file.close()?;
    Ok(())
}
