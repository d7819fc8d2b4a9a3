use std::cell::Cell;

use streaming_core::prelude::*;

stream! {
    #[batch(1s)]
    fn not_parallel(lines: DStream<&str>, seen: Cell<usize>) {
        lines.inspect(|_| seen.set(seen.get() + 1)).print();
    }

    #[batch(1s)]
    fn outlives_its_batch(lines: DStream<&str>, kept: &mut Vec<&str>) {
        lines.foreach_rdd(|rdd| kept.extend(rdd.collect()));
    }

    #[batch(1s)]
    fn borrows_from_a_local(lines: DStream<&str>) {
        let words: DStream<&str> = lines.map(str::to_lowercase).flat_map(|line| line.split(' '));
        words.print();
    }
}

fn main() {}
