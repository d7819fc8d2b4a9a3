//! A window that keeps its records, in their stored form.

use std::collections::VecDeque;
use std::convert::identity;

use super::{Frame, Persistent, Piece, PieceId, Schema, kind};
use crate::rdd::failure::OrRaise;
use crate::rdd::leader::to_leader;
use crate::rdd::map_side::Fold;
use crate::rdd::narrow::per_record;
use crate::rdd::stage::stage;
use crate::rdd::{Data, Operator, tasks};
use crate::stored::{self, Reader};
use crate::{Result, Storable, Tick, Time};

/// About how many stored bytes make a task worth its while.
const BYTES_PER_TASK: usize = 1 << 16;

/// The state of `window`: a pane for each batch that had records.
pub struct RecordWindow {
    frame: Frame,
    panes: VecDeque<Pane>,
    schema: Schema,
}

struct Pane {
    time: Time,
    records: usize,
    /// The records of each partition that had any.
    parts: Vec<Box<[u8]>>,
    saved: bool,
}

impl RecordWindow {
    /// For records of type `T`.
    pub fn new<T: Storable<'static>>(frame: Frame) -> Self {
        Self { frame, panes: VecDeque::new(), schema: Schema::new("window", Some(frame)).with::<T>("record") }
    }

    /// Takes each partition's number of records and their bytes.
    fn take_in(&mut self, parts: Vec<(usize, Vec<u8>)>, tick: &Tick) {
        let expired_until = self.frame.expired_until(tick);
        while self.panes.pop_front_if(|pane| pane.time <= expired_until).is_some() {}
        let records = parts.iter().map(|(records, _)| records).sum();
        if records > 0 {
            let parts = parts.into_iter().filter(|(records, _)| *records > 0).map(|(_, bytes)| bytes.into()).collect();
            self.panes.push_back(Pane { time: tick.time, records, parts, saved: false });
        }
    }

    /// As in the last pane.
    fn bytes_per_record(&self) -> usize {
        self.panes
            .back()
            .map_or(0, |pane| pane.parts.iter().map(|part| part.len()).sum::<usize>().div_ceil(pane.records))
    }

    /// The parts, oldest first, small neighbours together.
    fn partitions(&self) -> Vec<Vec<&[u8]>> {
        let mut partitions: Vec<Vec<&[u8]>> = Vec::new();
        let mut bytes = 0;
        for part in self.panes.iter().flat_map(|pane| &pane.parts) {
            match partitions.last_mut().filter(|_| bytes < BYTES_PER_TASK) {
                Some(partition) => partition.push(part),
                None => {
                    partitions.push(vec![part]);
                    bytes = 0;
                }
            }
            bytes += part.len();
        }
        partitions
    }
}

/// The records of the window's batches, oldest first; none if the window is not due. Process 0 keeps them.
pub(crate) fn window<'b, T: Data + Storable<'b>>(
    tick: &'b Tick,
    state: &'b mut RecordWindow,
) -> impl Operator<T, Item = T> {
    let bytes_per_record = state.bytes_per_record();
    let map_side = state.frame.covers(tick).then_some(Fold {
        start: move |expected: usize| (0, tasks::room_for(expected * bytes_per_record)),
        add: |(records, bytes): &mut (usize, Vec<u8>), record: T| {
            *records += 1;
            stored::write(&record, bytes).or_raise();
        },
    });
    let split = move |parts| {
        let state = state;
        state.take_in(parts, tick);
        if tick.is_due(state.frame.slide) { state.partitions() } else { Vec::new() }
    };
    // Records are read anew for each consumer, which costs less than a second copy of the window.
    let read = per_record("", |part: &'b [u8]| {
        let mut reader = Reader::new(part);
        std::iter::from_fn(move || (!reader.is_empty()).then(|| reader.read::<T>().or_raise()))
    });
    to_leader(tick).then(stage("window", map_side, split, identity::<Vec<&'b [u8]>>)).then(read)
}

/// A pane's piece is its number of records as a `u64`, then each part after its length as a `u64`.
impl Persistent for RecordWindow {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn entries(&self) -> usize {
        self.panes.iter().map(|pane| pane.records).sum()
    }

    fn bytes(&self) -> usize {
        self.panes.iter().flat_map(|pane| &pane.parts).map(|part| part.len()).sum()
    }

    fn has_output_pending(&self) -> bool {
        !self.panes.is_empty()
    }

    fn clear(&mut self) {
        self.panes.clear();
    }

    fn save(&mut self) -> Result<Vec<Piece>> {
        let piece = |pane: &mut Pane| {
            let id = PieceId { group: 0, kind: kind::PANE, number: pane.time.as_millis() };
            let bytes = (!std::mem::replace(&mut pane.saved, true)).then(|| {
                let mut out = (pane.records as u64).to_le_bytes().to_vec();
                for part in &pane.parts {
                    out.extend((part.len() as u64).to_le_bytes());
                    out.extend_from_slice(part);
                }
                out
            });
            Piece { id, bytes }
        };
        Ok(self.panes.iter_mut().map(piece).collect())
    }

    fn load(&mut self, pieces: &[(PieceId, &[u8])]) -> Result<()> {
        for (id, bytes) in pieces {
            let mut reader = Reader::new(bytes);
            let records = u64::from_le_bytes(reader.array()?) as usize;
            let mut parts = Vec::new();
            while !reader.is_empty() {
                let len = u64::from_le_bytes(reader.array()?) as usize;
                parts.push(reader.slice(len)?.into());
            }
            self.panes.push_back(Pane { time: Time::from_millis(id.number), records, parts, saved: true });
        }
        Ok(())
    }
}
