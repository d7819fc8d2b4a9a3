//! An open source: its clients and threads, and the driver's side of the buffer.

use std::fmt::Display;
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender};
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::KafkaResult;

use super::super::client::{Observer, StopDeadline, first_contact, is_refusal};
use super::super::native::Topic;
use super::super::settings::Fixed;
use super::buffer::{Buffer, Lane, PATIENCE, Slice, State};
use super::position::{Cursor, Logged, Partition};
use super::{Options, Start, keeper, reader, start, watcher};
use crate::{Backoff, Error, Result, Run, Stop};

pub(super) type Consumer = BaseConsumer<Observer>;

const DEFAULTS: &[(&str, &str)] = &[
    // librdkafka wants a group even for partitions that are assigned by hand. Nothing is committed to this one.
    ("group.id", "streaming-core"),
    ("check.crcs", "true"),
    // librdkafka unpacks a whole response at once, at some 300 bytes a message beside its content.
    ("fetch.max.bytes", "1048576"),
    // Our own buffer reads ahead. With a long queue before it, messages leave the cache and the heap keeps resizing.
    ("queued.min.messages", "10000"),
    ("queued.max.messages.kbytes", "2048"),
    ("fetch.queue.backoff.ms", "1"),
    ("fetch.wait.max.ms", "100"),
    ("fetch.error.backoff.ms", "100"),
    ("reconnect.backoff.max.ms", "2000"),
    ("socket.keepalive.enable", "true"),
];

const AFTER_OUTPUTS: &str = "offsets are committed only once a batch's outputs are done";
const FIXED: &[Fixed] = &[
    Fixed { key: "enable.auto.commit", allowed: &["false"], reason: AFTER_OUTPUTS },
    Fixed { key: "enable.auto.offset.store", allowed: &["false"], reason: AFTER_OUTPUTS },
    Fixed {
        key: "isolation.level",
        allowed: &["read_committed"],
        reason: "records of aborted transactions would be read",
    },
    Fixed {
        key: "enable.partition.eof",
        allowed: &["true"],
        reason: "a batch that ends in a gap would never be complete",
    },
];

/// A consumer has one fetch in flight to a broker, and sends the next only once it has unpacked that. With two, one
/// unpacks while the other waits.
const MOST_CONSUMERS: usize = 2;

/// A run until caught up cuts a batch once this much has been read. A batch of this size stays in the cache.
const WORTH_A_BATCH: usize = 8 << 20;

/// After a batch as slow as this, such a run reads ahead as far as it may.
const SLOW_BATCH: Duration = Duration::from_millis(500);

/// How long dropping waits for the client to disconnect, before it leaves that to its thread.
const DISCONNECT_TIMEOUT: Duration = Duration::from_secs(1);

/// What the source's threads work on. Only they hold it, since dropping a consumer can block for ever.
pub(super) struct Shared {
    /// At least one. Lanes are dealt out to them in turn, and each has a reader.
    pub consumers: Vec<Consumer>,
    pub options: Options,
    pub buffer: Arc<Buffer>,
    pub closing: Stop,
}

impl Shared {
    pub fn consumer_of(&self, lane: usize) -> &Consumer {
        &self.consumers[lane % self.consumers.len()]
    }

    /// Repeats `request` through an outage.
    pub fn persist<T>(&self, what: impl Display, request: impl Fn() -> KafkaResult<T>) -> Result<T> {
        let mut backoff = Backoff::new(&self.closing);
        loop {
            match request() {
                Ok(answer) => return Ok(answer),
                Err(error) if error.rdkafka_error_code().is_some_and(is_refusal) => {
                    return Err(Error::other(error).context(what));
                }
                Err(error) => backoff.wait(Error::other(error).context(&what))?,
            }
        }
    }
}

pub(super) struct Session {
    options: Options,
    run: Run,
    pub buffer: Arc<Buffer>,
    last_cut: Instant,
    closing: Stop,
    completed: Option<Sender<keeper::Offsets>>,
    /// Asks the watcher for a look.
    look: Option<Sender<()>>,
    /// Gets the keeper's result.
    kept: Receiver<Result<()>>,
    /// Disconnects once the threads have ended and the clients are gone.
    ended: Receiver<()>,
}

impl Session {
    pub fn open(options: &Options, run: &Run, saved: Vec<Cursor>) -> Result<Self> {
        if options.topics.is_empty() {
            return Err(Error::new("the Kafka source has no topic"));
        }
        Start::of(options)?;
        let mut settings = options.settings.complete(DEFAULTS, FIXED)?;
        settings.set("auto.offset.reset", "error");
        let connect = || {
            let consumer: Consumer = settings.create()?;
            let poll = || drop(consumer.poll(Duration::ZERO));
            let topics = first_contact(consumer.client(), &settings, &options.topics, &run.stop, poll)?;
            topics.iter().try_for_each(Topic::check).map(|()| (consumer, topics))
        };
        let (first, topics) = connect()?;
        let lanes = start::lanes(&first, options, run, &topics, &saved)?;
        let mut consumers = vec![first];
        while consumers.len() < lanes.len().min(MOST_CONSUMERS) {
            consumers.push(connect()?.0);
        }
        let buffer = Arc::new(Buffer::new(lanes));

        settings.remove("group.id");
        let watching: Consumer = settings.create()?;

        let closing = Stop::default();
        let shared =
            Arc::new(Shared { consumers, options: options.clone(), buffer: buffer.clone(), closing: closing.clone() });
        let (completed, to_commit) = channel::unbounded();
        let (look, asked) = channel::bounded(1);
        let (report, kept) = channel::bounded(1);
        let (alive, ended) = channel::bounded(0);
        let session = Self {
            options: options.clone(),
            run: run.clone(),
            buffer,
            last_cut: Instant::now(),
            closing,
            completed: Some(completed),
            look: Some(look),
            kept,
            ended,
        };
        for number in 0..shared.consumers.len() {
            spawn("kafka-reader", shared.clone(), alive.clone(), move |shared| reader::run(shared, number))?;
        }
        spawn("kafka-watcher", shared.clone(), alive.clone(), move |shared| watcher::run(shared, &watching, &asked))?;
        spawn("kafka-keeper", shared, alive, move |shared| {
            let result = keeper::run(shared, &to_commit);
            let _ = report.send(result.as_ref().copied().map_err(Error::new));
            result
        })?;
        Ok(session)
    }

    /// The buffer, once `ready` holds, unless a thread has failed.
    fn wait_until(&self, mut ready: impl FnMut(&State) -> Result<bool>) -> Result<MutexGuard<'_, State>> {
        let mut state = self.buffer.lock();
        loop {
            if let Some(failure) = &state.failure {
                return Err(Error::new(failure));
            }
            if ready(&state)? {
                return Ok(state);
            }
            state = self.buffer.wait(state);
        }
    }

    /// Has the watcher check what was read. A tick waits for that only briefly, and not while a check is overdue.
    fn check(&self, mut state: MutexGuard<'_, State>) -> Result<MutexGuard<'_, State>> {
        let was_overdue = !state.is_checked();
        state.lanes.iter_mut().filter(|lane| lane.read > lane.cut).for_each(|lane| lane.to_check = lane.read);
        if let Some(look) = self.look.as_ref().filter(|_| !state.is_checked()) {
            // If the channel is full, a look has yet to begin.
            let _ = look.try_send(());
        }
        drop(state);
        let (started, patience) = (Instant::now(), PATIENCE.max(self.run.interval / 2));
        self.wait_until(|state| {
            let is_late = !self.run.until_caught_up && (was_overdue || started.elapsed() >= patience);
            Ok(state.is_checked() || is_late || self.run.stop.is_requested())
        })
    }

    /// Cuts a batch, and tells whether more had arrived.
    pub fn cut(&mut self, max_bytes: usize) -> Result<(Vec<Slice>, bool)> {
        let max_bytes = max_bytes.max(1);
        let enough = if self.run.until_caught_up { max_bytes.min(WORTH_A_BATCH) } else { max_bytes };
        // With no tick to fill, large batches only cost memory, unless what is slow is the batch and not its records.
        let is_quick = self.run.until_caught_up && self.last_cut.elapsed() < SLOW_BATCH;
        let ahead = if is_quick { max_bytes.min(2 * WORTH_A_BATCH) } else { max_bytes };
        let budget = std::mem::replace(&mut self.buffer.lock().budget, ahead);
        self.buffer.changed.notify_all();
        let state = self.wait_until(|state| {
            let is_all_read = || state.lanes.iter().all(|lane| lane.read >= lane.goal);
            Ok(!self.run.until_caught_up || state.held() >= enough || is_all_read() || self.run.stop.is_requested())
        })?;
        let mut state = self.check(state)?;
        let held = state.held();
        let is_full = held >= budget.min(enough) && state.is_checked();
        let State { lanes, pool, outage, .. } = &mut *state;
        // Each partition gives the same fraction of what it holds, and at least one message.
        let share = |bytes: usize| (bytes as u128 * max_bytes as u128).div_ceil(held.max(max_bytes) as u128) as usize;
        let take = |lane: &mut Lane| {
            let slice = lane.take(share(lane.held), lane.checked.max(lane.cut), pool);
            // The broker's last word is old if it cannot be reached, or if newer words wait for room in the buffer.
            let is_unsure = outage.is_some() || (is_full && lane.end > lane.read);
            Slice { at_end: slice.at_end && !is_unsure, ..slice }
        };
        let slices = lanes.iter_mut().map(take).collect();
        drop(state);
        self.buffer.changed.notify_all();
        self.last_cut = Instant::now();
        Ok((slices, is_full))
    }

    pub fn replay(&self, ranges: &[Logged]) -> Result<Vec<Slice>> {
        let mut state = self.buffer.lock();
        let mut ends = Vec::new();
        for Logged { partition, start, end, .. } in ranges {
            let Some(index) = state.lane(&partition.topic, partition.number) else {
                if start != end && self.options.topics.contains(&partition.topic) && !self.options.is_ours(partition) {
                    return Err(Error::new(format_args!(
                        "{partition}: this process logged a batch of it, but the source's topics have changed since, \
                         and it is now another's; run the job once with the old topics, and stop it gracefully"
                    )));
                }
                if start != end {
                    self.options.lose(format_args!(
                        "{partition}: a logged batch has its offsets {start}-{}, but the source no longer reads it",
                        end - 1
                    ))?;
                }
                ends.push(None);
                continue;
            };
            let lane = &mut state.lanes[index];
            if partition.was_recreated(lane.partition.topic_id) {
                self.options.lose(format_args!("{partition}: the topic was created again since a batch was logged"))?;
                ends.push(None);
                continue;
            }
            // They differ for a topic that was added to the job after the last checkpoint.
            if lane.cut != *start {
                lane.restart(*start);
            }
            lane.wanted = *end;
            ends.push(Some((index, *end)));
        }
        drop(state);
        self.buffer.changed.notify_all();

        let mut deadline = StopDeadline::new(&self.run.stop);
        let mut state = self.wait_until(|state| match state.lanes.iter().find(|lane| lane.read < lane.wanted) {
            None => Ok(true),
            Some(lane) if lane.at_end => Err(Error::new(format_args!(
                "{}: a logged batch reaches offset {}, but the partition ends at {}",
                lane.partition, lane.wanted, lane.read
            ))),
            Some(lane) if deadline.has_passed() => {
                Err(Error::new(format_args!("{}: stopped before a logged batch could be read again", lane.partition)))
            }
            Some(_) => Ok(false),
        })?;
        let State { lanes, pool, .. } = &mut *state;
        let taken = ends.into_iter().zip(ranges).filter_map(|(found, logged)| {
            let (index, end) = found?;
            Some((Slice { at_end: logged.at_end, ..lanes[index].take(usize::MAX, end, pool) }, logged))
        });
        let taken: Vec<_> = taken.collect();
        drop(state);
        self.buffer.changed.notify_all();
        taken.into_iter().map(|(slice, logged)| self.verify(&slice, logged).map(|()| slice)).collect()
    }

    fn verify(&self, slice: &Slice, logged: &Logged) -> Result<()> {
        let found = Logged::of(slice);
        if (found.count, found.checksum) == (logged.count, logged.checksum) {
            return Ok(());
        }
        self.options.lose(format_args!(
            "{}: offsets {}-{} have changed since their batch was logged, from {} records to {}; was the topic compacted?",
            logged.partition, logged.start, logged.end - 1, logged.count, found.count
        ))
    }

    pub fn is_caught_up(&self) -> bool {
        self.buffer.lock().lanes.iter().all(|lane| lane.cut >= lane.goal)
    }

    pub fn cursors(&self) -> Vec<Cursor> {
        let state = self.buffer.lock();
        state
            .lanes
            .iter()
            .map(|lane| Cursor { partition: Partition::clone(&lane.partition), offset: lane.cut })
            .collect()
    }

    fn has_group(&self) -> bool {
        self.options.settings.get("group.id").is_some()
    }

    pub fn completed(&self, slices: Vec<Slice>) {
        if let Some(completed) = self.completed.as_ref().filter(|_| self.has_group()) {
            // If the keeper is gone, the next batch reports why.
            let _ = completed.send(slices.iter().map(|slice| (slice.partition.clone(), slice.end)).collect());
        }
        self.buffer.lock().pool.recycle(slices.into_iter().flat_map(|slice| slice.chunks));
    }

    fn end_threads(&mut self) {
        (self.completed, self.look) = (None, None);
        self.closing.request();
        self.buffer.changed.notify_all();
    }

    /// Waits for the last offsets to be committed.
    pub fn close(&mut self) -> Result<()> {
        self.end_threads();
        if !self.has_group() {
            return Ok(());
        }
        match self.kept.recv_timeout(Backoff::GRACE) {
            Ok(result) => result,
            Err(RecvTimeoutError::Disconnected) => Ok(()),
            Err(RecvTimeoutError::Timeout) => Err(Error::new(format_args!(
                "stopped before the group's last offsets could be committed to Kafka at {}, for `{}`",
                self.options.settings.brokers(),
                self.options.topics.join("`, `")
            ))),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.end_threads();
        let _ = self.ended.recv_timeout(DISCONNECT_TIMEOUT);
    }
}

fn spawn(
    name: &str,
    shared: Arc<Shared>,
    alive: Sender<()>,
    work: impl FnOnce(&Shared) -> Result<()> + Send + 'static,
) -> Result<()> {
    let body = move || {
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&shared)));
        if let Err(error) = result.unwrap_or_else(|_| Err(Error::new("a thread of the Kafka source panicked"))) {
            shared.buffer.fail(&error);
        }
        drop((shared, alive));
    };
    std::thread::Builder::new().name(name.to_owned()).spawn(body)?;
    Ok(())
}
