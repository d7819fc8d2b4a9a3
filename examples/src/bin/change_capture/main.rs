//! Enriches orders from a compacted topic of customers, which is loaded in full before the first order is read.

mod sample;

use clap::Parser;
use serde::{Deserialize, Serialize};
use streaming_core::decode::{Json, Text};
use streaming_core::kafka::Message;
use streaming_core::prelude::*;
use streaming_examples::Setup;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Customer<'a> {
    name: &'a str,
    country: &'a str,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Order<'a> {
    id: u64,
    customer: &'a str,
    cents: u64,
}

#[derive(Serialize)]
struct Enriched<'a> {
    id: u64,
    cents: u64,
    /// Null if the customer is unknown or has been deleted.
    customer: Option<Customer<'a>>,
}

stream!(
    #[batch(200ms)]
    fn change_capture(
        changes: DStream<Message<'_, &str, Customer<'_>>>,
        orders: DStream<Order<'_>>,
        out: Sink<(&str, Enriched<'_>)>,
    ) {
        // A tombstone has no value, and so deletes its key.
        let customers: Table<&str, Customer<'_>> =
            changes.try_map(|change| change.key.map(|id| (id, change.value)).ok_or("a change has no key")).to_table();
        orders
            .key_by(|order| order.customer)
            .lookup(customers)
            .map_values(|(order, customer)| Enriched { id: order.id, cents: order.cents, customer })
            .write_to(out);
    }
);

/// Enriches orders with their customers. Without `--brokers` it runs on sample data, and prints the results.
#[derive(Parser)]
struct Options {
    /// Read from and write to this Kafka cluster, until stopped.
    #[arg(long, value_name = "HOST:PORT")]
    brokers: Option<String>,
    /// The topic of customers: an id, and JSON with `name` and `country`.
    #[arg(long, value_name = "TOPIC", default_value = "customers", requires = "brokers")]
    customers: String,
    /// The topic of orders: JSON with `id`, `customer` and `cents`.
    #[arg(long, value_name = "TOPIC", default_value = "orders", requires = "brokers")]
    orders: String,
    /// The topic to write to, keyed by customer.
    #[arg(long, value_name = "TOPIC", default_value = "enriched-orders", requires = "brokers")]
    out: String,
    #[command(flatten)]
    setup: Setup,
    /// How many sample orders to make.
    #[arg(long, value_name = "N", default_value_t = 20, conflicts_with = "brokers")]
    sample: u64,
}

fn main() -> Result<(), streaming_core::Error> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let options = Options::parse();
    let context = options.setup.context()?;
    let Some(brokers) = options.brokers else {
        let (changes, orders) = (sample::changes(options.sample), sample::orders(options.sample));
        let (changes, orders) = (memory::source(changes.chunks(1000)), memory::source(orders.chunks(1000)));
        return context.run_until_caught_up(change_capture(
            changes.borrowed(),
            orders.borrowed(),
            memory::for_each(sample::print),
        ));
    };
    let changes = kafka::source(&brokers, [options.customers]).messages(Text, Json);
    let orders = kafka::source(&brokers, [options.orders]).json();
    let out = kafka::sink(&brokers, options.out).messages(Text, Json);
    context.start(change_capture(changes, orders, out))?.await_termination()
}
