//! The macro works wherever it is written, and whatever names are around it. `elsewhere/` has more of this.

#![deny(warnings)]

use std::time::Duration;

use streaming_core::prelude::*;

use crate::written;

#[test]
fn in_macro_rules_and_twice_in_a_function() {
    macro_rules! pipeline {
        ($name:ident, $every:expr, $record:ty, $operator:ident, $f:expr) => {
            stream! {
                #[batch($every)]
                fn $name(lines: DStream<&str>, out: Sink<$record>) {
                    let mapped: DStream<$record> = lines.$operator($f);
                    let recent: DStream<$record> = mapped.window($every);
                    recent.write_to(out);
                }
            }
        };
    }
    macro_rules! forward {
        ($function:item) => {
            stream! { $function }
        };
    }
    pipeline!(lengths, 1s, usize, map, |line| line.len());
    pipeline!(words, 2s, &str, flat_map, |line| line.split(' '));
    forward! {
        #[batch(1s)]
        fn copy(lines: DStream<&str>, out: Sink<&str>) {
            lines.write_to(out);
        }
    }
    assert_eq!(written!(usize, [["a b"]], |lines, out| lengths(lines, out)).unwrap(), [3]);
    assert_eq!(written!(String, [["a b"]], |lines, out| words(lines, out)).unwrap(), ["a", "b"]);
    assert_eq!(written!(String, [["a b"]], |lines, out| copy(lines, out)).unwrap(), ["a b"]);
}

#[test]
fn with_local_types_and_shadowed_names() {
    #[allow(dead_code)]
    mod shadowed {
        pub struct Result;
        pub struct Vec;
        pub struct Option;
        pub struct Some;
        pub struct None;
        pub struct Ok;
        pub struct String;
        pub trait Clone {}
        pub trait Send {}
    }
    #[allow(unused_imports)]
    use shadowed::*;

    #[derive(serde::Serialize, serde::Deserialize, Clone)]
    struct Word<'a>(&'a str);

    stream! {
        #[batch(1s)]
        pub fn job(lines: DStream<&str>, tick: usize, batch: usize, plan: usize, rdd: usize, out: Sink<usize>) {
            let state: DStream<Word<'_>> = lines.map(Word).window(2s);
            let finish = state.map(|record| record.0.len());
            finish.map(|length| length + tick + batch + plan + rdd).write_to(out);
        }
    }
    let lengths = written!(usize, [["a"], ["bb"]], |lines, out| job(lines, 10, 20, 30, 40, out));
    assert_eq!(lengths.unwrap(), [101, 101, 102]);
}

#[test]
fn a_fragment_of_another_crate_keeps_state_for_each_call() {
    stream! {
        fn totals_of_lines(lines: DStream<&str>, each: u64) -> DStream<u64> {
            let totals: DStream<(&str, u64)> = streaming_elsewhere::totals(lines.map(|line| (line, *each)), 1s);
            totals.values()
        }

        #[batch(1s)]
        fn twice(lines: DStream<&str>, out: Sink<u64>) {
            let ones: DStream<u64> = totals_of_lines(lines, 1);
            let tens: DStream<u64> = totals_of_lines(lines, 10);
            ones.union(tens).write_to(out);
        }
    }
    assert_eq!(written!(u64, [["a"], ["a"]], |lines, out| twice(lines, out)).unwrap(), [1, 10, 2, 20]);
    let totals = written!((String, u64), [["a", "bb"]], |lines, out| streaming_elsewhere::long_lines(lines, 2, 0, out));
    assert_eq!(totals.unwrap(), [("bb".into(), 1)]);
}

#[test]
fn parameters_of_every_kind() {
    stream! {
        #[batch(every)]
        fn job(
            lines: DStream<&str>,
            every: Duration,
            keep: impl Fn(&str) -> bool + Sync,
            mut batches: u64,
            counts: &mut Vec<(u64, u64)>,
            out: Sink<&str>,
        ) {
            let lower: DStream<&str> = lines.map(str::to_lowercase).by_ref();
            let words: DStream<&str> = lower.flat_map(|line| line.split(' ')).filter(|word| keep(word));
            words.foreach_rdd(|rdd| {
                *batches += 1;
                counts.push((*batches, rdd.count()));
            });
            words.write_to(out);
        }
    }
    let (mut counts, every) = (Vec::new(), Duration::from_secs(1));
    let words =
        written!(String, [["A B C"], ["D"]], |lines, out| job(lines, every, |word| word != "b", 0, &mut counts, out));
    assert_eq!(words.unwrap(), ["a", "c", "d"]);
    assert_eq!(counts, [(1, 2), (2, 1)]);
}

#[test]
fn parameters_are_free_again_after_the_run() {
    struct Log<'a>(&'a str, Vec<u64>);
    type Labels<'a> = std::sync::Mutex<Vec<&'a str>>;
    stream! {
        fn labelled(lines: DStream<&str>, labels: &Labels<'_>) -> DStream<&str> {
            lines.filter(|line| labels.lock().unwrap().contains(line))
        }

        #[batch(1s)]
        fn passing(lines: DStream<&str>, labels: &Labels<'_>, out: Sink<&str>) {
            let known: DStream<&str> = labelled(lines, labels);
            known.write_to(out);
        }

        #[batch(1s)]
        fn job(lines: DStream<&str>, log: &mut Log<'_>, labels: &Labels<'_>, names: &[&str], out: Sink<&str>) {
            lines.foreach_rdd(|rdd| log.1.push(rdd.count() + labels.lock().unwrap().len() as u64));
            lines.map(|_| names[0]).write_to(out);
        }
    }
    let name = String::from("a");
    let (mut log, mut labels) = (Log(&name, Vec::new()), Labels::new(vec![&name]));
    for _ in 0..2 {
        let names = written!(String, [["b"]], |lines, out| job(lines, &mut log, &labels, &[&name], out));
        assert_eq!(names.unwrap(), ["a"]);
        labels.get_mut().unwrap().push(log.0);
    }
    assert_eq!(log.1, [2, 3]);
    assert_eq!(written!(String, [["a", "b"]], |lines, out| passing(lines, &labels, out)).unwrap(), ["a"]);
}

#[test]
fn the_declared_type_tells_what_a_bare_none_is() {
    stream! {
        #[batch(1s)]
        fn job(lines: DStream<&str>, out: Sink<(&str, u64)>) {
            let quiet: DStream<()> = lines.map(|line| (line, 7)).map_with_state::<&str, u64>(|_, _, value, state| {
                state.update(value.unwrap_or_default());
                None
            });
            quiet.state_snapshots().write_to(out);
        }
    }
    assert_eq!(written!((String, u64), [["a"]], |lines, out| job(lines, out)).unwrap(), [("a".into(), 7)]);
}

#[test]
fn closures_that_fail() {
    stream! {
        #[batch(1s)]
        fn sorted(lines: DStream<&str>, out: Sink<u64>) {
            let numbers: DStream<u64> = lines.try_map(|line| Ok(line.parse::<u64>()? + 1));
            let skipping = lines.try_map(str::parse::<u64>).skip_bad_records();
            numbers.union(skipping).union(numbers.dead_letters().map(|bad| bad.bytes.len() as u64)).write_to(out);
        }

        #[batch(1s)]
        fn failing(lines: DStream<&str>, out: Sink<u64>) {
            lines.foreach_rdd(|rdd| {
                rdd.collect().concat().parse::<u64>()?;
                Ok(())
            });
            let never: DStream<u64> = lines.map(|_| panic!("in map"));
            never.write_to(out);
            lines.foreach_rdd(|_| panic!("not reached"));
            lines.foreach_partition(|_| todo!());
        }
    }
    assert_eq!(written!(u64, [["7", "bad"]], |lines, out| sorted(lines, out)).unwrap(), [8, 7, 3]);
    let error = |line| written!(u64, [[line]], |lines, out| failing(lines, out)).unwrap_err().to_string();
    assert!(error("x").contains("invalid digit"));
    assert!(error("1").contains("`never`") && error("1").contains("in map"));
}
