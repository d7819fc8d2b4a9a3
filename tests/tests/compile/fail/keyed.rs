use streaming_core::prelude::*;

#[derive(Clone, Debug)]
struct Opaque;

stream! {
    #[batch(1s)]
    fn without_event_time(shown: DStream<(u64, u64)>, clicks: DStream<(u64, u64)>) {
        let timed: DStream<(u64, u64)> = shown.event_time(|&(_, time)| time, 1s);
        let pairs: DStream<(u64, (u64, u64))> = timed.join_within(clicks, 10min);
        let calls: DStream<u64> = timed.reduce_by_key(u64::max).process_with_timers::<u64, u64, ()>(|_, _, _| ());
        pairs.print();
        calls.print();
    }

    #[batch(1s)]
    fn timers(events: DStream<(u64, &str)>) {
        let few: DStream<u64> = events.process_with_timers::<u64, u64>(|_, _, _| ());
        let borrowed: DStream<u64> = events.process_with_timers::<u64, &str, &str>(|_, _, _| ());
        few.union(borrowed).print();
        events.deduplicate(1min).print();
    }

    #[batch(1s)]
    fn tables(changes: DStream<(u64, Option<u64>)>) {
        let rows: Table<u64, u64> = changes.to_table();
        let unread: Table<u64, u64> = changes.to_table();
        let stream: DStream<(u64, u64)> = changes.to_table();
        let no_table: Table<u64, u64> = changes.cache();
        rows.print();
        changes.lookup(changes).lookup(no_table).print();
    }

    #[batch(1s)]
    fn routes(numbers: DStream<u64>) {
        let (odd, even) = numbers.route(|n| if n % 2 == 1 { odd(n) } else { even(n) });
        let (a, b): (DStream<u64>, DStream<u64>) = numbers.cache();
        numbers.route(|n| n).print();
        odd.union(even).union(a).union(b).print();
    }

    #[batch(1s)]
    fn wrong_way(numbers: DStream<u64>) {
        let (small, large): (DStream<u64>, DStream<String>) = numbers.route(|n| if n < 9 { small(n) } else { large(n) });
        small.print();
        large.print();
    }

    #[batch(1s)]
    fn wrong_key(changes: DStream<(u64, Option<u64>)>, orders: DStream<(&str, u64)>) {
        let rows: Table<u64, u64> = changes.to_table();
        orders.lookup(rows).print();
    }

    #[batch(1s)]
    fn unstorable(pairs: DStream<(u64, u64)>) {
        let firsts: DStream<(u64, Opaque)> = pairs.map_values(|_| Opaque).deduplicate(1min);
        firsts.values().foreach_partition(|_| ());
    }
}

fn main() {}
