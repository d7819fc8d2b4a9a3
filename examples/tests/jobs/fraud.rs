//! `fraud`, against SQL over the same events.

use std::net::TcpListener;

use serde_json::{Value, json};
use streaming_tests::kafka::Topic;
use streaming_tests::postgres::Database;

use crate::support::{Job, run, state_bytes};

const FRAUD: &str = env!("CARGO_BIN_EXE_fraud");
const START: u64 = 1_700_000_000_000;

#[test]
fn the_sample_shows_sessions_both_alerts_and_state() {
    let printed = run(FRAUD, [""; 0]);
    for expected in ["session {", r#""reason":"unpaid""#, r#""reason":"small_then_large""#, "GET /users/1 {"] {
        assert!(printed.contains(expected), "no {expected} in:\n{printed}");
    }
    let state: Value = serde_json::from_str(printed.lines().last().unwrap().split_once("/1 ").unwrap().1).unwrap();
    assert_eq!(state["account"]["unpaid"].as_array().unwrap().len(), 2, "{state}");
    assert_eq!(state["sessions"].as_array().unwrap().len(), 1, "{state}");
}

/// An order every 10 seconds, by users who come and go, in an order that is off by up to 20 seconds.
///
/// Times are whole seconds, so that some events fall right on the rules' bounds, and no user has two at once.
fn events(orders: u64) -> Vec<Value> {
    let (mut random, mut events) = (fastrand::Rng::with_seed(1), std::collections::BTreeMap::new());
    for order in 1..=orders {
        let (second, user, cents) = (order * 10, order / 20 + random.u64(1..150), random.u64(1..100_000));
        let mut add = |second, kind, order, cents| {
            let event =
                json!({"time": START + second * 1000, "user": user, "kind": kind, "order": order, "cents": cents});
            events.insert((second, user), event);
        };
        let paid = second + [1, 30, 400, 899, 900, 901][random.usize(..6)];
        add(second, "order", order, cents);
        add(paid, "payment", order, cents);
        if random.u8(..4) == 0 {
            add(paid.saturating_sub([2, 59, 60, 61][random.usize(..4)]), "payment", 0, random.u64(99..=101));
        }
    }
    let mut events = Vec::from_iter(events);
    events.sort_by_cached_key(|((second, _), _)| second + random.u64(..20));
    events.into_iter().map(|(_, event)| event).collect()
}

struct Shop {
    topics: [Topic; 3],
    checkpoint: tempfile::TempDir,
}

impl Shop {
    fn new() -> Self {
        Self { topics: [2, 1, 1].map(Topic::new), checkpoint: tempfile::tempdir().unwrap() }
    }

    fn send(&self, events: &[Value]) {
        for partition in 0..2 {
            let own = events.iter().filter(|event| event["user"].as_u64().unwrap() % 2 == partition);
            self.topics[0].write(partition as i32, own.map(Value::to_string));
        }
    }

    fn start(&self, more: &[&str]) -> Job {
        let ([events, sessions, alerts], checkpoint) = (&self.topics, self.checkpoint.path().to_str().unwrap());
        let topics = ["--events", &events.name, "--sessions", &sessions.name, "--alerts", &alerts.name];
        Job::start(FRAUD, [&["--brokers", &events.brokers, "--checkpoint", checkpoint], &topics[..], more].concat())
    }

    /// The named fields of each result, sorted.
    fn results(&self, topic: usize, fields: &[&str]) -> Vec<String> {
        let row = |result: String| {
            let result: Value = serde_json::from_str(&result).unwrap();
            Vec::from_iter(fields.iter().map(|field| result.pointer(field).unwrap().to_string()))
                .join("|")
                .replace('"', "")
        };
        sorted(self.topics[topic].values().into_iter().map(row).collect())
    }

    fn sessions(&self) -> Vec<String> {
        self.results(1, &["/user", "/start", "/end", "/events"])
    }

    fn alerts(&self) -> Vec<String> {
        self.results(2, &["/alert/reason", "/alert/user", "/alert/time", "/alert/order", "/score"])
    }
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

/// Two users, one in each partition, who go on for long enough that everyone else's sessions and timers end.
fn closing(after: &[Value]) -> Vec<Value> {
    let last = after.iter().map(|event| event["time"].as_u64().unwrap()).max().unwrap();
    let event = |n: u64| json!({"time": last + n / 2 * 300_000, "user": 1_000_000 + n % 2, "kind": "payment", "order": 0, "cents": 500});
    (2..20).map(event).collect()
}

/// The sessions and the alerts.
fn by_sql(events: &[Value]) -> (Vec<String>, Vec<String>) {
    let database = Database::shared();
    database.query(&format!(
        r#"CREATE TABLE e AS SELECT time AS t, "user" AS u, kind, "order" AS o, cents
           FROM json_to_recordset('{}') AS (time bigint, "user" bigint, kind text, "order" bigint, cents bigint)"#,
        json!(events)
    ));
    let sessions = "
        WITH gaps AS (SELECT u, t, (t - lag(t) OVER (PARTITION BY u ORDER BY t) >= 1800000)::int AS is_first FROM e),
        numbered AS (SELECT u, t, coalesce(sum(is_first) OVER (PARTITION BY u ORDER BY t), 0) AS session FROM gaps)
        SELECT u, min(t), max(t) + 1800000, count(*) FROM numbered GROUP BY u, session";
    let alerts = "
        SELECT 'unpaid', u, t, o, cents / 1000 FROM e WHERE kind = 'order' AND NOT EXISTS
            (SELECT FROM e p WHERE p.kind = 'payment' AND p.o = e.o AND p.t BETWEEN e.t AND e.t + 900000)
        UNION ALL
        SELECT 'small_then_large', u, t, o, cents / 1000 FROM e WHERE kind = 'payment' AND cents >= 50000 AND EXISTS
            (SELECT FROM e s WHERE s.kind = 'payment' AND s.u = e.u AND s.cents <= 100 AND e.t - s.t BETWEEN 0 AND 60000)";
    (sorted(database.query(sessions)), sorted(database.query(alerts)))
}

fn get(address: &str, path: &str) -> Value {
    use std::io::{Read, Write};
    let (mut stream, mut reply) = (std::net::TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut reply)).unwrap();
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
#[ignore = "needs Kafka and PostgreSQL"]
fn a_kill_in_the_middle_changes_no_result() {
    let (shop, events) = (Shop::new(), events(3000));
    let (sessions, alerts) = by_sql(&events);
    assert!(
        sessions.len() > 300
            && ["small", "unpaid"].iter().all(|it| alerts.iter().filter(|row| row.starts_with(it)).count() > 50)
    );

    let (first, second) = events.split_at(events.len() / 2);
    shop.send(first);
    let mut job = shop.start(&[]);
    job.run_until("there are alerts", || !shop.alerts().is_empty());
    shop.send(second);
    job.kill();
    shop.send(&closing(&events));

    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut job = shop.start(&["--listen", &address]);
    job.run_until("all is written", || shop.sessions().len() >= sessions.len() && shop.alerts().len() >= alerts.len());
    job.run_until("it listens", || std::net::TcpStream::connect(&address).is_ok());
    assert_eq!(get(&address, "/users/1000000")["sessions"][0][1], 9);
    assert_eq!(get(&address, "/users/30"), json!({"sessions": null, "account": null}));
    job.stop();
    assert_eq!((shop.sessions(), shop.alerts()), (sessions, alerts));
}

#[test]
#[ignore = "needs Kafka"]
fn ten_times_the_input_holds_no_more_state() {
    let held = |orders: u64| {
        let (shop, events) = (Shop::new(), events(orders));
        shop.send(&events);
        let is_recent = |alert: &String| alert.split('|').nth(3).unwrap().parse::<u64>().unwrap() > orders - 30;
        let mut job = shop.start(&[]);
        job.run_until("the last orders are judged", || shop.alerts().iter().any(is_recent));
        job.stop();
        state_bytes(shop.checkpoint.path())
    };
    let (usual, tenfold) = (held(3000), held(30_000));
    assert!(usual > 0 && tenfold < usual * 2, "{usual} bytes, and then {tenfold}");
}
