//! The runtime's part, with a thread for each process and data in memory.

mod endings;
mod rescaling;
mod results;

use std::net::TcpListener;
use std::thread;

use rand::prelude::*;
use streaming_core::ManualClock;
use streaming_core::prelude::*;

type Batches = Vec<Vec<(String, u32)>>;

/// What `process` gives in each of so many processes.
fn on<T: Send>(count: usize, process: impl Fn(usize, StreamingContext<ManualClock>) -> T + Sync) -> Vec<T> {
    let ports: Vec<_> = (0..count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    let peers: Vec<_> = ports.into_iter().map(|port| port.local_addr().unwrap()).collect();
    let context = |index| StreamingContext::new().cluster(Cluster::new(index, &peers).unwrap()).threads(1 + index % 2);
    thread::scope(|scope| {
        let (process, context) = (&process, &context);
        let spawn = |index| scope.spawn(move || process(index, context(index).clock(ManualClock::new())));
        (0..count).map(spawn).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Empty batches, small ones, and one that takes several tasks. Values rise by about 1,000 in each.
fn batches(seed: u64) -> Batches {
    let random = &mut StdRng::seed_from_u64(seed);
    let mut record =
        |batch: u32| (format!("key {}", random.random_range(0..300)), batch * 1000 + random.random_range(0..1000));
    (0_u32..)
        .zip([40, 0, 1, 6000, 200, 90])
        .map(|(batch, records)| (0..records).map(|_| record(batch)).collect())
        .collect()
}

/// A sum that tells the order of its terms.
fn chained(sum: u32, value: u32) -> u32 {
    sum.wrapping_mul(31).wrapping_add(value)
}
