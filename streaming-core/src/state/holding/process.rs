//! `process_with_timers`: each key's records and timers go through the user's function in the order of event time.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::sort::by_key_and_time;
use super::timeline::Timeline;
use super::{
    Entry, Group, Held, Holding, Shelf, TimedRows, TimedShare, TimedState, earlier, persistent, timed, to_their_groups,
};
use crate::rdd::failure::OrRaise;
use crate::rdd::narrow::reshape;
use crate::rdd::stage::stage;
use crate::rdd::timing::{Watermarked, unstamped};
use crate::rdd::{Data, Key, Operator, Pair};
use crate::state::{Persistent, Schema, StateValue};
use crate::stored::{self, Reader};
use crate::{Result, Saved, Storable, Tick, Time};

/// The state of a step with timers, which keeps an `S` for each key.
pub struct ProcessState<S: StateValue> {
    holding: Holding<Agenda<S>>,
    /// The time of this run's latest record, in milliseconds.
    latest: AtomicU64,
    /// Whether the function ignores a key's records for as long as the key has a timer, so that they need not wait.
    pub(super) is_shut_until_timer: bool,
}

impl<S: StateValue> ProcessState<S> {
    /// For keys `K` and values `V`. A key's state goes when it has had no record for over `time_to_live`.
    pub fn new<K: Storable<'static>, V: Storable<'static>>(time_to_live: Option<Duration>) -> Self {
        let schema = Schema::new("step with timers", None).with::<K>("key").with::<V>("value").with::<S>("state");
        Self::of(schema, time_to_live)
    }

    pub(super) fn of(schema: Schema, time_to_live: Option<Duration>) -> Self {
        Self { holding: Holding::new(schema, time_to_live), latest: AtomicU64::new(0), is_shut_until_timer: false }
    }
}

persistent!(holding, impl<S: StateValue> Persistent for ProcessState<S>);

/// One key's state, and what it has yet to see.
struct Agenda<S> {
    state: Option<S>,
    /// The time of the last record that it saw.
    seen: Time,
    records: Timeline<Held>,
    timers: Timeline<()>,
}

impl<S> Default for Agenda<S> {
    fn default() -> Self {
        Self { state: None, seen: Time::default(), records: Timeline::Empty, timers: Timeline::Empty }
    }
}

impl<S> Agenda<S> {
    /// The last time at which the key still has its state.
    #[inline]
    fn expiry(&self, time_to_live: Option<Duration>) -> Option<Time> {
        time_to_live.filter(|_| self.state.is_some()).map(|time_to_live| self.seen + time_to_live)
    }

    #[inline]
    fn age(&mut self, now: Time, time_to_live: Option<Duration>) {
        if self.expiry(time_to_live).is_some_and(|expiry| expiry < now) {
            self.state = None;
        }
    }
}

/// It is stored as an `Option<S>`, a pair of when it was seen and its timers, and its records.
impl<S: StateValue> Entry for Agenda<S> {
    type Settings = Option<Duration>;

    #[inline]
    fn is_empty(&self) -> bool {
        self.state.is_none() && self.records.is_empty() && self.timers.is_empty()
    }

    #[inline]
    fn due(&self, time_to_live: Option<Duration>) -> Option<Time> {
        earlier(earlier(self.records.first_time(), self.timers.first_time()), self.expiry(time_to_live))
    }

    fn for_each_held(&mut self, visit: impl FnMut(&mut Held)) {
        self.records.for_each(visit);
    }

    fn write(&self, shelf: &Shelf, out: &mut Vec<u8>) -> Result<()> {
        stored::write(&self.state, out)?;
        stored::write(&(self.seen, Times(&self.timers)), out)?;
        shelf.write(&self.records, out);
        Ok(())
    }

    fn read(shelf: &mut Shelf, reader: &mut Reader<'_>) -> Result<Self> {
        let (state, (seen, times)): (_, (_, Vec<Time>)) = (reader.read()?, reader.read()?);
        let mut timers = Timeline::Empty;
        times.into_iter().for_each(|time| timers.push(time, ()));
        Ok(Self { state, seen, records: shelf.read(reader)?, timers })
    }

    fn shown(&self, _: &Shelf) -> Result<Option<Saved>> {
        self.state.as_ref().map(Saved::new).transpose()
    }
}

struct Times<'a>(&'a Timeline<()>);

impl serde::Serialize for Times<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|(time, ())| time))
    }
}

/// Which time a step goes by.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum GoesBy {
    EventTime,
    /// Each record has its batch's time, and so none waits.
    BatchTime,
}

/// What `process` emits, each record with the time of the call.
pub(crate) fn process_with_timers<'b, K: Key + Storable<'b>, V: Send + Storable<'b>, S: StateValue, U: Data>(
    tick: &'b Tick,
    state: &'b mut ProcessState<S>,
    process: impl Fn(K, Option<V>, &mut TimedState<'_, S, U>) + Send + Sync,
) -> impl Operator<(K, V), Item = U> {
    processing("process_with_timers", GoesBy::EventTime, tick, state, process)
}

pub(super) fn processing<'b, T, K, V, S: StateValue, U: Data>(
    name: &'static str,
    goes_by: GoesBy,
    tick: &'b Tick,
    state: &'b mut ProcessState<S>,
    process: impl Fn(K, Option<V>, &mut TimedState<'_, S, U>) + Send + Sync,
) -> impl Operator<T, Item = U>
where
    T: Pair<Key = K, Value = V>,
    K: Key + Storable<'b>,
    V: Send + Storable<'b>,
{
    let (now, is_shut_until_timer) = (tick.time, state.is_shut_until_timer);
    let clocked =
        reshape(move |(key, (time, value))| (key, (if goes_by == GoesBy::EventTime { time } else { now }, value)));
    let ProcessState { holding, latest, .. } = state;
    let latest = &*latest;
    let split = move |(rows, watermark): (Vec<TimedRows<K, V>>, Time)| {
        let holding = holding;
        let watermark = if goes_by == GoesBy::EventTime { watermark } else { now + Duration::from_millis(1) };
        let horizon = match watermark {
            Time::MAX => tick.peers().all(note_latest(latest, &rows)).or_raise().into_iter().max().unwrap_or_default(),
            _ => Time::MAX,
        };
        holding.shares(rows).into_iter().map(|share| (share, Until { watermark, horizon })).collect()
    };
    let work = move |(share, until): (TimedShare<'b, Agenda<S>, K, V>, Until)| {
        note_latest(latest, &share.rows);
        let mut out = Vec::new();
        for (group, rows) in share.groups.iter_mut().zip(share.rows) {
            group.process(rows, until, is_shut_until_timer, &process, &mut out);
        }
        out
    };
    timed().then(clocked).then(stage(name, Watermarked(to_their_groups(tick)), split, work)).then(unstamped())
}

/// Takes the rows' times into `latest`, and gives that.
fn note_latest<K, V>(latest: &AtomicU64, rows: &[TimedRows<K, V>]) -> Time {
    let own = rows.iter().flatten().flatten().map(|row| row.value.0.as_millis()).max().unwrap_or(0);
    Time::from_millis(latest.fetch_max(own, Ordering::Relaxed).max(own))
}

/// How far a batch takes the step.
#[derive(Clone, Copy)]
struct Until {
    watermark: Time,
    /// No timer sets another for later than this. It keeps a repeating timer from running for ever once the input ends.
    horizon: Time,
}

impl<S: StateValue> Group<Agenda<S>> {
    /// Takes in the rows, and calls `process` with every record and timer that the watermark has passed.
    fn process<'b, K: Key + Storable<'b>, V: Storable<'b>, U>(
        &'b mut self,
        rows: TimedRows<K, V>,
        Until { watermark, horizon }: Until,
        is_shut_until_timer: bool,
        process: &impl Fn(K, Option<V>, &mut TimedState<'_, S, U>),
        out: &mut Vec<(Time, U)>,
    ) {
        self.tidy();
        let Self { keys, shelf } = self;
        // Rows that need not wait are never stored.
        let mut ready = keys.place_if(rows, |agenda, &(time, _)| {
            !is_shut_until_timer || agenda.is_none_or(|agenda| agenda.timers.first_time() < Some(time))
        });
        ready.retain(|&(at, _, (time, ref value))| {
            if time >= watermark {
                keys.change(at, |agenda| agenda.records.push(time, shelf.put(value)));
            }
            time < watermark
        });
        let ready = by_key_and_time(ready, |&(at, _, (time, _))| (at, time.as_millis()));
        // The table goes on changing, so these keys are lent from copies.
        let copy = |at| (at, shelf.put_stored(keys.table.stored_key(at)));
        let due: Vec<_> = keys.queue.take_due(watermark).into_iter().map(copy).collect();

        let mut shelf = shelf.lend();
        let (mut ready, mut due) = (ready.into_iter().peekable(), due.into_iter().peekable());
        let time_to_live = keys.settings;
        while let Some(at) = earlier(ready.peek().map(|row| row.0), due.peek().map(|key| key.0)) {
            let copied = due.next_if(|key| key.0 == at).map(|(_, key)| shelf.take::<K>(key));
            let Some(key) = copied.or_else(|| ready.peek().map(|row| row.1.clone())) else { break };
            keys.change(at, |agenda| {
                loop {
                    let new = ready.peek().filter(|row| row.0 == at).map(|row| row.2.0);
                    let next = earlier(earlier(agenda.records.first_time(), new), agenda.timers.first_time());
                    let Some(time) = next.filter(|&time| time < watermark) else { break };
                    // Of one time, records come in the order they arrived, and then the timer.
                    let value = match agenda.records.pop_if(|first| first == time) {
                        Some((_, held)) => Some(shelf.take(held)),
                        None => ready.next_if(|_| new == Some(time)).map(|row| row.2.1),
                    };
                    agenda.age(time, time_to_live);
                    match value {
                        Some(_) => agenda.seen = time,
                        None => drop(agenda.timers.pop_if(|_| true)),
                    }
                    let (Agenda { state, timers, .. }, horizon) = (&mut *agenda, value.is_none().then_some(horizon));
                    process(key.clone(), value, &mut TimedState { value: state, timers, out, time, horizon });
                }
                agenda.age(watermark, time_to_live);
            });
        }
    }
}
