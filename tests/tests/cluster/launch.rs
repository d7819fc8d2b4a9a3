//! The launcher, and the copies that it starts.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use streaming_core::Inspection;
use streaming_tests::kafka::eventually;
use tempfile::TempDir;

struct Launched {
    launcher: Child,
    copies: Vec<i32>,
    folder: TempDir,
}

impl Launched {
    /// Returns once all three copies run the job.
    fn new() -> Self {
        let (folder, mut command) = (tempfile::tempdir().unwrap(), Command::new(env!("CARGO_BIN_EXE_crash")));
        command.current_dir(&folder).args(["state", "files", "out", "batches", "windows", "--processes", "3"]);
        let mut launcher = command.stdout(Stdio::piped()).spawn().unwrap();
        assert_eq!(BufReader::new(launcher.stdout.as_mut().unwrap()).lines().take(3).count(), 3);
        let copies = fs::read_to_string(format!("/proc/{0}/task/{0}/children", launcher.id())).unwrap();
        let copies: Vec<_> = copies.split_whitespace().map(|id| id.parse().unwrap()).collect();
        assert_eq!(copies.len(), 3);
        Self { launcher, copies, folder }
    }

    /// The launcher's exit code, once its copies are gone too.
    fn end(&mut self) -> Option<i32> {
        eventually("the launcher exits", || self.launcher.try_wait().unwrap().is_some());
        let runs = |id: &i32| fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
        eventually("the copies are gone", || !self.copies.iter().any(runs));
        self.launcher.wait().unwrap().code()
    }
}

impl Drop for Launched {
    fn drop(&mut self) {
        _ = self.launcher.kill().and_then(|()| self.launcher.wait());
    }
}

fn signal(name: &str, id: impl std::fmt::Display) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {id}")]).status().unwrap().success());
}

#[test]
fn a_signal_stops_all_copies_gracefully() {
    let mut launched = Launched::new();
    let state = launched.folder.path().join("state");
    eventually("all seven keys are stored", || Inspection::of(&state).unwrap().steps[0].entries == Some(7));
    signal("TERM", launched.launcher.id());
    assert_eq!(launched.end(), Some(0));
    let checkpoint = Inspection::of(&state).unwrap();
    assert!(checkpoint.processes == 3 && checkpoint.logged.is_empty(), "{checkpoint}");
}

#[test]
fn no_copy_outlives_another_or_the_launcher() {
    let mut launched = Launched::new();
    signal("KILL", launched.copies[1]);
    assert_eq!(launched.end(), Some(128 + 9));

    let mut launched = Launched::new();
    launched.launcher.kill().unwrap();
    assert_eq!(launched.end(), None);
}

/// A thread that spins is never found asleep.
#[test]
fn the_transport_sleeps_between_rounds() {
    let launched = Launched::new();
    let threads = fs::read_dir(format!("/proc/{}/task", launched.copies[0])).unwrap().flatten();
    let stat = |thread: &fs::DirEntry| fs::read_to_string(thread.path().join("stat")).unwrap_or_default();
    let carrier = threads.into_iter().find(|thread| stat(thread).contains("(stream-cluster)")).unwrap();
    let is_asleep = |_: &u32| (thread::sleep(Duration::from_millis(3)), stat(&carrier).contains(") S ")).1;
    assert!((0..200).filter(is_asleep).count() > 20);
}
