//! The progress bar, on a real pseudo-terminal that `script` makes.

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use streaming_core::prelude::*;

use crate::support::{child, child_role};

stream! {
    #[batch(1s)]
    fn plodding(lines: DStream<&str>) {
        lines.foreach_rdd(|_| thread::sleep(Duration::from_millis(50)));
    }
}

fn catch_up(has_bar: bool) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("lines"), "123456789\n".repeat(30_000)).unwrap();
    let context = StreamingContext::new().max_batch_bytes(10_000);
    let context = if has_bar { context } else { context.progress_bar(false) };
    context.run_until_caught_up(plodding(files::source(folder.path()).text())).unwrap();
    println!("done");
}

/// What the terminal is sent when `command` runs on it.
fn on_terminal(command: &Command, term: &str) -> String {
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    let line = words.iter().map(|word| format!("'{}' ", word.display())).collect::<String>();
    let mut script = Command::new("script");
    script.args(["--quiet", "--return", "--command", &line, "/dev/null"]).env("TERM", term).stdin(Stdio::piped());
    let script = script.envs(command.get_envs().map(|(name, value)| (name, value.unwrap()))).stdout(Stdio::piped());
    let output = script.spawn().unwrap().wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_terminal_shows_a_bar_with_rate_and_time_left_and_then_erases_it() {
    if child_role().is_some() {
        return catch_up(true);
    }
    let sent = on_terminal(&child("default"), "xterm");
    let drawn = sent.split("\r\x1b[2K").filter_map(|line| line.strip_prefix("\x1b[?7l")?.split('\x1b').next());
    let bars: Vec<_> = drawn.collect();
    let percent = |bar: &&str| bar.split([']', '%']).nth(1).unwrap().trim().parse::<u32>().unwrap();
    let percents: Vec<_> = bars.iter().map(percent).collect();
    assert!(
        percents.len() >= 3 && percents.is_sorted() && percents[0] < 50 && percents.last() > Some(&80),
        "{bars:#?}"
    );
    let is_whole =
        |bar: &&str| bar.starts_with("catching up [") && bar.contains(" records/s, ") && bar.ends_with(" s left");
    assert!(bars.iter().all(is_whole), "{bars:#?}");
    assert!(sent.contains("\r\x1b[2Kdone\r\n"), "{sent:?}");
}

#[test]
fn there_is_no_bar_in_a_pipe_on_a_dumb_terminal_or_when_it_is_turned_off() {
    if let Some(role) = child_role() {
        return catch_up(role != "off");
    }
    let piped = child("default").env("TERM", "xterm").output().unwrap();
    assert!(piped.status.success() && piped.stderr.is_empty());
    for sent in [on_terminal(&child("default"), "dumb"), on_terminal(&child("off"), "xterm")] {
        assert!(sent.contains("done") && !sent.contains("catching up"), "{sent:?}");
    }
}
