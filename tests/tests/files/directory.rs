use std::fs;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use streaming_core::{Batch, Input, Run, files};

use crate::support::*;

#[test]
fn half_written_and_moved_files_come_out_once_and_whole() {
    let (folder, elsewhere) = (Folder::new(), Folder::new());
    let mut job = Job::start(|| files::source(folder.root()).text());
    folder.append("a._COPYING_", "a1\na");
    folder.append("in-place", "p1\np");
    elsewhere.append("old", "yesterday");
    elsewhere.age("old", 86_400);
    fs::rename(elsewhere.path("old"), folder.path("old")).unwrap();
    assert_eq!(job.tick(), ["p1", "yesterday"]);
    job.crash();
    assert_eq!(job.tick(), NOTHING);

    folder.append("a._COPYING_", "2\n");
    folder.rename("a._COPYING_", "a");
    folder.append("in-place", "2\np3");
    assert_eq!(job.tick(), ["a1", "a2", "p2"]);
    job.checkpoint();
    job.crash();
    assert_eq!(job.tick(), NOTHING);
    folder.age("in-place", 60);
    assert_eq!(job.tick(), ["p3"]);
    folder.append("a", "a3\n");
    assert_eq!(job.tick(), ["a3"]);

    folder.append("in-place", "0\n");
    assert_says(job.try_tick(1 << 20), "in-place grew after its last line");
}

#[test]
fn hidden_files_are_left_out_and_folders_are_entered() {
    let folder = Folder::new();
    for name in [".a", "_SUCCESS", "b.tmp", "~$c.txt", "_staging/d.txt", "day=2/e.TXT", "f.txt", "g.md"] {
        folder.append(name, format!("{name}\n"));
    }
    assert_eq!(Job::start(|| files::source(folder.root()).text()).tick(), ["day=2/e.TXT", "f.txt", "g.md"]);
    let mut job = Job::start(|| files::source(folder.root()).text().ending_with([".txt"]));
    assert_eq!(job.tick(), ["day=2/e.TXT", "f.txt"]);
    folder.append("day=2/hour=1/h.txt", "later\n");
    assert_eq!(job.tick(), ["later"]);
    assert_says(files::source(folder.path("absent")).text().open(&Run::default(), None), "absent");
}

#[test]
fn a_renamed_file_is_not_read_again_but_another_under_its_name_may_be() {
    let folder = Folder::new();
    let mut job = Job::start(|| files::source(folder.root()).text().reread_replaced_files());
    folder.append("a", "one\n");
    assert_eq!(job.tick(), ["one"]);
    folder.rename("a", "a.1");
    folder.append("a", "two\n");
    assert_eq!(job.tick(), ["two"]);
    job.checkpoint();
    folder.rename("a.1", "a.2");
    folder.rename("a", "a.1");
    folder.append("a.1", "more\n");
    job.crash();
    assert_eq!(job.tick(), ["more"]);
    folder.append(".new", "three\n");
    folder.rename(".new", "a.2");
    assert_eq!(job.tick(), ["three"]);
}

/// Ways to save `text` as the file `a`: in place, as most editors do, and with a backup beside it.
const SAVES: [fn(&Folder, &str); 3] = [
    |folder, text| fs::write(folder.path("a"), text).unwrap(),
    |folder, text| {
        folder.append(".new", text);
        folder.rename(".new", "a");
    },
    |folder, text| {
        folder.rename("a", "a.bak");
        folder.append("a", text);
    },
];

#[test]
fn an_edited_file_stops_the_job_until_it_is_moved_away_or_renamed() {
    for save in SAVES {
        for (is_stopped, is_delivery) in [(false, false), (false, true), (true, false), (true, true)] {
            let folder = Folder::new();
            folder.append("a", "one\ntwo\n");
            let mut job = Job::start(|| files::source(folder.root()).text());
            job.tick();
            job.checkpoint();
            save(&folder, "one\n2\n");
            if is_stopped {
                job.crash();
            }
            assert_says(
                job.try_tick(1 << 20),
                "/a: it was replaced or written over after it had been read up to line 2,",
            );
            job.crash();
            assert_says(job.try_tick(1 << 20), "`.reread_replaced_files()`");

            folder.rename("a", if is_delivery { "b" } else { ".away" });
            job.crash();
            assert_eq!(job.tick(), if is_delivery { &["one", "2"][..] } else { &[] });
        }
    }
}

#[test]
fn a_replaced_file_is_read_again_on_request() {
    for save in SAVES {
        let folder = Folder::new();
        folder.append("a", "monday\n");
        let mut job = Job::start(|| files::source(folder.root()).text().reread_replaced_files());
        job.tick();
        job.checkpoint();
        save(&folder, "tuesday\n");
        assert_eq!(job.tick(), ["tuesday"]);
        job.crash();
        assert_eq!(job.tick(), NOTHING);
    }
}

#[test]
fn a_file_that_is_mended_past_what_was_read_goes_on_from_there() {
    for save in SAVES {
        for is_checkpointed in [false, true] {
            let (folder, good) = (Folder::new(), numbered("line", 0..1000));
            folder.append("a", format!("{good}bad\nlast\n"));
            let mut job = Job::start(|| files::source(folder.root()).text());
            let mut lines = job.try_tick(4000).unwrap();
            if is_checkpointed {
                job.checkpoint();
            }
            let mended = format!("{good}mended\nlast\n");
            save(&folder, &mended);
            fs::remove_file(folder.path("a.bak")).ok();
            job.crash();
            lines.extend(job.tick());
            assert!(lines.iter().eq(mended.lines()));
        }
    }
}

#[test]
fn a_directory_restored_from_a_copy_is_not_read_again() {
    let folder = Folder::new();
    folder.append("a", "one\n");
    let mut job = Job::start(|| files::source(folder.root()).text());
    assert_eq!(job.tick(), ["one"]);
    job.checkpoint();
    folder.append(".copy", "one\ntwo\n");
    folder.rename(".copy", "a");
    job.crash();
    assert_eq!(job.tick(), ["two"]);
}

#[test]
fn a_deleted_file_is_forgotten() {
    let folder = Folder::new();
    let mut job = Job::start(|| files::source(folder.root()).text());
    let empty = job.position.clone();
    folder.append("a", "one\n");
    assert_eq!(job.tick(), ["one"]);
    job.checkpoint();
    assert_ne!(job.position, empty);
    folder.remove("a");
    job.crash();
    job.checkpoint();
    assert_eq!(job.position, empty);
    folder.append("a", "one\n");
    assert_eq!(job.tick(), ["one"]);
}

#[test]
fn a_file_that_changed_after_it_was_read_is_an_error() {
    let folder = Folder::new();
    folder.append("a", "one\ntwo\n");
    folder.age("a", 60);
    let mut job = Job::start(|| files::source(folder.root()).text());
    job.tick();
    fs::write(folder.path("a"), "one\ntwX\n").unwrap();
    assert_says(job.try_tick(1 << 20), "written over");
    assert_says(job.try_crash(), "must read it again from line 1,");
    folder.remove("a");
    assert_says(job.try_crash(), "is gone or has changed");
}

#[test]
fn gzip_that_stops_short_is_waited_for_and_then_an_error() {
    let (folder, text) = (Folder::new(), numbered("line", 0..50_000));
    let (packed, mut lines) = (gzip(&text), Vec::new());
    let mut job = Job::start(|| files::source(folder.root()).text());
    for part in packed.chunks(packed.len() * 3 / 4) {
        folder.append("a.gz", part);
        lines.extend(job.tick());
    }
    folder.age("a.gz", 60);
    lines.extend(job.tick());
    assert!(lines.iter().eq(text.lines()));

    folder.append("b.gz", &packed[..100]);
    folder.age("b.gz", 60);
    assert_says(job.try_tick(1 << 20), "b.gz");
}

#[test]
fn a_large_file_is_split_across_bounded_batches_and_tasks() {
    let (folder, text) = (Folder::new(), numbered("line", 0..200_000));
    folder.append("a", &text);
    assert_eq!(whole(files::source(folder.root()).text()).partitions(), text.len().div_ceil(256 << 10));
    let mut job = Job::start(|| files::source(folder.root()).text());
    let mut lines = Vec::new();
    while !job.source.is_caught_up() {
        let batch = job.try_tick(300_000).unwrap();
        assert!(batch.iter().map(|line| line.len() + 1).sum::<usize>() <= 300_000);
        lines.extend(batch);
    }
    assert!(lines.iter().eq(text.lines()));
}

#[test]
fn any_batch_sizes_and_crashes_give_every_line_once() {
    for seed in 0..30 {
        let (folder, mut random) = (Folder::new(), StdRng::seed_from_u64(seed));
        let (mut expected, mut too_long) = (Vec::new(), Vec::new());
        for file in 0..4 {
            let (mut text, ending) = (String::new(), ["\n", "\r\n", "\r"][random.random_range(0..3)]);
            for line in 1..=random.random_range(0..60) {
                let length = if random.random_ratio(1, 40) { 50_000 } else { random.random_range(0..8_usize).pow(3) };
                text += &("é".repeat(length) + ending);
                match length {
                    50_000 => too_long.push(format!("{}, line {line}", folder.path(&file.to_string()).display())),
                    _ => expected.push("é".repeat(length)),
                }
            }
            if random.random() {
                text += "last";
                expected.push("last".to_owned());
            }
            let bytes = match random.random_range(0..3) {
                0 => text.into_bytes(),
                1 => format!("\u{feff}{text}").into_bytes(),
                _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
            };
            folder.append(&file.to_string(), if random.random() { gzip(bytes) } else { bytes });
        }
        let mut job = Job::start_in(until_caught_up(), || files::source(folder.root()).text().max_record_bytes(1000));
        let mut lines = Vec::new();
        while !job.source.is_caught_up() {
            lines.extend(job.try_tick(random.random_range(1..4000)).unwrap());
            match random.random_range(0..6) {
                0 => job.crash(),
                1 | 2 => job.checkpoint(),
                _ => {}
            }
        }
        assert!(lines == expected, "seed {seed}");
        assert_eq!(job.rejected.into_iter().map(|letter| letter.origin).collect::<Vec<_>>(), too_long, "seed {seed}");
    }
}
