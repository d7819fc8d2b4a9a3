//! A hash index over entries that live in a list elsewhere.
//!
//! Entries stay in the order they came, so no result depends on a table's capacity or history, and a lookup's two
//! memory reads can be started early for many keys at once. Neither is to be had from a general hash map.

use crate::Error;
use crate::rdd::failure::raise;
use crate::rdd::prefetch;

/// How many slots a guess looks at.
const GUESSED: usize = 4;

/// Open addressing with linear probing, at most two thirds full. A slot is an entry's hash over its position plus one.
#[derive(Default)]
pub(super) struct Index {
    slots: Vec<u64>,
    len: usize,
}

/// Where an entry that was not found would go.
pub(super) struct Vacancy(usize);

impl Index {
    /// The hash's top bits choose a key group, and the rest cannot spread more entries than this.
    const MOST_ENTRIES: usize = 1 << 24;

    pub fn with_capacity(entries: usize) -> Self {
        Self { slots: vec![0; (entries.min(Self::MOST_ENTRIES) * 3).div_ceil(2).next_power_of_two()], len: 0 }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.slots)
    }

    /// The position of the entry with this hash for which `is_it` holds.
    #[inline(always)]
    pub fn find(&self, hash: u32, mut is_it: impl FnMut(usize) -> bool) -> Result<usize, Vacancy> {
        let mask = self.slots.len().wrapping_sub(1);
        let mut at = hash as usize & mask;
        loop {
            let slot = self.slots.get(at).copied().unwrap_or(0);
            if slot == 0 {
                return Err(Vacancy(at));
            }
            let position = slot as u32 as usize - 1;
            if (slot >> 32) as u32 == hash && is_it(position) {
                return Ok(position);
            }
            at = (at + 1) & mask;
        }
    }

    /// The position that `find` most likely gives, or `u32::MAX`. It looks at a few slots, and branches on none.
    #[inline(always)]
    pub fn guess(&self, hash: u32) -> u32 {
        let at = hash as usize & self.slots.len().wrapping_sub(1);
        let Some(slots) = self.slots.get(at..).and_then(<[u64]>::first_chunk::<GUESSED>) else { return u32::MAX };
        // Only a slot with this hash is below 2^32 once the hash is taken out.
        let nearest = slots.iter().map(|slot| slot ^ u64::from(hash) << 32).fold(1 << 32, u64::min);
        (nearest as u32).wrapping_sub(1)
    }

    /// Starts to read what `guess` will.
    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        let first = self.slots.as_ptr().wrapping_add(hash as usize & self.slots.len().wrapping_sub(1));
        prefetch(first);
        prefetch(first.wrapping_add(GUESSED - 1));
    }

    /// Notes that the next entry of the list has this hash, and returns its position.
    #[inline(always)]
    pub fn insert(&mut self, vacancy: Vacancy, hash: u32) -> usize {
        self.len += 1;
        let slot = u64::from(hash) << 32 | self.len as u64;
        if self.len * 3 > self.slots.len() * 2 {
            self.grow_and_place(slot);
        } else {
            self.slots[vacancy.0] = slot;
        }
        self.len - 1
    }

    /// The same, for an entry that is known to be new.
    #[inline]
    pub fn push(&mut self, hash: u32) {
        if let Err(vacancy) = self.find(hash, |_| false) {
            self.insert(vacancy, hash);
        }
    }

    #[cold]
    fn grow_and_place(&mut self, new: u64) {
        if self.len > Self::MOST_ENTRIES {
            raise(Error::new("one step holds over 2,000,000,000 keys, which is the limit"));
        }
        let mask = (self.slots.len() * 2).max(16) - 1;
        let mut old = std::mem::replace(&mut self.slots, vec![0; mask + 1]);
        // A third of the slots are empty, at random: packing them first saves a mispredicted branch for each.
        let mut full = 0;
        for at in 0..old.len() {
            let slot = old[at];
            old[full] = slot;
            full += usize::from(slot != 0);
        }
        for &slot in old[..full].iter().chain([&new]) {
            let mut at = (slot >> 32) as usize & mask;
            while self.slots[at] != 0 {
                at = (at + 1) & mask;
            }
            self.slots[at] = slot;
        }
    }
}
