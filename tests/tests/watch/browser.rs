//! The page in Chromium, or the browser of that family that `CHROMIUM` names.

use std::io::{BufRead as _, BufReader, Write as _};
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt as _;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use streaming_core::prelude::*;
use streaming_core::status::Standing;

use crate::support::{once, page, watched};

/// A page as the browser holds it after a moment, and what the browser's console said.
pub struct Rendered {
    markup: String,
    console: Vec<String>,
}

impl Rendered {
    /// No name resolves but `rebound.test`, and that to loopback.
    pub fn at(url: &str) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut browser = Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()));
        browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"]);
        browser.args(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
        browser.arg("--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        browser.args(["--enable-logging=stderr", "--virtual-time-budget=1500", "--dump-dom", url]);
        browser.arg(format!("--user-data-dir={}", profile.path().display()));
        // It refuses to start as root with its sandbox.
        browser.args((profile.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let output = browser.output().expect("Chromium is not installed: see `.ci/run`");
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{log}");
        let console = log.lines().filter(|line| line.contains(":CONSOLE")).map(String::from).collect();
        Self { markup: String::from_utf8(output.stdout).unwrap(), console }
    }

    /// Checks that the text from the element `id` up to the next with an id has `words`, and that all went well.
    #[track_caller]
    pub fn shows(&self, id: &str, words: &str) {
        let markup = self.markup.split(" id=\"").find(|part| part.starts_with(&format!("{id}\""))).unwrap();
        let pieces = markup.split('<').filter_map(|piece| Some(piece.split_once('>')?.1.trim()));
        let text = pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join(" ");
        assert!(text.contains(words), "`{id}` lacks {words:?}: {text}");
        assert!(self.console.is_empty(), "{:#?}", self.console);
        assert!(!["NaN", "undefined", "[object"].iter().any(|slip| self.markup.contains(slip)), "{}", self.markup);
    }
}

const MARKUP: &str = "<img src=x onerror=alert(1)>";
const AS_TEXT: &str = "&lt;img src=x onerror=alert(1)&gt;";

stream! {
    #[batch(100ms)]
    fn tally(lines: DStream<&str>, out: Sink<(u32, usize)>) {
        let numbers: DStream<u32> = lines.try_map(|line| line.parse::<u32>().map_err(|_| line.to_owned())).skip_bad_records();
        let seen: DStream<(u32, usize)> = numbers.map(|key| (key, ())).update_state_by_key(|new, _| Some(new.len()));
        seen.filter(|(_, new)| *new > 0).write_to(out);
    }

    #[batch(100ms)]
    fn overloaded(numbers: DStream<u64>) {
        let slow: DStream<u64> = numbers.inspect(|_| thread::sleep(Duration::from_millis(30)));
        slow.count().foreach_rdd(|rdd| _ = rdd.collect());
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_job_at_ease_shows_its_figures_and_its_users_text_as_text() {
    let (page, input, state) = (page(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(input.path().join(MARKUP), format!("1\n2\n2\n{MARKUP}\n")).unwrap();
    let graph = tally(files::source(input.path()).text(), memory::sink::<(u32, usize)>().0);
    let job = watched(&page).checkpoint(state.path()).start(graph).unwrap();
    once(&page, |status| status.samples.len() >= 2);
    job.stop().unwrap();

    let rendered = Rendered::at(&page.url());
    rendered.shows("heading", "tally a batch every 100 ms");
    rendered.shows("verdict", "Stopped after 4 records.");
    rendered.shows("rate", "Input rate 0 records/s");
    rendered.shows("processing", "of the 100 ms interval");
    rendered.shows("totals", "Records in 4");
    rendered.shows("totals", "Lag 0 B Bad records 1");
    rendered.shows("graph", "numbers try_map 3 records");
    rendered.shows("graph", "state: 2 keys");
    rendered.shows("checkpoints", "In this run 2");
    rendered.shows("bad", AS_TEXT);
    rendered.shows("batches", &format!("{AS_TEXT} bytes 0–34 seen.write_to(out) 2 records"));
    assert!(!rendered.markup.contains("<img") && rendered.markup.matches(r#"class="curve""#).count() == 3);
}

#[test]
#[ignore = "needs Chromium"]
fn an_overloaded_job_marks_its_slow_step() {
    let page = page();
    let _job = watched(&page).start(overloaded(rate::source(100))).unwrap();
    once(&page, |status| status.standing == Standing::FallingBehind);
    let rendered = Rendered::at(&page.url());
    rendered.shows("verdict", "Falling behind: ");
    rendered.shows("verdict", "goes to the stage of numbers , slow and slow.foreach_rdd");
    assert!(rendered.markup.contains(r#"data-tone="bad""#) && rendered.markup.contains(r#"<g class="stream slow">"#));
}

#[test]
#[ignore = "needs Chromium"]
fn a_failure_is_shown_as_text() {
    stream! {
        #[batch(1s)]
        fn failing(lines: DStream<&str>) {
            lines.foreach_rdd(|_| Err(MARKUP));
        }
    }
    let page = page();
    Rendered::at(&page.url()).shows("verdict", "Waiting for a job.");
    watched(&page).run_until_caught_up(failing(memory::source([["a"]]).text())).unwrap_err();
    let rendered = Rendered::at(&page.url());
    rendered.shows("verdict", "Failed: in lines.foreach_rdd");
    rendered.shows("verdict", AS_TEXT);
}

#[test]
#[ignore = "needs Chromium"]
fn other_sites_cannot_read_it() {
    let (page, site) = (page(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", site.local_addr().unwrap());
    let script = format!(
        "const tried = (url, mode) => fetch(url, {{ mode }}).then(() => 'read', () => 'refused');
         Promise.all([tried('/', 'cors'), tried('{0}/status.json', 'cors'), tried('{0}/metrics', 'no-cors')])
             .then((results) => document.title = results.join(' '));",
        page.url()
    );
    thread::spawn(move || {
        for mut stream in site.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            _ = write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<script>{script}</script>");
        }
    });
    assert!(Rendered::at(&url).markup.contains("<title>read refused refused</title>"));
    let rebound = Rendered::at(&format!("http://rebound.test:{}/status.json", page.address().port()));
    assert!(rebound.markup.contains("allow_host") && !rebound.markup.contains("totals"), "{}", rebound.markup);
}
