//! What the sources of lines share: cutting bytes into blocks of whole records, and reading a batch of blocks.

mod cutter;
mod framing;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

#[cfg(feature = "files")]
pub(crate) use self::cutter::TAIL_BYTES;
pub(crate) use self::cutter::{Cutter, HEAD_BYTES, MAX_RECORD_BYTES, Piece};
#[cfg(feature = "files")]
pub(crate) use self::framing::SEPARATORS;
pub(crate) use self::framing::{Framing, count_lines};
use crate::decode::{Arena, Decode};
use crate::{Batch, BoxError, DeadLetter, SourcePartition};

/// The size of a block, and the least that is worth a task. A block stays in a core's cache while it is read.
pub(crate) const BLOCK_BYTES: usize = 256 << 10;

/// A record per line, read by the decoder `D`.
#[derive(Clone, Copy, Debug)]
pub struct Lines<D>(pub(crate) D);

/// Whole records that follow each other in one file or connection.
#[derive(Debug)]
pub(crate) struct Block {
    pub piece: Piece,
    pub origin: Arc<str>,
    /// How many lines come before it.
    pub lines: u64,
}

impl Block {
    /// Sets aside the record at `range`.
    #[cold]
    pub fn dead_letter(&self, range: Range<usize>, error: BoxError, counted: &mut (usize, u64)) -> DeadLetter {
        // Counting goes on from the last bad record, since a block may hold nothing else.
        let bytes = &self.piece.bytes;
        *counted = (range.start, counted.1 + count_lines(&bytes[counted.0..range.start]));
        let origin = format!("{}, line {}", self.origin, self.lines + counted.1 + 1);
        DeadLetter { origin, error: error.to_string(), bytes: bytes[range].to_vec() }
    }

    /// The dead letter that stands for this whole block, if it is a record that was too long.
    pub fn refusal(&self) -> Option<DeadLetter> {
        let limit = self.piece.exceeds?;
        let error = format!("the record is longer than {limit} bytes, the limit that `max_record_bytes` sets");
        Some(self.dead_letter(0..self.piece.bytes.len().min(1024), error.into(), &mut (0, 0)))
    }
}

/// The blocks of one batch, to be read in format `F`.
pub struct Blocks<F> {
    pub(crate) format: Arc<F>,
    pub(crate) framing: Framing,
    pub(crate) blocks: Vec<Block>,
    /// How many records each block holds.
    pub(crate) records: Vec<usize>,
    pub(crate) partitions: Vec<Range<usize>>,
    pub(crate) arena: Arena,
    is_full: bool,
}

impl<F> Blocks<F> {
    pub(crate) fn new(format: &Arc<F>, framing: Framing, blocks: Vec<Block>, is_full: bool) -> Self {
        let count = |block: &Block| if block.piece.exceeds.is_some() { 1 } else { framing.count(&block.piece.bytes) };
        let records = blocks.par_iter().map(count).collect();
        // Few enough that a step with a table per task still combines well.
        let total: usize = blocks.iter().map(|block| block.piece.bytes.len()).sum();
        let least = (total / 64).max(BLOCK_BYTES / 2);
        let (mut partitions, mut start, mut size) = (Vec::new(), 0, 0);
        for (index, block) in blocks.iter().enumerate() {
            size += block.piece.bytes.len();
            if size >= least || index + 1 == blocks.len() {
                partitions.push(start..index + 1);
                (start, size) = (index + 1, 0);
            }
        }
        Self { format: Arc::clone(format), framing, blocks, records, partitions, arena: Arena::default(), is_full }
    }
}

impl<F: Send + Sync> Batch for Blocks<F> {
    fn partitions(&self) -> usize {
        self.partitions.len()
    }

    fn records(&self, partition: usize) -> usize {
        self.records[self.partitions[partition].clone()].iter().sum()
    }

    fn is_full(&self) -> bool {
        self.is_full
    }

    fn source_partitions(&self) -> Vec<SourcePartition> {
        vec![SourcePartition::ordered("", !self.is_full)]
    }
}

impl<D> Blocks<Lines<D>> {
    #[inline]
    pub(crate) fn read<'b, T>(&'b self, partition: usize, mut emit: impl FnMut(T), mut reject: impl FnMut(DeadLetter))
    where
        D: Decode<'b, T>,
    {
        let (decoder, scratch) = (&self.format.0, self.arena.scratch());
        for block in &self.blocks[self.partitions[partition].clone()] {
            if let Some(letter) = block.refusal() {
                reject(letter);
                continue;
            }
            let (bytes, mut counted) = (&block.piece.bytes[..], (0, 0));
            let text = simdutf8::basic::from_utf8(bytes).ok();
            self.framing.for_each_line(bytes, |line| {
                let decoded = match text {
                    Some(text) => decoder.decode_text(&text[line.clone()], &scratch),
                    None => decoder.decode(&bytes[line.clone()], &scratch),
                };
                match decoded {
                    Ok(record) => emit(record),
                    Err(error) => reject(block.dead_letter(line, error, &mut counted)),
                }
            });
        }
    }
}
