//! Looks up the keys of many rows at once.

use serde::Serialize;

use super::{Entry, KeyTable, PAGE};
use crate::rdd::cache::LINE;
use crate::rdd::shuffle::{self, Placement, Row};
use crate::rdd::{merged, prefetch};
use crate::state::Rows;
use crate::state::key::{self, Encoded, Stored};

/// How many rows ahead a position is guessed.
const AHEAD: usize = 20;
/// The most keys of one group at which those of all groups fit a core's cache.
const MOST_CACHED: usize = 64;

impl<V> KeyTable<V> {
    /// Calls `visit` with each row and its key's position.
    #[inline(always)]
    pub fn for_each_row<K: Serialize, W>(&mut self, rows: Rows<K, W>, visit: impl FnMut(&mut Self, usize, K, W)) {
        self.for_each_row_fetching(rows, |_| (), visit);
    }

    /// The same, and a little earlier shows `fetch` the likely value, so that it can ask for what that points to.
    ///
    /// A lookup waits for memory twice and then branches on what it finds. So each position is guessed some rows ahead,
    /// without a branch, and the memory that it needs is fetched meanwhile.
    #[inline(always)]
    pub fn for_each_row_fetching<K: Serialize, W>(
        &mut self,
        rows: Rows<K, W>,
        fetch: impl Fn(&V),
        mut visit: impl FnMut(&mut Self, usize, K, W),
    ) {
        // In a table that is in the cache, looking ahead only costs each key a second encoding.
        let looks_ahead = self.len > MOST_CACHED;
        // Each row's hash, until its guess takes its place.
        let mut notes = Vec::new();
        if looks_ahead {
            notes.reserve_exact(shuffle::count(&rows));
            rows.iter().for_each(|rows| notes.extend(rows.iter().map(|row| Stored::digest(&row.key).spread())));
            notes.iter_mut().take(AHEAD).for_each(|note| *note = self.index.guess(*note));
        }

        let mut number = 0;
        for rows in rows {
            for Row { key, value, .. } in rows {
                let noted = if looks_ahead { Some(self.look_ahead(&mut notes, number, &fetch)) } else { None };
                let guessed = key::encoded(
                    &key,
                    #[inline(always)]
                    |key| {
                        let guess = noted.unwrap_or_else(|| self.index.guess(key.digest().spread())) as usize;
                        (guess < self.len && self.holds(guess, key)).then_some(guess)
                    },
                );
                let at = guessed.unwrap_or_else(|| self.position(&key));
                visit(self, at, key, value);
                number += 1;
            }
        }
    }

    /// Asks for what the rows after row `number` need, and gives the guess for that one.
    #[inline(always)]
    fn look_ahead(&self, notes: &mut [u32], number: usize, fetch: impl Fn(&V)) -> u32 {
        if let Some(&hash) = notes.get(number + 2 * AHEAD) {
            self.index.prefetch(hash);
        }
        if let Some(note) = notes.get_mut(number + AHEAD) {
            *note = self.index.guess(*note);
            self.prefetch(*note as usize);
        }
        let soon = notes.get(number + AHEAD / 2).map(|&at| at as usize);
        soon.and_then(|at| self.pages.get(at / PAGE)?.get(at % PAGE)?.value.as_ref()).inspect(|it| fetch(it));
        notes[number]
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
        let slots_log = (self.len * 8).max(2).next_power_of_two().ilog2();
        let mut slots = vec![u16::MAX; 1 << slots_log];
        // A key that this hash serves badly is only looked up in the index.
        let slot_of = |bits: u128| {
            let folded = bits as u64 ^ ((bits >> 64) as u64).rotate_left(29);
            (folded.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - slots_log)) as usize
        };
        for (&bits, at) in keys.iter().zip(0..) {
            let slot = slot_of(bits);
            let is_taken = slots[slot] != u16::MAX;
            slots[slot ^ usize::from(is_taken)] = at;
        }

        let mut values: Vec<Option<W>> = std::iter::repeat_with(|| None).take(self.len).collect();
        for rows in rows {
            for Row { key, value, .. } in rows {
                let copied = key::encoded(
                    &key,
                    #[inline(always)]
                    |key| {
                        let Encoded::Short(bits) = key else { return None };
                        let look =
                            |slot: usize| Some(usize::from(slots[slot])).filter(|&at| keys.get(at) == Some(&bits));
                        look(slot_of(bits)).or_else(|| look(slot_of(bits) ^ 1))
                    },
                );
                let at = copied.unwrap_or_else(|| {
                    std::hint::cold_path();
                    let at = self.position(&key);
                    values.resize_with(self.len, || None);
                    at
                });
                let sum = &mut values[at];
                *sum = merged(sum.take(), Some(value), &reduce);
            }
        }
        values
    }

    #[inline(always)]
    pub fn prefetch(&self, at: usize) {
        // A guess that found nothing asks for the last entry, which saves a branch.
        let at = at.min(self.len.wrapping_sub(1));
        if let Some(page) = self.pages.get(at / PAGE) {
            let entry = page.as_ptr().wrapping_add(at % PAGE);
            prefetch(entry);
            if !LINE.is_multiple_of(size_of::<Entry<V>>()) {
                prefetch(entry.wrapping_add(1).wrapping_byte_sub(1));
            }
        }
    }
}
