use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use streaming_core::prelude::*;
use streaming_core::{ManualClock, Result, testing};
use tempfile::TempDir;

pub fn directory() -> TempDir {
    tempfile::tempdir().unwrap()
}

/// A context whose clock stands at zero, so that each run's ticks follow the last run's without a gap.
pub fn context(checkpoint: impl AsRef<Path>) -> StreamingContext<ManualClock> {
    testing::context().checkpoint(checkpoint.as_ref())
}

pub fn contents(directory: impl AsRef<Path>) -> BTreeMap<String, Vec<u8>> {
    let files = fs::read_dir(directory).unwrap().map(Result::unwrap);
    files.map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())).collect()
}

pub fn copy_of(original: impl AsRef<Path>) -> TempDir {
    let copy = directory();
    contents(original).iter().for_each(|(name, bytes)| fs::write(copy.path().join(name), bytes).unwrap());
    copy
}

#[track_caller]
pub fn assert_fails(result: Result<()>, parts: &[&str]) {
    let message = result.expect_err("the run should fail").to_string();
    parts.iter().for_each(|part| assert!(message.contains(part), "`{part}` is not in: {message}"));
}
