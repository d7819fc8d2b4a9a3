//! The outputs of a graph, and what each kind does with a batch.

use std::fmt::{Debug, Write as _};
use std::io::Write as _;
use std::marker::PhantomData;

use super::Visitor;
use super::job::{Job, JobSet};
use super::plan::StreamId;
use super::sink::SinkOutput;
use crate::rdd::failure::catch;
use crate::rdd::leader::{Whole, at_leader};
use crate::rdd::{Actions, Portable, Rdd};
use crate::status::{self, Work};
use crate::{Error, Outcome, Output, Result, Tick, Time};

/// An output of the stream `Parent`. `Target` is its sink, or `()`.
pub struct ForEachDStream<Parent, Target> {
    name: &'static str,
    id: StreamId,
    target: Target,
    parent: PhantomData<Parent>,
}

impl<Parent, Target> ForEachDStream<Parent, Target> {
    #[doc(hidden)]
    pub fn new(name: &'static str, id: StreamId, target: Target) -> Self {
        Self { name, id, target, parent: PhantomData }
    }

    /// The job that gives `action` the parent's lineage, if the parent has a batch now.
    pub fn generate_job<R>(
        &mut self,
        lineage: Option<R>,
        action: impl FnOnce(R, &mut Target, &JobSet) -> Result<()>,
    ) -> Option<Job<'_, impl FnOnce(&JobSet) -> Result<()>>> {
        let (lineage, target) = (lineage?, &mut self.target);
        Some(Job { output: self.name, id: self.id, run: move |jobs: &JobSet| action(lineage, target, jobs) })
    }
}

impl<Parent, O: Output> ForEachDStream<Parent, SinkOutput<O>> {
    #[doc(hidden)]
    pub fn accept(&mut self, visitor: &mut impl Visitor) -> Result<()> {
        let _doing = status::doing(Work::Connector(self.id.0));
        catch(|| visitor.sink(&mut self.target)).flatten().map_err(|error| error.in_stream(self.name))
    }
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
