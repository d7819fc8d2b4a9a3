//! Ranges, lag and outages of real sources.

use std::fs;
use std::io::Write as _;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use rdkafka::mocking::MockCluster;
use streaming_core::prelude::*;
use streaming_core::status::{Standing, Status};
use streaming_core::web::Page;
use streaming_core::{ManualClock, Running, Source};
use streaming_tests::kafka::Topic;

use crate::support::{copy, metric, once, page, sink, watched};

/// A job whose batches are small, and come when they are asked for.
struct Stepped {
    page: Page,
    clock: ManualClock,
    _job: Running,
}

impl Stepped {
    fn new(lines: impl for<'b> Source<'b, &'b str> + 'static) -> Self {
        let (page, clock) = (page(), ManualClock::new());
        let job = watched(&page).clock(clock.clone()).max_batch_bytes(4000).start(copy(lines, sink())).unwrap();
        Self { page, clock, _job: job }
    }

    fn tick(&self) -> Status {
        let done = self.page.status().totals.batches;
        self.clock.advance(Duration::from_millis(100));
        once(&self.page, |status| status.totals.batches > done)
    }

    fn tick_until(&self, holds: impl Fn(&Status) -> bool) -> Status {
        once(&self.page, |status| holds(status) || (self.tick(), false).1)
    }
}

fn lag(status: &Status) -> Vec<(&str, u64)> {
    status.streams[0].lag.iter().map(|lag| (&*lag.partition, lag.behind)).collect()
}

fn behind(status: &Status) -> u64 {
    lag(status).iter().map(|(_, behind)| behind).sum()
}

/// Where the kept batches start and end in `partition`, which they must cover without a gap.
fn covered(status: &Status, partition: &str) -> (u64, u64) {
    let spans = status.batches.iter().flat_map(|batch| &batch.spans).filter(|(_, span)| span.partition == partition);
    let spans: Vec<_> = spans.map(|(_, span)| (span.start, span.end)).collect();
    assert!(spans.windows(2).all(|pair| pair[0].1 == pair[1].0), "{spans:?}");
    (spans[0].0, spans[spans.len() - 1].1)
}

#[test]
#[ignore = "needs Kafka"]
fn kafka_tells_each_partitions_offsets_and_lag() {
    let topic = Topic::new(2);
    let [first, second] = [0, 1].map(|partition| format!("{}/{partition}", topic.name));
    topic.write(0, ["a line"; 300]);
    topic.write(1, ["a line"; 20]);
    let job = Stepped::new(kafka::source(&topic.brokers, [&topic.name]).text());
    assert_eq!(lag(&job.page.status()), [(&*first, 300), (&*second, 20)]);

    let status = job.tick_until(|status| status.totals.records == 320 && behind(status) == 0);
    assert_eq!([covered(&status, &first), covered(&status, &second)], [(0, 300), (0, 20)]);

    // More than is read ahead, so only the broker can have told how much there is.
    topic.write(1, vec!["a line"; 50_000]);
    let status = job.tick_until(|status| status.totals.records + behind(status) == 50_320);
    assert!(behind(&status) > 30_000 && lag(&status)[0].1 == 0, "{:?}", lag(&status));
    assert!(metric(&job.page, &format!(r#"source_lag_records{{stream="lines",partition="{second}"}}"#)) > 30_000.0);
}

#[test]
fn a_job_whose_brokers_are_down_does_not_claim_to_keep_up() {
    let (cluster, page) = (MockCluster::new(1).unwrap(), page());
    cluster.create_topic("test", 1, 1).unwrap();
    let _job = watched(&page).start(copy(kafka::source(cluster.bootstrap_servers(), ["test"]).text(), sink())).unwrap();
    cluster.broker_down(1).unwrap();
    let summary = once(&page, |status| status.standing == Standing::CutOff).summary;
    assert!(summary.starts_with("No input for `lines`: cannot reach Kafka at 127.0.0.1:"), "{summary}");
    assert_eq!([metric(&page, r#"source_up{stream="lines"}"#), metric(&page, "keeping_up")], [0.0, 0.0]);
    cluster.broker_up(1).unwrap();
    once(&page, |status| status.standing == Standing::KeepingUp);
}

#[test]
fn files_tell_their_ranges_and_the_bytes_that_are_left() {
    let (folder, text) = (tempfile::tempdir().unwrap(), "123456789\n".repeat(1000));
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(text.as_bytes()).unwrap();
    let packed = packed.finish().unwrap();
    fs::write(folder.path().join("a.txt"), &text).unwrap();
    fs::write(folder.path().join("b.txt.gz"), &packed).unwrap();

    let job = Stepped::new(files::source(folder.path()).text());
    let whole = 10_000 + packed.len() as u64;
    assert_eq!(behind(&job.page.status()), whole);
    let read = job.tick().totals.records;
    assert!(read < 1000);
    once(&job.page, |status| behind(status) == whole - 10 * read);
    let status = job.tick_until(|status| status.totals.records == 2000 && behind(status) == 0);
    assert_eq!([covered(&status, "a.txt"), covered(&status, "b.txt.gz")], [(0, 10_000); 2]);

    let job = Stepped::new(files::follow(folder.path().join("a.txt")).text());
    assert_eq!(behind(&job.page.status()), 10_000);
    let read = job.tick().totals.records;
    once(&job.page, |status| behind(status) == 10_000 - 10 * read);
}
