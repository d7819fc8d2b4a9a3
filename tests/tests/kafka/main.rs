//! The Kafka source and sink, against the real broker and, for outages, librdkafka's own cluster.

mod driver;
mod failures;
mod job;
mod outages;
mod pipelines;
mod reading;
mod settings;
mod writing;
