use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, Mutex};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use streaming_core::prelude::*;
use streaming_core::testing::{self, TestRun};

use crate::support::{SECOND, assert_says};

#[derive(Default)]
struct Database {
    rows: BTreeMap<String, u32>,
    is_down: bool,
    loads: usize,
}

type Shared = Arc<Mutex<Database>>;
type Priced = (String, Option<u32>);

fn load(database: &Shared) -> Result<BTreeMap<String, u32>, &'static str> {
    let mut database = database.lock().unwrap();
    database.loads += 1;
    if database.is_down { Err("down") } else { Ok(database.rows.clone()) }
}

stream! {
    #[batch(1s)]
    fn priced(orders: DStream<&str>, database: Shared, out: Sink<(&str, Option<u32>)>) {
        let prices: Table<&str, u32> = refreshed(5s, || load(database));
        orders.map(|item| (item, ())).lookup(prices).map_values(|((), price)| price).write_to(out);
    }
}

fn set(database: &Shared, item: &str, price: u32) {
    database.lock().unwrap().rows.insert(item.into(), price);
}

#[test]
fn it_is_loaded_first_then_refreshed_and_outlives_an_outage() {
    let (orders, database, out) = (testing::input(), Shared::default(), testing::output::<Priced>());
    let mut run = TestRun::new(|| priced(orders.source().text(), database.clone(), out.sink()));
    let mut prices = Vec::new();
    for second in 1..=15 {
        set(&database, "tea", second);
        database.lock().unwrap().is_down = (11..14).contains(&second);
        orders.push(["tea"]);
        run.tick().unwrap();
        prices.extend(out.take().into_iter().map(|(_, price)| price.unwrap()));
    }
    assert_eq!(prices, [1, 1, 1, 1, 1, 6, 6, 6, 6, 6, 6, 6, 6, 14, 14]);
    assert_eq!((database.lock().unwrap().loads, run.state(priced::Prices, "tea").unwrap()), (5, Some(14)));

    database.lock().unwrap().is_down = true;
    run.crash_and_restart().unwrap();
    orders.push(["tea", "jam"]);
    run.tick().unwrap();
    assert_eq!(out.take(), [("tea".into(), Some(14)), ("jam".into(), None)]);
}

#[test]
fn without_a_first_load_the_run_fails_and_loses_nothing() {
    let (orders, database, out) = (testing::input(), Shared::default(), testing::output::<Priced>());
    let mut run = TestRun::new(|| priced(orders.source().text(), database.clone(), out.sink()));
    database.lock().unwrap().is_down = true;
    orders.push(["tea"]);
    assert_says(run.tick().unwrap_err(), &["in `prices`", "cannot load the table: down"]);
    *database.lock().unwrap() = Database { rows: [("tea".into(), 3)].into(), ..Database::default() };
    run.restart().unwrap();
    assert_eq!(out.take(), [("tea".into(), Some(3))]);
}

#[test]
fn replays_see_the_table_as_it_was() {
    let (orders, database, runs) = (testing::input(), Shared::default(), Mutex::new(Vec::new()));
    // Each run writes to a new sink, which shows what its replay gives.
    let mut run = TestRun::new(|| {
        let (out, seen) = memory::sink::<Priced>();
        runs.lock().unwrap().push(seen);
        priced(orders.source().text(), database.clone(), out)
    });
    let (mut random, items) = (StdRng::seed_from_u64(1), Vec::from_iter((0..30).map(|length| "x".repeat(length))));
    let (mut expected, mut loaded) = (BTreeMap::new(), BTreeMap::new());
    for _ in 0..120 {
        let (share, loads) = (random.random(), database.lock().unwrap().loads);
        let row = |item: &String| random.random_bool(share).then(|| (item.clone(), random.random_range(0..2)));
        database.lock().unwrap().rows = items.iter().filter_map(row).collect();
        // Some refreshes fall into batches without input.
        let ordered = if random.random_bool(0.6) { &items[..] } else { &[] };
        orders.push(ordered.to_vec());
        run.tick().unwrap();
        if database.lock().unwrap().loads > loads {
            loaded = database.lock().unwrap().rows.clone();
        }
        expected
            .insert(run.now(), Vec::from_iter(ordered.iter().map(|item| (item.clone(), loaded.get(item).copied()))));
        if random.random_bool(0.12) {
            run.crash_and_restart().unwrap();
            items.iter().for_each(|item| {
                assert_eq!(run.state(priced::Prices, item.as_str()).unwrap().as_ref(), loaded.get(item))
            });
        }
    }
    let batches: Vec<_> = runs.lock().unwrap().iter().flat_map(|seen| seen.batches()).collect();
    assert!(batches.len() > expected.values().filter(|rows| !rows.is_empty()).count());
    batches.iter().for_each(|(time, rows)| assert_eq!(*rows, expected[time], "at {time}"));
}

#[test]
fn an_unchanged_table_writes_nothing() {
    let (orders, database, out) = (testing::input::<&str>(), Shared::default(), testing::output::<Priced>());
    let mut run = TestRun::new(|| priced(orders.source().text(), database.clone(), out.sink()));
    let files = |run: &TestRun<'_>| -> BTreeMap<_, _> {
        let paths = fs::read_dir(run.checkpoint()).unwrap().map(|file| file.unwrap().path());
        paths.map(|path| (fs::read(&path).unwrap(), path)).map(|(bytes, path)| (path, bytes)).collect()
    };
    set(&database, "tea", 1);
    run.tick().unwrap();
    run.restart().unwrap();
    let before = files(&run);
    run.advance(SECOND * 30).unwrap();
    assert_eq!((files(&run), database.lock().unwrap().loads), (before, 7));
}
