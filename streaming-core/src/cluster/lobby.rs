//! Where a process waits until all its peers are there.
//!
//! It calls the peers with a lower index, and the others call it. A connection that breaks is replaced on its own, so
//! one process's restart does not unsettle the rest. Each process keeps telling the others which visits it is
//! connected to, and goes on only when all have named the same ones. That keeps a process that has just come back from
//! joining peers that still count on its earlier self, only to fail with them and start another wave of failures.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, Sender, select};
use serde::{Deserialize, Serialize};

use super::door::Door;
use super::handshake::{self, Hello, Identity};
use super::wire::explain;
use super::{Cluster, spawn};
use crate::{Error, Result, Stop};

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const FIRST_REPORT: Duration = Duration::from_secs(1);
const BETWEEN_REPORTS: Duration = Duration::from_secs(10);

/// The sum of all processes' visits.
type Company = u64;

#[derive(Serialize, Deserialize)]
enum Word {
    /// Whom the sender is connected to, if to everybody. It is also the heartbeat.
    Sees(Option<Company>),
    /// The sender has heard the same from all. What follows is timely's.
    Go(Company),
    /// The sender gives up, and why.
    Refuses(String),
}

enum Event {
    Arrived(Hello, Arc<TcpStream>),
    Heard(usize, Arc<TcpStream>, io::Result<Word>),
    Unreachable(usize, io::Error),
}

/// A connection to each peer, and none in this process's own place.
pub(super) type Sockets = Vec<Option<Arc<TcpStream>>>;

/// Waits for all peers; `None` if a stop is requested first.
pub(super) fn gather(cluster: &Arc<Cluster>, door: &Door, fingerprint: &str, stop: &Stop) -> Result<Option<Sockets>> {
    while !stop.is_requested() {
        let (sender, events) = channel::unbounded();
        let entrance =
            Entrance { identity: Identity::new(cluster, fingerprint)?, events: sender, left: Stop::default() };
        let seats = cluster.peers.iter().map(|_| Seat::Empty("it has not called".to_owned())).collect();
        let mut lobby = Lobby { cluster, door, entrance, events, seats, gone_with: None };
        let sockets = lobby.wait(stop).inspect_err(|error| lobby.tell_all(&Word::Refuses(error.to_string())))?;
        if sockets.is_some() {
            return Ok(sockets);
        }
    }
    Ok(None)
}

/// How the threads that make and read connections reach the lobby.
#[derive(Clone, Debug)]
pub(super) struct Entrance {
    identity: Identity,
    events: Sender<Event>,
    left: Stop,
}

impl Entrance {
    pub fn answer(&self, unproven: Arc<TcpStream>) {
        match self.identity.answer(&unproven).and_then(|hello| Ok((unproven.try_clone()?, hello))) {
            // It meant to call another process, and has just been told that this is not the one.
            Ok((_, hello)) if hello.index <= self.identity.hello.index => {}
            Ok((socket, hello)) => {
                drop(unproven);
                self.listen(socket, hello);
            }
            Err(cause) => tracing::debug!(from = ?unproven.peer_addr().ok(), "dropped a caller: {}", explain(&cause)),
        }
    }

    fn call(&self, peer: usize) {
        let mut pause = FIRST_PAUSE;
        while !self.left.wait(pause) {
            match self.identity.call(peer) {
                Ok((socket, hello)) => return self.listen(socket, hello),
                Err(cause) => _ = self.events.send(Event::Unreachable(peer, cause)),
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn listen(&self, socket: TcpStream, hello: Hello) {
        let (peer, socket) = (hello.index, Arc::new(socket));
        let mut goes_on = self.events.send(Event::Arrived(hello, Arc::clone(&socket))).is_ok();
        while goes_on {
            let word = handshake::receive(&socket);
            goes_on = matches!(word, Ok(Word::Sees(_)));
            goes_on &= self.events.send(Event::Heard(peer, Arc::clone(&socket), word)).is_ok();
        }
    }
}

enum Seat {
    /// With the reason.
    Empty(String),
    Taken(Guest),
}

struct Guest {
    socket: Arc<TcpStream>,
    visit: u64,
    sees: Option<Company>,
    has_gone: bool,
}

/// One visit.
struct Lobby<'a> {
    cluster: &'a Cluster,
    door: &'a Door,
    entrance: Entrance,
    events: Receiver<Event>,
    seats: Vec<Seat>,
    /// Whom this process has said [`Word::Go`] to. From then on, any change ends the visit.
    gone_with: Option<Company>,
}

impl Lobby<'_> {
    /// `None` if a stop is requested, or the company fell apart at the last moment.
    fn wait(&mut self, stop: &Stop) -> Result<Option<Sockets>> {
        self.door.lead_to(Some(self.entrance.clone()));
        (0..self.cluster.index).try_for_each(|peer| self.call(peer))?;
        let (pulse, mut report_at) = (channel::tick(self.cluster.pulse()), Instant::now() + FIRST_REPORT);
        loop {
            let (before, mut is_due) = (self.company(), false);
            select! {
                recv(self.events) -> event => event.map_or(Ok(()), |event| self.take(event))?,
                recv(pulse) -> _ => is_due = true,
                recv(stop.receiver) -> _ => return Ok(None),
                default(report_at.saturating_duration_since(Instant::now())) => {
                    self.report();
                    report_at = Instant::now() + BETWEEN_REPORTS;
                }
            }
            let company = self.company();
            if self.gone_with.is_none() {
                if is_due || company != before {
                    self.tell_all(&Word::Sees(company));
                }
                self.go_if_agreed(company);
            }
            if self.gone_with.is_some() && self.gone_with != company {
                return Ok(None);
            }
            if self.gone_with.is_some() && self.guests().all(|guest| guest.has_gone) {
                let socket = |seat| if let Seat::Taken(Guest { socket, .. }) = seat { Some(socket) } else { None };
                return Ok(Some(self.seats.drain(..).map(socket).collect()));
            }
        }
    }

    fn take(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Arrived(hello, socket) if self.gone_with.is_none() => self.seat(&hello, socket)?,
            Event::Arrived(_, socket) => _ = socket.shutdown(Shutdown::Both),
            Event::Unreachable(peer, cause) => self.seats[peer] = Seat::Empty(explain(&cause)),
            Event::Heard(peer, socket, word) => {
                let company = self.company();
                let Some(Seat::Taken(guest)) = self.seats.get_mut(peer) else { return Ok(()) };
                match word {
                    _ if !Arc::ptr_eq(&guest.socket, &socket) => {}
                    Ok(Word::Sees(company)) => guest.sees = company,
                    Ok(Word::Go(theirs)) if company == Some(theirs) => (guest.sees, guest.has_gone) = (company, true),
                    Ok(Word::Go(_)) => self.unseat(peer, "it has to call again".to_owned())?,
                    Ok(Word::Refuses(why)) => return Err(Error::new(why)),
                    Err(cause) => self.unseat(peer, explain(&cause))?,
                }
            }
        }
        Ok(())
    }

    fn seat(&mut self, hello: &Hello, socket: Arc<TcpStream>) -> Result<()> {
        self.entrance.identity.check(hello)?;
        let Some(seat) = self.seats.get_mut(hello.index) else { return Ok(()) };
        let guest = Guest { socket, visit: hello.visit, sees: None, has_gone: false };
        if let Seat::Taken(earlier) = std::mem::replace(seat, Seat::Taken(guest)) {
            _ = earlier.socket.shutdown(Shutdown::Both);
        }
        self.tell_all(&Word::Sees(self.company()));
        Ok(())
    }

    fn unseat(&mut self, peer: usize, why: String) -> Result<()> {
        if let Seat::Taken(guest) = std::mem::replace(&mut self.seats[peer], Seat::Empty(why)) {
            _ = guest.socket.shutdown(Shutdown::Both);
        }
        if peer < self.cluster.index { self.call(peer) } else { Ok(()) }
    }

    fn call(&self, peer: usize) -> Result<()> {
        let entrance = self.entrance.clone();
        Ok(spawn("call", move || entrance.call(peer)).map(drop)?)
    }

    /// A guest says `Go` only when all have agreed, so its word is as good as everybody's.
    fn go_if_agreed(&mut self, company: Option<Company>) {
        let Some(all) = company else { return };
        if self.guests().all(|guest| guest.sees == company) || self.guests().any(|guest| guest.has_gone) {
            self.door.lead_to(None);
            self.tell_all(&Word::Go(all));
            self.gone_with = company;
        }
    }

    fn company(&self) -> Option<Company> {
        let visits = self.guests().map(|guest| guest.visit);
        let sum = visits.fold(self.entrance.identity.hello.visit, u64::wrapping_add);
        (self.guests().count() + 1 == self.seats.len()).then_some(sum)
    }

    fn guests(&self) -> impl Iterator<Item = &Guest> {
        self.seats.iter().filter_map(|seat| if let Seat::Taken(guest) = seat { Some(guest) } else { None })
    }

    /// A connection that fails here fails for its reader too, which reports it.
    fn tell_all(&self, word: &Word) {
        for guest in self.guests().filter(|guest| handshake::send(&guest.socket, word).is_err()) {
            _ = guest.socket.shutdown(Shutdown::Write);
        }
    }

    fn report(&self) {
        for peer in self.cluster.others() {
            match &self.seats[peer] {
                Seat::Empty(why) => tracing::warn!("waiting for {}: {why}", self.cluster.name(peer)),
                Seat::Taken(Guest { sees: None, .. }) if self.company().is_some() => {
                    tracing::warn!("waiting for {}: it cannot reach all the others", self.cluster.name(peer));
                }
                Seat::Taken(_) => {}
            }
        }
    }
}

impl Drop for Lobby<'_> {
    fn drop(&mut self) {
        self.door.lead_to(None);
        self.entrance.left.request();
        self.guests().for_each(|guest| _ = guest.socket.shutdown(Shutdown::Both));
        for event in self.events.try_iter() {
            if let Event::Arrived(_, socket) = event {
                _ = socket.shutdown(Shutdown::Both);
            }
        }
    }
}
