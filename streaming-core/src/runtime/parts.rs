//! What the runtime does to all of a graph's inputs, state and sinks at once.

use crate::checkpoint::Blob;
use crate::graph::input::InputDStream;
use crate::graph::sink::SinkOutput;
use crate::graph::{Graph, Visitor};
use crate::peers::Peers;
use crate::state::Persistent;
use crate::{Input, Output, Process, Result, Run, Time};

pub(super) struct Open<'a> {
    pub run: &'a Run,
    pub peers: &'a Peers,
    /// The inputs' positions in the checkpoint.
    pub positions: &'a [(String, Blob)],
    /// The size of the cluster that this process stands in for.
    pub writers: Option<usize>,
}

impl Visitor for Open<'_> {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        if !self.run.process.reads::<S>() {
            return Ok(());
        }
        let position = self.positions.iter().find(|(name, _)| name == input.name);
        input.source.open(self.run, position.map(|(_, Blob(position))| position.clone()))
    }

    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        match self.writers {
            Some(writers) => output.open_for(writers, self.run),
            None => output.open(self.run, self.peers),
        }
    }
}

/// Ends the oldest batch, which has this time.
pub(super) struct Complete(pub Time);

impl Visitor for Complete {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        let mut batches = input.batches.pop_front().into_iter().flat_map(|queued| queued.into_batches());
        batches.try_for_each(|batch| input.source.completed(batch))
    }

    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        if output.committed < Some(self.0) { output.sink.idle() } else { Ok(()) }
    }
}

pub(super) struct Close(pub Process);

impl Visitor for Close {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        if self.0.reads::<S>() { input.source.close() } else { Ok(()) }
    }

    fn sink<O: Output>(&mut self, output: &mut SinkOutput<O>) -> Result<()> {
        output.sink.close()
    }
}

/// Makes the graph ready to be restored again. Sources get back the queued batches, but for the first `logged`.
pub(super) struct Abandon {
    pub logged: usize,
}

impl Visitor for Abandon {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        let unlogged = input.batches.drain(..).skip(self.logged).rev();
        unlogged.flat_map(|queued| queued.into_batches()).for_each(|batch| input.source.put_back(batch));
        Ok(())
    }

    fn state<P: Persistent>(&mut self, _: &str, state: &mut P) -> Result<()> {
        state.clear();
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Question {
    HasBacklog,
    HoldsRecordsWhenSealed,
    NeedsItsLog,
}

/// Whether any input that this process reads says yes.
pub(super) fn any_input(graph: &mut impl Graph, process: Process, question: Question) -> Result<bool> {
    struct Ask(Process, Question, bool);

    impl Visitor for Ask {
        fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
            self.2 |= self.0.reads::<S>()
                && match self.1 {
                    Question::HasBacklog => !input.source.is_caught_up(),
                    Question::HoldsRecordsWhenSealed => input.source.seal(),
                    Question::NeedsItsLog => !input.source.can_cut_again(),
                };
            Ok(())
        }
    }

    let mut ask = Ask(process, question, false);
    graph.visit(&mut ask)?;
    Ok(ask.2)
}
