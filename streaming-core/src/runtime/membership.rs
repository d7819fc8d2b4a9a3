//! Runs a job as one process of a cluster: joins the others, and goes back to the checkpoint whenever one is lost.

use std::fmt::Write as _;

use super::parts::Abandon;
use super::scheduler::JobScheduler;
use super::{Clock, StreamingListener};
use crate::graph::input::InputDStream;
use crate::graph::{Graph, Visitor};
use crate::peers::{AnyNetwork, Peers};
use crate::rdd::digest::Digest;
use crate::rdd::failure::catch;
use crate::state::Persistent;
use crate::status::{self, Phase, Work};
use crate::{Error, Input, Result, checkpoint};

impl<G: Graph, C: Clock, L: StreamingListener> JobScheduler<G, C, L> {
    pub(super) fn run_in_cluster(
        &mut self,
        mut network: AnyNetwork,
        checkpoints: Option<&checkpoint::Settings>,
        opened: impl FnOnce(),
    ) -> Result<()> {
        let (fingerprint, stop) = (self.fingerprint(checkpoints.is_some())?, self.generator.run.stop.clone());
        let (mut opened, mut lost) = (Some(opened), None::<Error>);
        let join = |network: &mut AnyNetwork| {
            let _doing = status::doing(Work::Peers);
            network.join(&fingerprint, &stop)
        };
        while let Some(links) = join(&mut network)? {
            let lanes = links.map(|link| Peers::new(network.process(), link));
            let ended =
                catch(|| self.run(lanes, checkpoints, || opened.take().map_or((), |opened| opened()))).flatten();
            network.leave(ended.as_ref().err());
            match ended {
                Err(error) if error.is_lost_peer() && checkpoints.is_some() => {
                    tracing::warn!("{error}; the job goes on from its checkpoint once all processes are back");
                    status::enter(Phase::PeerLost(error.to_string()));
                    self.generator.run.reads.suspend();
                    lost = Some(error);
                }
                ended => return ended,
            }
            self.checkpointer = None;
            self.graph.visit(&mut Abandon { logged: std::mem::take(&mut self.logged) })?;
        }
        lost.map_or(Ok(()), |error| Err(error.context("stopped before the cluster was whole again")))
    }

    /// What all processes must have in common to take the same steps.
    fn fingerprint(&mut self, has_checkpoint: bool) -> Result<String> {
        // Builds that hash differently would send one key to two places.
        let hashing = Digest::of(&("a key of some length", 1_usize)).spread();
        let (plan, until_caught_up) = (self.graph.plan(), self.generator.run.until_caught_up);
        let mut text =
            Fingerprint(format!("{} {hashing} {has_checkpoint} {until_caught_up}\n{plan}", env!("CARGO_PKG_VERSION")));
        self.graph.visit(&mut text)?;
        Ok(text.0)
    }
}

struct Fingerprint(String);

impl Visitor for Fingerprint {
    fn input<S: Input>(&mut self, input: &mut InputDStream<S>) -> Result<()> {
        writeln!(self.0, "{} {}", input.name, S::SPREAD).map_err(Error::other)
    }

    fn state<P: Persistent>(&mut self, name: &str, state: &mut P) -> Result<()> {
        writeln!(self.0, "{name} {}", state.schema().layout()).map_err(Error::other)
    }
}
