//! Follows a web server's log, and reports each endpoint's last five minutes every ten seconds of the log's own time.

mod access_log;
mod sample;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use serde::{Deserialize, Serialize};
use streaming_core::aggregate::{Distinct, Mean, Quantiles, TopK};
use streaming_core::prelude::*;
use streaming_core::{BoxError, rfc3339};
use streaming_examples::Setup;

use self::access_log::{AccessLog, Hit};

/// One endpoint's five minutes.
#[derive(Clone, Serialize, Deserialize)]
struct Health<'a> {
    #[serde(with = "rfc3339")]
    until: Time,
    endpoint: &'a str,
    requests: u64,
    error_rate: f64,
    p99_millis: f64,
    clients: u64,
}

/// The endpoints with the most requests in five minutes, after their numbers of requests.
#[derive(Serialize, Deserialize)]
struct Busiest {
    #[serde(with = "rfc3339")]
    until: Time,
    endpoints: TopK<(u64, String), 10>,
}

stream! {
    #[batch(1s)]
    fn log_alerts(log: DStream<Hit<'_>>, health: Sink<Health<'_>>, busiest: Sink<Busiest>, bad: Sink<DeadLetter>) {
        log.dead_letters().write_to(bad);
        let hits: DStream<Hit<'_>> = log.event_time(|hit| hit.at, 30s);

        let windows: DStream<(&str, (Window, (Mean, Quantiles, Distinct)))> = hits
            .map(|hit| (hit.endpoint, (hit.status >= 500, hit.millis, hit.client)))
            .aggregate_by_key_in(sliding(5min, 10s));
        let reports: DStream<Health<'_>> = windows.map(|(endpoint, (window, (errors, millis, clients)))| Health {
            until: window.end,
            endpoint,
            requests: errors.count(),
            error_rate: errors.get(),
            p99_millis: millis.get(0.99),
            clients: clients.get(),
        });
        reports.write_to(health);
        reports
            .filter(|report| report.error_rate > 0.05 && report.requests >= 100)
            .foreach_rdd(|alerts| alerts.collect().iter().try_for_each(alert));

        // A result's event time is its window's last millisecond, so each ten seconds hold one slide's reports.
        let ranked: DStream<(Window, TopK<(u64, String), 10>)> =
            reports.map(|report| (report.requests, report.endpoint.to_owned())).aggregate_in(tumbling(10s));
        ranked.map(|(window, endpoints)| Busiest { until: window.end, endpoints }).write_to(busiest);
    }
}

fn alert(Health { until, endpoint, requests, error_rate, p99_millis, clients }: &Health<'_>) -> std::io::Result<()> {
    let (until, endpoint, percent) = (rfc3339::format(*until), endpoint.escape_debug(), error_rate * 100.0);
    let details = format!("p99 {p99_millis:.0} ms, {clients} clients");
    writeln!(std::io::stdout(), "{until} ALERT {endpoint}: {percent:.1}% of {requests} requests failed, {details}")
}

/// Prints an alert for each endpoint at which over 5% of requests fail. Without options it reads a sample log.
#[derive(Parser)]
#[command(mut_group("Setup", |setup| setup.requires("log")))]
struct Options {
    /// Follow this log through its rotations. Lines are in the combined format, with the seconds taken at the end.
    #[arg(long, value_name = "FILE", requires = "out")]
    log: Option<PathBuf>,
    /// Write JSON lines into the folders `health`, `busiest` and `bad` of this directory.
    #[arg(long, value_name = "DIR", requires = "log")]
    out: Option<PathBuf>,
    #[command(flatten)]
    setup: Setup,
    /// End once the log has been read to its end.
    #[arg(long, requires = "log")]
    once: bool,
}

fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    match run(Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(Options { log, out, setup, once }: Options) -> Result<(), BoxError> {
    let Some((log, out)) = log.zip(out) else { return run_on_sample() };
    let [health, busiest, bad] = ["health", "busiest", "bad"].map(|name| files::sink(out.join(name)).json_lines());
    let graph = log_alerts(files::follow(log).decode(AccessLog), health, busiest, bad);
    let context = setup.context()?;
    if once { Ok(context.run_until_caught_up(graph)?) } else { Ok(context.start(graph)?.await_termination()?) }
}

fn run_on_sample() -> Result<(), BoxError> {
    let lines = sample::lines();
    let (health, reports) = memory::sink::<serde_json::Value>();
    let ((busiest, rankings), (bad, letters)) = (memory::sink::<Busiest>(), memory::sink::<DeadLetter>());
    let log = memory::source(lines.chunks(10_000)).decode(AccessLog);
    StreamingContext::new().run_until_caught_up(log_alerts(log, health, busiest, bad))?;

    let mut out = std::io::stdout();
    if let Some(Busiest { until, endpoints }) = rankings.take().into_iter().find(|it| it.until == sample::END) {
        writeln!(out, "the busiest endpoints in the five minutes until {}:", rfc3339::format(until))?;
        endpoints.into_iter().try_for_each(|(requests, endpoint)| writeln!(out, "{requests:>7} {endpoint}"))?;
    }
    Ok(writeln!(out, "{} lines, {} dead letters, {} reports", lines.len(), letters.take().len(), reports.take().len())?)
}
