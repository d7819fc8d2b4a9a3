//! The peers' input, in memory and cut into records before the clock starts.

use std::path::Path;
use std::{fs, io};

pub fn lines(path: &Path) -> io::Result<&'static [&'static str]> {
    Ok(fs::read_to_string(path)?.leak().lines().collect::<Vec<_>>().leak())
}

pub fn pairs(count: u64, keys: u64) -> &'static [(u64, u64)] {
    let split_mix = |i: u64| {
        let z = (i + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ (z >> 31)
    };
    (0..count).map(split_mix).map(|h| (h % keys, (h >> 32) % 100)).collect::<Vec<_>>().leak()
}
