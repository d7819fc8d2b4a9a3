use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use crossbeam::channel::{self, Receiver, Sender};
use serde::{Deserialize, Serialize};
use streaming_core::prelude::*;
use streaming_core::testing::{self, TestRun};
use streaming_core::{ByName, ManualClock, ReadError, StateReader};

use crate::support::{PATIENCE, SECOND, assert_says, on_tokio, visits};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Private(usize);

stream! {
    fn tally(pairs: DStream<(u32, ())>) -> DStream<(u32, usize)> {
        pairs.update_state_by_key(|new, total| Some(total.unwrap_or(0) + new.len()))
    }

    #[batch(1s)]
    pub fn kinds(lines: DStream<&str>) {
        let by_pair: DStream<((&str, u8), Private)> =
            lines.map(|line| ((line, 7), ())).update_state_by_key(|new, _| (!new.is_empty()).then_some(Private(new.len())));
        let lengths: DStream<(u32, usize)> = tally(lines.map(|line| (line.len() as u32, ())));
        by_pair.foreach_rdd(|_| ());
        lengths.foreach_rdd(|_| ());
    }
}

#[test]
fn keys_of_every_length_are_found_and_removed_ones_are_not() {
    let lines = testing::input();
    let mut run = TestRun::new(|| kinds(lines.source().text()));
    let texts: Vec<_> = (0..200).map(|length| "x".repeat(length)).collect();
    lines.push(texts.iter().chain(&texts).cloned());
    run.tick().unwrap();
    for text in &texts {
        assert_eq!(run.state(kinds::ByPair, (text.as_str(), 7)).unwrap(), Some(Private(2)));
        assert_eq!(run.state(kinds::ByPair, (text.as_str(), 8)).unwrap(), None);
    }
    run.tick().unwrap();
    assert_eq!(run.state(kinds::ByPair, ("x", 7)).unwrap(), None);
    assert_eq!(run.state(ByName::<u32, usize>::new("lengths"), 3).unwrap(), Some(2));
}

#[test]
fn a_mistaken_read_says_why_and_harms_nothing() {
    let lines = testing::input();
    let mut run = TestRun::new(|| kinds(lines.source().text()));
    lines.push(["abc"]);
    run.tick().unwrap();
    assert_says(
        run.state(ByName::<u32, usize>::new("length"), 3).unwrap_err(),
        &["no state is named `length`", "lengths ="],
    );
    assert_says(run.state(ByName::<u64, usize>::new("lengths"), 3).unwrap_err(), &["`u32`", "`u64`"]);
    assert_says(run.state(ByName::<u32, String>::new("lengths"), 3).unwrap_err(), &["in `lengths`", "cannot be read"]);
    assert_says(run.state(visits::Totals, "a").unwrap_err(), &["of `visits`", "runs `kinds`"]);
    run.tick().unwrap();
}

#[test]
fn reads_are_served_between_ticks_and_fail_once_the_run_has_ended() {
    let graph =
        visits(memory::source([["a"]]).text(), Duration::from_secs(36_000 * 86_400), memory::sink::<(String, u64)>().0);
    on_tokio(async {
        let running = StreamingContext::new().start_async(graph).await.unwrap();
        let totals = running.state(visits::Totals);
        for _ in 0..100 {
            let totals = totals.clone();
            assert_eq!(tokio::spawn(async move { totals.get_async("a").await }).await.unwrap().unwrap(), None);
        }
        running.stop_async().await.unwrap();
        assert!(matches!(totals.get_async("a").await, Err(ReadError::Ended)));
    });
}

#[test]
fn readers_see_whole_batches_only_and_hold_up_no_tick() {
    let (clock, (completed, batches)) = (ManualClock::new(), channel::unbounded());
    let graph = visits(memory::source([["a"; 100]; 50]).text(), SECOND, memory::for_each(|_: (&str, u64)| ()));
    let context = StreamingContext::new().clock(clock.clone()).on_batch_completed(move |_| _ = completed.send(()));
    let running = context.start(graph).unwrap();
    let totals = running.state(visits::Totals);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                while let Ok(total) = totals.get("a") {
                    assert_eq!(total.unwrap_or(0) % 100, 0);
                }
            });
        }
        let running = running;
        for batch in 1..=50 {
            clock.advance(SECOND);
            batches.recv_timeout(PATIENCE).unwrap();
            assert_eq!(totals.get("a").unwrap(), Some(batch * 100));
        }
        running.stop().unwrap();
    });
}

stream! {
    #[batch(1s)]
    fn nosy(numbers: DStream<u32>, own: Arc<OnceLock<StateReader<nosy::Seen>>>, told: Sender<String>, gate: Receiver<()>) {
        let seen: DStream<(u32, ())> = numbers.map(|number| (number, ())).update_state_by_key(|_, _| Some(()));
        seen.foreach_rdd(|_| {
            told.send(own.wait().get(1).unwrap_err().to_string())?;
            gate.recv()?;
            Ok(())
        });
    }
}

#[test]
fn no_read_hangs_on_its_own_batch_or_on_one_that_fails() {
    let (clock, own, (told, hears), (opens, gate)) =
        (ManualClock::new(), Arc::new(OnceLock::new()), channel::unbounded(), channel::unbounded());
    let graph = nosy(memory::source([[1]]).cloned(), Arc::clone(&own), told, gate);
    let running = StreamingContext::new().clock(clock.clone()).start(graph).unwrap();
    let seen = own.get_or_init(|| running.state(nosy::Seen));
    clock.advance(SECOND);
    assert_says(hears.recv_timeout(PATIENCE).unwrap(), &["cannot read its own state"]);
    let waiting = seen.get_async(1);
    drop(opens);
    assert!(matches!(on_tokio(waiting), Err(ReadError::Ended)));
    running.stop().unwrap_err();
}
