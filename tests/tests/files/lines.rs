use serde::Deserialize;
use streaming_core::decode::{Bytes, Decode, Json, Scratch};
use streaming_core::files::{self, FileSource, Lines};
use streaming_core::{Batch, BoxError, Input, Run};

use crate::support::*;

#[test]
fn json_borrows_and_skips_blank_lines_and_a_bad_line_is_named() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Event<'a> {
        name: &'a str,
    }
    let folder = Folder::new();
    folder.append("a", b"{\"name\":\"a\\nb\"}\r\n\r\n  \r\n{\"name\":\r\n\xff\r\n{\"name\":\"c\"}");
    let batch = whole(files::source(folder.root()).json());
    let (events, bad) = records::<Event, FileSource<Lines<Json>>>(&batch);
    assert_eq!(events, [Event { name: "a\nb" }, Event { name: "c" }]);
    let bad: Vec<_> = bad.iter().map(|letter| (letter.origin.rsplit('/').next().unwrap(), &letter.bytes[..])).collect();
    assert_eq!(bad, [("a, line 4", &b"{\"name\":"[..]), ("a, line 5", b"\xff")]);
    assert_eq!(batch.records(0), 4);
    let (_, bad) = records::<Event, FileSource<Lines<Json>>>(&batch);
    assert_eq!(bad.iter().map(|letter| letter.error.contains("`.encoding(")).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn bytes_and_a_users_decoder() {
    struct Length;
    impl Decode<'_, usize> for Length {
        fn decode(&self, bytes: &[u8], _: &Scratch<'_>) -> Result<usize, BoxError> {
            Ok(bytes.len())
        }
    }
    let folder = Folder::new();
    folder.append("a", b"\xff\x00\n\nabc");
    let batch = whole(files::source(folder.root()).bytes());
    assert_eq!(records::<&[u8], FileSource<Lines<Bytes>>>(&batch).0, [&b"\xff\x00"[..], b"", b"abc"]);
    let batch = whole(files::source(folder.root()).decode(Length));
    assert_eq!(records::<usize, FileSource<Lines<Length>>>(&batch).0, [2, 3]);
}

#[test]
fn another_encoding_is_rejected_until_it_is_named() {
    let folder = Folder::new();
    folder.append("a", b"plain\ncaf\xe9 \x80\n");
    let mut job = Job::start(|| files::source(folder.root()).text());
    assert_eq!(job.tick(), ["plain"]);
    assert!(job.rejected[0].to_string().contains("a, line 2: invalid utf-8"), "{}", job.rejected[0]);
    assert!(job.rejected[0].error.ends_with("`.encoding(\"windows-1252\")`"), "{}", job.rejected[0]);
    assert_eq!(Job::start(|| files::source(folder.root()).text().encoding("latin1")).tick(), ["plain", "café €"]);
    assert_says(files::source(folder.root()).text().encoding("latin99").open(&Run::default(), None), "`latin99`");
}

#[test]
fn broken_utf16_is_rejected_and_not_replaced() {
    let folder = Folder::new();
    folder.append("a", b"\xff\xfe\x00\xd8\n\0b\0\n\0c\0d");
    let mut job = Job::start_in(until_caught_up(), || files::source(folder.root()).text());
    assert_eq!(job.tick(), ["b"]);
    assert_eq!(job.rejected.len(), 2);
    job.crash();
}

#[test]
fn a_record_past_the_limit_is_rejected_and_the_next_is_read() {
    let folder = Folder::new();
    folder.append("a", format!("one\n{}\n{}\nfour\n", "x".repeat(16 << 20), "y".repeat((16 << 20) - 1)));
    let mut job = Job::start(|| files::source(folder.root()).text());
    assert_eq!(job.tick().iter().map(String::len).collect::<Vec<_>>(), [3, (16 << 20) - 1, 4]);
    assert!(job.rejected[0].to_string().contains("line 2: the record is longer than 16777216 bytes"));
    assert_eq!(job.rejected[0].bytes, [b'x'; 1024]);
}
