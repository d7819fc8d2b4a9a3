//! Every chapter of the guide, and the README, as a module's docs, so that Cargo runs their samples.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/chapters.rs"));
