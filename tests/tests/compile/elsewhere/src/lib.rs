//! Pipelines in surroundings that are as unlike the core's own as can be.

#![no_implicit_prelude]
#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, missing_debug_implementations, unreachable_pub, unused, rust_2018_idioms)]
#![deny(unused_qualifications, unused_results, unused_lifetimes, trivial_casts, clippy::pedantic)]

use ::std::time::Duration;

::engine::stream! {
    /// Each key's sum over a window, summed again over all batches.
    pub fn totals(pairs: DStream<(&str, u64)>, length: Duration) -> DStream<(&str, u64)> {
        let recent: DStream<(&str, u64)> = pairs.reduce_by_key_and_window(|a, b| a + b, length);
        recent.update_state_by_key(|sums, total| ::std::option::Option::Some(total.unwrap_or(0) + sums.first().unwrap_or(&0)))
    }

    /// The totals of the lines that are long enough.
    #[batch(1s)]
    pub fn long_lines(lines: DStream<&str>, shortest: usize, mut batches: u64, out: Sink<(&str, u64)>) {
        let long: DStream<&str> = lines.filter(|line| line.len() >= *shortest);
        let sums: DStream<(&str, u64)> = totals(long.map(|line| (line, 1)), 1s);
        let seen: DStream<u64> = sums.map_with_state::<&str, u64>(|_, _, _| 1).timeout(1min);
        seen.state_snapshots().foreach_rdd(|_| *batches += 1);
        sums.write_to(out);
    }
}

#[allow(dead_code)]
mod private {
    ::engine::stream! {
        fn same(lines: DStream<&str>) -> DStream<&str> {
            lines
        }

        #[batch(1s)]
        pub(crate) fn hidden(lines: DStream<&str>) {
            let copy: DStream<&str> = same(lines);
            copy.print();
        }
    }
}
