//! Client settings: our defaults, the user's on top, and those that the guarantee fixes.

use rdkafka::config::{ClientConfig, FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;

use super::client::Observer;
use crate::{Error, Result};

/// A setting whose other values would lose or repeat records.
pub(super) struct Fixed {
    pub key: &'static str,
    /// The values that do no harm. The first is set; with none, the key is ours to set.
    pub allowed: &'static [&'static str],
    pub reason: &'static str,
}

/// librdkafka's second names. It applies settings in no order, so each must be held under one name.
const ALIASES: &[(&str, &str)] = &[
    ("metadata.broker.list", "bootstrap.servers"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("auto.commit.enable", "enable.auto.commit"),
    ("request.required.acks", "acks"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("compression.codec", "compression.type"),
    ("delivery.timeout.ms", "message.timeout.ms"),
];

/// What the user has set. It has no `Debug`, since it holds secrets.
#[derive(Clone)]
pub(super) struct Settings(ClientConfig);

impl Settings {
    pub fn new(brokers: &str) -> Self {
        let mut settings = Self(ClientConfig::new());
        settings.set("bootstrap.servers", brokers);
        settings
    }

    pub fn set(&mut self, key: &str, value: &str) {
        // librdkafka takes the settings of a topic with or without this prefix.
        let key = key
            .strip_prefix("topic.")
            .filter(|rest| !rest.starts_with("metadata.") && *rest != "blacklist")
            .unwrap_or(key);
        let key = ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, name)| name);
        self.0.set(key, value);
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)
    }

    pub fn remove(&mut self, key: &str) {
        self.0.remove(key);
    }

    pub fn brokers(&self) -> &str {
        self.get("bootstrap.servers").unwrap_or_default()
    }

    /// Adds the `defaults` that are not set, and refuses to differ from `fixed`.
    pub fn complete(&self, defaults: &[(&str, &str)], fixed: &[Fixed]) -> Result<Self> {
        if self.brokers().trim().is_empty() {
            return Err(Error::new("no Kafka broker is given: name one as `host:port`"));
        }
        let mut all = self.clone();
        for (key, value) in defaults.iter().filter(|(key, _)| self.get(key).is_none()) {
            all.set(key, value);
        }
        for Fixed { key, allowed, reason } in fixed {
            if let Some(value) = self.get(key).filter(|value| !allowed.iter().any(|ok| ok.eq_ignore_ascii_case(value)))
            {
                return Err(Error::new(format_args!("the Kafka setting `{key}={value}` is refused: {reason}")));
            }
            if let Some(value) = allowed.first() {
                all.set(key, value);
            }
        }
        Ok(all)
    }

    pub fn create<C: FromClientConfigAndContext<Observer>>(&self) -> Result<C> {
        let mut config = self.0.clone();
        config.set_log_level(RDKafkaLogLevel::Debug);
        config.create_with_context(Observer::default()).map_err(|error| match error {
            // This error's own text ends with the value, which may be a password under a misspelt key.
            KafkaError::ClientConfig(_, reason, key, _) => {
                let needs_tls = !cfg!(feature = "kafka-tls") && reason.contains("OpenSSL");
                let hint = if needs_tls { "; turn on the Cargo feature `kafka-tls`" } else { "" };
                Error::new(format_args!("the Kafka setting `{key}` is wrong: {}{hint}", self.redact(reason)))
            }
            KafkaError::Nul(_) => Error::new("a Kafka setting holds a zero byte"),
            other => Error::new(format_args!("the Kafka settings are wrong: {}", self.redact(other.to_string()))),
        })
    }

    fn redact(&self, text: String) -> String {
        let is_secret =
            |key: &str| ["password", "passphrase", "secret", ".pem", ".config"].iter().any(|s| key.contains(s));
        let settings = self.0.config_map();
        let secrets = settings.iter().filter(|(key, value)| is_secret(key) && !value.is_empty());
        secrets.fold(text, |text, (_, value)| text.replace(&**value, "[hidden]"))
    }
}
