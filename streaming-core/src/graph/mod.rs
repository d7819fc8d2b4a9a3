//! A pipeline as the runtime sees it: inputs, named streams, state and outputs, all with static types.

pub(crate) mod bad_records;
pub(crate) mod holding;
pub(crate) mod input;
pub(crate) mod job;
pub(crate) mod lineage;
pub(crate) mod operators;
pub(crate) mod output;
pub(crate) mod per_batch;
pub(crate) mod plan;
pub(crate) mod route;
pub(crate) mod sink;
pub(crate) mod slide;

use self::input::InputDStream;
use self::job::JobSet;
pub use self::lineage::Lineage;
use self::plan::Plan;
use self::sink::SinkOutput;
use crate::rdd::Rdd;
use crate::rdd::failure::catch;
use crate::state::Persistent;
use crate::{Input, Output, Result};

/// A pipeline bound to its sources, sinks and parameters. A function of [`stream!`](crate::stream) returns one.
#[must_use = "a pipeline does nothing until a `StreamingContext` starts it"]
pub trait Graph: Send {
    /// The streams, their slides and their stages.
    fn plan(&self) -> &Plan;

    /// Shows `visitor` each input, stateful step and sink, in that order and in the order they were written.
    #[doc(hidden)]
    fn visit(&mut self, visitor: &mut impl Visitor) -> Result<()>;

    /// Builds the oldest queued batch's lineage, runs a job for each output that is due, and brings all state up to date.
    #[doc(hidden)]
    fn run_jobs<'b>(&'b mut self, jobs: &'b JobSet) -> Result<()>;
}

/// One thing that the runtime does to all parts of a graph.
#[allow(unused_variables)]
pub trait Visitor {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        Ok(())
    }

    fn state<P: Persistent>(&mut self, name: &str, state: &mut P) -> Result<()> {
        Ok(())
    }

    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        Ok(())
    }
}

/// A named stream. [`stream!`](crate::stream) makes a unit struct for each, and pastes its closures into `compute`.
///
/// `Batch` is a type private to the pipeline, which lends one batch its tick and the shared parameters.
pub trait DStream<'b, Batch> {
    /// The records, which may borrow from the batch for `'b`.
    type Item;

    /// Its source or its parents' [`Lineage`]s, and its state.
    type Needs;

    /// This batch's RDD, if the parents have one at this time. It runs no closure on any record.
    ///
    /// The closure is for after the batch's jobs: it brings the state inside a fragment up to date.
    fn compute(batch: Batch, needs: Self::Needs) -> (Option<impl Rdd<Item = Self::Item>>, impl FnOnce());
}

/// A step's state, under the name that checkpoints know it by.
pub struct NamedState<P> {
    pub name: String,
    pub state: P,
}

impl<P> NamedState<P> {
    pub fn accept(&mut self, visitor: &mut impl Visitor) -> Result<()>
    where
        P: Persistent,
    {
        catch(|| visitor.state(&self.name, &mut self.state)).flatten().map_err(|error| error.in_stream(&self.name))
    }
}
