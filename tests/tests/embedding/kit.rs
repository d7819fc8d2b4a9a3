use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use streaming_core::prelude::*;
use streaming_core::testing::{self, TestRun};

use crate::support::{SECOND, assert_says, visits};

stream! {
    #[batch(1s)]
    fn sums(numbers: DStream<u64>, seen: Arc<AtomicUsize>, fails: Arc<AtomicBool>, out: Sink<u64>) {
        let sums: DStream<u64> =
            numbers.inspect(|_| _ = seen.fetch_add(1, Ordering::SeqCst)).reduce_by_window(|a, b| a + b, 4s, 2s);
        sums.write_to(out);
        sums.foreach_rdd(|_| if fails.load(Ordering::SeqCst) { Err("broken") } else { Ok(()) });
    }
}

#[test]
fn a_crash_replays_what_a_stop_does_not_and_neither_repeats_output() {
    let (numbers, out, seen) = (testing::input(), testing::output::<u64>(), Arc::new(AtomicUsize::new(0)));
    let mut run = TestRun::new(|| sums(numbers.source().cloned(), seen.clone(), Arc::default(), out.sink()));
    numbers.push([1, 2]);
    run.advance(SECOND * 5 / 2).unwrap();
    numbers.push([10]);
    run.crash_and_restart().unwrap();
    assert_eq!((seen.load(Ordering::SeqCst), out.take()), (4, vec![3]));
    run.tick().unwrap();
    run.restart().unwrap();
    assert_eq!((seen.load(Ordering::SeqCst), out.take(), run.now().as_millis()), (5, vec![], 3000));
    run.crash_and_restart_after(SECOND * 3600).unwrap();
    assert_eq!(out.batches(), [(Time::from_millis(4000), vec![13]), (Time::from_millis(6000), vec![10])]);

    let checkpoint = run.checkpoint().to_owned();
    assert!(checkpoint.exists());
    drop(run);
    assert!(!checkpoint.exists());
}

#[test]
fn a_failure_comes_from_the_tick_and_a_restart_goes_on() {
    let (numbers, out, fails) = (testing::input(), testing::output::<u64>(), Arc::new(AtomicBool::new(true)));
    let mut run = TestRun::new(|| sums(numbers.source().cloned(), Arc::default(), fails.clone(), out.sink()));
    numbers.push([1]);
    assert_says(run.advance(SECOND * 9).unwrap_err(), &["2000 ms", "broken"]);
    assert_says(run.tick().unwrap_err(), &["the run has ended"]);
    fails.store(false, Ordering::SeqCst);
    run.restart().unwrap();
    run.advance(SECOND * 9).unwrap();
    assert_eq!(out.take(), [1, 1]);
}

#[test]
fn an_upgrade_meets_the_old_checkpoint() {
    stream! {
        #[batch(1s)]
        fn renamed(pages: DStream<&str>) {
            let counts: DStream<()> = pages.map(|page| (page, ())).map_with_state::<&str, u64>(|_, _, _| ());
            counts.foreach_rdd(|_| ());
        }
    }
    let (pages, out, start) =
        (testing::input(), testing::output::<(String, u64)>(), Time::from_millis(1_800_000_000_000));
    let mut run = TestRun::new(|| visits(pages.source().text(), SECOND, out.sink())).starting_at(start);
    pages.push(["a"]);
    run.tick().unwrap();
    assert_eq!(out.batches(), [(start + SECOND, vec![("a".into(), 1)])]);
    assert_says(run.upgrade(|| renamed(pages.source().text())).unwrap_err(), &["totals"]);
    let mut run = run.context(|| StreamingContext::new().rename_state("totals", "counts"));
    run.restart().unwrap();
    assert_eq!(run.state(renamed::Counts, "a").unwrap(), Some(1));
}
