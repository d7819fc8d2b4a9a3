//! Seeded events in disorder, cut into batches anywhere, and runs that stop or crash anywhere.

use std::fs;
use std::path::Path;

use rand::RngExt;
use rand::rngs::StdRng;
use streaming_core::ManualClock;
use streaming_core::prelude::*;

/// A key, a time and a name.
pub type Event = (String, u64, String);
/// The same in a pipeline.
pub type Seen<'b> = (&'b str, u64, &'b str);

/// Pipelines allow a lateness of `1s`.
const DISORDER: u64 = 1000;

/// The key of the events that only move the watermark. Pipelines leave them out.
pub const TICK: &str = "tick";

pub fn event(key: &str, time: u64, name: &str) -> Event {
    (key.into(), time, name.into())
}

/// Events of a few busy keys and many rare ones, short and long, in the order they arrive. Many share a time, and the
/// last takes the watermark past them all.
pub fn events(random: &mut StdRng, prefix: &str) -> Vec<Event> {
    let (count, keys) = if random.random_ratio(1, 8) { (6000, 3000) } else { (random.random_range(0..400), 40) };
    let mut arrivals = Vec::from_iter((0..count).map(|number| {
        let key = if random.random_ratio(40, count.max(80)) { 0 } else { random.random_range(0..keys) };
        let key = if key % 3 == 1 { format!("a key that is too long to fit, {key}") } else { format!("k{key}") };
        let time = 100 * random.random_range(0..200);
        (time + random.random_range(0..=DISORDER), event(&key, time, &format!("{prefix}{number}")))
    }));
    arrivals.sort();
    arrivals.into_iter().map(|(_, event)| event).chain([event(TICK, 60_000, ""), event(TICK, 60_000, "")]).collect()
}

/// So many batches, of which some may be empty.
pub fn cut<T: Clone>(random: &mut StdRng, records: &[T], batches: usize) -> Vec<Vec<T>> {
    let mut ends =
        Vec::from_iter((1..batches).map(|_| random.random_range(0..=records.len())).chain([0, records.len()]));
    ends.sort_unstable();
    ends.windows(2).map(|ends| records[ends[0]..ends[1]].to_vec()).collect()
}

pub fn context() -> StreamingContext<ManualClock> {
    StreamingContext::new().handle_signals(false).clock(ManualClock::new())
}

/// Lets a pipeline fail after so many batches, which leaves the checkpoint and the log as a crash would.
pub struct Fuse(pub usize);

impl Fuse {
    pub const NONE: Self = Self(usize::MAX);

    pub fn burn(&mut self) -> Result<(), &'static str> {
        self.0 = self.0.checked_sub(1).ok_or("crash")?;
        Ok(())
    }
}

/// Runs the job on more and more of its batches, on any number of threads, and ends each run but the last by a stop or
/// a crash.
pub fn run_with_restarts<G: Graph>(random: &mut StdRng, batches: usize, job: impl Fn(usize, Fuse) -> G) {
    let checkpoint = tempfile::tempdir().unwrap();
    let mut stops = Vec::from_iter((0..random.random_range(0..4)).map(|_| random.random_range(0..=batches)));
    stops.sort_unstable();
    let context = |threads| context().threads(threads).checkpoint(checkpoint.path());
    for given in stops {
        let fuse = if random.random() { Fuse::NONE } else { Fuse(random.random_range(0..=given)) };
        let ended = context(random.random_range(1..4)).run_until_caught_up(job(given, fuse));
        assert!(ended.as_ref().err().is_none_or(|error| error.to_string().contains("crash")), "{ended:?}");
    }
    context(random.random_range(1..4)).run_until_caught_up(job(batches, Fuse::NONE)).unwrap();
}

pub fn sorted<T: Ord>(records: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut records = Vec::from_iter(records);
    records.sort();
    records
}

/// Each key's events in the order of their times, and of their arrival for one time.
pub fn by_key(events: &[Event]) -> Vec<Vec<Event>> {
    let mut events = Vec::from_iter(events.iter().filter(|event| event.0 != TICK).cloned());
    events.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
    events.chunk_by(|a, b| a.0 == b.0).map(<[_]>::to_vec).collect()
}

pub fn state_bytes(checkpoint: &Path) -> u64 {
    let files = fs::read_dir(checkpoint).unwrap().map(Result::unwrap);
    let state = files.filter(|file| file.file_name().to_string_lossy().starts_with("state-"));
    state.map(|file| file.metadata().unwrap().len()).sum()
}

stream!(
    /// The events by key, in event time.
    pub fn keyed(events: DStream<Seen<'_>>) -> DStream<(&str, Seen<'_>)> {
        let timed: DStream<Seen<'_>> = events.event_time(|event| event.1, 1s);
        timed.filter(|event| event.0 != TICK).key_by(|event| event.0)
    }

    /// Each value with the event time that it has.
    pub fn times(pairs: DStream<(&str, &str)>) -> DStream<(&str, u64)> {
        pairs.process_with_timers::<&str, &str, ()>(|_, value, state| {
            state.emit((value.unwrap_or_default(), state.time().as_millis()));
        })
    }
);
