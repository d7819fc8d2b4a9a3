//! What tests of several areas run.

use streaming_core::prelude::*;

stream! {
    /// Numbers the lines, and fails after writing them if told to.
    #[batch(50ms)]
    pub fn numbering(lines: DStream<&str>, crash: bool, out: Sink<(u64, &str)>) {
        let numbered: DStream<(u64, &str)> =
            lines.map(|line| ((), line)).map_with_state::<(), u64>(|(), line, count| {
                *count.or_default() += 1;
                (*count.or_default(), line.unwrap_or_default())
            });
        numbered.write_to(out);
        numbered.foreach_rdd(|rdd| fail_if(*crash && rdd.count() > 0));
    }
}

/// Lets a pipeline fail, which leaves the checkpoint and the log as a crash would.
pub fn fail_if(fail: bool) -> Result<(), &'static str> {
    if fail { Err("crash") } else { Ok(()) }
}
