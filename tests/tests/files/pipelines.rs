//! The connectors in whole pipelines.

use std::io::Write;
use std::net::TcpListener;
use std::time::Duration;

use crossbeam::channel;
use serde::Deserialize;
use streaming_core::ManualClock;
use streaming_core::prelude::*;

use crate::support::{Folder, assert_says, gzip, numbered};

#[derive(Clone, Deserialize)]
struct Event<'a> {
    name: &'a str,
}

stream! {
    #[batch(1s)]
    fn copy(lines: DStream<&str>, out: Sink<&str>) {
        lines.write_to(out);
    }
}

stream! {
    #[batch(1s)]
    fn failing(events: DStream<Event<'_>>, out: Sink<&str>) {
        events.map(|event| event.name).write_to(out);
    }
}

stream! {
    #[batch(1s)]
    fn skipping(events: DStream<Event<'_>>, out: Sink<&str>) {
        events.skip_bad_records().map(|event| event.name).write_to(out);
    }
}

stream! {
    #[batch(1s)]
    fn setting_aside(events: DStream<Event<'_>>, out: Sink<&str>, bad: Sink<DeadLetter>) {
        events.map(|event| event.name).write_to(out);
        events.dead_letters().write_to(bad);
    }
}

#[test]
fn a_poison_record_fails_is_skipped_or_is_set_aside() {
    let input = Folder::new();
    input.append("a", b"{\"name\":\"a\"}\n{\"name\":\n{\"name\":\"b\"}\n\xff\n{\"name\":\"c\"}\n");
    let (source, sink) = (|| files::source(input.root()).json(), |folder: &Folder| files::sink(folder.root()));

    let out = Folder::new();
    assert_says(StreamingContext::new().run_until_caught_up(failing(source(), sink(&out).text())), "a, line 2: ");
    assert!(out.published().is_empty());

    let mut skipped = 0;
    let context = StreamingContext::new().on_batch_completed(|batch| skipped += batch.bad_records);
    context.run_until_caught_up(skipping(source(), sink(&out).text())).unwrap();
    assert_eq!((out.published().concat().as_str(), skipped), ("a\nb\nc\n", 2));

    let (out, bad) = (Folder::new(), Folder::new());
    let pipeline = setting_aside(source(), sink(&out).text(), sink(&bad).json_lines());
    StreamingContext::new().run_until_caught_up(pipeline).unwrap();
    assert_eq!(out.published(), ["a\nb\nc\n"]);
    let letters = bad.published().concat();
    let letters = letters.lines().map(|line| serde_json::from_str::<DeadLetter>(line).unwrap());
    let origin = |line| format!("{}, line {line}", input.path("a").display());
    assert_eq!(
        letters.map(|letter| (letter.origin, letter.bytes)).collect::<Vec<_>>(),
        [(origin(2), b"{\"name\":".to_vec()), (origin(4), vec![0xff])]
    );
}

#[test]
fn a_wrong_header_stops_a_job_with_dead_letters_and_can_be_mended() {
    let (input, out, bad, state) = (Folder::new(), Folder::new(), Folder::new(), Folder::new());
    let run = |file: &str| {
        input.append(".new", file);
        input.rename(".new", "a.csv");
        let (out, bad) = (files::sink(out.root()).text(), files::sink(bad.root()).json_lines());
        let pipeline = setting_aside(files::source(input.root()).csv(), out, bad);
        StreamingContext::new().checkpoint(state.root()).run_until_caught_up(pipeline)
    };
    assert_says(run("Item;Units\nnail;1\n"), r#"the columns found are ["Item", "Units"]"#);
    run("Name;Units\nnail;1\n").unwrap();
    assert_says(run("Name;Units\nscrew;1\n"), "a.csv: it was replaced");
    assert_eq!(out.published(), ["nail\n"]);
    assert!(bad.published().is_empty());
}

#[test]
fn a_thousand_mostly_empty_batches_make_one_file() {
    let (input, out, clock) = (Folder::new(), Folder::new(), ManualClock::new());
    let (done, batches) = channel::unbounded();
    let context = StreamingContext::new().threads(8).clock(clock.clone());
    let context = context.on_batch_completed(move |_| done.send(()).unwrap());
    let running = context.start(copy(files::source(input.root()).text(), files::sink(out.root()).text())).unwrap();
    for batch in 0..1000 {
        if batch % 100 == 50 {
            assert_eq!(out.files(true).is_empty(), batch == 50, "empty batches create nothing");
            input.append(&format!("{batch}"), format!("line {}\n", batch / 100));
        }
        clock.advance(Duration::from_secs(1));
        batches.recv().unwrap();
        assert!(out.files(false).is_empty());
    }
    running.stop().unwrap();
    assert_eq!(out.published(), [numbered("line", 0..10)]);
}

#[test]
fn files_are_copied_in_order_on_any_number_of_threads() {
    let (input, first, second) = (Folder::new(), numbered("a", 0..200_000), numbered("b", 0..100_000));
    input.append("a", &first);
    input.append("b.gz", gzip(&second));
    for threads in [1, 7] {
        let out = Folder::new();
        let pipeline = copy(files::source(input.root()).text(), files::sink(out.root()).text().roll_at_bytes(1 << 20));
        StreamingContext::new().threads(threads).max_batch_bytes(600_000).run_until_caught_up(pipeline).unwrap();
        assert!(out.published().concat() == first.clone() + &second);
        assert!((2..=3).contains(&out.files(false).len()));
    }
}

#[test]
fn csv_rows_are_borrowed_in_a_pipeline() {
    let (input, out) = (Folder::new(), Folder::new());
    input.append("a.csv", "id;Name\n1;\"a \"\"b\"\"\"\n");
    let pipeline = failing(files::follow(input.path("a.csv")).csv(), files::sink(out.root()).csv().columns(["who"]));
    StreamingContext::new().run_until_caught_up(pipeline).unwrap();
    assert_eq!(out.published(), ["who\n\"a \"\"b\"\"\"\n"]);
}

#[test]
fn a_stop_takes_in_what_a_socket_has_received() {
    let (listener, out) = (TcpListener::bind("127.0.0.1:0").unwrap(), Folder::new());
    let pipeline = copy(socket::source(listener.local_addr().unwrap().to_string()), files::sink(out.root()).text());
    let running = StreamingContext::new().clock(ManualClock::new()).start(pipeline).unwrap();
    let mut sender = listener.accept().unwrap().0;
    sender.write_all(b"one\ntwo\nthr").unwrap();
    running.stop().unwrap();
    assert_eq!(out.published(), ["one\ntwo\n"]);
}

#[test]
fn a_limited_rate_gives_each_number_once() {
    stream! {
        #[batch(1s)]
        fn numbers(numbers: DStream<u64>, out: Sink<(&str, u64)>) {
            numbers.map(|number| ("n", number)).write_to(out);
        }
    }
    let out = Folder::new();
    let pipeline = numbers(rate::source(1).limit(50_000), files::sink(out.root()).text());
    StreamingContext::new().run_until_caught_up(pipeline).unwrap();
    assert!(out.published() == [numbered("n", 0..50_000).replace(' ', "\t")]);
}

#[test]
fn a_file_or_the_checkpoint_is_not_taken_for_a_directory_of_input() {
    stream! {
        #[batch(1s)]
        fn counting(lines: DStream<&str>) {
            lines.foreach_rdd(|rdd| assert!(rdd.count() <= 1));
        }
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a"), "line\n").unwrap();
    let run = |input, checkpoint| {
        let graph = counting(files::source(folder.path().join(input)).text());
        let ended = StreamingContext::new().checkpoint(folder.path().join(checkpoint)).run_until_caught_up(graph);
        ended.map_err(|error| error.to_string())
    };
    assert!(run("a", ".first").unwrap_err().contains("`files::follow`"));
    assert_eq!(run("", ".second"), Ok(()));
    assert!(run("", "state").unwrap_err().contains("holds the checkpoint"));
}
