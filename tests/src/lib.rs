//! What the tests share.

pub mod kafka;
pub mod postgres;
pub mod s3;
pub mod server;
