//! Who the processes are, and how they find and trust each other.

use std::env::{self, VarError};
use std::fmt::{self, Debug, Display};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use crate::rdd::shuffle::GROUPS;
use crate::{Error, Process, Result};

pub(super) const PEERS: &str = "STREAMING_PEERS";
pub(super) const PROCESSES: &str = "STREAMING_PROCESSES";
pub(super) const INDEX: &str = "STREAMING_INDEX";
pub(super) const SECRET: &str = "STREAMING_SECRET";
pub(super) const SECRET_FILE: &str = "STREAMING_SECRET_FILE";
pub(super) const LISTEN: &str = "STREAMING_LISTEN";
const DEADLINE: &str = "STREAMING_DEADLINE_MS";

/// The processes that run a job together, and which of them this is. The default is one process, alone.
///
/// Processes prove to each other that they know the [secret](Self::secret). What they send afterwards is neither
/// encrypted nor signed.
///
/// ```
/// use streaming_core::prelude::*;
///
/// let cluster = Cluster::new(1, ["10.0.0.5:7100", "10.0.0.6:7100"])?.secret("at least sixteen bytes")?;
/// assert_eq!((cluster.process().index, cluster.process().count), (1, 2));
/// # Ok::<(), streaming_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Cluster {
    pub(super) index: usize,
    pub(super) peers: Vec<String>,
    pub(super) secret: Secret,
    pub(super) deadline: Duration,
    listen: Option<SocketAddr>,
}

/// Empty if there is none.
#[derive(Clone, Default)]
pub(super) struct Secret(pub Vec<u8>);

impl Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_empty() { "none" } else { "hidden" })
    }
}

impl Default for Cluster {
    fn default() -> Self {
        Self { index: 0, peers: Vec::new(), secret: Secret::default(), deadline: Duration::from_secs(10), listen: None }
    }
}

impl Cluster {
    const SHORTEST_SECRET: usize = 16;

    /// The process at `index` among `peers`, which gives every process's `host:port`, this one's included.
    ///
    /// There can be up to 128. Names are resolved at each attempt to connect.
    pub fn new(index: usize, peers: impl IntoIterator<Item = impl Display>) -> Result<Self> {
        let peers: Vec<_> = peers.into_iter().map(|peer| peer.to_string()).collect();
        check_count(peers.len())?;
        for (at, peer) in peers.iter().enumerate() {
            split(peer)?;
            if peers[..at].contains(peer) {
                return Err(Error::new(format_args!("two processes have the address `{peer}`")));
            }
        }
        if index >= peers.len() {
            let last = peers.len() - 1;
            return Err(Error::new(format_args!("there is no process {index}: the peers are numbered 0 to {last}")));
        }
        Ok(Self { index, peers, ..Self::default() })
    }

    /// The cluster that these variables describe, or one process alone if the first three are unset.
    ///
    /// | Variable | Holds |
    /// |---|---|
    /// | `STREAMING_PEERS` | every process's `host:port`, with commas between; or one address with `{}` for the index |
    /// | `STREAMING_PROCESSES` | how many processes there are, for an address with `{}` |
    /// | `STREAMING_INDEX` | which this one is; by default the peer that has this machine's host name |
    /// | `STREAMING_SECRET`, `STREAMING_SECRET_FILE` | the [secret](Self::secret), or a file that holds it |
    /// | `STREAMING_LISTEN` | the address to [listen](Self::listen) on |
    /// | `STREAMING_DEADLINE_MS` | the [deadline](Self::deadline), in milliseconds |
    pub fn from_env() -> Result<Self> {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Self::from_variables(&Variables(|name: &str| env::var(name)), &host)
    }

    pub(super) fn from_variables(variables: &Variables<impl Lookup>, host: &str) -> Result<Self> {
        let (count, index) = (variables.get(PROCESSES)?, variables.get(INDEX)?);
        let Some(peers) = variables.get::<String>(PEERS)? else {
            if count.is_some_and(|count| count != 1) || index.is_some_and(|index| index != 0) {
                return Err(Error::new(format_args!("{PROCESSES} or {INDEX} is set, but {PEERS} is not")));
            }
            return Ok(Self::default());
        };
        let peers = expand(&peers, count)?;
        let index = index.map_or_else(|| index_of(host, &peers), Ok)?;
        let mut cluster = Self::new(index, peers).map_err(|error| error.context(PEERS))?;
        cluster.listen = variables.get(LISTEN)?;
        if let Some(milliseconds) = variables.get(DEADLINE)? {
            cluster = cluster.deadline(Duration::from_millis(milliseconds)).map_err(|error| error.context(DEADLINE))?;
        }
        match (variables.get::<String>(SECRET)?, variables.get::<String>(SECRET_FILE)?) {
            (Some(_), Some(_)) => Err(Error::new(format_args!("set {SECRET} or {SECRET_FILE}, not both"))),
            (Some(secret), None) => cluster.secret(secret).map_err(|error| error.context(SECRET)),
            (None, Some(path)) => cluster.secret_file(path),
            (None, None) => Ok(cluster),
        }
    }

    /// What all processes know and nobody else does: at least 16 bytes, not counting white space around them.
    ///
    /// Without one, a process listens only on loopback.
    pub fn secret(mut self, secret: impl AsRef<[u8]>) -> Result<Self> {
        let secret = secret.as_ref();
        self.secret = Secret(secret.strip_prefix("\u{feff}".as_bytes()).unwrap_or(secret).trim_ascii().to_vec());
        if self.secret.0.len() < Self::SHORTEST_SECRET {
            let shortest = Self::SHORTEST_SECRET;
            let advice = "`openssl rand -hex 32` makes one";
            return Err(Error::new(format_args!("the secret must have at least {shortest} bytes: {advice}")));
        }
        Ok(self)
    }

    /// Reads the [secret](Self::secret) from a file.
    pub fn secret_file(self, path: impl AsRef<Path>) -> Result<Self> {
        let cluster = std::fs::read(&path).map_err(Error::from).and_then(|secret| self.secret(secret));
        cluster.map_err(|error| error.context(format_args!("cannot use the secret in {}", path.as_ref().display())))
    }

    /// Listens here. By default a process listens on its own address if that is an IP address or `localhost`, and
    /// otherwise on its port on every interface.
    pub fn listen(mut self, address: SocketAddr) -> Self {
        self.listen = Some(address);
        self
    }

    /// How long a peer may be silent before it counts as lost: from 100 ms to an hour, and 10 seconds by default.
    ///
    /// Heartbeats go out beside the job's work, so this need not allow for long batches.
    pub fn deadline(mut self, deadline: Duration) -> Result<Self> {
        if !(Duration::from_millis(100)..=Duration::from_secs(3600)).contains(&deadline) {
            return Err(Error::new(format_args!("the deadline must be from 100 ms to an hour, not {deadline:?}")));
        }
        self.deadline = deadline;
        Ok(self)
    }

    /// This process's place.
    pub fn process(&self) -> Process {
        Process { index: self.index, count: self.peers.len().max(1) }
    }

    /// The addresses to listen on, of which the first that works is taken.
    pub(super) fn listen_addresses(&self) -> Result<Vec<SocketAddr>> {
        let (host, port) = split(&self.peers[self.index])?;
        let addresses = match (self.listen, host.parse::<IpAddr>()) {
            (Some(address), _) => vec![address],
            (None, Ok(address)) => vec![(address, port).into()],
            (None, Err(_)) if host == "localhost" => vec![(Ipv4Addr::LOCALHOST, port).into()],
            // What a machine's own name resolves to on that machine is often not what its peers dial.
            (None, Err(_)) => vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()],
        };
        if self.secret.0.is_empty() && !addresses[0].ip().is_loopback() {
            return Err(Error::new(format_args!(
                "refusing to listen beyond loopback, on {}, without a secret: set {SECRET} or {SECRET_FILE}, or call \
                 `Cluster::secret`",
                addresses[0]
            )));
        }
        Ok(addresses)
    }

    /// How messages call a process.
    pub(super) fn name(&self, index: usize) -> String {
        match self.peers.get(index) {
            Some(address) => format!("process {index} ({address})"),
            None => format!("process {index}"),
        }
    }

    pub(super) fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.peers.len()).filter(|&peer| peer != self.index)
    }

    /// The time between heartbeats.
    pub(super) fn pulse(&self) -> Duration {
        self.deadline / 5
    }
}

/// Each process needs a key group.
pub(super) fn check_count(count: usize) -> Result<()> {
    if (1..=GROUPS).contains(&count) {
        return Ok(());
    }
    Err(Error::new(format_args!("a cluster has 1 to {GROUPS} processes, not {count}")))
}

fn split(address: &str) -> Result<(&str, u16)> {
    let parts = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let parts = parts.filter(|&(host, port)| port != 0 && !host.is_empty() && !host.contains(['/', ' ']));
    let (host, port) = parts.ok_or_else(|| Error::new(format_args!("`{address}` is not of the form `host:port`")))?;
    Ok((host.trim_matches(['[', ']']), port))
}

fn expand(peers: &str, count: Option<usize>) -> Result<Vec<String>> {
    if peers.contains("{}") {
        let count =
            count.ok_or_else(|| Error::new(format_args!("{PEERS} holds `{{}}`, but {PROCESSES} is not set")))?;
        check_count(count)?;
        return Ok((0..count).map(|index| peers.replace("{}", &index.to_string())).collect());
    }
    let peers = peers.split(|c: char| c == ',' || c.is_whitespace()).filter(|peer| !peer.is_empty());
    let peers: Vec<_> = peers.map(str::to_owned).collect();
    match count.filter(|&count| count != peers.len()) {
        Some(count) => Err(Error::new(format_args!("{PROCESSES} is {count}, but {PEERS} lists {}", peers.len()))),
        None => Ok(peers),
    }
}

/// The pod `job-2` of a StatefulSet is the peer `job-2.job:7100`.
fn index_of(host: &str, peers: &[String]) -> Result<usize> {
    let label = |name: &str| name.split(['.', ':']).next().map(str::to_ascii_lowercase);
    match (0..peers.len()).filter(|&at| label(&peers[at]) == label(host)).collect::<Vec<_>>()[..] {
        [index] => Ok(index),
        _ => Err(Error::new(format_args!("set {INDEX}: the host name `{host}` does not pick out one of {PEERS}"))),
    }
}

pub(super) trait Lookup: Fn(&str) -> Result<String, VarError> {}

impl<F: Fn(&str) -> Result<String, VarError>> Lookup for F {}

pub(super) struct Variables<F>(pub F);

impl<F: Lookup> Variables<F> {
    /// An empty variable counts as unset. No error shows the value, which may be the secret.
    pub fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        match self.0(name).as_deref().map(str::trim) {
            Ok("") | Err(VarError::NotPresent) => Ok(None),
            Ok(text) => text.parse().map(Some).map_err(|cause| Error::new(cause).context(name)),
            Err(VarError::NotUnicode(_)) => Err(Error::new(format_args!("{name} is not UTF-8"))),
        }
    }
}
