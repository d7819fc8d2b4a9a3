//! Prints what a checkpoint holds, and whether it is whole.

use std::io::{self, Write};
use std::process::ExitCode;

use streaming_core::Inspection;

const USAGE: &str = "\
Usage: streaming-inspect DIRECTORY | s3://BUCKET/PREFIX

Prints a checkpoint's positions, steps and log, and checks every checksum. It writes nothing, and the job may be running.
Exits with 0 if the checkpoint is whole, 1 if it is damaged, and 2 if there is none to look at.";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let answer = match &arguments[..] {
        [help] if help == "--help" || help == "-h" => Ok((USAGE.to_owned(), true)),
        [location] => Inspection::of(location).map(|found| (found.to_string(), found.is_whole())),
        _ => Err(streaming_core::Error::new(USAGE)),
    };
    match answer {
        Ok((text, is_whole)) => {
            // A reader such as `head` may have gone.
            _ = writeln!(io::stdout(), "{text}");
            ExitCode::from(u8::from(!is_whole))
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(2)
        }
    }
}
