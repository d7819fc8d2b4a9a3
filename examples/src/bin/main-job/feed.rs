//! librdkafka's in-process cluster, fed no faster than the job reads it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use encoding_rs_io::DecodeReaderBytesBuilder;
use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use streaming_core::{BoxError, Running};

const PARTITIONS: usize = 8;
/// How much may be unread in a partition, and so the longest line. The cluster drops what exceeds 5 MiB.
const UNREAD_BYTES: usize = 4 << 20;
/// What a record takes beside its text, with room to spare.
const RECORD_OVERHEAD: usize = 32;
const PAUSE: Duration = Duration::from_millis(10);

const SAMPLE_TIME: Duration = Duration::from_secs(9);
const SAMPLES: [&str; 5] =
    ["a batch is a range of offsets", "tick", "records borrow from their batch", "a job", "lineage"];

/// The totals of the completed batches.
#[derive(Clone, Default)]
pub struct Progress(Arc<(AtomicU64, AtomicU64)>);

impl Progress {
    pub fn add(&self, records: u64, kept: u64) {
        self.0.0.fetch_add(records, Ordering::Relaxed);
        self.0.1.fetch_add(kept, Ordering::Relaxed);
    }

    pub fn records(&self) -> u64 {
        self.0.0.load(Ordering::Relaxed)
    }

    pub fn kept(&self) -> u64 {
        self.0.1.load(Ordering::Relaxed)
    }
}

pub struct Feed {
    producer: BaseProducer,
    cluster: MockCluster<'static, DefaultProducerContext>,
    topic: String,
}

impl Feed {
    pub fn new(topic: &str) -> Result<Self, BoxError> {
        let cluster = MockCluster::new(1)?;
        cluster.create_topic(topic, PARTITIONS as i32, 1)?;
        let producer = ClientConfig::new()
            .set("bootstrap.servers", cluster.bootstrap_servers())
            .set("delivery.report.only.error", "true")
            .set("message.max.bytes", UNREAD_BYTES.to_string())
            .set("queue.buffering.max.messages", "0")
            .create()?;
        Ok(Self { producer, cluster, topic: topic.to_owned() })
    }

    pub fn brokers(&self) -> String {
        self.cluster.bootstrap_servers()
    }

    /// Feeds the lines of a file in UTF-8, or in what its byte order mark says.
    pub fn file(&self, path: &Path, job: &Running, progress: &Progress) -> Result<(), BoxError> {
        let fed = File::open(path).map_err(BoxError::from).and_then(|file| {
            let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
            let lines = BufReader::new(text).lines().flat_map(|line| match line {
                // A carriage return by itself ends a line too.
                Ok(line) => {
                    line.strip_suffix('\r').unwrap_or(&line).split('\r').map(|line| Ok(line.to_owned())).collect()
                }
                Err(error) => vec![Err(error)],
            });
            self.lines(lines, job, progress)
        });
        Ok(fed.map_err(|error| format!("{}: {error}", path.display()))?)
    }

    pub fn samples(&self, job: &Running, progress: &Progress) -> Result<(), BoxError> {
        let started = Instant::now();
        let lines = SAMPLES.iter().cycle().enumerate().take_while(|_| started.elapsed() < SAMPLE_TIME);
        let paced = lines.map(|(index, line)| {
            if index % 100 == 0 {
                std::thread::sleep(PAUSE);
            }
            Ok(line.to_string())
        });
        self.lines(paced, job, progress)
    }

    /// Returns once the job has processed all lines, or has ended.
    fn lines(
        &self,
        lines: impl Iterator<Item = std::io::Result<String>>,
        job: &Running,
        progress: &Progress,
    ) -> Result<(), BoxError> {
        let wait_for = |sent: u64| {
            self.producer.flush(Duration::from_secs(60))?;
            while progress.records() < sent && !job.is_finished() {
                std::thread::sleep(PAUSE);
            }
            Ok::<_, BoxError>(())
        };
        let (mut sent, mut unread) = (0, [0; PARTITIONS]);
        for line in lines.take_while(|_| !job.is_finished()) {
            let at_line = |error: &dyn std::fmt::Display| format!("line {}: {error}", sent + 1);
            let line = line.map_err(|error| at_line(&error))?;
            let (partition, bytes) = (sent as usize % PARTITIONS, line.len() + RECORD_OVERHEAD);
            if unread[partition] + bytes > UNREAD_BYTES {
                wait_for(sent)?;
                unread.fill(0);
            }
            let record = BaseRecord::<(), _>::to(&self.topic).partition(partition as i32).payload(&line);
            self.producer.send(record).map_err(|(error, _)| at_line(&error))?;
            unread[partition] += bytes;
            sent += 1;
        }
        wait_for(sent)
    }
}
