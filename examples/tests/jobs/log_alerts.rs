//! `log_alerts`, against what PostgreSQL makes of the same lines.

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use streaming_tests::postgres::Database;

use crate::support::{Job, run, state_bytes};

const BINARY: &str = env!("CARGO_BIN_EXE_log_alerts");

/// Ten lines for each second after midnight in Paris, up to 20 seconds out of order, of which one in 500 is garbled.
fn lines(seconds: Range<u32>) -> String {
    let mut random = fastrand::Rng::with_seed(seconds.start.into());
    let line = |number: u32| {
        let second = (number / 10).saturating_sub(random.u32(..=20));
        let time = format!("02/Mar/2026:{:02}:{:02}:{:02} +0100", second / 3600, second / 60 % 60, second % 60);
        let (page, client, millis) = (random.u8(..14).min(random.u8(..14)), random.u8(..100), random.u32(1..2000));
        let (status, took) = ([200, 200, 200, 404, 503][random.usize(..5)], f64::from(millis) / 1000.0);
        if number % 500 == 499 {
            return format!("garbled {number}\n");
        }
        format!(
            "10.0.0.{client} - - [{time}] \"GET /p{page}?n={number} HTTP/1.1\" {status} 7 \"-\" \"a b\" {took:.3}\n"
        )
    };
    (seconds.start * 10..seconds.end * 10).map(line).collect()
}

fn arguments(directory: &Path) -> Vec<String> {
    let flags = [("log", "access.log"), ("out", "out"), ("checkpoint", "checkpoint")];
    flags.iter().map(|(flag, name)| format!("--{flag}={}", directory.join(name).display())).collect()
}

fn run_once(directory: &Path) {
    run(BINARY, [arguments(directory), vec!["--once".into()]].concat());
}

/// All that is in a folder's files whose names have this in them.
fn content(folder: &Path, kind: &str) -> String {
    let files = fs::read_dir(folder).into_iter().flatten().map(|file| file.unwrap().path());
    files
        .filter(|path| path.to_string_lossy().contains(kind))
        .filter_map(|path| fs::read_to_string(path).ok())
        .collect()
}

fn load(database: &Database, table: &str, ty: &str, lines: &str) {
    let mut client = database.connect();
    client.batch_execute(&format!("CREATE TABLE {table} (line {ty})")).unwrap();
    let mut copy = client.copy_in(&format!("COPY {table} FROM STDIN")).unwrap();
    copy.write_all(lines.as_bytes()).unwrap();
    copy.finish().unwrap();
}

/// The windows that end 30 seconds or more before the last line are closed.
const EXPECTED: &str = r#"
    CREATE TABLE hits AS
    SELECT m[1] AS client, to_timestamp(m[2], 'DD/Mon/YYYY:HH24:MI:SS TZHTZM') AS at, m[3] AS endpoint,
        m[4]::int AS status, m[5]::float8 * 1000 AS millis
    FROM log, regexp_match(line, '^(\S+) - - \[(.*)\] "GET ([^?]*)\S* \S+" (\d+) .* (\S+)$') AS m WHERE m IS NOT NULL;

    CREATE TABLE expected AS
    SELECT until, endpoint, count(*) AS requests, avg((status >= 500)::int)::float8 AS error_rate,
        percentile_disc(0.99) WITHIN GROUP (ORDER BY millis) AS p99, count(DISTINCT client) AS clients
    FROM hits, generate_series(1, 30) AS slide,
        LATERAL (SELECT date_bin('10s', at, 'epoch') + slide * interval '10s' AS until) AS windows
    WHERE until <= (SELECT max(at) - interval '30s' FROM hits) GROUP BY until, endpoint"#;

const WRONG_HEALTH: &str = "
    SELECT * FROM expected FULL JOIN health ON until = (line->>'until')::timestamptz AND endpoint = line->>'endpoint'
    WHERE (requests = (line->'requests')::int AND clients = (line->'clients')::int
        AND abs(error_rate - (line->'error_rate')::float8) < 1e-9
        AND abs(p99 - (line->'p99_millis')::float8) <= p99 * 0.0101) IS NOT TRUE LIMIT 5";

const WRONG_BUSIEST: &str = r#"
    WITH ranked AS (
        SELECT *, row_number() OVER (PARTITION BY until ORDER BY requests DESC, endpoint COLLATE "C" DESC) AS place FROM expected
    ), top AS (
        SELECT until, jsonb_agg(jsonb_build_array(requests, endpoint) ORDER BY place) AS endpoints
        FROM ranked WHERE place <= 10 GROUP BY until
    )
    SELECT * FROM top FULL JOIN busiest ON until = (line->>'until')::timestamptz
    WHERE endpoints IS DISTINCT FROM line->'endpoints' LIMIT 5"#;

#[test]
fn the_sample_has_alerts_for_the_checkout_alone() {
    let printed = run(BINARY, [""; 0]);
    let alerts: Vec<_> = printed.lines().filter(|line| line.contains("ALERT")).collect();
    assert!(!alerts.is_empty() && alerts.iter().all(|alert| alert.contains(" /checkout: ")), "{printed}");
    assert!(
        printed.contains("60000 lines, 2 dead letters") && printed.lines().count() == alerts.len() + 12,
        "{printed}"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn rotations_and_a_kill_change_no_result() {
    let directory = tempfile::tempdir().unwrap();
    let (path, parts) = (|name: &str| directory.path().join(name), [0..400, 400..700, 700..1000].map(lines));
    let rotate = |number: usize| {
        fs::rename(path("access.log"), path(&format!("access.log-2026030{number}"))).unwrap();
        fs::write(path("access.log"), &parts[number]).unwrap();
    };
    fs::write(path("access.log"), &parts[0]).unwrap();
    let mut job = Job::start(BINARY, arguments(directory.path()));
    job.run_until("windows are written", || !content(&path("out/health"), ".open").is_empty());
    rotate(1);
    job.kill();
    rotate(2);
    run_once(directory.path());

    let database = Database::shared();
    load(&database, "log", "text", &parts.concat());
    for table in ["health", "busiest", "bad"] {
        load(&database, table, "jsonb", &content(&path("out").join(table), ".json"));
    }
    database.query(EXPECTED);
    let wrong_letters = "SELECT * FROM (SELECT line FROM log WHERE line LIKE 'garbled%') AS garbled
        FULL JOIN bad ON garbled.line = bad.line->>'text' WHERE garbled.line IS NULL OR bad.line IS NULL";
    for wrong in [WRONG_HEALTH, WRONG_BUSIEST, wrong_letters] {
        assert_eq!(database.query(wrong), [""; 0]);
    }
    let counts = "SELECT count(*), count(DISTINCT until), 20 FROM expected";
    let written = "SELECT (SELECT count(*) FROM health), (SELECT count(*) FROM busiest), (SELECT count(*) FROM bad)";
    assert_eq!(database.query(written), database.query(counts));
}

#[test]
fn ten_times_the_log_holds_no_more_state() {
    let [usual, tenfold] = [600, 6000].map(|seconds| {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("access.log"), lines(0..seconds)).unwrap();
        run_once(directory.path());
        state_bytes(&directory.path().join("checkpoint"))
    });
    assert!(usual > 10_000 && tenfold < usual * 5 / 4, "{usual} and {tenfold} bytes");
}
