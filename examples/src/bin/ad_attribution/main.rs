//! Joins clicks to their impressions, and counts both outcomes by campaign and minute.

mod sample;

use clap::Parser;
use serde::{Deserialize, Serialize};
use streaming_core::BoxError;
use streaming_core::prelude::*;
use streaming_examples::Setup;

#[derive(Clone, Deserialize)]
struct Impression<'a> {
    id: &'a str,
    campaign: i64,
    time: Time,
}

#[derive(Clone, Deserialize)]
struct Click<'a> {
    impression: &'a str,
    time: Time,
}

/// What became of the impressions that one campaign had in one minute.
#[derive(Serialize)]
struct Counts {
    campaign: i64,
    minute: Time,
    name: Option<String>,
    clicks: u64,
    unclicked: u64,
}

type Campaigns = Result<Vec<(i64, String)>, BoxError>;

stream!(
    #[batch(1s)]
    fn ad_attribution(
        impressions: DStream<Impression<'_>>,
        clicks: DStream<Click<'_>>,
        load_campaigns: impl Fn() -> Campaigns + Sync,
        out: Sink<Counts>,
    ) {
        let names: Table<i64, String> = refreshed(1min, load_campaigns);
        let shown: DStream<Impression<'_>> = impressions.event_time(|impression| impression.time, 30s);
        let clicked: DStream<Click<'_>> = clicks.event_time(|click| click.time, 30s);

        // The join holds each impression for ten minutes, so it is given no more than it needs.
        let outcomes: DStream<(&str, (i64, Option<()>))> = shown
            .map(|impression| (impression.id, impression.campaign))
            .left_outer_join_within(clicked.map(|click| (click.impression, ())), 0s, 10min);
        let minutes: DStream<(i64, (Window, [u64; 2]))> = outcomes
            .map(|(_, (campaign, click))| (campaign, if click.is_some() { [1, 0] } else { [0, 1] }))
            .reduce_by_key_in(tumbling(1min), |a, b| [a[0] + b[0], a[1] + b[1]]);
        minutes
            .lookup(names)
            .map(|(campaign, ((minute, [clicks, unclicked]), name))| Counts {
                campaign,
                minute: minute.start,
                name,
                clicks,
                unclicked,
            })
            .write_to(out);
    }
);

/// Counts clicks by campaign and minute. Without `--brokers` it runs on sample data, and prints the results.
#[derive(Parser)]
struct Options {
    /// Read from this Kafka cluster, until stopped.
    #[arg(long, value_name = "HOST:PORT", requires = "postgres")]
    brokers: Option<String>,
    /// The database with the tables `campaigns (id bigint, name text)` and `campaign_minutes (campaign bigint,
    /// minute bigint, name text, clicks bigint, unclicked bigint, PRIMARY KEY (campaign, minute))`.
    #[arg(long, value_name = "URL", requires = "brokers")]
    postgres: Option<String>,
    /// The topic of impressions: JSON with `id`, `campaign` and `time` in milliseconds.
    #[arg(long, value_name = "TOPIC", default_value = "impressions", requires = "brokers")]
    impressions: String,
    /// The topic of clicks: JSON with `impression` and `time`.
    #[arg(long, value_name = "TOPIC", default_value = "clicks", requires = "brokers")]
    clicks: String,
    #[command(flatten)]
    setup: Setup,
    /// How many minutes of sample data to make.
    #[arg(long, value_name = "MINUTES", default_value_t = 15, conflicts_with = "brokers")]
    sample: u64,
}

fn main() -> Result<(), streaming_core::Error> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let options = Options::parse();
    let context = options.setup.context()?;
    let Some((brokers, url)) = options.brokers.zip(options.postgres) else {
        let [impressions, clicks] = sample::minutes(options.sample).map(|batches| memory::source(batches).json());
        let out = memory::for_each(sample::print);
        return context.run_until_caught_up(ad_attribution(impressions, clicks, sample::campaigns, out));
    };
    let [impressions, clicks] =
        [options.impressions, options.clicks].map(|topic| kafka::source(&brokers, [topic]).json());
    let out = streaming_core::postgres::sink(&url, "campaign_minutes").upsert(["campaign", "minute"]);
    context.start(ad_attribution(impressions, clicks, move || campaigns(&url), out))?.await_termination()
}

fn campaigns(url: &str) -> Campaigns {
    let rows = ::postgres::Client::connect(url, ::postgres::NoTls)?.query("SELECT id, name FROM campaigns", &[])?;
    rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
}
