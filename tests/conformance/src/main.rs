//! Reads conformance cases on standard input, runs each one's pipeline, and prints what it gave.

mod by_key;
mod case;
mod graphs;
mod per_batch;
mod state;
mod windows;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use clap::Parser;
use streaming_core::{BoxError, Cluster};

use self::case::Case;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 2)]
    threads: usize,
    #[arg(long, default_value_t = 1)]
    processes: usize,
    /// A file to read in place of standard input.
    cases: Option<PathBuf>,
}

fn main() -> Result<ExitCode, BoxError> {
    let options = Options::parse();
    let Some(cases) = &options.cases else {
        // Every process needs the cases, and standard input can be read only once.
        let mut copy = tempfile::NamedTempFile::new()?;
        io::copy(&mut io::stdin(), &mut copy)?;
        let status = Command::new(env::current_exe()?).args(env::args_os().skip(1)).arg(copy.path()).status()?;
        return Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    };
    let cluster = Cluster::launch(options.processes)?;
    for line in fs::read_to_string(cases)?.lines() {
        let case = Case::read(line, options.threads, &cluster)?;
        let families = [per_batch::run, by_key::run, windows::run, state::run, graphs::run];
        families.iter().find_map(|run| run(&case)).ok_or_else(|| format!("no pipeline {}", case.pipeline))??;
        if cluster.process().index == 0 {
            writeln!(io::stdout(), "{}", case.answer())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
