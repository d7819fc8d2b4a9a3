//! A real server that one test may kill and start again, on the same port and data.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

pub struct OwnServer {
    kind: &'static str,
    folder: TempDir,
    variables: String,
    /// What clients connect to.
    pub address: String,
}

impl OwnServer {
    /// Starts a server of this kind, whose address `tests/server` prints as `variable`.
    pub(crate) fn start(kind: &'static str, variable: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut server = Self { kind, folder, variables: String::new(), address: String::new() };
        server.variables = server.command("start");
        server.address = server.variable(variable);
        server
    }

    pub(crate) fn variable(&self, name: &str) -> String {
        self.variables.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap().to_owned()
    }

    pub fn kill(&self) {
        self.command("kill");
    }

    pub fn restart(&self) {
        self.command("start");
    }

    fn command(&self, action: &str) -> String {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("server");
        let output = Command::new(script).args([self.kind, action]).arg(self.folder.path()).output().unwrap();
        assert!(output.status.success() || std::thread::panicking(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        self.kill();
    }
}
