//! What the crash tests of one process and of a cluster share: where the job writes, and the judge of what it wrote.

#[path = "../../src/bin/crash/job.rs"]
pub mod job;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crossbeam::channel::{self, Receiver};
use streaming_core::ManualClock;
use streaming_core::prelude::*;
use streaming_tests::kafka::Topic;
use streaming_tests::postgres::Database;
use tempfile::TempDir;

use self::job::{INTERVAL, KEYS, Row, SLIDE, Timed, sums};

pub fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// The library's log events, one after each step of the protocol.
pub const STEPS: [&str; 11] = [
    "log entry written",
    "log entry durable",
    "committing",
    "committed",
    "batch replayed",
    "checkpoint restored",
    "snapshot taken",
    "file written",
    "state durable",
    "checkpoint durable",
    "file removed",
];
const OUTPUTS: [&str; 2] = ["batches", "windows"];

pub enum Target {
    Files(TempDir),
    Kafka([Topic; 2]),
    Postgres(Database),
}

impl Target {
    pub fn files() -> Self {
        Self::Files(tempfile::tempdir().unwrap())
    }

    pub fn postgres() -> Self {
        let database = Database::shared();
        for table in OUTPUTS {
            database.query(&format!("CREATE TABLE {table} (time bigint, kind text, key bigint, value bigint)"));
        }
        Self::Postgres(database)
    }

    pub fn kafka() -> Self {
        Self::Kafka([Topic::new(2), Topic::new(2)])
    }

    pub fn command(&self, checkpoint: impl AsRef<Path>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crash"));
        command.arg(checkpoint.as_ref());
        match self {
            Self::Files(directory) => command.arg("files").arg(directory.path()).args(OUTPUTS),
            Self::Kafka([batches, windows]) => command.args(["kafka", &batches.brokers, &batches.name, &windows.name]),
            Self::Postgres(database) => command.args(["postgres", &database.url]).args(OUTPUTS),
        };
        command
    }

    pub fn rows(&self) -> Vec<Row> {
        let lines: Vec<String> = match self {
            Self::Files(directory) => {
                let files = OUTPUTS.iter().flat_map(|name| fs::read_dir(directory.path().join(name)).unwrap());
                let finished = files.flatten().filter(|file| !file.file_name().to_string_lossy().starts_with('.'));
                let text: String = finished.map(|file| fs::read_to_string(file.path()).unwrap()).collect();
                text.lines().map(String::from).collect()
            }
            Self::Kafka(topics) => topics.iter().flat_map(Topic::values).collect(),
            Self::Postgres(database) => database.query(
                "SELECT json_build_array(time, kind, key, value) FROM (TABLE batches UNION ALL TABLE windows) AS rows",
            ),
        };
        lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Lets the job finish. Its output must equal that of an undisturbed run over the same batches.
    /// Gives the number of records that it has read.
    pub fn judge(&self, mut job: Command) -> usize {
        assert!(job.arg("--finish").status().unwrap().success());
        let mut rows = self.rows();
        rows.sort();
        let of_kind = |kind: &'static str| rows.iter().filter(move |row| row.1 == kind);
        let mut inputs: Vec<_> = of_kind("input").map(|row| (row.0, row.3)).collect();
        inputs.sort_unstable();
        assert!(inputs.len() > 3, "the job got nowhere");
        let mut numbers: Vec<_> = inputs.iter().map(|input| input.1).collect();
        numbers.sort_unstable();
        assert_eq!(numbers.iter().zip(0..).find(|(number, at)| *number != at), None, "input was lost or repeated");
        // Partitions move at their own paces, but the numbers of one key keep their order.
        for key in 0..KEYS {
            assert!(inputs.iter().map(|input| input.1).filter(|number| number % KEYS == key).is_sorted());
        }
        let sum = |kind| of_kind(kind).map(|row| row.3).sum::<i64>();
        assert_eq!(sum("tumbling"), sum("input"), "tumbling windows must add up to the input");

        let (clock, first_window) = (ManualClock::new(), of_kind("tumbling").next().unwrap().0);
        clock.advance(Duration::from_millis(first_window as u64) - SLIDE);
        let end = Time::from_millis(inputs[inputs.len() - 1].0 as u64) + SLIDE * 3 + INTERVAL;
        let numbers = memory::from_fn(|time| {
            let millis = time.as_millis().cast_signed();
            let batch = inputs[inputs.partition_point(|input| input.0 < millis)..].iter();
            let batch = batch.take_while(|input| input.0 == millis);
            (time < end).then(|| batch.map(|input| input.1 as u64).collect())
        });
        let (out, seen) = memory::sink::<Row>();
        let context = StreamingContext::new().handle_signals(false).clock(clock);
        context.run_until_caught_up(sums(numbers.cloned(), Timed(out), Timed(seen.sink()))).unwrap();
        let mut expected = seen.records();
        expected.sort();
        assert_eq!(rows.iter().zip(&expected).find(|(row, expected)| row != expected), None);
        assert_eq!(rows.len(), expected.len());
        inputs.len()
    }
}

/// Killed when dropped, so that a failed test leaves none behind.
pub struct Process {
    pub child: Child,
    pub lines: Receiver<String>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (errors, id, (sender, lines)) =
            (BufReader::new(child.stderr.take().unwrap()), child.id(), channel::unbounded());
        thread::spawn(move || errors.lines().map_while(Result::ok).for_each(|line| println!("  [{id}] {line}")));
        let output = BufReader::new(child.stdout.take().unwrap());
        thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines }
    }

    pub fn says(&self, line: &str, within: Duration) -> bool {
        let deadline = Instant::now() + within;
        std::iter::from_fn(|| self.lines.recv_deadline(deadline).ok()).any(|said| said == line)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
