//! What the engine calls to report. Each call is per task or per batch, and in a run that nobody watches does nothing.
//!
//! A run has its own threads, and they know its monitor, so none has to be handed from step to step.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use super::board::Board;
use super::survey::Survey;
use super::{Monitor, Phase, Work};
use crate::graph::Graph;
use crate::graph::plan::StreamId;
use crate::{Batch, BatchInfo, DeadLetter, Error, Process, Result, Tick, Time};

struct Seat {
    monitor: Monitor,
    is_driver: bool,
}

thread_local! {
    static SEAT: OnceCell<Seat> = const { OnceCell::new() };
}

/// Has all threads of the pool report to `monitor`. The one that calls this is the driver.
pub(crate) fn report_to(monitor: &Monitor) {
    let driver = rayon::current_thread_index();
    rayon::broadcast(|thread| {
        SEAT.with(|seat| _ = seat.set(Seat { monitor: monitor.clone(), is_driver: Some(thread.index()) == driver }));
    });
}

pub(super) fn is_watched() -> bool {
    SEAT.with(|seat| seat.get().is_some())
}

fn on_board<T>(change: impl FnOnce(&mut Board) -> T) -> Option<T> {
    SEAT.with(|seat| seat.get().map(|seat| change(&mut seat.monitor.board())))
}

/// Books the driver's time to some work, until this is dropped or other work begins within it.
#[must_use]
pub(crate) struct Doing(bool);

pub(crate) fn doing(work: Work) -> Doing {
    let is_driver = SEAT.with(|seat| seat.get().is_some_and(|seat| seat.is_driver));
    Doing(is_driver && on_board(|board| board.timesheet.begin(work)).is_some())
}

impl Drop for Doing {
    fn drop(&mut self) {
        if self.0 {
            on_board(|board| board.timesheet.end());
        }
    }
}

/// The job of an output begins.
pub(crate) fn running_output(output: StreamId) -> Doing {
    on_board(|board| board.batch.outputs.push((output.0, 0)));
    doing(Work::Stage(output.0))
}

/// The output whose job is running calls its sink.
pub(crate) fn calling_sink() -> Option<Doing> {
    on_board(|board| board.timesheet.stage()).flatten().map(|output| doing(Work::Connector(output)))
}

/// A task of the output whose job is running wrote so many records.
pub(crate) fn written(partition: usize, records: u64) {
    on_board(|board| board.timesheet.stage().map(|output| board.count(output, partition, records)));
}

/// A task asks for a stream's records. Its operators run in that task unless it `is_cached`.
pub(crate) fn computing(stream: StreamId, is_cached: bool) {
    if !is_cached {
        on_board(|board| board.timesheet.ran(stream.0));
    }
}

/// A task has had so many records of a stream.
pub(crate) fn computed(stream: StreamId, partition: usize, records: u64) {
    on_board(|board| board.count(stream.0, partition, records));
}

/// An input's share of the batch that is about to run, which counts whether or not any task reads it.
pub(crate) fn taken<'b, B: Batch + 'b>(input: StreamId, batches: impl Iterator<Item = &'b B> + Clone) {
    if is_watched() {
        let spans = batches.clone().flat_map(Batch::spans).collect();
        let records = Vec::from_iter(batches.flat_map(|batch| (0..batch.partitions()).map(|at| batch.records(at))));
        on_board(|board| {
            board.add_spans(input.0, spans);
            records.into_iter().enumerate().for_each(|(at, records)| board.count(input.0, at, records as u64));
        });
    }
}

pub(crate) fn bad_records(time: Time, records: u64, first: &DeadLetter) {
    on_board(|board| board.add_bad_records(time, records, first));
}

/// A connector is about to try again.
pub(crate) fn retrying(failure: &Error) {
    on_board(|board| board.retrying = Some(failure.to_string()));
}

pub(crate) fn checkpointed(time: Time, took: Duration, bytes: u64) {
    on_board(|board| board.add_checkpoint(time, took, bytes));
}

pub(crate) fn enter(phase: Phase) {
    on_board(|board| {
        board.drop_batch();
        // A slow start is no stall of the phase that follows.
        board.timesheet.end_batch();
        board.status.phase = phase;
    });
}

/// Looks at the sources and the state.
pub(crate) fn survey(graph: &mut impl Graph, process: Process) -> Result<()> {
    if is_watched() {
        let began = Instant::now();
        let survey = Survey::of(graph, process)?;
        on_board(|board| {
            board.add_survey(survey);
            board.allowance.spend(board.age(), began.elapsed());
        });
    }
    Ok(())
}

/// A batch is done. In a cluster, all of whose processes gather figures, they swap them after each second of batch time.
pub(crate) fn completed(graph: &mut impl Graph, tick: &Tick, info: &BatchInfo) -> Result<()> {
    let BatchInfo { time, records, scheduling_delay: delay, processing_time: took, .. } = info;
    tracing::debug!(%time, records, ?delay, ?took, "batch completed");
    on_board(|board| board.end_batch(info, tick.reports.take_watermarks()));
    if on_board(|board| board.allowance.is_left(board.age())) == Some(true) {
        survey(graph, tick.peers().process())?;
    }
    let (peers, second) = (tick.peers(), Duration::from_secs(1));
    if peers.is_alone() || tick.is_replay() || time.floor(second) == (*time - graph.plan().interval()).floor(second) {
        return Ok(());
    }
    let own = on_board(|board| {
        board.status.totals.bytes_sent = peers.bytes_sent();
        board.brief()
    });
    let others = peers.all(own)?.into_iter().flatten().filter(|status| status.process != peers.index());
    on_board(|board| board.status.peers = others.collect());
    Ok(())
}
