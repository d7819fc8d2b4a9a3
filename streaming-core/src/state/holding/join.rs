//! `join_within`: each record waits for partners from the other side until the watermark has passed its reach.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::shelf::Lent;
use super::timeline::Timeline;
use super::{Entry, Group, Held, Holding, Keys, Shelf, TimedShare, earlier, persistent, timed, to_their_groups};
use crate::rdd::keyed_steps::{Side, Sided};
use crate::rdd::narrow::per_record;
use crate::rdd::stage::{sized_stage, unknown_size};
use crate::rdd::timing::{Watermarked, held_back, unstamped};
use crate::rdd::work::Work;
use crate::rdd::{Data, Key, Operator, shuffle};
use crate::state::{Frame, Persistent, Rows, Schema};
use crate::stored::Reader;
use crate::{Result, Storable, Tick, Time};

/// The state of a join across batches.
pub struct JoinState {
    holding: Holding<Sides>,
    bounds: Bounds,
}

impl JoinState {
    /// For keys `K`, and records `L` and `R`. A right record may be up to `before` earlier than its left partner, and
    /// up to `after` later.
    pub fn new<K: Storable<'static>, L: Storable<'static>, R: Storable<'static>>(
        before: Duration,
        after: Duration,
    ) -> Self {
        Self::of::<K, L, R>(Schema::new("join", None), Bounds { before, after })
    }

    /// One whose partners have the same time.
    pub(crate) fn of_equal_times<K: Storable<'static>, L: Storable<'static>, R: Storable<'static>>(
        kind: &'static str,
        frame: Option<Frame>,
    ) -> Self {
        Self::of::<K, L, R>(Schema::new(kind, frame), Bounds { before: Duration::ZERO, after: Duration::ZERO })
    }

    fn of<K: Storable<'static>, L: Storable<'static>, R: Storable<'static>>(schema: Schema, bounds: Bounds) -> Self {
        let schema = schema.with::<K>("key").with::<L>("left record").with::<R>("right record");
        Self { holding: Holding::new(schema, bounds), bounds }
    }
}

persistent!(holding, impl Persistent for JoinState);

#[derive(Clone, Copy)]
struct Bounds {
    before: Duration,
    after: Duration,
}

impl Bounds {
    fn of_left(self, time: Time) -> RangeInclusive<Time> {
        time - self.before..=time + self.after
    }

    fn of_right(self, time: Time) -> RangeInclusive<Time> {
        time - self.after..=time + self.before
    }
}

#[derive(Default)]
struct Sides {
    left: Timeline<Held>,
    right: Timeline<Held>,
}

impl Entry for Sides {
    type Settings = Bounds;

    #[inline]
    fn is_empty(&self) -> bool {
        self.left.is_empty() && self.right.is_empty()
    }

    #[inline]
    fn due(&self, bounds: Bounds) -> Option<Time> {
        let left = self.left.first_time().map(|time| time + bounds.after);
        earlier(left, self.right.first_time().map(|time| time + bounds.before)).filter(|&time| time < Time::MAX)
    }

    fn for_each_held(&mut self, mut visit: impl FnMut(&mut Held)) {
        self.left.for_each(&mut visit);
        self.right.for_each(visit);
    }

    fn write(&self, shelf: &Shelf, out: &mut Vec<u8>) -> Result<()> {
        shelf.write(&self.left, out);
        shelf.write(&self.right, out);
        Ok(())
    }

    fn read(shelf: &mut Shelf, reader: &mut Reader<'_>) -> Result<Self> {
        Ok(Self { left: shelf.read(reader)?, right: shelf.read(reader)? })
    }
}

/// Each pair of records within reach of each other.
pub(crate) fn join_within<'b, K: Key + Storable<'b>, L: Data + Storable<'b>, R: Data + Storable<'b>>(
    tick: &'b Tick,
    state: &'b mut JoinState,
) -> impl Operator<Sided<K, L, R>, Item = (K, (L, R))> {
    inner("join_within", tick, state)
}

pub(super) fn inner<'b, K: Key + Storable<'b>, L: Data + Storable<'b>, R: Data + Storable<'b>>(
    name: &'static str,
    tick: &'b Tick,
    state: &'b mut JoinState,
) -> impl Operator<Sided<K, L, R>, Item = (K, (L, R))> {
    let matched = per_record("", |(key, (left, right)): (K, (L, Option<R>))| Some((key, (left, right?))));
    joining(name, false, tick, state).then(matched)
}

/// Each pair, and each left record that the watermark has passed without a partner.
pub(crate) fn left_outer_join_within<'b, K: Key + Storable<'b>, L: Data + Storable<'b>, R: Data + Storable<'b>>(
    tick: &'b Tick,
    state: &'b mut JoinState,
) -> impl Operator<Sided<K, L, R>, Item = (K, (L, Option<R>))> {
    joining("left_outer_join_within", true, tick, state)
}

fn joining<'b, K: Key + Storable<'b>, L: Data + Storable<'b>, R: Data + Storable<'b>>(
    name: &'static str,
    is_outer: bool,
    tick: &'b Tick,
    state: &'b mut JoinState,
) -> impl Operator<Sided<K, L, R>, Item = (K, (L, Option<R>))> {
    let after = state.bounds.after;
    let split = move |(rows, watermark)| {
        let state = state;
        state.holding.shares(rows).into_iter().map(|share| (share, watermark)).collect()
    };
    let joined = sized_stage(name, Watermarked(to_their_groups(tick)), split, unknown_size, Joining { is_outer });
    timed().then(joined).then(unstamped()).then(held_back(move |watermark| watermark - after))
}

struct Joining {
    is_outer: bool,
}

/// A result, after its left record's time.
type Joined<K, L, R> = (Time, (K, (L, Option<R>)));

/// A task's groups and rows, and the watermark.
type Input<'b, K, L, R> = (TimedShare<'b, Sides, K, Side<L, R>>, Time);

impl<'b, K: Key + Storable<'b>, L: Data + Storable<'b>, R: Data + Storable<'b>> Work<Input<'b, K, L, R>> for Joining {
    type Item = Joined<K, L, R>;

    fn push(&self, (share, watermark): Input<'b, K, L, R>, mut emit: impl FnMut(Self::Item)) {
        for (group, rows) in share.groups.iter_mut().zip(share.rows) {
            group.tidy();
            let Group { keys, shelf } = group;
            // With the batch's left records all in, a right one that no later batch can reach need not be held.
            let before = keys.settings.before;
            let is_held = |time| time + before >= watermark;
            let mut new = Vec::with_capacity(shuffle::count(&rows));
            for row in rows.iter().flatten() {
                match &row.value {
                    (_, Side::Left(left)) => new.push(shelf.put(left)),
                    (time, Side::Right(right)) => new.extend(is_held(*time).then(|| shelf.put(right))),
                }
            }
            let mut shelf = shelf.lend();
            keys.pair(rows, &shelf, new, is_held, &mut emit);
            let alone = keys.expire(&mut shelf, watermark, self.is_outer);
            // Only now can keys be lent for the rest of the batch.
            let table = &keys.table;
            for (at, time, left) in alone {
                emit((time, (table.key(at), (shelf.get(left), None))));
            }
        }
    }
}

impl Keys<Sides> {
    /// Gives each row with its partners so far, and holds it in the next of the `new` places. Left rows come first.
    #[inline(always)]
    fn pair<'b, K: Key + Storable<'b>, L: Data + Storable<'b>, R: Data + Storable<'b>>(
        &mut self,
        rows: Rows<K, (Time, Side<L, R>)>,
        shelf: &Lent<'b>,
        new: Vec<Held>,
        is_held: impl Fn(Time) -> bool,
        emit: &mut impl FnMut(Joined<K, L, R>),
    ) {
        let (bounds, mut new) = (self.settings, new.into_iter());
        let mut place = || new.next().expect("each row that is held has been put on the shelf");
        let fetch =
            |sides: &Sides| [&sides.left, &sides.right].iter().for_each(|it| it.prefetch(|&held| shelf.prefetch(held)));
        self.change_each(rows, fetch, |sides, key, (time, side)| match side {
            Side::Left(left) => {
                let mut held = place();
                sides.right.for_each_in(bounds.of_left(time), |_, right| {
                    held.is_matched = true;
                    emit((time, (key.clone(), (left.clone(), Some(shelf.get(*right))))));
                });
                sides.left.push(time, held);
            }
            Side::Right(right) => {
                sides.left.for_each_in(bounds.of_right(time), |time, left| {
                    left.is_matched = true;
                    emit((time, (key.clone(), (shelf.get(*left), Some(right.clone())))));
                });
                if is_held(time) {
                    sides.right.push(time, place());
                }
            }
        });
    }

    /// Lets go of what the watermark has passed. If `is_outer`, gives the left records among it that had no partner,
    /// each after its key's position and its time.
    fn expire(&mut self, shelf: &mut Lent<'_>, watermark: Time, is_outer: bool) -> Vec<(usize, Time, Held)> {
        let (Bounds { before, after }, due) = (self.settings, self.queue.take_due(watermark));
        let mut alone = Vec::with_capacity(if is_outer { due.len() } else { 0 });
        due.iter().for_each(|&at| self.table.prefetch(at));
        for at in due {
            self.change(at, |sides| {
                sides.left.drain_while(
                    |time| time + after < watermark,
                    |time, left| {
                        shelf.release(left);
                        if is_outer && !left.is_matched {
                            shelf.prefetch(left);
                            alone.push((at, time, left));
                        }
                    },
                );
                sides.right.drain_while(|time| time + before < watermark, |_, right| shelf.release(right));
            });
        }
        alone
    }
}
