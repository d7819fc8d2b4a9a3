//! Brings the records of each key together, keeping their order.
//!
//! Map tasks sort rows into [`GROUPS`] key groups. What each does follows from its own records alone, and groups take
//! their rows in task order, so results do not depend on the number of threads.

use std::marker::PhantomData;
use std::mem;

use super::cache::{LINE, claim};
use super::digest::Digest;
use super::place::StandIn;
use super::sum::Sum;
use super::table::{Table, Vacancy};
use super::{Data, Key, Pair, Pass, Rdd, tasks};

/// The number of key groups. Checkpoints are laid out by it, so it never changes.
pub(crate) const GROUPS: usize = 128;

/// How many rows make a reduce task worth handing to another thread.
const ROWS_PER_TASK: usize = 2048;

pub(crate) struct Row<K, V, D = Digest> {
    pub digest: D,
    pub key: K,
    pub value: V,
}

impl<K, V> Row<K, V> {
    #[inline(always)]
    fn carried<P: Placement<K>>(self) -> Row<K, V, P::Carried> {
        Row { digest: P::carry(self.digest), key: self.key, value: self.value }
    }
}

/// One key group's rows, as a list from each map task that had any.
pub(crate) type Rows<K, V, D = Digest> = Vec<Vec<Row<K, V, D>>>;

/// How a key's group is chosen.
pub(crate) trait Placement<K>: Send {
    /// Whether state waits in the groups, so that even a few rows must go to their own.
    const FIXED: bool;

    /// What a row keeps of its digest on the way.
    type Carried: Send;

    fn digest(key: &K) -> Digest;
    fn carry(digest: Digest) -> Self::Carried;
}

/// By `Hash`, which is good for one batch.
pub(crate) struct PerBatch;

impl<K: Key> Placement<K> for PerBatch {
    const FIXED: bool = false;
    type Carried = Digest;

    #[inline(always)]
    fn carry(digest: Digest) -> Digest {
        digest
    }

    #[inline(always)]
    fn digest(key: &K) -> Digest {
        Digest::of(key)
    }
}

#[inline(always)]
pub(crate) fn group_of(hash: u32) -> usize {
    (hash >> (u32::BITS - GROUPS.ilog2())) as usize
}

pub(crate) fn count<K, V, D>(rows: &Rows<K, V, D>) -> usize {
    rows.iter().map(Vec::len).sum()
}

/// How many consecutive groups one task takes, if all groups together have so many rows to work on.
pub(crate) fn groups_per_task(rows: usize) -> usize {
    if StandIn::is_active() {
        return 1;
    }
    GROUPS / (rows / ROWS_PER_TASK).clamp(1, GROUPS).next_power_of_two()
}

/// Joins neighbouring groups into as many partitions as their rows are worth.
pub(crate) fn coalesce<K, V>(mut groups: Vec<Rows<K, V>>) -> Vec<Rows<K, V>> {
    let per_task = groups_per_task(groups.iter().map(count).sum());
    groups.chunks_mut(per_task).map(|groups| groups.iter_mut().flat_map(mem::take).collect()).collect()
}

/// The first half of a shuffle. [`Across`](super::exchange::Across) is the second.
pub(crate) trait Shuffle<T>: Send {
    type Row;

    /// Runs the parent's tasks, and gives each one's rows by group. If `is_alone`, they may all be in one group.
    fn sort(self, parent: &impl Rdd<Item = T>, is_alone: bool) -> Vec<Vec<Vec<Self::Row>>>;
}

/// Sends every record to the group that the placement chooses.
pub(crate) struct Route<P>(pub P);

impl<P: Placement<K>, T: Pair<Key = K, Value = V>, K: Key, V: Send> Shuffle<T> for Route<P> {
    type Row = Row<K, V, P::Carried>;

    fn sort(self, parent: &impl Rdd<Item = T>, _: bool) -> Vec<Vec<Vec<Self::Row>>> {
        tasks::each_partition(parent, |partition| {
            let mut router = Router::<P, _, _>::new(parent.size_hint(partition));
            parent.run(partition, Pass::Last, |record| {
                let (key, value) = record.split();
                router.push(Row { digest: P::digest(&key), key, value });
            });
            router.groups
        })
    }
}

/// Sends records to their groups, combining those of one key first where that pays.
///
/// Unless the placement is fixed, a single small task gives a single group.
pub(crate) struct Combine<P, Create, Add> {
    pub placement: PhantomData<P>,
    pub create: Create,
    pub add: Add,
}

impl<P: Placement<K>, T: Pair<Key = K, Value = V>, K: Key, V, C: Data, Create, Add> Shuffle<T>
    for Combine<P, Create, Add>
where
    Create: Fn(V) -> C + Send + Sync,
    Add: Fn(Sum<'_, K, C>, V) + Send + Sync,
{
    type Row = Row<K, C, P::Carried>;

    fn sort(self, parent: &impl Rdd<Item = T>, is_alone: bool) -> Vec<Vec<Vec<Self::Row>>> {
        let Self { create, add, .. } = &self;
        let alone = is_alone && !P::FIXED && parent.prepare() == 1;
        tasks::each_partition(parent, |partition| {
            let mut combiner = Combiner::<P, _, _>::new(parent.size_hint(partition));
            parent.run(partition, Pass::Last, |record| {
                let (key, value) = record.split();
                combiner.push(Row { digest: P::digest(&key), key, value }, create, add);
            });
            if alone && combiner.router.groups.is_empty() {
                return vec![combiner.table.rows.into_iter().map(Row::carried::<P>).collect()];
            }
            combiner.flush(0);
            combiner.router.groups
        })
    }
}

/// One map task's rows by group. It has no groups until it has a row.
struct Router<P: Placement<K>, K, V> {
    groups: Vec<Vec<Row<K, V, P::Carried>>>,
    expected: usize,
}

impl<P: Placement<K>, K, V> Router<P, K, V> {
    fn new(expected: usize) -> Self {
        Self { groups: Vec::new(), expected }
    }

    #[inline(always)]
    fn push(&mut self, row: Row<K, V>) {
        let group = group_of(row.digest.spread());
        let rows = match self.groups.get_mut(group) {
            Some(rows) if rows.len() < rows.capacity() => rows,
            _ => self.make_room(group),
        };
        // The list is memory that another core may have read last, which is slow to get back.
        let next = rows.as_ptr().wrapping_add(rows.len() + 1).cast::<u8>();
        (0..size_of::<Row<K, V, P::Carried>>()).step_by(LINE).for_each(|at| claim(next.wrapping_add(at + LINE)));
        rows.push(row.carried::<P>());
    }

    #[cold]
    fn make_room(&mut self, group: usize) -> &mut Vec<Row<K, V, P::Carried>> {
        self.groups.resize_with(GROUPS, Vec::new);
        let (rows, share) = (&mut self.groups[group], self.expected / GROUPS);
        let rest = (share + 3 * share.isqrt()).saturating_sub(rows.len());
        // A filter may drop nearly all that is expected, so a list starts short.
        let most = if rows.is_empty() { 1024 / size_of::<Row<K, V, P::Carried>>().max(1) } else { rest };
        rows.reserve(rest.min(most).max(1));
        rows
    }
}

/// Combines the first keys that a map task meets, which tend to be its frequent ones, in a table of bounded size.
/// A key is either in the table from its first record on or never, so its records stay in order.
struct Combiner<P: Placement<K>, K, C> {
    table: Table<K, C>,
    router: Router<P, K, C>,
    hits: usize,
    gave_up: bool,
}

impl<P: Placement<K>, K: Key, C: Data> Combiner<P, K, C> {
    const MOST_KEYS: usize = 1 << 16;
    /// With under a thirty-second as many hits as keys at this size, the keys are too many for a table to help.
    const TRIAL_KEYS: usize = 1 << 10;

    fn new(expected: usize) -> Self {
        let table = Table::with_capacity((expected * 4).min(Self::TRIAL_KEYS / 2));
        Self { table, router: Router::new(expected), hits: 0, gave_up: false }
    }

    #[inline(always)]
    fn push<V>(&mut self, row: Row<K, V>, create: impl Fn(V) -> C, add: impl Fn(Sum<'_, K, C>, V)) {
        let Row { digest, key, value } = row;
        if self.gave_up {
            return self.router.push(Row { digest, key, value: create(value) });
        }
        match self.table.find(digest, &key) {
            Ok(at) => {
                self.hits += 1;
                add(self.table.value(at), value);
            }
            Err(vacancy) => self.admit(vacancy, Row { digest, key, value: create(value) }),
        }
    }

    #[inline(never)]
    fn admit(&mut self, vacancy: Vacancy, row: Row<K, C>) {
        if self.table.rows.len() == Self::MOST_KEYS {
            return self.router.push(row);
        }
        self.table.insert(vacancy, row);
        if self.table.rows.len() == Self::TRIAL_KEYS && self.hits < Self::TRIAL_KEYS / 32 {
            self.flush(self.router.expected);
        }
    }

    /// Routes the table's rows, as the first of about so many if those are more.
    #[cold]
    fn flush(&mut self, expected: usize) {
        self.gave_up = true;
        self.router.expected = expected.max(self.table.rows.len());
        mem::take(&mut self.table.rows).into_iter().for_each(|row| self.router.push(row));
    }
}
