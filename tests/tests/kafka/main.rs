//! The Kafka source and sink, against the real broker and, for outages, librdkafka's own cluster.

mod driver;
mod failures;
mod pipelines;
mod reading;
mod settings;
mod writing;
