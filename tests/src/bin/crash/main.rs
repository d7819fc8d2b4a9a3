//! Runs the crash test's job. It prints a line once it has recovered, and can signal itself at a step of the protocol.
//! The environment can make it one process of a cluster.

mod job;
mod trap;

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use crossbeam::channel;
use signal_hook::consts::{SIGKILL, SIGSTOP};
use streaming_core::prelude::*;
use streaming_core::{BoxError, Sink, Source};

use self::job::{Row, Timed, sums};
use self::trap::Trap;

#[derive(Parser)]
struct Options {
    checkpoint: PathBuf,
    /// `files`, `kafka` or `postgres`.
    sink: String,
    /// A directory, brokers or a URL.
    place: String,
    /// The subdirectory, topic or table of each of the two outputs.
    batches: String,
    windows: String,
    /// A directory or topic of numbers, to read instead of a rate source.
    #[arg(long)]
    from: Option<String>,
    /// Run as this many local processes.
    #[arg(long, default_value_t = 1)]
    processes: usize,
    /// Print the time of each batch.
    #[arg(long)]
    report: bool,
    /// The message of the library's log event at which to die.
    #[arg(long)]
    at: Option<String>,
    /// How many such events to let pass first.
    #[arg(long, default_value_t = 0)]
    after: usize,
    /// Freeze instead of dying.
    #[arg(long)]
    freeze: bool,
    /// Take no more numbers from the rate source, let the windows empty, and stop.
    #[arg(long)]
    finish: bool,
}

fn main() -> Result<(), BoxError> {
    let options = Options::parse();
    let signal = if options.freeze { SIGSTOP } else { SIGKILL };
    tracing::subscriber::set_global_default(Trap::new(options.at.clone(), options.after, signal))?;
    let place = &options.place;
    let rate = rate::source(170).limit(if options.finish { 0 } else { u64::MAX });
    let to_files = |name| files::sink(format!("{place}/{name}")).json_lines().roll_at_bytes(4096);
    let to_kafka = |topic| kafka::sink(place, topic).json();
    match (options.sink.as_str(), &options.from) {
        ("files", None) => options.run(rate, to_files),
        ("files", Some(directory)) => options.run(files::source(directory).json(), to_files),
        ("kafka", None) => options.run(rate, to_kafka),
        ("kafka", Some(topic)) => options.run(kafka::source(place, [topic]).json(), to_kafka),
        ("postgres", None) => options.run(rate, |table| streaming_core::postgres::sink(place, table)),
        (other, _) => Err(format!("there is no such job for {other}").into()),
    }
}

impl Options {
    fn run<N, S>(&self, numbers: N, sink: impl Fn(String) -> S) -> Result<(), BoxError>
    where
        N: for<'b> Source<'b, u64> + 'static,
        S: Sink<Row> + 'static,
    {
        let (report, (completed, batches)) = (self.report, channel::unbounded());
        let running = StreamingContext::new()
            .cluster(Cluster::launch(self.processes)?)
            .checkpoint(&self.checkpoint)
            .checkpoint_interval(Duration::from_millis(60))
            .on_batch_completed(move |batch| {
                if report {
                    println!("{}", batch.time.as_millis());
                }
                _ = completed.send(());
            })
            .start(sums(numbers, Timed(sink(self.batches.clone())), Timed(sink(self.windows.clone()))))?;
        println!("started");
        if self.finish {
            batches.iter().take(batches.len() + 20).for_each(drop);
            running.stop_handle().request();
        }
        Ok(running.await_termination()?)
    }
}
