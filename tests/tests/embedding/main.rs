//! A run inside another program: async code, reads of state, calls to the outside, and the test kit.

mod calls;
mod cluster;
mod kit;
mod reads;
mod refreshed;
mod running;
mod support;
