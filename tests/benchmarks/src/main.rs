//! `bench ours DATA_DIR WORKLOAD PASSES` prints `records seconds checksum..` for each pass, as the peers do.

mod checkpoints;
mod cluster;
mod data;
mod in_memory;
mod tick;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Parser;
use streaming_core::prelude::*;
use streaming_core::{BoxError, Result};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Options {
    engine: String,
    data: PathBuf,
    workload: String,
    passes: usize,
    /// For the workloads of a cluster.
    #[arg(long, default_value_t = 2)]
    processes: usize,
}

/// What one pass did.
struct Pass {
    records: usize,
    time: Duration,
    checksum: Vec<u64>,
}

impl Pass {
    fn print(&self) {
        let checksum: Vec<_> = self.checksum.iter().map(u64::to_string).collect();
        println!("{} {} {}", self.records, self.time.as_secs_f64(), checksum.join(" "));
    }
}

fn main() -> Result<(), BoxError> {
    let options = Options::parse();
    let text = || data::lines(&options.data.join("text.txt"));
    let state = || data::pairs(20_000_000, 5_000_000);
    match (options.engine.as_str(), options.workload.as_str()) {
        ("ours", "seed") => options.repeat(text()?, in_memory::seed),
        ("ours", "wordcount") | ("baseline", "cluster") => options.repeat(text()?, in_memory::wordcount),
        ("ours", "sliding") => options.repeat(data::pairs(30_000_000, 100_000), in_memory::sliding),
        ("ours", "state") => options.repeat(state(), in_memory::state),
        ("ours", "ysb") => {
            let ads = data::lines(&options.data.join("ads.tsv"))?;
            let campaigns = ads.iter().filter_map(|line| line.split_once('\t')).collect();
            options
                .repeat(data::lines(&options.data.join("events.jsonl"))?, |events| in_memory::ysb(events, &campaigns))
        }
        ("ours", "tick") => options.repeat(&text()?[..50_000], tick::tick),
        ("ours", "checkpointed") => options.repeat(state(), checkpoints::checkpointed),
        ("baseline", "checkpointed") => options.repeat(state(), |pairs| checkpoints::repeated(pairs, None)),
        ("ours", "recovery") => options.repeat(state(), checkpoints::recovery),
        ("baseline", "recovery") => options.repeat(state(), checkpoints::recomputation),
        ("ours", "cluster") => {
            let cluster = Cluster::launch(options.processes)?;
            let (lines, is_leader) = (text()?, cluster.process().index == 0);
            (0..options.passes).try_for_each(|_| {
                let pass = cluster::wordcount(lines, &cluster)?;
                if is_leader {
                    pass.print();
                }
                Ok(())
            })
        }
        ("ours", "cluster-costs") => {
            let cluster = Cluster::launch(options.processes)?;
            Ok(cluster::costs(text()?, &cluster)?)
        }
        (engine, workload) => Err(format!("{engine} has no workload {workload}").into()),
    }
}

impl Options {
    fn repeat<T: Copy>(&self, input: T, pass: impl Fn(T) -> Result<Pass>) -> Result<(), BoxError> {
        for _ in 0..self.passes {
            pass(input)?.print();
        }
        Ok(())
    }
}

/// The time that a graph takes on as many threads as the peers have, from its start to its end.
fn time(graph: impl Graph) -> Result<Duration> {
    let start = Instant::now();
    StreamingContext::new().threads(2).run_until_caught_up(graph)?;
    Ok(start.elapsed())
}
