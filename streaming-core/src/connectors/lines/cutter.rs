//! Cuts arriving bytes after whole records, and holds no more of one than the limit.

use super::framing::{Framing, after_ending};

/// The default limit on a record, its line ending included.
pub const MAX_RECORD_BYTES: usize = 16 << 20;
/// A file is recognised by this much of its start, and by the last bytes that were read.
pub const HEAD_BYTES: usize = 64 << 10;
pub const TAIL_BYTES: usize = 256;

/// Whole records, or the two ends of one that is too long.
#[derive(Debug)]
pub struct Piece {
    pub bytes: Vec<u8>,
    /// How many bytes of the input it stands for.
    #[cfg_attr(not(feature = "files"), expect(dead_code))]
    pub length: u64,
    /// The limit, if the record is longer.
    pub exceeds: Option<usize>,
}

#[derive(Debug)]
pub struct Cutter {
    /// What has arrived since the last cut.
    pub pending: Vec<u8>,
    /// How much was dropped from the middle of `pending`.
    dropped: u64,
    framing: Framing,
    limit: usize,
}

impl Cutter {
    pub fn new(framing: Framing, limit: usize) -> Self {
        Self { pending: Vec::new(), dropped: 0, framing, limit }
    }

    /// Takes the records that are whole. If the input has `ended`, the last needs no line ending.
    pub fn cut(&mut self, ended: bool) -> Option<Piece> {
        let held = self.pending.len();
        if self.dropped == 0 {
            if held <= self.limit {
                let end = if ended { (held > 0).then_some(held) } else { self.framing.whole(&self.pending) };
                return end.map(|end| self.take(end, None));
            }
            if let Some(end) = self.framing.whole(&self.pending[..self.limit]) {
                return Some(self.take(end, None));
            }
        }
        // Only one line is refused, so that a quote that is never closed does not take the following records with it.
        let line = Framing::EveryLine.records(&self.pending).next()?;
        let end = after_ending(&self.pending, line.end);
        if ended || end < held || self.pending.get(end - 1) == Some(&b'\n') {
            return Some(self.take(end.min(held), Some(self.limit)));
        }
        self.drop_middle();
        None
    }

    /// How many bytes of the input have arrived since the last cut.
    #[cfg(feature = "files")]
    pub fn arrived(&self) -> u64 {
        self.pending.len() as u64 + self.dropped
    }

    /// Takes `length` bytes of the input, which have arrived.
    #[cfg(feature = "files")]
    pub fn take_exactly(&mut self, length: u64, exceeds: Option<usize>) -> Piece {
        self.take((length - self.dropped) as usize, exceeds)
    }

    pub fn drop_middle(&mut self) {
        if let Some(excess) = self.pending.len().checked_sub(HEAD_BYTES + TAIL_BYTES) {
            self.pending.drain(HEAD_BYTES..HEAD_BYTES + excess);
            self.dropped += excess as u64;
        }
    }

    fn take(&mut self, end: usize, exceeds: Option<usize>) -> Piece {
        let rest = self.pending.split_off(end);
        let bytes = std::mem::replace(&mut self.pending, rest);
        Piece { bytes, length: end as u64 + std::mem::take(&mut self.dropped), exceeds }
    }
}
