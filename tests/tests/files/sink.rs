use std::fs;
use std::time::Duration;

use streaming_core::files::{self, FileSink, TextLines};
use streaming_core::{Output, Run, Time};

use crate::support::*;

fn open(folder: &Folder, run: &Run, name: &str) -> (FileSink<TextLines>, Option<u64>) {
    let mut sink = files::sink(folder.root()).text();
    let last = sink.open(run, name).unwrap();
    (sink, last.map(Time::as_millis))
}

#[test]
fn a_file_is_hidden_until_it_rolls_by_size_or_age_or_the_run_ends() {
    let folder = Folder::new();
    let mut sink = open(&folder, &Run::default(), "out").0.roll_at_bytes(8);
    commit(&mut sink, 1, &["one"]).unwrap();
    sink.idle().unwrap();
    assert_eq!(folder.published(), NOTHING);
    commit(&mut sink, 2, &["two"]).unwrap();
    commit(&mut sink, 3, &["three"]).unwrap();
    assert_eq!(folder.published(), ["one\ntwo\n"]);
    sink = sink.roll_after(Duration::ZERO);
    sink.idle().unwrap();
    sink = sink.roll_after(Duration::MAX);
    commit(&mut sink, 4, &["four"]).unwrap();
    sink.close().unwrap();
    assert_eq!(folder.published(), ["one\ntwo\n", "three\n", "four\n"]);
    assert_eq!(folder.files(true), [folder.hidden("marker")]);
}

#[test]
fn recovery_cuts_off_what_was_not_committed() {
    let (folder, run) = (Folder::new(), checkpointed('a'));
    let mut sink = open(&folder, &run, "out").0;
    commit(&mut sink, 1, &["one"]).unwrap();
    let marker = fs::read(folder.hidden("marker")).unwrap();
    commit(&mut sink, 2, &["two"]).unwrap();
    drop(sink);
    fs::write(folder.hidden("marker"), marker).unwrap();

    let (mut sink, last) = open(&folder, &run, "out");
    assert_eq!(last, Some(1));
    commit(&mut sink, 2, &["two"]).unwrap();
    sink.close().unwrap();
    assert_eq!(folder.published(), ["one\n", "two\n"]);
    folder.files(false).iter().for_each(|path| fs::remove_file(path).unwrap());
    assert_eq!(open(&folder, &run, "out").1, Some(2), "a consumer may take the files away");
    assert_eq!(folder.published(), NOTHING);
}

#[test]
fn a_crash_on_either_side_of_the_rename_publishes_once() {
    for was_renamed in [false, true] {
        let (folder, run) = (Folder::new(), checkpointed('a'));
        let mut sink = open(&folder, &run, "out").0;
        commit(&mut sink, 1, &["one"]).unwrap();
        // A directory under the file's name stops the protocol at the rename.
        let marker = fs::read_to_string(folder.hidden("marker")).unwrap();
        let obstacle = folder.path(marker.split('"').find(|part| part.ends_with(".txt")).unwrap());
        fs::create_dir(&obstacle).unwrap();
        assert_says(sink.close(), "cannot publish");
        fs::remove_dir(obstacle).unwrap();
        if was_renamed {
            fs::remove_file(folder.hidden("open")).unwrap();
        }
        assert_eq!(open(&folder, &run, "out").1, Some(1));
        assert_eq!(folder.published(), if was_renamed { &[][..] } else { &["one\n"] });
    }
}

#[test]
fn damage_to_the_hidden_files_is_an_error() {
    for (file, content, cause) in [
        ("open", None, "cannot finish"),
        ("open", Some("on"), "4 bytes were committed"),
        ("marker", None, "marker is gone"),
        ("marker", Some(r#"streaming-marker-1 0000000000000000 {"batch":9,"file":null}"#), "damaged"),
    ] {
        let (folder, run) = (Folder::new(), checkpointed('a'));
        commit(&mut open(&folder, &run, "out").0, 1, &["one"]).unwrap();
        let path = folder.hidden(file);
        content.map_or_else(|| fs::remove_file(&path), |content| fs::write(&path, content)).unwrap();
        assert_says(files::sink(folder.root()).text().open(&run, "out"), cause);
        assert_eq!(folder.published(), NOTHING);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_named_and_the_batch_is_not_committed() {
    let (folder, run) = (Folder::new(), checkpointed('a'));
    let mut sink = open(&folder, &run, "out").0.roll_at_bytes(1);
    commit(&mut sink, 1, &["one"]).unwrap();
    std::os::unix::fs::symlink("/dev/full", folder.hidden("marker").with_extension("open")).unwrap();
    assert_says(commit(&mut sink, 2, &["two"]), ".open: No space left on device");
    drop(sink);
    assert_eq!(open(&folder, &run, "out").1, Some(1));
    assert_eq!(folder.published(), ["one\n"]);
}

#[test]
fn outputs_and_jobs_share_a_directory() {
    let folder = Folder::new();
    let (a, b, none) = (checkpointed('a'), checkpointed('b'), Run::default());
    let mut sinks = Vec::new();
    for (run, name) in [(&a, "out"), (&a, "_out"), (&a, "../out"), (&b, "out"), (&none, "out"), (&none, "out")] {
        let (mut sink, last) = open(&folder, run, name);
        assert_eq!(last, None);
        commit(&mut sink, 1, &[sinks.len()]).unwrap();
        sinks.push(sink);
    }
    assert_says(files::sink(folder.root()).text().open(&a, "out"), "another run");
    sinks.iter_mut().for_each(|sink| sink.close().unwrap());
    let mut published = folder.published();
    published.sort();
    assert_eq!(published.concat(), "0\n1\n2\n3\n4\n5\n");
}

#[test]
fn with_no_checkpoint_the_next_run_publishes_what_a_crash_left() {
    let folder = Folder::new();
    commit(&mut open(&folder, &Run::default(), "out").0, 1, &["one"]).unwrap();
    assert_eq!(open(&folder, &Run::default(), "out").1, None);
    assert_eq!(folder.published(), ["one\n"]);
}
