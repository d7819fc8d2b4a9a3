//! A slow process holds the sources back.

use std::net::TcpListener;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use streaming_core::prelude::*;

const CAPACITY: u64 = 100;
const RECORDS: u64 = 4000;

stream!(
    #[batch(1ms)]
    fn scatter(numbers: DStream<u64>, out: Sink<(u64, u64)>) {
        numbers.map(|number| (number, 1)).reduce_by_key(|a, b| a + b).write_to(out);
    }
);

/// By itself, process 0 would take in all the input long before process 1 had written its half.
#[test]
fn a_fast_process_takes_no_more_input_than_a_slow_one_has_room_for() {
    static WRITTEN: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
    let written = || WRITTEN.iter().map(|count| count.load(SeqCst)).sum::<u64>();
    let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let (addresses, checkpoint) = (ports.map(|port| port.local_addr().unwrap()), tempfile::tempdir().unwrap());
    let start = |index: usize| {
        let (sender, numbers) = memory::channel::<u64>(CAPACITY as usize);
        let out = memory::for_each(move |_: (u64, u64)| {
            thread::sleep(Duration::from_millis(index as u64));
            WRITTEN[index].fetch_add(1, SeqCst);
        });
        let context = StreamingContext::new().handle_signals(false).checkpoint(checkpoint.path());
        let cluster = Cluster::new(index, addresses).unwrap();
        (sender, context.cluster(cluster).start(scatter(numbers.cloned(), out)).unwrap())
    };
    let ((sender, fast), (_, slow)) = thread::scope(|scope| {
        let slow = scope.spawn(|| start(1));
        (start(0), slow.join().unwrap())
    });
    for number in 0..RECORDS {
        sender.send(number).unwrap();
        // The channel, the batch that is logged ahead, and the one in hand.
        assert!(number < written() + 3 * CAPACITY, "{number} were taken in, and {} written", written());
    }
    fast.stop().unwrap();
    slow.await_termination().unwrap();
    assert_eq!(written(), RECORDS);
    assert!(WRITTEN[1].load(SeqCst) > RECORDS / 3);
}
