//! Runs one pipeline on several processes, on one machine or many.
//!
//! ```no_run
//! use streaming_core::prelude::*;
//!
//! let context = StreamingContext::new().cluster(Cluster::from_env()?).checkpoint("/mnt/shared/state");
//! # Ok::<(), streaming_core::Error>(())
//! ```

// A process keeps its `door` open for the whole run. Peers that pass the `handshake` wait in the `lobby` until all are
// there. Then a `session` hands the connections to timely, each as a `wire`, and carries the rounds of each `lane`.
mod door;
mod handshake;
mod lane;
mod launch;
mod lobby;
mod session;
mod settings;
#[cfg(test)]
mod tests;
mod wire;

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use self::door::Door;
use self::session::Session;
pub use self::settings::Cluster;
use crate::peers::{Link, Network};
use crate::{Clock, Error, Process, Result, Stop, StreamingContext, StreamingListener};

impl<C: Clock, L: StreamingListener> StreamingContext<C, L> {
    /// Runs the job as one process of `cluster`. All its processes must run the same pipeline.
    pub fn cluster(self, cluster: Cluster) -> Self {
        if cluster.process().count == 1 { self } else { self.network(Member::new(cluster)) }
    }
}

/// This process, as one of a cluster.
#[derive(Debug)]
pub(crate) struct Member {
    cluster: Arc<Cluster>,
    session: Option<Session>,
    door: Option<Door>,
}

impl Member {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster: Arc::new(cluster), session: None, door: None }
    }
}

impl Network for Member {
    fn process(&self) -> Process {
        self.cluster.process()
    }

    fn join(&mut self, fingerprint: &str, stop: &Stop) -> Result<Option<[Link; 2]>> {
        self.session = None;
        let door = match &mut self.door {
            Some(door) => door,
            closed => closed.insert(Door::open(&self.cluster)?),
        };
        let Some(sockets) = lobby::gather(&self.cluster, door, fingerprint, stop)? else { return Ok(None) };
        let (session, links) = Session::start(&self.cluster, sockets)?;
        self.session = Some(session);
        tracing::info!("all {} processes have joined", self.process().count);
        Ok(Some(links))
    }

    fn leave(&mut self, failure: Option<&Error>) {
        if let Some(session) = self.session.take() {
            session.end(failure);
        }
    }
}

fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
    thread::Builder::new().name(format!("stream-{name}")).spawn(run)
}

fn random<const BYTES: usize>() -> std::io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|cause| std::io::Error::other(cause.to_string()))?;
    Ok(bytes)
}
