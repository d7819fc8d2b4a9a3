//! A sink inside a graph, which is given each batch once.

use super::job::JobSet;
use crate::peers::Peers;
use crate::rdd::failure::OrRaise;
use crate::rdd::{Actions, Pass, Rdd, tasks};
use crate::status;
use crate::{Output, Process, Result, Run, Sink, Time};

pub struct SinkOutput<O> {
    /// The pipeline's parameter, which also names the sink's markers.
    pub(crate) name: &'static str,
    pub(crate) sink: O,
    /// The last batch that the sink holds from the writer it is open as.
    pub(crate) committed: Option<Time>,
    /// The last batch that it held from any writer when it was opened. No writer commits a batch before all are done
    /// with the one before, so only this one can be there in part.
    pub(crate) newest: Option<Time>,
    /// The run of a process that stands in for all of a cluster, whose size is its count.
    stands_in: Option<Run>,
}

impl<O: Output> SinkOutput<O> {
    pub fn new(name: &'static str, sink: O) -> Self {
        Self { name, sink, committed: None, newest: None, stands_in: None }
    }

    pub(crate) fn open(&mut self, run: &Run, peers: &Peers) -> Result<()> {
        self.stands_in = None;
        self.committed = self.sink.open(run, self.name)?;
        self.newest = peers.all(self.committed)?.into_iter().flatten().max();
        Ok(())
    }

    /// Opens the sink as each of so many writers in turn.
    pub(crate) fn open_for(&mut self, writers: usize, run: &Run) -> Result<()> {
        let run = Run { process: Process { index: 0, count: writers }, ..run.clone() };
        self.open(&run, &Peers::default())?;
        self.stands_in = Some(run);
        for writer in 1..writers {
            self.reopen_as(writer)?;
            self.newest = self.newest.max(self.committed);
        }
        Ok(())
    }

    fn reopen_as(&mut self, writer: usize) -> Result<()> {
        if let Some(run) = self.stands_in.as_mut().filter(|run| run.process.index != writer) {
            self.sink.close()?;
            run.process.index = writer;
            self.committed = self.sink.open(run, self.name)?;
        }
        Ok(())
    }
}

pub fn write_to<T, O: Sink<T>>(rdd: impl Rdd<Item = T>, output: &mut SinkOutput<O>, jobs: &JobSet) -> Result<()> {
    let time = jobs.tick.time;
    let turns = output.stands_in.as_ref().map_or(1, |run| run.process.count);
    if output.newest > Some(time) || (output.newest == Some(time) && turns == 1 && jobs.tick.peers.is_alone()) {
        return Ok(());
    }
    // Opening a sink can take a second, and a replay has thousands of ticks that give it nothing.
    if turns > 1 && rdd.is_empty() {
        return Ok(());
    }
    let partitions = rdd.prepare();
    for turn in 0..turns {
        output.reopen_as(turn)?;
        let is_wanted = output.committed < Some(time);
        let wanted =
            (0..partitions).filter(|&partition| is_wanted && (turns == 1 || rdd.place(partition).writer == turn));
        let parts = wanted.map(|partition| (partition, output.sink.part())).collect();
        let parts = tasks::each(parts, |(partition, mut part)| {
            let mut written = 0;
            rdd.run(partition, Pass::Last, |record| {
                written += 1;
                O::write(&mut part, record).or_raise();
            });
            status::written(partition, written);
            (written > 0).then_some(part)
        });
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        jobs.before_commit(!parts.is_empty())?;
        if !parts.is_empty() {
            let _doing = status::calling_sink();
            tracing::trace!(%time, sink = output.name, "committing");
            output.sink.commit(time, parts)?;
            tracing::trace!(%time, sink = output.name, "committed");
            output.committed = Some(time);
        }
    }
    Ok(())
}
