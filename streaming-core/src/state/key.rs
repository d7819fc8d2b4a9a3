//! A key in its stored form, which is what state hashes and compares.
//!
//! The hash decides a key's group in every checkpoint, so it is taken over bytes that never change.

use std::cell::Cell;

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::rdd::digest::{Digest, load};
use crate::rdd::failure::OrRaise;
use crate::rdd::shuffle::Placement;
use crate::stored::{self, Bytes};

/// Keys of up to this many bytes are held in place, padded with zeros.
pub(super) const SHORT: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Encoded<'a> {
    Short(u128),
    Long(&'a [u8]),
}

impl Encoded<'_> {
    #[inline(always)]
    pub fn digest(self) -> Digest {
        Digest::hashed(match self {
            Self::Short(bits) => mix(bits as u64 ^ 0x243F_6A88_85A3_08D3, (bits >> 64) as u64 ^ 0x1319_8A2E_0370_7344),
            Self::Long(bytes) => xxh3_64(bytes),
        })
    }
}

/// The halves of the full product, folded together.
#[inline(always)]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// Gives `key`'s stored form to `with`.
#[inline(always)]
pub(super) fn encoded<T>(key: &impl Serialize, with: impl FnOnce(Encoded<'_>) -> T) -> T {
    thread_local! {
        #[expect(clippy::box_collection, reason = "moving a whole `Vec` back waits for its length to be written")]
        static LONG: Cell<Option<Box<Vec<u8>>>> = const { Cell::new(None) };
    }
    let mut short = Registers { bits: 0, len: 0 };
    stored::write(key, &mut short).or_raise();
    let long = (short.len > SHORT).then(|| {
        let mut bytes = LONG.take().unwrap_or_default();
        bytes.clear();
        stored::write(key, &mut *bytes).or_raise();
        bytes
    });
    // Called in one place, so that it is inlined.
    let result = with(long.as_ref().map_or(Encoded::Short(short.bits), |bytes| Encoded::Long(bytes)));
    if long.is_some() {
        LONG.set(long);
    }
    result
}

/// Sends keys to the groups that hold their state.
pub(super) struct Stored;

impl<K: Serialize> Placement<K> for Stored {
    const FIXED: bool = true;
    /// State encodes the key again anyway, and smaller rows gain more than a second hash costs.
    type Carried = ();

    fn carry(_: Digest) {}

    #[inline(always)]
    fn digest(key: &K) -> Digest {
        encoded(
            key,
            #[inline(always)]
            |key| key.digest(),
        )
    }
}

/// Builds a short key without touching memory. Past [`SHORT`] it only counts.
struct Registers {
    bits: u128,
    len: usize,
}

impl Registers {
    #[inline(always)]
    fn put(&mut self, position: usize, bits: u128) {
        self.bits |= bits.wrapping_shl((position as u32).wrapping_mul(8));
    }
}

impl Bytes for Registers {
    #[inline(always)]
    fn word(&mut self, tag: u8, word: u64, len: usize) {
        self.put(self.len, u128::from(word) << 8 | u128::from(tag));
        self.len += 1 + len;
    }

    #[inline(always)]
    fn slice(&mut self, bytes: &[u8]) {
        if self.len + bytes.len() <= SHORT {
            self.put(self.len, load(bytes));
        }
        self.len += bytes.len();
    }

    #[inline(always)]
    fn position(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn fill_in(&mut self, position: usize, value: u32) {
        self.put(position, value.into());
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::Saved;
    use crate::rdd::shuffle::{GROUPS, group_of};

    fn is_the_stored_form(key: &impl Serialize) {
        let mut expected = Saved::new(key).unwrap().0;
        expected.resize(expected.len().max(SHORT), 0);
        let bytes = encoded(key, |key| match key {
            Encoded::Short(bits) => bits.to_le_bytes().to_vec(),
            Encoded::Long(bytes) => bytes.to_vec(),
        });
        assert_eq!(bytes, expected);
    }

    #[test]
    fn short_and_long_keys_have_the_stored_form() {
        let text = "abcdefghijklmnopqrstuvwxyz";
        for len in 0..text.len() {
            is_the_stored_form(&&text[..len]);
            is_the_stored_form(&&text.as_bytes()[..len]);
            is_the_stored_form(&(7_u16, &text[..len]));
        }
    }

    /// Checks that 4,096 keys are not much worse than random ones at choosing a group, or one of 65,536 slots.
    fn spreads<K: Serialize>(key: impl Fn(u64) -> K) {
        let hashes: Vec<_> = (0..4096).map(|number| Stored::digest(&key(number)).spread()).collect();
        let mut groups = [0; GROUPS];
        hashes.iter().for_each(|&hash| groups[group_of(hash)] += 1);
        let slots: HashSet<_> = hashes.iter().map(|&hash| hash as u16).collect();
        assert!(groups.iter().all(|&keys| keys < 80) && slots.len() > 2048, "{groups:?}, {}", slots.len());
    }

    #[test]
    fn regular_keys_spread() {
        (0..52).for_each(|shift| spreads(|number| number << shift));
        spreads(|number| 1_700_000_000_000 + number * 1000);
        spreads(|number| (number as u32 % 64, number as u32 / 64));
        (1..14).for_each(|width| spreads(|number| format!("u{number:0width$}")));
    }

    #[test]
    fn the_hash_never_changes() {
        let hashes = [Stored::digest(&1_u64), Stored::digest(&"word"), Stored::digest(&"a key of over sixteen bytes")]
            .map(Digest::spread);
        assert_eq!(hashes, [3_556_687_103, 2_915_452_119, 4_093_987_170]);
    }
}
