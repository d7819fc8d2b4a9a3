//! The figures are exact where they can be, and take bounded room.

use std::time::Duration;

use streaming_core::prelude::*;
use streaming_core::status::{Phase, Status, Watcher};
use streaming_core::{ManualClock, testing};

use crate::support::{copy, metric, once, page, sink, watched};

fn status_after(graph: impl Graph) -> Status {
    let watcher = Watcher::new();
    testing::context().threads(3).listener(watcher.clone()).run_until_caught_up(graph).unwrap();
    watcher.status()
}

fn records(status: &Status) -> Vec<(&str, u64)> {
    status.streams.iter().map(|stream| (&*stream.name, stream.records)).collect()
}

#[test]
fn a_stream_counts_its_records_once_however_often_it_is_run() {
    stream! {
        fn halved(numbers: DStream<u64>) -> DStream<u64> {
            let even: DStream<u64> = numbers.filter(|number| number % 2 == 0);
            even.map(|number| number / 2)
        }

        #[batch(1s)]
        fn branching(numbers: DStream<u64>, out: Sink<u64>) {
            let halves: DStream<u64> = halved(numbers);
            let quarters: DStream<u64> = halved(halves);
            let tripled: DStream<u64> = halves.flat_map(|number| [number; 3]);
            tripled.foreach_rdd(|rdd| assert_eq!(rdd.count(), rdd.collect().len() as u64));
            halves.foreach_rdd(|rdd| _ = rdd.first());
            halves.foreach_rdd(|rdd| _ = rdd.count());
            quarters.filter(|&number| number < 7).write_to(out);
        }
    }
    let status = status_after(branching(rate::source(1).limit(200_000), memory::sink::<u64>().0));
    let expected = [
        ("numbers", 200_000),
        ("halves.even", 100_000),
        ("halves", 100_000),
        ("quarters.even", 50_000),
        ("quarters", 50_000),
        ("tripled", 300_000),
        ("tripled.foreach_rdd", 0),
        ("halves.foreach_rdd", 0),
        ("halves.foreach_rdd #2", 0),
        ("quarters.write_to(out)", 7),
    ];
    assert_eq!(records(&status), expected);
    assert_eq!((status.totals.records, &status.phase), (200_000, &Phase::Stopped));
    let spans: Vec<_> = status.batches.iter().flat_map(|batch| &batch.spans).map(|(_, it)| it.start..it.end).collect();
    assert_eq!(spans.into_iter().flatten().zip(0..).filter(|(number, at)| number == at).count(), 200_000);
}

#[test]
fn state_is_measured_in_keys_and_in_bytes_that_include_what_values_own() {
    stream! {
        #[batch(1s)]
        fn keeping(keys: DStream<u32>) {
            let small: DStream<(u32, u8)> = keys.map(|key| (key, ())).update_state_by_key(|_, _| Some(0));
            let large: DStream<(u32, String)> =
                keys.map(|key| (key, ())).update_state_by_key(|_, _| Some("x".repeat(10_000)));
            let counts: DStream<(u32, u64)> = keys.count_by_value_and_window(2s, 1s);
            let recent: DStream<u32> = keys.window(1s, 1s);
            small.foreach_rdd(|_| ());
            large.foreach_rdd(|_| ());
            counts.foreach_rdd(|_| ());
            recent.foreach_rdd(|_| ());
        }
    }
    let status = status_after(keeping(memory::source([0..400, 400..900, 900..1000].map(Vec::from_iter)).cloned()));
    let size = |name| status.stream(name).map(|stream| (stream.keys, stream.bytes)).unwrap();
    assert!(matches!(size("small"), (1000, 17_000..100_000)), "{:?}", size("small"));
    assert!(matches!(size("large"), (1000, 10_000_000..10_200_000)), "{:?}", size("large"));
    assert!(matches!(size("counts"), (600, 20_000..200_000)), "{:?}", size("counts"));
    assert_eq!(size("recent"), (100, 500));
}

#[test]
fn history_is_bounded_and_idle_batches_share_a_row() {
    stream! {
        #[batch(1s)]
        fn parsing(lines: DStream<&str>, out: Sink<u32>) {
            lines.try_map(|line| line.parse::<u32>().map_err(|_| "no".repeat(9999))).skip_bad_records().write_to(out);
        }
    }
    let batches = (0..150).map(|batch| if batch < 100 { vec!["1", "x", "y"] } else { Vec::new() });
    let status = status_after(parsing(memory::source(batches).text(), memory::sink::<u32>().0));
    assert_eq!((status.totals.batches, status.totals.bad_records), (150, 200));
    assert_eq!((status.batches.len(), status.batches[19].idle_before), (20, 49));
    assert_eq!(status.batches[18].outputs, [(1, 1)]);
    let last = status.bad_records.back().unwrap();
    assert_eq!((status.bad_records.len(), last.among, last.error.len()), (10, 2, 500));
}

#[test]
fn checkpoints_are_counted() {
    stream! {
        #[batch(1s)]
        fn summing(numbers: DStream<u64>) {
            let sums: DStream<(u64, usize)> = numbers.map(|key| (key, ())).update_state_by_key(|new, _| Some(new.len()));
            sums.foreach_rdd(|_| ());
        }
    }
    let (watcher, folder) = (Watcher::new(), tempfile::tempdir().unwrap());
    let context = testing::context().checkpoint(folder.path()).listener(watcher.clone());
    context.run_until_caught_up(summing(rate::source(1).limit(1000))).unwrap();
    let status = watcher.status();
    let last = status.last_checkpoint.unwrap();
    assert_eq!((status.checkpoints, last.time), (2, Time::from_millis(1000)));
    assert!((10_000..40_000).contains(&last.bytes) && last.seconds > 0.0, "{last:?}");
}

#[test]
fn a_watcher_follows_the_latest_run() {
    let watcher = Watcher::new();
    assert_eq!(watcher.status().summary, "Waiting for a job.");
    for lines in [vec!["a", "b"], vec!["c"]] {
        let graph = copy(memory::source([lines.clone()]).text(), sink());
        testing::context().listener(watcher.clone()).run_until_caught_up(graph).unwrap();
        assert_eq!(watcher.status().totals.records, lines.len() as u64);
    }
}

#[test]
fn the_watermark_and_late_records_are_told() {
    stream! {
        #[batch(1s)]
        fn timing(seconds: DStream<u64>) {
            let timed: DStream<u64> = seconds.event_time(|second| Time::from_millis(second * 1000), 2s);
            timed.foreach_rdd(|rdd| _ = rdd.count());
        }
    }
    let (page, clock) = (page(), ManualClock::new());
    let graph = timing(memory::source([[10, 20], [5, 19]]).cloned());
    let _job = watched(&page).clock(clock.clone()).start(graph).unwrap();
    assert_eq!(metric(&page, r#"watermark_timestamp_seconds{stream="timed"}"#), 0.0);
    clock.advance(Duration::from_secs(2));
    let status = once(&page, |status| status.totals.batches == 2);
    let [watermark] = &status.watermarks[..] else { panic!("{:?}", status.watermarks) };
    assert_eq!((&*watermark.step, watermark.time), ("timed", Some(Time::from_millis(18_000))));
    assert!(watermark.held_by.contains("seconds"), "{watermark:?}");
    assert_eq!((status.totals.late_records, status.stream("timed").unwrap().records), (1, 3));
}

#[test]
fn routes_count_their_records_and_tables_none() {
    stream! {
        #[batch(1s)]
        fn halves(numbers: DStream<u64>, out: Sink<u64>) {
            let (even, odd): (DStream<u64>, DStream<u64>) = numbers.route(|n| if n % 4 == 0 { even(n) } else { odd(n) });
            let table: Table<u64, u64> = even.map(|number| (number, Some(number))).to_table();
            odd.key_by(|number| number - 1).lookup(table).keys().write_to(out);
        }
    }
    let status = status_after(halves(rate::source(1).limit(1000), memory::sink::<u64>().0));
    assert_eq!(records(&status)[1..5], [("even_or_odd", 0), ("even", 250), ("odd", 750), ("table", 0)]);
}
