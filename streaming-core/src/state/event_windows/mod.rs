//! Windows in event time: a value for each key and stretch of time, kept until the watermark has passed it.

mod open;
mod operators;
mod step;

use self::open::{Open, Span};
pub use self::operators::*;
use super::table::{KeyTable, owned_bytes};
use super::timer_queue::TimerQueue;
use super::{Frame, Persistent, Piece, PieceId, Schema, StateValue, group_of_saved, load_groups, save_groups};
use crate::event_time::Windows;
use crate::rdd::shuffle::GROUPS;
use crate::{Error, Result, Saved, Storable, stored};

/// The state of a step that keeps a `V` for each key and open window.
pub struct EventWindows<V> {
    groups: Vec<Group<V>>,
    windows: Windows,
    gives_early_results: bool,
    schema: Schema,
}

/// For keys of type `K`.
pub fn event_windows<K: Storable<'static>, V: StateValue>(
    windows: Windows,
    gives_early_results: bool,
) -> EventWindows<V> {
    let (kind, frame) = match windows {
        Windows::Tumbling(length) => ("window of event time", Some(Frame { length, slide: length })),
        Windows::Sliding(frame) => ("window of event time", Some(frame)),
        Windows::Sessions(_) => ("session window", None),
    };
    let schema = Schema::new(kind, frame).with::<K>("key").with::<V>("value");
    EventWindows { groups: (0..GROUPS).map(|_| Group::new()).collect(), windows, gives_early_results, schema }
}

struct Group<V> {
    table: KeyTable<Open<V>>,
    /// When each key is due, so that a batch looks at no others.
    queue: TimerQueue,
    /// How many spans all keys have.
    spans: usize,
}

impl<V> Group<V> {
    fn new() -> Self {
        Self { table: KeyTable::default(), queue: TimerQueue::default(), spans: 0 }
    }

    /// Lets go of keys without windows. It comes before a batch, since results of the last one may have borrowed them.
    fn tidy(&mut self) {
        if self.table.tidy().is_some() || self.queue.is_cluttered() {
            self.recount();
        }
    }

    fn recount(&mut self) {
        let keys = || (0..self.table.len()).filter_map(|at| Some((at, self.table.get(at)?)));
        self.spans = keys().map(|(_, open)| open.spans.len()).sum();
        self.queue = keys().map(|(at, open)| (at, open.due)).collect();
    }
}

/// A key's value is stored as its number of spans, a `u32`. If there are any, when it is due and how many are folded
/// follow as a pair, and then each span's start and end as a pair, and its value.
impl<V: StateValue> Persistent for EventWindows<V> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn entries(&self) -> usize {
        self.groups.iter().map(|group| group.table.live()).sum()
    }

    fn bytes(&self) -> usize {
        let spans: usize = self.groups.iter().map(|group| group.spans).sum();
        let held: usize = self.groups.iter().map(|it| it.table.footprint() + it.queue.bytes()).sum();
        let samples = self.groups.iter().filter_map(|group| Some(&group.table.sample()?.spans.first()?.value));
        held + (spans - self.entries()) * size_of::<Span<V>>() + owned_bytes(spans, samples)
    }

    /// The key's open windows, as a list of `(Window, V)`.
    fn read(&self, key: &Saved) -> Result<Option<Saved>> {
        if let Windows::Sliding(_) = self.windows {
            return Err(Error::new("sliding windows cannot be read by key: use `early_results`"));
        }
        let open = self.groups[group_of_saved(key)].table.get_saved(key);
        open.map(|open| Saved::new(&Vec::from_iter(open.spans.iter().map(|it| (it.window(false), &it.value)))))
            .transpose()
    }

    fn clear(&mut self) {
        self.groups.fill_with(Group::new);
    }

    fn save(&mut self) -> Result<Vec<Piece>> {
        save_groups(&mut self.groups, |group, number| {
            group.tidy();
            group.table.save(number, |_, open, out| {
                out.extend((open.map_or(0, |open| open.spans.len()) as u32).to_le_bytes());
                let Some(open) = open else { return Ok(()) };
                stored::write(&(open.due, open.folded), out)?;
                open.spans.iter().try_for_each(|span| {
                    stored::write(&(span.start, span.end), out)?;
                    Ok(stored::write(&span.value, out)?)
                })
            })
        })
    }

    fn load(&mut self, pieces: &[(PieceId, &[u8])]) -> Result<()> {
        load_groups(&mut self.groups, pieces, |group, pieces| {
            group.table.load(pieces, |_, reader| {
                let spans @ 1.. = u32::from_le_bytes(reader.array()?) else { return Ok(None) };
                let (due, folded) = reader.read()?;
                let mut open = Open::new(due, folded);
                for _ in 0..spans {
                    let (start, end) = reader.read()?;
                    open.spans.push(Span { start, end, value: reader.read()? });
                }
                Ok(Some(open))
            })?;
            group.recount();
            Ok(())
        })
    }
}
