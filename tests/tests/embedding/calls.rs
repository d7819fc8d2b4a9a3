use std::future;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use streaming_core::prelude::*;
use streaming_core::testing::{self, TestRun};
use streaming_core::{BoxError, Stop};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{assert_says, on_tokio};

#[derive(Default)]
struct Service {
    calls: AtomicUsize,
    in_flight: AtomicUsize,
    most_in_flight: AtomicUsize,
}

impl Service {
    /// Answers with the call's number, later the longer `word` is. Some words name a way to fail.
    async fn ask(&self, word: &str) -> Result<usize, BoxError> {
        let number = self.calls.fetch_add(1, SeqCst);
        match word {
            "refused" => return Err("refused".into()),
            "flaky" if number < 2 => return Err("not yet".into()),
            "silent" => future::pending().await,
            "panics" => panic!("a bug"),
            _ => {}
        }
        self.most_in_flight.fetch_max(self.in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
        for _ in 0..word.len() {
            tokio::task::yield_now().await;
        }
        self.in_flight.fetch_sub(1, SeqCst);
        Ok(number)
    }
}

stream! {
    #[batch(1s)]
    fn asking(words: DStream<&str>, service: Arc<Service>, most: usize, out: Sink<(&str, usize)>) {
        let answers: DStream<(&str, usize)> =
            words.map_async(async |word| Ok((word, service.ask(word).await?))).concurrency(most).retries(2);
        answers.write_to(out);
    }

    #[batch(1s)]
    fn tolerant(words: DStream<&str>, service: Arc<Service>, out: Sink<usize>, dead: Sink<DeadLetter>) {
        let answers: DStream<usize> = words.map_async(|word| service.ask(word)).timeout(20ms).retries(1);
        answers.write_to(out);
        answers.dead_letters().write_to(dead);
    }
}

fn ask_all(words: &[&str], service: &Arc<Service>, most: usize) -> streaming_core::Result<Vec<(String, usize)>> {
    let (out, seen) = memory::sink();
    let graph = asking(memory::source([words]).partitions(3).text(), service.clone(), most, out);
    testing::context().run_until_caught_up(graph).map(|()| seen.records())
}

#[test]
fn order_is_kept_and_concurrency_is_bounded_across_partitions() {
    let words: Vec<_> = (0..500).map(|number| "x".repeat(1 + number * 7 % 31)).collect();
    for most in [1, 7, 500] {
        let service = Arc::default();
        let answers = ask_all(&words.iter().map(String::as_str).collect::<Vec<_>>(), &service, most).unwrap();
        assert!(answers.into_iter().eq(words.iter().cloned().zip(0..)));
        assert_eq!(service.most_in_flight.load(SeqCst), most);
    }
    assert_says(ask_all(&[], &Arc::default(), 0).unwrap_err(), &["the concurrency of `answers` is 0"]);
}

#[test]
fn a_call_is_retried_and_then_fails_the_run() {
    assert_eq!(ask_all(&["flaky"], &Arc::default(), 1).unwrap(), [("flaky".into(), 2)]);
    let service = Arc::default();
    let error = ask_all(&["a", "refused", "b"], &service, 1).unwrap_err();
    assert_says(error, &["in `answers`", "record 2", "dead_letters", "after 3 attempts: refused"]);
    assert_eq!(service.calls.load(SeqCst), 4);
    assert_says(ask_all(&["panics"], &service, 1).unwrap_err(), &["in `answers`", "panicked: a bug"]);
}

#[test]
fn a_replay_gives_the_same_answers_and_dead_letters_without_a_call() {
    let (words, service) = (testing::input(), Arc::new(Service::default()));
    let (out, dead) = (std::cell::RefCell::new(Vec::new()), testing::output::<DeadLetter>());
    // Each run writes to a new sink, which shows what the replay gives.
    let mut run = TestRun::new(|| {
        let (sink, seen) = memory::sink::<usize>();
        out.borrow_mut().push(seen);
        tolerant(words.source().text(), service.clone(), sink, dead.sink())
    });
    words.push(["same", "silent", "same", "refused", "other"]);
    run.tick().unwrap();
    run.crash_and_restart().unwrap();
    assert_eq!(out.borrow().iter().map(|seen| seen.take()).collect::<Vec<_>>(), [[0, 2, 4], [0, 2, 4]]);
    assert_eq!(service.calls.load(SeqCst), 7);
    let dead: Vec<_> =
        dead.take().into_iter().map(|dead| (String::from_utf8(dead.bytes).unwrap(), dead.error)).collect();
    let expected = [("silent", "after 2 attempts: no answer within 20ms"), ("refused", "after 2 attempts: refused")];
    assert_eq!(dead, expected.map(|(word, error)| (word.to_owned(), error.to_owned())));
}

#[test]
fn a_batch_that_failed_is_called_for_again() {
    stream! {
        #[batch(1s)]
        fn impatient(words: DStream<&str>, service: Arc<Service>, out: Sink<usize>) {
            let answers: DStream<usize> = words.map_async(|word| async move { service.ask(word).await }).retries(0);
            answers.write_to(out);
        }
    }
    let (words, service, out) = (testing::input(), Arc::new(Service::default()), testing::output::<usize>());
    let mut run = TestRun::new(|| impatient(words.source().text(), service.clone(), out.sink()));
    words.push(["flaky"]);
    assert_says(run.tick().unwrap_err(), &["not yet"]);
    assert_says(run.restart().unwrap_err(), &["not yet"]);
    run.restart().unwrap();
    assert_eq!(out.take(), [2]);
}

#[test]
fn failed_records_can_be_skipped_and_the_others_keep_their_event_time() {
    stream! {
        #[batch(1s)]
        fn timed(times: DStream<u64>, out: Sink<(u64, u64)>) {
            let timed: DStream<u64> = times.event_time(|&time| time, 0s);
            let halves: DStream<(u8, u64)> = timed
                .map_async(async |time| if time % 2 == 0 { Ok((0, time / 2)) } else { Err("odd") })
                .retries(0)
                .skip_bad_records();
            let seen: DStream<(u64, u64)> = halves.process_with_timers::<u8, u64, ()>(|_, half, state| {
                state.emit((state.time().as_millis(), half.unwrap()));
            });
            seen.write_to(out);
        }
    }
    let (times, out) = (testing::input(), testing::output::<(u64, u64)>());
    let mut run = TestRun::new(|| timed(times.source().cloned(), out.sink()));
    times.push([10, 11, 20, 31, 33]);
    run.tick().unwrap();
    assert_eq!(out.take(), [(10, 5), (20, 10)]);
}

#[test]
fn a_stop_does_not_wait_for_a_call_that_never_ends() {
    stream! {
        #[batch(1s)]
        fn stuck(numbers: DStream<u32>, stop: Stop) {
            let never: DStream<u32> = numbers
                .map_async(async |_| {
                    stop.request();
                    Ok(future::pending().await)
                })
                .timeout(1d);
            never.print();
        }
    }
    let context = testing::context();
    let graph = stuck(memory::source([[1, 2]]).cloned(), context.stop_handle());
    assert_says(context.run_until_caught_up(graph).unwrap_err(), &["in `never`", "stopped with 2 calls to go"]);
}

#[test]
fn tokio_sockets_timers_and_tasks_work_even_while_the_callers_runtime_is_blocked() {
    stream! {
        #[batch(1s)]
        fn echoed(numbers: DStream<u32>, out: Sink<u32>) {
            let echoes: DStream<u32> = numbers.map_async(async |number| {
                let listener = TcpListener::bind("127.0.0.1:0").await?;
                let mut stream = TcpStream::connect(listener.local_addr()?).await?;
                tokio::spawn(async move {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    listener.accept().await?.0.write_u32(number + 1).await
                });
                Ok(stream.read_u32().await?)
            });
            echoes.write_to(out);
        }
    }
    let (out, seen) = memory::sink::<u32>();
    on_tokio(async { testing::context().run_until_caught_up(echoed(memory::source([[1, 2, 3]]).cloned(), out)) })
        .unwrap();
    assert_eq!(seen.records(), [2, 3, 4]);
}
