//! `route`: one pass puts each record on the list of its way, and each way's stream then takes its list.

use std::convert::{Infallible, identity};
use std::mem;
use std::sync::{Arc, Mutex};

use crate::rdd::map_side::{Fold, Partitions};
use crate::rdd::stage::{computed, stage};
use crate::rdd::timing::{current, unstamped};
use crate::rdd::{Data, Operator, Rdd};
use crate::sync::lock;
use crate::{Tick, Time};

/// A record for this way, or for one of the others. The last has [`Infallible`] for those.
pub enum Way<T, Others> {
    This(T),
    Other(Others),
}

/// All the ways of one `route`.
pub trait Ways {
    type Lists: Data + Default;

    fn push_to(self, lists: &mut Self::Lists);
}

impl<T: Data, Others: Ways> Ways for Way<T, Others> {
    type Lists = (Vec<(Time, T)>, Others::Lists);

    #[inline(always)]
    fn push_to(self, lists: &mut Self::Lists) {
        match self {
            Self::This(record) => lists.0.push((current(), record)),
            Self::Other(other) => other.push_to(&mut lists.1),
        }
    }
}

/// `None` drops the record.
impl<W: Ways> Ways for Option<W> {
    type Lists = W::Lists;

    #[inline(always)]
    fn push_to(self, lists: &mut Self::Lists) {
        if let Some(way) = self {
            way.push_to(lists);
        }
    }
}

impl Ways for Infallible {
    type Lists = ();

    fn push_to(self, (): &mut ()) {}
}

/// One partition's lists.
pub struct Routed<W: Ways>(Arc<Mutex<W::Lists>>);

impl<W: Ways> Clone for Routed<W> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

pub fn route<T, W: Ways>(
    parent: impl Rdd<Item = T>,
    _: &Tick,
    choose: impl Fn(T) -> W + Send + Sync,
) -> impl Rdd<Item = Routed<W>> {
    routing(choose).apply(parent)
}

fn routing<T, W: Ways>(choose: impl Fn(T) -> W + Send + Sync) -> impl Operator<T, Item = Routed<W>> {
    let sort =
        Fold { start: |_| W::Lists::default(), add: move |lists: &mut W::Lists, record| choose(record).push_to(lists) };
    stage("route", sort, identity, |lists| [Routed(Arc::new(Mutex::new(lists)))])
}

/// The records of the way whose list `select` gives.
pub fn routed<W: Ways, T: Data>(
    sorted: impl Rdd<Item = Routed<W>>,
    _: &Tick,
    select: impl Fn(&mut W::Lists) -> &mut Vec<(Time, T)> + Send,
) -> impl Rdd<Item = T> {
    taking(select).apply(sorted)
}

fn taking<W: Ways, T: Data>(
    select: impl Fn(&mut W::Lists) -> &mut Vec<(Time, T)> + Send,
) -> impl Operator<Routed<W>, Item = T> {
    let split = move |partitions: Vec<Vec<Routed<W>>>| {
        let take = |Routed(lists)| mem::take(select(&mut lock(&lists)));
        partitions.into_iter().flatten().map(take).collect()
    };
    computed("routed", Partitions, split).then(unstamped())
}
