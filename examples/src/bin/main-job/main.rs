//! Spark Streaming's classic job: read a Kafka topic, append to each line, keep the long ones and collect them.

mod feed;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use crossbeam::channel::{self, Sender};
use streaming_core::prelude::*;
use streaming_core::{BatchInfo, BoxError};

use self::feed::{Feed, Progress};

stream! {
    /// Tells `kept` how many lines of each batch pass the filter.
    #[batch(1s)]
    fn main_job(lines: DStream<&str>, kept: Sender<usize>) {
        let long: DStream<String> = lines.map(|line| [line, "111"].concat()).filter(|line| line.len() > 10);
        long.foreach_rdd(|rdd, _time| kept.send(rdd.collect().len()));
    }
}

/// Runs the main job. Without options it reads sample text for ten seconds, from a Kafka cluster inside this process.
#[derive(Parser)]
struct Options {
    /// Feed the cluster this text file, once.
    #[arg(long, value_name = "FILE", conflicts_with = "brokers")]
    input: Option<PathBuf>,
    /// Read from this Kafka cluster instead, until stopped.
    #[arg(long, value_name = "HOST:PORT")]
    brokers: Option<String>,
    /// The topic to read.
    #[arg(long, value_name = "T", default_value = "test")]
    topic: String,
    /// Serve the live page here, and not on the first free port of this machine from 4040.
    #[arg(long, value_name = "HOST:PORT")]
    page: Option<String>,
}

fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    match run(Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(Options { input, brokers, topic, page }: Options) -> Result<(), BoxError> {
    let page = page.map_or_else(web::serve, web::serve_at)?;
    writeln!(std::io::stdout(), "live page: {}", page.url())?;
    let (brokers, feed) = match brokers {
        Some(brokers) => (brokers, None),
        None => Feed::new(&topic).map(|feed| (feed.brokers(), Some(feed)))?,
    };
    let progress = Progress::default();
    let (kept, counts) = channel::unbounded();
    let context = StreamingContext::new();
    let (totals, stop) = (progress.clone(), context.stop_handle());
    let report = move |batch: &BatchInfo| {
        let kept: usize = counts.try_recv().unwrap_or(0);
        totals.add(batch.records, kept as u64);
        let (time, records, took) = (batch.time, batch.records, batch.processing_time);
        if writeln!(std::io::stdout(), "{time}: {records} records in, {kept} kept, {took:.1?}").is_err() {
            stop.request();
        }
    };

    let lines = kafka::source(brokers, [&topic]).text();
    let job = context.listener(page).on_batch_completed(report).start(main_job(lines, kept))?;
    match feed {
        None => job.await_termination()?,
        Some(feed) => {
            let fed = match input {
                Some(path) => feed.file(&path, &job, &progress),
                None => feed.samples(&job, &progress),
            };
            job.stop()?;
            fed?;
        }
    }
    Ok(writeln!(std::io::stdout(), "total: {} records in, {} kept", progress.records(), progress.kept())?)
}
