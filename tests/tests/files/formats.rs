use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::RowAccessor;
use serde::Serialize;
use serde_json::json;
use streaming_core::{DeadLetter, Output, Run, Sink, encode, files};

use crate::support::*;

fn written<T: Clone, S: Sink<T>>(format: impl Fn(files::FileSink<()>) -> S, records: &[T]) -> String {
    let folder = Folder::new();
    let mut sink = format(files::sink(folder.root()));
    sink.open(&Run::default(), "out").unwrap();
    (1..).zip(records).for_each(|(time, record)| commit(&mut sink, time, std::slice::from_ref(record)).unwrap());
    sink.close().unwrap();
    folder.published().join("--\n")
}

#[derive(Clone, Serialize)]
struct Reading<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<f32>,
    tags: &'a [&'a str],
}

const READINGS: [Reading; 2] =
    [Reading { name: "a,\"b\"\n", value: Some(0.1), tags: &["x"] }, Reading { name: "", value: None, tags: &[] }];

#[test]
fn text_and_json_lines() {
    assert_eq!(written(|sink| sink.text(), &[(("a", 1.5), 2_u64)]), "a\t1.5\t2\n");
    assert_eq!(written(|sink| sink.json_lines(), &[("a\n", 2_u64)]), "[\"a\\n\",2]\n");
    assert_eq!(written(|sink| sink.encode(encode::Bytes, "raw"), &[b"ab"]), "ab\n");
}

#[test]
fn a_dead_letter_can_be_read_by_people_and_by_programs() {
    let letter = DeadLetter { origin: "a, line 1".into(), error: "bad".into(), bytes: b"ok\xff".to_vec() };
    let line = written(|sink| sink.json_lines(), &[&letter]);
    assert!(line.contains("\"text\":\"ok\u{fffd}\""), "{line}");
    assert_eq!(serde_json::from_str::<DeadLetter>(&line).unwrap(), letter);
}

#[test]
fn csv_has_one_header_per_file_and_text_stays_text() {
    let expected = "name,value,tags\n\"a,\"\"b\"\"\n\",0.1,\"[\"\"x\"\"]\"\n\"\",,[]\n";
    assert_eq!(written(|sink| sink.csv(), &READINGS), expected);
    assert_eq!(written(|sink| sink.csv().separator(b';').columns(["a", "b"]), &[("x;", 1)]), "a;b\n\"x;\";1\n");
    assert_eq!(written(|sink| sink.csv(), &[("=A1", "-5", -5)]), "\"'=A1\",-5,-5\n");
    assert_eq!(written(|sink| sink.csv().verbatim(), &["=A1"]), "=A1\n");
    assert_eq!(written(|sink| sink.csv(), &[json!({"a": 1}), json!({"b\"": 2})]), "a\n1\n--\n\"b\"\"\"\n2\n");
}

#[test]
fn rows_of_one_batch_must_have_the_same_columns() {
    let folder = Folder::new();
    let mut sink = files::sink(folder.root()).csv();
    sink.open(&Run::default(), "out").unwrap();
    assert_says(commit(&mut sink, 1, &[json!({"a": 1}), json!({"b": 2})]), "same columns");
    assert_says(commit(&mut sink.columns(["a"]), 1, &[(1, 2)]), "names 1 columns, but a record has 2");
}

#[test]
fn parquet_is_finished_after_a_crash_with_the_types_of_all_its_rows() {
    let (folder, run) = (Folder::new(), checkpointed('a'));
    let mut sink = files::sink(folder.root()).parquet();
    sink.open(&run, "out").unwrap();
    commit(&mut sink, 1, &[(u64::MAX, -1, true, None::<u8>, json!(1), READINGS[1].clone())]).unwrap();
    commit(&mut sink, 2, &[(0_u64, 2, false, None::<u8>, json!("x"), READINGS[0].clone())]).unwrap();
    drop(sink);
    files::sink(folder.root()).parquet().open(&run, "out").unwrap();

    let [path] = &folder.files(false)[..] else { panic!("one file is expected") };
    let reader = SerializedFileReader::new(File::open(path).unwrap()).unwrap();
    assert_eq!(
        reader.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).collect::<Vec<_>>(),
        [
            r#"{_1: 18446744073709551615, _2: -1, _3: true, _4: null, _5: "1", name: "", value: null, tags: "[]"}"#,
            "{_1: 0, _2: 2, _3: false, _4: null, _5: \"x\", name: \"a,\"b\"\n\", value: 0.1, tags: \"[\"x\"]\"}",
        ]
    );
    assert_eq!(folder.files(true), [folder.hidden("marker")]);
}

#[test]
fn parquet_keeps_nulls_and_text_of_any_length_in_their_rows() {
    let text = |row: usize| "x".repeat(if row == 5000 { 700_000 } else { row % 90 });
    let row = |row: usize| ((!row.is_multiple_of(3)).then(|| text(row)), (row % 7 > 1).then_some(row as i64));
    let (folder, rows) = (Folder::new(), Vec::from_iter((0..20_000).map(row)));
    let mut sink = files::sink(folder.root()).parquet();
    sink.open(&Run::default(), "out").unwrap();
    commit(&mut sink, 1, &rows).unwrap();
    sink.close().unwrap();

    let reader = SerializedFileReader::new(File::open(&folder.files(false)[0]).unwrap()).unwrap();
    let read = reader.get_row_iter(None).unwrap().map(Result::unwrap);
    assert!(read.map(|row| (row.get_string(0).ok().cloned(), row.get_long(1).ok())).eq(rows));
}
