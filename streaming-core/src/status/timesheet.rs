//! Books each moment of the driver thread's time to one step.
//!
//! The operators of a stage are fused into one loop, so no clock can tell them apart. A stage is booked whole, to the
//! stream or output that ends it, and names the streams that were seen to run in it.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Role, Stream, spell};

/// What the driver thread can be doing. A number is a place in [`Status::streams`](super::Status::streams).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Work {
    /// Waiting for a tick.
    Idle,
    /// Waiting for the cluster's other processes.
    Peers,
    /// Syncing the batch log.
    Log,
    /// Taking, awaiting or loading a checkpoint.
    Checkpoint,
    /// Anything else, such as listeners.
    Other,
    /// Running the stages that end in this stream or output.
    Stage(usize),
    /// Calling this input's source or this output's sink.
    Connector(usize),
}

impl Work {
    const GENERAL: [Self; 5] = [Self::Idle, Self::Peers, Self::Log, Self::Checkpoint, Self::Other];

    fn place(self) -> usize {
        match self {
            Self::Stage(stream) => Self::GENERAL.len() + 2 * stream,
            Self::Connector(stream) => Self::GENERAL.len() + 2 * stream + 1,
            general => Self::GENERAL.iter().take_while(|&&work| work != general).count(),
        }
    }
}

/// One kind of work, and the time that it took.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// Which.
    pub work: Work,
    /// The same in words.
    pub label: String,
    /// The places of the streams whose operators ran in a stage.
    pub streams: Vec<usize>,
    /// Its time in this run.
    pub seconds: f64,
    /// Its part of the last few seconds or batches, from 0 to 1.
    pub share: f64,
}

#[derive(Default)]
struct Account {
    total: Duration,
    /// Since the last batch ended.
    open: Duration,
    /// Seconds before that, which count for less as they age.
    recent: f64,
    streams: Vec<usize>,
}

pub(super) struct Timesheet {
    accounts: Vec<Account>,
    /// The work that has begun and not ended, of which the last is booked.
    doing: Vec<Work>,
    booked_until: Instant,
    /// How fast recent time ages.
    memory: f64,
}

impl Timesheet {
    pub fn new(streams: usize, interval: Duration) -> Self {
        let accounts = (0..Work::Stage(streams).place()).map(|_| Account::default()).collect();
        Self {
            accounts,
            doing: Vec::new(),
            booked_until: Instant::now(),
            memory: 5.0 * interval.as_secs_f64().max(1.0),
        }
    }

    /// Books the time until now.
    pub fn book(&mut self) {
        let now = Instant::now();
        let work = self.doing.last().copied().unwrap_or(Work::Other);
        let (account, spent) = (&mut self.accounts[work.place()], now - std::mem::replace(&mut self.booked_until, now));
        account.total += spent;
        account.open += spent;
    }

    pub fn begin(&mut self, work: Work) {
        self.book();
        self.doing.push(work);
    }

    pub fn end(&mut self) {
        self.book();
        self.doing.pop();
    }

    /// The stream or output whose stage is running.
    pub fn stage(&self) -> Option<usize> {
        self.doing.iter().rev().find_map(|work| if let Work::Stage(stream) = work { Some(*stream) } else { None })
    }

    /// Notes that `stream` has operators in the stage that is running.
    pub fn ran(&mut self, stream: usize) {
        let Some(stage) = self.stage().filter(|&stage| stage != stream) else { return };
        let streams = &mut self.accounts[Work::Stage(stage).place()].streams;
        if let Err(at) = streams.binary_search(&stream) {
            streams.insert(at, stream);
        }
    }

    pub fn end_batch(&mut self) {
        self.book();
        let open: Duration = self.accounts.iter().map(|account| account.open).sum();
        let kept = (-open.as_secs_f64() / self.memory).exp();
        for account in &mut self.accounts {
            // Tiny numbers are slow to multiply.
            let recent = if account.recent < 1e-12 { 0.0 } else { account.recent * kept };
            account.recent = recent + std::mem::take(&mut account.open).as_secs_f64();
        }
    }

    /// The seconds of work since the last batch ended, and the step that took the most of them.
    pub fn open_work(&self, streams: &[Stream]) -> (f64, Work) {
        let open = |work: &Work| self.accounts[work.place()].open;
        let busy = || all_work(streams).filter(|&work| work != Work::Idle);
        (busy().map(|work| open(&work).as_secs_f64()).sum(), busy().max_by_key(open).unwrap_or(Work::Other))
    }

    pub fn steps(&self, streams: &[Stream]) -> Vec<Step> {
        let recent = |account: &Account| account.recent + account.open.as_secs_f64();
        let whole = self.accounts.iter().map(recent).sum::<f64>().max(f64::MIN_POSITIVE);
        let step = |work: Work| {
            let account = &self.accounts[work.place()];
            let mut fused = account.streams.clone();
            fused.extend(if let Work::Stage(last) = work { Some(last) } else { None });
            let (label, seconds) = (label(work, &fused, streams), account.total.as_secs_f64());
            Step { work, label, streams: fused, seconds, share: recent(account) / whole }
        };
        all_work(streams).map(step).collect()
    }
}

fn all_work(streams: &[Stream]) -> impl Iterator<Item = Work> {
    let of_stream = |(at, stream): (usize, &Stream)| {
        let has_connector = stream.role == Role::Input || stream.has_sink;
        [Work::Stage(at)].into_iter().chain(has_connector.then_some(Work::Connector(at)))
    };
    Work::GENERAL.into_iter().chain(streams.iter().enumerate().flat_map(of_stream))
}

fn label(work: Work, fused: &[usize], streams: &[Stream]) -> String {
    let name = |&at: &usize| format!("`{}`", streams[at].name);
    match work {
        Work::Idle => "waiting for the next tick".into(),
        Work::Peers => "waiting for other processes".into(),
        Work::Log => "syncing the batch log".into(),
        Work::Checkpoint => "checkpoints".into(),
        Work::Other => "listeners and other work".into(),
        Work::Stage(_) => format!("the stage of {}", spell::list(fused.iter().map(name).collect())),
        Work::Connector(at) if streams[at].role == Role::Input => format!("the source of {}", name(&at)),
        Work::Connector(at) => format!("the sink of {}", name(&at)),
    }
}
