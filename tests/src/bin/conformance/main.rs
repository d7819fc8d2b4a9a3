//! Reads conformance cases on standard input, runs each one's pipeline, and prints what it gave.

mod by_key;
mod case;
mod graphs;
mod per_batch;
mod state;
mod windows;

use std::io::{self, Write};

use clap::Parser;
use streaming_core::BoxError;

use self::case::Case;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 2)]
    threads: usize,
}

fn main() -> Result<(), BoxError> {
    let options = Options::parse();
    for line in io::stdin().lines() {
        let case = Case::read(&line?, options.threads)?;
        let families = [per_batch::run, by_key::run, windows::run, state::run, graphs::run];
        families.iter().find_map(|run| run(&case)).ok_or_else(|| format!("no pipeline {}", case.pipeline))??;
        writeln!(io::stdout(), "{}", case.answer())?;
    }
    Ok(())
}
