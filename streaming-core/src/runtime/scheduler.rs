//! Runs each batch's jobs, from opening the graph's connectors to closing them.

use std::thread;
use std::time::{Duration, Instant};

use super::generator::{JobGenerator, Question, Submitted, any_input};
use super::{Clock, StreamingListener};
use crate::checkpoint::{Blob, Checkpointer, Log, Restored, Timeline};
use crate::graph::input::{InputDStream, Queued};
use crate::graph::output::SinkOutput;
use crate::graph::{Graph, Visitor};
use crate::rdd::failure::catch;
use crate::{Error, Input, Output, Result, Run, Time};

/// Takes job sets from the generator, one at a time and in order.
pub(super) struct JobScheduler<G, C, L> {
    pub graph: G,
    pub generator: JobGenerator<C>,
    listener: L,
    /// False if a stop came during recovery, after which nothing may be cut or checkpointed.
    is_recovered: bool,
    /// After the graph, so that the directory stays locked until the sinks are dropped.
    pub checkpointer: Option<Checkpointer>,
}

impl<G: Graph, C: Clock, L: StreamingListener> JobScheduler<G, C, L> {
    /// Opens the connectors and, with a checkpoint, brings the job up to the present.
    pub fn open(
        mut graph: G,
        run: Run,
        checkpoint: Option<(Checkpointer, Restored)>,
        clock: C,
        listener: L,
        max_batch_bytes: usize,
    ) -> Result<Self> {
        let (checkpointer, restored) = checkpoint.unzip();
        let restored = restored.unwrap_or_default();
        graph.visit(&mut Open(&run, &restored.inputs))?;
        let mut this = Self {
            graph,
            generator: JobGenerator::new(clock, run, max_batch_bytes),
            listener,
            is_recovered: true,
            checkpointer,
        };
        if this.recover(restored)? {
            // This fixes where new inputs start, and the interval and inputs that the log goes by from here on.
            this.checkpoint(this.generator.timeline)?;
        } else {
            this.is_recovered = false;
        }
        Ok(this)
    }

    pub fn run_to_end(mut self) -> Result<()> {
        if self.is_recovered {
            while let Some(batch) = self.generator.next(&mut self.graph)? {
                self.log_and_run(batch)?;
            }
            // Only after a crash does the next run need the lead, to keep clear of ticks that were not logged.
            self.checkpoint(Timeline { lead: Duration::ZERO, ..self.generator.timeline })?;
        }
        self.graph.visit(&mut Close)
    }

    fn checkpoint(&mut self, timeline: Timeline) -> Result<()> {
        let Some(checkpointer) = &mut self.checkpointer else { return Ok(()) };
        checkpointer.write(&mut self.graph, timeline, self.generator.now())
    }

    /// Runs `batch`. While the job is late it runs the following ones too, each logged during the jobs of the one before.
    fn log_and_run(&mut self, mut batch: Submitted) -> Result<()> {
        let Some(log) = self.checkpointer.as_ref().map(|checkpointer| checkpointer.log().clone()) else {
            return self.submit_job_set(&mut batch);
        };
        let (log, mut has_input, mut logged_before) = (&log, batch.has_input(), log.bytes());
        if has_input {
            log.append(&batch.take_entry())?;
        }
        while has_input && self.generator.is_late() && !self.is_checkpoint_due() {
            let Some(mut next) = self.generator.next(&mut self.graph)? else { break };
            has_input = next.has_input();
            let entry = has_input.then(|| next.take_entry());
            let logged_before_next = log.bytes();
            let ran = thread::scope(|scope| {
                let append = |entry| thread::Builder::new().spawn_scoped(scope, move || log.append(entry));
                let logging = entry.as_ref().map(append).transpose()?;
                self.submit_job_set(&mut batch)?;
                logging.map_or(Ok(()), |logging| logging.join().unwrap_or_else(|_| Err(Error::new("logging panicked"))))
            });
            ran.or_else(|error| self.fail(&batch, log, logged_before, error))?;
            (batch, logged_before) = (next, logged_before_next);
        }
        if !has_input {
            let entry = batch.take_entry();
            batch.jobs.log_on_output(log, entry);
        }
        self.submit_job_set(&mut batch).or_else(|error| self.fail(&batch, log, logged_before, error))?;
        let now = self.generator.now();
        match self.checkpointer.as_mut().filter(|checkpointer| checkpointer.is_due(now)) {
            Some(checkpointer) => checkpointer.begin(&mut self.graph, self.generator.timeline, now),
            None => Ok(()),
        }
    }

    /// Takes a batch out of the log if a bad record stopped it before any job was done. A replay would insist on the
    /// same bytes, and so the record could be neither mended nor removed.
    fn fail(&mut self, batch: &Submitted, log: &Log, logged_before: u64, error: Error) -> Result<()> {
        if error.is_bad_record() && batch.jobs.jobs() == 0 && !any_input(&mut self.graph, Question::NeedsItsLog)? {
            log.cut_back(logged_before)?;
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

        let started = Instant::now();
        self.graph.run_jobs(&batch.jobs)?;
        self.graph.visit(&mut Complete(batch.info.time))?;
        batch.info.processing_time = started.elapsed();
        batch.info.jobs = batch.jobs.jobs();
        batch.info.bad_records = batch.jobs.tick.bad_records();

        self.generator.completed(batch);
        self.listener.on_batch_completed(&batch.info);
        Ok(())
    }
}

/// The run, and the inputs' positions in its checkpoint.
struct Open<'a>(&'a Run, &'a [(String, Blob)]);

impl Visitor for Open<'_> {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        let position = self.1.iter().find(|(name, _)| name == input.name).map(|(_, position)| position.0.clone());
        input.source.open(self.0, position)
    }

    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        output.committed = output.sink.open(self.0, output.name)?;
        Ok(())
    }
}

struct Complete(Time);

impl Visitor for Complete {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        match input.batches.pop_front() {
            Some(Queued::Records(batch) | Queued::Unlogged(Some(batch))) => input.source.completed(batch),
            _ => Ok(()),
        }
    }

    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        if output.committed < Some(self.0) { output.sink.idle() } else { Ok(()) }
    }
}

struct Close;

impl Visitor for Close {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        input.source.close()
    }

    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        output.sink.close()
    }
}
