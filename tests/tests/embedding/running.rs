use std::pin::pin;
use std::task::{Context, Waker};

use crossbeam::channel::{self, Receiver, Sender};
use futures_executor::block_on;
use streaming_core::prelude::*;
use streaming_core::{ManualClock, Output, Result, Run, Sink, Stop, testing};

use crate::support::{PATIENCE, SECOND, assert_says, on_tokio, visits};

/// A sink whose `open` and `close` each wait for the test, and which tells when it is dropped.
struct Gated {
    gate: Receiver<()>,
    _alive: Sender<()>,
}

impl Output for Gated {
    type Part = ();

    fn open(&mut self, _: &Run, _: &str) -> Result<Option<Time>> {
        self.gate.recv_timeout(PATIENCE).map(|()| None).map_err(streaming_core::Error::other)
    }

    fn part(&mut self) {}

    fn commit(&mut self, _: Time, _: Vec<()>) -> Result<()> {
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.gate.recv_timeout(PATIENCE).map_err(streaming_core::Error::other)
    }
}

impl<T> Sink<T> for Gated {
    fn write((): &mut (), _: T) -> Result<()> {
        Ok(())
    }
}

fn gated() -> (impl Graph, Sender<()>, Receiver<()>) {
    let ((opens, gate), (_alive, dropped)) = (channel::unbounded(), channel::unbounded());
    (visits(memory::source([["a"]]).text(), SECOND, Gated { gate, _alive }), opens, dropped)
}

fn is_pending(future: impl Future) -> bool {
    pin!(future).poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

#[test]
fn starting_and_stopping_never_block_the_executor() {
    let (graph, gate, _) = gated();
    let mut starting = pin!(testing::context().start_async(graph));
    assert!(is_pending(&mut starting));
    gate.send(()).unwrap();
    let mut running = block_on(starting).unwrap();
    assert!(is_pending(&mut running) && !running.is_finished());

    let mut stopping = pin!(running.stop_async());
    assert!(is_pending(&mut stopping));
    gate.send(()).unwrap();
    block_on(stopping).unwrap();
}

#[test]
fn a_drop_in_async_code_stops_the_run_without_waiting() {
    for is_open in [false, true] {
        let (graph, gate, dropped) = gated();
        let context = testing::context();
        let (stop, starting): (Stop, _) = (context.stop_handle(), context.start_async(graph));
        if is_open {
            gate.send(()).unwrap();
            drop(block_on(starting).unwrap());
        } else {
            drop(starting);
            gate.send(()).unwrap();
        }
        assert!(stop.is_requested() && dropped.try_recv().unwrap_err().is_empty());
        gate.send(()).unwrap();
        assert!(dropped.recv_timeout(PATIENCE).unwrap_err().is_disconnected());
    }
}

#[test]
fn failures_reach_the_task_that_awaits() {
    stream! {
        #[batch(1s)]
        fn failing(numbers: DStream<u32>) {
            numbers.foreach_rdd(|_| Err("no room"));
        }
    }
    on_tokio(async {
        let graph = || failing(memory::source([[1]]).cloned());
        assert_says(testing::context().threads(0).start_async(graph()).await.unwrap_err(), &["`threads`"]);

        let clock = ManualClock::new();
        let mut running = StreamingContext::new().clock(clock.clone()).start_async(graph()).await.unwrap();
        clock.advance(SECOND);
        assert_says((&mut running).await.unwrap_err(), &["no room"]);
        assert!(running.is_finished());
        running.stop_async().await.unwrap();
    });
}

/// No test of this binary lets a run handle signals.
#[test]
fn an_embedded_run_takes_over_no_signals() {
    on_tokio(async {
        let graph = visits(memory::source([["a"]]).text(), SECOND, memory::sink::<(String, u64)>().0);
        let mut running = StreamingContext::new().start_async(graph).await.unwrap();
        assert!(is_pending(&mut running));
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        let (caught, interrupt, terminate) = (u64::from_str_radix(caught.trim(), 16).unwrap(), 1 << 1, 1 << 14);
        assert_eq!(caught & (interrupt | terminate), 0);
        tokio::spawn(running.stop_async()).await.unwrap().unwrap();
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_postgres_sink_works_inside_tokio() {
    let database = streaming_tests::postgres::Database::shared();
    database.query("CREATE TABLE totals (page text, total bigint)");
    on_tokio(async {
        let graph = visits(memory::source([["a"]]).text(), SECOND, postgres::sink(&database.url, "totals"));
        testing::context().run_until_caught_up(graph).unwrap();

        let (pages, source) = memory::channel::<String>(1);
        let graph = visits(source.text(), SECOND, postgres::sink(&database.url, "totals"));
        let running = StreamingContext::new().start_async(graph).await.unwrap();
        pages.try_send("b".into()).unwrap();
        running.stop_async().await.unwrap();
    });
    assert_eq!(database.query("SELECT * FROM totals ORDER BY page"), ["a|1", "b|1"]);
}
