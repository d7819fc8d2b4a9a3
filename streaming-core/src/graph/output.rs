//! The outputs of a graph, and what each kind does with a batch.

use std::fmt::{Debug, Write as _};
use std::io::Write as _;
use std::marker::PhantomData;

use super::Visitor;
use super::job::{Job, JobSet};
use crate::rdd::failure::{OrRaise, catch};
use crate::rdd::{Actions, Pass, Rdd, tasks};
use crate::{Error, Outcome, Output, Result, Sink, Time};

/// An output of the stream `Parent`. `Target` is its sink, or `()`.
pub struct ForEachDStream<Parent, Target> {
    name: &'static str,
    target: Target,
    parent: PhantomData<Parent>,
}

impl<Parent, Target> ForEachDStream<Parent, Target> {
    #[doc(hidden)]
    pub fn new(name: &'static str, target: Target) -> Self {
        Self { name, target, parent: PhantomData }
    }

    /// The job that gives `action` the parent's lineage, if the parent has a batch at `time`.
    pub fn generate_job<R>(
        &mut self,
        time: Time,
        lineage: Option<R>,
        action: impl FnOnce(R, Time, &mut Target, &JobSet) -> Result<()>,
    ) -> Option<Job<'_, impl FnOnce(&JobSet) -> Result<()>>> {
        let (lineage, target) = (lineage?, &mut self.target);
        Some(Job { output: self.name, run: move |jobs: &JobSet| action(lineage, time, target, jobs) })
    }
}

impl<Parent, O: Output> ForEachDStream<Parent, SinkOutput<O>> {
    #[doc(hidden)]
    pub fn accept(&mut self, visitor: &mut impl Visitor) -> Result<()> {
        catch(|| visitor.sink(&mut self.target)).flatten().map_err(|error| error.in_stream(self.name))
    }
}

/// A sink inside a graph.
pub struct SinkOutput<O> {
    /// The pipeline's parameter, which also names the sink's markers.
    pub(crate) name: &'static str,
    pub(crate) sink: O,
    /// The last batch that the sink holds.
    pub(crate) committed: Option<Time>,
}

impl<O: Output> SinkOutput<O> {
    pub fn new(name: &'static str, sink: O) -> Self {
        Self { name, sink, committed: None }
    }
}

pub fn write_to<T, O: Sink<T>>(rdd: impl Rdd<Item = T>, output: &mut SinkOutput<O>, jobs: &JobSet) -> Result<()> {
    let time = jobs.tick.time;
    if output.committed >= Some(time) {
        return Ok(());
    }
    let parts = (0..rdd.prepare()).map(|partition| (partition, output.sink.part())).collect();
    let parts = tasks::each(parts, |(partition, mut part)| {
        let mut written = false;
        rdd.run(partition, Pass::Last, |record| {
            written = true;
            O::write(&mut part, record).or_raise();
        });
        written.then_some(part)
    });
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if !parts.is_empty() {
        jobs.before_commit()?;
        tracing::trace!(%time, sink = output.name, "committing");
        output.sink.commit(time, parts)?;
        tracing::trace!(%time, sink = output.name, "committed");
        output.committed = Some(time);
    }
    Ok(())
}

pub fn foreach_rdd<R: Rdd, O: Outcome>(rdd: R, f: impl FnOnce(&R) -> O) -> Result<()> {
    f(&rdd).into_result()
}

pub fn foreach_rdd_timed<R: Rdd, O: Outcome>(rdd: R, time: Time, f: impl FnOnce(&R, Time) -> O) -> Result<()> {
    f(&rdd, time).into_result()
}

pub fn foreach_partition<T, O: Outcome>(
    rdd: impl Rdd<Item = T>,
    f: impl Fn(std::vec::IntoIter<T>) -> O + Sync,
) -> Result<()> {
    rdd.foreach_partition(f);
    Ok(())
}

/// Prints the batch's time and its first records, as Spark does.
pub fn print(rdd: impl Rdd<Item: Debug>, time: Time, records: impl std::borrow::Borrow<usize>) -> Result<()> {
    const RULE: &str = "-------------------------------------------";
    let shown = *records.borrow();
    let mut text = format!("{RULE}\nTime: {time}\n{RULE}\n");
    for (record, number) in rdd.take(shown.saturating_add(1)).iter().zip(0..) {
        if number < shown { writeln!(text, "{record:?}") } else { writeln!(text, "...") }.map_err(Error::other)?;
    }
    writeln!(std::io::stdout(), "{text}").map_err(|error| Error::from(error).context("cannot print"))
}
