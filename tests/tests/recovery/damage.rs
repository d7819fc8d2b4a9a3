//! Whatever happens to a file, the run fails naming it or recovers correctly.

use std::fs;

use rand::prelude::*;

use crate::operators::{LOGGED_FROM, SMALL, Seen, crash_small};
use crate::support::{assert_fails, contents, context, copy_of, directory};

#[test]
fn a_cut_changed_or_missing_file_is_named_or_harmless() {
    let (original, expected, mut random) = (directory(), SMALL.undisturbed(30), StdRng::seed_from_u64(1));
    crash_small(original.path());
    for (name, bytes) in contents(&original).into_iter().filter(|(name, _)| name != "lock") {
        let mut refused = 0;
        for round in 0..60 {
            let (checkpoint, mut bytes) = (copy_of(&original), bytes.clone());
            // Headers are small, and would seldom be hit by chance.
            let at = random.random_range(0..if round % 3 == 0 { bytes.len().min(40) } else { bytes.len() });
            if round % 2 == 0 {
                bytes.truncate(at)
            } else {
                bytes[at] ^= 1 << random.random_range(0..8)
            }
            let path = checkpoint.path().join(&name);
            if round == 0 { fs::remove_file(path) } else { fs::write(path, bytes) }.unwrap();

            let (before, mut seen) = (contents(&checkpoint), Seen::default());
            let ended = SMALL.run(context(&checkpoint), 30, false, &mut seen);
            if ended.is_ok() {
                seen.assert_is(&expected, LOGGED_FROM);
            } else {
                assert_fails(ended, &[&name]);
                assert!(seen.0.is_empty() && contents(&checkpoint) == before);
                refused += 1;
            }
        }
        assert!(refused > 20, "{name} was refused only {refused} times");
    }
}

#[test]
fn a_torn_write_at_the_end_of_the_log_is_ignored() {
    let (checkpoint, mut seen) = (directory(), Seen::default());
    crash_small(checkpoint.path());
    let (name, bytes) = contents(&checkpoint).into_iter().rfind(|(name, _)| name.starts_with("log-")).unwrap();
    fs::write(checkpoint.path().join(name), [&bytes, &bytes[32..60]].concat()).unwrap();
    fs::write(checkpoint.path().join("checkpoint.new"), "half").unwrap();
    fs::write(checkpoint.path().join("notes.txt"), "not ours").unwrap();

    SMALL.run(context(&checkpoint), 30, false, &mut seen).unwrap();
    seen.assert_is(&SMALL.undisturbed(30), LOGGED_FROM);
    assert!(contents(&checkpoint).contains_key("notes.txt"));
}
