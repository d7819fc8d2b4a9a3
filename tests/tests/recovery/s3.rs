//! Checkpoints in a real S3 server. The crash tests on it are with the others.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::ops::Range;
use std::thread;
use std::time::Duration;

use streaming_core::prelude::*;
use streaming_core::{Inspection, Location, ManualClock, Result, S3};
use streaming_tests::pipelines::fail_if;
use streaming_tests::s3::Prefix;

use crate::support::assert_fails;

stream! {
    #[batch(1s)]
    fn lengths(texts: DStream<String>, after: &mut (dyn FnMut(u64, usize) -> bool + Send)) {
        let joined: DStream<(u8, String)> = texts.map(|text| (0, text)).update_state_by_key(|new: &[String], all| {
            Some(all.unwrap_or(String::new()) + &new.concat())
        });
        joined.foreach_rdd(|rdd, time| fail_if(!after(time.as_millis() / 1000, rdd.map(|(_, all)| all.len()).collect()[0])));
    }
}

/// Takes `batches` texts of `size` in all, and tells `after` each second and the length so far. It fails unless told to go on.
fn run(
    location: impl Into<Location>,
    (batches, size): (usize, usize),
    mut after: impl FnMut(u64, usize) -> bool + Send,
) -> Result<()> {
    let context = StreamingContext::new().handle_signals(false).clock(ManualClock::new()).checkpoint(location);
    let texts = memory::source(vec![["x".repeat(size)]; batches]).cloned();
    context.checkpoint_interval(Duration::MAX).run_until_caught_up(lengths(texts, &mut after))
}

#[track_caller]
fn assert_runs(prefix: &Prefix, (batches, size): (usize, usize), seconds: Range<u64>) {
    let mut seen = Vec::new();
    run(prefix.location(), (batches, size), |second, length| (seen.push((second, length)), true).1).unwrap();
    assert_eq!(seen, seconds.map(|second| (second, second as usize * size)).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs S3"]
fn a_log_of_several_segments_is_replayed() {
    let prefix = Prefix::shared();
    assert_fails(run(prefix.location(), (700, 1), |second, _| second < 650), &["crash"]);
    assert!(Inspection::of(prefix.location()).unwrap().logged.len() >= 650);
    assert_runs(&prefix, (700, 1), 1..701);
    assert_runs(&prefix, (702, 1), 701..703);
}

#[test]
#[ignore = "needs S3"]
fn state_that_is_sent_in_parts_comes_back() {
    let prefix = Prefix::shared();
    assert_runs(&prefix, (1, 9 << 20), 1..2);
    assert_runs(&prefix, (2, 9 << 20), 2..3);
}

#[test]
#[ignore = "needs S3"]
fn a_run_that_was_replaced_logs_nothing_and_writes_no_checkpoint() {
    // The old run goes on to a batch or to its last checkpoint; the new one has removed its segment, or only read it.
    for (batches, is_removed) in [(9, true), (9, false), (3, true), (3, false)] {
        let prefix = Prefix::shared();
        let (mut left, mut last) = (String::new(), 0);
        let ended = run(prefix.location(), (batches, 1), |second, _| {
            last = second;
            if second == 3 {
                let replace = || run(prefix.location(), (5, 1), |_, _| is_removed).is_ok();
                assert_eq!(thread::scope(|scope| scope.spawn(replace).join().unwrap()), is_removed);
                left = Inspection::of(prefix.location()).unwrap().to_string();
            }
            true
        });
        // A batch is logged while the one before it runs, so the fourth may have come in time.
        assert!(last <= 4, "the old run acted on a batch that the new one knows nothing of");
        assert_fails(ended, &[&prefix.url, "a later run has taken over"]);
        assert_eq!(Inspection::of(prefix.location()).unwrap().to_string(), left);
        assert_runs(&prefix, (7, 1), if is_removed { 6..8 } else { 1..8 });
    }
}

#[test]
#[ignore = "needs S3"]
fn an_outage_is_waited_out() {
    let (prefix, server) = Prefix::own();
    thread::scope(|scope| {
        let interrupt = |second, _| {
            if second == 2 {
                server.kill();
                scope.spawn(|| server.restart());
            }
            true
        };
        run(prefix.location(), (4, 1), interrupt).unwrap();
    });
    assert_runs(&prefix, (5, 1), 5..6);
}

fn refusal(location: impl Into<Location>) -> Result<()> {
    run(location, (1, 1), |_, _| panic!("the job should not start"))
}

#[test]
#[ignore = "needs S3"]
fn a_wrong_secret_or_bucket_fails_the_start() {
    let prefix = Prefix::shared();
    assert_fails(refusal(prefix.location().credentials(&prefix.key, "wrong")), &[&prefix.url, "SignatureDoesNotMatch"]);
    let elsewhere = Prefix { url: "s3://no-such-bucket/job".into(), ..prefix };
    assert_fails(Inspection::of(elsewhere.location()).map(drop), &["s3://no-such-bucket/job", "NoSuchBucket"]);
}

/// A store that gives every request this status, and quotes the request as Amazon's does when it refuses one.
fn store_that_answers(status: &'static str) -> S3 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let mut lines = BufReader::new(socket.try_clone().unwrap()).lines().map_while(Result::ok);
            let request: String = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            let body = format!("<Error><Code>Refused</Code><CanonicalRequest>{request}</CanonicalRequest></Error>");
            let headers = format!("ETag: \"1\"\r\nConnection: close\r\nContent-Length: {}", body.len());
            _ = write!(socket, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}");
            lines.for_each(drop);
        }
    });
    S3::new("s3://bucket/job").endpoint(endpoint).credentials("HIDDEN-key", "HIDDEN-secret").session_token("HIDDEN")
}

#[test]
fn credentials_reach_no_error() {
    let store = store_that_answers("403 Forbidden");
    let error = refusal(store.clone()).unwrap_err();
    assert_eq!(
        format!("{store:?}: {error}"),
        "s3://bucket/job: cannot open the checkpoint in s3://bucket/job: the store answers 403 Forbidden (Refused)"
    );
    let error = refusal(S3::new("s3://key:HIDDEN@bucket/job").endpoint("http://127.0.0.1:1").credentials("a", "b"))
        .unwrap_err();
    assert_eq!(error.to_string(), "cannot open the checkpoint in S3: the URL must be `s3://bucket/prefix`");
}

#[test]
fn a_store_or_place_that_cannot_be_relied_on_is_refused() {
    assert_fails(refusal(store_that_answers("200 OK")), &["ignores conditional writes"]);
    assert_fails(refusal(store_that_answers("200 OK").endpoint("localhost:1")), &["must start with `https://`"]);
    assert_fails(refusal("gs://bucket/job"), &["cannot keep a checkpoint at `gs://`"]);
}
