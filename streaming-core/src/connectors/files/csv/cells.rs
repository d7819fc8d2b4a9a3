//! Splits a row into its cells.

use crate::decode::Scratch;

/// Fills `cells` with the row's, unquoted. If the file `is_padded`, spaces around a cell are not part of it.
#[inline]
pub fn split<'b>(
    mut row: &'b str,
    separator: u8,
    is_padded: bool,
    scratch: &Scratch<'b>,
    cells: &mut Vec<&'b str>,
) -> Result<(), &'static str> {
    let unpadded = |text: &'b str| if separator == b' ' { text } else { text.trim_start_matches(' ') };
    cells.clear();
    loop {
        let (cell, rest) = if let Some(quoted) = unpadded(row).strip_prefix('"') {
            let (cell, rest) = unquote(quoted, scratch).ok_or("a quote is never closed")?;
            (cell, unpadded(rest))
        } else {
            // Cells are mostly too short for a vectorised search to pay.
            let (cell, rest) = row.split_at(row.bytes().position(|byte| byte == separator).unwrap_or(row.len()));
            (if is_padded { cell.trim_ascii() } else { cell }, rest)
        };
        cells.push(cell);
        match rest.as_bytes().first() {
            None => return Ok(()),
            Some(&byte) if byte == separator => row = &rest[1..],
            Some(_) => return Err("text follows a closing quote; a quote inside quotes is written twice"),
        }
    }
}

/// The text up to the closing quote, and what follows that.
#[inline]
fn unquote<'b>(quoted: &'b str, scratch: &Scratch<'b>) -> Option<(&'b str, &'b str)> {
    let (mut end, mut doubled) = (quoted.find('"')?, 0);
    while quoted[end + 1..].starts_with('"') {
        end += 2 + quoted[end + 2..].find('"')?;
        doubled += 1;
    }
    let (cell, rest) = (&quoted[..end], &quoted[end + 1..]);
    if doubled == 0 {
        return Some((cell, rest));
    }
    let (single, mut bytes) = (scratch.buffer(end - doubled), cell.bytes());
    for slot in &mut *single {
        *slot = bytes.next()?;
        if *slot == b'"' {
            bytes.next();
        }
    }
    Some((str::from_utf8(single).ok()?, rest))
}
