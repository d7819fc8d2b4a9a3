//! Random events against a naive model: disorder within the lateness, cuts, threads and restarts change nothing.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use rand::prelude::*;
use streaming_core::prelude::*;
use streaming_core::testing::{self, TestRun};

use crate::script::{Script, behind};

/// A key, a time and a value.
type Event = (u8, u64, u64);

/// The kind of window, the key, the start, the end and the sum.
type Row = (u8, u8, u64, u64, u64);

#[derive(Clone, Copy, Debug)]
struct Sizes {
    lateness: u64,
    length: u64,
    slide: u64,
    gap: u64,
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn row(kind: u8, (key, (window, sum)): (u8, (Window, u64))) -> (bool, Row) {
    (window.is_closed, (kind, key, window.start.as_millis(), window.end.as_millis(), sum))
}

stream! {
    fn sums(pairs: DStream<(u8, u64)>, sizes: Sizes) -> DStream<(bool, Row)> {
        let tumbled: DStream<(u8, (Window, u64))> =
            pairs.reduce_by_key_in(tumbling(ms(sizes.length)), |a, b| a + b).early_results();
        let slid: DStream<(u8, (Window, u64))> =
            pairs.reduce_by_key_in(sliding(ms(sizes.length), ms(sizes.slide)), |a, b| a + b).early_results();
        let visits: DStream<(u8, (Window, u64))> =
            pairs.reduce_by_key_in(sessions(ms(sizes.gap)), |a, b| a + b).early_results();
        tumbled.map(|it| row(0, it)).union(slid.map(|it| row(1, it))).union(visits.map(|it| row(2, it)))
    }

    #[batch(1s)]
    fn job(events: DStream<Event>, sizes: Sizes, out: Sink<(bool, Row)>, late: Sink<Event>) {
        let timed: DStream<Event> = events.event_time(|event| event.1, ms(sizes.lateness));
        let rows: DStream<(bool, Row)> = sums(timed.map(|(key, _, value)| (key, value)), sizes);
        rows.write_to(out);
        timed.late_records().write_to(late);
    }
}

struct Case {
    random: StdRng,
    sizes: Sizes,
    partitions: Vec<Vec<Event>>,
}

impl Case {
    /// One event in ten is delayed by up to three times the lateness.
    fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let length = random.random_range(1..60);
        let (lateness, slide, gap) =
            (random.random_range(0..40), random.random_range(1..=length), random.random_range(1..40));
        let partition = |_| {
            let mut now = random.random_range(0..100_u64);
            let event = |_| {
                now += if random.random_bool(0.05) { random.random_range(0..300) } else { random.random_range(0..6) };
                let most = if random.random_bool(0.1) { 3 * lateness + 5 } else { lateness };
                (
                    random.random_range(0..4),
                    now.saturating_sub(random.random_range(0..=most)),
                    random.random_range(1..1000),
                )
            };
            (0..120).map(event).collect()
        };
        let partitions = (0..1 + seed % 3).map(partition).collect();
        Self { random, sizes: Sizes { lateness, length, slide, gap }, partitions }
    }

    /// Cuts each partition at random, so that some run far ahead of others.
    fn script(&mut self, batches: usize) -> Script<Event> {
        let cuts = |events: &Vec<Event>| {
            let mut cuts: Vec<_> = (1..batches).map(|_| self.random.random_range(0..=events.len())).collect();
            cuts.extend([0, events.len()]);
            cuts.sort_unstable();
            cuts.windows(2).map(|cut| behind(events[cut[0]..cut[1]].to_vec())).collect()
        };
        let lanes: Vec<Vec<_>> = self.partitions.iter().map(cuts).collect();
        Script::new((0..batches).map(|batch| lanes.iter().map(move |lane| lane[batch].clone())))
    }

    /// The events that are on time, and those that are late.
    fn judged(&self) -> (Vec<Event>, Vec<Event>) {
        let (mut on_time, mut late) = (Vec::new(), Vec::new());
        for events in &self.partitions {
            for (at, &event) in events.iter().enumerate() {
                let is_late = events[..at].iter().any(|earlier| earlier.1 > event.1 + self.sizes.lateness);
                if is_late { late.push(event) } else { on_time.push(event) }
            }
        }
        (on_time, sorted(late))
    }

    fn expected(&self) -> Vec<Row> {
        let (Sizes { length, slide, gap, .. }, mut events) = (self.sizes, self.judged().0);
        let mut sums = BTreeMap::new();
        for (kind, slide) in [(0, length), (1, slide)] {
            for &(key, time, value) in &events {
                let starts = (time as i64 - length as i64 + 1..=time as i64).filter(|start| start % slide as i64 == 0);
                for start in starts {
                    *sums.entry((kind, key, start.max(0) as u64, (start + length as i64) as u64)).or_default() += value;
                }
            }
        }
        events.sort_unstable();
        for session in events.chunk_by(|a, b| a.0 == b.0 && b.1 < a.1 + gap) {
            let (first, last) = (session[0], session[session.len() - 1]);
            sums.insert((2, first.0, first.1, last.1 + gap), session.iter().map(|event| event.2).sum());
        }
        sums.into_iter().map(|((kind, key, start, end), sum)| (kind, key, start, end, sum)).collect()
    }
}

fn sorted<T: Ord>(mut all: Vec<T>) -> Vec<T> {
    all.sort_unstable();
    all
}

fn closed(results: &[(bool, Row)]) -> Vec<Row> {
    sorted(results.iter().filter(|result| result.0).map(|result| result.1).collect())
}

#[test]
fn windows_and_late_records_are_the_models_however_the_batches_are_cut() {
    for seed in 0..30 {
        let mut case = Case::new(seed);
        for (batches, threads) in [(1, 2), (7, 1), (40, 3)] {
            let (out, late) = (testing::output(), testing::output::<Event>());
            let graph = job(case.script(batches), case.sizes, out.sink(), late.sink());
            testing::context().threads(threads).run_until_caught_up(graph).unwrap();
            let results = out.take();
            assert_eq!(closed(&results), case.expected(), "seed {seed}, {batches} batches, {:?}", case.sizes);
            assert_eq!(sorted(late.take()), case.judged().1, "seed {seed}, {batches} batches");

            // No early result follows the final one, and the last of them agrees with it unless more came as it closed.
            let mut seen = BTreeMap::new();
            for &(is_closed, (kind, key, start, end, sum)) in &results {
                let before = seen.insert((kind, key, start, end), (is_closed, sum));
                assert!(before.is_none_or(|(was_closed, was)| !was_closed && (was < sum || is_closed && was == sum)));
            }
        }
    }
}

#[test]
fn early_results_are_the_open_windows_as_they_stand() {
    for seed in 0..20 {
        let mut case = Case::new(seed);
        let (out, late) = (testing::output::<(bool, Row)>(), testing::output::<Event>());
        testing::context().run_until_caught_up(job(case.script(25), case.sizes, out.sink(), late.sink())).unwrap();
        // A window's last early result may be outdated only by its final one, in the batch that brought the rest.
        let batches = out.batches();
        let (end, before) = batches.split_last().unwrap();
        let early = before.iter().flat_map(|batch| &batch.1).filter(|result| !result.0);
        let latest: BTreeMap<_, _> =
            early.map(|&(_, (kind, key, start, end, sum))| ((kind, key, start, end), sum)).collect();
        for &(is_closed, (kind, key, start, end, sum)) in &end.1 {
            assert!(is_closed);
            assert_eq!(latest.get(&(kind, key, start, end)), Some(&sum), "seed {seed}, {:?}", case.sizes);
        }
    }
}

#[test]
fn crashes_and_restarts_change_nothing() {
    for seed in 0..8 {
        let mut case = Case::new(seed);
        let (script, sizes) = (case.script(12), case.sizes);
        let mut results = [false, true].map(|is_disturbed| {
            let (out, late) = (testing::output::<(bool, Row)>(), testing::output::<Event>());
            let mut run = TestRun::new(|| job(script.clone(), sizes, out.sink(), late.sink()));
            for _ in 0..12 {
                run.tick().unwrap();
                match case.random.random_range(0..4) {
                    0 if is_disturbed => run.crash_and_restart().unwrap(),
                    1 if is_disturbed => run.restart().unwrap(),
                    _ => {}
                }
            }
            (sorted(out.take()), sorted(late.take()))
        });
        let (rows, late) = std::mem::take(&mut results[0]);
        assert_eq!((&rows, &late), (&results[1].0, &results[1].1), "seed {seed}");

        let reached = case.partitions.iter().map(|events| events.iter().map(|event| event.1).max().unwrap()).min();
        let mut expected = case.expected();
        expected.retain(|row| row.3 + sizes.lateness <= reached.unwrap());
        assert_eq!(closed(&rows), expected, "seed {seed}");
    }
}

#[test]
fn a_cluster_gives_the_same() {
    for seed in 0..3 {
        let mut case = Case::new(seed);
        let (script, sizes) = (case.script(9), case.sizes);
        let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let peers = ports.map(|port| port.local_addr().unwrap());
        let process = |index| {
            let (out, late) = (testing::output::<(bool, Row)>(), testing::output::<Event>());
            let context = testing::context().cluster(Cluster::new(index, peers).unwrap());
            context.run_until_caught_up(job(script.clone(), sizes, out.sink(), late.sink())).unwrap();
            (out.take(), late.take())
        };
        let (first, second) = thread::scope(|scope| {
            let second = scope.spawn(|| process(1));
            (process(0), second.join().unwrap())
        });
        assert_eq!(closed(&[first.0, second.0].concat()), case.expected(), "seed {seed}");
        assert_eq!(sorted([first.1, second.1].concat()), case.judged().1, "seed {seed}");
    }
}
