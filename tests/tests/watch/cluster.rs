//! The page of a cluster, whose other process has none.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{io, process, thread};

use streaming_core::prelude::*;
use streaming_core::status::{Phase, Standing};

use crate::browser::Rendered;
use crate::support::{child, child_role, get, metric, once, page, watched};

stream! {
    #[batch(100ms)]
    fn spread(numbers: DStream<u64>, pause: Duration, out: Sink<(u64, u64)>) {
        let paused: DStream<u64> = numbers.inspect(|_| thread::sleep(*pause));
        let counts: DStream<(u64, u64)> = paused.count_by_value_and_window(1s, 100ms);
        counts.write_to(out);
    }
}

fn graph(pause: Duration) -> impl Graph {
    spread(rate::source(100), pause, memory::sink::<(u64, u64)>().0)
}

/// Process 1, which is killed when this is dropped.
struct Peer(Child);

impl Peer {
    fn start(addresses: &str, state: &Path) -> Self {
        let mut command = child(&format!("{addresses} {}", state.display()));
        Self(command.arg("--include-ignored").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap())
    }

    /// Runs slowly, until the test is gone.
    fn run(role: &str) -> ! {
        let (addresses, state) = role.split_once(' ').unwrap();
        let context = StreamingContext::new().cluster(Cluster::new(1, addresses.split(',')).unwrap()).checkpoint(state);
        thread::spawn(|| process::exit(io::stdin().lines().count() as i32));
        context.start(graph(Duration::from_millis(40))).unwrap().await_termination().unwrap();
        process::exit(0)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn process_0_shows_every_process_the_slow_one_and_the_lost_one() {
    child_role().inspect(|role| Peer::run(role));
    let (page, state) = (page(), tempfile::tempdir().unwrap());
    let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = ports.map(|port| port.local_addr().unwrap().to_string()).join(",");
    let peer = Peer::start(&addresses, state.path());
    let context = watched(&page).cluster(Cluster::new(0, addresses.split(',')).unwrap()).checkpoint(state.path());
    let job = context.start(graph(Duration::ZERO)).unwrap();

    let slow = "in process 1 goes to the stage of `numbers`, `paused` and `counts`.";
    let status = once(&page, |status| status.standing == Standing::FallingBehind && status.summary.ends_with(slow));
    let [other] = &status.peers[..] else { panic!("{} peers", status.peers.len()) };
    assert!(other.process == 1 && other.totals.records > 0 && other.stream("counts").unwrap().keys > 0);
    assert!(metric(&page, "cluster_sent_bytes_total") > 0.0);
    let rendered = Rendered::at(&page.url());
    rendered.shows("processes", "this one 1 ");
    rendered.shows("sources", "numbers · process 1");

    drop(peer);
    let summary = once(&page, |status| matches!(status.phase, Phase::PeerLost(_))).summary;
    assert!(summary.starts_with("Waiting for the cluster: ") && summary.contains("process 1"), "{summary}");
    assert_eq!([get(&page, "/healthz").code, get(&page, "/readyz").code], [200, 503]);

    let _peer = Peer::start(&addresses, state.path());
    once(&page, |status| status.phase == Phase::Running);
    assert_eq!(get(&page, "/readyz").code, 200);
    job.stop().unwrap();
}
