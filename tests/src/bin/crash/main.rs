//! Runs the crash test's job. It prints a line once it has recovered, and can signal itself at a step of the protocol.

mod job;
mod trap;

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use crossbeam::channel;
use signal_hook::consts::{SIGKILL, SIGSTOP};
use streaming_core::prelude::*;
use streaming_core::{BoxError, Sink};

use self::job::{Row, sums};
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
    /// The message of the library's log event at which to die.
    #[arg(long)]
    at: Option<String>,
    /// How many such events to let pass first.
    #[arg(long, default_value_t = 0)]
    after: usize,
    /// Freeze instead of dying.
    #[arg(long)]
    freeze: bool,
    /// Take no new input, let the windows empty, and stop.
    #[arg(long)]
    finish: bool,
}

fn main() -> Result<(), BoxError> {
    let options = Options::parse();
    if let Some(step) = &options.at {
        let signal = if options.freeze { SIGSTOP } else { SIGKILL };
        tracing::subscriber::set_global_default(Trap::new(step, options.after, signal))?;
    }
    let place = &options.place;
    match options.sink.as_str() {
        "files" => options.run(|name| files::sink(format!("{place}/{name}")).json_lines().roll_at_bytes(4096)),
        "kafka" => options.run(|topic| kafka::sink(place, topic).json()),
        "postgres" => options.run(|table| streaming_core::postgres::sink(place, table)),
        other => Err(format!("there is no sink {other}").into()),
    }
}

impl Options {
    fn run<S: Sink<Row> + 'static>(&self, sink: impl Fn(String) -> S) -> Result<(), BoxError> {
        let numbers = rate::source(170).limit(if self.finish { 0 } else { u64::MAX });
        let (completed, batches) = channel::unbounded();
        let running = StreamingContext::new()
            .checkpoint(&self.checkpoint)
            .checkpoint_interval(Duration::from_millis(60))
            .on_batch_completed(move |_| _ = completed.send(()))
            .start(sums(numbers, sink(self.batches.clone()), sink(self.windows.clone())))?;
        println!("started");
        if self.finish {
            batches.iter().take(batches.len() + 20).for_each(drop);
            running.stop_handle().request();
        }
        Ok(running.await_termination()?)
    }
}
