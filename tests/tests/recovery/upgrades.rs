//! A checkpoint meets edited code.

use serde::{Deserialize, Serialize};
use streaming_core::Source;
use streaming_core::memory::{Collect, Collected};
use streaming_core::prelude::*;
use streaming_tests::pipelines::fail_if;
use tempfile::TempDir;

use crate::support::{assert_fails, contents, context, copy_of, directory};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Tally {
    count: u64,
    note: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Narrow {
    Number(u32),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Wide {
    Number(u64),
}

stream!(
    #[batch(1s)]
    fn original(words: DStream<&str>, crash: bool, out: Sink<(&str, u64)>) {
        let counts: DStream<(&str, u64)> = words
            .map(|word| (word, 1))
            .update_state_by_key(|ones: &[u64], old| Some(old.unwrap_or(0) + ones.len() as u64));
        counts.write_to(out);
        words.foreach_rdd(|_| fail_if(*crash));
    }

    #[batch(1s)]
    fn edited(more: DStream<&str>, words: DStream<&str>, out: Sink<(String, u64)>, added: Sink<u64>) {
        let counts: DStream<(String, u64)> = words
            .union(more)
            .filter(|word| *word != "b")
            .map(|word| (word.to_owned(), 10))
            .update_state_by_key(|tens: &[u64], old| Some(old.unwrap_or(0) + tens.iter().sum::<u64>()));
        let recent: DStream<u64> = words.count_by_window(9s);
        counts.write_to(out);
        recent.write_to(added);
    }

    #[batch(1s)]
    fn retyped(words: DStream<&str>, out: Sink<(&str, u64)>) {
        let counts: DStream<(&str, Tally)> =
            words.map(|word| (word, ())).update_state_by_key(|seen, old: Option<Tally>| {
                Some(Tally { count: old.map_or(0, |old| old.count) + seen.len() as u64, note: String::new() })
            });
        counts.map(|(word, tally)| (word, tally.count)).write_to(out);
    }

    #[batch(1s)]
    fn renamed(lines: DStream<&str>, results: Sink<(&str, u64)>) {
        let totals: DStream<(&str, u64)> =
            lines.map(|word| (word, ())).update_state_by_key(|seen, old| Some(old.unwrap_or(0) + seen.len() as u64));
        totals.write_to(results);
    }

    #[batch(1s)]
    fn stateless(words: DStream<&str>, out: Sink<(&str, u64)>) {
        words.count_by_value().write_to(out);
    }

    #[batch(1s)]
    fn narrow(words: DStream<&str>) {
        let sums: DStream<(&str, u32)> = words.map(|word| (word, 1)).reduce_by_key_and_window(|a, b| a + b, 8s, 2s);
        let records: DStream<Narrow> = words.map(|_| Narrow::Number(1)).window(8s, 2s);
        sums.foreach_rdd(|_| ());
        records.foreach_rdd(|_| ());
    }

    #[batch(1s)]
    fn wide(words: DStream<&str>, length: std::time::Duration, out: Sink<(&str, u64)>) {
        let sums: DStream<(&str, u64)> = words.map(|word| (word, 1)).reduce_by_key_and_window(|a, b| a + b, length, 2s);
        let records: DStream<Wide> = words.map(|_| Wide::Number(1)).window(8s, 2s);
        let total: DStream<(&str, u64)> = records.map(|Wide::Number(n)| ("records", n)).reduce_by_key(|a, b| a + b);
        sums.union(total).write_to(out);
    }
);

/// One `a` in each batch.
fn words(batches: usize) -> impl for<'b> Source<'b, &'b str> {
    memory::source(vec![["a"]; batches]).text()
}

struct Counts(Collected<(String, u64)>);

impl Counts {
    fn new() -> Self {
        Self(memory::sink().1)
    }

    fn sink(&self) -> Collect<(String, u64)> {
        self.0.sink()
    }

    fn all(&self) -> Vec<u64> {
        self.0.records().into_iter().map(|(_, count)| count).collect()
    }
}

fn counted_to_five() -> (TempDir, Counts) {
    let checkpoint = directory();
    context(&checkpoint).threads(1).run_until_caught_up(original(words(5), false, Counts::new().sink())).unwrap();
    (checkpoint, Counts::new())
}

#[test]
fn state_outlives_new_closures_steps_inputs_outputs_and_threads() {
    let ((checkpoint, counts), (added, recent)) = (counted_to_five(), memory::sink::<u64>());
    context(&checkpoint).threads(3).run_until_caught_up(edited(words(1), words(6), counts.sink(), added)).unwrap();
    context(&checkpoint).drop_state("recent").run_until_caught_up(original(words(7), false, counts.sink())).unwrap();
    assert_eq!((counts.all(), recent.records()), (vec![25, 26], vec![1]));
}

#[test]
fn another_type_is_refused_until_it_is_migrated_or_dropped() {
    let (checkpoint, counts) = counted_to_five();
    let (before, copy) = (contents(&checkpoint), copy_of(&checkpoint));
    let refused = context(&checkpoint).run_until_caught_up(retyped(words(6), counts.sink()));
    assert_fails(refused, &["`counts`", "`u64`", "{count: u64, note: str}", "migrate_state", "drop_state"]);
    assert_eq!(contents(&checkpoint), before);

    let dropped = Counts::new();
    for batches in [5, 6, 7] {
        let migrating = context(&checkpoint)
            .migrate_state("counts", |count: u64| (count * 100).to_string())
            .migrate_state("counts", |note: String| Tally { count: note.parse().unwrap(), note });
        migrating.run_until_caught_up(retyped(words(batches), counts.sink())).unwrap();
        context(&copy).drop_state("counts").run_until_caught_up(retyped(words(batches), dropped.sink())).unwrap();
    }
    assert_eq!((counts.all(), dropped.all()), (vec![501, 502], vec![1, 2]));

    let same_type = context(&checkpoint).migrate_state("counts", |tally: Tally| tally);
    assert_fails(same_type.run_until_caught_up(retyped(words(8), counts.sink())), &["must change the type"]);
}

#[test]
fn what_is_renamed_or_removed_is_refused_until_that_is_confirmed() {
    let (checkpoint, counts) = counted_to_five();
    let before = contents(&checkpoint);
    let refused = context(&checkpoint).run_until_caught_up(stateless(words(6), counts.sink()));
    assert_fails(refused, &[r#".drop_state("counts")"#]);
    let refused = context(&checkpoint).run_until_caught_up(renamed(words(6), counts.sink()));
    assert_fails(refused, &[r#".rename_state("counts", "totals")"#]);
    let renaming = || context(&checkpoint).rename_state("counts", "totals");
    assert_fails(
        renaming().run_until_caught_up(renamed(words(6), counts.sink())),
        &[r#".rename_input("words", "lines")"#],
    );
    assert_eq!(contents(&checkpoint), before);

    for batches in [6, 7] {
        renaming().rename_input("words", "lines").run_until_caught_up(renamed(words(batches), counts.sink())).unwrap();
    }
    let anew = context(&checkpoint).drop_state("totals").drop_input("lines");
    anew.run_until_caught_up(stateless(words(1), counts.sink())).unwrap();
    assert_eq!(counts.all(), [6, 7, 1]);
}

#[test]
fn after_a_crash_edited_code_neither_repeats_nor_loses_output() {
    let (checkpoint, counts) = counted_to_five();
    assert_fails(context(&checkpoint).run_until_caught_up(original(words(7), true, counts.sink())), &["crash"]);
    let renaming = context(&checkpoint).rename_state("counts", "totals").rename_input("words", "lines");
    assert_fails(renaming.run_until_caught_up(renamed(words(7), counts.sink())), &["`out`", "stop it gracefully"]);

    let graph = edited(words(0), words(7), counts.sink(), memory::sink::<u64>().0);
    context(&checkpoint).run_until_caught_up(graph).unwrap();
    assert_eq!(counts.all(), [6, 25]);
}

#[test]
fn windows_migrate_and_a_type_without_a_shape_is_still_checked() {
    let (checkpoint, counts, length) = (directory(), Counts::new(), std::time::Duration::from_secs(8));
    context(&checkpoint).run_until_caught_up(narrow(words(3))).unwrap();
    let sums = || context(&checkpoint).migrate_state("sums", |sum: u32| u64::from(sum) * 10);
    assert_fails(sums().run_until_caught_up(wide(words(4), length * 2, counts.sink())), &["`sums`", "of 8s", "of 16s"]);
    assert_fails(sums().run_until_caught_up(wide(words(4), length, counts.sink())), &["`records`", "has changed"]);

    for batches in [3, 4, 6] {
        let both = sums().migrate_state("records", |Narrow::Number(n)| Wide::Number(u64::from(n) * 100));
        both.run_until_caught_up(wide(words(batches), length, counts.sink())).unwrap();
    }
    assert_eq!(counts.all(), [31, 301, 33, 303]);
}
