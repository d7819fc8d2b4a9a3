//! Whole messages, as they are read and as they are written.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::packed::{push_field, take_field};

/// A message that was read, with its key decoded into `K` and its value into `V`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message<'b, K, V> {
    /// The topic's name.
    pub topic: &'b str,
    /// The partition's number within the topic.
    pub partition: i32,
    /// The message's place in the partition.
    pub offset: i64,
    /// Milliseconds since the Unix epoch, if the message has a timestamp.
    pub timestamp: Option<i64>,
    /// `None` for a null key, which differs from an empty one.
    pub key: Option<K>,
    /// `None` for a tombstone.
    pub value: Option<V>,
    /// The message's headers.
    #[serde(borrow)]
    pub headers: Headers<'b>,
}

impl<K, V> Message<'_, K, V> {
    /// A message of no topic, for testing a pipeline without a broker.
    pub fn new(key: Option<K>, value: Option<V>) -> Self {
        Self { topic: "", partition: 0, offset: 0, timestamp: None, key, value, headers: Headers::default() }
    }
}

/// A message's headers, in order. A name may occur twice, and a value may be null.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Headers<'b>(pub(super) &'b [u8]);

impl<'b> Headers<'b> {
    /// Each header's name and value.
    pub fn iter(self) -> impl Iterator<Item = (&'b str, Option<&'b [u8]>)> {
        let mut rest = self.0;
        std::iter::from_fn(move || Some((str::from_utf8(take_field(&mut rest)??).ok()?, take_field(&mut rest)?)))
    }

    /// The value of the last header called `name`, unless it is null.
    pub fn get(self, name: &str) -> Option<&'b [u8]> {
        self.iter().filter(|header| header.0 == name).last()?.1
    }
}

impl fmt::Debug for Headers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(name, value)| (name, value.map(String::from_utf8_lossy)))).finish()
    }
}

pub(super) fn push_header(headers: &mut Vec<u8>, name: &str, value: Option<&[u8]>) {
    push_field(headers, Some(name.as_bytes()));
    push_field(headers, value);
}

/// A message to be written.
///
/// ```
/// use streaming_core::kafka::Record;
///
/// let update = Record::new(Some("ada"), Some(3)).header("source", "billing").timestamp(1_700_000_000_000);
/// let tombstone = Record::<_, u64>::new(Some("ada"), None);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record<'b, K, V> {
    pub(super) key: Option<K>,
    pub(super) value: Option<V>,
    pub(super) timestamp: Option<i64>,
    pub(super) headers: Cow<'b, [u8]>,
}

impl<'b, K, V> Record<'b, K, V> {
    /// A record without headers. Without a key it may go to any partition; without a value it is a tombstone.
    pub fn new(key: Option<K>, value: Option<V>) -> Self {
        Self { key, value, timestamp: None, headers: Cow::default() }
    }

    /// Sets the timestamp, in milliseconds since the Unix epoch and above 0. By default it is the time of sending.
    #[must_use]
    pub fn timestamp(mut self, millis: i64) -> Self {
        self.timestamp = Some(millis);
        self
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        push_header(self.headers.to_mut(), name, Some(value.as_ref()));
        self
    }

    /// Replaces the headers by those of a message that was read, without copying them.
    #[must_use]
    pub fn headers(mut self, headers: Headers<'b>) -> Self {
        self.headers = Cow::Borrowed(headers.0);
        self
    }
}

impl<'b, K, V> From<Message<'b, K, V>> for Record<'b, K, V> {
    fn from(message: Message<'b, K, V>) -> Self {
        let timestamp = message.timestamp.filter(|&millis| millis > 0);
        Self { timestamp, ..Self::new(message.key, message.value) }.headers(message.headers)
    }
}

impl<K, V> From<(K, V)> for Record<'_, K, V> {
    fn from((key, value): (K, V)) -> Self {
        Self::new(Some(key), Some(value))
    }
}
