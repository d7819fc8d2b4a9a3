//! What the tests share.

pub mod kafka;
pub mod pipelines;
pub mod postgres;
#[cfg(feature = "s3")]
pub mod s3;
pub mod server;
