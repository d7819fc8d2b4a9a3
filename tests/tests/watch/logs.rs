//! Everything that is logged goes through `tracing`.

use rdkafka::mocking::MockCluster;
use streaming_core::prelude::*;
use streaming_tests::kafka::Topic;

use crate::support::{child, child_role, copy};

#[test]
fn librdkafka_and_the_engine_log_through_tracing_and_nowhere_else() {
    if let Some(brokers) = child_role() {
        tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_ansi(false).init();
        let lines = kafka::source(&brokers, ["in"]).set("debug", "broker,fetch").set("client.id", "reading").text();
        let out = kafka::sink(&brokers, "out").set("debug", "broker,msg").set("client.id", "writing").text();
        return StreamingContext::new().run_until_caught_up(copy(lines, out)).unwrap();
    }
    let cluster = MockCluster::new(1).unwrap();
    ["in", "out"].iter().for_each(|topic| cluster.create_topic(topic, 1, 1).unwrap());
    Topic { brokers: cluster.bootstrap_servers(), name: "in".into() }.write(0, ["a"]);
    let output = child(&cluster.bootstrap_servers()).output().unwrap();
    let (traced, elsewhere) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && elsewhere.is_empty(), "{elsewhere}");
    let has = |words: &[&str]| traced.lines().any(|line| words.iter().all(|word| line.contains(word)));
    assert!(has(&["DEBUG librdkafka", r#"facility="FETCH""#]), "{traced}");
    assert!(has(&["DEBUG librdkafka", r#"facility="PRODUCE""#]), "{traced}");
    assert!(has(&["DEBUG streaming_core", "batch completed", "records=1"]), "{traced}");
}
