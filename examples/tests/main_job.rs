//! The main job, as a user runs it.

use std::io::{self, BufRead as _, BufReader, Write as _};
use std::net::TcpStream;
use std::process::{Command, Stdio};

/// The last line that the job prints for a file, or its error.
fn totals(content: &[u8]) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_main-job")).arg("--input").arg(file.path()).output().unwrap();
    let last_line = |bytes| String::from_utf8(bytes).unwrap().lines().last().unwrap().to_owned();
    if output.status.success() { Ok(last_line(output.stdout)) } else { Err(last_line(output.stderr)) }
}

#[test]
fn line_endings_and_byte_order_marks_do_not_count_towards_the_length() {
    let utf16: Vec<_> = "\u{feff}1234567\r\n\r\n12345678".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in
        [&b"1234567\n\n12345678\n"[..], b"\xef\xbb\xbf1234567\r\n\r\n12345678", b"1234567\r\r12345678\r", &utf16]
    {
        assert_eq!(totals(content).unwrap(), "total: 3 records in, 1 kept");
    }
}

#[test]
fn a_file_larger_than_the_cluster_holds_is_read_whole() {
    let content = format!("{}\nshort\nshort\n", "x".repeat(5000)).repeat(12_000);
    assert_eq!(totals(content.as_bytes()).unwrap(), "total: 36000 records in, 12000 kept");
}

#[test]
fn text_that_is_not_utf8_is_refused_with_its_line() {
    assert!(totals(b"fine\ncaf\xe9\n").unwrap_err().contains("line 2: stream did not contain valid UTF-8"));
}

#[test]
fn it_prints_the_address_of_its_page() {
    let mut job = Command::new(env!("CARGO_BIN_EXE_main-job")).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(job.stdout.take().unwrap()).lines().map(Result::unwrap);
    let (first, _first_batch) = (lines.next().unwrap(), lines.next());
    let port = first.strip_prefix("live page: http://127.0.0.1:").unwrap().parse().unwrap();
    let mut page = TcpStream::connect(("127.0.0.1", port)).unwrap();
    page.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let metrics = io::read_to_string(page).unwrap();
    job.kill().unwrap();
    job.wait().unwrap();
    assert!(metrics.contains(r#"streaming_stream_records_total{stream="long"}"#), "{metrics}");
}
