//! The other processes of a cluster, as the core sees them.
//!
//! All processes run the same steps in the same order. Where they must agree or trade records, each makes the same
//! call here, which is one round: every process sends every other a packet, and waits for theirs. Alone, a round is free.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crossbeam::channel::{Receiver, Sender};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::status::{self, Work};
use crate::{Error, Input, Result, Saved, Stop};

/// One process's place in a cluster. A job that runs alone is process 0 of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    /// From 0.
    pub index: usize,
    /// How many processes run the job.
    pub count: usize,
}

impl Default for Process {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl Process {
    /// This process's part of `total` things, which are dealt out evenly and in order. Process 0 has the first.
    pub fn share(self, total: usize) -> Range<usize> {
        (total * self.index).div_ceil(self.count)..(total * (self.index + 1)).div_ceil(self.count)
    }

    /// The index of the process whose [`share`](Self::share) of `total` things holds the one at `at`.
    pub fn owner(self, at: usize, total: usize) -> usize {
        at * self.count / total
    }

    /// Whether this process opens a source of this kind.
    pub(crate) fn reads<S: Input>(self) -> bool {
        S::SPREAD || self.index == 0
    }
}

/// What carries rounds between processes.
pub(crate) trait Network: Debug + Send {
    fn process(&self) -> Process;

    /// Waits until all processes are there, with the same fingerprint; `None` if a stop is requested first.
    ///
    /// The links are independent of each other: one is for the driver, and one for the thread that writes checkpoints.
    fn join(&mut self, fingerprint: &str, stop: &Stop) -> Result<Option<[Link; 2]>>;

    /// Ends what `join` began. Rounds that were sent still arrive, and later ones fail in every process: with
    /// [`Error::lost_peer`] if `failure` is that, or else with its message and whether it is a bad record.
    fn leave(&mut self, failure: Option<&Error>);
}

/// It is called when a cluster forms or ends, never within a batch.
pub(crate) type AnyNetwork = Box<dyn Network>;

/// A sequence of rounds. Both ways, a round has a packet for each process, and this process's own is empty.
#[derive(Debug)]
pub(crate) struct Link {
    pub outgoing: Sender<Vec<Vec<u8>>>,
    pub incoming: Receiver<Result<Vec<Vec<u8>>>>,
    /// Reads `outgoing` when it is unparked.
    pub carrier: std::thread::Thread,
}

/// A handle on a [`Link`], or on nothing if the process is alone.
#[derive(Clone, Debug, Default)]
pub(crate) struct Peers {
    process: Process,
    link: Option<Arc<Counted>>,
}

#[derive(Debug)]
struct Counted {
    link: Link,
    bytes_sent: AtomicU64,
}

impl Peers {
    pub fn new(process: Process, link: Link) -> Self {
        Self { process, link: Some(Arc::new(Counted { link, bytes_sent: 0.into() })) }
    }

    pub fn process(&self) -> Process {
        self.process
    }

    pub fn index(&self) -> usize {
        self.process.index
    }

    pub fn count(&self) -> usize {
        self.process.count
    }

    pub fn is_leader(&self) -> bool {
        self.process.index == 0
    }

    #[inline]
    pub fn is_alone(&self) -> bool {
        !cfg!(feature = "cluster") || self.link.is_none()
    }

    /// How many bytes this process has sent in all rounds so far.
    pub fn bytes_sent(&self) -> u64 {
        self.link.as_ref().map_or(0, |link| link.bytes_sent.load(Ordering::Relaxed))
    }

    /// Sends each process its packet, and gives each one's packet for this process.
    pub fn round(&self, mut packets: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let Some(Counted { link, bytes_sent }) = self.link.as_deref() else { return Ok(packets) };
        let _doing = status::doing(Work::Peers);
        let own = std::mem::take(&mut packets[self.index()]);
        bytes_sent.fetch_add(packets.iter().map(|packet| packet.len() as u64).sum(), Ordering::Relaxed);
        // If the link is closed, the reason waits among what came in.
        _ = link.outgoing.send(packets);
        link.carrier.unpark();
        let mut packets = link.incoming.recv().unwrap_or_else(|_| Err(Error::lost_peer("the cluster has ended")))?;
        packets[self.index()] = own;
        Ok(packets)
    }

    /// Every process's value, in the order of their indexes.
    pub fn all<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<Vec<T>> {
        if self.is_alone() {
            return Ok(vec![value]);
        }
        read_all(self.round(vec![Saved::new(&value)?.0; self.count()])?)
    }

    /// Whether any process says yes.
    #[inline]
    pub fn any(&self, yes: bool) -> Result<bool> {
        if self.is_alone() { Ok(yes) } else { Ok(self.all(yes)?.contains(&true)) }
    }

    /// Every process's value in process 0, and none in the others.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<Vec<T>> {
        let mut values = Vec::new();
        let mut packets = vec![Vec::new(); self.count()];
        if self.is_leader() {
            values.push(value);
        } else {
            packets[0] = Saved::new(&value)?.0;
        }
        values.extend(read_all(self.round(packets)?)?);
        Ok(values)
    }

    /// Calls `decide` in process 0 alone, and gives its answer in all.
    pub fn decided<T: Serialize + DeserializeOwned>(&self, decide: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.is_leader() {
            return Saved(self.round(vec![Vec::new(); self.count()])?.swap_remove(0)).read();
        }
        let answer = decide()?;
        if !self.is_alone() {
            self.round(vec![Saved::new(&answer)?.0; self.count()])?;
        }
        Ok(answer)
    }
}

fn read_all<T: DeserializeOwned>(packets: Vec<Vec<u8>>) -> Result<Vec<T>> {
    packets.into_iter().filter(|packet| !packet.is_empty()).map(|packet| Saved(packet).read()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_in_order_and_agree_with_owners() {
        for (count, total) in (1..20).flat_map(|count| [0, 1, 2, 7, 128].map(|total| (count, total))) {
            let shares = (0..count).flat_map(|index| Process { index, count }.share(total).map(move |at| (at, index)));
            assert!(shares.eq((0..total).map(|at| (at, Process { index: 0, count }.owner(at, total)))));
        }
    }
}
