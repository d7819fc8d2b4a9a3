//! Asks a graph's sources for their lag, and its state for its size.

use std::time::Duration;

use super::{Lag, Stream};
use crate::graph::input::InputDStream;
use crate::graph::{Graph, Visitor};
use crate::state::Persistent;
use crate::{Input, Process, Result};

#[derive(Default)]
pub(super) struct Survey {
    process: Process,
    inputs: Vec<(usize, Vec<Lag>, Option<String>)>,
    states: Vec<(String, usize, usize)>,
}

impl Survey {
    pub fn of(graph: &mut impl Graph, process: Process) -> Result<Self> {
        let mut survey = Self { process, ..Self::default() };
        graph.visit(&mut survey)?;
        Ok(survey)
    }

    pub fn enter_in(self, streams: &mut [Stream]) {
        for (at, lag, outage) in self.inputs {
            (streams[at].lag, streams[at].outage) = (lag, outage);
        }
        for (name, keys, bytes) in self.states {
            if let Some(stream) = streams.iter_mut().find(|stream| stream.name == name) {
                (stream.keys, stream.bytes) = (keys as u64, bytes as u64);
            }
        }
    }
}

impl Visitor for Survey {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        if self.process.reads::<S>() {
            self.inputs.push((input.id.0, input.source.lag(), input.source.outage()));
        }
        Ok(())
    }

    fn state<P: Persistent>(&mut self, name: &str, state: &mut P) -> Result<()> {
        self.states.push((name.to_owned(), state.entries(), state.bytes()));
        Ok(())
    }
}

/// Lets surveys take half a percent of the time. Most cost microseconds, but a source may have a million files waiting.
#[derive(Default)]
pub(super) struct Allowance {
    /// How far into the run it is used up, plus [`Self::SAVED`].
    used_until: Duration,
    last_cost: Duration,
}

impl Allowance {
    const ONE_IN: u32 = 200;
    /// The longest stretch whose allowance can be saved up.
    const SAVED: Duration = Duration::from_secs(4);

    pub fn is_left(&self, now: Duration) -> bool {
        self.used_until <= now + Self::SAVED
    }

    pub fn spend(&mut self, now: Duration, cost: Duration) {
        // One slow survey is more likely a busy machine than a large job.
        let cost = cost.min(std::mem::replace(&mut self.last_cost, cost));
        self.used_until = self.used_until.max(now) + cost * Self::ONE_IN;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_surveys_that_keep_being_slow_are_put_off() {
        let (mut allowance, now, slow) = (Allowance::default(), Duration::from_secs(60), Duration::from_millis(100));
        allowance.spend(now, slow);
        assert!(allowance.is_left(now));
        allowance.spend(now, slow);
        assert!(!allowance.is_left(now + Duration::from_secs(15)) && allowance.is_left(now + Duration::from_secs(16)));
    }
}
