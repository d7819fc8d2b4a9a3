//! Who is answered, and that no client can keep others out.

use std::io::Write as _;
use std::net::{TcpListener, TcpStream};

use streaming_core::prelude::*;

use crate::support::{get, page, send};

#[test]
fn only_addresses_and_allowed_names_are_answered() {
    let page = page().allow_host("job.internal");
    let code = |host: &str| send(&page, format!("GET /status.json HTTP/1.1\r\nhOsT: {host}\r\n\r\n")).code;
    for host in ["127.0.0.1:4040", "localhost", "LOCALHOST:80", "[::1]:4040", "[::1]", "192.0.2.7", "Job.Internal:1"] {
        assert_eq!(code(host), 200, "{host}");
    }
    for host in ["a.test", "a.test:4040", "localhost.a.test", "127.0.0.1.a.test", "localhost:1@a.test", "", "é"] {
        assert_eq!(code(host), 403, "{host}");
    }
    assert_eq!(code("localhost\r\nHost: a.test"), 403);
    assert_eq!(send(&page, "GET /healthz HTTP/1.0\r\n\r\n").code, 200);
}

#[test]
fn it_can_only_be_read() {
    let page = page();
    let reply = send(&page, "OPTIONS /status.json HTTP/1.1\r\nOrigin: http://a.test\r\n\r\n");
    assert!(reply.code == 405 && !reply.head.contains("Access-Control"));
    assert_eq!(send(&page, "POST / HTTP/1.1\r\nContent-Length: 4\r\n\r\nbody").code, 405);
    assert_eq!([get(&page, "/Cargo.toml").code, get(&page, "/metrics?x=1").code], [404, 200]);
    let (head, whole) = (send(&page, "HEAD / HTTP/1.1\r\n\r\n"), get(&page, "/"));
    assert!(head.body.is_empty() && head.head.contains(&format!("Content-Length: {}\r\n", whole.body.len())));
    assert!(whole.head.contains("Content-Security-Policy: default-src 'none';"));
}

#[test]
fn requests_that_are_huge_or_no_http_are_refused() {
    let page = page();
    let with_cookie = |bytes| format!("GET / HTTP/1.1\r\nCookie: {}\r\n\r\n", "c".repeat(bytes));
    assert_eq!([send(&page, with_cookie(60_000)).code, send(&page, with_cookie(80_000)).code], [200, 431]);
    assert_eq!(send(&page, format!("GET / HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(200))).code, 431);
    assert_eq!(send(&page, b"\x16\x03\x01\x02\x00").code, 400);
}

#[test]
fn clients_that_never_finish_keep_nobody_out() {
    let page = page();
    let dawdle = |_| {
        let mut stream = TcpStream::connect(page.address()).unwrap();
        _ = stream.write_all(b"GET / HTT");
        stream
    };
    let _open: Vec<_> = (0..100).map(dawdle).collect();
    assert_eq!(get(&page, "/healthz").code, 200);
}

#[test]
fn pages_on_one_machine_take_ports_of_their_own_and_give_them_back() {
    let (first, second) = (web::serve().unwrap(), web::serve().unwrap());
    assert!(first.address() != second.address() && first.url().starts_with("http://127.0.0.1:"));

    let exact = page();
    let address = exact.address();
    let error = web::serve_at(address).unwrap_err().to_string();
    assert!(error.starts_with(&format!("cannot serve the page at {address}: Address already in use")), "{error}");
    let kept = exact.clone();
    drop(exact);
    assert_eq!(get(&kept, "/").code, 200);
    drop(kept);
    TcpListener::bind(address).unwrap();
}
