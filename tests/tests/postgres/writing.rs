use serde::Serialize;
use serde_json::json;
use streaming_core::{Output, Run, postgres};
use streaming_tests::postgres::Database;

use crate::{assert_says, commit, open, run};

#[test]
#[ignore = "needs PostgreSQL"]
fn fields_reach_the_columns_of_their_names_unchanged() {
    #[derive(Clone, Serialize)]
    struct Event<'a> {
        note: Option<&'a str>,
        big: u64,
        ratio: f64,
        seen: &'a str,
        raw: Vec<u8>,
        tags: Vec<Option<&'a str>>,
        extra: serde_json::Value,
        ok: bool,
    }
    let db = Database::shared();
    db.query(
        "CREATE TABLE events (id serial, ok bool, note text, big numeric, ratio float8, seen timestamp, raw bytea,
                              tags text[], extra jsonb, kind text DEFAULT 'plain')",
    );
    let note = "tab\tline\n\r\\N \\. '); DROP TABLE events; -- é";
    let first = Event {
        note: Some(note),
        big: u64::MAX,
        ratio: 0.1,
        seen: "2027-01-04T10:00:00",
        raw: vec![0, 92, 255],
        tags: vec![Some("a,\"b\\"), None, Some("NULL")],
        extra: json!({"a": ["\n\\"]}),
        ok: true,
    };
    let second = Event { note: None, ratio: f64::NEG_INFINITY, raw: vec![], tags: vec![], ok: false, ..first.clone() };
    commit(&mut open(postgres::sink(&db.url, "events"), &run(1)), 1, &[first, second]).unwrap();
    let same = r#"{"a": ["\n\\"]}|plain"#;
    assert_eq!(
        db.query("SELECT * FROM events ORDER BY id"),
        [
            format!(
                r#"1|t|{note}|18446744073709551615|0.1|2027-01-04 10:00:00|\x005cff|{{"a,\"b\\",NULL,"NULL"}}|{same}"#
            ),
            format!(r"2|f|null|18446744073709551615|-Infinity|2027-01-04 10:00:00|\x|{{}}|{same}"),
        ]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_tuple_fills_the_columns_in_order_and_leaves_a_serial_to_the_database() {
    let db = Database::shared();
    db.query("CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, a text, b int, c int)");
    let mut sink = open(postgres::sink(&db.url, "t"), &run(1));
    commit(&mut sink, 1, &[(("x", 1), 2)]).unwrap();
    assert_says(commit(&mut sink, 2, &[("x", 1)]), "choose with `columns`");
    commit(&mut open(postgres::sink(&db.url, "T").columns(["c", "A"]), &run(2)), 2, &[(3, "y")]).unwrap();
    assert_eq!(db.query("SELECT * FROM t ORDER BY id"), ["1|x|1|2", "2|y|null|3"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_upsert_gives_the_same_table_wherever_the_batches_are_cut() {
    let records = [("a", None, "1", "1"), ("b", Some(5), "2", "2"), ("a", Some(2), "3", "3"), ("a", Some(4), "4", "4")];
    let records = [&records[..], &[("b", None, "5", "5"), ("c", None, "6", "6")]].concat();
    let db = Database::shared();
    db.query("CREATE TABLE t (word text PRIMARY KEY, count bigint, first text, last text)");
    for size in 1..=records.len() {
        let sink = postgres::sink(&db.url, "t").upsert(["word"]).adding(["count"]).keeping(["first"]);
        let mut sink = open(sink, &Run::default());
        (1..).zip(records.chunks(size)).for_each(|(time, batch)| commit(&mut sink, time, batch).unwrap());
        sink.close().unwrap();
        assert_eq!(db.query("SELECT * FROM t ORDER BY word; TRUNCATE t"), ["a|6|1|4", "b|5|2|5", "c|null|6|6"]);
    }
    assert_eq!(db.query("SELECT count(*) FROM streaming_markers_v1"), ["0"], "runs with no checkpoint leave none");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn names_are_quoted() {
    let db = Database::shared();
    db.query(r#"CREATE TABLE "Odd ""table""; --" ("select" text UNIQUE, "a""b, c" int)"#);
    let sink = postgres::sink(&db.url, format!(r#"{}.Odd "table"; --"#, db.schema));
    let mut sink = sink.upsert(["select"]).adding([r#"a"b, c"#]);
    sink.open(&run(1), "it's").unwrap();
    commit(&mut sink, 1, &[("k", 1), ("k", 2)]).unwrap();
    assert_eq!(db.query(r#"SELECT * FROM "Odd ""table""; --""#), ["k|3"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_refused_batch_leaves_no_row_and_no_marker() {
    let db = Database::shared();
    db.query("CREATE TABLE t (word varchar(3) UNIQUE, count smallint)");
    let sink = || postgres::sink(&db.url, "t");
    assert_says(commit(&mut open(sink(), &run(1)), 1, &[("a", 1), ("b", 99_999)]), "line 2, column count");
    let too_long = commit(&mut open(sink().upsert(["word"]), &run(1)), 1, &[("a", 1), ("long", 1)]);
    assert_says(too_long, "too long for type character varying(3); COPY t, line 2, column word");
    assert_says(commit(&mut open(sink().upsert(["word"]), &run(1)), 1, &[(None::<&str>, 1)]), "cannot be null");
    assert_says(commit(&mut open(sink().upsert(["count"]), &run(1)), 1, &[("a", 1)]), "no unique");
    assert_eq!(sink().open(&run(2), "out").unwrap(), None);
    assert_eq!(db.query("SELECT count(*) FROM t"), ["0"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn mistakes_are_named_at_the_start_and_passwords_never() {
    let db = Database::shared();
    db.query("CREATE TABLE t (word text)");
    assert_says(postgres::sink(&db.url, "absent").open(&run(1), "out"), "no such table");
    assert_says(postgres::sink(&db.url, "t").upsert(["wrod"]).open(&run(1), "out"), "no column `wrod`");
    assert_says(postgres::sink(&db.url, "t").adding(["word"]).open(&run(1), "out"), "needs a key");

    let place = db.url.split_once('@').unwrap().1;
    for (url, cause) in [
        (format!("postgresql://streaming:hunter2@{place}"), "password authentication failed"),
        (format!("postgresql://streaming:a@hunter2@{place}"), "not valid"),
        ("host=127.0.0.1 password=a hunter2=b".to_owned(), "not valid"),
    ] {
        let mut sink = postgres::sink(url, "t");
        let said = format!("{:?} {sink:?}", sink.open(&run(2), "out").unwrap_err());
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_works_inside_a_tokio_runtime() {
    let db = Database::shared();
    db.query("CREATE TABLE t (n int)");
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        commit(&mut open(postgres::sink(&db.url, "t"), &run(1)), 1, &[7]).unwrap();
    });
    assert_eq!(db.query("SELECT n FROM t"), ["7"]);
}
