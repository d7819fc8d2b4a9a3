//! A place in a real S3 server. Its endpoint and credentials are always given, so that nothing else is ever asked.

use std::env;
use std::process::Command;

use streaming_core::S3;

use crate::server::OwnServer;

pub struct Prefix {
    pub url: String,
    pub endpoint: String,
    pub key: String,
    pub secret: String,
}

impl Prefix {
    /// A new one, in the server that all tests share.
    pub fn shared() -> Self {
        Self::from(|name| env::var(name).expect("`tests/server s3 start` prints the variables to export"))
    }

    /// A new one, in a server that the test may kill.
    pub fn own() -> (Self, OwnServer) {
        let server = OwnServer::start("s3", "S3_ENDPOINT");
        (Self::from(|name| server.variable(name)), server)
    }

    fn from(variable: impl Fn(&str) -> String) -> Self {
        let url = format!("s3://{}/jobs/{:x}", variable("S3_BUCKET"), rand::random::<u64>());
        Self { url, endpoint: variable("S3_ENDPOINT"), key: variable("S3_KEY"), secret: variable("S3_SECRET") }
    }

    pub fn location(&self) -> S3 {
        S3::new(&self.url).endpoint(&self.endpoint).credentials(&self.key, &self.secret)
    }

    /// Lets a command reach it by its URL.
    pub fn reachable(&self, mut command: Command) -> Command {
        command.env("AWS_ENDPOINT_URL_S3", &self.endpoint).env_remove("AWS_SESSION_TOKEN");
        command.env("AWS_ACCESS_KEY_ID", &self.key).env("AWS_SECRET_ACCESS_KEY", &self.secret);
        command
    }
}
