//! Writes the numbers from 0 on into the job's input while it runs. Those of one key share a partition or a file.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rdkafka::producer::Producer;
use streaming_core::Stop;
use streaming_tests::kafka::{TIMEOUT, Topic};

use super::target::job::KEYS;

const PARTITIONS: i64 = 5;

pub struct Feed {
    /// The topic or the directory.
    pub name: String,
    stop: Stop,
    thread: Option<JoinHandle<i64>>,
}

impl Feed {
    pub fn kafka() -> Self {
        let topic = Topic::new(PARTITIONS as i32);
        let producer = topic.producer(&[]);
        Self::start(topic.name.clone(), move |numbers| {
            for number in numbers {
                topic.send(&producer, (number % KEYS % PARTITIONS) as i32, None, Some(number.to_string().as_bytes()));
            }
            producer.flush(TIMEOUT).unwrap();
        })
    }

    pub fn files(directory: &Path) -> Self {
        let files: Vec<_> = (0..KEYS).map(|key| File::create(directory.join(key.to_string())).unwrap()).collect();
        Self::start(directory.display().to_string(), move |numbers| {
            numbers.for_each(|n| (&files[(n % KEYS) as usize]).write_all(format!("{n}\n").as_bytes()).unwrap());
        })
    }

    fn start(name: String, mut write: impl FnMut(std::ops::Range<i64>) + Send + 'static) -> Self {
        let stop = Stop::default();
        let stopped = stop.clone();
        let thread = thread::spawn(move || {
            let mut count = 0;
            while !stopped.wait(Duration::from_millis(120)) {
                write(count..count + 20);
                count += 20;
            }
            count
        });
        Self { name, stop, thread: Some(thread) }
    }

    /// Gives how many numbers were written.
    pub fn end(&mut self) -> usize {
        self.stop.request();
        self.thread.take().unwrap().join().unwrap() as usize
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.stop.request();
    }
}
