//! Sources and sinks. They use only the public traits, and nothing in the core depends on them.

pub mod decode;
pub mod encode;
