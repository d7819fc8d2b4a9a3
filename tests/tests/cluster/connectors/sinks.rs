use std::fs;
use std::thread;

use rdkafka::producer::Producer;
use streaming_core::{Output, Result, Run, Sink, Time, files, kafka, memory, postgres};
use streaming_tests::kafka::{TIMEOUT, Topic};
use streaming_tests::postgres::Database;
use tempfile::{TempDir, tempdir};

use super::{assert_says, run, sorted};

fn open(sink: &mut impl Output, run: &Run) -> Option<u64> {
    sink.open(run, "out").unwrap().map(Time::as_millis)
}

fn commit<T, S: Sink<T>>(sink: &mut S, time: u64, record: T) -> Result<()> {
    let mut part = sink.part();
    S::write(&mut part, record)?;
    sink.commit(Time::from_millis(time), vec![part])
}

/// Opens all at once, as a cluster does.
fn open_all(sinks: &mut [impl Output], number: u64) -> Vec<Option<u64>> {
    let count = sinks.len();
    thread::scope(|scope| {
        let opening = sinks.iter_mut().zip(0..);
        let threads = opening.map(|(sink, index)| scope.spawn(move || open(sink, &run(number, index, count))));
        threads.collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Goes from 3 writers to 2 and 4, with half-committed batches. Gives what the target must then hold.
fn writers_keep_apart<S: Sink<i64>>(make: impl Fn() -> S) -> Vec<String> {
    let mut sinks = vec![make(), make(), make()];
    assert_eq!(open_all(&mut sinks, 1), [None; 3]);
    sinks.iter_mut().zip(10..).for_each(|(sink, record)| commit(sink, 1, record).unwrap());
    commit(&mut sinks[1], 2, 21).unwrap();
    assert_eq!(open_all(&mut sinks, 2), [Some(1), Some(2), Some(1)], "after a lost peer");
    commit(&mut sinks[2], 2, 22).unwrap();

    sinks.clear();
    let mut alone = make();
    for (index, last) in [1, 2, 2].into_iter().enumerate() {
        assert_eq!(open(&mut alone, &run(3, index, 3)), Some(last), "as each old writer");
        commit(&mut alone, 3, 30 + index as i64).unwrap();
        alone.close().unwrap();
    }
    sinks.extend([alone, make()]);
    assert_eq!(open_all(&mut sinks, 3), [Some(3); 2]);
    commit(&mut sinks[1], 4, 41).unwrap();

    sinks.extend([make(), make()]);
    assert_eq!(open_all(&mut sinks, 4), [Some(3), Some(4), Some(3), None]);
    commit(&mut sinks[3], 5, 53).unwrap();
    sinks.iter_mut().for_each(|sink| sink.close().unwrap());
    [10, 11, 12, 21, 22, 30, 31, 32, 41, 53].map(|record| record.to_string()).into()
}

fn published(directory: &TempDir) -> Vec<String> {
    let files = fs::read_dir(directory).unwrap().map(Result::unwrap);
    let visible = files.filter(|file| !file.file_name().to_string_lossy().starts_with('.'));
    let text: String = visible.map(|file| fs::read_to_string(file.path()).unwrap()).collect();
    sorted(text.lines().map(String::from))
}

#[test]
fn writers_of_files_and_of_memory_keep_apart() {
    let directory = tempdir().unwrap();
    let expected = writers_keep_apart(|| files::sink(directory.path()).text());
    assert_eq!(published(&directory), expected);
    assert_says(files::sink(directory.path()).text().open(&run(3, 2, 3), "out"), "run 4 of this checkpoint has taken");

    let (_, seen) = memory::sink::<i64>();
    writers_keep_apart(|| seen.sink());
    assert_eq!(sorted(seen.records().iter().map(i64::to_string)), expected);
}

#[test]
fn what_a_writer_that_is_gone_committed_is_published() {
    let directory = tempdir().unwrap();
    let mut sinks = [(); 3].map(|()| files::sink(directory.path()).text());
    open_all(&mut sinks, 1);
    commit(&mut sinks[2], 1, "last").unwrap();
    drop(sinks);
    open(&mut files::sink(directory.path()).text(), &run(2, 0, 1));
    assert_eq!(published(&directory), ["last"]);
}

#[test]
fn files_do_not_collide_without_a_checkpoint() {
    let directory = tempdir().unwrap();
    thread::scope(|scope| {
        for index in 0..4 {
            let (mut sink, mut run) = (files::sink(directory.path()).text(), run(1, index, 4));
            run.checkpoint = None;
            scope.spawn(move || {
                open(&mut sink, &run);
                commit(&mut sink, 1, index).and_then(|()| sink.close()).unwrap();
            });
        }
    });
    assert_eq!(published(&directory), ["0", "1", "2", "3"]);
}

#[test]
#[ignore = "needs Kafka"]
fn writers_of_kafka_keep_apart() {
    let topic = Topic::new(2);
    let expected = writers_keep_apart(|| kafka::sink(&topic.brokers, &topic.name).text());
    assert_eq!(sorted(topic.await_values(expected.len())), expected);
}

#[test]
#[ignore = "needs Kafka"]
fn a_dead_peers_open_transaction_holds_up_no_writer_and_is_aborted_by_its_heir() {
    let topic = Topic::new(1);
    let mut sinks = [(); 2].map(|()| kafka::sink(&topic.brokers, &topic.name).text());
    open_all(&mut sinks, 1);
    let dead = topic.producer(&[("transactional.id", &format!("{}-{}-out-1", topic.name, "c".repeat(32)))]);
    dead.init_transactions(TIMEOUT).and_then(|()| dead.begin_transaction()).unwrap();
    let markers = Topic { brokers: topic.brokers.clone(), name: format!("{}-commits", topic.name) };
    markers.send(&dead, 1, Some(b"key"), Some(b"value"));
    topic.write_with(&dead, 0, ["half"]);

    let [alone, old] = &mut sinks;
    for index in 0..2 {
        open(alone, &run(2, index, 2));
        commit(alone, 1, index).unwrap();
    }
    // Had writer 0 waited for the transaction to time out, its heir would not have been the one to end it.
    assert!(dead.commit_transaction(TIMEOUT).is_err_and(|error| error.to_string().contains("fenced")));
    assert_says(commit(old, 2, 9), "fenced");
    assert_eq!(topic.await_values(2), ["0", "1"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn writers_of_postgres_keep_apart() {
    let database = Database::shared();
    database.query("CREATE TABLE numbers (number bigint)");
    let make = || postgres::sink(&database.url, "numbers");
    let expected = writers_keep_apart(make);
    assert_eq!(sorted(database.query("TABLE numbers")), expected);
    assert_says(make().open(&run(3, 2, 3), "out"), "run 4 of this checkpoint has taken");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn writers_add_to_the_same_rows_at_once() {
    let database = Database::shared();
    database.query("CREATE TABLE totals (key bigint PRIMARY KEY, total bigint)");
    let mut sinks = [(); 3].map(|()| postgres::sink(&database.url, "totals").upsert(["key"]).adding(["total"]));
    open_all(&mut sinks, 1);
    thread::scope(|scope| {
        for sink in &mut sinks {
            scope.spawn(|| (1..=20).for_each(|time| commit(sink, time, (time % 2, 1)).unwrap()));
        }
    });
    assert_eq!(sorted(database.query("TABLE totals")), ["0|30", "1|30"]);
}
