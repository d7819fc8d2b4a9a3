//! Waits for ticks, and cuts a batch on each.

use std::time::Duration;

use super::pace::Pace;
use super::{BatchInfo, Clock};
use crate::graph::input::InputDStream;
use crate::graph::job::JobSet;
use crate::graph::{Graph, Visitor};
use crate::time::millis;
use crate::{Batch, Input, Request, Result, Run, Tick, Time};

/// Makes a [`JobSet`] for each multiple of the interval. A late tick is made up for, never dropped or moved.
pub(super) struct JobGenerator<C> {
    clock: C,
    run: Run,
    pace: Pace,
    zero: Time,
    /// The time of the last batch that was cut.
    last: Time,
    /// Whether that batch left input behind.
    behind: bool,
    /// Whether the run takes no more input than its sources have already accepted.
    ending: bool,
}

/// A batch that has been cut, whose data waits in the graph's inputs.
pub(super) struct Submitted {
    pub jobs: JobSet,
    pub info: BatchInfo,
    /// What the clock showed when the batch fell due.
    pub due: Duration,
    max_bytes: usize,
    full: bool,
}

impl<C: Clock> JobGenerator<C> {
    pub fn new(clock: C, run: Run, max_batch_bytes: usize) -> Self {
        let zero = Time::from_millis(millis(clock.now())).floor(run.interval);
        let pace = Pace::new(run.interval, max_batch_bytes);
        Self { clock, run, pace, zero, last: zero, behind: false, ending: false }
    }

    pub fn now(&self) -> Duration {
        self.clock.now()
    }

    /// Waits for the next tick and cuts its batch, unless the run is over.
    pub fn next(&mut self, graph: &mut impl Graph) -> Result<Option<Submitted>> {
        let time = self.last + self.run.interval;
        let Some(due) = self.wait_for(time, graph)? else { return Ok(None) };
        let request = Request::new(time, self.pace.max_bytes());
        let mut cut = Cut { request, info: BatchInfo { time, ..BatchInfo::default() }, full: false };
        graph.visit(&mut cut).map_err(|error| error.at(time))?;
        (self.last, self.behind) = (time, cut.full);
        let jobs = JobSet::new(Tick::new(time, self.zero));
        Ok(Some(Submitted { jobs, info: cut.info, due, max_bytes: request.max_bytes, full: cut.full }))
    }

    pub fn completed(&mut self, batch: &Submitted) {
        self.pace.observe(batch.max_bytes, batch.full, batch.info.processing_time);
    }

    /// Returns when the batch at `time` fell due, or `None` if there is to be no such batch.
    fn wait_for(&mut self, time: Time, graph: &mut impl Graph) -> Result<Option<Duration>> {
        let due = Duration::from_millis(time.as_millis());
        if self.run.until_caught_up {
            self.ending |= !any_input(graph, Question::HasBacklog)?;
        } else if !self.ending {
            if self.behind && self.now() + self.run.interval / 2 < due {
                self.pace.note_waiting_with_a_backlog();
            }
            self.clock.wait_until(time, &self.run.stop);
        }
        self.ending |= self.run.stop.is_requested();
        if self.ending && !any_input(graph, Question::HoldsRecordsWhenSealed)? {
            return Ok(None);
        }
        Ok(Some(if self.ending || self.run.until_caught_up { self.now() } else { due }))
    }
}

struct Cut {
    request: Request,
    info: BatchInfo,
    full: bool,
}

impl Visitor for Cut {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        let batch = input.source.next_batch(&self.request)?;
        self.info.records += (0..batch.partitions()).map(|partition| batch.records(partition) as u64).sum::<u64>();
        self.info.skipped += batch.skipped() as u64;
        self.full |= batch.is_full();
        input.batches.push_back(batch);
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Question {
    HasBacklog,
    HoldsRecordsWhenSealed,
}

fn any_input(graph: &mut impl Graph, question: Question) -> Result<bool> {
    struct Ask(Question, bool);

    impl Visitor for Ask {
        fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
            self.1 |= match self.0 {
                Question::HasBacklog => !input.source.is_caught_up(),
                Question::HoldsRecordsWhenSealed => input.source.seal(),
            };
            Ok(())
        }
    }

    let mut ask = Ask(question, false);
    graph.visit(&mut ask)?;
    Ok(ask.1)
}
