//! Time, stops and the disk, in jobs that run by a clock.

use std::fs;
use std::path::Path;
use std::time::Duration;

use streaming_core::prelude::*;
use streaming_core::testing::{self, TestRun};
use streaming_tests::pipelines::fail_if;

use crate::support::{assert_fails, contents, context, copy_of, directory};

const SECOND: Duration = Duration::from_secs(1);
const NOTHING: [[u64; 0]; 0] = [];

stream!(
    #[batch(interval)]
    fn sums(numbers: DStream<u64>, interval: Duration, out: Sink<u64>) {
        let sums: DStream<u64> = numbers.reduce_by_window(|a, b| a + b, 6s, 3s);
        sums.write_to(out);
    }

    #[batch(1s)]
    fn sessions(numbers: DStream<u64>) {
        let open: DStream<()> =
            numbers.map(|key| (key, ())).map_with_state::<u64, u64>(|key, _, state| state.update(key)).timeout(3s);
        open.foreach_rdd(|_| ());
    }

    #[batch(1s)]
    fn copy_and_sum(numbers: DStream<u64>, crash: bool, copies: Sink<u64>, out: Sink<u64>) {
        let sums: DStream<u64> = numbers.reduce_by_window(|a, b| a + b, 4s, 4s);
        numbers.write_to(copies);
        sums.write_to(out);
        sums.foreach_rdd(|_| fail_if(*crash));
    }
);

fn started<'a, G: Graph + 'static>(
    checkpoint: impl AsRef<Path>,
    now: Duration,
    graph: impl FnMut() -> G + 'a,
) -> TestRun<'a> {
    let run = TestRun::new(graph).context(|| StreamingContext::new().checkpoint_interval(SECOND));
    run.checkpoint_in(checkpoint.as_ref()).starting_at(Time::default() + now).start().unwrap()
}

fn times(run: &mut TestRun<'_>) -> Vec<u64> {
    run.take_batches().iter().map(|batch| batch.time.as_millis()).collect()
}

fn timed(batches: Vec<(Time, Vec<u64>)>) -> Vec<(u64, u64)> {
    batches.into_iter().map(|(time, records)| (time.as_millis(), records.iter().sum())).collect()
}

#[test]
fn windows_that_fell_due_in_downtime_come_out_with_their_own_times() {
    let (checkpoint, seen) = (directory(), testing::output::<u64>());
    let numbers = || memory::source([[1], [2], [4]]).cloned();
    let mut job = started(&checkpoint, 100 * SECOND, || sums(numbers(), SECOND, seen.sink()));
    job.advance(2 * SECOND).unwrap();
    assert_eq!(times(&mut job), [101_000, 102_000]);
    job.stop().unwrap();

    let mut job = started(&checkpoint, 1_000_000_100 * SECOND, || sums(numbers(), SECOND, seen.sink()));
    assert_eq!(times(&mut job), [103_000, 106_000]);
    job.advance(2 * SECOND).unwrap();
    assert_eq!(timed(seen.batches()), [(103_000, 3), (106_000, 3), (1_000_000_102_000, 4)]);
}

#[test]
fn a_job_ahead_of_the_clock_ticks_on_at_its_new_interval() {
    let (checkpoint, seen) = (directory(), testing::output::<u64>());
    let numbers = || memory::source([[1], [2], [4]]).cloned();
    let mut job = started(&checkpoint, 100 * SECOND, || sums(numbers(), SECOND, seen.sink()));
    job.tick().unwrap();
    job.stop().unwrap();

    let interval = Duration::from_millis(1500);
    let mut job = started(&checkpoint, 7 * SECOND, || sums(numbers(), interval, seen.sink()));
    job.advance(SECOND / 2 + interval).unwrap();
    assert_eq!(times(&mut job), [101_500, 103_000]);
    assert_eq!(timed(seen.batches()), [(103_000, 7)]);
}

#[test]
fn an_idle_job_writes_nothing_until_a_replay_would_be_long() {
    let checkpoint = directory();
    let mut job =
        started(&checkpoint, SECOND, || sums(memory::source(NOTHING).cloned(), SECOND, memory::sink::<u64>().0));
    let before = contents(&checkpoint);
    job.advance(100 * SECOND).unwrap();
    assert_eq!(contents(&checkpoint), before);
    job.advance(20_000 * SECOND).unwrap();
    assert_ne!(fs::read(checkpoint.path().join("checkpoint")).unwrap(), before["checkpoint"]);
}

#[test]
fn the_disk_is_given_back_when_keys_time_out() {
    let size = |path: &Path| {
        fs::read_dir(path).unwrap().filter_map(|file| file.ok()?.metadata().ok()).map(|file| file.len()).sum::<u64>()
    };
    let (checkpoint, keys) = (directory(), || memory::source([Vec::from_iter(0..100_000)]).cloned());
    context(&checkpoint).run_until_caught_up(sessions(keys())).unwrap();
    assert!(size(checkpoint.path()) > 1_000_000);

    let mut job = started(&checkpoint, SECOND, || sessions(keys()));
    streaming_tests::kafka::eventually("the checkpoint shrinks", || {
        job.tick().unwrap();
        size(checkpoint.path()) < 1000
    });
}

#[test]
fn a_stop_in_mid_batch_loses_nothing_and_keeps_windows_open() {
    let (checkpoint, (_, copies), (_, sums)) = (directory(), memory::sink::<u64>(), memory::sink::<u64>());
    let graph = || copy_and_sum(memory::source((1..=12).map(|n| [n])).cloned(), false, copies.sink(), sums.sink());
    struct StopAt(Time, streaming_core::Stop);
    impl streaming_core::StreamingListener for StopAt {
        fn on_batch_started(&mut self, batch: &streaming_core::BatchInfo) {
            if batch.time == self.0 {
                self.1.request();
            }
        }
    }
    let first = context(&checkpoint);
    let stop = StopAt(Time::from_millis(5000), first.stop_handle());
    first.listener(stop).run_until_caught_up(graph()).unwrap();
    let (done, mut batches) = (copies.records().len(), 0);
    assert!(done >= 5);
    assert_eq!(sums.records(), [10]);

    context(&checkpoint).on_batch_completed(|_| batches += 1).run_until_caught_up(graph()).unwrap();
    assert_eq!(done + batches, 12, "nothing is replayed");
    assert_eq!(copies.records(), Vec::from_iter(1..=12));
    assert_eq!(sums.records(), [10, 26, 42]);
}

#[test]
fn output_of_a_batch_without_input_is_logged_and_not_repeated() {
    let (checkpoint, (_, copies), (_, sums)) = (directory(), memory::sink::<u64>(), memory::sink::<u64>());
    let graph = |crash| {
        let numbers = memory::from_fn(|time| {
            (time.as_millis() < 6000).then(|| Vec::from_iter((time.as_millis() == 1000).then_some(5)))
        });
        copy_and_sum(numbers.cloned(), crash, copies.sink(), sums.sink())
    };
    assert_fails(context(&checkpoint).run_until_caught_up(graph(true)), &["crash"]);
    context(&checkpoint).run_until_caught_up(graph(false)).unwrap();
    assert_eq!((copies.records(), timed(sums.batches())), (vec![5], vec![(4000, 5)]));
}

#[test]
fn a_sink_that_is_ahead_of_the_log_is_an_error() {
    let (checkpoint, (_, seen)) = (directory(), memory::sink::<u64>());
    let graph = |batches| sums(memory::source(vec![[1]; batches]).cloned(), SECOND, seen.sink());
    context(&checkpoint).run_until_caught_up(graph(3)).unwrap();
    let old = copy_of(&checkpoint);
    context(&checkpoint).run_until_caught_up(graph(6)).unwrap();
    assert_fails(
        context(&old).run_until_caught_up(graph(9)),
        &["out", "ahead of the checkpoint", "6000 ms", "3000 ms"],
    );
}

#[test]
fn a_directory_serves_one_run_at_a_time() {
    let (checkpoint, graph) = (directory(), || sessions(memory::source(NOTHING).cloned()));
    let mut job = started(&checkpoint, SECOND, graph);
    assert_fails(context(&checkpoint).run_until_caught_up(graph()), &["another run is using it"]);
    job.stop().unwrap();
    context(&checkpoint).run_until_caught_up(graph()).unwrap();
}

stream! {
    /// How often each word was seen in the last 30 seconds, every 10 seconds.
    #[batch(1s)]
    pub fn trending(lines: DStream<&str>, min_len: usize, out: Sink<(&str, u64)>) {
        let words: DStream<&str> = lines
            .flat_map(|line| line.split_ascii_whitespace())
            .filter(|word| word.len() >= *min_len);
        let counts: DStream<(&str, u64)> = words
            .map(|word| (word, 1))
            .reduce_by_key_and_window(|a, b| a + b, 30s, 10s);

        counts.foreach_rdd(|rdd, time| println!("{time}: {} words", rdd.count()));
        counts.write_to(out);
    }
}

#[test]
fn a_file_that_a_stop_has_passed_may_go_while_its_words_stay_in_the_window() {
    let (checkpoint, input, output) = (directory(), directory(), directory());
    let graph = || trending(files::source(input.path()).text(), 4, files::sink(output.path()).json_lines());
    fs::write(input.path().join("a.txt"), "a rose is a rose\n").unwrap();
    context(&checkpoint).run_until_caught_up(graph()).unwrap();
    fs::remove_file(input.path().join("a.txt")).unwrap();

    started(&checkpoint, 3600 * SECOND, graph).stop().unwrap();
    let finished = contents(&output).into_iter().filter(|(name, _)| !name.starts_with(['.', '_']));
    assert_eq!(String::from_utf8(finished.flat_map(|(_, bytes)| bytes).collect()).unwrap(), "[\"rose\",2]\n".repeat(3));
}
