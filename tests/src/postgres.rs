//! PostgreSQL for tests: a schema of one's own on the shared server, and a server of one's own to crash.

use postgres::{Client, NoTls, SimpleQueryMessage};

use crate::server::OwnServer;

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

/// A server of the test's own, and a database on it.
pub fn own_server() -> (OwnServer, Database) {
    let server = OwnServer::start("postgres", "POSTGRES_URL");
    let database = Database::on(&server.address);
    (server, database)
}
