//! Any `Serialize` record as a flat row of cells, for the sinks that write tables.
//!
//! A struct or a map gives a named cell per field. A tuple or a list gives a cell per item, and tuples and structs in
//! it are spread out in turn. Whatever else has parts becomes one cell of JSON.

mod flatten;

use serde::Serialize;

use self::flatten::visit;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell<'a> {
    Null,
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    Json(&'a [u8]),
}

impl Cell<'_> {
    /// Appends the value with no quoting: nothing for null, and bytes in hexadecimal.
    #[inline]
    pub(crate) fn spell(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Self::Signed(value) => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
            Self::Unsigned(value) => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
            Self::Single(value) => out.extend_from_slice(zmij::Buffer::new().format(value).as_bytes()),
            Self::Double(value) => out.extend_from_slice(zmij::Buffer::new().format(value).as_bytes()),
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            Self::Json(json) => out.extend_from_slice(json),
            Self::Bytes(bytes) => {
                let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
                out.extend(digits.map(|digit| b"0123456789abcdef"[usize::from(digit)]));
            }
        }
    }
}

/// A name for each cell of a row, where it has one.
pub(crate) type Names = [Option<String>];

/// Flattens one task's records, which must all have the columns of the first.
#[derive(Debug, Default)]
pub(crate) struct Rows {
    names: Option<Vec<Option<String>>>,
    json: Vec<u8>,
}

impl Rows {
    /// The columns, once a record has been seen.
    pub(crate) fn names(&self) -> Option<&Names> {
        self.names.as_deref()
    }

    /// Takes the columns from `record`, unless they are known.
    #[inline]
    pub(crate) fn learn(&mut self, record: &impl Serialize) -> Result<&Names> {
        if self.names.is_none() {
            let mut names = Vec::new();
            visit(record, &mut self.json, |name, _| {
                names.push(name.map(str::to_owned));
                Ok(())
            })?;
            self.names = Some(names);
        }
        Ok(self.names().unwrap_or_default())
    }

    /// Passes each cell of `record` to `each`, whatever its columns.
    #[cfg(feature = "files")]
    #[inline]
    pub(crate) fn any_cells(&mut self, record: &impl Serialize, mut each: impl FnMut(Cell<'_>)) -> Result<()> {
        visit(record, &mut self.json, |_, cell| {
            each(cell);
            Ok(())
        })
    }

    /// Passes each cell of `record` to `each`, with its column's index.
    #[inline]
    pub(crate) fn cells(
        &mut self,
        record: &impl Serialize,
        mut each: impl FnMut(usize, Cell<'_>) -> Result<()>,
    ) -> Result<()> {
        self.learn(record)?;
        let mut columns = self.names.as_deref().unwrap_or_default().iter().enumerate();
        visit(record, &mut self.json, |name, cell| match columns.next() {
            Some((index, known)) if known.as_deref() == name => each(index, cell),
            _ => Err(uneven()),
        })?;
        columns.next().map_or(Ok(()), |_| Err(uneven()))
    }
}

/// The columns that all of a batch's tasks wrote; `None` if none wrote a row.
pub(crate) fn shared_names<'a>(parts: impl Iterator<Item = &'a Rows>) -> Result<Option<&'a Names>> {
    let mut names = parts.filter_map(Rows::names);
    let first = names.next();
    if names.all(|other| Some(other) == first) { Ok(first) } else { Err(uneven()) }
}

/// The columns' names: those that the user gave, or else the record's own if it names them all.
pub(crate) fn titles<'a>(names: &'a Names, given: &'a [String]) -> Result<Option<Vec<&'a str>>> {
    match given.len() {
        0 => Ok(names.iter().map(Option::as_deref).collect()),
        count if count == names.len() => Ok(Some(given.iter().map(String::as_str).collect())),
        count => Err(Error::new(format_args!("`columns` names {count} columns, but a record has {}", names.len()))),
    }
}

#[cold]
fn uneven() -> Error {
    Error::new("the records of one batch differ in their fields, but the rows of a table need the same columns")
}
