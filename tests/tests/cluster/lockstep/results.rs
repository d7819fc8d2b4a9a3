//! Any number of processes give what one does.

use std::fmt::Debug;

use streaming_core::prelude::*;

use super::{batches, chained, on};

type Seen = Vec<(&'static str, Time, Vec<String>)>;

fn in_order(seen: &mut Seen, name: &'static str, time: Time, rdd: impl Rdd<Item: Debug>) {
    seen.push((name, time, rdd.map(|record| format!("{record:?}")).collect()));
}

fn sorted(seen: &mut Seen, name: &'static str, time: Time, rdd: impl Rdd<Item: Debug>) {
    in_order(seen, name, time, rdd);
    seen.last_mut().unwrap().2.sort();
}

stream!(
    #[batch(1s)]
    fn everything(left: DStream<(String, u32)>, right: DStream<(String, u32)>, seen: &mut Seen) {
        let both: DStream<(String, u32)> = left.union(right.filter(|(_, value)| value % 3 == 0));
        both.foreach_rdd(|rdd, time| in_order(seen, "union", time, rdd));
        both.repartition(5).glom().foreach_rdd(|rdd, time| in_order(seen, "repartition", time, rdd));
        both.map(|(_, value)| 1.0 / f64::from(value + 1))
            .reduce(|a, b| a + b)
            .foreach_rdd(|rdd, time| in_order(seen, "reduce", time, rdd));
        both.group_by_key().foreach_rdd(|rdd, time| sorted(seen, "group", time, rdd));
        left.reduce_by_key(u32::max).full_outer_join(right).foreach_rdd(|rdd, time| sorted(seen, "join", time, rdd));

        let totals: DStream<(String, u32)> = both
            .map_with_state::<String, u32>(|key, value, state| {
                let sum = state.or_default();
                *sum = chained(*sum, value.unwrap_or(0));
                (key, *sum)
            })
            .initial_state((0..20).map(|key| (format!("key {key}"), 7)));
        totals.state_snapshots().foreach_rdd(|rdd, time| sorted(seen, "state", time, rdd));
        let recent: DStream<(String, Vec<u32>)> = both.group_by_key_and_window(3s, 2s);
        recent.foreach_rdd(|rdd, time| sorted(seen, "window", time, rdd));
        let counted: DStream<u64> = both.count_by_window(2s);
        counted.foreach_rdd(|rdd, time| in_order(seen, "count", time, rdd));
    }
);

#[test]
fn a_cluster_gives_the_results_of_one_process_and_only_process_0_sees_them() {
    let run = |count| {
        on(count, |_, context| {
            let (source, mut seen) = (|seed| memory::source(batches(seed)).partitions(4).cloned(), Seen::new());
            context.run_until_caught_up(everything(source(1), source(2), &mut seen)).unwrap();
            seen
        })
    };
    let alone = run(1).remove(0);
    assert_eq!(alone.len(), 6 * 7 + 3);
    for count in [2, 3, 7] {
        let mut seen = run(count);
        seen.remove(0).iter().zip(&alone).for_each(|(ours, alone)| {
            assert!(ours == alone, "{} at {} differs on {count} processes", alone.0, alone.1);
        });
        assert!(seen.iter().all(Vec::is_empty));
    }
}
