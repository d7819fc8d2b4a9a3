use std::collections::HashMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use streaming_core::prelude::*;

use crate::support::*;

type Change = (String, Option<String>);
/// A record's name, and the row that it found.
type Found = (String, Option<String>);

stream!(
    #[batch(1s)]
    fn side_by_side(
        changes: DStream<(&str, Option<&str>)>,
        events: DStream<Seen<'_>>,
        mut fuse: Fuse,
        out: Sink<(&str, Option<&str>)>,
        timed: Sink<(&str, u64)>,
    ) {
        let rows: Table<&str, &str> = changes.to_table().without_waiting();
        let pairs: DStream<(&str, Seen<'_>)> = keyed(events);
        pairs.lookup(rows).map(|(_, (event, row))| (event.2, row)).write_to(out);
        events.foreach_rdd(|_| fuse.burn());
        let with_times: DStream<(&str, u64)> = times(pairs.lookup(rows).map_values(|(event, _)| event.2));
        with_times.write_to(timed);
    }

    #[batch(1s)]
    fn loaded_first(
        orders: DStream<&str>,
        changes: DStream<(&str, Option<&str>)>,
        mut fuse: Fuse,
        out: Sink<(&str, Option<&str>)>,
    ) {
        let customers: Table<&str, &str> = changes.to_table();
        orders.map(|customer| (customer, ())).lookup(customers).map_values(|((), row)| row).write_to(out);
        orders.foreach_rdd(|_| fuse.burn());
    }

    #[batch(1s)]
    fn chained(
        orders: DStream<&str>,
        homes: DStream<(&str, &str)>,
        towns: DStream<(&str, Option<&str>)>,
        out: Sink<(&str, Option<&str>)>,
    ) {
        let countries: Table<&str, &str> = towns.to_table();
        let customers: Table<&str, &str> = homes.lookup(countries).values().to_table();
        let recent: DStream<&str> = orders.window(2s, 2s);
        recent.map(|customer| (customer, ())).lookup(customers).map_values(|((), row)| row).write_to(out);
    }
);

fn change(key: &str, row: Option<&str>) -> Change {
    (key.into(), row.map(Into::into))
}

#[test]
fn a_lookup_sees_the_changes_up_to_its_batch_whatever_the_threads_and_restarts() {
    for seed in 0..16 {
        let random = &mut StdRng::seed_from_u64(seed);
        let changes =
            events(random, "row ").into_iter().map(|(key, time, name)| (key, (time % 300 > 0).then_some(name)));
        let (changes, events, count) = (Vec::from_iter(changes), events(random, "e"), random.random_range(1..16));
        let (changes, batches) = (cut(random, &changes, count), cut(random, &events, count));
        let (found, times) = (memory::sink::<Found>().1, memory::sink::<(String, u64)>().1);
        run_with_restarts(random, count, |given, fuse| {
            let changes = memory::source(&changes[..given]).partitions(2).borrowed();
            side_by_side(changes, memory::source(&batches[..given]).borrowed(), fuse, found.sink(), times.sink())
        });

        let (mut table, mut expected) = (HashMap::new(), Vec::new());
        for (changes, events) in changes.into_iter().zip(batches) {
            table.extend(changes);
            let events = events.into_iter().filter(|event| event.0 != TICK);
            expected.extend(events.map(|(key, _, name)| (name, table.get(&key).cloned().flatten())));
        }
        assert_eq!(sorted(found.records()), sorted(expected), "seed {seed}");
        let expected = by_key(&events).concat().into_iter().map(|(_, time, name)| (name, time));
        assert_eq!(sorted(times.records()), sorted(expected), "seed {seed}");
    }
}

#[test]
fn a_table_is_loaded_first_after_a_crash_anywhere_and_again_after_a_backlog() {
    let changes = [("a", Some("old")), ("b", Some("gone")), ("a", Some("new")), ("b", None), ("c", Some(""))];
    let backlog = [("a", None), ("c", Some("older")), ("c", Some("newer"))];
    let changes = Vec::from_iter(changes.into_iter().chain(backlog).map(|(key, row)| [change(key, row)]));
    let orders = [["a", "b", "c"]; 2];
    for crash in 0..6 {
        let (checkpoint, seen) = (tempfile::tempdir().unwrap(), memory::sink::<Found>().1);
        let run = |given, orders_given, fuse| {
            let (orders, changes) = (memory::source(&orders[..orders_given]), memory::source(&changes[..given]));
            let job = loaded_first(orders.text(), changes.borrowed(), fuse, seen.sink());
            context().checkpoint(checkpoint.path()).run_until_caught_up(job)
        };
        run(5, 1, Fuse(crash)).unwrap_err();
        run(5, 1, Fuse::NONE).unwrap();
        assert_eq!(sorted(seen.records()), [change("a", Some("new")), change("b", None), change("c", Some(""))]);
        run(8, 2, Fuse::NONE).unwrap();
        let after_backlog = sorted(seen.records().split_off(3));
        assert_eq!(after_backlog, [change("a", None), change("b", None), change("c", Some("newer"))]);
    }
}

#[test]
fn a_table_that_is_made_from_another_waits_for_it_and_a_window_can_look_it_up() {
    let towns = memory::source([[change("Oslo", Some("Norway"))], [change("Lima", Some("Peru"))]]);
    let homes = memory::source([[("Lima", "ada")]]);
    let (out, seen) = memory::sink::<Found>();
    context()
        .run_until_caught_up(chained(memory::source([["ada"]]).text(), homes.borrowed(), towns.borrowed(), out))
        .unwrap();
    assert_eq!(seen.records(), [change("ada", Some("Peru"))]);
}

#[test]
fn replaced_and_deleted_rows_leave_nothing() {
    let all = |row: Option<&str>| Vec::from_iter((0..5000).map(|key| change(&key.to_string(), row)));
    let (checkpoint, mut batches) = (tempfile::tempdir().unwrap(), Vec::new());
    let mut state_after = |batch| {
        batches.push(batch);
        let orders = memory::source::<&str, [_; 0]>([]).text();
        let job = loaded_first(orders, memory::source(&batches).borrowed(), Fuse::NONE, memory::sink::<Found>().0);
        context().checkpoint(checkpoint.path()).run_until_caught_up(job).unwrap();
        state_bytes(checkpoint.path())
    };
    let whole = state_after(all(Some("a row of some length")));
    let one_more = state_after(vec![change("7", Some("changed"))]);
    assert!(whole > 100_000 && one_more < whole + 100, "{whole}, {one_more}");
    (0..8).for_each(|_| assert!(state_after(all(Some("a row of some length"))) < 3 * whole));
    assert_eq!(state_after(all(None)), 0);
}

#[test]
fn one_process_looks_up_in_place_in_small_and_large_tables() {
    for rows in [100, 20_000] {
        let name = |number: usize| format!("{number:0width$}", width = number % 40);
        let row = |number: usize| (number < rows && !number.is_multiple_of(7)).then(|| number.to_string());
        let changes = [Vec::from_iter((0..rows).map(|number| (name(number), row(number))))];
        let asked = Vec::from_iter((0..5001).map(|order| order * 31 % (rows * 2)));
        let (orders, (out, seen)) = ([Vec::from_iter(asked.iter().copied().map(name))], memory::sink::<Found>());
        let job = loaded_first(memory::source(&orders).text(), memory::source(&changes).borrowed(), Fuse::NONE, out);
        context().run_until_caught_up(job).unwrap();
        assert!(seen.records().into_iter().eq(asked.into_iter().map(|number| (name(number), row(number)))));
    }
}
