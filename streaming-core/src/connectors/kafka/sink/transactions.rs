//! Exactly once: a batch and its marker are one transaction.
//!
//! Every failure is met as a restart would meet it. A new producer under the same transactional id ends the old one's
//! transaction one way or the other, and the marker then says which.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use rdkafka::producer::Producer as _;

use super::super::client::REQUEST_TIMEOUT;
use super::Target;
use super::markers::{self, Claim, History, Marker};
use super::producer::{Failure, Producer};
use crate::connectors::writer_suffix;
use crate::{Backoff, CheckpointId, Error, Result, Stop, Time};

/// How long a failing run tries to abort, which spares readers the wait for the transaction's timeout.
const ABORT_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Transactions {
    target: Target,
    id: String,
    claim: Claim,
    stop: Stop,
    producer: Producer,
}

impl Transactions {
    /// Fences earlier runs, and returns the time of the last batch that they committed.
    pub fn open(target: &Target, checkpoint: &CheckpointId, name: &str, stop: &Stop) -> Result<(Self, Option<Time>)> {
        let id = format!("{}-{}-{name}{}", target.topic, checkpoint.id, writer_suffix(target.process.index));
        let producer = Producer::open(target, Some(&id), stop)?;
        markers::prepare_topic(&producer, target, stop)
            .map_err(|error| error.context(format_args!("the Kafka sink's marker topic `{}`", target.marker_topic)))?;
        let claim = Claim { run: checkpoint.run, process: RandomState::new().hash_one(&id), attempt: 0 };
        let mut this = Self { target: target.clone(), id, claim, stop: stop.clone(), producer };
        let mut backoff = Backoff::new(stop);
        let mut outcome = this.take_over();
        let history = loop {
            match outcome {
                Ok(history) => break history,
                Err(Failure::Passing(error)) => backoff.wait(error)?,
                Err(Failure::Final(error)) => {
                    return Err(error.context(format_args!("cannot write to Kafka topic `{}`", target.topic)));
                }
            }
            outcome = this.replace_producer().and_then(|()| this.take_over());
        };
        match history.owner {
            Some(owner) if owner.run > claim.run => Err(fenced(owner)),
            _ => Ok((this, history.committed)),
        }
    }

    pub fn serve_events(&self) {
        self.producer.serve_events();
    }

    pub fn commit(&mut self, time: Time, parts: &[Vec<u8>]) -> Result<()> {
        let mut backoff = Backoff::new(&self.stop);
        let marker = Marker::Batch { time };
        let mut outcome = self.transact(marker, parts);
        loop {
            match outcome {
                Ok(()) => return Ok(()),
                Err(Failure::Passing(error)) => {
                    backoff.wait(
                        error.context(format_args!("a transaction on Kafka topic `{}` failed", self.target.topic)),
                    )?;
                }
                Err(Failure::Final(error)) => {
                    self.abort();
                    return Err(error);
                }
            }
            outcome = self
                .recover()
                .and_then(|committed| if committed >= Some(time) { Ok(()) } else { self.transact(marker, parts) });
        }
    }

    fn transact(&mut self, marker: Marker, parts: &[Vec<u8>]) -> Result<(), Failure> {
        self.producer.client.begin_transaction()?;
        // The marker goes first, so that one request adds its partition and the first records' to the transaction.
        marker.send(&mut self.producer, &self.target, &self.id)?;
        self.producer.send_all(&self.target.topic, parts)?;
        self.producer.flush()?;
        self.producer.complete(|client, timeout| client.commit_transaction(timeout))
    }

    fn abort(&self) {
        // Purged records count as in flight until their reports are served, and the abort waits for that.
        self.producer.client.purge(rdkafka::producer::PurgeConfig::default().queue().inflight());
        self.producer.serve_events();
        if let Err(error) = self.producer.client.abort_transaction(ABORT_TIMEOUT) {
            tracing::warn!("the transaction on Kafka topic `{}` is left to time out: {error}", self.target.topic);
        }
    }

    /// Starts afresh, and returns the time of the last committed batch.
    fn recover(&mut self) -> Result<Option<Time>, Failure> {
        // The brokers fence a producer whose transaction timed out just as one that was replaced. Only the claims tell.
        self.check_owner(&self.history(None)?)?;
        self.replace_producer()?;
        let history = self.take_over()?;
        self.check_owner(&history)?;
        Ok(history.committed)
    }

    fn check_owner(&self, history: &History) -> Result<(), Failure> {
        match history.owner {
            Some(owner) if owner.run >= self.claim.run && owner.process != self.claim.process => {
                Err(Failure::Final(fenced(owner)))
            }
            _ => Ok(()),
        }
    }

    fn replace_producer(&mut self) -> Result<(), Failure> {
        self.producer = Producer::new(&self.target, Some(&self.id), &self.stop).map_err(Failure::Final)?;
        self.claim.attempt += 1;
        Ok(())
    }

    /// Takes the transactional id, writes a claim, and reads all that came before it.
    fn take_over(&mut self) -> Result<History, Failure> {
        self.producer.complete(|client, timeout| client.init_transactions(timeout))?;
        self.producer.client.client().fetch_metadata(Some(&self.target.marker_topic), REQUEST_TIMEOUT / 2)?;
        self.transact(Marker::Claim(self.claim), &[])?;
        self.history(Some(self.claim))
    }

    fn history(&self, until: Option<Claim>) -> Result<History, Failure> {
        let topic = &self.target.marker_topic;
        let read = || History::read(&self.target, &self.id, until, &self.stop);
        let failed = |error: Error| error.context(format_args!("cannot read the marker topic `{topic}`"));
        let is_up = || self.producer.describe(&self.target, topic, &self.stop).is_ok();
        match read() {
            Ok(history) => Ok(history),
            Err(error) if self.stop.is_requested() => Err(Failure::Final(failed(error))),
            Err(error) if !is_up() => Err(Failure::Passing(failed(error))),
            // The outage may just have ended. A second failure between two answers of the brokers is not one.
            Err(_) => read()
                .map_err(|error| if is_up() { Failure::Final(failed(error)) } else { Failure::Passing(failed(error)) }),
        }
    }
}

fn fenced(owner: Claim) -> Error {
    Error::new(format_args!(
        "this process is fenced: another one, with run {} of the same checkpoint, has taken over the output",
        owner.run
    ))
}
