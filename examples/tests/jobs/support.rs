//! Runs an example's binary, such as `env!("CARGO_BIN_EXE_change_capture")`.

use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Child, Command};

use streaming_tests::kafka::eventually;

/// An example that is running. Dropping it kills it.
pub struct Job {
    child: Child,
    /// A file, which never fills as a pipe does.
    stdout: fs::File,
}

impl Job {
    pub fn start(binary: &str, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        let stdout = tempfile::tempfile().unwrap();
        let child = Command::new(binary).args(arguments).stdout(stdout.try_clone().unwrap()).spawn().unwrap();
        Self { child, stdout }
    }

    /// Waits until `done` holds, and fails if the job ends first.
    #[track_caller]
    pub fn run_until(&mut self, what: &str, mut done: impl FnMut() -> bool) {
        eventually(what, || {
            assert_eq!(self.child.try_wait().unwrap(), None, "the job ended before {what}");
            done()
        });
    }

    /// Sends `kill -9` to a job that must still be running.
    #[track_caller]
    pub fn kill(mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "the job ended before it was killed");
    }

    /// Asks the job to stop, and gives what it printed.
    #[track_caller]
    pub fn stop(self) -> String {
        assert!(Command::new("kill").arg(self.child.id().to_string()).status().unwrap().success());
        self.finish()
    }

    /// Waits for the job to end well, and gives what it printed.
    #[track_caller]
    pub fn finish(mut self) -> String {
        eventually("the job has ended", || self.child.try_wait().unwrap().is_some());
        let (status, mut printed) = (self.child.wait().unwrap(), String::new());
        self.stdout.rewind().and_then(|()| self.stdout.read_to_string(&mut printed)).unwrap();
        assert!(status.success(), "{status}, after printing:\n{printed}");
        printed
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Runs an example to its end, and gives what it printed.
#[track_caller]
pub fn run(binary: &str, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
    Job::start(binary, arguments).finish()
}

/// The size of the state in a checkpoint directory.
pub fn state_bytes(checkpoint: &Path) -> u64 {
    let files = fs::read_dir(checkpoint).unwrap().map(Result::unwrap);
    let state = files.filter(|file| file.file_name().to_string_lossy().starts_with("state-"));
    state.map(|file| file.metadata().unwrap().len()).sum()
}
