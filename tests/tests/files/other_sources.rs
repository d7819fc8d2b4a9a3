use std::io::Write;
use std::net::TcpListener;
use std::thread;
use std::time::{Duration, Instant};

use streaming_core::rate::{self, RateSource};
use streaming_core::{Input, Request, Run, Time, socket};

use crate::support::*;

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

#[test]
fn a_socket_reconnects_and_its_lines_are_replayed_from_the_log() {
    let (listener, address) = listen();
    let mut job = Job::start(|| socket::source(&address).max_record_bytes(100));
    listener.accept().unwrap().0.write_all(b"one\r\n\ntwo").unwrap();
    listener.accept().unwrap().0.write_all(format!("three\n{}\nfour\n", "x".repeat(200_000)).as_bytes()).unwrap();
    let (mut lines, start) = (Vec::new(), Instant::now());
    while lines.len() < 5 && start.elapsed() < Duration::from_secs(20) {
        lines.extend(job.tick());
        thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(lines, ["one", "", "two", "three", "four"]);
    assert_eq!(job.rejected[0].origin, format!("{address}, line 2"));
    job.crash();
}

#[test]
fn a_fast_sender_gives_bounded_batches() {
    let ((listener, address), text) = (listen(), numbered("line", 0..300_000));
    let mut job = Job::start_in(until_caught_up(), || socket::source(&address));
    let mut lines = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| listener.accept().unwrap().0.write_all(text.as_bytes()).unwrap());
        while !job.source.is_caught_up() {
            thread::sleep(Duration::from_millis(5));
            let batch = job.try_tick(256 << 10).unwrap();
            assert!(batch.iter().map(String::len).sum::<usize>() <= 320 << 10);
            lines.extend(batch);
        }
    });
    assert!(lines.iter().eq(text.lines()));
}

#[test]
fn a_bad_address_is_an_error_at_the_first_start() {
    assert_says(socket::source("no port").open(&Run::default(), None), "cannot connect to no port");
}

#[test]
fn the_rate_follows_batch_time_and_goes_on_after_a_restart() {
    let mut run = Run::default();
    run.interval = Duration::from_millis(500);
    let tick = |source: &mut RateSource, millis, max_bytes| {
        let batch = source.next_batch(&Request::new(Time::from_millis(millis), max_bytes)).unwrap();
        (records::<u64, RateSource>(&batch).0, source.range(&batch).unwrap())
    };
    let mut source = rate::source(3);
    source.open(&run, None).unwrap();
    assert_eq!(tick(&mut source, 1000, 800).0, [0]);
    let position = source.position().unwrap();
    let (numbers, range) = tick(&mut source, 2500, 24);
    assert_eq!(numbers, [1, 2, 3]);
    assert_eq!(tick(&mut source, 3000, 800).0, [4, 5, 6]);

    let mut source = rate::source(1_000_000).limit(100_000);
    source.open(&run, Some(position)).unwrap();
    assert_eq!(records::<u64, RateSource>(&source.replay(&range.unwrap()).unwrap()).0, [1, 2, 3]);
    assert!(tick(&mut source, 9000, 1 << 30).0.into_iter().eq(4..100_000));
    assert!(source.is_caught_up());
    assert_says(rate::source(1).open(&until_caught_up(), None), "`limit`");
}
