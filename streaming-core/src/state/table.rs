//! One key group's keys, each copied once and known from then on by its position.

use std::mem;

use serde::{Deserialize, Serialize};

use super::index::Index;
use super::key::{self, Encoded, SHORT, Stored};
use super::{Piece, PieceId, Rows, inconsistent, kind};
use crate::Result;
use crate::rdd::digest::load;
use crate::rdd::failure::OrRaise;
use crate::rdd::shuffle::{self, Placement, Row};
use crate::rdd::{merged, prefetch};
use crate::stored::Reader;

/// Entries live in pages, so that growing neither copies them nor leaves much unused.
const PAGE: usize = 1024;

/// Keys in the order they came, with a value each. A key without a value stays until the table is [tidied](Self::tidy).
pub(super) struct KeyTable<V> {
    index: Index,
    pages: Vec<Vec<Entry<V>>>,
    /// The bytes of keys that do not fit an entry.
    long_keys: Vec<u8>,
    len: usize,
    live: usize,
    saved: SavedPart,
}

struct Entry<V> {
    /// A short key; or a zero byte, which starts no key, and a long key's length at byte 4 and its start at byte 8.
    key: [u8; SHORT],
    value: Option<V>,
}

/// How much of the table is in pieces that a checkpoint holds.
#[derive(Default)]
struct SavedPart {
    pieces: u64,
    len: usize,
    /// A bit for each saved entry that has changed since.
    changed: Vec<u64>,
    /// How many values in the pieces a later piece replaces.
    replaced: usize,
}

impl<V> Default for KeyTable<V> {
    fn default() -> Self {
        let (index, pages, long_keys, saved) = Default::default();
        Self { index, pages, long_keys, len: 0, live: 0, saved }
    }
}

impl<V> KeyTable<V> {
    /// The number of positions, with or without a value.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The number of keys that have a value.
    pub fn live(&self) -> usize {
        self.live
    }

    /// The position of `key`, which is added without a value if it is new.
    #[inline(never)]
    pub fn position(&mut self, key: &impl Serialize) -> usize {
        key::encoded(
            key,
            #[inline(always)]
            |key| {
                let hash = key.digest().spread();
                self.index
                    .find(
                        hash,
                        #[inline(always)]
                        |at| self.holds(at, key),
                    )
                    .unwrap_or_else(|vacancy| {
                        self.push(key, None);
                        self.index.insert(vacancy, hash)
                    })
            },
        )
    }

    #[inline(always)]
    fn holds(&self, at: usize, key: Encoded<'_>) -> bool {
        match key {
            Encoded::Short(bits) => u128::from_le_bytes(self.entry(at).key) == bits,
            Encoded::Long(bytes) => self.bytes(self.entry(at)) == bytes,
        }
    }

    /// Calls `visit` with each row and its key's position.
    ///
    /// A lookup waits for memory twice and then branches on what it finds. So each position is guessed some rows ahead,
    /// without a branch, and the memory that it needs is fetched meanwhile.
    #[inline(always)]
    pub fn for_each_row<K: Serialize, W>(&mut self, rows: Rows<K, W>, mut visit: impl FnMut(&mut Self, usize, K, W)) {
        const AHEAD: usize = 12;
        // Each row's hash, until its guess takes its place.
        let mut notes = Vec::with_capacity(shuffle::count(&rows));
        rows.iter().for_each(|rows| notes.extend(rows.iter().map(|row| Stored::digest(&row.key).spread())));
        notes.iter_mut().take(AHEAD).for_each(|note| *note = self.index.guess(*note));

        let mut number = 0;
        for rows in rows {
            for Row { key, value, .. } in rows {
                if let Some(&hash) = notes.get(number + 2 * AHEAD) {
                    self.index.prefetch(hash);
                }
                if let Some(note) = notes.get_mut(number + AHEAD) {
                    *note = self.index.guess(*note);
                    self.prefetch(*note as usize);
                }
                let guess = notes[number] as usize;
                let is_right = guess < self.len
                    && key::encoded(
                        &key,
                        #[inline(always)]
                        |key| self.holds(guess, key),
                    );
                let at = if is_right { guess } else { self.position(&key) };
                visit(self, at, key, value);
                number += 1;
            }
        }
    }

    /// Whether the table is small, and `rows` are likely to have each of its keys more than once.
    pub fn is_covered_by<K, W>(&self, rows: &Rows<K, W>) -> bool {
        self.len <= 8 * PAGE && shuffle::count(rows) > 2 * self.len
    }

    /// The reduction of the rows' values for each position.
    ///
    /// Rows that [cover](Self::is_covered_by) the table repay a copy of its short keys that fits the nearest cache, with
    /// slots so empty that a lookup hardly ever needs a second one.
    #[inline(never)]
    pub fn reduce_by_position<K: Serialize, W>(
        &mut self,
        rows: Rows<K, W>,
        reduce: impl Fn(W, W) -> W,
    ) -> Vec<Option<W>> {
        let mut keys = Vec::with_capacity(self.len);
        self.pages.iter().for_each(|page| keys.extend(page.iter().map(|entry| u128::from_le_bytes(entry.key))));
        let mut slots = vec![u16::MAX; (self.len * 8).next_power_of_two()];
        let mask = slots.len() - 1;
        let slot_of = |bits| Encoded::Short(bits).digest().spread() as usize & mask;
        for (&bits, at) in keys.iter().zip(0..) {
            let slot = slot_of(bits);
            let is_taken = slots[slot] != u16::MAX;
            slots[(slot ^ usize::from(is_taken)) & mask] = at;
        }

        let mut positions = Vec::with_capacity(shuffle::count(&rows));
        for rows in &rows {
            positions.extend(rows.iter().map(|row| {
                let copied = key::encoded(
                    &row.key,
                    #[inline(always)]
                    |key| {
                        let Encoded::Short(bits) = key else { return None };
                        let look = |slot: usize| {
                            Some(usize::from(slots[slot & mask])).filter(|&at| keys.get(at) == Some(&bits))
                        };
                        look(slot_of(bits)).or_else(|| look(slot_of(bits) ^ 1))
                    },
                );
                copied.unwrap_or_else(|| self.position(&row.key)) as u32
            }));
        }
        let mut values: Vec<Option<W>> = std::iter::repeat_with(|| None).take(self.len).collect();
        let mut positions = positions.iter();
        for rows in rows {
            for (row, &at) in rows.into_iter().zip(&mut positions) {
                let sum = &mut values[at as usize];
                *sum = merged(sum.take(), Some(row.value), &reduce);
            }
        }
        values
    }

    #[inline(always)]
    fn prefetch(&self, at: usize) {
        // A guess that found nothing asks for the last entry, which saves a branch.
        let at = at.min(self.len.wrapping_sub(1));
        if let Some(page) = self.pages.get(at / PAGE) {
            prefetch(page.as_ptr().wrapping_add(at % PAGE));
        }
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Option<&V> {
        self.entry(at).value.as_ref()
    }

    /// Lets `change` set, change or remove a value.
    #[inline(always)]
    pub fn update<T>(&mut self, at: usize, change: impl FnOnce(&mut Option<V>) -> T) -> T {
        let value = &mut self.pages[at / PAGE][at % PAGE].value;
        let had = value.is_some();
        let result = change(value);
        self.live = self.live + usize::from(value.is_some()) - usize::from(had);
        result
    }

    /// Notes that the next checkpoint must hold this value.
    #[inline(always)]
    pub fn mark(&mut self, at: usize) {
        if at < self.saved.len {
            self.saved.changed[at / 64] |= 1 << (at % 64);
        }
    }

    #[inline]
    pub fn key<'b, K: Deserialize<'b>>(&'b self, at: usize) -> K {
        Reader::new(self.bytes(self.entry(at))).read().or_raise()
    }

    /// The keys that have a value, with it.
    #[inline]
    pub fn iter<'b, K: Deserialize<'b>>(&'b self) -> impl Iterator<Item = (K, &'b V)> {
        self.pages.iter().flatten().filter_map(
            #[inline(always)]
            |entry| {
                let value = entry.value.as_ref()?;
                Some((Reader::new(self.bytes(entry)).read().or_raise(), value))
            },
        )
    }

    /// Drops the keys without a value once they are the majority, and then gives each old position's new one.
    pub fn tidy(&mut self) -> Option<Vec<u32>> {
        if self.live * 2 >= self.len {
            return None;
        }
        let mut old = mem::take(self);
        self.index = Index::with_capacity(old.live);
        let entries = mem::take(&mut old.pages).into_iter().flatten();
        let moved = entries.map(|entry| {
            let at = self.len as u32;
            if entry.value.is_some() {
                let key = old.encoded(&entry);
                self.index.push(key.digest().spread());
                self.push(key, entry.value);
            }
            at
        });
        Some(moved.collect())
    }

    #[inline(always)]
    fn entry(&self, at: usize) -> &Entry<V> {
        &self.pages[at / PAGE][at % PAGE]
    }

    #[inline(always)]
    fn encoded(&self, entry: &Entry<V>) -> Encoded<'_> {
        let bits = u128::from_le_bytes(entry.key);
        if entry.key[0] != 0 {
            return Encoded::Short(bits);
        }
        Encoded::Long(&self.long_keys[(bits >> 64) as usize..][..(bits >> 32) as u32 as usize])
    }

    #[inline(always)]
    fn bytes<'a>(&'a self, entry: &'a Entry<V>) -> &'a [u8] {
        match self.encoded(entry) {
            Encoded::Short(_) => &entry.key,
            Encoded::Long(bytes) => bytes,
        }
    }

    /// Adds an entry, but not to the index.
    #[inline(always)]
    fn push(&mut self, key: Encoded<'_>, value: Option<V>) {
        let bits = match key {
            Encoded::Short(bits) => bits,
            Encoded::Long(bytes) => {
                let start = self.long_keys.len();
                self.long_keys.extend_from_slice(bytes);
                (start as u128) << 64 | (bytes.len() as u128) << 32
            }
        };
        if self.len.is_multiple_of(PAGE) {
            self.pages.push(Vec::with_capacity(self.len.min(PAGE)));
        }
        self.live += usize::from(value.is_some());
        self.pages[self.len / PAGE].push(Entry { key: bits.to_le_bytes(), value });
        self.len += 1;
    }
}

/// A piece holds the numbers of changed and of new entries as `u32`; then each changed one's position and value; then
/// each new one's key and value. A short key is its length without trailing zeros, in one byte, and those bytes; a long
/// one is a zero byte, a `u32` length and the bytes. The first piece has new entries only.
impl<V> KeyTable<V> {
    /// Recovery reads every piece, so past this many the table is written anew.
    const MOST_PIECES: u64 = 64;

    /// The table's pieces, the last of which holds what changed. `write` is given a position and its value.
    pub fn save(
        &mut self,
        group: u32,
        write: impl Fn(usize, Option<&V>, &mut Vec<u8>) -> Result<()>,
    ) -> Result<Vec<Piece>> {
        let piece = |number, bytes| Piece { id: PieceId { group, kind: kind::KEYS, number }, bytes };
        let mut changed = self.saved.changed.iter().map(|bits| bits.count_ones() as usize).sum::<usize>();
        if changed == 0 && self.saved.len == self.len {
            return Ok((0..self.saved.pieces).map(|number| piece(number, None)).collect());
        }
        if self.saved.replaced + changed > self.len || self.saved.pieces == Self::MOST_PIECES {
            (self.saved, changed) = (SavedPart::default(), 0);
        }

        let new = self.len - self.saved.len;
        let mut out = Vec::with_capacity(24 * (changed + new));
        out.extend([changed, new].into_iter().flat_map(|count| (count as u32).to_le_bytes()));
        for (word, &(mut bits)) in self.saved.changed.iter().enumerate() {
            while bits != 0 {
                let at = word * 64 + bits.trailing_zeros() as usize;
                out.extend((at as u32).to_le_bytes());
                write(at, self.get(at), &mut out)?;
                bits &= bits - 1;
            }
        }
        for at in self.saved.len..self.len {
            write_key(self.encoded(self.entry(at)), &mut out);
            write(at, self.get(at), &mut out)?;
        }

        let mut pieces: Vec<_> = (0..self.saved.pieces).map(|number| piece(number, None)).collect();
        pieces.push(piece(self.saved.pieces, Some(out)));
        self.note_piece(changed);
        Ok(pieces)
    }

    /// Fills an empty table from the pieces of its kind.
    pub fn load(
        &mut self,
        pieces: &[(PieceId, &[u8])],
        mut read: impl FnMut(usize, &mut Reader<'_>) -> Result<Option<V>>,
    ) -> Result<()> {
        let mut hashes = Vec::new();
        for (_, bytes) in pieces.iter().filter(|(id, _)| id.kind == kind::KEYS) {
            let reader = &mut Reader::new(bytes);
            let (changed, new) = (u32::from_le_bytes(reader.array()?), u32::from_le_bytes(reader.array()?));
            for _ in 0..changed {
                let at = self.read_position(reader)?;
                let value = read(at, reader)?;
                self.update(at, |slot| *slot = value);
            }
            for _ in 0..new {
                let key = read_key(reader)?;
                hashes.push(key.digest().spread());
                self.push(key, read(self.len, reader)?);
            }
            self.note_piece(changed as usize);
        }
        self.index = Index::with_capacity(self.len);
        hashes.into_iter().for_each(|hash| self.index.push(hash));
        Ok(())
    }

    /// Reads a `u32` that must be one of this table's positions.
    #[inline]
    pub fn read_position(&self, reader: &mut Reader<'_>) -> Result<usize> {
        Some(u32::from_le_bytes(reader.array()?) as usize).filter(|&at| at < self.len).ok_or_else(inconsistent)
    }

    fn note_piece(&mut self, changed: usize) {
        let (pieces, replaced) = (self.saved.pieces + 1, self.saved.replaced + changed);
        self.saved = SavedPart { pieces, len: self.len, changed: vec![0; self.len.div_ceil(64)], replaced };
    }
}

#[inline]
fn write_key(key: Encoded<'_>, out: &mut Vec<u8>) {
    match key {
        Encoded::Short(bits) => {
            let padding = bits.leading_zeros() as usize / 8;
            out.push((SHORT - padding) as u8);
            out.extend_from_slice(&bits.to_le_bytes());
            out.truncate(out.len() - padding);
        }
        Encoded::Long(bytes) => {
            out.push(0);
            out.extend((bytes.len() as u32).to_le_bytes());
            out.extend_from_slice(bytes);
        }
    }
}

#[inline]
fn read_key<'a>(reader: &mut Reader<'a>) -> Result<Encoded<'a>> {
    match usize::from(u8::from_le_bytes(reader.array()?)) {
        0 => Ok(Encoded::Long(reader.with_length()?)),
        len @ ..=SHORT => match reader.slice(len)? {
            [0, ..] => Err(inconsistent()),
            bytes => Ok(Encoded::Short(load(bytes))),
        },
        _ => Err(inconsistent()),
    }
}
