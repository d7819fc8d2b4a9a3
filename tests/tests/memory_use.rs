//! What the engine allocates and gives back, told by a counting allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use streaming_core::prelude::*;

struct Counting {
    calls: AtomicUsize,
    allocated: AtomicUsize,
    freed: AtomicUsize,
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.calls.fetch_add(1, Relaxed);
        self.allocated.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.freed.fetch_add(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static HEAP: Counting =
    Counting { calls: AtomicUsize::new(0), allocated: AtomicUsize::new(0), freed: AtomicUsize::new(0) };

/// The counts are the whole process's, so tests take turns.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One batch's use of the heap.
#[derive(Debug)]
struct Use {
    calls: usize,
    bytes: usize,
    /// What is held after it, beyond what was before the run.
    held: usize,
}

fn per_batch(graph: impl Graph) -> Vec<Use> {
    let held = || HEAP.allocated.load(Relaxed).saturating_sub(HEAP.freed.load(Relaxed));
    let totals = || (HEAP.calls.load(Relaxed), HEAP.allocated.load(Relaxed));
    let (mut uses, before, mut last) = (Vec::with_capacity(100), held(), totals());
    let note = |_: &_| {
        let now = totals();
        uses.push(Use { calls: now.0 - last.0, bytes: now.1 - last.1, held: held().saturating_sub(before) });
        last = now;
    };
    StreamingContext::new().threads(2).on_batch_completed(note).run_until_caught_up(graph).unwrap();
    uses
}

stream!(
    #[batch(1s)]
    fn word_count(lines: DStream<&str>) {
        let counts = lines.flat_map(|line| line.split(' ')).map(|word| (word, 1_u64)).reduce_by_key(|a, b| a + b);
        counts.foreach_rdd(|rdd| assert_eq!(rdd.count(), 100));
    }

    /// Three steps that each keep a key for as long as it has had a record in the last two batches.
    #[batch(1s)]
    fn keeping(keys: DStream<&str>) {
        let pairs: DStream<(&str, u8)> = keys.map(|key| (key, 1));
        let windowed: DStream<(&str, u8)> = pairs.reduce_by_key_and_window(|a, _| a, 2s);
        let updated: DStream<(&str, u8)> =
            pairs.update_state_by_key(|new, left| if new.is_empty() { left?.checked_sub(1) } else { Some(1) });
        let mapped: DStream<()> = pairs.map_with_state::<&str, u8>(|_, _, state| state.update(1)).timeout(1s);
        windowed.union(updated).union(mapped.state_snapshots()).foreach_rdd(|rdd| assert_eq!(rdd.count() % 3, 0));
    }

    #[batch(1s)]
    fn recent(keys: DStream<&str>) {
        let records: DStream<&str> = keys.window(2s);
        records.foreach_rdd(|rdd| assert_eq!(rdd.count() % 1000, 0));
    }

    #[batch(1s)]
    fn remembering(keys: DStream<&str>) {
        let seen: DStream<()> =
            keys.map(|key| (key, ())).map_with_state::<&str, u8>(|_, _, state| state.update(1)).timeout(1h);
        seen.foreach_rdd(|rdd| assert!(!rdd.is_empty()));
    }
);

fn keys(numbers: std::ops::Range<usize>, width: usize) -> Vec<String> {
    numbers.map(|number| format!("{number:width$}")).collect()
}

#[test]
fn a_borrowed_word_count_allocates_nothing_per_record() {
    let _alone = alone();
    let lines = Vec::from_iter((0..100_000).map(|n| format!("a{} b{}", n % 50, n / 7 % 50)));
    let (few, many) = (&lines[..10_000], &lines[..]);
    let uses = per_batch(word_count(memory::source([few, few, many]).partitions(2).text()));
    assert!(uses[2].calls < 1000 && uses[2].calls < uses[1].calls + 100, "{uses:?}");
}

#[test]
fn state_allocates_nothing_per_record() {
    let _alone = alone();
    let records = Vec::from_iter(keys(0..1000, 20).into_iter().cycle().take(100_000));
    let (few, many) = (&records[..10_000], &records[..]);
    let uses = per_batch(keeping(memory::source([few, few, many]).partitions(2).text()));
    assert!(uses[2].calls < 10_000 && uses[2].calls < uses[1].calls + 3000, "{uses:?}");
}

#[test]
fn a_key_is_copied_only_when_it_enters_state() {
    let _alone = alone();
    let (keys, all_keys) = (keys(0..1000, 10_000), 1000 * 10_000);
    let uses = per_batch(keeping(memory::source([&keys; 6]).text()));
    // Each of the three steps has its copy, in a buffer that may have room to grow.
    assert!((3 * all_keys..5 * all_keys).contains(&uses[5].held), "{uses:?}");
    assert!(uses[1..].iter().all(|batch| batch.bytes < all_keys / 5), "{uses:?}");
}

#[test]
fn memory_is_given_back_when_keys_go() {
    let _alone = alone();
    let (many, lasting) = (keys(0..50_000, 20), keys(0..1000, 20));
    let batches = || memory::source([&many, &lasting, &lasting, &lasting, &lasting]).text();
    for uses in [per_batch(keeping(batches())), per_batch(recent(batches()))] {
        assert!(uses[0].held > 1_000_000 && uses[4].held < uses[0].held / 10, "{uses:?}");
    }
}

#[test]
fn memory_stays_flat_while_keys_come_and_go() {
    let _alone = alone();
    let batches = Vec::from_iter((0..60).map(|batch| keys(batch * 1000..(batch + 1) * 1000, 20)));
    let uses = per_batch(keeping(memory::source(&batches).text()));
    let most = |uses: &[Use]| uses.iter().map(|batch| batch.held).max().unwrap();
    assert!(most(&uses[15..]) < most(&uses[..15]) * 3 / 2, "{uses:?}");
}

#[test]
fn map_with_state_allocates_for_its_batch_and_not_for_its_stored_keys() {
    let _alone = alone();
    let beside = |stored| {
        let batches = [keys(0..stored, 8), keys(0..10, 8)];
        per_batch(remembering(memory::source(&batches).text()))[1].bytes
    };
    let (few, many) = (beside(10), beside(100_000));
    assert!(many < few + 50_000, "{few} bytes, and {many} beside many keys");
}
