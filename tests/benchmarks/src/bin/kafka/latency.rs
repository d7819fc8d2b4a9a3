//! `kafka-latency`: our job, and the probe that feeds and reads the job of every engine.

use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::consumer::BaseConsumer;
use streaming_core::prelude::*;

use crate::clients::{self, PARTITIONS, TIMEOUT, Writer, sleep_until};
use crate::{Pass, Result, Topics};

/// A batch takes about 4 ms, so at 5 ms the job is slow to make up for a stall. At 10 ms every record waits longer.
const BEST_INTERVAL_MS: u64 = 7;

/// Sent each millisecond.
const BURST: usize = 50;
const RECORDS_PER_PASS: usize = 4000 * BURST;
const RECORD_BYTES: usize = 100;
/// How long the probe reads on after the last record, in case one comes again.
const LINGER: Duration = Duration::from_millis(500);

stream!(
    #[batch(interval)]
    fn copy(values: DStream<&[u8]>, interval: Duration, out: Sink<&[u8]>) {
        values.write_to(out);
    }
);

/// Runs until it is stopped.
pub fn job(topics: &Topics) -> Result {
    let interval = std::env::var("KAFKA_INTERVAL_MS").map_or(Ok(BEST_INTERVAL_MS), |millis| millis.parse())?;
    let values = kafka::source(&topics.brokers, [&topics.input]).bytes();
    let out = kafka::sink(&topics.brokers, &topics.output).bytes();
    let checkpoint = tempfile::tempdir()?;
    let context = StreamingContext::new().threads(2).checkpoint(checkpoint.path());
    Ok(context.start(copy(values, Duration::from_millis(interval), out))?.await_termination()?)
}

/// Sends without a pause between passes. Fails unless each record comes out once.
pub fn probe(topics: &Topics, passes: usize) -> Result {
    let writer = Writer::new(&topics.brokers, &topics.input, "1")?;
    let reader = clients::reader(&topics.brokers, &topics.output, &[])?;
    // The job is up once it has passed on a record of each partition.
    (0..PARTITIONS as usize).try_for_each(|partition| writer.send(partition, b"hello"))?;
    for _ in 0..PARTITIONS {
        reader.poll(TIMEOUT).ok_or("the job passes nothing on")??;
    }
    let (start, records) = (Instant::now(), passes * RECORDS_PER_PASS);
    let mut latencies = std::thread::scope(|scope| {
        let sending = scope.spawn(|| send(&writer, start, records));
        let latencies = receive(&reader, start, records);
        sending.join().expect("sending does not panic").and(latencies)
    })?;
    for pass in latencies.chunks_mut(RECORDS_PER_PASS) {
        let (_, &mut p99, _) = pass.select_nth_unstable(RECORDS_PER_PASS * 99 / 100);
        Pass { records: RECORDS_PER_PASS as u64, time: p99, checksum: Vec::new() }.print();
    }
    Ok(())
}

/// Latency counts from here, so that a sender that was held up hides nothing.
fn due(start: Instant, number: usize) -> Instant {
    start + Duration::from_millis((number / BURST) as u64)
}

fn send(writer: &Writer<'_>, start: Instant, records: usize) -> Result {
    let mut value = [b'.'; RECORD_BYTES];
    for number in 0..records {
        if number % BURST == 0 {
            sleep_until(due(start, number));
        }
        value[..8].copy_from_slice(&(number as u64).to_le_bytes());
        writer.send(number / BURST, &value)?;
    }
    writer.flush();
    Ok(())
}

/// Each record's latency, by its number.
fn receive(reader: &BaseConsumer, start: Instant, records: usize) -> Result<Vec<Duration>> {
    let (mut latencies, mut missing) = (vec![None; records], records);
    while let Some(message) = reader.poll(if missing > 0 { TIMEOUT } else { LINGER }) {
        let message = message?;
        let value = message.payload().filter(|value| value.len() == RECORD_BYTES);
        let number = u64::from_le_bytes(*value.and_then(<[u8]>::first_chunk).ok_or("a record was changed")?) as usize;
        let latency = latencies.get_mut(number).ok_or("a record was made up")?;
        if latency.replace(due(start, number).elapsed()).is_some() {
            return Err(format!("record {number} came twice").into());
        }
        missing -= 1;
    }
    latencies.into_iter().collect::<Option<_>>().ok_or_else(|| format!("{missing} records never came").into())
}
