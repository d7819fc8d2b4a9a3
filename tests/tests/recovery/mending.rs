//! A bad record can be mended or removed, although its batch was logged.

use std::fs;
use std::path::Path;

use streaming_core::Result;
use streaming_core::memory::Collected;
use streaming_core::prelude::*;

stream!(
    #[batch(1s)]
    fn total(numbers: DStream<u64>, out: Sink<u64>) {
        let total: DStream<((), u64)> = numbers
            .map(|number| ((), number))
            .update_state_by_key(|numbers: &[u64], total| Some(total.unwrap_or(0) + numbers.iter().sum::<u64>()));
        total.values().write_to(out);
    }
);

fn run(root: &Path, totals: &Collected<u64>) -> Result<u64> {
    let graph = total(files::source(root.join("in")).json(), totals.sink());
    StreamingContext::new().checkpoint(root.join("state")).max_batch_bytes(4096).run_until_caught_up(graph)?;
    Ok(*totals.records().last().unwrap())
}

/// The total, after a first run stopped on line 5,001 of `b.jsonl` and `change` was made to that file.
fn total_after(change: impl FnOnce(&Path)) -> u64 {
    let (root, (_, totals)) = (tempfile::tempdir().unwrap(), memory::sink());
    let input = root.path().join("in");
    fs::create_dir(&input).unwrap();
    fs::write(input.join("a.jsonl"), "1\n".repeat(5000)).unwrap();
    fs::write(input.join("b.jsonl"), "2\n".repeat(5000) + "three\n" + &"4\n".repeat(5000)).unwrap();
    for _ in 0..2 {
        let error = run(root.path(), &totals).unwrap_err().to_string();
        assert!(error.contains("b.jsonl") && error.contains("5001"), "{error}");
    }
    change(&input.join("b.jsonl"));
    run(root.path(), &totals).unwrap()
}

fn mended(path: &Path) -> String {
    fs::read_to_string(path).unwrap().replace("three", "3")
}

#[test]
fn a_line_is_mended_in_place() {
    assert_eq!(total_after(|path| fs::write(path, mended(path)).unwrap()), 35_003);
}

#[test]
fn a_line_is_mended_by_an_editor_that_replaces_the_file() {
    let replace = |path: &Path| {
        fs::write(path.with_extension("tmp"), mended(path)).unwrap();
        fs::rename(path.with_extension("tmp"), path).unwrap();
    };
    assert_eq!(total_after(replace), 35_003);
}
