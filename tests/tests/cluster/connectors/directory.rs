use std::fs;
use std::path::Path;
use std::time::Duration;

use streaming_core::decode::Text;
use streaming_core::files::{self, FileSource, Lines};
use tempfile::tempdir;

use super::group::Group;
use super::{assert_says, sorted};

fn readers(count: usize, until_caught_up: bool, root: &Path) -> Group<FileSource<Lines<Text>>, String> {
    let root = root.to_owned();
    Group::start(count, until_caught_up, move |_| files::source(&root).text())
}

fn write(root: &Path, name: &str, count: usize) -> Vec<String> {
    let lines: Vec<_> = (0..count).map(|line| format!("{name} {line:04}")).collect();
    fs::write(root.join(".new"), lines.join("\n") + "\n").unwrap();
    fs::rename(root.join(".new"), root.join(name)).unwrap();
    lines
}

#[test]
fn each_file_is_read_by_one_process() {
    let root = tempdir().unwrap();
    let written: Vec<_> = (0..30).flat_map(|file| write(root.path(), &format!("{file:02}"), 3)).collect();
    let shares = readers(3, true, root.path()).drain(1 << 20);
    assert!(shares.iter().all(|share| share.len() >= 15 && share.is_sorted()), "{shares:?}");
    assert_eq!(sorted(shares.concat()), written);
}

#[test]
fn files_that_are_renamed_in_mid_read_are_read_once_through_failures() {
    let root = tempdir().unwrap();
    let written: Vec<_> = (0..6).flat_map(|file| write(root.path(), &format!("{file}-0"), 2000)).collect();
    let read = readers(3, false, root.path()).drain_through_failures(500, |_, step| {
        // Just after a checkpoint, since a replay needs the names that were logged.
        for file in (0..6).filter(|_| step % 4 == 1) {
            let name = |round| root.path().join(format!("{file}-{round}"));
            fs::rename(name(step / 4), name(step / 4 + 1)).unwrap();
        }
    });
    assert!(sorted(read) == written);
}

#[test]
fn a_replaced_file_is_read_on_if_it_grew_and_refused_if_it_changed() {
    let root = tempdir().unwrap();
    let (mut group, names) = (readers(3, false, root.path()), ["a", "b", "c", "d", "e", "f"]);
    for count in 1..4 {
        let last_lines = names.map(|name| write(root.path(), name, count).pop().unwrap());
        assert_eq!(sorted(group.tick(1 << 20).concat()), last_lines);
    }
    fs::write(root.path().join(".new"), "other\n").unwrap();
    fs::rename(root.path().join(".new"), root.path().join("b")).unwrap();
    assert_says(group.try_tick(1 << 20), "replaced or written over");
}

#[test]
fn a_directory_that_is_not_shared_is_an_error() {
    let roots = [tempdir().unwrap(), tempdir().unwrap()];
    (0..9).for_each(|file| drop(write(roots[0].path(), &file.to_string(), 1)));
    let make = move |index: usize| files::source(roots[index].path()).text().settle(Duration::ZERO);
    let mut group = Group::<_, String>::start(2, true, make);
    assert_says((0..5).try_for_each(|_| group.try_tick(1 << 20).map(drop)), "must mount the same directory");
}

#[test]
fn a_log_is_followed_by_process_0() {
    let root = tempdir().unwrap();
    let (written, path) = (write(root.path(), "app.log", 2000), root.path().join("app.log"));
    let mut group = Group::<_, String>::start(3, true, move |_| files::follow(&path).text());
    assert_eq!(group.drain_through_failures(200, |_, _| ()), written);
}
