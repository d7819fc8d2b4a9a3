//! Looking into a checkpoint.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use streaming_core::Inspection;
use streaming_core::prelude::*;

use crate::support::{contents, context, copy_of, directory};

stream! {
    #[batch(1s)]
    fn count(lines: DStream<&str>, out: Sink<(&str, u64)>) {
        let counts: DStream<(&str, u64)> = lines.count_by_value_and_window(60s, 1s);
        counts.write_to(out);
    }
}

fn command(checkpoint: &Path) -> (Option<i32>, String) {
    let ended = Command::new(env!("CARGO_BIN_EXE_inspect")).arg(checkpoint).output().unwrap();
    (ended.status.code(), String::from_utf8([ended.stdout, ended.stderr].concat()).unwrap())
}

#[test]
fn the_command_shows_positions_and_key_counts() {
    let (input, checkpoint) = (directory(), directory());
    let (code, text) = command(checkpoint.path());
    assert!(code == Some(2) && text.contains("there is no checkpoint"), "{text}");

    fs::write(input.path().join("words.txt"), "a\nrose\nis\na\nrose\n").unwrap();
    let job = count(files::source(input.path()).text(), memory::sink::<(String, u64)>().0);
    context(&checkpoint).run_until_caught_up(job).unwrap();
    let (code, text) = command(checkpoint.path());
    println!("{text}");
    let parts = ["run 1, on 1 process", "\"words.txt\"", "offset: 17, lines: 5", "step counts: 3 entries", "sink out"];
    assert!(code == Some(0) && parts.iter().all(|part| text.contains(part)) && text.ends_with("\nwhole\n"));
}

#[test]
fn damage_to_any_file_is_named_and_nothing_is_written() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/checkpoints/1");
    let whole = Inspection::of(copy_of(&fixture).path()).unwrap();
    assert!(whole.is_whole() && whole.logged.iter().map(|time| time.as_millis() / 1000).eq(18..=23), "{whole}");

    for (name, bytes) in contents(&fixture).into_iter().filter(|(name, _)| name != "lock") {
        let mut changed = bytes.clone();
        changed[bytes.len() - 1] ^= 1;
        for damaged in [Some(&changed[..]), Some(&bytes[..bytes.len() / 2]), None] {
            let checkpoint = copy_of(&fixture);
            let path = checkpoint.path().join(&name);
            damaged.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
            let (before, (code, text)) = (contents(&checkpoint), command(checkpoint.path()));
            assert!(code == Some(1) && text.contains(path.to_str().unwrap()), "{name}: {text}");
            assert!(contents(&checkpoint) == before);
        }
    }
}

#[test]
fn a_job_that_keeps_replacing_its_files_is_found_whole() {
    stream! {
        #[batch(1ms)]
        fn sums(numbers: DStream<u64>) {
            let sums: DStream<(u64, u64)> = numbers.map(|n| (n % 50, n)).reduce_by_key_and_window(|a, b| a + b, 9ms, 1ms);
            sums.foreach_rdd(|_, _| ());
        }
    }
    let checkpoint = directory();
    let context = StreamingContext::new().checkpoint(checkpoint.path()).checkpoint_interval(Duration::from_millis(20));
    let running = context.start(sums(rate::source(10_000))).unwrap();
    let mut covered = std::collections::BTreeSet::new();
    while covered.len() < 30 {
        let found = Inspection::of(checkpoint.path()).unwrap();
        assert!(found.is_whole() && !running.is_finished(), "{found}");
        covered.insert(found.covers);
    }
    running.stop().unwrap();
}
