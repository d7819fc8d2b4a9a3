//! The time between a join and its end, on a thread that runs timely's worker and nothing of the job.
//!
//! The thread sends the heartbeats, so a long batch is not taken for death. Whatever ends a session, a process first
//! tells all its peers why. So only the process at fault hangs up without a word, and it is the one that all name.

use std::io::{self, Write};
use std::rc::Rc;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, Sender};
use serde::{Deserialize, Serialize};
use timely::bytes::arc::Bytes;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{Allocator, Bytesable, Hooks};
use timely::worker::Worker;

use super::lane::{Ends, Lane};
use super::lobby::Sockets;
use super::wire::{Alarm, Wire, explain};
use super::{Cluster, spawn};
use crate::peers::Link;
use crate::{Error, Result};

/// How many of its 1 MiB buffers timely keeps for each direction of a connection.
const SPARE_BUFFERS: usize = 8;

/// Why a process leaves.
#[derive(Clone, Serialize, Deserialize)]
enum Farewell {
    Done,
    Failed { message: String, is_bad_record: bool },
    Lost(String),
}

/// Dropping it is a clean end.
#[derive(Debug)]
pub(super) struct Session {
    name: String,
    ending: Sender<Farewell>,
    thread: Option<JoinHandle<()>>,
}

impl Session {
    pub fn start(cluster: &Arc<Cluster>, sockets: Sockets) -> Result<(Self, [Link; 2])> {
        let [(driver, to_driver), (checkpoints, to_checkpoints)] = [Ends::new(), Ends::new()];
        let ((ending, ends), (started, has_started)) = (channel::unbounded(), channel::bounded(1));
        let (name, cluster) = (cluster.name(cluster.index), Arc::clone(cluster));
        let carry = move || {
            let carried = carry(&cluster, sockets, [driver, checkpoints], &ends, || _ = started.send(Ok(())));
            _ = carried.map_err(|cause| started.send(Err(cause)));
        };
        let thread = spawn("cluster", carry)?;
        let links = [to_driver(thread.thread().clone()), to_checkpoints(thread.thread().clone())];
        let session = Self { name, ending, thread: Some(thread) };
        has_started.recv().map_err(Error::other)??;
        Ok((session, links))
    }

    /// Returns once the peers have all that was sent, or have been silent for the deadline.
    pub fn end(self, failure: Option<&Error>) {
        let farewell = failure.map_or(Farewell::Done, |error| match error.is_lost_peer() {
            true => Farewell::Lost(error.to_string()),
            false => {
                let message = format!("{} failed: {error}", self.name);
                Farewell::Failed { message, is_bad_record: error.is_bad_record() }
            }
        });
        _ = self.ending.send(farewell);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        _ = self.ending.send(Farewell::Done);
        self.thread.take().inspect(|thread| thread.thread().unpark()).map(JoinHandle::join);
    }
}

fn carry(
    cluster: &Cluster,
    sockets: Sockets,
    ends: [Ends; 2],
    ending: &Receiver<Farewell>,
    started: impl FnOnce(),
) -> io::Result<()> {
    let ((breaks, broken), (worker_lives, worker)) = (channel::unbounded(), channel::bounded(1));
    let alarm = Alarm { breaks, session: thread::current(), worker };
    let wires = sockets.into_iter().enumerate().map(|(peer, socket)| Some(Wire::new(peer, socket?, alarm.clone())));
    let mut hooks = Hooks::default();
    hooks.refill.limit = Some(SPARE_BUFFERS);
    let local = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
    let (mut builders, threads) = initialize_networking_from_sockets(local, wires.collect(), cluster.index, 1, hooks)?;
    let (config, allocator) = (timely::WorkerConfig::default(), Allocator::Tcp(builders.remove(0).build()));
    // A worker without a start time never parks.
    let mut worker = Worker::new(config.idle_spin(Duration::ZERO), allocator, Some(Instant::now()));
    let lanes = ends.map(|ends| Lane::new(&mut worker, ends));
    started();
    Carrier { cluster, lanes, farewells: vec![None; cluster.peers.len()], worker }.run(ending, &broken);
    drop(worker_lives);
    drop(threads);
    Ok(())
}

struct Carrier<'a> {
    cluster: &'a Cluster,
    lanes: [Lane; 2],
    /// From the peers that have left.
    farewells: Vec<Option<Farewell>>,
    worker: Worker,
}

impl Carrier<'_> {
    fn run(mut self, ending: &Receiver<Farewell>, broken: &Receiver<(usize, io::Error)>) {
        // Any address will do, as long as a notice keeps the worker from parking.
        let (mut to_peers, mut notices) = self.worker.allocate(self.worker.new_identifier(), Rc::from([0]));
        let cluster = self.cluster;
        let mut tell_all = |farewell: Option<&Farewell>| {
            cluster.others().for_each(|peer| to_peers[peer].send(Notice::new(cluster.index, farewell)));
        };
        let mut pulse_at = Instant::now();
        let farewell = loop {
            // Asked first, so that what was sent before the end, or came before the break, is dealt with below.
            let (end, broke) = (ending.try_recv().ok(), broken.try_recv().ok());
            self.lanes.iter_mut().for_each(Lane::send);
            if Instant::now() >= pulse_at {
                tell_all(None);
                pulse_at = Instant::now() + cluster.pulse();
            }
            if end.is_some() || broke.is_some() {
                self.worker.step();
            } else {
                self.worker.step_or_park(Some(pulse_at.saturating_duration_since(Instant::now())));
            }
            self.lanes.iter_mut().for_each(Lane::deliver);
            while let Some(notice) = notices.recv() {
                if let Some((peer, farewell)) = Notice::read(&notice) {
                    self.farewells[peer] = Some(farewell);
                }
            }
            if let Some(farewell) = self.verdict(end, broke) {
                break farewell;
            }
            self.fail_deserted_lanes();
        };
        tell_all(Some(&farewell));
        self.lanes.iter_mut().for_each(|lane| lane.fail(farewell.to_error(&cluster.name(cluster.index))));
    }

    /// Why the session ends now, if it does. A peer's reason is passed on as it is, so that all give the same one.
    fn verdict(&self, end: Option<Farewell>, broke: Option<(usize, io::Error)>) -> Option<Farewell> {
        if let Some(Farewell::Done) = end {
            return end;
        }
        let broke = broke.filter(|&(peer, _)| self.farewells[peer].is_none()).map(|(peer, cause)| {
            let (name, index) = (self.cluster.name(peer), self.cluster.index);
            Farewell::Lost(format!("{name} is lost: {}, as process {index} found", explain(&cause)))
        });
        let heard = self.farewells.iter().flatten().find(|farewell| matches!(farewell, Farewell::Lost(_)));
        let reason = end.or_else(|| heard.cloned()).or(broke)?;
        Some(self.failure().cloned().unwrap_or(reason))
    }

    /// Rounds that a peer sent before it left still complete. The first that it did not send fails.
    fn fail_deserted_lanes(&mut self) {
        for at in 0..self.lanes.len() {
            let left = self.lanes[at].awaited().find_map(|peer| Some((peer, self.farewells[peer].as_ref()?)));
            if let Some((peer, farewell)) = left.filter(|_| !self.lanes[at].has_failed()) {
                let error = self.failure().unwrap_or(farewell).to_error(&self.cluster.name(peer));
                self.lanes[at].fail(error);
            }
        }
    }

    fn failure(&self) -> Option<&Farewell> {
        self.farewells.iter().flatten().find(|farewell| matches!(farewell, Farewell::Failed { .. }))
    }
}

impl Farewell {
    /// For a round that needs the process `name`, which has left.
    fn to_error(&self, name: &str) -> Error {
        match self {
            Self::Done => Error::lost_peer(format_args!("{name} has ended")),
            Self::Failed { message, is_bad_record: true } => Error::bad_record(message),
            Self::Failed { message, is_bad_record: false } => Error::new(message),
            Self::Lost(message) => Error::lost_peer(message),
        }
    }
}

/// A heartbeat or a farewell, as JSON.
struct Notice(Vec<u8>);

impl Notice {
    fn new(from: usize, farewell: Option<&Farewell>) -> Self {
        Self(serde_json::json!(farewell.map(|farewell| (from, farewell))).to_string().into_bytes())
    }

    fn read(&self) -> Option<(usize, Farewell)> {
        serde_json::from_slice(&self.0).ok().flatten()
    }
}

impl Bytesable for Notice {
    fn from_bytes(bytes: Bytes) -> Self {
        Self(bytes.to_vec())
    }

    fn length_in_bytes(&self) -> usize {
        self.0.len()
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        writer.write_all(&self.0).expect("timely has made room for `length_in_bytes`");
    }
}
