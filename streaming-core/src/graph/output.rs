//! The outputs of a graph, and what each kind does with a batch.

use std::fmt::{Debug, Write as _};
use std::io::Write as _;
use std::marker::PhantomData;

use super::Visitor;
use super::job::{Job, JobSet};
use crate::rdd::failure::{OrRaise, catch};
use crate::rdd::leader::{Whole, at_leader};
use crate::rdd::{Actions, Pass, Portable, Rdd, tasks};
use crate::{Error, Outcome, Output, Result, Sink, Tick, Time};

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

    /// The job that gives `action` the parent's lineage, if the parent has a batch now.
    pub fn generate_job<R>(
        &mut self,
        lineage: Option<R>,
        action: impl FnOnce(R, &mut Target, &JobSet) -> Result<()>,
    ) -> Option<Job<'_, impl FnOnce(&JobSet) -> Result<()>>> {
        let (lineage, target) = (lineage?, &mut self.target);
        Some(Job { output: self.name, run: move |jobs: &JobSet| action(lineage, target, jobs) })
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

pub fn foreach_rdd<'b, R: Rdd<Item: Portable<'b>>, O: Outcome>(
    rdd: R,
    tick: &'b Tick,
    f: impl FnOnce(&Whole<'b, R>) -> O,
) -> Result<()> {
    foreach_rdd_timed(rdd, tick, |rdd, _| f(rdd))
}

pub fn foreach_rdd_timed<'b, R: Rdd<Item: Portable<'b>>, O: Outcome>(
    rdd: R,
    tick: &'b Tick,
    f: impl FnOnce(&Whole<'b, R>, Time) -> O,
) -> Result<()> {
    at_leader(rdd, tick).map_or(Ok(()), |rdd| f(&rdd, tick.time).into_result())
}

pub fn foreach_partition<T, O: Outcome>(
    rdd: impl Rdd<Item = T>,
    _: &Tick,
    f: impl Fn(std::vec::IntoIter<T>) -> O + Sync,
) -> Result<()> {
    rdd.foreach_partition(f);
    Ok(())
}

/// Prints the batch's time and its first records, as Spark does.
pub fn print(rdd: impl Rdd<Item: Debug>, tick: &Tick, records: impl std::borrow::Borrow<usize>) -> Result<()> {
    const RULE: &str = "-------------------------------------------";
    let shown = *records.borrow();
    let first = rdd.take(shown.saturating_add(1)).iter().map(|record| format!("{record:?}")).collect::<Vec<_>>();
    let first = tick.peers.gather(first)?;
    if !tick.peers.is_leader() {
        return Ok(());
    }
    let mut text = format!("{RULE}\nTime: {}\n{RULE}\n", tick.time);
    for (record, number) in first.iter().flatten().zip(0..=shown) {
        writeln!(text, "{}", if number < shown { record } else { "..." }).map_err(Error::other)?;
    }
    writeln!(std::io::stdout(), "{text}").map_err(|error| Error::from(error).context("cannot print"))
}
