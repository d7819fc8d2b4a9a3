//! Settings, and what stops a start.

use streaming_core::{Output, Run, kafka};
use streaming_tests::kafka::{Topic, brokers};

use crate::driver::*;

#[test]
fn wrong_and_unsafe_settings_are_named_and_secrets_are_not() {
    let (_cluster, topic) = mock();
    let with = |key, value| opened(source(&topic).text().set(key, value), &Run::default(), None);
    assert_fails(with("enable.auto.commit", "true"), &["enable.auto.commit", "outputs are done"]);
    assert_fails(with("isolation.level", "read_uncommitted"), &["aborted"]);
    assert_fails(with("auto.offset.reset", "none"), &["auto.offset.reset=none"]);
    assert_fails(with("fetch.wait.max.ms", "soon"), &["fetch.wait.max.ms"]);
    for key in ["sasl.pasword", "sasl.jaas.config"] {
        assert!(!assert_fails(with(key, "hunter2"), &[key]).contains("hunter2"));
    }
    let mut sink = kafka::sink(&topic.brokers, &topic.name).text().set("request.required.acks", "1");
    assert_fails(sink.open(&Run::default(), "out"), &["acks=1"]);
}

#[test]
fn sparks_broker_list_is_accepted_and_a_broker_that_is_down_is_named() {
    let (cluster, topic) = mock();
    topic.write(0, ["a"]);
    assert_eq!(
        lines(&everything(kafka::source("", ["test"]).set("metadata.broker.list", &topic.brokers).text())),
        ["a"]
    );
    cluster.broker_down(1).unwrap();
    assert_fails(opened(source(&topic).text(), &Run::default(), None), &["cannot reach Kafka", &topic.brokers]);
}

#[test]
#[ignore = "needs Kafka"]
fn a_missing_topic_is_named() {
    let topic = Topic { brokers: brokers(), name: "absent".into() };
    assert_fails(opened(source(&topic).text(), &Run::default(), None), &["`absent` does not exist"]);
    assert_fails(kafka::sink(brokers(), "absent").text().open(&Run::default(), "out"), &["`absent` does not exist"]);
}

#[cfg(feature = "kafka-tls")]
#[test]
#[ignore = "needs Kafka"]
fn sasl_over_tls_reads_and_writes_and_a_wrong_password_is_not_shown() {
    let variable = |name| std::env::var(format!("KAFKA_TLS_{name}")).unwrap();
    let topic = Topic::new(1);
    let settings = |mechanism: &str, password: String| {
        [
            ("bootstrap.servers", variable("BROKERS")),
            ("security.protocol", "SASL_SSL".into()),
            ("ssl.ca.location", variable("CA")),
            ("sasl.mechanism", mechanism.into()),
            ("sasl.username", variable("USER")),
            ("sasl.password", password),
        ]
    };
    let secure = |settings: [_; 6]| {
        settings.into_iter().fold(source(&topic).text(), |source, (key, value)| source.set(key, value))
    };
    let sink = kafka::sink("", &topic.name).text();
    let mut sink =
        settings("PLAIN", variable("PASSWORD")).into_iter().fold(sink, |sink, (key, value)| sink.set(key, value));
    sink.open(&checkpointed("c", 1), "out").unwrap();
    commit(&mut sink, 1, ["a"]).unwrap();
    let mut reader = opened(secure(settings("SCRAM-SHA-512", variable("PASSWORD"))), &Run::default(), None).unwrap();
    assert_eq!(await_lines(&mut reader, 1), ["a"]);
    let refused = opened(secure(settings("PLAIN", "hunter2".into())), &Run::default(), None);
    assert!(!assert_fails(refused, &["uthentication"]).contains("hunter2"));
}
