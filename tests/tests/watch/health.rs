//! `/healthz` and `/readyz` through the life of a run.

use std::net::TcpListener;
use std::time::Duration;

use streaming_core::Stop;
use streaming_core::prelude::*;
use streaming_core::status::Phase;
use streaming_core::web::Page;

use crate::support::{PATIENCE, copy, get, metric, once, page, sink, watched};

fn probes(page: &Page) -> [u16; 2] {
    ["/healthz", "/readyz"].map(|path| get(page, path).code)
}

stream! {
    /// Fails without a gate, and otherwise waits for it.
    #[batch(100ms)]
    fn fragile(numbers: DStream<u64>, gate: Option<Stop>) {
        numbers.foreach_rdd(|_| gate.as_ref().map(|gate| assert!(gate.wait(PATIENCE))).ok_or("it broke"));
    }
}

#[test]
fn a_job_is_ready_only_once_it_has_recovered_and_shows_how_it_ended() {
    let (page, folder, gate) = (page(), tempfile::tempdir().unwrap(), Stop::default());
    let context = || watched(&page).checkpoint(folder.path()).checkpoint_interval(Duration::from_secs(3600));
    assert_eq!(probes(&page), [200, 503]);

    let error = context().start(fragile(rate::source(100), None)).unwrap().await_termination().unwrap_err();
    assert_eq!(probes(&page), [503, 503]);
    assert_eq!(get(&page, "/healthz").body, format!("Failed: {error}\n"));
    assert_eq!(metric(&page, r#"phase{phase="failed"}"#), 1.0);

    std::thread::scope(|scope| {
        let starting = scope.spawn(|| context().start(fragile(rate::source(100), Some(gate.clone()))).unwrap());
        once(&page, |status| status.phase == Phase::Recovering);
        assert_eq!(probes(&page), [200, 503]);
        gate.request();
        let job = starting.join().unwrap();
        assert_eq!(probes(&page), [200, 200]);
        job.stop().unwrap();
    });
    assert_eq!((probes(&page), page.status().phase), ([503, 503], Phase::Stopped));
}

#[test]
fn a_run_that_cannot_start_shows_why() {
    let page = page();
    watched(&page).threads(0).start(copy(memory::source([["a"]]).text(), sink())).unwrap_err();
    assert_eq!(page.status().summary, "Failed: `threads` takes 1 to 4096, not 0");
}

#[test]
fn secrets_are_shown_nowhere() {
    stream! {
        #[batch(1s)]
        fn store(lines: DStream<&str>, out: Sink<(&str,)>) {
            lines.map(|line| (line,)).write_to(out);
        }
    }
    let (page, server) = (page(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = server.local_addr().unwrap();
    let shown = || ["/status.json", "/metrics", "/healthz"].map(|path| get(&page, path).body).concat();

    let lines = kafka::source(address.to_string(), ["a"]).set("sasl.pasword", "hunter2").text();
    watched(&page).start(copy(lines, sink())).unwrap_err();
    assert!(shown().contains("sasl.pasword") && !shown().contains("hunter2"), "{}", shown());

    let out = postgres::sink(format!("postgres://me:hunter2@{address}/db?no_such=option"), "t");
    watched(&page).start(store(memory::source([["a"]]).text(), out)).unwrap_err();
    assert!(shown().contains("address is not valid") && !shown().contains("hunter2"), "{}", shown());
}
