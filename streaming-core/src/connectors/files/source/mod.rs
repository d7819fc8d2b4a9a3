//! The file sources: what users set.

mod content;
mod cut;
mod directory;
mod input;
mod listing;
mod log;
mod reader;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use self::input::FileBatch;
use self::input::Files;
use self::reader::Settings;
use super::csv::Csv;
use crate::connectors::lines::{Framing, Lines, MAX_RECORD_BYTES};
use crate::decode::{Bytes, Json, Text};

/// Reads each file that is in `directory` or below it, or appears there later, once. Choose a format next, such as
/// [`text`](FileSource::text).
///
/// Files are read in the order of their names, and gzip is unpacked. Hidden files, and those whose names mark them as
/// unfinished, are left out.
pub fn source(directory: impl Into<PathBuf>) -> FileSource<()> {
    FileSource::new(directory.into(), false)
}

/// Reads the log at `path` from its start and then as it grows, through rotation and truncation. Choose a format next,
/// such as [`text`](FileSource::text).
pub fn follow(path: impl Into<PathBuf>) -> FileSource<()> {
    FileSource::new(path.into(), true)
}

/// A source of files in format `F`; see [`source`] and [`follow`].
#[must_use]
pub struct FileSource<F> {
    format: Arc<F>,
    options: Options,
    files: Option<Files>,
    spare: Vec<Vec<u8>>,
}

#[derive(Debug)]
struct Options {
    path: PathBuf,
    is_log: bool,
    endings: Vec<String>,
    encoding: Option<String>,
    settings: Settings,
}

impl<F> fmt::Debug for FileSource<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FileSource").field(&self.options).finish()
    }
}

impl FileSource<()> {
    fn new(path: PathBuf, is_log: bool) -> Self {
        let settings = Settings {
            framing: Framing::EveryLine,
            encoding: encoding_rs::UTF_8,
            max_record_bytes: MAX_RECORD_BYTES,
            settle: Duration::from_secs(5),
            rereads_replaced: false,
        };
        let options = Options { path, is_log, endings: Vec::new(), encoding: None, settings };
        Self { format: Arc::new(()), options, files: None, spare: Vec::new() }
    }

    /// Each line, empty ones too, as `&str` or `String`.
    pub fn text(self) -> FileSource<Lines<Text>> {
        self.with(Lines(Text), Framing::EveryLine)
    }

    /// Each line, empty ones too, as `&[u8]` or `Vec<u8>`.
    pub fn bytes(self) -> FileSource<Lines<Bytes>> {
        self.with(Lines(Bytes), Framing::EveryLine)
    }

    /// Each line that is not blank, as JSON.
    pub fn json(self) -> FileSource<Lines<Json>> {
        self.decode(Json)
    }

    /// Each line that is not blank, read by a [decoder](crate::decode::Decode).
    pub fn decode<D>(self, decoder: D) -> FileSource<Lines<D>> {
        self.with(Lines(decoder), Framing::FilledLines)
    }

    /// Each row of CSV, as a struct whose fields the header names, a map, or a tuple.
    pub fn csv(self) -> FileSource<Csv> {
        self.with(Csv::default(), Framing::Csv { separator: None })
    }

    fn with<F>(mut self, format: F, framing: Framing) -> FileSource<F> {
        self.options.settings.framing = framing;
        FileSource { format: Arc::new(format), options: self.options, files: None, spare: self.spare }
    }
}

impl FileSource<Csv> {
    /// Names the ASCII character between fields. By default each file's is found among `,`, `;`, tab and `|`.
    pub fn separator(mut self, separator: u8) -> Self {
        Arc::make_mut(&mut self.format).separator = Some(separator);
        self.options.settings.framing = Framing::Csv { separator: Some(separator) };
        self
    }

    /// Says that the files have no header: the columns are in the order of the record's fields.
    pub fn no_header(mut self) -> Self {
        Arc::make_mut(&mut self.format).is_headless = true;
        self
    }

    /// Reads `1,5` as one and a half, and refuses `1.5`.
    pub fn decimal_comma(mut self) -> Self {
        Arc::make_mut(&mut self.format).decimal_comma = true;
        self
    }
}

impl<F> FileSource<F> {
    /// Reads only those of a directory's files whose names end in one of `endings`, in any letter case.
    pub fn ending_with(mut self, endings: impl IntoIterator<Item: Into<String>>) -> Self {
        self.options.endings = endings.into_iter().map(Into::into).collect();
        self
    }

    /// Reads a directory's file from its start when other content takes its name, as with a daily `export.csv`.
    ///
    /// By default the job stops then, since the file may only have been edited, and its records would count twice.
    /// A file that begins with all that was read is taken to have grown, with or without this.
    pub fn reread_replaced_files(mut self) -> Self {
        self.options.settings.rereads_replaced = true;
        self
    }

    /// Names the encoding of files that have no byte order mark, such as `windows-1252`. The default is UTF-8.
    pub fn encoding(mut self, label: impl Into<String>) -> Self {
        self.options.encoding = Some(label.into());
        self
    }

    /// Rejects a longer record, its line ending included, without holding all of it. The default is 16 MiB.
    pub fn max_record_bytes(mut self, bytes: usize) -> Self {
        self.options.settings.max_record_bytes = bytes;
        self
    }

    /// How long a file must be left alone before a last line with no ending counts as whole, and before a rotated log
    /// counts as finished. The default is 5 seconds.
    pub fn settle(mut self, time: Duration) -> Self {
        self.options.settings.settle = time;
        self
    }
}
