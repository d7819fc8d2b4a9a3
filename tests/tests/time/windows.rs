//! What carries event time, what windows give, and what they leave behind.

use std::path::Path;
use std::time::Duration;

use streaming_core::aggregate::TopK;
use streaming_core::prelude::*;
use streaming_core::testing::{self, TestRun};

use crate::script::{MINUTE, SECOND, Script, at_end, minutes, per_minute};

stream! {
    /// Lines are a second and words. Between `event_time` and the window stands every step that holds records.
    #[batch(1s)]
    fn top_words(lines: DStream<&str>, out: Sink<(u64, Vec<(u64, String)>)>, bad: Sink<DeadLetter>) {
        let split: DStream<(i64, &str)> =
            lines.try_map(|line| Ok(line.split_once(' ').ok_or("no words")?)).skip_bad_records().map(|(at, words)| (at.parse().unwrap(), words));
        let timed: DStream<(i64, &str)> = split.event_time(|line| line.0 * 1000, 1min);
        let lent: DStream<&str> = timed.map(|line| line.1.to_lowercase()).cache().by_ref();
        let words: DStream<&str> =
            lent.flat_map(|line| line.split(' ')).try_map(|word| if word == "?" { Err("no word") } else { Ok(word) });
        words.dead_letters().write_to(bad);
        let twice: DStream<&str> = words.filter(|word| !word.is_empty());
        let counts: DStream<(&str, (Window, u64))> = twice.union(twice).count_by_value_in(sliding(20s, 10s));
        let top: DStream<(Window, TopK<(u64, String), 2>)> =
            counts.map(|(word, (_, count))| (count / 2, word.to_owned())).aggregate_in(tumbling(10s));
        top.map(|(window, top)| (window.end.as_millis() / SECOND, top.into_iter().collect())).write_to(out);
    }

    #[batch(1s)]
    fn visits(users: DStream<(u64, u64)>, gap: Duration, out: Sink<u64>) {
        let timed: DStream<(u64, u64)> = users.event_time(|visit| visit.1, 0s);
        let open: DStream<(u64, (Window, u64))> = timed.keys().count_by_value_in(sessions(gap));
        let slid: DStream<(u64, (Window, u64))> = timed.keys().count_by_value_in(sliding(gap, 30s));
        open.union(slid).keys().write_to(out);
    }
}

#[test]
fn event_time_passes_through_held_records_and_windows_chain() {
    let lines = memory::source([vec!["21 c C c", "none", "1 a B ? b"], vec!["12 A a", "100 z", "-5 before"]]).text();
    let (out, bad) = (testing::output::<(u64, Vec<(u64, String)>)>(), testing::output::<DeadLetter>());
    testing::context().run_until_caught_up(top_words(lines, out.sink(), bad.sink())).unwrap();
    let results: Vec<_> = out.take().iter().map(|(end, top)| format!("{end} {top:?}").replace('"', "")).collect();
    let expected = [
        "10 [(2, b), (1, a)]",
        "20 [(3, a), (2, b)]",
        "30 [(3, c), (2, a)]",
        "40 [(3, c)]",
        "110 [(1, z)]",
        "120 [(1, z)]",
    ];
    assert_eq!((results, bad.take().len()), (expected.map(String::from).to_vec(), 1));
}

#[test]
fn only_the_end_of_all_input_closes_open_windows() {
    let script = Script::new([[at_end(minutes(0..2))], [at_end([0])]]);
    let (checkpoint, late) = (tempfile::tempdir().unwrap(), testing::output::<u64>());
    let (out, mut late_records) = (testing::output::<(u64, u64)>(), 0);
    let context =
        testing::context().checkpoint(checkpoint.path()).on_batch_completed(|it| late_records += it.late_records);
    context.run_until_caught_up(per_minute(script.clone(), out.sink(), late.sink())).unwrap();
    assert_eq!((out.take(), late_records), (vec![(0, 60)], 1));

    let out = testing::output::<(u64, u64)>();
    testing::context().run_until_caught_up(per_minute(script, out.sink(), testing::output::<u64>().sink())).unwrap();
    assert_eq!(out.take(), [(0, 60), (1, 60)]);
}

fn size(checkpoint: &Path) -> u64 {
    std::fs::read_dir(checkpoint).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum()
}

#[test]
fn closed_windows_leave_nothing_behind() {
    const KEYS: u64 = 100_000;
    let script = Script::new([[at_end((0..KEYS).map(|user| (user, 0)))], [at_end([(7, 5 * MINUTE)])]]);
    let out = testing::output::<u64>();
    let mut run = TestRun::new(|| visits(script.clone(), Duration::from_secs(60), out.sink()));
    run.tick().unwrap();
    run.restart().unwrap();
    let session = Window { start: Time::default(), end: Time::from_millis(MINUTE), is_closed: false };
    assert_eq!(run.state(visits::Open, 8).unwrap(), Some(vec![(session, 1)]));
    assert!(size(run.checkpoint()) > 40 * KEYS);

    run.tick().unwrap();
    run.restart().unwrap();
    assert_eq!((out.take().len() as u64, run.state(visits::Open, 8).unwrap()), (3 * KEYS, None));
    assert!(size(run.checkpoint()) < 10_000, "{} bytes", size(run.checkpoint()));
}

#[test]
fn a_window_that_cannot_be_or_that_has_changed_is_refused() {
    let (script, out) = (Script::new([[at_end([(1, 1)])]]), testing::output::<u64>());
    let job = |seconds| visits(script.clone(), Duration::from_secs(seconds), out.sink());
    for (seconds, message) in
        [(10, "`slid` slides by more than its length"), (4_000_000, "`slid` is over 100000 slides")]
    {
        let error = testing::context().run_until_caught_up(job(seconds)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let mut run = TestRun::new(|| job(60));
    run.tick().unwrap();
    let error = run.upgrade(|| job(90)).unwrap_err().to_string();
    assert!(error.contains("a window of event time of 1min every 30s"), "{error}");
}
