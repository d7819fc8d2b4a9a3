//! A real process, killed with SIGKILL over and over. `CRASH_KILLS` and `CRASH_SEED` give the long form.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::thread;
use std::time::Duration;

use rand::prelude::*;
use streaming_tests::kafka::{TIMEOUT, eventually};
#[cfg(feature = "s3")]
use streaming_tests::s3::Prefix;

use crate::support::{copy_of, directory};
use crate::target::{Process, STEPS, Target, setting};

impl Target {
    fn survives_kills(&self) {
        let checkpoint = directory();
        self.survives_kills_of(|| self.command(&checkpoint));
    }

    fn survives_kills_of(&self, job: impl Fn() -> Command) {
        let (kills, mut random) = (setting("CRASH_KILLS", 22), StdRng::seed_from_u64(setting("CRASH_SEED", 0)));
        let mut unreached = BTreeSet::from(STEPS);
        let mut steps = STEPS.iter().cycle();
        let mut killed = 0;
        while killed < kills || !unreached.is_empty() {
            assert!(killed < kills + 60, "these steps were never reached: {unreached:?}");
            let mut command = job();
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
        self.judge(job());
        println!("survived {killed} kills");
    }
}

#[test]
fn files_get_each_record_once() {
    Target::files().survives_kills();
}

#[test]
#[ignore = "needs Kafka"]
fn kafka_gets_each_record_once() {
    Target::kafka().survives_kills();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_gets_each_record_once() {
    Target::postgres().survives_kills();
}

#[test]
#[ignore = "needs Kafka"]
fn a_thawed_process_is_fenced_by_its_replacement() {
    let (target, checkpoint) = (Target::kafka(), directory());
    let frozen = Process::spawn(target.command(&checkpoint).args(["--at", "committing", "--after", "9", "--freeze"]));
    assert!(frozen.says("trapped", TIMEOUT));
    let second = target.command(&checkpoint).output().unwrap();
    assert!(String::from_utf8_lossy(&second.stderr).contains("another run is using it"));

    // As when the directory is on a volume that has moved to another machine.
    let moved = copy_of(&checkpoint);
    let replacement = Process::spawn(&mut target.command(&moved));
    assert!(replacement.says("started", TIMEOUT));
    assert_fails_once_thawed(frozen);
    drop(replacement);
    target.judge(target.command(&moved));
}

fn assert_fails_once_thawed(mut frozen: Process) {
    assert!(Command::new("sh").args(["-c", &format!("kill -CONT {}", frozen.child.id())]).status().unwrap().success());
    eventually("the thawed process exits", || frozen.child.try_wait().unwrap().is_some());
    assert_eq!(frozen.child.wait().unwrap().code(), Some(1));
}

#[test]
#[cfg(feature = "s3")]
#[ignore = "needs S3"]
fn a_checkpoint_in_s3_survives_kills() {
    let (target, prefix) = (Target::files(), Prefix::shared());
    target.survives_kills_of(|| prefix.reachable(target.command(&prefix.url)));
}

#[test]
#[cfg(feature = "s3")]
#[ignore = "needs S3 and Kafka"]
fn a_process_that_thaws_at_any_step_does_a_checkpoint_in_s3_no_harm() {
    let (target, prefix) = (Target::kafka(), Prefix::shared());
    let job = || prefix.reachable(target.command(&prefix.url));
    for step in ["log entry durable", "snapshot taken", "state durable", "file written", "checkpoint durable"] {
        let frozen = Process::spawn(job().args(["--at", step, "--after", "3", "--freeze"]));
        assert!(frozen.says("trapped", TIMEOUT));
        let replacement = Process::spawn(&mut job());
        assert!(replacement.says("started", TIMEOUT));
        assert_fails_once_thawed(frozen);
    }
    target.judge(job());
}

#[test]
fn a_full_disk_stops_the_job_and_loses_nothing() {
    let (target, checkpoint) = (Target::files(), directory());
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
    target.judge(target.command(&checkpoint));
}
