//! What the tests share.

pub mod kafka;
pub mod postgres;
