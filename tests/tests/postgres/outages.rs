use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crossbeam::channel::{self, Receiver};
use streaming_core::{Output, Process, Run, Time, postgres};
use streaming_tests::postgres::{Database, own_server};

use crate::{assert_says, commit, open, run};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// The server commits, but the client never hears of it.
    LoseAnswer,
    /// The client sees its connection break, while the server goes on waiting for the commit.
    LoseCommit,
    /// Neither side hears anything more.
    Freeze,
}

/// Stands between a sink and the test's server, and spoils the next `COMMIT`.
struct Relay {
    url: String,
    next: Arc<Mutex<Option<Fault>>>,
    struck: Receiver<TcpStream>,
}

impl Relay {
    fn to(db: &Database) -> Self {
        let server = db.url.split(['@', '/']).nth(3).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = db.url.replace(&server, &listener.local_addr().unwrap().to_string());
        let (next, (strike, struck)) = (Arc::new(Mutex::new(None)), channel::unbounded());
        let faults = Arc::clone(&next);
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut server = TcpStream::connect(&server).unwrap();
                let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
                let (faults, strike) = (Arc::clone(&faults), strike.clone());
                thread::spawn(move || {
                    let mut buffer = [0; 8192];
                    while let Ok(count @ 1..) = client.read(&mut buffer) {
                        let sent = &buffer[..count];
                        let Some(fault) = faults.lock().unwrap().take_if(|_| sent.ends_with(b"COMMIT\0")) else {
                            server.write_all(sent).unwrap();
                            continue;
                        };
                        if fault != Fault::Freeze {
                            client.shutdown(Shutdown::Both).unwrap();
                        }
                        if fault == Fault::LoseAnswer {
                            server.write_all(sent).unwrap();
                        }
                        return strike.send(client).unwrap();
                    }
                    let _ = server.shutdown(Shutdown::Both);
                });
            }
        });
        Self { url, next, struck }
    }

    fn plan(&self, fault: Fault) {
        *self.next.lock().unwrap() = Some(fault);
    }
}

fn counts(url: &str) -> postgres::PostgresSink {
    postgres::sink(url, "counts").upsert(["word"]).adding(["count"])
}

const CREATE: &str = "CREATE TABLE counts (word text PRIMARY KEY, count bigint)";

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_whose_outcome_is_unknown_takes_effect_once() {
    for run in [run(1), Run::default()] {
        let db = Database::shared();
        db.query(CREATE);
        let relay = Relay::to(&db);
        let mut sink = open(counts(&relay.url), &run);
        for (time, fault, count) in [(1, Fault::LoseAnswer, 1), (2, Fault::LoseCommit, 10), (3, Fault::LoseAnswer, 100)]
        {
            relay.plan(fault);
            commit(&mut sink, time, &[("a", count)]).unwrap();
            relay.struck.recv_timeout(Duration::from_secs(10)).unwrap();
        }
        assert_eq!(db.query("SELECT * FROM counts"), ["a|111"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_new_run_gets_the_last_batch_and_fences_the_old_one() {
    let db = Database::shared();
    db.query(CREATE);
    let mut old = open(counts(&db.url), &run(1));
    commit(&mut old, 5, &[("a", 1)]).unwrap();
    assert_eq!(counts(&db.url).open(&run(2), "out").unwrap(), Some(Time::from_millis(5)));
    assert_says(commit(&mut old, 6, &[("a", 1)]), "run 2 of this checkpoint has taken over");
    assert_says(counts(&db.url).open(&run(1), "out"), "has taken over");
    assert_eq!(db.query("SELECT * FROM counts"), ["a|1"]);

    let mut fresh = run(1);
    fresh.checkpoint.as_mut().unwrap().id = "f".repeat(32);
    assert_eq!(counts(&db.url).open(&fresh, "out").unwrap(), None);
    assert_eq!(counts(&db.url).open(&run(2), "other").unwrap(), None);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_frozen_in_its_transaction_holds_up_neither_the_next_nor_its_own_stop() {
    let db = Database::shared();
    db.query(CREATE);
    let (relay, first) = (Relay::to(&db), run(1));
    let mut frozen = open(counts(&relay.url), &first);
    relay.plan(Fault::Freeze);
    let frozen = thread::spawn(move || commit(&mut frozen, 1, &[("a", 1)]));
    let connection = relay.struck.recv().unwrap();
    commit(&mut open(counts(&db.url), &run(2)), 1, &[("a", 1)]).unwrap();
    connection.shutdown(Shutdown::Both).ok();
    assert_says(frozen.join().unwrap(), "has taken over");
    assert_eq!(db.query("SELECT * FROM counts"), ["a|1"]);

    let third = run(3);
    let mut stuck = open(counts(&relay.url), &third);
    relay.plan(Fault::Freeze);
    third.stop.request();
    assert_says(commit(&mut stuck, 2, &[("a", 1)]), "without an answer");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_peer_frozen_in_its_transaction_lets_go_of_its_rows() {
    let db = Database::shared();
    db.query(CREATE);
    let (relay, mut peer) = (Relay::to(&db), run(1));
    peer.process = Process { index: 1, count: 2 };
    let mut frozen = open(counts(&relay.url), &peer);
    relay.plan(Fault::Freeze);
    let frozen = thread::spawn(move || commit(&mut frozen, 1, &[("a", 10)]));
    let _connection = relay.struck.recv().unwrap();
    commit(&mut open(counts(&db.url), &run(1)), 1, &[("a", 1)]).unwrap();
    frozen.join().unwrap().unwrap();
    assert_eq!(db.query("SELECT * FROM counts"), ["a|11"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_lost_commits_is_an_error() {
    let db = Database::shared();
    db.query(CREATE);
    let mut sink = open(counts(&db.url), &run(1));
    commit(&mut sink, 2, &[("a", 1)]).unwrap();
    db.query("UPDATE streaming_markers_v1 SET batch = 1");
    assert_says(commit(&mut sink, 3, &[("a", 1)]), "has lost batches");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_crash_of_the_server_is_waited_out_until_the_run_is_stopped() {
    let ((server, db), run) = (own_server(), run(1));
    db.query(CREATE);
    let mut sink = open(counts(&db.url), &run);
    commit(&mut sink, 1, &[("a", 1)]).unwrap();
    server.kill();
    assert_says(counts(&db.url).open(&run, "first start"), "error connecting");
    thread::scope(|scope| {
        scope.spawn(|| server.restart());
        commit(&mut sink, 2, &[("a", 10)]).unwrap();
    });
    assert_eq!(db.query("SELECT * FROM counts"), ["a|11"]);
    server.kill();
    run.stop.request();
    assert_says(commit(&mut sink, 3, &[("a", 100)]), "stopped before");
}
