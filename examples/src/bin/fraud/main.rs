//! A job inside a tokio service: it finds suspicious orders and payments, and the service's handlers read its state.

mod http;
mod rules;
mod sample;

use std::net::SocketAddr;

use clap::Parser;
use hyper::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::json;
use streaming_core::prelude::*;
use streaming_core::{BoxError, ReadError, Running, StateReader};
use streaming_examples::Setup;
use tokio::sync::mpsc;

use self::http::{Client, Reply};
use self::rules::{Account, Alert, Event};

#[derive(Serialize)]
struct Session {
    user: u64,
    start: Time,
    end: Time,
    events: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Scored {
    alert: Alert,
    score: u8,
}

stream! {
    #[batch(200ms)]
    fn fraud(input: DStream<Event>, scorer: Client, sessions_out: Sink<Session>, alerts_out: Sink<Scored>) {
        let events: DStream<Event> = input.event_time(|event| event.time, 30s);

        let sessions: DStream<(u64, (Window, u64))> = events.map(|event| event.user).count_by_value_in(sessions(30min));
        sessions
            .map(|(user, (Window { start, end, .. }, events))| Session { user, start, end, events })
            .write_to(sessions_out);

        let alerts: DStream<Alert> = events
            .key_by(|event| event.user)
            .process_with_timers::<u64, Event, Account>(|_, event, state| rules::check(event, state));
        let scored: DStream<Scored> = alerts
            .map_async(async |alert| {
                let score = scorer.get(&format!("/score/{}/{}", alert.event.user, alert.event.cents)).await?;
                Ok(Scored { alert, score: score.trim().parse()? })
            })
            .concurrency(16)
            .timeout(2s);
        scored.write_to(alerts_out);
    }
}

/// `GET /users/ID` gives a user's open sessions and unpaid orders.
async fn user(path: String, sessions: StateReader<fraud::Sessions>, accounts: StateReader<fraud::Alerts>) -> Reply {
    let Some(user) = path.strip_prefix("/users/").and_then(|id| id.parse::<u64>().ok()) else {
        return (StatusCode::NOT_FOUND, "try /users/ID".into());
    };
    let read = async {
        Ok::<_, ReadError>(
            json!({ "sessions": sessions.get_async(user).await?, "account": accounts.get_async(user).await? }),
        )
    };
    match read.await {
        Ok(state) => (StatusCode::OK, state.to_string()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
    }
}

async fn serve_users(address: SocketAddr, job: &Running) -> Result<String, BoxError> {
    let (sessions, accounts) = (job.state(fraud::Sessions), job.state(fraud::Alerts));
    http::serve(address, move |path| user(path, sessions.clone(), accounts.clone())).await
}

/// Finds suspicious orders and payments. Without options it prints what it finds in sample data, and ends.
#[derive(Parser)]
#[command(mut_group("Setup", |setup| setup.requires("brokers")))]
struct Options {
    /// Read from and write to this Kafka cluster instead, until stopped.
    #[arg(long, value_name = "HOST:PORT")]
    brokers: Option<String>,
    /// The topic of orders and payments, as JSON.
    #[arg(long, value_name = "TOPIC", default_value = "events", requires = "brokers")]
    events: String,
    /// The topic for sessions.
    #[arg(long, value_name = "TOPIC", default_value = "sessions", requires = "brokers")]
    sessions: String,
    /// The topic for alerts.
    #[arg(long, value_name = "TOPIC", default_value = "alerts", requires = "brokers")]
    alerts: String,
    #[command(flatten)]
    setup: Setup,
    /// A service that answers `GET /score/USER/CENTS` with a number, in place of the built-in one.
    #[arg(long, value_name = "URL")]
    scorer: Option<String>,
    /// Where to serve `GET /users/ID`.
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
}

fn main() -> Result<(), streaming_core::Error> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(service(Options::parse())).map_err(streaming_core::Error::other)
}

async fn service(options: Options) -> Result<(), BoxError> {
    let scorer = Client::new(&match options.scorer {
        Some(url) => url,
        None => http::serve(([127, 0, 0, 1], 0).into(), sample::score).await?,
    });
    let Some(brokers) = options.brokers else { return on_sample_data(scorer, options.listen).await };

    let events = kafka::source(&brokers, [options.events]).json();
    let [sessions, alerts] = [options.sessions, options.alerts].map(|topic| kafka::sink(&brokers, topic).json());
    // This service has no use of its own for signals.
    let context = options.setup.context()?.handle_signals(true);
    let job = context.start_async(fraud(events, scorer, sessions, alerts)).await?;
    println!("try {}/users/1", serve_users(options.listen, &job).await?);
    Ok(job.await?)
}

async fn on_sample_data(scorer: Client, listen: SocketAddr) -> Result<(), BoxError> {
    let sessions = memory::for_each(|session: Session| println!("session {}", json!(session)));
    let alerts = memory::for_each(|scored: Scored| println!("alert {}", json!(scored)));
    let (completed, mut batches) = mpsc::unbounded_channel();
    let context = StreamingContext::new().on_batch_completed(move |_| _ = completed.send(()));
    let job = context.start_async(fraud(memory::source([sample::events()]).cloned(), scorer, sessions, alerts)).await?;
    let users = Client::new(&serve_users(listen, &job).await?);
    if batches.recv().await.is_some() {
        println!("GET /users/1 {}", users.get("/users/1").await?);
    }
    Ok(job.stop_async().await?)
}
