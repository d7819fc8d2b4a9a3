//! Reads the combined log format of nginx and Apache.

use chrono::DateTime;
use streaming_core::BoxError;
use streaming_core::decode::{Decode, Scratch};

/// How a log spells a time.
pub const TIME: &str = "%d/%b/%Y:%H:%M:%S %z";

/// One request.
#[derive(Clone)]
pub struct Hit<'a> {
    pub client: &'a str,
    /// Milliseconds since the Unix epoch.
    pub at: i64,
    /// The path, without its query.
    pub endpoint: &'a str,
    pub status: u16,
    /// How long it took, or NaN if the log does not say.
    pub millis: f64,
}

/// Decodes `10.0.0.7 - - [01/Mar/2026:12:00:00 +0000] "GET /cart?id=3 HTTP/1.1" 200 512 "-" "curl" 0.031`.
#[derive(Clone)]
pub struct AccessLog;

impl<'b> Decode<'b, Hit<'b>> for AccessLog {
    fn decode(&self, line: &'b [u8], _: &Scratch<'b>) -> Result<Hit<'b>, BoxError> {
        let (client, rest) = str::from_utf8(line)?.split_once(' ').ok_or("there is no client")?;
        let (time, rest) = rest.split_once('[').and_then(|it| it.1.split_once("] \"")).ok_or("there is no time")?;
        let (request, rest) = rest.split_once("\" ").ok_or("there is no request")?;
        let seconds = rest.rsplit_once("\" ").and_then(|(_, last)| last.trim().parse::<f64>().ok());
        Ok(Hit {
            client,
            at: DateTime::parse_from_str(time, TIME).map_err(|error| format!("`{time}`: {error}"))?.timestamp_millis(),
            endpoint: request.split([' ', '?']).nth(1).ok_or("the request has no path")?,
            status: rest.split(' ').next().and_then(|status| status.parse().ok()).ok_or("there is no status")?,
            millis: seconds.map_or(f64::NAN, |seconds| seconds * 1000.0),
        })
    }
}
