//! The work of `wordcount` and `ysb`, which run both on input in memory and on Kafka.

use hashbrown::HashMap;
use serde::Deserialize;
use streaming_core::prelude::*;

#[derive(Deserialize)]
pub struct Event<'a> {
    ad_id: &'a str,
    event_type: &'a str,
}

stream!(
    pub fn word_counts(lines: DStream<&str>) -> DStream<(&str, u64)> {
        lines.flat_map(|line| line.split_ascii_whitespace()).map(|word| (word, 1)).reduce_by_key(|a, b| a + b)
    }

    pub fn view_counts(events: DStream<Event<'_>>, campaigns: &HashMap<&str, &str>) -> DStream<(&str, u64)> {
        events.filter(|event| event.event_type == "view").map(|view| campaigns[view.ad_id]).count_by_value()
    }
);
