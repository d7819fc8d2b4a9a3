use streaming_tests::kafka::Topic;
use streaming_tests::postgres::Database;

use crate::support::{Job, run, state_bytes};

const BINARY: &str = env!("CARGO_BIN_EXE_ad_attribution");

/// Forty minutes of impressions, which arrive up to 20 seconds late. Their clicks are a moment too early, at either
/// bound, a moment too late or in between; some have two and most have none. One campaign has no name.
const INPUT: &str = "
    CREATE TABLE campaigns AS SELECT n::bigint AS id, 'campaign ' || n AS name FROM generate_series(1, 4) n;
    CREATE TABLE campaign_minutes (
        campaign bigint, minute bigint, name text, clicks bigint, unclicked bigint, PRIMARY KEY (campaign, minute));
    CREATE TABLE impressions AS
        SELECT n, 'i' || n AS id, 1 + n * 7 % 5 AS campaign, 1700000000000 + n * 400 AS time FROM generate_series(0, 5999) n;
    CREATE TABLE clicks AS
        SELECT n, id AS impression, time + (ARRAY[-1, 0, 600000, 600001, n * 7919 % 700000])[1 + n / 3 % 5] AS time
        FROM impressions WHERE n % 3 = 0
        UNION ALL SELECT n, id, time + 5000 FROM impressions WHERE n % 11 = 0
        UNION ALL SELECT n, 'unknown', time FROM impressions WHERE n % 13 = 0";

const EXPECTED: &str = "
    SELECT campaign, i.time / 60000 * 60000, name, count(c.time), count(*) - count(c.time)
    FROM impressions i
    LEFT JOIN clicks c ON impression = i.id AND c.time BETWEEN i.time AND i.time + 600000
    LEFT JOIN campaigns ON campaigns.id = campaign
    GROUP BY 1, 2, 3 ORDER BY 1, 2";

#[test]
#[ignore = "needs Kafka and PostgreSQL"]
fn the_counts_equal_those_of_sql_across_kills() {
    let (database, impressions, clicks) = (Database::shared(), Topic::new(3), Topic::new(2));
    database.query(INPUT);
    let producer = impressions.producer(&[]);
    let arrive = |minutes: std::ops::Range<u64>| {
        let (arrival, from, to) = ("(time + n * 104729 % 20000 - 1700000000000)", minutes.start, minutes.end);
        for (topic, table, partitions) in [(&impressions, "impressions", 3), (&clicks, "clicks", 2)] {
            for partition in 0..partitions {
                let rows = database.query(&format!(
                    "SELECT row_to_json({table}) FROM {table} WHERE n / 7 % {partitions} = {partition}
                     AND {arrival} / 60000 BETWEEN {from} AND {to} - 1 ORDER BY {arrival}"
                ));
                topic.write_with(&producer, partition, rows);
            }
        }
    };
    let checkpoint = tempfile::tempdir().unwrap();
    let topics = ["--impressions", &impressions.name, "--clicks", &clicks.name];
    let servers = ["--brokers", &clicks.brokers, "--postgres", &database.url];
    let start = |processes| {
        let setup = ["--checkpoint", checkpoint.path().to_str().unwrap(), "--processes", processes];
        Job::start(BINARY, topics.iter().chain(&servers).chain(&setup))
    };
    let written = || database.query("SELECT * FROM campaign_minutes ORDER BY 1, 2");

    // A stop leaves the join's records in a checkpoint, and each kill leaves more in the log, for another number of
    // processes too.
    arrive(0..15);
    let mut job = start("1");
    job.run_until("the first minutes are written", || !written().is_empty());
    job.stop();
    for (minutes, processes) in [(15..25, "1"), (25..35, "3")] {
        let (before, mut job) = (written().len(), start(processes));
        arrive(minutes);
        job.run_until("more minutes are written", || written().len() > before);
        job.kill();
    }
    arrive(35..60);
    // Much later records in every partition close the last minutes.
    let later = [r#"{"id": "later", "impression": "none", "campaign": 9, "time": 1700009000000}"#; 4];
    (0..3).for_each(|partition| impressions.write_with(&producer, partition, later));
    (0..2).for_each(|partition| clicks.write_with(&producer, partition, later));
    let (expected, mut job) = (database.query(EXPECTED), start("2"));
    job.run_until("all minutes are written", || written().len() >= expected.len());
    job.stop();
    assert_eq!(written(), expected);
    assert_eq!(expected.len(), 5 * 41);
}

#[test]
fn the_sample_accounts_for_each_impression_once() {
    let printed = run(BINARY, [""; 0]);
    let counts = printed.split_whitespace().filter_map(|word| word.parse::<u64>().ok());
    assert_eq!((printed.lines().count(), counts.sum()), (15 * 3, 15 * 300), "{printed}");
}

#[test]
fn three_processes_give_the_counts_of_one() {
    let [one, three] = ["1", "3"].map(|processes| {
        let mut lines: Vec<_> = run(BINARY, ["--processes", processes]).lines().map(str::to_owned).collect();
        lines.sort();
        lines
    });
    assert_eq!((one.len(), &one), (15 * 3, &three));
}

#[test]
fn ten_times_the_input_holds_no_more_state() {
    let [usual, tenfold] = ["15", "150"].map(|minutes| {
        let checkpoint = tempfile::tempdir().unwrap();
        run(BINARY, ["--sample", minutes, "--checkpoint", checkpoint.path().to_str().unwrap()]);
        state_bytes(checkpoint.path())
    });
    // The last ten minutes are 3,000 impressions, each of about 40 bytes.
    assert!((100_000..200_000).contains(&usual) && tenfold < usual * 5 / 4, "{usual}, {tenfold}");
}
