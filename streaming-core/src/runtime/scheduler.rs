//! Runs each batch's jobs, from opening the graph's connectors to closing them.

use std::time::Instant;

use super::generator::{JobGenerator, Submitted};
use super::{Clock, StreamingListener};
use crate::graph::input::InputDStream;
use crate::graph::output::SinkOutput;
use crate::graph::{Graph, Visitor};
use crate::rdd::failure::catch;
use crate::{Input, Output, Result, Run, Time};

/// Takes job sets from the generator, one at a time and in order.
pub(super) struct JobScheduler<G, C, L> {
    graph: G,
    generator: JobGenerator<C>,
    listener: L,
}

impl<G: Graph, C: Clock, L: StreamingListener> JobScheduler<G, C, L> {
    pub fn open(mut graph: G, run: Run, clock: C, listener: L, max_batch_bytes: usize) -> Result<Self> {
        graph.visit(&mut Open(&run))?;
        Ok(Self { graph, generator: JobGenerator::new(clock, run, max_batch_bytes), listener })
    }

    pub fn run_to_end(mut self) -> Result<()> {
        while let Some(mut batch) = self.generator.next(&mut self.graph)? {
            let time = batch.info.time;
            catch(|| self.submit_job_set(&mut batch)).flatten().map_err(|error| error.at(time))?;
        }
        self.graph.visit(&mut Close)
    }

    fn submit_job_set(&mut self, batch: &mut Submitted) -> Result<()> {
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

struct Open<'a>(&'a Run);

impl Visitor for Open<'_> {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        input.source.open(self.0, None)
    }

    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        output.committed = output.sink.open(self.0, output.name)?;
        Ok(())
    }
}

struct Complete(Time);

impl Visitor for Complete {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        input.batches.pop_front().map_or(Ok(()), |batch| input.source.completed(batch))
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
