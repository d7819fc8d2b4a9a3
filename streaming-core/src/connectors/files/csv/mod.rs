//! Reading CSV into records that borrow from their batch.
//!
//! The `csv` crate lends a record only until the next is read, and matches a header's names exactly.

mod cells;
mod fault;
mod header;
mod record;

use serde::Deserialize;

use self::cells::split;
use self::fault::Fault;
use self::header::Header;
use self::record::{Row, Shape};
use crate::connectors::lines::{Block, Framing};
use crate::decode::Scratch;
use crate::{BoxError, DeadLetter, Result};

/// The format of [`FileSource::csv`](super::FileSource::csv).
#[derive(Clone, Copy, Debug, Default)]
pub struct Csv {
    pub(super) separator: Option<u8>,
    pub(super) is_headless: bool,
    pub(super) decimal_comma: bool,
}

impl Csv {
    fn framing(&self) -> Framing {
        Framing::Csv { separator: self.separator }
    }

    /// Reads a block that lies `offset` bytes into a file which starts with `head`.
    ///
    /// A header that does not fit is an error, not a bad record: skipping those would drop the whole file.
    #[inline]
    pub(super) fn read<'b, T: Deserialize<'b>>(
        &self,
        block: &'b Block,
        offset: u64,
        head: &'b [u8],
        scratch: &Scratch<'b>,
        emit: &mut impl FnMut(T),
        reject: &mut impl FnMut(DeadLetter),
    ) -> Result<()> {
        if let Some(letter) = block.refusal() {
            reject(letter);
            return Ok(());
        }
        let header = Header::find(self, head, Shape::of::<T>(), scratch);
        let (bytes, mut cells, mut counted) = (&block.piece.bytes[..], Vec::new(), (0, 0));
        let text = simdutf8::basic::from_utf8(bytes).ok();
        for row in self.framing().records(bytes) {
            let start = offset + row.start as u64;
            let mut decode = || -> Result<Option<T>, BoxError> {
                let line = text.map_or_else(|| str::from_utf8(&bytes[row.clone()]), |text| Ok(&text[row.clone()]))?;
                split(line, header.separator, header.is_padded, scratch, &mut cells)?;
                if cells.iter().all(|cell| cell.trim_ascii().is_empty()) && line != "\"\"" {
                    return Ok(None);
                }
                let titles = header.titles_for(&cells)?;
                Ok(Some(T::deserialize(Row { titles, cells: &cells, decimal_comma: self.decimal_comma })?))
            };
            let error = match (decode(), &header.place) {
                (_, Ok(place)) if place.contains(&start) => continue,
                (Ok(Some(_)), Ok(place)) if start < place.start => {
                    "this row is above the header, but reads as a record".into()
                }
                (_, Ok(place)) if start < place.start => continue,
                (Ok(None), _) => continue,
                (Ok(Some(record)), _) => {
                    emit(record);
                    continue;
                }
                (Err(_), Err(cause)) => return Err(header.refuse(&block.origin, cause)),
                (Err(error), _) => match error.downcast_ref() {
                    Some(Fault::Header(cause)) => return Err(header.refuse(&block.origin, cause)),
                    _ => error,
                },
            };
            reject(block.dead_letter(row, error, &mut counted));
        }
        Ok(())
    }
}
