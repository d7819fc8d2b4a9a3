//! A connection as timely sees it: one that never fails.
//!
//! timely's network threads panic at any error, and end only after a message of length zero. So a [`Wire`] reports a
//! break to the session instead, swallows what is written from then on, and makes up the ending that timely wants.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::thread::Thread;

use crossbeam::channel::{Receiver, Sender};
use timely::communication::allocator::zero_copy::stream::Stream;

/// timely's header is six big-endian words, of which the fifth is the length of what follows.
const HEADER: usize = 48;
const LENGTH: usize = 4;

/// How wires reach the session's thread.
#[derive(Clone)]
pub(super) struct Alarm {
    pub breaks: Sender<(usize, io::Error)>,
    pub session: Thread,
    /// Disconnects once timely's worker is gone.
    pub worker: Receiver<()>,
}

#[derive(Clone)]
pub(super) struct Wire {
    peer: usize,
    socket: Arc<TcpStream>,
    alarm: Alarm,
    is_broken: bool,
    place: Place,
}

/// Where the reader is among timely's messages.
#[derive(Clone)]
enum Place {
    Header([u8; HEADER], usize),
    /// With the bytes that are left.
    Content(usize),
    End,
}

impl Place {
    const START: Self = Self::Header([0; HEADER], 0);

    /// The number of bytes up to the next place.
    fn left(&self) -> usize {
        match self {
            Self::Header(_, read) => HEADER - read,
            Self::Content(left) => *left,
            Self::End => 0,
        }
    }

    fn pass(&mut self, mut bytes: &[u8]) {
        while let Some(part) = bytes.split_off(..self.left().min(bytes.len())).filter(|part| !part.is_empty()) {
            match self {
                Self::Header(header, read) => {
                    header[*read..][..part.len()].copy_from_slice(part);
                    *read += part.len();
                    if *read == HEADER {
                        let length = u64::from_be_bytes(header.as_chunks().0[LENGTH]) as usize;
                        *self = if length == 0 { Self::End } else { Self::Content(length) };
                    }
                }
                Self::Content(left) if *left > part.len() => *left -= part.len(),
                _ => *self = Self::START,
            }
        }
    }
}

impl Wire {
    /// The socket's timeouts are the deadline.
    pub fn new(peer: usize, socket: Arc<TcpStream>, alarm: Alarm) -> Self {
        Self { peer, socket, alarm, is_broken: false, place: Place::START }
    }

    /// `None` if the connection broke, and then only once no made-up byte can be taken for data.
    fn receive(&mut self, buffer: &mut [u8]) -> Option<usize> {
        while !self.is_broken {
            let cause = match (&*self.socket).read(buffer) {
                Ok(0) => ErrorKind::UnexpectedEof.into(),
                Ok(read) => return Some(read),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
                Err(cause) => cause,
            };
            self.is_broken = true;
            _ = self.alarm.breaks.send((self.peer, cause));
            self.alarm.session.unpark();
            _ = self.alarm.worker.recv();
        }
        None
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Place::End = self.place {
            // The peer waits for this, to know that all it sent has arrived.
            _ = self.socket.shutdown(Shutdown::Both);
            return Ok(0);
        }
        let read = self.receive(buffer).unwrap_or_else(|| {
            let zeros = self.place.left().min(buffer.len());
            buffer[..zeros].fill(0);
            zeros
        });
        self.place.pass(&buffer[..read]);
        Ok(read)
    }
}

impl Write for Wire {
    /// Leaves it to the readers at both ends to notice a break: this one's may yet find the peer's reason for it.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.is_broken = self.is_broken || (&*self.socket).write_all(bytes).is_err();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Wire {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    /// timely only asks for blocking sockets, which these are.
    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        _ = self.socket.shutdown(how);
        Ok(())
    }
}

/// What a failed read says about the other end.
pub(super) fn explain(cause: &io::Error) -> String {
    match cause.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => "it did not answer within the deadline".to_owned(),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => "its connection was closed".to_owned(),
        _ => cause.to_string(),
    }
}
