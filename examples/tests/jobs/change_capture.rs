use std::thread::sleep;
use std::time::Duration;

use rdkafka::Message;
use rdkafka::producer::Producer;
use serde_json::{Value, json};
use streaming_tests::kafka::{TIMEOUT, Topic, eventually};
use streaming_tests::postgres::Database;

use crate::support::{Job, run, state_bytes};

const BINARY: &str = env!("CARGO_BIN_EXE_change_capture");

/// Each order with the last change of its customer up to the order's phase.
const EXPECTED: &str = "
    SELECT o.customer, o.id, o.cents, c.name, c.country FROM orders o LEFT JOIN LATERAL (
        SELECT name, country FROM changes WHERE id = o.customer AND phase <= o.phase ORDER BY number DESC LIMIT 1
    ) c ON true ORDER BY o.id";

#[test]
#[ignore = "needs Kafka and PostgreSQL"]
fn each_order_is_enriched_once_from_a_compacted_topic_across_kills() {
    let database = Database::shared();
    database.query(
        "CREATE TABLE changes AS SELECT n AS number, 1 + n / 6000 AS phase, 'c' || n * 7 % 500 AS id,
             CASE WHEN n % 11 > 0 THEN 'Zoë \"' || n || '\"' END AS name, CASE WHEN n % 11 > 0 THEN 'L' || n % 9 END AS country
         FROM generate_series(0, 6299) n;
         CREATE INDEX ON changes (id);
         CREATE TABLE orders AS SELECT n AS id, 1 + n / 2000 AS phase, 'c' || n * 13 % 520 AS customer, n % 977 AS cents
         FROM generate_series(0, 3999) n",
    );
    let compacted = [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    let (customers, orders, out) = (Topic::with_config(1, &compacted), Topic::new(3), Topic::new(2));
    let producer = customers.producer(&[]);
    let change = |which: &str| {
        let rows = "SELECT id, CASE WHEN name IS NOT NULL THEN json_build_object('name', name, 'country', country) END";
        for row in database.query(&format!("{rows} FROM changes WHERE {which} ORDER BY number")) {
            let (id, value) = row.split_once('|').unwrap();
            customers.send(&producer, 0, Some(id.as_bytes()), (value != "null").then_some(value.as_bytes()));
        }
        producer.flush(TIMEOUT).unwrap();
    };
    let order = |which: &str| {
        for partition in 0..3 {
            let rows = format!("SELECT row_to_json(orders) FROM orders WHERE {which} AND id % 3 = {partition}");
            orders.write_with(&producer, partition, database.query(&rows));
        }
    };
    let checkpoint = tempfile::tempdir().unwrap();
    let topics = ["--customers", &customers.name, "--orders", &orders.name, "--out", &out.name];
    let places = ["--brokers", &out.brokers, "--checkpoint", checkpoint.path().to_str().unwrap()];
    let start = || Job::start(BINARY, topics.iter().chain(&places));

    change("number < 5999");
    sleep(Duration::from_millis(200));
    change("number = 5999");
    eventually("the topic is compacted", || customers.messages().len() <= 501);
    // A batch that is replayed must not have been compacted meanwhile.
    customers.reconfigure(&[("cleanup.policy", "compact"), ("min.compaction.lag.ms", "3600000")]);
    assert!(customers.messages().iter().any(|message| message.payload().is_none()));

    // The orders are there from the start, and must wait for the table.
    order("id < 1000");
    let mut job = start();
    job.run_until("orders are written", || !out.messages().is_empty());
    order("id BETWEEN 1000 AND 1999");
    job.kill();
    let mut job = start();
    job.run_until("the first phase is written", || out.messages().len() >= 2000);
    job.kill();

    // These changes pile up while the job is down, and come before the orders that do.
    order("phase = 2");
    change("phase = 2");
    let mut job = start();
    job.run_until("all orders are written", || out.messages().len() >= 4000);
    job.stop();

    let row = |message: &rdkafka::message::OwnedMessage| {
        let (key, value) = (message.key_view::<str>().unwrap().unwrap(), message.payload().unwrap());
        let order: Value = serde_json::from_slice(value).unwrap();
        let [name, country] = ["name", "country"].map(|field| order["customer"][field].as_str().unwrap_or("null"));
        assert_eq!(name == "null", order["customer"] == json!(null));
        (order["id"].as_u64(), format!("{key}|{}|{}|{name}|{country}", order["id"], order["cents"]))
    };
    let mut written = Vec::from_iter(out.messages().iter().map(row));
    written.sort();
    assert_eq!(Vec::from_iter(written.into_iter().map(|(_, row)| row)), database.query(EXPECTED));
}

#[test]
fn the_sample_prints_each_order_and_the_deleted_customer_is_gone() {
    let printed = run(BINARY, [""; 0]);
    assert_eq!(printed.lines().count(), 20);
    assert!(printed.contains("no such customer") && printed.contains("Bao in "), "{printed}");
    assert!(printed.lines().all(|line| line.starts_with("c1:") == line.ends_with("no such customer")), "{printed}");
}

#[test]
fn ten_times_the_changes_and_orders_hold_no_more_state() {
    let [usual, tenfold] = ["3000", "30000"].map(|sample| {
        let checkpoint = tempfile::tempdir().unwrap();
        run(BINARY, ["--sample", sample, "--checkpoint", checkpoint.path().to_str().unwrap()]);
        state_bytes(checkpoint.path())
    });
    assert!(usual > 0 && tenfold == usual, "{usual}, {tenfold}");
}
