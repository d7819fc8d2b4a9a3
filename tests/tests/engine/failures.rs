//! An error or a panic anywhere in a user's code ends the run, and is reported with its stream and its batch.

use std::error::Error as _;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use streaming_core::prelude::*;
use streaming_core::{
    Batch, BatchInfo, Error, Input, ManualClock, Output, Request, Result, Run, Saved, Sink, Source, StreamingListener,
};

use crate::support::{SECOND, assert_same, context, run, seconds, without_hanging};

/// Fails at one place, from the second batch on, and logs the calls of the source and the sink.
#[derive(Clone, Default)]
struct Fault {
    place: &'static str,
    panics: bool,
    armed: bool,
    log: Arc<Mutex<Vec<String>>>,
}

impl Fault {
    fn check(&self, place: &str) -> io::Result<()> {
        if self.place != place || !self.armed {
            return Ok(());
        }
        assert!(!self.panics, "broken {place}");
        Err(io::Error::other(format!("broken {place}")))
    }

    fn logged(&self, place: &str) -> Result<()> {
        self.log.lock().unwrap().push(place.to_owned());
        Ok(self.check(place)?)
    }

    fn arm_if(&self, armed: bool) -> Self {
        Self { armed, ..self.clone() }
    }

    /// Numbers of the second batch are 100 and up.
    fn on(&self, place: &str, number: u32) -> io::Result<u32> {
        self.arm_if(number >= 100).check(place).map(|()| number)
    }

    fn pass(&self, place: &str, number: u32) -> u32 {
        self.on(place, number).unwrap()
    }
}

/// A user's own source: two batches of numbers, and an empty one.
struct Numbers(Fault, Vec<Range<u32>>);

struct NumberBatch(Fault, Range<u32>);

impl Batch for NumberBatch {
    fn partitions(&self) -> usize {
        self.1.len() / 4
    }

    fn records(&self, _: usize) -> usize {
        4
    }
}

impl Input for Numbers {
    type Batch = NumberBatch;

    fn open(&mut self, _: &Run, _: Option<Saved>) -> Result<()> {
        self.0.arm_if(true).logged("source open")
    }

    fn next_batch(&mut self, request: &Request) -> Result<NumberBatch> {
        let fault = self.0.arm_if(seconds(request.time) >= 2);
        fault.logged("source next")?;
        Ok(NumberBatch(fault, self.1.pop().unwrap_or_default()))
    }

    fn is_caught_up(&self) -> bool {
        self.1.is_empty()
    }

    fn completed(&mut self, batch: NumberBatch) -> Result<()> {
        batch.0.logged("source completed")
    }

    fn close(&mut self) -> Result<()> {
        self.0.arm_if(true).logged("source close")
    }
}

impl<'b> Source<'b, u32> for Numbers {
    fn read(batch: &'b NumberBatch, part: usize, emit: impl FnMut(u32), _: impl FnMut(DeadLetter)) -> Result<()> {
        batch.1.clone().skip(part * 4).take(4).for_each(emit);
        Ok(batch.0.check("source read")?)
    }
}

/// A user's own sink.
struct Ledger(Fault);

impl Output for Ledger {
    type Part = (Fault, Vec<u32>);

    fn open(&mut self, _: &Run, name: &str) -> Result<Option<Time>> {
        assert_eq!(name, "out");
        self.0.arm_if(true).logged("sink open").map(|()| None)
    }

    fn part(&mut self) -> Self::Part {
        (self.0.clone(), Vec::new())
    }

    fn commit(&mut self, time: Time, parts: Vec<Self::Part>) -> Result<()> {
        self.0.arm_if(seconds(time) >= 2).check("sink commit")?;
        self.0.logged(&format!("sink commit {:?}", Vec::from_iter(parts.iter().map(|part| part.1[0]))))
    }

    fn idle(&mut self) -> Result<()> {
        self.0.arm_if(true).logged("sink idle")
    }

    fn close(&mut self) -> Result<()> {
        self.0.arm_if(true).logged("sink close")
    }
}

impl Sink<u32> for Ledger {
    fn write((fault, numbers): &mut Self::Part, number: u32) -> Result<()> {
        numbers.push(fault.on("sink write", number)?);
        Ok(())
    }
}

impl StreamingListener for Fault {
    fn on_batch_submitted(&mut self, batch: &BatchInfo) {
        self.arm_if(seconds(batch.time) == 2).check("submitted").unwrap();
    }

    fn on_batch_started(&mut self, batch: &BatchInfo) {
        self.arm_if(seconds(batch.time) == 2).check("started").unwrap();
    }

    fn on_batch_completed(&mut self, batch: &BatchInfo) {
        self.arm_if(seconds(batch.time) == 2).check("completed").unwrap();
    }
}

stream!(
    fn piece(numbers: DStream<u32>, fault: Fault) -> DStream<u32> {
        let inner: DStream<u32> = numbers.map(|n| fault.pass("fragment", n));
        inner.map(|n| n)
    }

    #[batch(1s)]
    fn everything(numbers: DStream<u32>, fault: Fault, out: Sink<u32>) {
        let mapped: DStream<u32> = numbers.map(|n| fault.pass("map", n)).try_map(|n| fault.on("try_map", n));
        let spread: DStream<u32> = mapped.flat_map(|n| (n..=n).map(|n| fault.pass("iterator", n)));
        let parts: DStream<u32> = spread.map_partitions(|part| part.map(|n| fault.pass("map_partitions", n)));
        let called: DStream<u32> = piece(parts, fault.clone());
        let sorted: DStream<u32> = called.transform(|rdd, time| {
            fault.arm_if(seconds(time) == 2).check("transform").unwrap();
            rdd.sort_by(|&n| fault.pass("sort_by", n))
        });
        let combined: DStream<(u32, u32)> = sorted.repartition(3).key_by(|n| n % 2).combine_by_key(
            |n| fault.pass("create", n),
            |_, n| fault.pass("add", n),
            |_, n| fault.pass("merge", n),
        );
        let windowed: DStream<(u32, u32)> = combined.reduce_by_key_and_window(|_, n| fault.pass("window", n), 2s);
        let updated: DStream<(u32, u32)> =
            windowed.update_state_by_key(|values, _| values.first().map(|&n| fault.pass("update", n)));
        let stepped: DStream<u32> = updated.map_with_state::<u32, u32>(|_, n, _| fault.pass("step", n.unwrap()));
        let unseen: DStream<u64> = sorted.filter(|&n| fault.pass("unseen", n) > 0).count_by_window(9s, 9s);

        stepped.map(|n| fault.pass("unnamed", n)).foreach_rdd(|rdd, time| {
            rdd.foreach(|n| fault.on("foreach", n).map(drop));
            fault.arm_if(seconds(time) == 2).check("foreach_rdd")
        });
        sorted.foreach_partition(|mut part| part.try_for_each(|n| fault.on("foreach_partition", n).map(drop)));
        sorted.repartition(3).write_to(out);
        unseen.print();
    }

    #[batch(1s)]
    fn checked(numbers: DStream<u32>, partitions: usize, fraction: f64, out: Sink<u32>) {
        let spread: DStream<u32> = numbers.repartition(partitions).transform(|rdd| rdd.sample(false, *fraction, 0));
        spread.write_to(out);
    }
);

fn graph(fault: &Fault) -> impl Graph + use<> {
    everything(Numbers(fault.clone(), vec![0..0, 100..112, 0..12]), fault.clone(), Ledger(fault.clone()))
}

/// Each place, with the stream and the second that its failure is reported under.
const PLACES: &[(&str, Option<&str>, Option<usize>)] = &[
    ("source open", Some("numbers"), None),
    ("source next", Some("numbers"), Some(2)),
    ("source read", Some("numbers"), Some(2)),
    ("source completed", Some("numbers"), Some(2)),
    ("source close", Some("numbers"), None),
    ("map", Some("mapped"), Some(2)),
    ("try_map", Some("mapped"), Some(2)),
    ("iterator", Some("spread"), Some(2)),
    ("map_partitions", Some("parts"), Some(2)),
    ("fragment", Some("inner"), Some(2)),
    ("transform", Some("sorted"), Some(2)),
    ("sort_by", Some("sorted"), Some(2)),
    ("create", Some("combined"), Some(2)),
    ("add", Some("combined"), Some(2)),
    ("merge", Some("combined"), Some(2)),
    ("window", Some("windowed"), Some(2)),
    ("update", Some("updated"), Some(2)),
    ("step", Some("stepped"), Some(2)),
    ("unseen", Some("unseen"), Some(2)),
    ("unnamed", Some("stepped.foreach_rdd"), Some(2)),
    ("foreach", Some("stepped.foreach_rdd"), Some(2)),
    ("foreach_rdd", Some("stepped.foreach_rdd"), Some(2)),
    ("foreach_partition", Some("sorted.foreach_partition"), Some(2)),
    ("sink open", Some("sorted.write_to(out)"), None),
    ("sink write", Some("sorted.write_to(out)"), Some(2)),
    ("sink commit", Some("sorted.write_to(out)"), Some(2)),
    ("sink idle", Some("sorted.write_to(out)"), Some(3)),
    ("sink close", Some("sorted.write_to(out)"), None),
    ("submitted", None, Some(2)),
    ("started", None, Some(2)),
    ("completed", None, Some(2)),
];

fn failure(fault: &Fault, threads: usize) -> Error {
    let (context, graph) = (context(threads).listener(fault.clone()), graph(fault));
    without_hanging(|| context.run_until_caught_up(graph)).expect_err(fault.place)
}

#[test]
fn a_failure_anywhere_names_its_cause_its_stream_and_its_batch() {
    for (panics, threads) in [(false, 1), (false, 3), (true, 1), (true, 3)] {
        let errors =
            PLACES.iter().map(|&(place, ..)| (place, failure(&Fault { place, panics, ..Fault::default() }, threads)));
        let errors = Vec::from_iter(errors);
        for (place, error) in &errors {
            assert!(error.to_string().contains(&format!("broken {place}")), "{place}: {error}");
        }
        let reported = errors.iter().map(|(place, error)| (*place, error.stream(), error.time().map(seconds)));
        assert_same(reported.collect(), PLACES.iter().copied());
    }
}

#[test]
fn an_error_reads_as_one_line_and_keeps_the_users_own() {
    let error = failure(&Fault { place: "try_map", ..Fault::default() }, 2);
    assert_eq!(error.to_string(), "in `mapped`, in the batch at 2000 ms: broken try_map");
    assert!(error.source().unwrap().is::<io::Error>());
}

#[test]
fn connectors_are_called_in_the_documented_order() {
    let fault = Fault::default();
    run(2, graph(&fault)).unwrap();
    let mut log = fault.log.lock().unwrap().clone();
    // A batch may be cut before the one before it is completed.
    assert_eq!(log.extract_if(.., |call| call == "source next").count(), 3);
    let expected = "source open, sink open, sink commit [0, 4, 8], source completed, sink commit [100, 104, 108], \
                    source completed, source completed, sink idle, source close, sink close";
    assert_eq!(log.join(", "), expected);
}

#[test]
fn a_batch_that_fails_is_neither_committed_nor_completed() {
    for place in ["source read", "map", "sink write", "sink commit"] {
        let fault = Fault { place, ..Fault::default() };
        failure(&fault, 2);
        let log = fault.log.lock().unwrap();
        let calls = |name| log.iter().filter(|call| call.contains(name)).count();
        assert_eq!([calls("commit"), calls("completed"), calls("close")], [1, 1, 0], "{place}");
    }
}

#[test]
fn a_background_run_reports_its_failure_to_whoever_starts_or_awaits_it() {
    let refused = context(1).start(graph(&Fault { place: "sink open", ..Fault::default() }));
    assert_eq!(refused.unwrap_err().to_string(), "in `sorted.write_to(out)`: broken sink open");

    let (clock, fault) = (ManualClock::new(), Fault { place: "step", panics: true, ..Fault::default() });
    let running = context(2).clock(clock.clone()).start(graph(&fault)).unwrap();
    clock.advance(SECOND * 5);
    let error = without_hanging(|| running.await_termination()).unwrap_err();
    assert_eq!(error.to_string(), "in `stepped`, in the batch at 2000 ms: panicked: broken step");
}

#[test]
fn a_failure_frees_the_senders_of_a_channel() {
    let (clock, (sender, numbers)) = (ManualClock::new(), memory::channel(1));
    let out = memory::for_each(|_: u32| Err(io::Error::other("disk full")));
    let running = context(1).clock(clock.clone()).start(checked(numbers.cloned(), 1, 1.0, out)).unwrap();
    sender.send(0).unwrap();
    clock.advance(SECOND);
    without_hanging(move || while sender.send(1).is_ok() {});
    assert_eq!(
        running.stop().unwrap_err().to_string(),
        "in `spread.write_to(out)`, in the batch at 1000 ms: disk full"
    );
}

#[test]
fn arguments_out_of_range_are_errors() {
    for (partitions, fraction, operator) in
        [(0, 0.5, "repartition"), (usize::MAX, 0.5, "repartition"), (1, 1.5, "sample"), (1, f64::NAN, "sample")]
    {
        let graph = checked(memory::source([[1]]).cloned(), partitions, fraction, memory::sink::<u32>().0);
        let error = run(1, graph).unwrap_err();
        assert!(error.stream() == Some("spread") && error.to_string().contains(operator), "{error}");
    }
}

#[test]
#[should_panic(expected = "`repartition` takes 1 to")]
fn outside_a_run_a_failure_is_a_panic_that_tells_its_cause() {
    parallelize([1, 2, 3]).repartition(0).collect();
}

#[test]
#[should_panic(expected = "invalid digit")]
fn outside_a_run_a_failed_task_is_a_panic_that_tells_its_cause() {
    parallelize(["1", "2", "x", "4"]).repartition(4).try_map(str::parse::<u8>).count();
}

#[test]
fn a_record_that_does_not_fit_the_collected_type_fails_its_whole_batch() {
    stream! {
        #[batch(1s)]
        fn copy(numbers: DStream<u32>, out: Sink<u32>) {
            numbers.write_to(out);
        }
    }
    for (len, at) in [(1, 0), (10_000, 0), (10_000, 9_999)] {
        let (numbers, (out, seen)) =
            (Vec::from_iter((0..len).map(|it| if it == at { 256 } else { 1 })), memory::sink::<u8>());
        let error = run(2, copy(memory::source([vec![7], numbers]).cloned(), out)).unwrap_err().to_string();
        assert!(["cannot collect a `u8`", "256", "2000 ms"].iter().all(|part| error.contains(part)), "{error}");
        assert_eq!(seen.records(), [7]);
    }
}
