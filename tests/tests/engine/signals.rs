//! Real signals. Each test runs itself again in a child process, which is the one that gets them.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::Instant;
use std::{env, fs, thread};

use streaming_core::Stop;
use streaming_core::prelude::*;

use crate::support::PATIENCE;

const SIGINT: i32 = 2;
const SIGTERM: i32 = 15;
const IN_CHILD: &str = "STREAMING_TEST_CHILD";

stream!(
    #[batch(10ms)]
    fn held(numbers: DStream<u32>, stop: Stop) {
        numbers.foreach_rdd(|_| {
            eprintln!("in hand");
            assert!(stop.wait(PATIENCE));
            eprintln!("stopping");
            io::stdin().read_to_end(&mut Vec::new()).map(drop)
        });
        numbers.foreach_rdd(|rdd| eprintln!("finished {:?}", rdd.collect()));
    }
);

fn job(context: &StreamingContext) -> impl Graph + use<> {
    held(memory::source([[1], [2]]).cloned(), context.stop_handle())
}

fn awaiting() {
    let context = StreamingContext::new();
    let graph = job(&context);
    context.start(graph).unwrap().await_termination().unwrap();
}

/// Runs `child` in a process, sends a signal for each line that it writes, and returns its end and its other lines.
fn signalled(child: fn(), signals: &[i32]) -> (ExitStatus, Vec<String>) {
    if env::var_os(IN_CHILD).is_some() {
        thread::spawn(move || {
            child();
            process::exit(0);
        });
        thread::park_timeout(PATIENCE);
        process::exit(1);
    }
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(IN_CHILD, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let input = child.stdin.take();
    for signal in signals {
        lines.next().unwrap();
        wait_for_handlers(child.id());
        assert!(Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", child.id())).status().unwrap().success());
    }
    // A child that heeds the signal says so and waits for its input to end. Any other has died by now.
    let heeded = lines.next();
    drop(input);
    (child.wait().unwrap(), heeded.into_iter().chain(lines).collect())
}

/// The first batch may start before the child has got to `await_termination`.
fn wait_for_handlers(child: u32) {
    let started = Instant::now();
    loop {
        let status = fs::read_to_string(format!("/proc/{child}/status")).unwrap();
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        if u64::from_str_radix(caught.trim(), 16).unwrap() & 1 << (SIGTERM - 1) != 0 {
            return;
        }
        assert!(started.elapsed() < PATIENCE, "signals are not handled");
        thread::yield_now();
    }
}

#[test]
fn either_signal_finishes_the_batch_in_hand() {
    for signal in [SIGINT, SIGTERM] {
        let (status, lines) = signalled(awaiting, &[signal]);
        assert_eq!((status.code(), lines), (Some(0), vec!["stopping".into(), "finished [1]".into()]));
    }
}

#[test]
fn signals_can_be_handled_from_the_start_with_no_thread_waiting() {
    let embedded = || {
        let context = StreamingContext::new().handle_signals(true);
        let graph = job(&context);
        futures_executor::block_on(context.start(graph).unwrap()).unwrap();
    };
    let (status, lines) = signalled(embedded, &[SIGTERM]);
    assert_eq!((status.code(), lines), (Some(0), vec!["stopping".into(), "finished [1]".into()]));
}

#[test]
fn a_signal_stops_catching_up() {
    let catching_up = || {
        let context = StreamingContext::new();
        let graph = job(&context);
        context.run_until_caught_up(graph).unwrap();
    };
    let (status, lines) = signalled(catching_up, &[SIGTERM]);
    assert_eq!((status.code(), lines), (Some(0), vec!["stopping".into(), "finished [1]".into()]));
}

#[test]
fn a_second_signal_ends_the_process_at_once() {
    let (status, lines) = signalled(awaiting, &[SIGINT, SIGTERM]);
    assert_eq!((status.signal(), lines), (Some(SIGTERM), vec![]));
}

#[test]
fn after_a_run_a_signal_ends_the_process_as_usual() {
    let after_a_run = || {
        let context = StreamingContext::new();
        let graph = job(&context);
        context.stop_handle().request();
        context.run_until_caught_up(graph).unwrap();
        eprintln!("ran");
        thread::park_timeout(PATIENCE);
    };
    assert_eq!(signalled(after_a_run, &[SIGINT]).0.signal(), Some(SIGINT));
}
