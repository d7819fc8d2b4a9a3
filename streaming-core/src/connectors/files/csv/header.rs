//! Finds a file's separator and its header, which may stand below a title.

use std::cmp::Reverse;
use std::ops::Range;

use super::Csv;
use super::cells::split;
use super::record::Shape;
use crate::Error;
use crate::connectors::lines::{HEAD_BYTES, SEPARATORS};
use crate::decode::Scratch;

/// How many rows, empty ones aside, are searched.
const ROWS: usize = 32;

pub struct Header<'b> {
    pub separator: u8,
    pub is_padded: bool,
    /// Where in the file it is, or why it was not found.
    pub place: Result<Range<u64>, String>,
    /// For each column, its field's name or else its own.
    titles: Option<Vec<&'b str>>,
    /// The cells of the header as written, or of the likeliest row if none was found.
    columns: Vec<&'b str>,
}

/// One of the first rows, split at one of the separators.
struct Candidate<'h> {
    place: Range<usize>,
    separator: u8,
    cells: Vec<&'h str>,
}

impl Candidate<'_> {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }
}

impl<'b> Header<'b> {
    pub fn find(csv: &Csv, head: &'b [u8], shape: Shape, scratch: &Scratch<'b>) -> Self {
        let separators = csv.separator.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
        let rows = csv.framing().records(head).filter(|row| !row.is_empty() && row.end < HEAD_BYTES).take(ROWS);
        let fields = if let (Shape::Struct(fields), false) = (shape, csv.is_headless) { fields } else { &[] };
        let named =
            |row: &Candidate| fields.iter().filter(|field| row.cells.iter().any(|cell| alike(field, cell))).count();

        let mut candidates: Vec<Candidate> = Vec::new();
        'search: for place in rows {
            let line = str::from_utf8(&head[place.clone()]);
            let line = line.unwrap_or_else(|_| scratch.text(&String::from_utf8_lossy(&head[place.clone()])));
            for &separator in separators.iter().filter(|separator| separator.is_ascii()) {
                let mut row = Candidate { place: place.clone(), separator, cells: Vec::new() };
                if split(line, separator, false, scratch, &mut row.cells).is_ok() && row.filled() > 0 {
                    let is_whole = !fields.is_empty() && named(&row) == fields.len();
                    candidates.push(row);
                    if is_whole {
                        break 'search;
                    }
                }
            }
        }

        let by_name = candidates.iter().filter(|row| named(row) > 0).min_by_key(|row| Reverse(named(row)));
        let found = if fields.is_empty() { first_of_table(&candidates) } else { by_name };
        let likeliest = found.or_else(|| first_of_table(&candidates));
        let (separator, columns) = likeliest.map_or((b',', Vec::new()), |row| (row.separator, row.cells.clone()));
        let mut header = Self { separator, is_padded: false, place: Ok(0..0), titles: None, columns };
        match found {
            _ if csv.is_headless => {}
            Some(row) if fields.is_empty() && row.cells.iter().any(|cell| is_number(cell)) && shape != Shape::Map => {
                header.place = Err("the first row holds a number, so it is no header: use `no_header`".to_owned());
            }
            Some(row) => {
                header.is_padded = row.cells.iter().skip(1).any(|cell| cell.starts_with(' '));
                header.place = Ok(row.place.start as u64..row.place.end as u64);
                header.titles = Some(titles(&row.cells, fields));
            }
            None => {
                let fields = fields.join(", ");
                header.place = Err(format!(
                    "no header among the first {ROWS} rows names any of the fields ({fields}): \
                     see `separator`, `encoding` and `no_header`"
                ));
            }
        }
        header
    }

    /// The error for a file that cannot be read with this header.
    #[cold]
    pub fn refuse(&self, file: &str, cause: &str) -> Error {
        const SHOWN: usize = 100;
        let quoted = self.columns.iter().map(|column| format!("{:?}", column.chars().take(80).collect::<String>()));
        let columns = quoted.take(SHOWN).collect::<Vec<_>>().join(", ");
        let more = if self.columns.len() > SHOWN { " and more" } else { "" };
        let advice =
            if columns.contains(char::REPLACEMENT_CHARACTER) { " (not UTF-8: see `.encoding(..)`)" } else { "" };
        Error::bad_record(format_args!("{file}: {cause}; the columns found are [{columns}]{more}{advice}"))
    }

    /// The name of each of a row's cells, if the file has a header.
    #[inline]
    pub fn titles_for(&self, cells: &[&str]) -> Result<Option<&[&'b str]>, String> {
        self.place.as_ref().map_err(String::clone)?;
        let Some(titles) = &self.titles else { return Ok(None) };
        if cells.len() < titles.len() || cells[titles.len()..].iter().any(|cell| !cell.trim_ascii().is_empty()) {
            return Err(format!("the row has {} fields, but the header has {}", cells.len(), titles.len()));
        }
        Ok(Some(titles))
    }
}

/// With no names to look for: the separator that gives the most rows one width, and the first such row.
fn first_of_table<'c, 'h>(rows: &'c [Candidate<'h>]) -> Option<&'c Candidate<'h>> {
    let likes = |row: &Candidate| {
        rows.iter().filter(|other| other.separator == row.separator && other.cells.len() == row.cells.len()).count()
    };
    rows.iter().min_by_key(|row| Reverse((row.filled() > 1, likes(row))))
}

fn titles<'b>(cells: &[&'b str], fields: &[&'static str]) -> Vec<&'b str> {
    let mut titles: Vec<&str> = cells.iter().map(|cell| cell.trim()).collect();
    while titles.pop_if(|title| title.is_empty()).is_some() {}
    let unmatched: Vec<_> = fields.iter().filter(|field| !titles.contains(field)).collect();
    for title in titles.iter_mut().filter(|title| !fields.contains(title)) {
        if let Some(field) = unmatched.iter().find(|field| alike(field, title)) {
            *title = field;
        }
    }
    titles
}

/// Whether two names differ only in letter case, spaces, dashes and underscores.
pub fn alike(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|&c| !c.is_whitespace() && !matches!(c, '_' | '-')).flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}

fn is_number(cell: &str) -> bool {
    cell.trim().parse::<f64>().is_ok_and(f64::is_finite)
}
