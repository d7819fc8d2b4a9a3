//! Lines from a TCP server.
//!
//! ```
//! let lines = streaming_core::socket::source("localhost:9999");
//! ```

use std::io::{self, Read};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use serde::{Deserialize, Serialize};

use super::lines::{BLOCK_BYTES, Block, Cutter, Framing, HEAD_BYTES, MAX_RECORD_BYTES, Piece, count_lines};
pub use super::lines::{Blocks, Lines};
use crate::decode::{Bytes, Decode, Json, Text};
use crate::sync::lock;
use crate::{Backoff, DeadLetter, Error, Input, Request, Result, Run, Saved, Source, Stop};

/// Connects to `address`, as `host:port`, and reads lines of text. Connects again whenever the connection ends.
///
/// With a checkpoint, a batch's lines are written to the batch log, so each takes effect exactly once. A graceful stop
/// takes in all that has arrived, but a crash loses the lines that had not yet entered a batch.
pub fn source(address: impl Into<String>) -> SocketSource<Text> {
    let link = Link { address: address.into().into(), framing: Framing::EveryLine, limit: MAX_RECORD_BYTES };
    SocketSource { format: Arc::new(Lines(Text)), link, inbox: Receiver::default() }
}

/// A source of lines that `D` decodes; see [`source`].
#[must_use]
pub struct SocketSource<D> {
    format: Arc<Lines<D>>,
    link: Link,
    inbox: Receiver,
}

#[derive(Clone, Debug)]
struct Link {
    address: Arc<str>,
    framing: Framing,
    limit: usize,
}

impl<D> fmt::Debug for SocketSource<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SocketSource").field(&self.link).finish()
    }
}

impl SocketSource<Text> {
    /// Each line as `&str` or `String`, which is the default.
    pub fn text(self) -> Self {
        self
    }

    /// Each line as `&[u8]` or `Vec<u8>`.
    pub fn bytes(self) -> SocketSource<Bytes> {
        SocketSource { format: Arc::new(Lines(Bytes)), link: self.link, inbox: self.inbox }
    }

    /// Each line that is not blank, as JSON.
    pub fn json(self) -> SocketSource<Json> {
        self.decode(Json)
    }

    /// Each line that is not blank, read by a [decoder](Decode).
    pub fn decode<D>(self, decoder: D) -> SocketSource<D> {
        let link = Link { framing: Framing::FilledLines, ..self.link };
        SocketSource { format: Arc::new(Lines(decoder)), link, inbox: self.inbox }
    }
}

impl<D> SocketSource<D> {
    /// Rejects a longer line, its ending included, without holding all of it. The default is 16 MiB.
    pub fn max_record_bytes(mut self, bytes: usize) -> Self {
        self.link.limit = bytes;
        self
    }
}

/// What the reading thread hands to the run.
#[derive(Default)]
struct Inbox {
    held: Mutex<Held>,
    changed: Condvar,
    /// Ends the thread.
    stop: Stop,
}

#[derive(Default)]
struct Held {
    blocks: Vec<Block>,
    bytes: usize,
    /// At this size the thread stops reading, which in turn slows the sender.
    room: usize,
    /// Whether the server has closed the connection or fallen silent.
    has_paused: bool,
    is_connected: bool,
}

impl Inbox {
    fn lock(&self) -> MutexGuard<'_, Held> {
        lock(&self.held)
    }

    fn wait_while(&self, condition: impl FnMut(&mut Held) -> bool) -> MutexGuard<'_, Held> {
        self.changed.wait_timeout_while(self.lock(), POLL, condition).unwrap_or_else(PoisonError::into_inner).0
    }

    fn add(&self, block: Block) {
        let mut held = self.lock();
        held.bytes += block.piece.bytes.len();
        let follows = |last: &&mut Block| last.piece.exceeds.or(block.piece.exceeds).is_none() && block.lines > 0;
        match held.blocks.last_mut().filter(follows).filter(|last| last.piece.bytes.len() < BLOCK_BYTES) {
            Some(last) => last.piece.bytes.extend_from_slice(&block.piece.bytes),
            None => held.blocks.push(block),
        }
        self.changed.notify_all();
    }
}

/// The run's end of the inbox.
#[derive(Default)]
struct Receiver {
    shared: Arc<Inbox>,
    waits: bool,
    is_open: bool,
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.shared.stop.request();
    }
}

const POLL: Duration = Duration::from_millis(100);
/// At a stop, what the system has already accepted is read too. It buffers less than this.
const DRAIN_BYTES: usize = 8 << 20;
/// A run until caught up ends after this much silence.
const SILENCE: Duration = Duration::from_secs(1);

impl Link {
    fn connect(&self) -> Result<TcpStream> {
        let connect = || {
            let mut outcome = Err(io::Error::other("the name has no address"));
            for address in self.address.to_socket_addrs()? {
                outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, Duration::from_secs(5)));
            }
            let stream = outcome?;
            stream.set_read_timeout(Some(POLL))?;
            // Nothing is ever sent, so only probes can tell that the server has vanished.
            let probes = socket2::TcpKeepalive::new().with_time(Duration::from_secs(20));
            socket2::SockRef::from(&stream).set_tcp_keepalive(&probes).map(|()| stream)
        };
        connect().map_err(|error| Error::from(error).context(format_args!("cannot connect to {}", self.address)))
    }

    /// The reading thread.
    fn receive(&self, first: Result<TcpStream>, inbox: &Inbox, reconnects: bool) {
        let (mut stream, mut backoff) = (first, Backoff::new(&inbox.stop));
        loop {
            inbox.lock().is_connected = stream.is_ok();
            let failure = stream.and_then(|stream| self.read(stream, inbox)).map(|lines| {
                if lines > 0 {
                    backoff = Backoff::new(&inbox.stop);
                }
                Error::new(format_args!("{} closed the connection", self.address))
            });
            let mut held = inbox.lock();
            (held.has_paused, held.is_connected) = (true, false);
            drop(held);
            inbox.changed.notify_all();
            if !reconnects || inbox.stop.is_requested() {
                return failure.err().iter().for_each(|error| tracing::warn!("{error}"));
            }
            if backoff.wait(failure.unwrap_or_else(|error| error)).is_err() || inbox.stop.is_requested() {
                return;
            }
            stream = self.connect();
        }
    }

    /// Reads one connection to its end, and gives the number of lines.
    fn read(&self, mut stream: TcpStream, inbox: &Inbox) -> Result<u64> {
        let (mut cutter, mut buffer) = (Cutter::new(self.framing, self.limit), vec![0; HEAD_BYTES]);
        let (mut lines, mut heard) = (0, Instant::now());
        let mut left_to_drain = DRAIN_BYTES;
        while left_to_drain > 0 {
            let is_ending = inbox.stop.is_requested();
            let is_full = |held: &mut Held| held.bytes >= held.room;
            if is_ending {
                stream.set_nonblocking(true)?;
            } else if is_full(&mut inbox.wait_while(is_full)) {
                continue;
            }
            let count = match stream.read(&mut buffer) {
                Ok(count) => count,
                Err(error) if is_transient(&error) && is_ending => break,
                Err(error) if is_transient(&error) => {
                    inbox.lock().has_paused |= heard.elapsed() >= SILENCE;
                    continue;
                }
                Err(error) => {
                    let (address, lost) = (&self.address, cutter.pending.len());
                    let context = format!("the connection to {address} broke, {lost} bytes into a line");
                    return Err(Error::from(error).context(context));
                }
            };
            heard = Instant::now();
            left_to_drain = left_to_drain.saturating_sub(if is_ending { count } else { 0 });
            cutter.pending.extend_from_slice(&buffer[..count]);
            while let Some(mut piece) = cutter.cut(count == 0) {
                let before = lines;
                lines += count_lines(&piece.bytes);
                piece.bytes.truncate(piece.exceeds.map_or(usize::MAX, |_| HEAD_BYTES));
                inbox.add(Block { piece, origin: Arc::clone(&self.address), lines: before });
            }
            if count == 0 {
                break;
            }
        }
        Ok(lines)
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut | io::ErrorKind::Interrupted)
}

/// A batch in the batch log: each block with the number of lines before it. The variant's name carries the version.
#[derive(Serialize, Deserialize)]
enum Range<'a> {
    LinesV1(#[serde(borrow)] Vec<(Raw<'a>, Option<usize>, u64)>),
}

/// Stored in one piece, where a slice would be stored a byte at a time.
#[derive(Deserialize)]
#[serde(transparent)]
struct Raw<'a>(&'a [u8]);

impl Serialize for Raw<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

impl<D: Send + Sync> Input for SocketSource<D> {
    type Batch = Blocks<Lines<D>>;

    fn open(&mut self, run: &Run, position: Option<Saved>) -> Result<()> {
        // When a cluster goes back to its checkpoint, the connection and what it has brought stay.
        if self.inbox.is_open {
            return Ok(());
        }
        // A job that is restarted waits for its server. On a first start, the address is more likely wrong.
        let first = match self.link.connect() {
            Err(error) if position.is_none() => return Err(error),
            first => first,
        };
        self.inbox = Receiver { shared: Arc::default(), waits: run.until_caught_up, is_open: true };
        *self.inbox.shared.lock() = Held { room: BLOCK_BYTES, is_connected: first.is_ok(), ..Held::default() };
        let (link, inbox, reconnects) = (self.link.clone(), Arc::clone(&self.inbox.shared), !run.until_caught_up);
        thread::Builder::new().name("socket".to_owned()).spawn(move || link.receive(first, &inbox, reconnects))?;
        Ok(())
    }

    fn next_batch(&mut self, request: &Request) -> Result<Self::Batch> {
        let Receiver { shared, waits, .. } = &self.inbox;
        let mut held = shared.wait_while(|held| *waits && held.blocks.is_empty() && !held.has_paused);
        let is_full = held.bytes >= held.room;
        let blocks = mem::take(&mut held.blocks);
        (held.bytes, held.room) = (0, request.max_bytes.max(1));
        drop(held);
        shared.changed.notify_all();
        Ok(Blocks::new(&self.format, self.link.framing, blocks, is_full))
    }

    fn is_caught_up(&self) -> bool {
        let held = self.inbox.shared.lock();
        held.has_paused && held.blocks.is_empty()
    }

    fn put_back(&mut self, batch: Self::Batch) {
        let mut held = self.inbox.shared.lock();
        held.bytes += batch.blocks.iter().map(|block| block.piece.bytes.len()).sum::<usize>();
        held.blocks.splice(..0, batch.blocks);
    }

    fn position(&self) -> Result<Saved> {
        Saved::new(&())
    }

    fn range(&self, batch: &Self::Batch) -> Result<Option<Saved>> {
        let blocks = batch.blocks.iter().map(|block| (Raw(&block.piece.bytes), block.piece.exceeds, block.lines));
        (!batch.blocks.is_empty()).then(|| Saved::new(&Range::LinesV1(blocks.collect()))).transpose()
    }

    fn replay(&mut self, range: &Saved) -> Result<Self::Batch> {
        let Range::LinesV1(logged) = range.read()?;
        let blocks = logged.into_iter().map(|(Raw(bytes), exceeds, lines)| {
            let piece = Piece { bytes: bytes.to_vec(), length: bytes.len() as u64, exceeds };
            Block { piece, origin: Arc::clone(&self.link.address), lines }
        });
        Ok(Blocks::new(&self.format, self.link.framing, blocks.collect(), false))
    }

    fn seal(&mut self) -> bool {
        let inbox = &self.inbox.shared;
        inbox.stop.request();
        let held = inbox.changed.wait_while(inbox.lock(), |held| held.is_connected);
        !held.unwrap_or_else(PoisonError::into_inner).blocks.is_empty()
    }
}

impl<'b, T, D: Decode<'b, T> + Send + Sync> Source<'b, T> for SocketSource<D> {
    #[inline]
    fn read(
        batch: &'b Self::Batch,
        partition: usize,
        emit: impl FnMut(T),
        reject: impl FnMut(DeadLetter),
    ) -> Result<()> {
        batch.read(partition, emit, reject);
        Ok(())
    }
}
