//! The sentence at the top is true: each test makes one step slow, and sees that step named.

use std::thread;
use std::time::Duration;

use streaming_core::prelude::*;
use streaming_core::status::{Standing, Status};
use streaming_core::{Backoff, Error, Output, Result, Run, Sink, Stop};

use crate::support::{copy, gated, once, page, sink, watched};

fn dawdle(is_slow: bool) {
    if is_slow {
        thread::sleep(Duration::from_millis(40));
    }
}

stream! {
    /// Its batches hold ten numbers, so a step that is `slow` takes four intervals.
    #[batch(100ms)]
    fn staged(numbers: DStream<u64>, slow: &'static str, out: Sink<u64>) {
        let parsed: DStream<u64> = numbers.inspect(|_| dawdle(slow == "parsed"));
        let keyed: DStream<(u64, u64)> = parsed.map(|number| (number, 1)).inspect(|_| dawdle(slow == "keyed"));
        let sums: DStream<(u64, u64)> = keyed.reduce_by_key(|a, b| a + b);
        let scored: DStream<u64> = sums.map(|(key, _)| key).inspect(|_| dawdle(slow == "scored"));
        let unread: DStream<(u64, ())> = parsed.map(|number| (number % 10, ())).update_state_by_key(|_, _| {
            dawdle(slow == "unread");
            Some(())
        });
        scored.write_to(out);
        unread.foreach_rdd(|_| (0..10).for_each(|_| dawdle(slow == "foreach")));
    }
}

/// Calls its closure to commit.
struct Committing<F>(F, Stop);

impl<F: FnMut(&Stop) -> Result<()> + Send> Output for Committing<F> {
    type Part = ();

    fn open(&mut self, run: &Run, _: &str) -> Result<Option<Time>> {
        self.1 = run.stop.clone();
        Ok(None)
    }

    fn part(&mut self) {}

    fn commit(&mut self, _: Time, _: Vec<()>) -> Result<()> {
        self.0(&self.1)
    }
}

impl<T, F: FnMut(&Stop) -> Result<()> + Send> Sink<T> for Committing<F> {
    fn write((): &mut (), _: T) -> Result<()> {
        Ok(())
    }
}

fn falling_behind(slow: &'static str) -> Status {
    let commit = move |_: &Stop| {
        (0..10).for_each(|_| dawdle(slow == "sink"));
        Ok(())
    };
    let (page, graph) = (page(), staged(rate::source(100), slow, Committing(commit, Stop::default())));
    let context = watched(&page).on_batch_completed(move |_| (0..10).for_each(|_| dawdle(slow == "listener")));
    let _job = context.start(graph).unwrap();
    once(&page, |status| status.standing == Standing::FallingBehind && status.totals.batches >= 4)
}

#[test]
fn the_slow_step_is_named() {
    let cases = [
        ("parsed", "the stage of `numbers` and `parsed`"),
        ("keyed", "the stage of `keyed` and `sums`"),
        ("scored", "the stage of `sums`, `scored` and `scored.write_to(out)`"),
        ("unread", "the stage of `unread`"),
        ("foreach", "the stage of `unread.foreach_rdd`"),
        ("sink", "the sink of `scored.write_to(out)`"),
        ("listener", "listeners and other work"),
    ];
    for (running, step) in cases.map(|(slow, step)| (thread::spawn(move || falling_behind(slow)), step)) {
        let Status { summary, slow_step, .. } = running.join().unwrap();
        assert!(summary.starts_with("Falling behind: ") && summary.ends_with(&format!("goes to {step}.")), "{summary}");
        assert_eq!(slow_step.unwrap().label, step);
    }
}

#[test]
fn a_job_with_time_to_spare_keeps_up() {
    let page = page();
    let _job = watched(&page).start(staged(rate::source(100), "", memory::sink::<u64>().0)).unwrap();
    let status = once(&page, |status| status.samples.len() >= 2 && status.standing == Standing::KeepingUp);
    assert!(status.summary.starts_with("Keeping up, and busy ") && status.slow_step.is_none(), "{}", status.summary);
    once(&page, |status| (80.0..120.0).contains(&status.rate));
}

#[test]
fn a_job_that_its_batch_size_holds_back_blames_no_step() {
    let (page, graph) = (page(), staged(rate::source(1000), "", memory::sink::<u64>().0));
    let _job = watched(&page).max_batch_bytes(80).start(graph).unwrap();
    let status =
        once(&page, |status| status.summary.starts_with("Falling behind: batches are full with time to spare"));
    assert!(status.slow_step.is_none());
}

#[test]
fn a_batch_that_does_not_end_is_shown_while_it_lasts() {
    let (page, gate) = (page(), Stop::default());
    let _job = watched(&page).start(gated(memory::source([["a"]]).text(), gate.clone())).unwrap();
    let summary = once(&page, |status| matches!(status.standing, Standing::Stalled(_))).summary;
    gate.request();
    assert!(summary.ends_with("went to the stage of `lines`, `held` and `held.foreach_rdd`."), "{summary}");
    once(&page, |status| status.standing == Standing::KeepingUp && status.totals.batches > 1);
}

#[test]
fn a_sink_that_keeps_trying_says_why() {
    let commit = |stop: &Stop| {
        let mut backoff = Backoff::new(stop);
        while !stop.is_requested() {
            backoff.wait(Error::new("connection refused"))?;
        }
        Ok(())
    };
    let page = page();
    let _job = watched(&page).start(copy(memory::source([["a"]]).text(), Committing(commit, Stop::default()))).unwrap();
    let summary = once(&page, |status| matches!(status.standing, Standing::Stalled(_))).summary;
    assert!(summary.ends_with("the sink of `lines.write_to(out)` (connection refused)."), "{summary}");
}

#[test]
fn a_slow_source_is_named() {
    struct Slow;

    impl streaming_core::Input for Slow {
        type Batch = Self;

        fn next_batch(&mut self, _: &streaming_core::Request) -> Result<Self> {
            thread::sleep(Duration::from_millis(400));
            Ok(Self)
        }

        fn is_caught_up(&self) -> bool {
            false
        }
    }

    impl streaming_core::Batch for Slow {
        fn partitions(&self) -> usize {
            0
        }

        fn records(&self, _: usize) -> usize {
            0
        }
    }

    impl<T> streaming_core::Source<'_, T> for Slow {
        fn read(_: &Self, _: usize, _: impl FnMut(T), _: impl FnMut(DeadLetter)) -> Result<()> {
            Ok(())
        }
    }

    let page = page();
    let _job = watched(&page).start(copy(Slow, sink())).unwrap();
    let summary = once(&page, |status| status.standing == Standing::FallingBehind).summary;
    assert!(summary.ends_with("goes to the source of `lines`."), "{summary}");
}
