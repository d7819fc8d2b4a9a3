//! The file, socket and rate connectors.

mod archiving;
mod csv;
mod directory;
mod follow;
mod formats;
mod lines;
mod other_sources;
mod pipelines;
mod sink;
mod support;
