//! What `stream!` accepts, what it refuses and with which words, and what it generates.

mod hygiene;
mod long;
mod shape;

/// After a change, run this with `TRYBUILD=overwrite`, and read the difference as a user would.
#[test]
fn mistakes_get_these_messages() {
    trybuild::TestCases::new().compile_fail("tests/compile/fail/*.rs");
}

/// The records that a pipeline writes to `out`, given batches of text as `lines`.
macro_rules! written {
    ($record:ty, $batches:expr, |$lines:ident, $out:ident| $graph:expr) => {{
        let ($lines, ($out, seen)) =
            (streaming_core::memory::source($batches).text(), streaming_core::memory::sink::<$record>());
        streaming_core::StreamingContext::new().run_until_caught_up($graph).map(|_| seen.records())
    }};
}
use written;
