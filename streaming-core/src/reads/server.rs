//! The answering side: a queue of questions, which the driver empties while it waits for a tick.

use std::cell::OnceCell;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_channel::oneshot;

use super::{Address, ReadError};
use crate::graph::{Graph, Visitor};
use crate::rdd::shuffle::GROUPS;
use crate::state::{Persistent, group_of_saved};
use crate::sync::lock;
use crate::{Clock, Error, Process, Result, Run, Saved, Stop, Time};

type Answer = Result<Option<Saved>, ReadError>;

/// The questions to one run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reads(Arc<Mutex<Queue>>);

#[derive(Debug, Default)]
struct Queue {
    questions: Vec<(Arc<Address>, Saved, oneshot::Sender<Answer>)>,
    /// Ends the driver's wait for a tick.
    alarm: Option<Stop>,
    is_suspended: bool,
    is_closed: bool,
}

thread_local! {
    /// The run that this thread works for.
    static OWN: OnceCell<Reads> = const { OnceCell::new() };
}

impl Reads {
    /// The answer never comes if the run ends first: its sender is dropped.
    pub(super) fn ask(&self, address: &Arc<Address>, key: Saved) -> Result<oneshot::Receiver<Answer>> {
        if OWN.with(|own| own.get().is_some_and(|own| Arc::ptr_eq(&own.0, &self.0))) {
            return Err(Error::new("a pipeline cannot read its own state: the read would wait for the batch it is in"));
        }
        let (reply, answer) = oneshot::channel();
        let mut queue = self.lock();
        if queue.is_suspended {
            _ = reply.send(Err(ReadError::Recovering));
        } else if !queue.is_closed {
            queue.questions.push((Arc::clone(address), key, reply));
            queue.alarm.take().inspect(Stop::request);
        }
        Ok(answer)
    }

    /// For the run's pool to call in each of its threads.
    pub fn thread_marker(&self) -> impl Fn(usize) + Send + Sync + use<> {
        let reads = self.clone();
        move |_| OWN.with(|own| _ = own.set(reads.clone()))
    }

    /// Answers questions until it is `time`, or the run is asked to stop.
    pub fn serve_until(&self, time: Time, clock: &impl Clock, run: &Run, graph: &mut impl Graph) {
        loop {
            let mut queue = self.lock();
            queue.is_suspended = false;
            let alarm = queue.alarm.get_or_insert_with(|| run.stop.follower()).clone();
            let questions = mem::take(&mut queue.questions);
            drop(queue);
            for (address, key, reply) in questions {
                _ = reply.send(answer(graph, run.process, &address, &key));
            }
            clock.wait_until(time, &alarm);
            let is_due = || clock.now() >= Duration::from_millis(time.as_millis());
            if !alarm.is_requested() || run.stop.is_requested() || is_due() {
                return;
            }
        }
    }

    /// Puts off all questions until the next [`serve_until`](Self::serve_until), which may be long in coming.
    pub fn suspend(&self) {
        let waiting = mem::replace(&mut *self.lock(), Queue { is_suspended: true, ..Queue::default() });
        waiting.questions.into_iter().for_each(|(.., reply)| _ = reply.send(Err(ReadError::Recovering)));
    }

    /// Turns away all questions, those that wait included.
    pub fn close(&self) {
        let _unanswered = mem::replace(&mut *self.lock(), Queue { is_closed: true, ..Queue::default() });
    }

    pub fn is_closed(&self) -> bool {
        self.lock().is_closed
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        lock(&self.0)
    }
}

fn answer(graph: &mut impl Graph, process: Process, address: &Address, key: &Saved) -> Answer {
    let (step, running) = (&address.step, graph.plan().name());
    if let Some(pipeline) = address.pipeline.filter(|&pipeline| pipeline != running) {
        return Err(Error::new(format_args!("`{step}` is a stream of `{pipeline}`, but this runs `{running}`")).into());
    }
    let mut find = Find { address, key, process, answer: None };
    graph.visit(&mut find)?;
    find.answer.ok_or_else(|| Error::new(format_args!("no state is named `{step}` in {}", graph.plan())))?
}

struct Find<'a> {
    address: &'a Address,
    key: &'a Saved,
    process: Process,
    answer: Option<Answer>,
}

impl Visitor for Find<'_> {
    fn state<P: Persistent>(&mut self, name: &str, state: &mut P) -> Result<()> {
        if name != self.address.step {
            return Ok(());
        }
        if let Some(asked) = &self.address.key_shape
            && let Some((_, kept)) = state.schema().layout().types.iter().find(|(role, _)| role == "key")
            && asked != kept
        {
            return Err(Error::new(format_args!("the keys are `{kept}`, but are read as `{asked}`")));
        }
        let owner = self.process.owner(group_of_saved(self.key), GROUPS);
        let is_here = P::IS_EVERYWHERE || owner == self.process.index;
        self.answer =
            Some(if is_here { Ok(state.read(self.key)?) } else { Err(ReadError::Elsewhere { process: owner }) });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::__private::Unbuilt;
    use crate::{ManualClock, Plan};

    #[test]
    fn no_question_waits_for_a_lost_peer() {
        let (reads, address) = (Reads::default(), Arc::new(Address::new("job", "totals")));
        let ask = || reads.ask(&address, Saved::new(&1).unwrap()).unwrap();
        let before = ask();
        reads.suspend();
        for mut answer in [before, ask()] {
            assert!(matches!(answer.try_recv(), Ok(Some(Err(ReadError::Recovering)))));
        }
        let mut graph = Unbuilt(Plan::new("job", Duration::from_secs(1)));
        reads.serve_until(Time::default(), &ManualClock::new(), &Run::default(), &mut graph);
        assert!(matches!(ask().try_recv(), Ok(None)));
    }
}
