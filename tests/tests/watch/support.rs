//! A page on a port of its own, and a client for it.

use std::io::{Read as _, Write as _};
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use streaming_core::prelude::*;
use streaming_core::status::Status;
use streaming_core::web::Page;
use streaming_core::{Clock, Stop, StreamingListener, SystemClock};

pub const PATIENCE: Duration = Duration::from_secs(60);

stream! {
    #[batch(100ms)]
    pub fn copy(lines: DStream<&str>, out: Sink<&str>) {
        lines.write_to(out);
    }

    /// Holds a batch with records until `gate` is opened.
    #[batch(100ms)]
    pub fn gated(lines: DStream<&str>, gate: Stop) {
        let held: DStream<&str> = lines.inspect(|_| assert!(gate.wait(PATIENCE)));
        held.foreach_rdd(|rdd| _ = rdd.count());
    }
}

pub fn page() -> Page {
    web::serve_at("127.0.0.1:0").unwrap()
}

pub fn watched(page: &Page) -> StreamingContext<impl Clock + use<>, impl StreamingListener + use<>> {
    StreamingContext::new().clock(SystemClock::default()).threads(2).handle_signals(false).listener(page.clone())
}

pub fn sink() -> impl for<'b> streaming_core::Sink<&'b str> {
    memory::sink::<String>().0
}

/// The first status for which `holds`.
#[track_caller]
pub fn once(page: &Page, holds: impl Fn(&Status) -> bool) -> Status {
    let began = Instant::now();
    loop {
        let status = page.status();
        if holds(&status) {
            return status;
        }
        assert!(began.elapsed() < PATIENCE, "still {:?}: {}", status.standing, status.summary);
        thread::sleep(Duration::from_millis(10));
    }
}

pub struct Reply {
    pub code: u16,
    pub head: String,
    pub body: String,
}

pub fn send(page: &Page, request: impl AsRef<[u8]>) -> Reply {
    let mut stream = TcpStream::connect(page.address()).unwrap();
    // Less than a connection may last, so a reply that had to wait for another's end comes too late.
    stream.set_read_timeout(Some(Duration::from_secs(8))).unwrap();
    stream.write_all(request.as_ref()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    Reply { code: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
}

pub fn get(page: &Page, path: &str) -> Reply {
    send(page, format!("GET {path} HTTP/1.1\r\nHost: {}\r\n\r\n", page.address()))
}

/// The value of a series, which is written with its labels and without `streaming_`.
#[track_caller]
pub fn metric(page: &Page, series: &str) -> f64 {
    let (text, prefix) = (get(page, "/metrics").body, format!("streaming_{series} "));
    text.lines()
        .find_map(|line| line.strip_prefix(&prefix))
        .unwrap_or_else(|| panic!("{series}: {text}"))
        .parse()
        .unwrap()
}

const ROLE: &str = "STREAMING_TEST_CHILD";

/// What this process is to do, if a test has started it.
pub fn child_role() -> Option<String> {
    env::var(ROLE).ok()
}

/// Runs the present test again in a process of its own.
pub fn child(role: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(ROLE, role);
    command
}
