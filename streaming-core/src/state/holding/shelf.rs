//! The records that one key group holds, in their stored form, so that they may have borrowed from their batch.

use serde::{Deserialize, Serialize};

use super::timeline::Timeline;
use crate::rdd::failure::{OrRaise, raise};
use crate::rdd::prefetch;
use crate::stored::{self, Reader};
use crate::{Error, Result, Time};

/// Records one after another. A released one stays readable until the group is tidied, before its next batch.
#[derive(Default)]
pub(super) struct Shelf {
    bytes: Vec<u8>,
    released: usize,
}

/// Where a record is on its shelf.
#[derive(Clone, Copy)]
pub(super) struct Held {
    start: usize,
    len: u32,
    /// Whether a join has found a partner for it.
    pub is_matched: bool,
}

impl Shelf {
    #[inline]
    pub fn put(&mut self, record: &impl Serialize) -> Held {
        let start = self.bytes.len();
        stored::write(record, &mut self.bytes).or_raise();
        self.since(start)
    }

    #[inline]
    pub fn put_stored(&mut self, bytes: &[u8]) -> Held {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.since(start)
    }

    #[inline]
    fn since(&self, start: usize) -> Held {
        let len = u32::try_from(self.bytes.len() - start);
        let len = len.unwrap_or_else(|_| raise(Error::new("a record of over 4 GiB cannot be kept")));
        Held { start, len, is_matched: false }
    }

    #[inline]
    pub fn stored(&self, held: Held) -> &[u8] {
        &self.bytes[held.start..][..held.len as usize]
    }

    #[inline]
    pub fn release(&mut self, held: Held) {
        self.released += held.len as usize;
    }

    /// Lends the records for the rest of the batch. None can be added meanwhile.
    pub fn lend(&mut self) -> Lent<'_> {
        Lent { bytes: &self.bytes, released: &mut self.released }
    }

    /// How many bytes are in use, and how many have been released.
    pub fn usage(&self) -> (usize, usize) {
        (self.bytes.len() - self.released, self.released)
    }

    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), released: 0 }
    }

    /// Copies a record from another shelf.
    pub fn take_over(&mut self, held: &mut Held, from: &Self) {
        held.start = self.put_stored(from.stored(*held)).start;
    }

    /// Each record is a byte that is 2 if it is matched and else 1, its time as a `u64`, and itself. A zero ends them.
    pub fn write(&self, records: &Timeline<Held>, out: &mut Vec<u8>) {
        for (time, &held) in records.iter() {
            out.push(1 + u8::from(held.is_matched));
            out.extend(time.as_millis().to_le_bytes());
            out.extend_from_slice(self.stored(held));
        }
        out.push(0);
    }

    pub fn read(&mut self, reader: &mut Reader<'_>) -> Result<Timeline<Held>> {
        let mut records = Timeline::Empty;
        while let [mark @ (1 | 2)] = reader.array()? {
            let time = Time::from_millis(u64::from_le_bytes(reader.array()?));
            records.push(time, Held { is_matched: mark == 2, ..self.put_stored(reader.raw()?) });
        }
        Ok(records)
    }
}

/// A shelf whose records may borrow from it for `'b`.
pub(super) struct Lent<'b> {
    bytes: &'b [u8],
    released: &'b mut usize,
}

impl<'b> Lent<'b> {
    #[inline(always)]
    pub fn get<T: Deserialize<'b>>(&self, held: Held) -> T {
        Reader::new(&self.bytes[held.start..]).read().or_raise()
    }

    #[inline]
    pub fn prefetch(&self, held: Held) {
        let first = self.bytes.as_ptr().wrapping_add(held.start);
        prefetch(first);
        prefetch(first.wrapping_add(held.len as usize - 1));
    }

    #[inline]
    pub fn release(&mut self, held: Held) {
        *self.released += held.len as usize;
    }

    /// Reads a record, and releases it.
    #[inline]
    pub fn take<T: Deserialize<'b>>(&mut self, held: Held) -> T {
        self.release(held);
        self.get(held)
    }
}
