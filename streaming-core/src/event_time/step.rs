//! The `event_time` step, and the view of the records that it sets aside.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::clock::Sighting;
use super::progress::Verdicts;
use super::{EventClock, Origins, Timestamp};
use crate::rdd::failure::{OrRaise, raise};
use crate::rdd::map_side::MapSide;
use crate::rdd::stage::computed;
use crate::rdd::timing::{Times, timed_by, with_watermark};
use crate::rdd::{Data, Operator, Pass, Rdd, tasks};
use crate::{Error, Tick, Time};

/// The records that are on time, each with the time that `time_of` gives.
pub fn event_time<'b, T: Data, S: Timestamp>(
    parent: impl Rdd<Item = T>,
    tick: &'b Tick,
    state: (&'b mut EventClock, Late<T>),
    time_of: impl Fn(&T) -> S + Send + Sync,
) -> impl Rdd<Item = T> {
    judging(tick, state, time_of).apply(parent)
}

fn judging<'b, T: Data, S: Timestamp>(
    tick: &'b Tick,
    (clock, late): (&'b mut EventClock, Late<T>),
    time_of: impl Fn(&T) -> S + Send + Sync,
) -> impl Operator<T, Item = T> {
    let (times, watermark) = (Times::default(), Arc::new(OnceLock::new()));
    let results = (Arc::clone(&times), Arc::clone(&watermark));
    let split = move |(mut parts, origins): (Vec<Part<T>>, Origins)| {
        let (sightings, verdicts) = judge(clock, tick, &parts, origins);
        let watermark = clock.advance(tick, sightings).or_raise();
        if let Some(last) = verdicts.iter().rfind(|verdicts| verdicts.outliers > 0) {
            let outliers: u64 = verdicts.iter().map(|verdicts| verdicts.outliers).sum();
            let (name, time) = (&clock.name, last.outlier);
            tracing::warn!("`{name}`: {outliers} records are dated far ahead of the rest, such as at {time}");
            tick.outliers.add(outliers);
        }
        if verdicts.iter().any(|verdicts| !verdicts.set_aside.is_empty()) {
            let parts = parts.iter_mut().zip(verdicts).collect();
            late.fill(tasks::each(parts, |(part, verdicts)| part.take_out(&verdicts.set_aside)), &clock.name, tick);
        }

        let (records, times) = parts.into_iter().map(|part| (part.records, part.times)).unzip();
        _ = (results.0.set(times), results.1.set(watermark));
        records
    };
    computed("event_time", Read(time_of), split)
        .then(timed_by(times))
        .then(with_watermark(move |_| watermark.get().cloned()))
}

/// Goes through each source partition's records in their order, and gives the verdicts for each part.
fn judge<T>(clock: &EventClock, tick: &Tick, parts: &[Part<T>], origins: Origins) -> (Vec<Sighting>, Vec<Verdicts>) {
    let mut sources: Vec<_> = origins.sources.into_iter().map(|source| (source, Vec::new())).collect();
    for (at, part) in parts.iter().enumerate().filter(|(_, part)| !part.times.is_empty()) {
        let Some((_, own)) = origins.of_partitions.get(at).and_then(|&source| sources.get_mut(source?)) else {
            raise(Error::new("the source's `source_of` names a partition that its `source_partitions` does not have"));
        };
        own.push((at, &part.times));
    }
    let rules = clock.rules(tick);
    let mut verdicts: Vec<_> = parts.iter().map(|_| Verdicts::default()).collect();
    let sightings = sources.into_iter().map(|(source, own)| {
        let mut progress = (!own.is_empty()).then(|| clock.progress(&source));
        for (at, times) in own {
            let progress = progress.get_or_insert_default();
            if let Some(unit) = progress.mistaken_unit(times, rules) {
                raise(Error::bad_record(format_args!(
                    "the timestamps of {} look like {unit}, such as {}: `event_time` takes milliseconds",
                    source.name,
                    times[0].as_millis()
                )));
            }
            verdicts[at] = progress.judge(times, source.is_ordered, rules);
        }
        Sighting { source, progress }
    });
    (sightings.collect(), verdicts)
}

/// One partition's records, and their times.
struct Part<T> {
    records: Vec<T>,
    times: Vec<Time>,
}

impl<T> Part<T> {
    /// Removes the records at `places`, which ascend.
    fn take_out(&mut self, places: &[usize]) -> Vec<T> {
        if places.is_empty() {
            return Vec::new();
        }
        let finder = || {
            let (mut places, mut all) = (places.iter().peekable(), 0..);
            move || all.next().is_some_and(|at| places.next_if_eq(&&at).is_some())
        };
        let (mut is_time_out, mut is_record_out) = (finder(), finder());
        self.times.retain(|_| !is_time_out());
        self.records.extract_if(.., |_| is_record_out()).collect()
    }
}

struct Read<F>(F);

impl<T: Send, S: Timestamp, F: Fn(&T) -> S + Send + Sync> MapSide<T> for Read<F> {
    type Output = (Vec<Part<T>>, Origins);

    fn run(self, parent: &impl Rdd<Item = T>) -> Self::Output {
        let parts = tasks::each_partition(parent, |partition| {
            let expected = parent.size_hint(partition);
            let (mut records, mut times) = (tasks::room_for(expected), tasks::room_for(expected));
            parent.run(partition, Pass::Last, |record| {
                times.push((self.0)(&record).time());
                records.push(record);
            });
            Part { records, times }
        });
        (parts, parent.origins())
    }
}

/// Hands one batch's late records from `event_time` to `late_records`.
pub struct Late<T>(Arc<OnceLock<(Vec<Vec<T>>, Warning)>>);

impl<T> Late<T> {
    fn fill(&self, partitions: Vec<Vec<T>>, stream: &str, tick: &Tick) {
        let (records, time) = (partitions.iter().map(Vec::len).sum::<usize>(), tick.time);
        tick.late_records.add(records as u64);
        let text = format!(
            "{records} late records are left out of `{stream}` in the batch at {time}: allow more lateness, or read \
             `{stream}.late_records()`"
        );
        _ = self.0.set((partitions, Warning { text, is_needless: AtomicBool::new(tick.is_replay()) }));
    }
}

impl<T> Default for Late<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Late<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Given at the end of the batch, when it is known that nothing read the records. A replay may skip their output.
struct Warning {
    text: String,
    is_needless: AtomicBool,
}

impl Drop for Warning {
    fn drop(&mut self) {
        if !*self.is_needless.get_mut() {
            tracing::warn!("{}", self.text);
        }
    }
}

/// The records that the `event_time` step behind `on_time` set aside.
pub fn late_records<T: Data>(on_time: impl Rdd, late: Late<T>) -> impl Rdd<Item = T> {
    reading(late).apply(on_time)
}

fn reading<P, T: Data>(late: Late<T>) -> impl Operator<P, Item = T> {
    computed("late_records", Prepare, move |partitions| {
        let Some((records, warning)) = late.0.get() else { return vec![Vec::new(); partitions] };
        warning.is_needless.store(true, Ordering::Relaxed);
        records.clone()
    })
}

struct Prepare;

impl<T> MapSide<T> for Prepare {
    type Output = usize;

    fn run(self, parent: &impl Rdd<Item = T>) -> usize {
        parent.prepare()
    }
}
