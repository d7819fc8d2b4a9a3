//! The connection: blocking calls on the async client, repeated through outages.

use std::error::Error as _;
use std::pin::pin;
use std::time::{Duration, Instant};
use std::{io, panic, thread};

use tokio::runtime::{self, Runtime};
use tokio::time::timeout;
use tokio_postgres::config::Host;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Socket};

use crate::{Backoff, Error, Result, Run, Stop};

/// A TLS connector for `tokio-postgres`.
pub trait Tls: MakeTlsConnect<Socket, Stream: Send + 'static> + Clone + Send {}

impl<T: MakeTlsConnect<Socket, Stream: Send + 'static> + Clone + Send> Tls for T {}

/// Why an attempt failed.
pub enum Failure {
    /// Another attempt may succeed.
    Passing(Error),
    Final(Error),
}

pub type Attempt<T = ()> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        /// Lost connections, deadlocks, too many connections, lock timeouts, shutdowns, a primary that has stepped
        /// down, and a transaction that was idle for too long.
        const PASSING: [&str; 11] =
            ["0800", "40001", "40P01", "53300", "55P03", "57P01", "57P02", "57P03", "57P05", "25006", "25P03"];
        let (is_passing, message) = match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => {
                let lines = [Some(refusal.message()), refusal.detail(), refusal.where_()];
                let message = lines.into_iter().flatten().collect::<Vec<_>>().join("; ");
                (PASSING.iter().any(|code| refusal.code().code().starts_with(code)), message)
            }
            (None, Some(cause)) => (cause.is::<io::Error>(), format!("{error}: {cause}")),
            (None, None) => (error.is_closed(), error.to_string()),
        };
        if is_passing { Self::Passing(Error::new(message)) } else { Self::Final(Error::new(message)) }
    }
}

pub struct Server<T> {
    config: Config,
    tls: T,
    stop: Stop,
    /// Starts every message.
    place: String,
    /// Whether the address is known to be right. Until then a failure to connect is more likely a mistake than an outage.
    has_answered: bool,
    session: Option<Session>,
}

struct Session {
    client: Option<Client>,
    runtime: Option<Runtime>,
}

impl Drop for Session {
    /// A plain drop would panic inside the user's own runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl<T: Tls> Server<T> {
    pub fn new(url: &str, tls: T, run: &Run, table: &str) -> Result<Self> {
        let config = configure(url)?;
        let host = match config.get_hosts().first() {
            Some(Host::Tcp(name)) => format!(" at {name}:{}", config.get_ports().first().unwrap_or(&5432)),
            _ => String::new(),
        };
        let place = format!("table `{table}` of PostgreSQL{host}");
        let has_answered = run.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.run > 1);
        Ok(Self { config, tls, stop: run.stop.clone(), place, has_answered, session: None })
    }

    /// Runs `work` until it succeeds or fails for good, on a new connection after each failure.
    pub fn run<R: Send>(&mut self, work: impl AsyncFn(&Client) -> Attempt<R> + Sync) -> Result<R> {
        let mut backoff = Backoff::new(&self.stop);
        loop {
            match self.attempt(&work) {
                Ok(result) => return Ok(result),
                Err(Failure::Passing(error)) if self.has_answered => backoff.wait(error.context(&self.place))?,
                Err(Failure::Passing(error) | Failure::Final(error)) => return Err(error.context(&self.place)),
            }
        }
    }

    /// Runs `work` once, on a thread of its own, since the caller's may belong to a runtime and must not start another.
    pub fn attempt<R: Send>(&mut self, work: &(impl AsyncFn(&Client) -> Attempt<R> + Sync)) -> Attempt<R> {
        thread::scope(|scope| scope.spawn(|| self.attempt_here(work)).join())
            .unwrap_or_else(|cause| panic::resume_unwind(cause))
    }

    fn attempt_here<R>(&mut self, work: &impl AsyncFn(&Client) -> Attempt<R>) -> Attempt<R> {
        let mut session = self.session.take().unwrap_or(Session { client: None, runtime: None });
        let runtime = match &mut session.runtime {
            Some(runtime) => runtime,
            none => none.insert(runtime::Builder::new_current_thread().enable_all().build().map_err(Error::from)?),
        };
        let result = runtime.block_on(unless_stopped(self.stop.clone(), async {
            let client = match &mut session.client {
                Some(client) => client,
                none => none.insert(connect(&self.config, self.tls.clone()).await?),
            };
            self.has_answered = true;
            work(client).await
        }))?;
        self.session = Some(session);
        Ok(result)
    }
}

async fn connect(config: &Config, tls: impl Tls) -> Attempt<Client> {
    // The client's own timeout covers the socket alone, and not the login.
    let patience = config.get_connect_timeout().copied().unwrap_or_default();
    let patience = patience.saturating_mul(config.get_hosts().len() as u32 + 1);
    let silent = |_| Failure::Passing(Error::new(format_args!("no answer within {patience:?}")));
    let (client, connection) = timeout(patience, config.connect(tls)).await.map_err(silent)??;
    tokio::spawn(connection);
    Ok(client)
}

/// Gives up on a server that still has not answered some time after the run was asked to stop.
async fn unless_stopped<R>(stop: Stop, work: impl Future<Output = Attempt<R>>) -> Attempt<R> {
    const PATIENCE: Duration = Backoff::GRACE.saturating_mul(2);
    let (mut work, mut stopping) = (pin!(work), None);
    loop {
        if let Ok(outcome) = timeout(Duration::from_millis(100), &mut work).await {
            return outcome;
        }
        if stop.is_requested() && stopping.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return Err(Error::new(format_args!("stopped, after {PATIENCE:?} without an answer")).into());
        }
    }
}

fn configure(url: &str) -> Result<Config> {
    // The parser's message may quote a password, and after a second `@` it would take part of one for the host.
    let is_ambiguous = url.contains("://") && url.matches('@').count() > 1;
    let mut config: Config = url.parse().ok().filter(|_| !is_ambiguous).ok_or_else(|| {
        Error::new(
            "the PostgreSQL address is not valid: write `postgresql://user:password@host:port/database`, with `%40` \
             for an `@` in the password; `sslmode` may be `disable`, `prefer` or `require`",
        )
    })?;
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(5));
    }
    // By default a server that vanishes without a word is noticed after two hours.
    if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config.keepalives_idle(Duration::from_secs(20)).keepalives_interval(Duration::from_secs(5));
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(Duration::from_secs(60));
    }
    Ok(config)
}
