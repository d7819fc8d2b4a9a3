//! `/metrics`, as Prometheus's own checker and the book see it.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write as _;
use std::process::{Command, Stdio};
use std::time::Duration;

use streaming_core::ManualClock;
use streaming_core::prelude::*;

use crate::support::{get, metric, once, page, watched};

stream! {
    #[batch(1s)]
    fn counting(lines: DStream<&str>, out: Sink<(&str, u64)>) {
        let words: DStream<&str> = lines.flat_map(|line| line.split(' '));
        let counts: DStream<(&str, u64)> = words.count_by_value_and_window(5s, 1s);
        counts.write_to(out);
        words.foreach_rdd(|_| ());
        words.foreach_rdd(|_| ());
    }
}

fn check(metrics: &str) {
    let mut command = Command::new("promtool");
    command.args(["check", "metrics"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut promtool = command.spawn().expect("promtool is not installed: see `.ci/run`");
    promtool.stdin.take().unwrap().write_all(metrics.as_bytes()).unwrap();
    let output = promtool.wait_with_output().unwrap();
    assert!(output.status.success(), "{}\n{metrics}", String::from_utf8_lossy(&output.stderr));
}

fn series(metrics: &str) -> Vec<&str> {
    metrics.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap().0).collect()
}

#[test]
#[ignore = "needs promtool"]
fn every_series_is_there_before_the_first_batch_and_passes_promtool() {
    let (page, clock, root) = (page(), ManualClock::new(), tempfile::tempdir().unwrap());
    check(&get(&page, "/metrics").body);

    let folder = root.path().join("a \"b\" \\ c\nd} 1");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("words"), "a rose is\na rose\n").unwrap();
    let graph = counting(files::source(&folder).text(), memory::sink::<(String, u64)>().0);
    let _job = watched(&page).clock(clock.clone()).checkpoint(root.path().join("state")).start(graph).unwrap();
    let before = get(&page, "/metrics").body;
    let partition = format!(r#"{}/a \"b\" \\ c\nd}} 1"#, root.path().display());
    let lag = format!(r#"source_lag_bytes{{stream="lines",partition="{partition}"}}"#);
    assert_eq!([metric(&page, "batches_total"), metric(&page, &lag)], [0.0, 17.0]);

    clock.advance(Duration::from_secs(1));
    once(&page, |status| status.totals.batches == 1 && status.streams[0].lag[0].behind == 0);
    let expected = [
        ("input_records_total", 2.0),
        (r#"stream_records_total{stream="words"}"#, 5.0),
        (r#"sink_records_total{stream="counts.write_to(out)"}"#, 3.0),
        (r#"state_keys{stream="counts"}"#, 3.0),
        ("last_batch_timestamp_seconds", 1.0),
    ];
    assert_eq!(expected.map(|(series, _)| (series, metric(&page, series))), expected);
    let after = get(&page, "/metrics").body;
    assert_eq!(series(&before), series(&after));
    assert_eq!(series(&after).len(), BTreeSet::from_iter(series(&after)).len(), "a series is there twice: {after}");
    [before, after].iter().for_each(|metrics| check(metrics));
}

#[test]
fn the_book_lists_every_metric() {
    let metrics = get(&page(), "/metrics").body;
    let served = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE streaming_")?.split(' ').next());
    let chapter = include_str!("../../../book/src/operating.md");
    let section = chapter.split("\n## ").find(|section| section.starts_with("Metrics")).unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let listed = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    assert_eq!(served.collect::<BTreeSet<_>>(), listed.collect());
}
