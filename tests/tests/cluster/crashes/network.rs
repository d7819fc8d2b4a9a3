//! Hosts in network namespaces, on a bridge in one more. None has a route to anything else.
//!
//! The namespaces lose their names as soon as they are set up, so the kernel removes them when the test ends, however
//! it ends.

use std::fs::File;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::process::Command;
use std::sync::Arc;
use std::{io, thread};

use streaming_tests::kafka::unique;

const BRIDGE: &str = "10.77.0.254";

#[derive(Clone)]
pub struct Namespace(Arc<File>);

impl Namespace {
    fn new() -> Self {
        let name = unique("streaming-test");
        ip(&format!("netns add {name}"));
        let file = File::open(format!("/run/netns/{name}"));
        ip(&format!("netns delete {name}"));
        Self(Arc::new(file.unwrap()))
    }

    /// Runs `work` on a thread in the namespace. The sockets, threads and processes that it makes stay there.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let inside = || {
            // SAFETY: the call takes no pointer, and moves only this thread.
            let outcome = unsafe { libc::setns(self.0.as_raw_fd(), libc::CLONE_NEWNET) };
            assert_eq!(outcome, 0, "cannot enter a namespace: {}", io::Error::last_os_error());
            work()
        };
        thread::scope(|scope| scope.spawn(inside).join().unwrap())
    }

    fn ip(&self, commands: &[&str]) {
        self.enter(|| commands.iter().copied().for_each(ip));
    }

    fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }
}

fn ip(arguments: &str) {
    let output = Command::new("ip").args(arguments.split(' ')).output().expect("`ip`, from iproute2");
    assert!(output.status.success(), "ip {arguments} (needs root): {}", String::from_utf8_lossy(&output.stderr));
}

pub struct Network {
    switch: Namespace,
    pub hosts: Vec<Namespace>,
}

impl Network {
    /// Each host reaches the loopback address `server` as if it were its own, but across the bridge.
    pub fn new(hosts: usize, server: SocketAddr) -> Self {
        assert!(server.ip().is_loopback());
        let (switch, hosts) = (Namespace::new(), (0..hosts).map(|_| Namespace::new()).collect::<Vec<_>>());
        switch.ip(&["link add switch up type bridge", &format!("address add {BRIDGE}/24 dev switch")]);
        let gateway = SocketAddr::new(BRIDGE.parse().unwrap(), server.port());
        relay(switch.enter(|| TcpListener::bind(gateway).unwrap()), server);
        for (index, host) in hosts.iter().enumerate() {
            let cable = format!("link add port{index} up master switch type veth peer name eth0 netns {}", host.path());
            switch.ip(&[&cable]);
            let address = format!("address add {}/24 dev eth0", Self::address(index));
            host.ip(&["link set lo up", &address, "link set eth0 up"]);
            host.enter(|| relay(TcpListener::bind(server).unwrap(), gateway));
        }
        Self { switch, hosts }
    }

    pub fn address(host: usize) -> String {
        format!("10.77.0.{}", host + 1)
    }

    /// Drops all packets from and to a host, or lets them through again.
    pub fn cut_off(&self, host: usize, is_cut: bool) {
        self.switch.ip(&[&format!("link set port{host} {}", if is_cut { "nomaster" } else { "master switch" })]);
    }

    /// The same for the packets between two hosts, which both still reach the rest.
    pub fn separate(&self, hosts: [usize; 2], is_cut: bool) {
        for host in hosts {
            let isolated = if is_cut { "on" } else { "off" };
            self.switch.ip(&[&format!("link set port{host} type bridge_slave isolated {isolated}")]);
        }
    }
}

/// Joins each connection to one that it makes from the calling thread's namespace.
fn relay(listener: TcpListener, to: SocketAddr) {
    fn pump(mut from: &TcpStream, mut to: &TcpStream) {
        _ = to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to));
        _ = to.shutdown(Shutdown::Both);
    }
    let join = move |client: TcpStream| {
        let Ok(server) = TcpStream::connect(to) else { return };
        thread::scope(|scope| {
            scope.spawn(|| pump(&server, &client));
            pump(&client, &server);
        });
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(thread::spawn(move || join(client)))));
}
