//! A join across batches and a lookup, each through `stream!` and as a plain loop on one thread.

use std::collections::VecDeque;
use std::time::Instant;

use hashbrown::HashMap;
use streaming_core::Result;
use streaming_core::prelude::*;

use crate::in_memory::{add, sum};
use crate::{Pass, time};

const PER_BATCH: usize = 100_000;
/// So many impressions are held at a time, at one in each millisecond.
const REACH: u64 = 600_000;

/// A key and a time, or a key and a value.
type Pair = (u64, u64);

stream!(
    #[batch(1s)]
    fn attribute(impressions: DStream<Pair>, clicks: DStream<Pair>, checksum: &mut [u64; 2]) {
        let shown: DStream<Pair> = impressions.event_time(|&(_, time)| time, 1ms);
        let clicked: DStream<Pair> = clicks.event_time(|&(_, time)| time, 1ms);
        let outcomes: DStream<(u64, (u64, Option<u64>))> = shown.left_outer_join_within(clicked, 0s, 10min);
        outcomes.foreach_rdd(|rdd| {
            *checksum = add(*checksum, sum(rdd, |(id, (shown, clicked))| (id, terms(shown, clicked))))
        });
    }

    #[batch(1s)]
    fn enrich(rows: DStream<Pair>, orders: DStream<Pair>, checksum: &mut [u64; 2]) {
        let table: Table<u64, u64> = rows.map_values(Some).to_table();
        orders
            .lookup(table)
            .foreach_rdd(|rdd| *checksum = add(*checksum, sum(rdd, |(key, (value, row))| (key, terms(value, row)))));
    }
);

fn terms(own: u64, found: Option<u64>) -> [u64; 2] {
    [own, found.unwrap_or(0)]
}

fn scrambled(number: u64) -> u64 {
    number.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29)
}

/// Impressions, and a click in every tenth millisecond on one that is up to 12 minutes old.
pub fn ads(impressions: u64) -> [Vec<Pair>; 2] {
    let click = |time: u64| (scrambled(time.saturating_sub(scrambled(time) % 720_000)), time);
    [(0..impressions).map(|time| (scrambled(time), time)).collect(), (0..impressions).step_by(10).map(click).collect()]
}

/// A table's rows, and ten million orders of which a tenth find none.
pub fn orders(rows: u64) -> [Vec<Pair>; 2] {
    let order = |number| (scrambled(scrambled(number) % (rows + rows / 9)), number);
    [(0..rows).map(|number| (scrambled(number), number)).collect(), (0..10_000_000).map(order).collect()]
}

pub fn join([impressions, clicks]: &[Vec<Pair>; 2]) -> Result<Pass> {
    let (shown, clicked) =
        (memory::source(impressions.chunks(PER_BATCH)), memory::source(clicks.chunks(PER_BATCH / 10)));
    let mut checksum = [0; 2];
    let time = time(attribute(shown.cloned(), clicked.cloned(), &mut checksum))?;
    Ok(Pass { records: impressions.len() + clicks.len(), time, checksum: checksum.into() })
}

/// It knows that the input is in order, and that no key has two impressions.
pub fn plain_join([impressions, clicks]: &[Vec<Pair>; 2]) -> Result<Pass> {
    let (start, mut checksum) = (Instant::now(), [0; 2]);
    let (mut held, mut oldest_first, mut to_come) = (HashMap::new(), VecDeque::<Pair>::new(), clicks.iter().peekable());
    for &(id, now) in impressions {
        while let Some((id, shown)) = oldest_first.pop_front_if(|(_, shown)| *shown + REACH < now) {
            if let Some((_, false)) = held.remove(&id) {
                checksum = add(checksum, terms(shown, None));
            }
        }
        held.insert(id, (now, false));
        oldest_first.push_back((id, now));
        if let Some((shown, is_clicked)) =
            to_come.next_if(|click| click.1 == now).and_then(|click| held.get_mut(&click.0))
        {
            (checksum, *is_clicked) = (add(checksum, terms(*shown, Some(now))), true);
        }
    }
    let unclicked = held.into_values().filter(|(_, is_clicked)| !is_clicked);
    let checksum = unclicked.map(|(shown, _)| terms(shown, None)).fold(checksum, add);
    Ok(Pass { records: impressions.len() + clicks.len(), time: start.elapsed(), checksum: checksum.into() })
}

pub fn lookup([rows, orders]: &[Vec<Pair>; 2]) -> Result<Pass> {
    let [changes, batches] = [rows, orders].map(|pairs| memory::source(pairs.chunks(PER_BATCH)).cloned());
    let mut checksum = [0; 2];
    let time = time(enrich(changes, batches, &mut checksum))?;
    Ok(Pass { records: rows.len() + orders.len(), time, checksum: checksum.into() })
}

pub fn plain_lookup([rows, orders]: &[Vec<Pair>; 2]) -> Result<Pass> {
    let (start, mut table) = (Instant::now(), HashMap::new());
    rows.iter().for_each(|&(key, row)| _ = table.insert(key, row));
    let checksum = orders.iter().map(|(key, value)| terms(*value, table.get(key).copied())).fold([0; 2], add);
    Ok(Pass { records: rows.len() + orders.len(), time: start.elapsed(), checksum: checksum.into() })
}
