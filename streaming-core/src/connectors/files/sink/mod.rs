//! The file sink: what users set, and when a file is finished.

mod formats;
mod marker;
#[cfg(feature = "parquet")]
mod parquet;
mod writer;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use self::formats::{CsvRows, Encoded, JsonLines, TextLines};
use self::formats::{Format, FormatOf};
#[cfg(feature = "parquet")]
pub use self::parquet::Parquet;
use self::writer::Writer;
use crate::connectors::row::{self, Rows};
use crate::{Error, Output, Result, Run, Sink, Time};

/// Writes files into `directory`, which is created if need be. Choose a format next, such as
/// [`json_lines`](FileSink::json_lines).
///
/// A file is hidden until it is finished, and is never touched again after that. With a checkpoint, each record is
/// written exactly once through any crash.
pub fn sink(directory: impl Into<PathBuf>) -> FileSink<()> {
    let rolling = Rolling { bytes: 128 << 20, age: Duration::from_secs(60) };
    FileSink { directory: directory.into(), format: (), columns: Vec::new(), rolling, open: None }
}

/// A sink of files in format `F`; see [`sink`].
#[derive(Debug)]
#[must_use]
pub struct FileSink<F> {
    directory: PathBuf,
    format: F,
    columns: Vec<String>,
    rolling: Rolling,
    open: Option<Open>,
}

#[derive(Debug)]
struct Rolling {
    bytes: u64,
    age: Duration,
}

#[derive(Debug)]
struct Open {
    writer: Writer,
    /// The unfinished file's header, and when it was begun.
    file: Option<(Vec<u8>, Instant)>,
    /// The last batch's buffers, to be filled again.
    buffers: Vec<Vec<u8>>,
}

impl FileSink<()> {
    /// A line of text per record. The parts of a tuple or struct are separated by tabs.
    pub fn text(self) -> FileSink<TextLines> {
        self.with(TextLines)
    }

    /// A line of JSON per record.
    pub fn json_lines(self) -> FileSink<JsonLines> {
        self.with(JsonLines)
    }

    /// A row of CSV per record, under a header if the record is a struct or [`columns`](Self::columns) are named.
    pub fn csv(self) -> FileSink<CsvRows> {
        self.with(CsvRows::default())
    }

    /// Parquet, compressed with Snappy, with a column per field.
    #[cfg(feature = "parquet")]
    pub fn parquet(self) -> FileSink<Parquet> {
        self.with(Parquet)
    }

    /// A line per record, written by an [encoder](crate::encode::Encode), in files whose names end in `.extension`.
    pub fn encode<E>(self, encoder: E, extension: &'static str) -> FileSink<Encoded<E>> {
        self.with(Encoded { encoder, extension })
    }

    fn with<F>(self, format: F) -> FileSink<F> {
        FileSink { directory: self.directory, format, columns: self.columns, rolling: self.rolling, open: None }
    }
}

impl FileSink<CsvRows> {
    /// Separates fields with this ASCII character instead of a comma.
    pub fn separator(mut self, separator: u8) -> Self {
        self.format.separator = separator;
        self
    }

    /// Writes text that a spreadsheet would run as a formula, such as `=A1`, without an apostrophe before it.
    pub fn verbatim(mut self) -> Self {
        self.format.verbatim = true;
        self
    }
}

impl<F> FileSink<F> {
    /// Names the columns of CSV or Parquet, one for each part of the record.
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.columns = names.into_iter().map(Into::into).collect();
        self
    }

    /// Finishes a file after the batch that brings it to this size, before any compression. The default is 128 MiB.
    pub fn roll_at_bytes(mut self, bytes: u64) -> Self {
        self.rolling.bytes = bytes;
        self
    }

    /// Finishes a file on the first tick at which it is this old. The default is a minute.
    pub fn roll_after(mut self, age: Duration) -> Self {
        self.rolling.age = age;
        self
    }
}

impl Open {
    fn finish(&mut self) -> Result<()> {
        self.file = None;
        self.writer.publish()
    }
}

/// One task's records for a [`FileSink`].
#[derive(Debug)]
pub struct FilePart<F> {
    format: F,
    bytes: Vec<u8>,
    rows: Rows,
}

impl<F: Format> Output for FileSink<F> {
    type Part = FilePart<F>;

    fn open(&mut self, run: &Run, name: &str) -> Result<Option<Time>> {
        self.open = None;
        let (writer, committed) = Writer::open(&self.directory, name, run)?;
        self.open = Some(Open { writer, file: None, buffers: Vec::new() });
        Ok(committed)
    }

    fn part(&mut self) -> Self::Part {
        let mut bytes = self.open.as_mut().and_then(|open| open.buffers.pop()).unwrap_or_default();
        bytes.clear();
        FilePart { format: self.format.clone(), bytes, rows: Rows::default() }
    }

    fn commit(&mut self, time: Time, parts: Vec<Self::Part>) -> Result<()> {
        let open = self.open.as_mut().ok_or_else(|| Error::new("the file sink was not opened"))?;
        if parts.iter().any(|part| !part.bytes.is_empty()) {
            let names = row::shared_names(parts.iter().map(|part| &part.rows))?.unwrap_or_default();
            let header = self.format.header(names, &self.columns)?;
            if open.file.as_ref().is_none_or(|(current, _)| *current != header) {
                open.finish()?;
                open.writer.begin(time, self.format.extension(), F::ENCODING, &header)?;
                open.file = Some((header, Instant::now()));
            }
            open.writer.append(time, parts.iter().map(|part| &part.bytes[..]))?;
        }
        open.buffers = parts.into_iter().map(|part| part.bytes).collect();
        self.idle()
    }

    fn idle(&mut self) -> Result<()> {
        let Some(open @ Open { file: Some(_), .. }) = &mut self.open else { return Ok(()) };
        let is_old = open.file.as_ref().is_some_and(|(_, begun)| begun.elapsed() >= self.rolling.age);
        if is_old || open.writer.length() >= self.rolling.bytes { open.finish() } else { Ok(()) }
    }

    fn close(&mut self) -> Result<()> {
        self.open.take().map_or(Ok(()), |mut open| open.finish())
    }
}

impl<T, F: Format + FormatOf<T>> Sink<T> for FileSink<F> {
    #[inline]
    fn write(part: &mut Self::Part, record: T) -> Result<()> {
        F::write(part, &record)
    }
}
