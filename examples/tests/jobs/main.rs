//! The example jobs, run as a user runs them.

mod support;
