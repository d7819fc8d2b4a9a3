//! Reads and writes Kafka topics, exactly once when the run has a checkpoint.
//!
//! ```no_run
//! use streaming_core::kafka::{self, Start};
//!
//! let orders = kafka::source("localhost:9092", ["orders"]).start_at(Start::Latest).json();
//! let totals = kafka::sink("localhost:9092", "totals").json();
//! ```

mod client;
mod message;
mod native;
mod packed;
mod settings;
mod sink;
mod source;

pub use self::message::{Headers, Message, Record};
pub use self::sink::{KafkaPart, KafkaSink, sink};
pub use self::source::{KafkaBatch, KafkaSource, OffsetRange, Start, source};

/// Records that are a message's value alone, in the format `V`.
#[derive(Clone, Debug)]
pub struct Values<V>(V);

/// Records that are whole messages, with keys in the format `K` and values in the format `V`.
#[derive(Clone, Debug)]
pub struct Messages<K, V>(K, V);
