//! The sources that can be read again give each record once through a crash.

use std::fs;

use streaming_core::Source;
use streaming_core::prelude::*;
use streaming_tests::kafka::Topic;
use streaming_tests::pipelines::numbering;

use crate::support::{assert_fails, context, directory};

/// Adds a line before each of several runs, some of which crash after their output.
fn resumes<S: for<'b> Source<'b, &'b str>>(source: impl Fn() -> S, add: impl Fn(&str)) {
    let (checkpoint, (_, seen)) = (directory(), memory::sink::<(u64, String)>());
    let runs = [("a", true), ("b", false), ("c", true), ("d", true), ("e", false), ("f", false)];
    for (line, crash) in runs {
        add(line);
        let ended = context(&checkpoint).run_until_caught_up(numbering(source(), crash, seen.sink()));
        if crash { assert_fails(ended, &["crash"]) } else { ended.unwrap() }
    }
    assert_eq!(seen.records(), Vec::from_iter((1..).zip(runs.map(|(line, _)| line.to_owned()))));
}

#[test]
fn a_directory_resumes() {
    let input = directory();
    resumes(
        || files::source(input.path()).text(),
        |line| fs::write(input.path().join(line), format!("{line}\n")).unwrap(),
    );
}

#[test]
#[ignore = "needs Kafka"]
fn a_topic_resumes() {
    let topic = Topic::new(1);
    resumes(|| kafka::source(&topic.brokers, [&topic.name]).text(), |line| topic.write(0, [line]));
}
