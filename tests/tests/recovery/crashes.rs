//! A real process, killed with SIGKILL over and over. `CRASH_KILLS` and `CRASH_SEED` give the long form.

#[path = "../../src/bin/crash/job.rs"]
mod job;

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use crossbeam::channel::{self, Receiver};
use rand::prelude::*;
use streaming_core::ManualClock;
use streaming_core::prelude::*;
use streaming_tests::kafka::{TIMEOUT, Topic, eventually};
use streaming_tests::postgres::Database;
use tempfile::TempDir;

use self::job::{INTERVAL, Row, SLIDE, sums};
use crate::support::{contents, copy_of, directory};

/// The library's log events, one after each step of the protocol.
const STEPS: [&str; 11] = [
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

enum Target {
    Files(TempDir),
    Kafka([Topic; 2]),
    Postgres(Database),
}

impl Target {
    fn kafka() -> Self {
        Self::Kafka([Topic::new(2), Topic::new(2)])
    }

    fn command(&self, checkpoint: impl AsRef<Path>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crash"));
        command.arg(checkpoint.as_ref());
        match self {
            Self::Files(directory) => command.arg("files").arg(directory.path()).args(OUTPUTS),
            Self::Kafka([batches, windows]) => command.args(["kafka", &batches.brokers, &batches.name, &windows.name]),
            Self::Postgres(database) => command.args(["postgres", &database.url]).args(OUTPUTS),
        };
        command
    }

    fn rows(&self) -> Vec<Row> {
        let lines: Vec<String> = match self {
            Self::Files(directory) => {
                let files = OUTPUTS.iter().flat_map(|name| contents(directory.path().join(name)));
                let finished = files.filter(|(name, _)| !name.starts_with(['.', '_']));
                finished.flat_map(|(_, bytes)| bytes.lines().map(Result::unwrap).collect::<Vec<_>>()).collect()
            }
            Self::Kafka(topics) => topics.iter().flat_map(Topic::values).collect(),
            Self::Postgres(database) => database.query(
                "SELECT json_build_array(time, kind, key, value) FROM (TABLE batches UNION ALL TABLE windows) AS rows",
            ),
        };
        lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Lets the job finish. Its output must equal that of an undisturbed run over the same batches.
    fn judge(&self, checkpoint: impl AsRef<Path>) {
        assert!(self.command(checkpoint).arg("--finish").status().unwrap().success());
        let mut rows = self.rows();
        rows.sort();
        let of_kind = |kind: &'static str| rows.iter().filter(move |row| row.1 == kind);
        let mut inputs: Vec<_> = of_kind("input").map(|row| (row.0, row.3)).collect();
        inputs.sort_unstable();
        assert!(inputs.len() > 3, "the job got nowhere");
        assert!(inputs.iter().map(|input| input.1).eq(0..inputs.len() as i64), "input was lost or repeated");
        let sum = |kind| of_kind(kind).map(|row| row.3).sum::<i64>();
        assert_eq!(sum("tumbling"), sum("input"), "tumbling windows must add up to the input");

        let (clock, first_window) = (ManualClock::new(), of_kind("tumbling").next().unwrap().0);
        clock.advance(Duration::from_millis(first_window as u64) - SLIDE);
        let end = Time::from_millis(inputs[inputs.len() - 1].0 as u64) + SLIDE * 3 + INTERVAL;
        let numbers = memory::from_fn(|time| {
            let batch = inputs.iter().filter(|input| input.0 as u64 == time.as_millis());
            (time < end).then(|| batch.map(|input| input.1 as u64).collect())
        });
        let (out, seen) = memory::sink::<Row>();
        let context = StreamingContext::new().handle_signals(false).clock(clock);
        context.run_until_caught_up(sums(numbers.cloned(), out, seen.sink())).unwrap();
        let mut expected = seen.records();
        expected.sort();
        assert_eq!(rows.iter().zip(&expected).find(|(row, expected)| row != expected), None);
        assert_eq!(rows.len(), expected.len());
    }

    fn survives_kills(&self) {
        let setting = |name, default| env::var(name).map_or(default, |value| value.parse().unwrap());
        let (kills, mut random) = (setting("CRASH_KILLS", 22), StdRng::seed_from_u64(setting("CRASH_SEED", 0)));
        let (checkpoint, mut unreached) = (directory(), BTreeSet::from(STEPS));
        let mut steps = STEPS.iter().cycle();
        let mut killed = 0;
        while killed < kills || !unreached.is_empty() {
            assert!(killed < kills + 60, "these steps were never reached: {unreached:?}");
            let mut command = self.command(&checkpoint);
            let mut process = if killed % 3 == 2 {
                let process = Process::spawn(&mut command);
                if random.random_bool(0.7) {
                    process.says("started", TIMEOUT);
                }
                thread::sleep(Duration::from_micros(random.random_range(0..120_000)));
                process
            } else {
                let step = *steps.next().unwrap();
                let most = match step {
                    "checkpoint restored" => 1,
                    "batch replayed" => 2,
                    _ => 6,
                };
                let after = if unreached.contains(step) && killed > kills { 0 } else { random.random_range(0..most) };
                let process = Process::spawn(command.args(["--at", step, "--after", &after.to_string()]));
                let first = process.lines.recv_timeout(TIMEOUT * 2).expect("the job should start");
                if first == "trapped" || (step != "batch replayed" && process.says("trapped", TIMEOUT)) {
                    unreached.remove(step);
                }
                process
            };
            process.child.kill().unwrap();
            assert_eq!(process.child.wait().unwrap().signal(), Some(9), "the job ended by itself");
            killed += 1;
        }
        self.judge(&checkpoint);
        println!("survived {killed} kills");
    }
}

/// Killed when dropped, so that a failed test leaves none behind.
struct Process {
    child: Child,
    lines: Receiver<String>,
}

impl Process {
    fn spawn(command: &mut Command) -> Self {
        let (mut child, (sender, lines)) = (command.stdout(Stdio::piped()).spawn().unwrap(), channel::unbounded());
        let output = BufReader::new(child.stdout.take().unwrap());
        thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines }
    }

    fn says(&self, line: &str, within: Duration) -> bool {
        std::iter::from_fn(|| self.lines.recv_timeout(within).ok()).any(|said| said == line)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn files_get_each_record_once() {
    Target::Files(directory()).survives_kills();
}

#[test]
#[ignore = "needs Kafka"]
fn kafka_gets_each_record_once() {
    Target::kafka().survives_kills();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_gets_each_record_once() {
    let database = Database::shared();
    for table in OUTPUTS {
        database.query(&format!("CREATE TABLE {table} (time bigint, kind text, key bigint, value bigint)"));
    }
    Target::Postgres(database).survives_kills();
}

#[test]
#[ignore = "needs Kafka"]
fn a_thawed_process_is_fenced_by_its_replacement() {
    let (target, checkpoint) = (Target::kafka(), directory());
    let mut frozen =
        Process::spawn(target.command(&checkpoint).args(["--at", "committing", "--after", "9", "--freeze"]));
    assert!(frozen.says("trapped", TIMEOUT));
    let second = target.command(&checkpoint).output().unwrap();
    assert!(String::from_utf8_lossy(&second.stderr).contains("another run is using it"));

    // As when the directory is on a volume that has moved to another machine.
    let moved = copy_of(&checkpoint);
    let replacement = Process::spawn(&mut target.command(&moved));
    assert!(replacement.says("started", TIMEOUT));
    assert!(Command::new("sh").args(["-c", &format!("kill -CONT {}", frozen.child.id())]).status().unwrap().success());
    eventually("the thawed process exits", || frozen.child.try_wait().unwrap().is_some());
    assert_eq!(frozen.child.wait().unwrap().code(), Some(1));
    drop(replacement);
    target.judge(&moved);
}

#[test]
fn a_full_disk_stops_the_job_and_loses_nothing() {
    let (target, checkpoint) = (Target::Files(directory()), directory());
    let mut messages = String::new();
    // No file may grow past this many blocks of 512 bytes.
    for blocks in [0, 1, 2, 3, 4, 6, 8, 0, 5] {
        let (job, mut limited) = (target.command(&checkpoint), Command::new("sh"));
        limited.args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""), "sh"]);
        let ended = limited.arg(job.get_program()).args(job.get_args()).output().unwrap();
        let message = String::from_utf8_lossy(&ended.stderr);
        assert!(ended.status.code() == Some(1) && message.contains("too large"), "{message}");
        messages += &message;
    }
    assert!(messages.contains(&format!("cannot write {}", checkpoint.path().join("checkpoint").display())));
    target.judge(&checkpoint);
}
