//! The crash test's job as real processes, and what can befall them.

use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use libc::{SIGCONT, SIGSTOP, SIGTERM};
use streaming_tests::kafka::{TIMEOUT, eventually};
use tempfile::TempDir;

use super::feed::Feed;
use super::network::Network;
use super::target::job::SLIDE;
use super::target::{Process, Target};

pub const MOST_PROCESSES: usize = 4;
const DEADLINE: Duration = Duration::from_secs(1);
/// Long enough for a silent peer to be given up.
pub const OUTAGE: Duration = Duration::from_millis(1600);

pub struct Job {
    pub processes: Vec<Process>,
    count: usize,
    addresses: Vec<String>,
    pub network: Option<Network>,
    /// Without one, the input is a rate source.
    feed: Option<Feed>,
    pub target: Target,
    checkpoint: TempDir,
}

impl Job {
    /// On loopback, unless there is a network.
    pub fn new(target: Target, feed: Option<Feed>, network: Option<Network>) -> Self {
        // Below the ports that the system hands out, so that none is taken while its process is down.
        let ports = std::iter::repeat_with(|| TcpListener::bind(("127.0.0.1", rand::random_range(10_000..32_000))));
        let addresses = if network.is_some() {
            (0..MOST_PROCESSES).map(|host| format!("{}:7100", Network::address(host))).collect()
        } else {
            let free: Vec<_> = ports.flatten().take(MOST_PROCESSES).collect();
            free.iter().map(|port| port.local_addr().unwrap().to_string()).collect()
        };
        let checkpoint = tempfile::tempdir().unwrap();
        Self { processes: Vec::new(), count: 0, addresses, network, feed, target, checkpoint }
    }

    fn command(&self) -> Command {
        let mut command = self.target.command(&self.checkpoint);
        command.args(self.feed.iter().flat_map(|feed| ["--from", &feed.name]));
        command
    }

    fn spawn(&self, index: usize, options: &[&str]) -> Process {
        let mut command = self.command();
        command.arg("--report").args(options).envs([
            ("STREAMING_PEERS", self.addresses[..self.count].join(",")),
            ("STREAMING_INDEX", index.to_string()),
            ("STREAMING_SECRET", "the crash test's secret".into()),
            ("STREAMING_DEADLINE_MS", DEADLINE.as_millis().to_string()),
        ]);
        match &self.network {
            Some(network) => network.hosts[index].enter(|| Process::spawn(&mut command)),
            None => Process::spawn(&mut command),
        }
    }

    pub fn start(&mut self, count: usize) {
        println!("starting {count} processes");
        assert!(self.processes.is_empty());
        self.count = count;
        self.processes = (0..count).map(|index| self.spawn(index, &[])).collect();
        self.goes_on();
    }

    /// Waits until every process has recovered, which takes batch time to the present, and has run for a while.
    pub fn goes_on(&mut self) {
        let started = Instant::now();
        self.reaches(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis());
        let recovery = started.elapsed();
        self.runs_for_a_while();
        println!("  recovered after {recovery:.1?}, and ran for {:.1?}", started.elapsed() - recovery);
    }

    /// Counts in batch time, since on a busy machine the job falls behind the clock.
    fn runs_for_a_while(&mut self) {
        self.processes.iter().for_each(|process| process.lines.try_iter().for_each(drop));
        let time = self.reaches(1);
        self.reaches(time + 2 * SLIDE.as_millis());
    }

    /// Waits until every process has run a batch at `goal` or later, and gives the time of one.
    fn reaches(&mut self, goal: u128) -> u128 {
        let (started, mut times) = (Instant::now(), vec![0; self.count]);
        while times.iter().any(|&time| time < goal) {
            assert!(started.elapsed() < TIMEOUT * 2, "the job is at {times:?}, and does not get to {goal}");
            sleep(Duration::from_millis(10));
            for (index, (process, time)) in self.processes.iter_mut().zip(&mut times).enumerate() {
                assert_eq!(process.child.try_wait().unwrap(), None, "process {index} ended by itself");
                *time = process.lines.try_iter().flat_map(|line| line.parse()).fold(*time, u128::max);
            }
        }
        times[0]
    }

    fn signal(&self, index: usize, signal: i32) {
        // SAFETY: the call takes no pointer, and the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.processes[index].child.id().cast_signed(), signal) }, 0);
    }

    fn kill(&mut self, index: usize) {
        let child = &mut self.processes[index].child;
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(9), "process {index} ended by itself");
    }

    /// Kills a process, and starts another in its place.
    pub fn replace(&mut self, index: usize, options: &[&str]) {
        println!("replacing process {index} {options:?}");
        self.kill(index);
        self.processes[index] = self.spawn(index, options);
    }

    pub fn freeze_and_thaw(&mut self, index: usize) {
        println!("freezing process {index}");
        self.signal(index, SIGSTOP);
        sleep(OUTAGE);
        self.signal(index, SIGCONT);
        self.goes_on();
    }

    pub fn kill_all(&mut self) {
        (0..self.count).for_each(|index| self.kill(index));
        self.processes.clear();
    }

    pub fn stop_all(&mut self) {
        (0..self.count).for_each(|index| self.signal(index, SIGTERM));
        for mut process in self.processes.drain(..) {
            eventually("the process stops", || process.child.try_wait().unwrap().is_some());
            assert!(process.child.wait().unwrap().success());
        }
    }

    /// Kills all processes while one is about to commit a batch, and the others have had time to.
    pub fn kill_between_commits(&mut self, index: usize) {
        self.replace(index, &["--at", "committing", "--after", "8", "--freeze"]);
        assert!(self.processes[index].says("trapped", TIMEOUT * 2));
        sleep(DEADLINE / 3);
        self.kill_all();
    }

    /// Lets the job take in the rest, and judges its output.
    pub fn judge(mut self) {
        let written = self.feed.as_mut().map(Feed::end);
        self.runs_for_a_while();
        if let (Some(written), Target::Kafka(_)) = (written, &self.target) {
            let read = || self.target.rows().iter().filter(|row| row.1 == "input").count();
            eventually("the brokers have given out the last of the input", || read() >= written);
        }
        self.stop_all();
        let read = self.target.judge(self.command());
        assert_eq!(read, written.unwrap_or(read), "the last of the input was lost");
        println!("{read} records came once each");
    }
}
