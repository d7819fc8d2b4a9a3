//! The calls of librdkafka that the `rdkafka` crate does not wrap. All of the connector's `unsafe` is here.

use std::ffi::{CStr, CString, c_int, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::time::{Duration, Instant};

use rdkafka::bindings as sys;
use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::types::RDKafkaRespErr;

use super::client::{Observer, REQUEST_TIMEOUT};
use super::packed::Raw;
use crate::{Error, Result};

fn millis(duration: Duration) -> c_int {
    c_int::try_from(duration.as_millis()).unwrap_or(c_int::MAX)
}

fn code(error: RDKafkaRespErr) -> Option<Code> {
    (error != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR).then(|| error.into())
}

fn c_name(topic: &str) -> Result<CString> {
    CString::new(topic).map_err(|_| Error::new(format_args!("{topic:?} is not a name for a Kafka topic")))
}

/// # Safety
/// `data` is null, or points to `len` bytes that live for `'a`.
#[inline]
unsafe fn nullable<'a>(data: *const c_void, len: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!data.is_null()).then(|| unsafe { std::slice::from_raw_parts(data.cast(), len) })
}

/// Sends what is queued at once, and waits until it is delivered. A small batch takes 1 ms this way, 6.6 ms by
/// polling, which waits out `linger.ms`, and 100 ms with the crate's own `flush`.
pub(super) fn flush(client: &Client<Observer>, timeout: Duration) -> bool {
    // SAFETY: the client is alive, and the call is thread-safe.
    code(unsafe { sys::rd_kafka_flush(client.native_ptr(), millis(timeout)) }).is_none()
}

/// Queues the keys and values of `records`, without timestamps or headers. The crate's `send` costs each record a
/// look-up of the topic, locks and clock readings, and is two thirds as fast.
///
/// Gives the index of the first that was refused. If that was for lack of room, none after it was queued either.
pub(super) fn produce(client: &Client<Observer>, topic: &str, records: &[Raw<'_>]) -> Result<(), (usize, Code)> {
    const BY_PARTITIONER: i32 = -1;
    let pointer = |field: Option<&[u8]>| field.map_or(ptr::null_mut(), |bytes| bytes.as_ptr().cast_mut().cast());
    let message = |raw: &Raw<'_>| sys::rd_kafka_message_t {
        err: RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR,
        rkt: ptr::null_mut(),
        partition: BY_PARTITIONER,
        payload: pointer(raw.value),
        len: raw.value.map_or(0, <[u8]>::len),
        key: pointer(raw.key),
        key_len: raw.key.map_or(0, <[u8]>::len),
        offset: 0,
        _private: ptr::null_mut(),
    };
    let mut messages: Vec<_> = records.iter().map(message).collect();
    let count = c_int::try_from(messages.len()).map_err(|_| (0, Code::InvalidArgument))?;
    let name = c_name(topic).map_err(|_| (0, Code::InvalidTopic))?;
    // SAFETY: the topic's handle is checked for null. The array has `count` entries, whose keys and values are only
    // read, and are copied before the call returns.
    unsafe {
        let handle = sys::rd_kafka_topic_new(client.native_ptr(), name.as_ptr(), ptr::null_mut());
        if handle.is_null() {
            return Err((0, code(sys::rd_kafka_last_error()).unwrap_or(Code::InvalidTopic)));
        }
        sys::rd_kafka_produce_batch(handle, BY_PARTITIONER, sys::RD_KAFKA_MSG_F_COPY, messages.as_mut_ptr(), count);
        sys::rd_kafka_topic_destroy(handle);
    }
    messages.iter().enumerate().try_for_each(|(at, message)| code(message.err).map_or(Ok(()), |code| Err((at, code))))
}

/// A partition's end, as the last fetch from it said. This asks no broker.
pub(super) fn known_end(client: &Client<Observer>, topic: &str, partition: i32) -> Option<i64> {
    let (name, mut low, mut high) = (c_name(topic).ok()?, 0, 0);
    // SAFETY: the client and the name are alive, and the call is thread-safe.
    let error = unsafe {
        sys::rd_kafka_get_watermark_offsets(client.native_ptr(), name.as_ptr(), partition, &raw mut low, &raw mut high)
    };
    (code(error).is_none() && high >= 0).then_some(high)
}

/// A queue of our own, which only the thread that made it reads.
pub(super) struct Queue<'c> {
    client: &'c Client<Observer>,
    queue: *mut sys::rd_kafka_queue_t,
}

impl<'c> Queue<'c> {
    pub fn new(client: &'c Client<Observer>) -> Self {
        // SAFETY: the client outlives the queue.
        Self { client, queue: unsafe { sys::rd_kafka_queue_new(client.native_ptr()) } }
    }

    /// Has a partition's messages and errors arrive here, apart from the client's logs.
    pub fn attach(&self, topic: &str, partition: i32) -> Result<()> {
        let name = c_name(topic)?;
        // SAFETY: the partition's queue is checked for null, and forwarding outlasts our handle on it.
        unsafe {
            let source = sys::rd_kafka_queue_get_partition(self.client.native_ptr(), name.as_ptr(), partition);
            if source.is_null() {
                return Err(Error::new(format_args!("cannot read Kafka topic `{topic}`, partition {partition}")));
            }
            sys::rd_kafka_queue_forward(source, self.queue);
            sys::rd_kafka_queue_destroy(source);
        }
        Ok(())
    }

    /// Waits up to `timeout` for one message, and fills the spare capacity of `into` with what else is there.
    /// The crate's `poll` costs an allocation and a clock reading for each, and drains short messages a third as fast.
    pub fn take(&self, timeout: Duration, into: &mut Vec<Fetched<'c>>) {
        for (most, timeout) in [(1, timeout), (usize::MAX, Duration::ZERO)] {
            let spare = into.spare_capacity_mut();
            let room = most.min(spare.len());
            // SAFETY: `Fetched` is a transparent pointer, and the call initialises as many as it returns, up to `room`.
            unsafe {
                let taken =
                    sys::rd_kafka_consume_batch_queue(self.queue, millis(timeout), spare.as_mut_ptr().cast(), room);
                if taken <= 0 {
                    return;
                }
                into.set_len(into.len() + taken.cast_unsigned());
            }
        }
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and the client is still alive.
        unsafe { sys::rd_kafka_queue_destroy(self.queue) }
    }
}

/// A message, the end of a partition, or an error.
#[repr(transparent)]
pub(super) struct Fetched<'c>(*mut sys::rd_kafka_message_t, PhantomData<&'c ()>);

impl Fetched<'_> {
    #[inline]
    fn fields(&self) -> &sys::rd_kafka_message_t {
        // SAFETY: the message lives until we are dropped.
        unsafe { &*self.0 }
    }

    pub fn address(&self) -> usize {
        self.0.addr()
    }

    #[inline]
    pub fn error(&self) -> Option<Code> {
        code(self.fields().err)
    }

    pub fn error_text(&self) -> String {
        // An error's text takes the place of the value.
        String::from_utf8_lossy(self.value().unwrap_or_default()).into_owned()
    }

    #[inline]
    pub fn is_beside(&self, other: &Self) -> bool {
        (self.fields().rkt, self.fields().partition) == (other.fields().rkt, other.fields().partition)
    }

    pub fn topic(&self) -> Option<&str> {
        // SAFETY: a message holds a reference on its topic, if it has one, and a topic owns its name.
        (!self.fields().rkt.is_null())
            .then(|| unsafe { CStr::from_ptr(sys::rd_kafka_topic_name(self.fields().rkt)) })?
            .to_str()
            .ok()
    }

    pub fn partition(&self) -> i32 {
        self.fields().partition
    }

    #[inline]
    pub fn offset(&self) -> i64 {
        self.fields().offset
    }

    /// -1 if there is none.
    #[inline]
    pub fn timestamp(&self) -> i64 {
        // SAFETY: the message is alive, and the second argument may be null.
        unsafe { sys::rd_kafka_message_timestamp(self.0, ptr::null_mut()) }
    }

    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        // SAFETY: the message owns its key.
        unsafe { nullable(self.fields().key, self.fields().key_len) }
    }

    #[inline]
    pub fn value(&self) -> Option<&[u8]> {
        // SAFETY: the message owns its value.
        unsafe { nullable(self.fields().payload, self.fields().len) }
    }

    pub fn for_each_header(&self, mut each: impl FnMut(&str, Option<&[u8]>)) {
        let (mut headers, mut name, mut value, mut len) = (ptr::null_mut(), ptr::null(), ptr::null(), 0);
        // SAFETY: the message owns its headers, and each call sets its results unless it returns an error.
        unsafe {
            if code(sys::rd_kafka_message_headers(self.0, &raw mut headers)).is_some() {
                return;
            }
            let mut index = 0;
            while code(sys::rd_kafka_header_get_all(headers, index, &raw mut name, &raw mut value, &raw mut len))
                .is_none()
            {
                each(&CStr::from_ptr(name).to_string_lossy(), nullable(value, len));
                index += 1;
            }
        }
    }
}

impl Drop for Fetched<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `Queue::take` made us the message's only owner.
        unsafe { sys::rd_kafka_message_destroy(self.0) }
    }
}

/// What the cluster says of a topic.
pub(super) struct Topic {
    pub name: String,
    /// Changes when the topic is created again. Zero on brokers before Kafka 2.8.
    pub id: u128,
    pub partitions: i32,
    pub error: Option<Code>,
}

/// Asks any broker for `topics`, which must be distinct, and says which answered. `give_up` is asked while none has.
pub(super) fn describe(
    client: &Client<Observer>,
    topics: &[String],
    mut give_up: impl FnMut() -> bool,
) -> Result<(i32, Vec<Topic>)> {
    topics.iter().try_for_each(|topic| c_name(topic).map(drop))?;
    let started = Instant::now();
    let mut is_waiting = || started.elapsed() < REQUEST_TIMEOUT && !give_up();
    // Left to itself the request waits for the controller, though any broker can answer it.
    let broker = loop {
        match client.fetch_metadata(topics.first().map(String::as_str), Duration::from_secs(1)) {
            Ok(metadata) if metadata.orig_broker_id() >= 0 => break metadata.orig_broker_id(),
            Ok(metadata) if !metadata.brokers().is_empty() => break metadata.brokers()[0].id(),
            _ if is_waiting() => std::thread::sleep(Duration::from_millis(20)),
            _ => return Err(no_answer()),
        }
    };
    Ok((broker, describe_at(client, broker, topics, is_waiting)?))
}

fn no_answer() -> Error {
    Error::new("no broker answered")
}

/// Asks one broker, in one round trip. The crate's metadata has no topic ids.
pub(super) fn describe_at(
    client: &Client<Observer>,
    broker: i32,
    topics: &[String],
    mut is_waiting: impl FnMut() -> bool,
) -> Result<Vec<Topic>> {
    let names = topics.iter().map(|topic| c_name(topic)).collect::<Result<Vec<_>>>()?;
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let replies = Queue::new(client);
    // SAFETY: the collection copies the names, and the request copies the collection and the options.
    unsafe {
        let collection = sys::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        let operation = sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS;
        let options = sys::rd_kafka_AdminOptions_new(client.native_ptr(), operation);
        sys::rd_kafka_AdminOptions_set_broker(options, broker, ptr::null_mut(), 0);
        sys::rd_kafka_DescribeTopics(client.native_ptr(), collection, options, replies.queue);
        sys::rd_kafka_AdminOptions_destroy(options);
        sys::rd_kafka_TopicCollection_destroy(collection);
    }
    while is_waiting() {
        // SAFETY: only this request answers on the queue, and its event is read before it is destroyed.
        unsafe {
            let event = sys::rd_kafka_queue_poll(replies.queue, 50);
            if !event.is_null() {
                let topics = described(event);
                sys::rd_kafka_event_destroy(event);
                return topics;
            }
        }
    }
    Err(no_answer())
}

/// # Safety
/// `event` is the live result of `DescribeTopics`.
unsafe fn described(event: *mut sys::rd_kafka_event_t) -> Result<Vec<Topic>> {
    // SAFETY: the event owns all that is read here, and the array has `count` entries.
    unsafe {
        if code(sys::rd_kafka_event_error(event)).is_some() {
            return Err(Error::new(CStr::from_ptr(sys::rd_kafka_event_error_string(event)).to_string_lossy()));
        }
        let mut count = 0;
        let all = sys::rd_kafka_DescribeTopics_result_topics(
            sys::rd_kafka_event_DescribeTopics_result(event),
            &raw mut count,
        );
        let topics = (0..count).map(|index| {
            let topic = *all.add(index);
            let mut partitions = 0;
            sys::rd_kafka_TopicDescription_partitions(topic, &raw mut partitions);
            let id = sys::rd_kafka_TopicDescription_topic_id(topic);
            let high = sys::rd_kafka_Uuid_most_significant_bits(id).cast_unsigned();
            let low = sys::rd_kafka_Uuid_least_significant_bits(id).cast_unsigned();
            Topic {
                name: CStr::from_ptr(sys::rd_kafka_TopicDescription_name(topic)).to_string_lossy().into_owned(),
                id: u128::from(high) << 64 | u128::from(low),
                partitions: i32::try_from(partitions).unwrap_or(i32::MAX),
                // Null stands for no error.
                error: code(sys::rd_kafka_error_code(sys::rd_kafka_TopicDescription_error(topic))),
            }
        });
        Ok(topics.collect())
    }
}
