//! Just enough HTTP: one `GET` to a connection, on a thread of its own, within a time and a size.

use std::collections::VecDeque;
use std::io::{self, Read as _, Write as _};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::routes::{Response, Site};
use crate::{Result, Stop};

/// One more ends the oldest, so clients that dawdle cannot keep others out.
const MOST_CONNECTIONS: usize = 64;
/// Browsers send the cookies of every other server on the same host.
const MOST_HEAD_BYTES: usize = 64 << 10;
const MOST_HEADERS: usize = 128;
const TIMEOUT: Duration = Duration::from_secs(10);

/// No other site may read, frame or embed a response, and the page may load nothing but its own files.
const HEADERS: &str = "\
    Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
        connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
        require-trusted-types-for 'script'\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\n\
    X-Content-Type-Options: nosniff\r\n\
    Referrer-Policy: no-referrer\r\n\
    Cache-Control: no-store\r\n\
    Allow: GET, HEAD\r\n\
    Connection: close\r\n";

/// Serves until it is dropped.
#[derive(Debug)]
pub(super) struct Server {
    pub address: SocketAddr,
    stop: Stop,
    acceptor: Option<JoinHandle<()>>,
}

impl Server {
    pub fn start(listener: TcpListener, site: Arc<Site>) -> Result<Self> {
        let (mut address, stop) = (listener.local_addr()?, Stop::default());
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        let stopping = stop.clone();
        let acceptor = thread::Builder::new().name("stream-page".into());
        Ok(Self { address, stop, acceptor: Some(acceptor.spawn(move || accept(&listener, &site, &stopping))?) })
    }
}

/// Frees the port before it returns.
impl Drop for Server {
    fn drop(&mut self) {
        self.stop.request();
        // Only a connection wakes a thread that waits for one.
        if TcpStream::connect_timeout(&self.address, Duration::from_secs(1)).is_ok() {
            self.acceptor.take().map(JoinHandle::join);
        }
    }
}

fn accept(listener: &TcpListener, site: &Arc<Site>, stop: &Stop) {
    let mut open = VecDeque::<Weak<TcpStream>>::new();
    let close = |stream: Weak<TcpStream>| _ = stream.upgrade().map(|stream| stream.shutdown(Shutdown::Both));
    for stream in listener.incoming().take_while(|_| !stop.is_requested()) {
        open.retain(|stream| stream.strong_count() > 0);
        open.drain(..open.len().saturating_sub(MOST_CONNECTIONS - 1)).for_each(close);
        let answering = stream.map(Arc::new).and_then(|stream| {
            open.push_back(Arc::downgrade(&stream));
            let site = Arc::clone(site);
            thread::Builder::new().name("stream-page".into()).spawn(move || answer(&stream, &site))
        });
        if let Err(error) = answering {
            tracing::warn!("the page cannot take a connection: {error}");
            stop.wait(Duration::from_secs(1));
        }
    }
    open.into_iter().for_each(close);
}

fn answer(mut stream: &TcpStream, site: &Site) -> io::Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    let (mut head, mut chunk) = (Vec::new(), [0; 4096]);
    let (response, is_head) = loop {
        let read = read_until(deadline, stream, &mut chunk)?;
        head.extend_from_slice(&chunk[..read]);
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let response = match request.parse(&head) {
            Ok(httparse::Status::Complete(_)) => site.respond(&request),
            Ok(httparse::Status::Partial) if head.len() < MOST_HEAD_BYTES => continue,
            Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => Response::text(
                "431 Request Header Fields Too Large",
                format!("a request may have {MOST_HEADERS} headers and {MOST_HEAD_BYTES} bytes"),
            ),
            Err(error) => Response::text("400 Bad Request", error),
        };
        break (response, request.method == Some("HEAD"));
    };
    let Response { status, kind, body } = response;
    let (length, body) = (body.len(), if is_head { "" } else { &body });
    let message =
        format!("HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n{HEADERS}\r\n{body}");
    stream.set_write_timeout(Some(TIMEOUT))?;
    stream.write_all(message.as_bytes())?;
    // Closing with bytes unread would reset the connection, and the client might lose the response.
    stream.shutdown(Shutdown::Write)?;
    (0..MOST_HEAD_BYTES / chunk.len()).try_for_each(|_| read_until(deadline, stream, &mut chunk).map(drop))
}

/// Reads at least a byte, or fails.
fn read_until(deadline: Instant, mut stream: &TcpStream, into: &mut [u8]) -> io::Result<usize> {
    // A timeout of zero is refused, which ends the connection as it should.
    stream.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))?;
    match stream.read(into)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        read => Ok(read),
    }
}
