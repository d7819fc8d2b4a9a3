//! What ends a run in one process ends it in all.

use std::fs;

use streaming_core::Stop;
use streaming_core::prelude::*;

use super::on;

stream!(
    #[batch(1s)]
    fn sums(numbers: DStream<u32>, stop: Stop, out: Sink<(u32, u32)>) {
        let checked: DStream<u32> = numbers.inspect(|&number| match number {
            0 => stop.request(),
            13 => panic!("unlucky"),
            _ => {}
        });
        checked.map(|number| (number % 2, number)).reduce_by_key(|a, b| a + b).write_to(out);
    }

    #[batch(1s)]
    fn total(numbers: DStream<u32>, total: &mut u32) {
        numbers.foreach_rdd(|rdd| *total += rdd.fold(0, |a, b| a + b));
    }
);

type Sums = Vec<(u32, u32)>;

fn run(batches: [[u32; 3]; 3]) -> Vec<(Result<(), String>, Sums)> {
    on(3, |_, context| {
        let (numbers, (out, seen)) = (memory::source(batches).partitions(3).cloned(), memory::sink::<(u32, u32)>());
        let graph = sums(numbers, context.stop_handle(), out);
        (context.run_until_caught_up(graph).map_err(|error| error.to_string()), seen.records())
    })
}

#[test]
fn a_panic_in_one_process_is_the_error_of_all() {
    for (ended, _) in run([[1, 2, 3], [4, 5, 13], [7, 8, 9]]) {
        let error = ended.unwrap_err();
        assert!(error.contains("unlucky") && error.contains("`checked`"), "{error}");
    }
}

#[test]
fn a_stop_in_one_process_ends_all_after_the_same_batch() {
    let (ended, seen): (Vec<_>, Vec<_>) = run([[1, 2, 3], [4, 5, 0], [7, 8, 9]]).into_iter().unzip();
    assert_eq!(ended, [Ok(()), Ok(()), Ok(())]);
    assert_eq!(seen.concat().iter().map(|(_, sum)| sum).sum::<u32>(), 15);
}

#[test]
fn a_bad_record_can_be_mended_whichever_process_met_it() {
    for bad in 0..4 {
        let (input, state) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let write = |file, text| fs::write(input.path().join(format!("{file}.jsonl")), text).unwrap();
        let run = || {
            on(2, |_, context| {
                let (numbers, mut sum) = (files::source(input.path()).json(), 0);
                context.checkpoint(state.path()).run_until_caught_up(total(numbers, &mut sum)).map(|()| sum).ok()
            })
        };
        (0..4).for_each(|file| write(file, if file == bad { "one\n" } else { "1\n" }));
        assert_eq!(run(), [None, None]);
        write(bad, "10\n");
        assert_eq!(run(), [Some(13), Some(0)]);
    }
}

#[test]
fn processes_that_do_not_share_the_checkpoint_are_refused() {
    let ended = on(2, |_, context| {
        let state = tempfile::tempdir().unwrap();
        context.checkpoint(state.path()).run_until_caught_up(total(memory::source([[1]]).cloned(), &mut 0)).unwrap_err()
    });
    assert!(ended.iter().all(|error| error.to_string().contains("must share the checkpoint")), "{ended:?}");
}
