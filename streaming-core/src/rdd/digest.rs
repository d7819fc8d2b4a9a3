//! What a shuffle knows of a key without looking at it.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::FixedState;

/// A key's hash or, for text of up to seven bytes, the text itself scrambled, which spares most words a comparison in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Digest(u64);

impl Digest {
    const HASHED: u64 = 1 << 63;

    /// By `Hash`, with a fixed seed so that a replayed batch comes out in the same order.
    #[inline(always)]
    pub fn of<K: Hash>(key: &K) -> Self {
        let id = typeid::of::<K>();
        if id != typeid::of::<&str>() && id != typeid::of::<String>() {
            return Self::hashed(FixedState::with_seed(0).hash_one(key));
        }
        let mut text = Text { digest: 0, writes: 0 };
        key.hash(&mut text);
        Self(text.digest)
    }

    #[inline(always)]
    pub fn hashed(hash: u64) -> Self {
        Self(hash | Self::HASHED)
    }

    /// For a hashed key together with a number: in the key's group, but in a slot of its own.
    #[inline(always)]
    pub fn varied(self, number: u64) -> Self {
        Self(self.0 ^ number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (1 + super::shuffle::GROUPS.ilog2()))
    }

    /// Whether keys with this digest must be equal.
    #[inline(always)]
    pub fn is_exact(self) -> bool {
        self.0 & Self::HASHED == 0
    }

    /// The bits that choose a key group and a slot. Checkpoints are laid out by them, so this never changes.
    #[inline(always)]
    pub fn spread(self) -> u32 {
        (self.0 >> 31) as u32
    }
}

/// Gets at a string's bytes, which it hashes in one write, and then an end mark.
struct Text {
    digest: u64,
    writes: usize,
}

impl Hasher for Text {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        self.writes += 1;
        self.digest = if bytes.len() < 8 && self.writes == 1 {
            // Each step can be undone, so the 63 bits still tell any two texts apart.
            let text = load(bytes) as u64 | (bytes.len() as u64) << 56;
            (text ^ text >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15) & !Digest::HASHED
        } else {
            let mut hasher = FixedState::with_seed(self.digest).build_hasher();
            hasher.write(bytes);
            Digest::hashed(hasher.finish()).0
        };
    }

    #[inline(always)]
    fn write_u8(&mut self, _: u8) {}

    fn finish(&self) -> u64 {
        self.digest
    }
}

/// Up to 16 bytes as a little-endian number, from loads that overlap instead of a copy of unknown length.
#[inline(always)]
pub(crate) fn load(bytes: &[u8]) -> u128 {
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

    #[test]
    fn only_equal_text_has_equal_exact_digests() {
        let words = ["", "\0", "\0\0", "a", "a\0", "ab", "ba", "abc", "abcd", "abcde", "abcdefg", "abcdefh"];
        for (a, b) in words.iter().flat_map(|a| words.iter().map(move |b| (a, b))) {
            assert!(Digest::of(a).is_exact());
            assert_eq!(Digest::of(a) == Digest::of(&b.to_string()), a == b);
        }
        assert!(!Digest::of(&"abcdefgh").is_exact() && !Digest::of(&1_u8).is_exact());
    }
}
