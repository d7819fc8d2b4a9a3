use std::fs;
use std::time::Duration;

use streaming_core::decode::Text;
use streaming_core::files::{self, FileSource, Lines};

use crate::support::*;

fn follow(folder: &Folder) -> FileSource<Lines<Text>> {
    files::follow(folder.path("app.log")).text().settle(Duration::ZERO)
}

#[test]
fn a_log_is_awaited_and_only_whole_lines_are_read() {
    let folder = Folder::new();
    folder.append("app.log.1", "before the job\n");
    folder.append("app-1.log", "another program\n");
    let mut job = Job::start(|| follow(&folder));
    assert_eq!(job.tick(), NOTHING);
    for (written, read) in [("on", &[][..]), ("e\r", &[]), ("\ntw", &["one"]), ("o\n", &["two"])] {
        folder.append("app.log", written);
        assert_eq!(job.tick(), read);
    }
    job.crash();
    assert_eq!(job.tick(), NOTHING);
}

#[test]
fn two_rotations_that_reuse_the_inode_lose_and_repeat_nothing() {
    for is_stopped in [false, true] {
        let folder = Folder::new();
        folder.append("app.log", numbered("first", 0..100));
        let mut job = Job::start(|| follow(&folder));
        assert_eq!(job.tick().len(), 100);
        job.checkpoint();

        // The first file is compressed, and its inode comes back as the log.
        folder.append("app.log.2.gz", gzip(numbered("first", 0..110)));
        folder.append("app.log.1", numbered("second", 0..50));
        fs::write(folder.path("app.log"), numbered("third", 0..300)).unwrap();
        if is_stopped {
            job.crash();
        }
        let expected = numbered("first", 100..110) + &numbered("second", 0..50) + &numbered("third", 0..300);
        assert_eq!(job.tick(), expected.lines().collect::<Vec<_>>());
        folder.rename("app.log.2.gz", "app.log.3.gz");
        folder.rename("app.log.1", "app.log.2");
        folder.rename("app.log", "app.log.1");
        folder.append("app.log", "fourth\n");
        job.crash();
        assert_eq!(job.tick(), ["fourth"]);
    }
}

#[test]
fn a_log_truncated_in_place_is_read_from_its_start() {
    for (is_stopped, lines) in [(false, 3), (false, 300), (true, 3), (true, 300)] {
        let folder = Folder::new();
        folder.append("app.log.1", "before the job\n");
        folder.append("app.log", numbered("old", 0..100));
        let mut job = Job::start(|| follow(&folder));
        job.tick();
        job.checkpoint();
        fs::write(folder.path("app.log"), numbered("new", 0..lines)).unwrap();
        if is_stopped {
            job.crash();
        }
        assert_eq!(job.tick(), numbered("new", 0..lines).lines().collect::<Vec<_>>());
        assert_eq!(job.tick(), NOTHING);
    }
}

#[test]
fn a_rotated_file_is_read_until_its_writer_has_moved_on() {
    let folder = Folder::new();
    folder.append("app.log", "one\n");
    let mut job = Job::start(|| follow(&folder).settle(Duration::from_secs(30)));
    assert_eq!(job.tick(), ["one"]);
    folder.age("app.log", 60);
    folder.rename("app.log", "app-2027-01-04.log");
    folder.append("app.log", "");
    assert_eq!(job.tick(), NOTHING);
    folder.append("app-2027-01-04.log", "two\nthree");
    folder.append("app.log", "four\n");
    assert_eq!(job.tick(), ["two"]);
    folder.age("app-2027-01-04.log", 40);
    assert_eq!(job.tick(), ["three", "four"]);
    job.crash();
    assert_eq!(job.tick(), NOTHING);
}

#[test]
fn a_deleted_log_is_read_to_its_end_before_the_new_one() {
    let folder = Folder::new();
    folder.append("app.log", "same\n");
    let mut job = Job::start(|| follow(&folder));
    assert_eq!(job.tick(), ["same"]);
    folder.append("app.log", "late\n");
    folder.remove("app.log");
    folder.append("app.log", "same\n");
    assert_eq!(job.tick(), ["late", "same"]);
}

#[test]
fn the_end_of_all_input_ends_the_last_line() {
    for text in ["one\ntwo", "one\rtwo\r"] {
        let folder = Folder::new();
        folder.append("app.log", text);
        assert_eq!(records::<&str, FileSource<Lines<Text>>>(&whole(follow(&folder))).0, ["one", "two"]);
    }
}
