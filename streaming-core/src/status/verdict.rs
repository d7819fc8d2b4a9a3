//! The one sentence that says how a job is doing.

use super::{Phase, Standing, Status, Step, Work, spell};

/// What a process is at since its last batch ended.
pub(super) struct Occupation<'a> {
    pub work: Work,
    /// The failure that a connector is trying to get past.
    pub retrying: Option<&'a str>,
}

/// Widens a process's standing to its cluster's, and sums that up.
pub(super) fn conclude(status: &mut Status, occupation: &Occupation<'_>) {
    status.standing = status.peers.iter().map(|peer| peer.standing).fold(status.standing, worse);
    let (slow_step, cause) = match status.standing {
        Standing::KeepingUp => (None, String::new()),
        Standing::CutOff => (None, outage(status).unwrap_or_default()),
        Standing::Stalled(seconds) => stall(status, seconds, occupation),
        Standing::CatchingUp(_) | Standing::Behind | Standing::FallingBehind => bottleneck(status),
    };
    status.slow_step = slow_step.filter(|_| status.phase == Phase::Running);
    let is_stalled = matches!(status.standing, Standing::Stalled(_));
    let starting = |verb| if is_stalled { format!("{verb}: {cause}.") } else { format!("{verb}.") };
    status.summary = match (&status.phase, status.standing) {
        (Phase::Starting, _) => starting("Starting"),
        (Phase::Recovering, _) => starting("Recovering from the checkpoint"),
        (Phase::PeerLost(cause), _) => format!("Waiting for the cluster: {cause}"),
        (Phase::Stopped, _) => format!("Stopped after {} records.", spell::count(status.totals.records as f64)),
        (Phase::Failed(error), _) => format!("Failed: {error}"),
        (_, Standing::KeepingUp) if status.totals.batches == 0 => "Waiting for the first batch.".into(),
        (_, Standing::KeepingUp) => {
            format!("Keeping up, and busy {} of the time.", percent(1.0 - share(status, Work::Idle)))
        }
        (_, Standing::CatchingUp(left)) => format!("Catching up, with about {} to go: {cause}.", spell::seconds(left)),
        (_, Standing::Behind) => format!("Behind its input: {cause}."),
        (_, Standing::FallingBehind) => format!("Falling behind: {cause}."),
        (_, Standing::CutOff) => format!("No input for {cause}"),
        (_, Standing::Stalled(_)) => format!("Stalled: {cause}."),
    };
}

pub(super) fn worse(a: Standing, b: Standing) -> Standing {
    if b > a { b } else { a }
}

fn outage(status: &Status) -> Option<String> {
    let mut streams = processes(status).flat_map(|process| &process.streams);
    streams.find_map(|stream| Some(format!("`{}`: {}", stream.name, stream.outage.as_ref()?)))
}

fn stall(status: &Status, seconds: f64, Occupation { work, retrying }: &Occupation<'_>) -> (Option<Step>, String) {
    let step = status.steps.iter().find(|step| step.work == *work);
    let (seconds, label) = (spell::seconds(seconds), step.map_or("", |step| &step.label));
    let retrying = retrying.map(|failure| format!(" ({failure})")).unwrap_or_default();
    (step.cloned(), format!("no batch has ended in {seconds}, most of which went to {label}{retrying}"))
}

/// Why a job is behind.
fn bottleneck(status: &Status) -> (Option<Step>, String) {
    // All wait for the slowest process, so that is the one that waits least.
    let waits = |process: &Status| share(process, Work::Peers);
    let slowest = processes(status).min_by(|a, b| waits(a).total_cmp(&waits(b))).unwrap_or(status);
    let idle = share(slowest, Work::Idle);
    let is_quick = slowest.batches.back().is_some_and(|last| last.delay + last.processing < status.interval / 2.0);
    let busy = slowest.steps.iter().filter(|step| step.work != Work::Idle);
    let Some(step) = busy.max_by(|a, b| a.share.total_cmp(&b.share)).filter(|_| !is_quick || idle < 0.5) else {
        return (None, "batches are full with time to spare, so if this lasts, raise `max_batch_bytes`".into());
    };
    let place = if status.peers.is_empty() { String::new() } else { format!(" in process {}", slowest.process) };
    (Some(step.clone()), format!("{} of the work{place} goes to {}", percent(step.share / (1.0 - idle)), step.label))
}

fn processes(status: &Status) -> impl Iterator<Item = &Status> {
    [status].into_iter().chain(&status.peers)
}

fn share(status: &Status, work: Work) -> f64 {
    status.steps.iter().find(|step| step.work == work).map_or(0.0, |step| step.share)
}

fn percent(share: f64) -> String {
    if share < 0.01 { "under 1%".into() } else { format!("{:.0}%", 100.0 * share) }
}
