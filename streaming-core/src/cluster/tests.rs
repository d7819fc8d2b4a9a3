//! The transport alone, with a thread for each process, over real sockets.

use std::env::VarError;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::settings::Variables;
use super::{Cluster, Member};
use crate::peers::{Network, Peers};
use crate::{Error, Result, Stop};

const SECRET: &str = "the tests' own secret";
const SHORT: Duration = Duration::from_millis(600);

fn addresses(count: usize) -> Vec<SocketAddr> {
    let listeners: Vec<_> = (0..count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    listeners.iter().map(|listener| listener.local_addr().unwrap()).collect()
}

fn cluster(index: usize, addresses: &[SocketAddr]) -> Cluster {
    Cluster::new(index, addresses).unwrap().secret(SECRET).unwrap()
}

fn try_join(member: &mut Member, fingerprint: &str, stop: &Stop) -> Result<Option<[Peers; 2]>> {
    Ok(member.join(fingerprint, stop)?.map(|links| links.map(|link| Peers::new(member.process(), link))))
}

fn join(member: &mut Member) -> [Peers; 2] {
    try_join(member, "graph", &Stop::default()).unwrap().unwrap()
}

fn each<T: Send>(count: usize, process: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let process = &process;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|index| scope.spawn(move || process(index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn until_failure(peers: &Peers, size: usize) -> Error {
    loop {
        match peers.round(vec![vec![7; size]; peers.count()]) {
            Ok(packets) => assert!(packets.iter().all(|packet| *packet == vec![7; size])),
            Err(error) => return error,
        }
    }
}

fn connect(address: SocketAddr) -> TcpStream {
    loop {
        match TcpStream::connect(address) {
            Ok(socket) => return socket,
            Err(_) => thread::sleep(Duration::from_millis(2)),
        }
    }
}

/// Stands between a caller and `target`, and can break their connections or let nothing through.
#[derive(Clone, Default)]
struct Relay {
    sockets: Arc<Mutex<Vec<TcpStream>>>,
    /// Held to let nothing through.
    gate: Arc<Mutex<()>>,
    from_caller: Arc<Mutex<Vec<u8>>>,
}

impl Relay {
    fn to(&self, target: SocketAddr) -> SocketAddr {
        let (listener, relay) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.clone());
        let address = listener.local_addr().unwrap();
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let Ok(callee) = TcpStream::connect(target) else { continue };
                relay.copy(&caller, &callee, Arc::clone(&relay.from_caller));
                relay.copy(&callee, &caller, Arc::default());
                relay.sockets.lock().unwrap().extend([caller, callee]);
            }
        });
        address
    }

    fn copy(&self, from: &TcpStream, to: &TcpStream, seen: Arc<Mutex<Vec<u8>>>) {
        let (mut from, mut to, gate) = (from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(&self.gate));
        to.set_nodelay(true).unwrap();
        thread::spawn(move || {
            let mut buffer = [0; 5000];
            loop {
                let read = from.read(&mut buffer).unwrap_or(0);
                drop(gate.lock());
                seen.lock().unwrap().extend(&buffer[..read.min(1000)]);
                if read == 0 || to.write_all(&buffer[..read]).is_err() {
                    return to.shutdown(std::net::Shutdown::Both);
                }
            }
        });
    }

    fn cut(&self) {
        self.sockets.lock().unwrap().drain(..).for_each(|socket| _ = socket.shutdown(std::net::Shutdown::Both));
    }

    /// The cluster of the last process, which reaches all others through this relay.
    fn cluster(&self, addresses: &[SocketAddr]) -> Cluster {
        let (own, others) = addresses.split_last().unwrap();
        cluster(others.len(), &others.iter().map(|&other| self.to(other)).chain([*own]).collect::<Vec<_>>())
    }
}

#[test]
fn packets_of_any_size_reach_their_process_and_lanes_are_independent() {
    let addresses = addresses(3);
    let packet = |from: usize, to: usize, size: usize| (0..size).map(|at| (at / 7 + from * 3 + to) as u8).collect();
    each(3, |index| {
        let mut member = Member::new(cluster(index, &addresses));
        let lanes = join(&mut member);
        each(2, |lane| {
            let mut sizes = [0, 1, (128 << 10) - 1, 128 << 10, (128 << 10) + 1, 0, 3 << 20, 5];
            sizes.rotate_left(lane * 3);
            for size in sizes {
                let expected: Vec<Vec<u8>> = (0..3).map(|from| packet(from, index, size * from)).collect();
                let sent = (0..3).map(|to| packet(index, to, size * index)).collect();
                assert!(lanes[lane].round(sent).unwrap() == expected);
            }
        });
        member.leave(None);
    });
}

#[test]
fn a_long_batch_is_not_taken_for_death() {
    let addresses = addresses(2);
    each(2, |index| {
        let mut member = Member::new(cluster(index, &addresses).deadline(SHORT).unwrap());
        let [peers, _] = join(&mut member);
        thread::sleep(SHORT * 3 * index as u32);
        assert_eq!(peers.all(index).unwrap(), [0, 1]);
    });
}

#[test]
fn a_failure_reaches_all_with_its_process_after_the_rounds_that_were_sent() {
    let addresses = addresses(4);
    each(4, |index| {
        let mut member = Member::new(cluster(index, &addresses));
        let [peers, _] = join(&mut member);
        assert_eq!(peers.all(index).unwrap(), [0, 1, 2, 3]);
        if index == 2 {
            return member.leave(Some(&Error::bad_record("no such word")));
        }
        let error = peers.all(index).unwrap_err();
        assert_eq!(error.to_string(), format!("process 2 ({}) failed: no such word", addresses[2]));
        assert!(error.is_bad_record());
        member.leave(Some(&error));
    });
}

#[test]
fn a_silent_peer_is_named_by_the_others_and_joins_again_when_the_split_heals() {
    let (addresses, relay) = (addresses(3), Relay::default());
    each(3, |index| {
        let cluster = if index == 2 { relay.cluster(&addresses) } else { cluster(index, &addresses) };
        let mut member = Member::new(cluster.deadline(SHORT).unwrap());
        let [peers, _] = join(&mut member);
        peers.any(true).unwrap();
        let split = (index == 0).then(|| relay.gate.lock());
        let error = until_failure(&peers, 10);
        let expected = format!("process 2 ({}) is lost: it did not answer within the deadline", addresses[2]);
        assert!(error.is_lost_peer() && (index == 2 || error.to_string().starts_with(&expected)), "{error}");
        member.leave(Some(&error));
        drop(split);
        assert_eq!(join(&mut member)[0].all(index).unwrap(), [0, 1, 2]);
    });
}

#[test]
fn connections_that_break_at_any_moment_give_no_wrong_packet_and_all_join_again() {
    let (addresses, relay, stop, joins) = (addresses(4), Relay::default(), Stop::default(), AtomicUsize::new(0));
    each(5, |index| {
        if index == 4 {
            let mut random = fastrand::Rng::with_seed(1);
            for cut in 0..60 {
                // Every other cut waits for a session; the rest may land in a handshake or in the lobby.
                let before = joins.load(Ordering::SeqCst);
                relay.cut();
                while cut % 2 == 0 && joins.load(Ordering::SeqCst) == before {
                    thread::sleep(Duration::from_millis(1));
                }
                thread::sleep(Duration::from_micros(random.u64(..15_000)));
            }
            stop.request();
            return relay.cut();
        }
        let mut member = Member::new(if index == 3 { relay.cluster(&addresses) } else { cluster(index, &addresses) });
        while let Some([peers, _]) = try_join(&mut member, "graph", &stop).unwrap() {
            joins.fetch_add(1, Ordering::SeqCst);
            let error = until_failure(&peers, 200_000);
            assert!(error.is_lost_peer(), "{error}");
            member.leave(Some(&error));
        }
    });
}

#[test]
fn another_graph_or_count_is_an_error_that_names_the_peer() {
    let addresses = addresses(3);
    let refusals = |counts: [usize; 2], graphs: [&str; 2]| {
        each(2, |index| {
            let mut member = Member::new(cluster(index, &addresses[..counts[index]]));
            try_join(&mut member, graphs[index], &Stop::default()).unwrap_err().to_string()
        })
    };
    let both = format!("process 1 ({}) and process 0 ({})", addresses[1], addresses[0]);
    let errors = refusals([2, 2], ["a", "b"]);
    assert!(errors[0].starts_with(&format!("{both} run different pipelines")), "{errors:?}");
    assert!(errors[1].contains("run different pipelines"), "{errors:?}");
    let errors = refusals([2, 3], ["a", "a"]);
    assert!(errors[0].starts_with(&format!("{both} disagree on the number of processes (3 and 2)")), "{errors:?}");
}

#[test]
fn callers_without_the_secret_neither_join_nor_hinder() {
    let (addresses, relay) = (addresses(2), Relay::default());
    let patient = |cluster: Cluster| Member::new(cluster.deadline(Duration::from_secs(3600)).unwrap());
    let intrude = || {
        let mut silent: Vec<_> = (0..300).map(|_| connect(addresses[0])).collect();
        _ = silent[299].write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
        drop(connect(addresses[0]));
        silent
    };
    each(2, |index| {
        if index == 0 {
            let mut member = patient(cluster(0, &addresses));
            return (0..2).for_each(|_| assert_eq!(join(&mut member)[0].all(0).unwrap(), [0, 1]));
        }
        let _silent = intrude();
        let (mut outsider, stop) =
            (patient(cluster(1, &addresses).secret("some other secret").unwrap()), Stop::default());
        thread::scope(|scope| {
            scope.spawn(|| (thread::sleep(SHORT), stop.request()));
            assert!(try_join(&mut outsider, "another graph", &stop).unwrap().is_none());
        });
        drop(outsider);

        let mut member = patient(relay.cluster(&addresses));
        let [peers, _] = join(&mut member);
        let _later = intrude();
        assert_eq!(peers.all(1).unwrap(), [0, 1]);
        member.leave(None);

        // A recording of that visit gets a fresh challenge, and no proof.
        let recording = relay.from_caller.lock().unwrap().clone();
        assert!(!recording.windows(SECRET.len()).any(|bytes| bytes == SECRET.as_bytes()));
        let mut answer = Vec::new();
        while answer.is_empty() {
            let mut socket = connect(addresses[0]);
            _ = socket.write_all(&recording);
            _ = (&socket).take(51).read_to_end(&mut answer);
        }
        assert_eq!(answer.len(), 50);
        assert_eq!(join(&mut member)[0].all(1).unwrap(), [0, 1]);
    });
}

fn from(variables: &[(&str, &str)]) -> Result<Cluster> {
    let value = |name: &str| variables.iter().find(|(known, _)| name.strip_prefix("STREAMING_") == Some(known));
    let lookup = |name: &str| value(name).map(|(_, value)| value.to_string()).ok_or(VarError::NotPresent);
    Cluster::from_variables(&Variables(lookup), "job-1")
}

#[test]
fn variables_describe_a_stateful_set_or_a_list() {
    assert_eq!(from(&[("PEERS", "")]).unwrap().process(), crate::Process::default());
    let set = from(&[("PEERS", "job-{}.job:7100"), ("PROCESSES", "11"), ("SECRET", "0123456789abcdef\r\n")]).unwrap();
    assert_eq!((set.index, &set.peers[10][..], &set.secret.0[..]), (1, "job-10.job:7100", &b"0123456789abcdef"[..]));
    assert!(format!("{set:?}").contains("secret: hidden"));
    let list = from(&[("PEERS", "localhost:1, [::1]:2,\n"), ("INDEX", "1"), ("DEADLINE_MS", "600")]).unwrap();
    assert_eq!((list.listen_addresses().unwrap(), list.deadline), (vec!["[::1]:2".parse().unwrap()], SHORT));
}

#[test]
fn bad_settings_are_refused_with_the_cause() {
    let two = ("PEERS", "job-0:1,job-1:1");
    let cases: [(&[(&str, &str)], &str); 11] = [
        (&[("INDEX", "2")], "STREAMING_PEERS is not"),
        (&[("PEERS", "job-{}:1")], "STREAMING_PROCESSES is not set"),
        (&[("PEERS", "job-{}:1"), ("PROCESSES", "129")], "1 to 128 processes"),
        (&[("PEERS", "a:1,b:1")], "set STREAMING_INDEX"),
        (&[("PEERS", "job-1:1,b")], "`b` is not of the form `host:port`"),
        (&[("PEERS", "a:1,a:1"), ("INDEX", "0")], "two processes have the address"),
        (&[two, ("INDEX", "2")], "there is no process 2"),
        (&[two, ("SECRET", "hunter2")], "at least 16 bytes"),
        (&[two, ("DEADLINE_MS", "10s")], "STREAMING_DEADLINE_MS: invalid digit"),
        (&[two], "without a secret"),
        (&[("PEERS", "localhost:1,localhost:2"), ("INDEX", "0"), ("LISTEN", "0.0.0.0:1")], "without a secret"),
    ];
    for (variables, expected) in cases {
        let error = from(variables).and_then(|cluster| cluster.listen_addresses()).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}
