//! A batch that only some writers had committed is finished by any other number of processes.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use streaming_core::aggregate::{Distinct, Quantiles};
use streaming_core::prelude::*;
use streaming_core::{Error, Output, Result, Run, Sink};

use super::{batches, chained, on};

/// Each writer's marker, and all records.
type Store = Mutex<(HashMap<usize, Time>, Vec<(String, u32)>)>;

struct Writer<'a> {
    store: &'a Store,
    index: usize,
    /// How many commits go well.
    commits_left: usize,
}

impl Output for Writer<'_> {
    type Part = Vec<(String, u32)>;

    fn open(&mut self, run: &Run, _: &str) -> Result<Option<Time>> {
        self.index = run.process.index;
        Ok(self.store.lock().unwrap().0.get(&self.index).copied())
    }

    fn part(&mut self) -> Self::Part {
        Vec::new()
    }

    fn commit(&mut self, time: Time, parts: Vec<Self::Part>) -> Result<()> {
        self.commits_left = self.commits_left.checked_sub(1).ok_or_else(|| Error::new("the store is down"))?;
        let (markers, records) = &mut *self.store.lock().unwrap();
        markers.insert(self.index, time);
        records.extend(parts.concat());
        Ok(())
    }
}

impl Sink<(String, u32)> for Writer<'_> {
    fn write(part: &mut Self::Part, record: (String, u32)) -> Result<()> {
        part.push(record);
        Ok(())
    }
}

stream!(
    /// Every step that goes by event time, or holds records. A record's value is its time.
    fn in_event_time(left: DStream<(String, u32)>, right: DStream<(String, u32)>) -> DStream<(String, u32)> {
        let firsts: DStream<(String, u32)> = left.event_time(|(_, time)| u64::from(*time), 1s);
        let seconds: DStream<(String, u32)> = right.event_time(|(_, time)| u64::from(*time), 1s);
        let (odd, even): (DStream<(String, u32)>, DStream<(String, u32)>) =
            firsts.route(|pair| if pair.1 % 2 == 1 { odd(pair) } else { even(pair) });
        let latest: Table<String, u32> = seconds.map_values(Some).to_table().without_waiting();
        let fresh: DStream<(String, u32)> = even.deduplicate(300ms);
        let joined: DStream<(String, (u32, Option<u32>))> = odd.left_outer_join_within(seconds, 50ms);
        let timers: DStream<(String, u32)> = joined
            .map_values(|(own, other)| own + other.unwrap_or(0))
            .process_with_timers::<String, u32, u32>(|key, value, state| match value {
                Some(value) => {
                    *state.or_default() += value;
                    state.set_timer(state.time() + Duration::from_millis(200));
                }
                None => state.remove().into_iter().for_each(|sum| state.emit((key.clone(), sum))),
            });
        let sessions: DStream<(String, (Window, u32))> = fresh.reduce_by_key_in(sessions(400ms), |a, b| a + b);
        let sketches: DStream<(Window, (Quantiles, Distinct))> =
            seconds.map(|(key, time)| (time, key)).aggregate_in(sliding(4s, 1s));
        let medians = sketches.map(|(_, (times, keys))| (keys.get().to_string(), times.get(0.5) as u32));
        sessions.lookup(latest).map_values(|((_, sum), row)| sum + row.unwrap_or(0)).union(timers).union(medians)
    }

    #[batch(1s)]
    fn mixed(left: DStream<(String, u32)>, right: DStream<(String, u32)>, out: Sink<(String, u32)>) {
        let both: DStream<(String, u32)> = left.union(right);
        let totals: DStream<(String, u32)> = both.map_with_state::<String, u32>(|key, value, state| {
            let sum = state.or_default();
            *sum = chained(*sum, value.unwrap_or(0));
            (key, *sum)
        });
        let timed: DStream<(String, u32)> = in_event_time(left, right);
        // Records from every kind of place: a source's partitions, key groups, slices and process 0.
        let counted: DStream<(String, u32)> = both.count().map(|count| (String::new(), count as u32));
        left.union(totals)
            .union(both.reduce_by_key(u32::max))
            .union(both.repartition(5))
            .union(counted)
            .union(timed)
            .write_to(out);
    }
);

/// A number of processes and, if one is to fail, its index and how many of its commits go well.
type Attempt = (usize, Option<(usize, usize)>);

/// What the attempts write of so many batches.
fn records(checkpoint: &Path, input: usize, attempts: &[Attempt]) -> Vec<(String, u32)> {
    let store = Store::default();
    for &(count, failure) in attempts {
        let ended = on(count, |index, context| {
            let source = |seed| memory::source(batches(seed).into_iter().take(input)).partitions(4).cloned();
            let commits_left = failure.filter(|(writer, _)| *writer == index).map_or(usize::MAX, |(_, left)| left);
            let context = context.checkpoint(checkpoint).checkpoint_interval(Duration::from_secs(3600));
            context.run_until_caught_up(mixed(source(3), source(4), Writer { store: &store, index, commits_left }))
        });
        for error in ended.into_iter().map(|ended| ended.err().map(|error| error.to_string())) {
            let is_injected = error.as_ref().map(|error| error.contains("the store is down"));
            assert_eq!(is_injected, failure.map(|_| true), "{error:?}");
        }
    }
    let mut records = store.into_inner().unwrap().1;
    records.sort();
    records
}

fn from_scratch(attempts: &[Attempt]) -> Vec<(String, u32)> {
    records(tempfile::tempdir().unwrap().path(), 6, attempts)
}

#[test]
fn a_batch_that_some_writers_committed_is_finished_by_another_number() {
    let expected = from_scratch(&[(1, None)]);
    let stories: [&[_]; 5] = [
        &[(3, Some((1, 3))), (3, None)],
        &[(3, Some((1, 3))), (2, None)],
        &[(3, Some((0, 3))), (5, None)],
        &[(1, Some((0, 2))), (4, Some((3, 1))), (1, None)],
        // The process that stands in for all three fails in its turn.
        &[(3, Some((2, 0))), (2, Some((0, 0))), (4, None)],
    ];
    for story in stories {
        assert!(from_scratch(story) == expected, "{story:?}");
    }
}

/// Each fixture has the state of three batches, and the log of a cluster that failed in the fourth. None is ever changed.
#[test]
fn a_clusters_checkpoints_of_every_format_open() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/cluster-checkpoints");
    if let Some(name) = std::env::var_os("NEW_FIXTURE") {
        records(&fixtures.join(&name), 3, &[(3, None)]);
        records(&fixtures.join(name), 6, &[(3, Some((1, 0)))]);
    }
    let undisturbed = tempfile::tempdir().unwrap();
    let [_, expected] = [3, 6].map(|input| records(undisturbed.path(), input, &[(1, None)]));
    for fixture in fs::read_dir(fixtures).unwrap() {
        let copy = tempfile::tempdir().unwrap();
        for file in fs::read_dir(fixture.unwrap().path()).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
        }
        assert!(records(copy.path(), 6, &[(2, None)]) == expected);
    }
}
