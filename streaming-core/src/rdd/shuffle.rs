//! Brings the records of each key together, keeping their order.
//!
//! Map tasks sort rows into [`GROUPS`] key groups. What each does follows from its own records alone, and groups take
//! their rows in task order, so results do not depend on the number of threads.

use std::hash::BuildHasher;
use std::marker::PhantomData;
use std::mem;

use super::index::{Index, Vacancy};
use super::map_side::MapSide;
use super::{Data, Key, Pair, Pass, Rdd, tasks};

/// The number of key groups. Checkpoints are laid out by it, so it never changes.
pub(crate) const GROUPS: usize = 128;

/// How many rows make a reduce task worth handing to another thread.
const ROWS_PER_TASK: usize = 2048;

pub(crate) struct Row<K, V> {
    pub hash: u32,
    pub key: K,
    pub value: V,
}

/// One key group's rows, as a list from each map task that had any.
pub(crate) type Rows<K, V> = Vec<Vec<Row<K, V>>>;

/// How a key's group is chosen.
pub(crate) trait Placement<K>: Send {
    /// Whether state waits in the groups, so that even a few rows must go to their own.
    const FIXED: bool;

    fn hash(key: &K) -> u32;
}

/// By `Hash`, which is good for one batch.
pub(crate) struct PerBatch;

impl<K: Key> Placement<K> for PerBatch {
    const FIXED: bool = false;

    #[inline(always)]
    fn hash(key: &K) -> u32 {
        foldhash::quality::FixedState::with_seed(0).hash_one(key) as u32
    }
}

#[inline(always)]
pub(crate) fn group_of(hash: u32) -> usize {
    (hash >> (u32::BITS - GROUPS.ilog2())) as usize
}

pub(crate) fn count<K, V>(rows: &Rows<K, V>) -> usize {
    rows.iter().map(Vec::len).sum()
}

/// How many consecutive groups one task takes, if all groups together have so many rows to work on.
pub(crate) fn groups_per_task(rows: usize) -> usize {
    GROUPS / (rows / ROWS_PER_TASK).clamp(1, GROUPS).next_power_of_two()
}

/// Joins neighbouring groups into as many partitions as their rows are worth.
pub(crate) fn coalesce<K, V>(mut groups: Vec<Rows<K, V>>) -> Vec<Rows<K, V>> {
    let per_task = groups_per_task(groups.iter().map(count).sum());
    groups.chunks_mut(per_task).map(|groups| groups.iter_mut().flat_map(mem::take).collect()).collect()
}

/// Sends every record to the group that the placement chooses.
pub(crate) struct Route<P>(pub P);

impl<P: Placement<K>, T: Pair<Key = K, Value = V>, K: Key, V: Send> MapSide<T> for Route<P> {
    type Output = Vec<Rows<K, V>>;

    fn run(self, parent: &impl Rdd<Item = T>) -> Self::Output {
        by_group(tasks::each_partition(parent, |partition| {
            let mut router = Router::new(parent.size_hint(partition));
            parent.run(partition, Pass::Last, |record| {
                let (key, value) = record.split();
                router.push(Row { hash: P::hash(&key), key, value });
            });
            router.groups
        }))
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

impl<P: Placement<K>, T: Pair<Key = K, Value = V>, K: Key, V, C: Data, Create, Add> MapSide<T>
    for Combine<P, Create, Add>
where
    Create: Fn(V) -> C + Send + Sync,
    Add: Fn(C, V) -> C + Send + Sync,
{
    type Output = Vec<Rows<K, C>>;

    fn run(self, parent: &impl Rdd<Item = T>) -> Self::Output {
        let Self { create, add, .. } = &self;
        let alone = !P::FIXED && parent.prepare() == 1;
        by_group(tasks::each_partition(parent, |partition| {
            let mut combiner = Combiner::new(parent.size_hint(partition));
            parent.run(partition, Pass::Last, |record| {
                let (key, value) = record.split();
                combiner.push(Row { hash: P::hash(&key), key, value }, create, add);
            });
            if alone && combiner.router.groups.is_empty() {
                return vec![combiner.table.rows];
            }
            combiner.router.expected = 0;
            combiner.flush();
            combiner.router.groups
        }))
    }
}

fn by_group<K, V>(tasks: Vec<Vec<Vec<Row<K, V>>>>) -> Vec<Rows<K, V>> {
    let mut groups: Vec<Rows<K, V>> = Vec::new();
    for task in tasks {
        groups.resize_with(groups.len().max(task.len()), Vec::new);
        groups.iter_mut().zip(task).filter(|(_, rows)| !rows.is_empty()).for_each(|(group, rows)| group.push(rows));
    }
    groups
}

/// One map task's rows by group. It has no groups until it has a row.
struct Router<K, V> {
    groups: Vec<Vec<Row<K, V>>>,
    expected: usize,
}

impl<K, V> Router<K, V> {
    fn new(expected: usize) -> Self {
        Self { groups: Vec::new(), expected }
    }

    #[inline(always)]
    fn push(&mut self, row: Row<K, V>) {
        let group = group_of(row.hash);
        if group >= self.groups.len() {
            self.open();
        }
        self.groups[group].push(row);
    }

    #[cold]
    fn open(&mut self) {
        let share = self.expected / GROUPS;
        self.groups.resize_with(GROUPS, || Vec::with_capacity(share + 3 * share.isqrt()));
    }
}

/// Combines the first keys that a map task meets, which tend to be its frequent ones, in a table that fits the cache.
/// A key is either in the table from its first record on or never, so its records stay in order.
struct Combiner<K, C> {
    table: Table<K, C>,
    router: Router<K, C>,
    hits: usize,
    gave_up: bool,
}

impl<K: Key, C: Data> Combiner<K, C> {
    const MOST_KEYS: usize = 1 << 14;
    /// With under a sixteenth as many hits as keys at this size, the keys are too many for a table to help.
    const TRIAL_KEYS: usize = 1 << 11;

    fn new(expected: usize) -> Self {
        let table = Table::with_capacity((expected * 4).min(Self::MOST_KEYS));
        Self { table, router: Router::new(expected), hits: 0, gave_up: false }
    }

    #[inline(always)]
    fn push<V>(&mut self, row: Row<K, V>, create: impl Fn(V) -> C, add: impl Fn(C, V) -> C) {
        let Row { hash, key, value } = row;
        if !self.gave_up {
            match self.table.find(hash, &key) {
                Ok(at) => {
                    self.hits += 1;
                    return self.table.update(at, |sum| add(sum, value));
                }
                Err(_) if self.table.rows.len() == Self::TRIAL_KEYS && self.hits < Self::TRIAL_KEYS / 16 => {
                    self.flush()
                }
                Err(vacancy) if self.table.rows.len() < Self::MOST_KEYS => {
                    self.table.insert(vacancy, Row { hash, key, value: create(value) });
                    return;
                }
                Err(_) => {}
            }
        }
        self.router.push(Row { hash, key, value: create(value) });
    }

    #[cold]
    fn flush(&mut self) {
        self.gave_up = true;
        self.router.expected = self.router.expected.max(self.table.rows.len());
        mem::take(&mut self.table.rows).into_iter().for_each(|row| self.router.push(row));
    }
}

/// A value per key, in the order the keys came.
pub(crate) struct Table<K, V> {
    index: Index,
    pub rows: Vec<Row<K, V>>,
}

impl<K: Key, V> Table<K, V> {
    pub fn with_capacity(keys: usize) -> Self {
        Self { index: Index::with_capacity(keys * 2), rows: Vec::with_capacity(keys) }
    }

    /// For `rows` and no more. Their keys may be far fewer, so past a size the table grows as it needs.
    pub fn sized_for<W>(rows: &Rows<K, W>) -> Self {
        Self::with_capacity(count(rows).min(1 << 13))
    }

    #[inline(always)]
    pub fn find(&self, hash: u32, key: &K) -> Result<usize, Vacancy> {
        self.index.find(hash, |at| self.rows[at].key == *key)
    }

    #[inline(always)]
    pub fn insert(&mut self, vacancy: Vacancy, row: Row<K, V>) -> usize {
        let at = self.index.insert(vacancy, row.hash);
        self.rows.push(row);
        at
    }

    /// The key's position; a new key gets the value that `new` makes.
    #[inline(always)]
    pub fn position(&mut self, hash: u32, key: K, new: impl FnOnce() -> V) -> usize {
        self.find(hash, &key).unwrap_or_else(|vacancy| self.insert(vacancy, Row { hash, key, value: new() }))
    }

    pub fn into_pairs(self) -> impl Iterator<Item = (K, V)> {
        self.rows.into_iter().map(|row| (row.key, row.value))
    }
}

impl<K: Key, V: Clone> Table<K, V> {
    /// Replaces a value with what `change` makes of it.
    #[inline(always)]
    pub fn update(&mut self, at: usize, change: impl FnOnce(V) -> V) {
        if mem::needs_drop::<V>() {
            // Cloning a `String` or a `Vec` for each record would be quadratic, so the row steps out instead.
            let row = self.rows.swap_remove(at);
            self.rows.push(Row { value: change(row.value), ..row });
            let last = self.rows.len() - 1;
            self.rows.swap(at, last);
        } else {
            let value = &mut self.rows[at].value;
            *value = change(value.clone());
        }
    }
}
