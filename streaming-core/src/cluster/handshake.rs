//! How two processes prove to each other that they know the secret, and say who they are.
//!
//! Each sends a fresh challenge. The caller then sends its [`Hello`] with an HMAC over its role, both challenges and
//! the hello, and only a caller that got it right is sent the same in return. So a proof is of no use on another
//! connection or in the other direction.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Cluster, random};
use crate::{Error, Result};

/// Stays the same in later protocols, so that they can tell each other apart.
const GREETING: &[u8; 18] = b"streaming-cluster\n";
const PROTOCOL: &str = concat!("1, of version ", env!("CARGO_PKG_VERSION"));

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hello {
    protocol: String,
    pub index: usize,
    count: usize,
    graph: [u8; 32],
    deadline_ms: u64,
    /// Drawn anew each time that the process enters the lobby.
    pub visit: u64,
}

/// What this process shows to others during one visit to the lobby.
#[derive(Clone, Debug)]
pub(super) struct Identity {
    pub cluster: Arc<Cluster>,
    pub hello: Hello,
}

impl Identity {
    pub fn new(cluster: &Arc<Cluster>, fingerprint: &str) -> io::Result<Self> {
        let hello = Hello {
            protocol: PROTOCOL.to_owned(),
            index: cluster.index,
            count: cluster.peers.len(),
            graph: Sha256::digest(fingerprint).into(),
            deadline_ms: cluster.deadline.as_millis() as u64,
            visit: u64::from_le_bytes(random()?),
        };
        Ok(Self { cluster: Arc::clone(cluster), hello })
    }

    /// Connects to a peer.
    pub fn call(&self, peer: usize) -> io::Result<(TcpStream, Hello)> {
        let mut connected = Err(io::Error::other("its name has no address"));
        for address in self.cluster.peers[peer].to_socket_addrs()? {
            connected = connected.or_else(|_| TcpStream::connect_timeout(&address, self.cluster.pulse() * 2));
        }
        let socket = connected?;
        self.tune(&socket)?;
        let ours = challenge(&socket)?;
        let theirs = read_challenge(&socket).map_err(if_hung_up("it is not ready to join"))?;
        let challenges = [ours, theirs];
        self.prove(&socket, b"caller", challenges)?;
        let hello = self.verify(&socket, b"callee", challenges).map_err(if_hung_up("it has another secret"))?;
        if hello.index != peer {
            return Err(io::Error::other(format!("process {} answers at its address", hello.index)));
        }
        Ok((socket, hello))
    }

    /// Finds out who has connected.
    pub fn answer(&self, socket: &TcpStream) -> io::Result<Hello> {
        self.tune(socket)?;
        let challenges = [read_challenge(socket)?, challenge(socket)?];
        let hello = self.verify(socket, b"caller", challenges)?;
        self.prove(socket, b"callee", challenges)?;
        Ok(hello)
    }

    /// Fails if the two processes cannot work together.
    pub fn check(&self, theirs: &Hello) -> Result<()> {
        let ours = &self.hello;
        let difference = if theirs.protocol != ours.protocol {
            format!("speak different protocols ({}, and {})", theirs.protocol, ours.protocol)
        } else if theirs.count != ours.count {
            format!("disagree on the number of processes ({} and {})", theirs.count, ours.count)
        } else if theirs.graph != ours.graph {
            "run different pipelines".to_owned()
        } else if theirs.deadline_ms != ours.deadline_ms {
            format!("have different deadlines ({} ms and {} ms)", theirs.deadline_ms, ours.deadline_ms)
        } else {
            return Ok(());
        };
        let (them, us) = (self.cluster.name(theirs.index), self.cluster.name(ours.index));
        Err(Error::new(format_args!("{them} and {us} {difference}: start all with the same program and settings")))
    }

    fn tune(&self, socket: &TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(self.cluster.deadline))?;
        socket.set_write_timeout(Some(self.cluster.deadline))
    }

    fn prove(&self, mut socket: &TcpStream, role: &[u8; 6], challenges: [Challenge; 2]) -> io::Result<()> {
        let hello = frame(&self.hello)?;
        let proof = self.mac(role, challenges, &hello[2..])?.finalize().into_bytes();
        socket.write_all(&[&hello, &proof[..]].concat())
    }

    fn verify(&self, socket: &TcpStream, role: &[u8; 6], challenges: [Challenge; 2]) -> io::Result<Hello> {
        let (hello, proof) = (read_frame(socket)?, read_array::<32>(socket)?);
        let verified = self.mac(role, challenges, &hello)?.verify_slice(&proof);
        verified.map_err(|_| io::Error::other("it does not know the secret"))?;
        Ok(serde_json::from_slice(&hello)?)
    }

    fn mac(&self, role: &[u8; 6], challenges: [Challenge; 2], hello: &[u8]) -> io::Result<Hmac<Sha256>> {
        let mac = Hmac::<Sha256>::new_from_slice(&self.cluster.secret.0).map_err(io::Error::other)?;
        Ok(mac.chain_update(role).chain_update(challenges.as_flattened()).chain_update(hello))
    }
}

type Challenge = [u8; 32];

fn challenge(mut socket: &TcpStream) -> io::Result<Challenge> {
    let challenge: Challenge = random()?;
    socket.write_all(&[&GREETING[..], &challenge].concat())?;
    Ok(challenge)
}

fn read_challenge(socket: &TcpStream) -> io::Result<Challenge> {
    if read_array(socket)? != *GREETING {
        return Err(io::Error::other("it is not a process of a cluster"));
    }
    read_array(socket)
}

fn if_hung_up(meaning: &str) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| match cause.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => io::Error::other(meaning),
        _ => cause,
    }
}

pub(super) fn send(mut socket: &TcpStream, message: &impl Serialize) -> io::Result<()> {
    socket.write_all(&frame(message)?)
}

/// Reads nothing past the message, since the socket goes to timely afterwards.
pub(super) fn receive<T: DeserializeOwned>(socket: &TcpStream) -> io::Result<T> {
    Ok(serde_json::from_slice(&read_frame(socket)?)?)
}

/// JSON, after two bytes for its length.
fn frame(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let content = serde_json::to_vec(message)?;
    Ok([&u16::try_from(content.len()).map_err(io::Error::other)?.to_le_bytes()[..], &content].concat())
}

fn read_frame(mut socket: &TcpStream) -> io::Result<Vec<u8>> {
    let mut content = vec![0; u16::from_le_bytes(read_array(socket)?).into()];
    socket.read_exact(&mut content).map(|()| content)
}

fn read_array<const BYTES: usize>(mut socket: &TcpStream) -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    socket.read_exact(&mut bytes).map(|()| bytes)
}
