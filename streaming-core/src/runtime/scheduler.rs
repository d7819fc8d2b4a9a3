//! Runs each batch's jobs, from opening the graph's connectors to closing them.

use std::thread;
use std::time::{Duration, Instant};

use super::generator::{JobGenerator, Submitted};
use super::parts::{Close, Complete, Open, Question, any_input};
use super::{Clock, StreamingListener};
use crate::checkpoint::{self, Checkpointer, Entry, Found, Log, Restored, Timeline};
use crate::graph::Graph;
use crate::peers::Peers;
use crate::rdd::failure::catch;
use crate::status::{self, Phase, Work};
use crate::{Error, Result};

/// Takes job sets from the generator, one at a time and in order.
pub(super) struct JobScheduler<G, C, L> {
    pub graph: G,
    pub generator: JobGenerator<C>,
    listener: L,
    /// How many of the batches that wait in the inputs are in the log.
    pub logged: usize,
    /// After the graph, so that the directory stays locked until the sinks are dropped.
    pub checkpointer: Option<Checkpointer>,
}

impl<G: Graph, C: Clock, L: StreamingListener> JobScheduler<G, C, L> {
    pub fn new(graph: G, generator: JobGenerator<C>, listener: L) -> Self {
        Self { graph, generator, listener, logged: 0, checkpointer: None }
    }

    /// Opens the connectors, brings the job up to the present if it has a checkpoint, and runs it to its end.
    pub fn run(
        &mut self,
        lanes: [Peers; 2],
        checkpoints: Option<&checkpoint::Settings>,
        opened: impl FnOnce(),
    ) -> Result<()> {
        let (peers, mut found) = (lanes[0].clone(), None);
        if let Some(settings) = checkpoints {
            status::enter(Phase::Recovering);
            let take_over = || {
                found = self.take_over(settings, peers.count())?;
                Ok(found.is_some())
            };
            if !peers.decided(take_over)? {
                opened();
                return Ok(());
            }
        }
        let restored = self.open(found, checkpoints, lanes, None)?;
        // If a stop comes during recovery, the checkpoint and the log stay for the next run.
        if self.recover(restored)? {
            // This fixes where new inputs start, and the interval and inputs that the log goes by from here on.
            self.checkpoint(self.generator.timeline)?;
            status::survey(&mut self.graph, peers.process())?;
            status::enter(Phase::Running);
            opened();
            while let Some(batch) = self.next()? {
                self.log_and_run(batch)?;
            }
            // Only after a crash does the next run need the lead, to keep clear of ticks that were not logged.
            self.checkpoint(Timeline { lead: Duration::ZERO, ..self.generator.timeline })?;
        } else {
            opened();
        }
        status::survey(&mut self.graph, peers.process())?;
        self.graph.visit(&mut Close(peers.process()))?;
        // A run has gone well only if it has in every process.
        peers.any(false).map(drop)
    }

    /// Loads state and opens the connectors. `writers` is the size of a cluster that this process stands in for.
    pub fn open(
        &mut self,
        found: Option<Found>,
        checkpoints: Option<&checkpoint::Settings>,
        lanes: [Peers; 2],
        writers: Option<usize>,
    ) -> Result<Restored> {
        let peers = lanes[0].clone();
        let loading = status::doing(Work::Checkpoint);
        let restore = |settings| checkpoint::restore(found, settings, lanes, &mut self.graph);
        let (checkpointer, restored) = checkpoints.map(restore).transpose()?.unzip();
        drop(loading);
        let restored = restored.unwrap_or_default();
        self.checkpointer = checkpointer;
        self.generator.begin(peers.clone(), self.checkpointer.as_ref().map(Checkpointer::id))?;
        self.graph.visit(&mut Open {
            run: &self.generator.run,
            peers: &peers,
            positions: &restored.inputs,
            writers,
        })?;
        Ok(restored)
    }

    pub fn checkpoint(&mut self, timeline: Timeline) -> Result<()> {
        let Some(checkpointer) = &mut self.checkpointer else { return Ok(()) };
        checkpointer.write(&mut self.graph, timeline, self.generator.now())
    }

    pub fn log(&self) -> Option<Log> {
        self.checkpointer.as_ref()?.log().cloned()
    }

    fn next(&mut self) -> Result<Option<Submitted>> {
        let log = self.log();
        self.generator.next(&mut self.graph, log)
    }

    /// Runs `batch`. While the job is late it runs the following ones too, each logged during the jobs of the one before.
    fn log_and_run(&mut self, mut batch: Submitted) -> Result<()> {
        if self.checkpointer.is_none() {
            return self.submit_job_set(&mut batch);
        }
        let (log, peers) = (self.log(), self.generator.peers.clone());
        if let Some((log, entry)) = log.as_ref().zip(batch.entry.take()) {
            log.append(&entry)?;
            self.logged += 1;
        }
        while batch.has_input && peers.decided(|| Ok(self.generator.is_late() && !self.is_checkpoint_due()))? {
            let Some(mut next) = self.next()? else { break };
            let ran = thread::scope(|scope| {
                let append =
                    |(log, entry): (Log, _)| thread::Builder::new().spawn_scoped(scope, move || log.append(&entry));
                let logging = log.clone().zip(next.entry.take()).map(append).transpose()?;
                self.logged += usize::from(logging.is_some());
                let ran = self.submit_job_set(&mut batch);
                let _doing = status::doing(Work::Log);
                let join = |logging: thread::ScopedJoinHandle<'_, _>| logging.join().ok();
                logging.map_or(Some(Ok(())), join).unwrap_or_else(|| Err(Error::new("logging panicked"))).and(ran)
            });
            ran.or_else(|error| self.fail(&batch, error))?;
            batch = next;
        }
        self.submit_job_set(&mut batch).or_else(|error| self.fail(&batch, error))?;
        if !peers.decided(|| Ok(self.is_checkpoint_due()))? {
            return Ok(());
        }
        let (timeline, now) = (self.generator.timeline, self.generator.now());
        self.checkpointer.iter_mut().try_for_each(|checkpointer| checkpointer.begin(&mut self.graph, timeline, now))
    }

    /// Takes a batch out of the log if a bad record stopped it before it had any effect. A replay would insist on the
    /// same bytes, and so the record could be neither mended nor removed.
    fn fail(&mut self, batch: &Submitted, error: Error) -> Result<()> {
        if let Some(log) = self.log().filter(|_| error.is_bad_record() && !batch.jobs.has_had_effect())
            && !any_input(&mut self.graph, self.generator.run.process, Question::NeedsItsLog)?
        {
            log.append(&Entry::Forget { time: batch.info.time })?;
        }
        Err(error)
    }

    fn is_checkpoint_due(&self) -> bool {
        self.checkpointer.as_ref().is_some_and(|checkpointer| checkpointer.is_due(self.generator.now()))
    }

    pub fn submit_job_set(&mut self, batch: &mut Submitted) -> Result<()> {
        let time = batch.info.time;
        catch(|| self.run_jobs(batch)).flatten().map_err(|error| error.at(time))?;
        self.checkpointer.as_mut().map_or(Ok(()), |checkpointer| checkpointer.tick(&mut self.graph))
    }

    fn run_jobs(&mut self, batch: &mut Submitted) -> Result<()> {
        self.listener.on_batch_submitted(&batch.info);
        batch.info.scheduling_delay = self.generator.now().saturating_sub(batch.due);
        self.listener.on_batch_started(&batch.info);

        let (started, sent) = (Instant::now(), self.generator.peers.bytes_sent());
        self.graph.run_jobs(&batch.jobs)?;
        batch.jobs.finish()?;
        self.graph.visit(&mut Complete(batch.info.time))?;
        self.logged = self.logged.saturating_sub(1);
        batch.info.processing_time = started.elapsed();
        batch.info.bytes_sent = self.generator.peers.bytes_sent() - sent;
        batch.info.jobs = batch.jobs.jobs();
        batch.info.bad_records = batch.jobs.tick.bad_records.get();
        batch.info.late_records = batch.jobs.tick.late_records.get();
        batch.info.outliers = batch.jobs.tick.outliers.get();

        self.generator.completed(batch);
        status::completed(&mut self.graph, &batch.jobs.tick, &batch.info)?;
        self.listener.on_batch_completed(&batch.info);
        Ok(())
    }
}
