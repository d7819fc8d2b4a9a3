//! A batch while it is being cut, and what the batch log holds of it.

use std::ffi::{OsStr, OsString};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::reader::Cursor;
use crate::connectors::lines::{BLOCK_BYTES, Block, HEAD_BYTES, Piece};

/// One block in the batch log.
#[derive(Debug, Serialize, Deserialize)]
pub struct Span {
    pub name: OsString,
    pub from: Cursor,
    pub length: u64,
    pub exceeds: Option<usize>,
    pub checksum: u64,
}

impl Span {
    pub fn checksum(piece: &Piece) -> u64 {
        let kept = if piece.exceeds.is_some() { HEAD_BYTES } else { usize::MAX };
        xxh3_64(&piece.bytes[..piece.bytes.len().min(kept)])
    }
}

/// Where a block lies.
pub struct Place {
    pub name: OsString,
    pub from: Cursor,
    /// For CSV, the start of the file, as far as it had been read by the block's end.
    pub head: Option<Arc<Vec<u8>>>,
}

pub struct Cut {
    pub blocks: Vec<Block>,
    pub places: Vec<Place>,
    /// Buffers of earlier batches, whose pages the system has already handed out.
    pub spare: Vec<Vec<u8>>,
    room: usize,
}

impl Cut {
    pub fn new(max_bytes: usize, spare: Vec<Vec<u8>>) -> Self {
        Self { blocks: Vec::new(), places: Vec::new(), spare, room: max_bytes.max(1) }
    }

    /// How many more bytes the batch may take.
    pub fn room(&self) -> usize {
        self.room
    }

    pub fn push(&mut self, name: &OsStr, from: Cursor, head: Option<Arc<Vec<u8>>>, block: Block) {
        // A block of a tiny file takes more memory than its bytes.
        self.room = self.room.saturating_sub(block.piece.bytes.len() + size_of::<(Block, Place)>() + 2 * name.len());
        self.blocks.push(block);
        self.places.push(Place { name: name.to_owned(), from, head });
    }

    /// Makes room in `buffer` for `count` more bytes.
    pub fn reserve(&mut self, buffer: &mut Vec<u8>, count: usize) {
        if count >= BLOCK_BYTES / 2
            && buffer.capacity() < BLOCK_BYTES
            && let Some(mut spare) = self.spare.pop()
        {
            spare.clear();
            spare.extend_from_slice(buffer);
            *buffer = spare;
        }
        buffer.reserve_exact(count);
    }
}
