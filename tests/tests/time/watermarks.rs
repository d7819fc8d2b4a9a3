//! Idle and slow partitions, absurd timestamps and real gaps.

use std::time::Duration;

use streaming_core::prelude::*;
use streaming_core::testing::{self, TestRun};

use crate::script::{DAY, Lane, MINUTE, SECOND, Script, at_end, behind, closing_when_idle, minutes, per_minute};

/// A clock in the year 2027.
const NOW: u64 = 30_000_000 * MINUTE;

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// What `per_minute` has given after each batch, with a restart and a crash in turn in between: counts, late records
/// and how many outliers.
fn disturbed(clock: u64, batches: Vec<Vec<u64>>) -> (Vec<(u64, u64)>, Vec<u64>, u64) {
    let (count, script) = (batches.len(), Script::new(batches.into_iter().map(|batch| [at_end(batch)])));
    let (out, late, mut outliers) = (testing::output(), testing::output(), 0);
    let mut run =
        TestRun::new(|| per_minute(script.clone(), out.sink(), late.sink())).starting_at(Time::from_millis(clock));
    for batch in 0..count {
        run.tick().unwrap();
        outliers += run.take_batches().last().unwrap().outliers;
        if batch % 2 == 0 { run.restart() } else { run.crash_and_restart() }.unwrap();
    }
    (out.take(), late.take(), outliers)
}

#[test]
fn a_quiet_partition_holds_windows_only_until_it_is_idle_and_a_replay_agrees() {
    let mut batches = vec![[at_end(minutes(0..5)), at_end([])]];
    batches.extend((0..12).map(|second| [at_end([5 * MINUTE + second]), at_end([])]));
    batches.push([at_end([]), at_end([MINUTE, 5 * MINUTE])]);
    let (script, out, late) = (Script::new(batches), testing::output::<(u64, u64)>(), testing::output::<u64>());
    let mut run = TestRun::new(|| per_minute(script.clone(), out.sink(), late.sink()))
        .context(|| StreamingContext::new().checkpoint_interval(seconds(3600)));
    run.advance(seconds(10)).unwrap();
    assert_eq!(out.take(), []);
    run.tick().unwrap();
    assert_eq!(out.take(), [(0, 60), (1, 60), (2, 60), (3, 60)]);

    // A replay that did not know of the idleness would close these windows again later, or take the old record in.
    run.crash_and_restart().unwrap();
    run.advance(seconds(60)).unwrap();
    assert_eq!((out.take(), late.take()), (vec![], vec![MINUTE]));
}

#[test]
fn the_last_window_closes_on_idleness_only_if_asked_and_downtime_does_not_count() {
    let script = Script::new([[at_end([0, 30 * SECOND]), at_end([])]]);
    let (out, late) = (testing::output::<(u64, u64)>(), testing::output::<u64>());
    TestRun::new(|| per_minute(script.clone(), out.sink(), late.sink())).advance(seconds(100)).unwrap();
    assert_eq!(out.take(), []);

    let mut run = TestRun::new(|| closing_when_idle(script.clone(), out.sink()));
    run.advance(seconds(20)).unwrap();
    run.crash_and_restart_after(seconds(3600)).unwrap();
    run.advance(seconds(5)).unwrap();
    assert_eq!(out.take(), []);
    run.advance(seconds(20)).unwrap();
    assert_eq!(out.take(), [(0, 2)]);
}

#[test]
fn a_slow_partition_is_not_taken_for_idle() {
    let mut batches: Vec<[Lane<u64>; 2]> = vec![[at_end(minutes(0..60)), behind([])]];
    batches.extend((0..30).map(|_| [at_end([]), behind([])]));
    batches.push([at_end([]), at_end(minutes(0..60))]);
    let (out, late) = (testing::output::<(u64, u64)>(), testing::output::<u64>());
    testing::context().run_until_caught_up(per_minute(Script::new(batches), out.sink(), late.sink())).unwrap();
    assert_eq!((out.take(), late.take()), ((0..60).map(|minute| (minute, 120)).collect(), vec![]));
}

#[test]
fn absurd_timestamps_are_reported_and_move_no_watermark() {
    // Live, the clock tells at once. In a backlog of last year, only the records that follow do.
    for (start, set_aside) in [(NOW, vec![NOW + DAY, u64::MAX]), (NOW - 365 * DAY, vec![u64::MAX])] {
        let ten = (10..20).map(|second| start + second * SECOND).collect();
        let batches = vec![vec![start, start + 1], vec![start + DAY, u64::MAX], vec![], ten, vec![start + 70 * SECOND]];
        assert_eq!(disturbed(NOW, batches), (vec![(start / MINUTE, 12)], set_aside, 2));
    }
}

#[test]
fn an_absurd_first_record_harms_nothing() {
    let batches = vec![vec![900 * DAY], vec![], minutes(0..2).collect()];
    assert_eq!(disturbed(NOW, batches), (vec![(0, 60)], vec![], 1));
}

#[test]
fn a_burst_from_a_fast_clock_does_not_take_a_live_feed_past_the_present() {
    let (ahead, minute) = (vec![NOW + 120 * MINUTE; 20], NOW / MINUTE);
    let (counts, late, _) = disturbed(NOW, vec![vec![NOW, NOW], ahead, minutes(minute..minute + 2).collect()]);
    assert_eq!((counts, late), (vec![(minute, 62)], vec![]));
}

#[test]
fn a_real_gap_of_days_is_crossed() {
    for (clock, start) in [(0, 0), (NOW, NOW - 10 * DAY), (0, NOW)] {
        let (first, later) = (start / MINUTE, (start + 3 * DAY) / MINUTE);
        let batches = vec![minutes(first..first + 1).collect(), minutes(later..later + 2).collect()];
        assert_eq!(disturbed(clock, batches), (vec![(first, 60), (later, 60)], vec![], 0));
    }
}

#[test]
fn a_lone_live_record_after_a_gap_is_believed_once_its_partition_is_idle() {
    let script = Script::new([[at_end([NOW - DAY, NOW - DAY, NOW])]]);
    let (out, late) = (testing::output::<(u64, u64)>(), testing::output::<u64>());
    let mut run =
        TestRun::new(|| per_minute(script.clone(), out.sink(), late.sink())).starting_at(Time::from_millis(NOW));
    run.advance(seconds(12)).unwrap();
    assert_eq!(out.take(), [((NOW - DAY) / MINUTE, 2)]);
}

stream! {
    #[batch(1s)]
    fn two_inputs(busy: DStream<u64>, quiet: DStream<u64>, out: Sink<u64>, late: Sink<u64>) {
        let left: DStream<u64> = busy.event_time(|&time| time, 0s);
        let right: DStream<u64> = quiet.event_time(|&time| time, 0s).idle_after(5s);
        let counts: DStream<(Window, u64)> = left.union(right).count_in(tumbling(1min));
        counts.values().write_to(out);
        right.late_records().write_to(late);
    }
}

#[test]
fn an_idle_stream_does_not_hold_a_union_and_its_old_records_are_late() {
    let (busy, quiet) = (testing::input(), testing::input());
    let (out, late) = (testing::output::<u64>(), testing::output::<u64>());
    let mut run = TestRun::new(|| two_inputs(busy.source().cloned(), quiet.source().cloned(), out.sink(), late.sink()));
    busy.push(minutes(0..3));
    run.advance(seconds(4)).unwrap();
    assert_eq!(out.take(), [0; 0]);
    run.advance(seconds(4)).unwrap();
    assert_eq!(out.take(), [60, 60]);
    run.crash_and_restart().unwrap();
    quiet.push([MINUTE]);
    run.advance(seconds(2)).unwrap();
    assert_eq!((out.take(), late.take()), (vec![], vec![MINUTE]));
}

#[test]
fn a_directorys_files_may_cover_the_same_hour_but_a_log_is_in_order() {
    let directory = tempfile::tempdir().unwrap();
    let hour: String = minutes(0..60).map(|time| format!("{time}\n")).collect();
    ["a", "b", "c"].iter().for_each(|host| std::fs::write(directory.path().join(host), &hour).unwrap());
    let (out, late) = (testing::output::<(u64, u64)>(), testing::output::<u64>());
    let graph = per_minute(files::source(directory.path()).json(), out.sink(), late.sink());
    testing::context().max_batch_bytes(10_000).run_until_caught_up(graph).unwrap();
    assert_eq!((out.take(), late.take()), ((0..60).map(|minute| (minute, 180)).collect(), vec![]));

    let (log, out) = (directory.path().join("a"), testing::output::<(u64, u64)>());
    let late = testing::output::<u64>();
    std::fs::write(&log, hour + "7\n").unwrap();
    testing::context().run_until_caught_up(per_minute(files::follow(log).json(), out.sink(), late.sink())).unwrap();
    assert_eq!((out.take().len(), late.take()), (60, vec![7]));
}

#[test]
fn timestamps_in_another_unit_end_the_run_and_a_lone_one_does_not() {
    stream! {
        #[batch(1s)]
        fn per_hour(times: DStream<u64>, out: Sink<u64>) {
            let timed: DStream<u64> = times.event_time(|&time| time, 1s);
            let counts: DStream<(Window, u64)> = timed.count_in(tumbling(1h));
            counts.values().write_to(out);
        }
    }
    const NOW: u64 = 1_800_000_000;
    let run = |times: [u64; 3]| {
        let (times, out) = (memory::source([times]).cloned(), memory::sink::<u64>().0);
        streaming_core::testing::context().run_until_caught_up(per_hour(times, out)).map_err(|error| error.to_string())
    };
    for (unit, factor) in [("like seconds", 1), ("like microseconds", 1_000_000), ("like nanoseconds", 1_000_000_000)] {
        assert!(run([NOW * factor; 3]).unwrap_err().contains(unit));
        assert_eq!(run([NOW * factor, NOW * 1000, NOW * 1000]), Ok(()));
    }
}
