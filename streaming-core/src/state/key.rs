//! A key in its stored form, which is what state hashes and compares.
//!
//! The hash decides a key's group in every checkpoint, so it is taken over bytes that never change.

use std::cell::RefCell;

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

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
    pub fn hash(self) -> u32 {
        match self {
            Self::Short(bits) => xxh3_64(&bits.to_le_bytes()) as u32,
            Self::Long(bytes) => xxh3_64(bytes) as u32,
        }
    }
}

/// Gives `key`'s stored form to `with`.
#[inline(always)]
pub(super) fn encoded<T>(key: &impl Serialize, with: impl FnOnce(Encoded<'_>) -> T) -> T {
    thread_local! {
        static LONG: RefCell<Vec<u8>> = RefCell::default();
    }
    let mut short = Registers { bits: 0, len: 0 };
    stored::write(key, &mut short).or_raise();
    if short.len <= SHORT {
        return with(Encoded::Short(short.bits));
    }
    LONG.with_borrow_mut(|bytes| {
        bytes.clear();
        stored::write(key, bytes).or_raise();
        with(Encoded::Long(bytes))
    })
}

/// Sends keys to the groups that hold their state.
pub(super) struct Stored;

impl<K: Serialize> Placement<K> for Stored {
    const FIXED: bool = true;

    #[inline(always)]
    fn hash(key: &K) -> u32 {
        encoded(key, |key| key.hash())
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
    fn word(&mut self, word: u64, len: usize) {
        self.put(self.len, word.into());
        self.len += len;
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

/// Up to 16 bytes as a little-endian number, from loads that overlap instead of a copy of unknown length.
#[inline(always)]
pub(super) fn load(bytes: &[u8]) -> u128 {
    let len = bytes.len();
    if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u128::from(u64::from_le_bytes(first)) | u128::from(u64::from_le_bytes(last)) << (8 * (len - 8))
    } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (len - 4))).into()
    } else if len > 0 {
        let byte = |at: usize| u32::from(bytes[at]) << (8 * at);
        (byte(0) | byte(len / 2) | byte(len - 1)).into()
    } else {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Saved;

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

    #[test]
    fn the_hash_never_changes() {
        let hashes = [Stored::hash(&1_u64), Stored::hash(&"word"), Stored::hash(&"a key of over sixteen bytes")];
        assert_eq!(hashes, [1_881_700_870, 3_284_762_475, 73_245_406]);
    }
}
