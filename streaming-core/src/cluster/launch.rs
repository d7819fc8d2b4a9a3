//! Starts this program several times on this machine, and watches over the copies.

use std::io::{self, IsTerminal, Read};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, process};

use crossbeam::channel::{self, Receiver};
use rustix::process::{Pid, Signal, getpid, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::settings::{self, Variables};
use super::{Cluster, random, spawn};
use crate::{Error, Result};

/// Tells a copy that it is one, and where its launcher listens.
const LAUNCHER: &str = "STREAMING_LAUNCHER";
/// How long the other copies have to end by themselves after one has failed, and again after they are asked to.
const GRACE: [(Duration, Signal); 2] =
    [(Duration::from_secs(1), Signal::TERM), (Duration::from_secs(15), Signal::KILL)];

impl Cluster {
    /// Runs this program as `processes` processes on loopback, with a fresh secret. Call it first thing in `main`.
    ///
    /// The process that calls it starts that many copies of itself, with the same arguments, and **does not return**:
    /// it passes signals on to them, and exits when they have, with the status of the first that failed. In each copy
    /// the same call returns that copy's place. Copy 0 gets the standard input, unless that is a terminal. If a copy
    /// fails the others are stopped, and if the launcher is killed they all are.
    ///
    /// With one process, nothing is started, and this is [`from_env`](Self::from_env).
    ///
    /// ```no_run
    /// use streaming_core::prelude::*;
    ///
    /// let context = StreamingContext::new().cluster(Cluster::launch(3)?);
    /// # Ok::<(), streaming_core::Error>(())
    /// ```
    pub fn launch(processes: usize) -> Result<Self> {
        settings::check_count(processes)?;
        if let Some(launcher) = Variables(|name: &str| env::var(name)).get(LAUNCHER)? {
            end_with(launcher).map_err(|cause| Error::from(cause).context("cannot reach the launcher"))?;
        } else if processes > 1 {
            let status = supervise(processes).map_err(|cause| Error::from(cause).context("cannot launch"))?;
            process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1));
        }
        Self::from_env()
    }
}

/// The connection breaks when the launcher ends, however it does.
fn end_with(launcher: SocketAddr) -> io::Result<()> {
    let mut lifeline = TcpStream::connect(launcher)?;
    let wait = move || {
        _ = lifeline.read_exact(&mut [0]);
        _ = kill_process(getpid(), Signal::KILL);
    };
    spawn("lifeline", wait).map(drop)
}

fn supervise(processes: usize) -> io::Result<ExitStatus> {
    let (mut signals, (sender, received)) =
        (Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?, channel::unbounded());
    spawn("signals", move || signals.forever().for_each(|signal| _ = sender.send(signal)))?;

    let listen = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let (lifelines, free) = (listen()?, (0..processes).map(|_| listen()).collect::<io::Result<Vec<_>>>()?);
    let peers = free.into_iter().map(|port| Ok(port.local_addr()?.to_string())).collect::<io::Result<Vec<_>>>()?;
    let secret: String = random::<32>()?.iter().map(|byte| format!("{byte:02x}")).collect();
    let mut command = Command::new(env::current_exe()?);
    command.args(env::args_os().skip(1)).env(LAUNCHER, lifelines.local_addr()?.to_string());
    command.env(settings::PEERS, peers.join(",")).env(settings::SECRET, secret);
    command.env_remove(settings::PROCESSES).env_remove(settings::SECRET_FILE).env_remove(settings::LISTEN);
    // In the launcher's group, a copy would get the terminal's Ctrl-C twice, which means "end at once".
    command.process_group(0);

    let mut copies = Copies(Vec::new());
    for index in 0..processes {
        let input = if index == 0 && !io::stdin().is_terminal() { Stdio::inherit() } else { Stdio::null() };
        copies.0.push(command.env(settings::INDEX, index.to_string()).stdin(input).spawn()?);
    }
    copies.wait(&received)
}

/// The copies that have not been waited for, whose ids are therefore still theirs.
struct Copies(Vec<Child>);

impl Copies {
    fn wait(&mut self, signals: &Receiver<i32>) -> io::Result<ExitStatus> {
        let (mut failure, mut grace) = (None::<(ExitStatus, Instant)>, GRACE.iter().peekable());
        while !self.0.is_empty() {
            let deadline = failure.zip(grace.peek()).map(|((_, at), (after, _))| at + *after);
            match deadline.map_or_else(|| signals.recv().ok(), |deadline| signals.recv_deadline(deadline).ok()) {
                Some(SIGCHLD) => {}
                Some(signal) => self.signal(Signal::from_named_raw(signal).unwrap_or(Signal::TERM)),
                None => self.signal(grace.next().map_or(Signal::KILL, |&(_, signal)| signal)),
            }
            for at in (0..self.0.len()).rev() {
                let Some(status) = self.0[at].try_wait()? else { continue };
                _ = self.0.remove(at).wait();
                failure = failure.or((!status.success()).then(|| (status, Instant::now())));
            }
        }
        Ok(failure.map(|(status, _)| status).unwrap_or_default())
    }

    fn signal(&self, signal: Signal) {
        self.0.iter().for_each(|copy| _ = kill_process(Pid::from_child(copy), signal));
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        self.0.iter_mut().for_each(|copy| _ = copy.wait());
    }
}
