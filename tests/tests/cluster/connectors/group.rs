//! One source in each process of a cluster, with the checkpoint and the log that they would share.

use std::fmt::Debug;
use std::thread;

use crossbeam::channel::{self, Receiver, Sender};
use streaming_core::{Batch, Error, Request, Result, Run, Saved, Source, Time};

use super::run;

pub fn records<'b, T, S: Source<'b, T>>(batch: &'b S::Batch) -> Vec<T> {
    let mut records = Vec::new();
    for partition in 0..batch.partitions() {
        S::read(batch, partition, |record| records.push(record), |letter| panic!("{letter}")).unwrap();
    }
    records
}

pub struct Group<S, T> {
    make: Box<dyn Fn(usize) -> S>,
    until_caught_up: bool,
    pub sources: Vec<S>,
    position: Option<Saved>,
    /// For each batch, each process's range and records.
    log: Vec<Vec<(Option<Saved>, Vec<T>)>>,
}

impl<S: for<'b> Source<'b, T>, T: Clone + Debug + PartialEq + Send> Group<S, T> {
    /// `make` is given a process's index.
    pub fn start(count: usize, until_caught_up: bool, make: impl Fn(usize) -> S + 'static) -> Self {
        let sources = (0..count).map(&make).collect();
        let mut group = Self { make: Box::new(make), until_caught_up, sources, position: None, log: Vec::new() };
        group.go_back().unwrap();
        group.checkpoint();
        group
    }

    fn run(&self, index: usize, count: usize) -> Run {
        let mut run = run(1, index, count);
        run.until_caught_up = self.until_caught_up;
        run
    }

    /// Each process's records. Later processes may take more bytes, as their paces differ.
    pub fn try_tick(&mut self, max_bytes: usize) -> Result<Vec<Vec<T>>> {
        let count = self.sources.len();
        let mut inboxes: Vec<Vec<Receiver<Saved>>> = vec![Vec::new(); count];
        let mut connect = |inbox: usize| {
            let (sender, receiver) = channel::unbounded();
            inboxes[inbox].push(receiver);
            sender
        };
        let outboxes: Vec<Vec<Sender<Saved>>> = (0..count).map(|_| (0..count).map(&mut connect).collect()).collect();
        let shares: Result<Vec<_>> = thread::scope(|scope| {
            let processes = self.sources.iter_mut().zip(outboxes).zip(inboxes).zip(1..);
            let threads = processes.map(|(((source, outbox), inbox), pace)| {
                scope.spawn(move || {
                    let request = Request::new(Time::default(), max_bytes * pace);
                    if count > 1 {
                        source.confer(&request, |word| {
                            outbox.iter().for_each(|peer| _ = peer.send(word.clone()));
                            inbox.iter().map(|peer| peer.recv().map_err(Error::other)).collect()
                        })?;
                    }
                    let batch = source.next_batch(&request)?;
                    let share = (source.range(&batch)?, records::<T, S>(&batch));
                    source.completed(batch).map(|()| share)
                })
            });
            threads.collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        Ok(self.log.push_mut(shares?).iter().map(|(_, records)| records.clone()).collect())
    }

    pub fn tick(&mut self, max_bytes: usize) -> Vec<Vec<T>> {
        self.try_tick(max_bytes).unwrap()
    }

    /// Ticks until every process has caught up, and gives each one's records.
    pub fn drain(&mut self, max_bytes: usize) -> Vec<Vec<T>> {
        let mut shares = vec![Vec::new(); self.sources.len()];
        while !self.sources.iter().all(S::is_caught_up) {
            shares.iter_mut().zip(self.tick(max_bytes)).for_each(|(share, more)| share.extend(more));
        }
        shares
    }

    pub fn checkpoint(&mut self) {
        let positions = self.sources.iter().map(|source| source.position().unwrap()).collect();
        let position = self.position.insert(self.sources[0].merge(positions).unwrap());
        self.sources.iter_mut().for_each(|source| source.checkpointed(position).unwrap());
        self.log.clear();
    }

    /// Opens the same values again at the checkpoint, and has each replay its ranges.
    pub fn go_back(&mut self) -> Result<()> {
        for index in 0..self.sources.len() {
            let run = self.run(index, self.sources.len());
            let source = &mut self.sources[index];
            source.open(&run, self.position.clone())?;
            for (range, logged) in self.log.iter().map(|batch| &batch[index]) {
                let Some(range) = range else { continue };
                let batch = source.replay(range)?;
                assert_eq!(records::<T, S>(&batch), *logged);
                source.completed(batch)?;
            }
        }
        Ok(())
    }

    /// A crash, and a start with `count` processes, of which the first replays the log alone.
    pub fn rescale(&mut self, count: usize) {
        self.sources = vec![(self.make)(0)];
        let run = self.run(0, 1);
        let alone = &mut self.sources[0];
        alone.open(&run, self.position.clone()).unwrap();
        for shares in &self.log {
            let logged = shares.iter().filter_map(|(range, logged)| Some((range.as_ref()?, logged)));
            let batches: Vec<_> = logged.map(|(range, logged)| (alone.replay(range).unwrap(), logged)).collect();
            batches.iter().for_each(|(batch, logged)| assert_eq!(records::<T, S>(batch), **logged));
            batches.into_iter().for_each(|(batch, _)| alone.completed(batch).unwrap());
        }
        self.checkpoint();
        self.sources[0].close().unwrap();
        self.sources.extend((1..count).map(&self.make));
        self.go_back().unwrap();
    }

    /// Reads to the end through checkpoints, lost peers and rescaling, with `disturb` called before each tick.
    pub fn drain_through_failures(&mut self, max_bytes: usize, mut disturb: impl FnMut(&mut Self, usize)) -> Vec<T> {
        let mut all = Vec::new();
        for (step, count) in [2, 4, 1, 3].into_iter().flat_map(|count| [count; 4]).enumerate() {
            assert!(!self.sources.iter().all(S::is_caught_up), "the input ran out at step {step}");
            disturb(self, step);
            all.extend(self.tick(max_bytes).concat());
            match step % 4 {
                0 => self.checkpoint(),
                2 => self.go_back().unwrap(),
                3 => self.rescale(count),
                _ => {}
            }
        }
        all.extend(self.drain(max_bytes * 20).concat());
        all
    }
}
