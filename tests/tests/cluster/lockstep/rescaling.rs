//! A batch that only some writers had committed is finished by any other number of processes.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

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
        sessions.lookup(latest).map_values(|((_, sum), row)| sum + row.unwrap_or(0)).union(timers)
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

/// Runs once for each number of processes. Given a writer and a number, that writer fails after so many commits.
fn records(runs: &[(usize, Option<(usize, usize)>)]) -> Vec<(String, u32)> {
    let (store, folder) = (Store::default(), tempfile::tempdir().unwrap());
    for &(count, failure) in runs {
        let ended = on(count, |index, context| {
            let source = |seed| memory::source(batches(seed)).partitions(4).cloned();
            let commits_left = failure.filter(|(writer, _)| *writer == index).map_or(usize::MAX, |(_, left)| left);
            let context = context.checkpoint(folder.path()).checkpoint_interval(Duration::from_secs(3600));
            context.run_until_caught_up(mixed(source(3), source(4), Writer { store: &store, index, commits_left }))
        });
        for ended in ended {
            let error = ended.err().map(|error| error.to_string());
            assert_eq!(
                error.as_ref().map(|error| error.contains("the store is down")),
                failure.map(|_| true),
                "{error:?}"
            );
        }
    }
    let mut records = store.into_inner().unwrap().1;
    records.sort();
    records
}

#[test]
fn a_batch_that_some_writers_committed_is_finished_by_another_number() {
    let expected = records(&[(1, None)]);
    let stories: [&[_]; 5] = [
        &[(3, Some((1, 3))), (3, None)],
        &[(3, Some((1, 3))), (2, None)],
        &[(3, Some((0, 3))), (5, None)],
        &[(1, Some((0, 2))), (4, Some((3, 1))), (1, None)],
        // The process that stands in for all three fails in its turn.
        &[(3, Some((2, 0))), (2, Some((0, 0))), (4, None)],
    ];
    for story in stories {
        assert!(records(story) == expected, "{story:?}");
    }
}
