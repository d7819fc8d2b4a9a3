//! What watching costs: `watching WORKLOAD plain|watched` runs one pass on one thread, and prints its time per batch.
//!
//! The difference is below a machine's noise, so count instructions, with `valgrind --tool=callgrind`.

use std::hint::black_box;
use std::io::{self, Write as _};
use std::net::TcpStream;
use std::time::{Duration, Instant};
use std::{env, thread};

use streaming_core::prelude::*;
use streaming_core::{BoxError, Stop};

stream! {
    #[batch(1s)]
    fn trending(lines: DStream<&str>) {
        let words: DStream<&str> = lines.flat_map(|line| line.split_ascii_whitespace());
        let counts: DStream<(&str, u64)> = words.count_by_value_and_window(5s, 1s);
        counts.foreach_rdd(|rdd| _ = black_box(rdd.count()));
    }
}

fn main() -> Result<(), BoxError> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let (lines, batches, is_watched) = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["large", mode] => (100_000, 20, mode == "watched"),
        ["small", mode] => (100, 5000, mode == "watched"),
        _ => return Err("usage: watching large|small plain|watched".into()),
    };
    let line = |line: u64| (0..8).map(|word| format!("w{} ", (line * 8 + word).pow(2) % 10_007)).collect::<String>();
    let lines: Vec<_> = (0..lines).map(line).collect();
    let graph = trending(memory::source(vec![&lines; batches as usize]).text());
    let (context, done, began) =
        (StreamingContext::new().threads(1).progress_bar(false), Stop::default(), Instant::now());
    if is_watched {
        let page = web::serve_at("127.0.0.1:0")?;
        thread::scope(|scope| {
            let polling = scope.spawn(|| poll(&page, &done));
            let outcome = context.listener(page.clone()).run_until_caught_up(graph);
            done.request();
            polling.join().expect("polling does not panic").map_err(Into::into).and(outcome)
        })?;
    } else {
        context.run_until_caught_up(graph)?;
    }
    println!("{:.1?} a batch", began.elapsed() / batches);
    Ok(())
}

/// Asks as an open page does, and scrapes as often.
fn poll(page: &web::Page, done: &Stop) -> io::Result<()> {
    loop {
        for path in ["/status.json", "/metrics"] {
            let mut stream = TcpStream::connect(page.address())?;
            stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
            io::copy(&mut stream, &mut io::sink())?;
        }
        if done.wait(Duration::from_secs(1)) {
            return Ok(());
        }
    }
}
