//! The messages that were read ahead of the tick, and the cutting of batches from them.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::super::packed::Raw;
use super::position::Partition;
use crate::Error;
use crate::status::{Lag, Unit};
use crate::sync::lock;

/// Chunks have one capacity, so that any partition can reuse any of them.
const CHUNK_CAPACITY: usize = 16 << 10;
/// A chunk with this much in it is not grown for a message that does not fit.
const CHUNK_FULL: usize = CHUNK_CAPACITY / 8 * 7;
/// How far to read ahead before the first tick says.
const FIRST_BUDGET: usize = 4 << 20;
/// How long a thread waits before it looks for a stop again.
pub(super) const PATIENCE: Duration = Duration::from_millis(100);

/// Consecutive messages of one partition.
pub(super) struct Chunk {
    pub bytes: Vec<u8>,
    pub messages: usize,
    pub tombstones: usize,
    last_offset: i64,
}

/// The emptied buffers of chunks.
#[derive(Default)]
pub(super) struct Pool(Vec<Vec<u8>>);

impl Pool {
    #[inline(always)]
    fn append(&mut self, chunks: &mut VecDeque<Chunk>, raw: &Raw<'_>) {
        let len = raw.packed_len();
        let chunk = match chunks.back_mut() {
            Some(last) if last.bytes.len() < CHUNK_FULL || last.bytes.len() + len <= CHUNK_CAPACITY => last,
            _ => {
                let bytes = self.0.pop().unwrap_or_else(|| Vec::with_capacity(CHUNK_CAPACITY));
                chunks.push_back_mut(Chunk { bytes, messages: 0, tombstones: 0, last_offset: 0 })
            }
        };
        chunk.bytes.reserve_exact(len);
        raw.push_to(&mut chunk.bytes);
        chunk.messages += 1;
        chunk.tombstones += usize::from(raw.value.is_none() && raw.headers.is_some());
        chunk.last_offset = raw.offset;
    }

    pub fn recycle(&mut self, chunks: impl IntoIterator<Item = Chunk>) {
        for Chunk { mut bytes, .. } in chunks.into_iter().filter(|chunk| chunk.bytes.capacity() == CHUNK_CAPACITY) {
            bytes.clear();
            self.0.push(bytes);
        }
    }
}

/// One partition's share of a batch: the offsets `start..end`.
pub(super) struct Slice {
    pub partition: Arc<Partition>,
    pub start: i64,
    pub end: i64,
    pub at_end: bool,
    /// Offsets that expired unread.
    pub lost: usize,
    pub chunks: VecDeque<Chunk>,
}

impl Slice {
    pub fn messages(&self) -> impl Iterator<Item = Raw<'_>> {
        self.chunks.iter().flat_map(|chunk| Raw::all(&chunk.bytes))
    }
}

/// What librdkafka is doing for a partition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fetch {
    Stopped,
    Running,
    /// Running, at an offset that is no longer wanted.
    Stale,
}

/// One partition's buffered messages: the offsets `cut..read`.
pub(super) struct Lane {
    pub partition: Arc<Partition>,
    pub cut: i64,
    pub read: i64,
    /// What was read before this offset waits for the watcher to find the topic unchanged.
    pub to_check: i64,
    /// The watcher has done so for what was read before this offset.
    pub checked: i64,
    /// The partition's end when the run started.
    pub goal: i64,
    /// Its end as the broker last told it.
    pub end: i64,
    /// Where the batch that is being replayed ends.
    pub wanted: i64,
    /// Whether the broker's last word was that nothing follows `read`.
    pub at_end: bool,
    pub lost: usize,
    pub fetch: Fetch,
    pub held: usize,
    chunks: VecDeque<Chunk>,
}

impl Lane {
    pub fn new(partition: Partition, offset: i64, goal: i64) -> Self {
        Self {
            partition: Arc::new(partition),
            cut: offset,
            read: offset,
            to_check: 0,
            checked: 0,
            goal,
            end: goal,
            wanted: 0,
            at_end: false,
            lost: 0,
            fetch: Fetch::Stopped,
            held: 0,
            chunks: VecDeque::new(),
        }
    }

    #[inline]
    pub fn push(&mut self, raw: &Raw<'_>, pool: &mut Pool) {
        pool.append(&mut self.chunks, raw);
        self.held += raw.packed_len();
        self.read = raw.offset + 1;
        self.at_end = false;
    }

    /// How many offsets are in no batch yet. Those of an open transaction cannot be read, and are no fault of the job's.
    pub fn lag(&self) -> Lag {
        let end = if self.at_end { self.read } else { self.end.max(self.read) };
        Lag {
            partition: self.partition.label(),
            behind: u64::try_from(end - self.cut).unwrap_or(0),
            unit: Unit::Records,
        }
    }

    /// Gives up the unread offsets before `offset`.
    pub fn skip_to(&mut self, offset: i64) {
        self.lost += usize::try_from(offset - self.read).unwrap_or(0);
        self.seek(offset);
    }

    fn seek(&mut self, offset: i64) {
        self.read = offset;
        self.at_end = false;
        if self.fetch == Fetch::Running {
            self.fetch = Fetch::Stale;
        }
    }

    /// Forgets what is buffered, and starts the next batch at `offset`.
    pub fn restart(&mut self, offset: i64) {
        self.chunks.clear();
        (self.held, self.lost, self.cut) = (0, 0, offset);
        self.seek(offset);
    }

    /// Cuts off the messages before the offset `end`, but only until they take `max_bytes`.
    pub fn take(&mut self, max_bytes: usize, mut end: i64, pool: &mut Pool) -> Slice {
        let mut chunks = VecDeque::new();
        let mut taken = 0;
        while let Some(chunk) = self.chunks.pop_front_if(|c| c.last_offset < end && taken + c.bytes.len() <= max_bytes)
        {
            taken += chunk.bytes.len();
            chunks.push_back(chunk);
        }
        if let Some(straddling) = self.chunks.pop_front() {
            let mut rest = VecDeque::new();
            for raw in Raw::all(&straddling.bytes) {
                if raw.offset < end && taken < max_bytes {
                    taken += raw.packed_len();
                    pool.append(&mut chunks, &raw);
                } else {
                    pool.append(&mut rest, &raw);
                }
            }
            pool.recycle([straddling]);
            rest.into_iter().rev().for_each(|chunk| self.chunks.push_front(chunk));
        }
        let next = self.chunks.front().and_then(|chunk| Raw::all(&chunk.bytes).next());
        end = end.min(next.map_or(self.read, |raw| raw.offset));
        self.held -= taken;
        Slice {
            partition: Arc::clone(&self.partition),
            start: std::mem::replace(&mut self.cut, end),
            end,
            at_end: self.at_end && end == self.read,
            lost: std::mem::take(&mut self.lost),
            chunks,
        }
    }
}

pub(super) struct State {
    /// Only ever added to, so that an index stays valid.
    pub lanes: Vec<Lane>,
    pub pool: Pool,
    /// The reader pauses once this many bytes are held.
    pub budget: usize,
    /// Why a thread gave up.
    pub failure: Option<String>,
    /// Why the watcher is trying again.
    pub outage: Option<String>,
}

impl State {
    pub fn held(&self) -> usize {
        self.lanes.iter().map(|lane| lane.held).sum()
    }

    pub fn is_checked(&self) -> bool {
        self.lanes.iter().all(|lane| lane.checked >= lane.to_check)
    }

    pub fn lane(&self, topic: &str, number: i32) -> Option<usize> {
        self.lanes.iter().position(|lane| lane.partition.is(topic, number))
    }
}

/// The state that the source's threads share.
pub(super) struct Buffer {
    state: Mutex<State>,
    pub changed: Condvar,
}

impl Buffer {
    pub fn new(lanes: Vec<Lane>) -> Self {
        let state = State { lanes, pool: Pool::default(), budget: FIRST_BUDGET, failure: None, outage: None };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Waits for a change, but no longer than [`PATIENCE`].
    pub fn wait<'a>(&self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        self.changed.wait_timeout(state, PATIENCE).unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn fail(&self, error: &Error) {
        self.lock().failure.get_or_insert_with(|| error.to_string());
        self.changed.notify_all();
    }
}
