//! PostgreSQL for tests: a schema of one's own on the shared server, and a server of one's own to crash.

use std::path::Path;
use std::process::Command;

use postgres::{Client, NoTls, SimpleQueryMessage};
use tempfile::TempDir;

/// An empty schema, which is dropped with this.
pub struct Database {
    /// Connects with the schema as the search path.
    pub url: String,
    pub schema: String,
}

impl Database {
    /// On the server that `tests/run` starts.
    pub fn shared() -> Self {
        Self::on(&std::env::var("POSTGRES_URL").expect("POSTGRES_URL is not set: see `tests/server`"))
    }

    fn on(server: &str) -> Self {
        let schema = format!("test_{:016x}", rand::random::<u64>());
        let database = Self { url: format!("{server}?options=-csearch_path%3D{schema}"), schema };
        database.query(&format!("CREATE SCHEMA {}", database.schema));
        database
    }

    pub fn connect(&self) -> Client {
        Client::connect(&self.url, NoTls).unwrap()
    }

    /// Runs statements on a new connection. A row is its values joined by `|`, with `null` for null.
    pub fn query(&self, statements: &str) -> Vec<String> {
        let messages = self.connect().simple_query(statements).unwrap();
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|index| row.get(index).unwrap_or("null"))),
            _ => None,
        });
        rows.map(|values| values.collect::<Vec<_>>().join("|")).collect()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Ok(mut client) = Client::connect(&self.url, NoTls) {
            let _ = client.batch_execute(&format!("SET lock_timeout = '2s'; DROP SCHEMA {} CASCADE", self.schema));
        }
    }
}

/// A server that one test may kill and start again, on the same port and data.
pub struct Server {
    folder: TempDir,
    url: String,
}

impl Server {
    pub fn start() -> Self {
        let mut server = Self { folder: tempfile::tempdir().unwrap(), url: String::new() };
        server.url = server.command("start").trim().strip_prefix("POSTGRES_URL=").unwrap().to_owned();
        server
    }

    pub fn database(&self) -> Database {
        Database::on(&self.url)
    }

    pub fn kill(&self) {
        self.command("kill");
    }

    pub fn restart(&self) {
        self.command("start");
    }

    fn command(&self, action: &str) -> String {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("server");
        let output = Command::new(script).args(["postgres", action]).arg(self.folder.path()).output().unwrap();
        assert!(output.status.success() || std::thread::panicking(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
