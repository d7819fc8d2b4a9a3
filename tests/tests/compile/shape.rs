//! What is generated is the real path of every batch, and it is static from tick to record.

use std::backtrace::Backtrace;
use std::fs;
use std::path::{Path, PathBuf};

use streaming_core::prelude::*;

use crate::written;

#[test]
fn every_batch_runs_through_compute_and_a_job() {
    stream! {
        #[batch(1s)]
        fn traced(lines: DStream<&str>, out: Sink<String>) {
            let traces: DStream<String> = lines.transform(|_| parallelize([Backtrace::force_capture().to_string()]));
            traces.map(|built| format!("{built}\nrun: {}", Backtrace::force_capture())).write_to(out);
        }
    }
    let traces = written!(String, [["a"], ["b"], ["c"]], |lines, out| traced(lines, out)).unwrap();
    assert_eq!(traces.len(), 3);
    for trace in traces {
        let (built, run) = trace.split_once("\nrun: ").unwrap();
        let is_compute = |frame: &str| frame.contains("traced::Traces") && frame.contains("::compute");
        assert!(built.lines().any(is_compute) && !built.contains("generate_job"), "{built}");
        assert!(run.lines().any(|frame| frame.contains("ForEachDStream") && frame.contains("generate_job")), "{run}");
        assert!(!run.contains("Lineage<S,Batch>::compute"), "{run}");
    }
}

fn files_in(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    fs::read_dir(path).unwrap().flat_map(|entry| files_in(&entry.unwrap().path())).collect()
}

#[test]
fn the_core_has_no_dyn_and_no_function_pointers() {
    let core = Path::new(env!("CARGO_MANIFEST_DIR")).join("../streaming-core/src");
    let engine =
        ["calls", "rdd", "state", "graph", "runtime", "stored", "source.rs", "sink.rs", "tick.rs", "private.rs"];
    let sources = ["decode", "lines", "memory", "files/source", "rate.rs", "socket.rs"];
    let kafka = ["kafka/source", "kafka/message.rs", "kafka/native.rs", "kafka/packed.rs"];
    let sources = sources.into_iter().chain(kafka);
    let paths =
        engine.map(|path| core.join(path)).into_iter().chain(sources.map(|it| core.join("connectors").join(it)));
    let mut found = Vec::new();
    // These two describe and convert a checkpoint's state, and see no record of a batch.
    let is_exempt = |file: &PathBuf| file.ends_with("state/schema.rs") || file.ends_with("state/migrate.rs");
    for file in paths.flat_map(|path| files_in(&path)).filter(|file| !is_exempt(file)) {
        let is_dynamic = |line: &&str| {
            let code = line.split("//").next().unwrap().replace("PhantomData<fn(", "");
            let mut words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
            words.any(|word| word == "dyn") || code.replace("_fn(", "").contains("fn(")
        };
        let text = fs::read_to_string(&file).unwrap();
        found.extend(text.lines().filter(is_dynamic).map(|line| format!("{}: {line}", file.display())));
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn the_plan_as_text_and_as_mermaid() {
    stream! {
        #[batch(1s)]
        fn trending(lines: DStream<&str>, out: Sink<(&str, u64)>) {
            let words: DStream<&str> = lines.flat_map(|line| line.split(' '));
            let counts: DStream<(&str, u64)> = words.map(|word| (word, 1)).reduce_by_key_and_window(|a, b| a + b, 30s, 10s);
            counts.write_to(out);
        }
    }
    let graph = trending(memory::source([["a"]]).text(), memory::sink::<(String, u64)>().0);
    let text = "\
trending, in batches of 1s
  lines = input (every 1s)
  words = lines: flat_map (every 1s)
  counts = words: map | reduce_by_key_and_window (last 30s every 10s)
  output = counts: write_to (every 10s)
";
    let chart = r#"flowchart TD
    n0(["lines<br>input<br>every 1s"])
    n1["words<br>flat_map<br>every 1s"]
    n0 --> n1
    n2[("counts<br>map | reduce_by_key_and_window<br>last 30s every 10s")]
    n1 --> n2
    n3[/"counts.write_to(out)<br>write_to<br>every 10s"/]
    n2 --> n3
"#;
    assert_eq!(graph.plan().to_string(), text);
    assert_eq!(graph.plan().to_mermaid(), chart);
}
