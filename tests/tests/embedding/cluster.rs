use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crossbeam::channel;
use futures_executor::block_on;
use streaming_core::memory::Collected;
use streaming_core::prelude::*;
use streaming_core::{ManualClock, ReadError, Running, testing};

use crate::support::{PATIENCE, SECOND};

/// Gives another answer each time it is asked.
#[derive(Default)]
struct Outside {
    loads: AtomicU64,
    calls: AtomicU64,
}

type Enriched = (u64, (Option<u64>, u64));

stream! {
    #[batch(1s)]
    fn enrich(keys: DStream<u64>, outside: Arc<Outside>, crash_at: u64, out: Sink<Enriched>) {
        let versions: Table<u64, u64> = refreshed(1s, || {
            let version = outside.loads.fetch_add(1, SeqCst);
            Ok((0..40).map(move |key| (key, version)))
        });
        let asked: DStream<Enriched> = keys
            .map(|key| (key, ()))
            .lookup(versions)
            .map_async(async |(key, ((), version))| Ok((key, (version, outside.calls.fetch_add(1, SeqCst)))));
        let seen: DStream<()> = asked.map_with_state::<u64, u64>(|_, _, count| *count.or_default() += 1);
        asked.write_to(out);
        seen.foreach_rdd(|_, time| if time.as_millis() == *crash_at { Err("crash") } else { Ok(()) });
    }
}

fn graph(outside: &Arc<Outside>, crash_at: u64, out: &Collected<Enriched>) -> impl Graph + use<> {
    enrich(memory::source(vec![Vec::from_iter(0..40); 2]).cloned(), outside.clone(), crash_at, out.sink())
}

fn start_both<G: Graph + 'static>(checkpoint: &Path, graph: impl Fn() -> G) -> ([Running; 2], impl Fn()) {
    let addresses = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|port| port.local_addr().unwrap());
    let (clock, (completed, batches)) = (ManualClock::new(), channel::unbounded());
    let starting = [0, 1].map(|index| {
        let (context, completed) = (testing::context().checkpoint(checkpoint).clock(clock.clone()), completed.clone());
        let context = context.cluster(Cluster::new(index, addresses).unwrap());
        context.on_batch_completed(move |_| _ = completed.send(())).start_async(graph())
    });
    let tick = move || {
        clock.advance(SECOND);
        (0..2).for_each(|_| _ = batches.recv_timeout(PATIENCE));
    };
    (starting.map(|starting| block_on(starting).unwrap()), tick)
}

#[test]
fn processes_share_the_table_split_the_keys_and_leave_answers_that_one_process_replays() {
    let (checkpoint, outside, out) = (tempfile::tempdir().unwrap(), Arc::default(), testing::output());
    let (both, tick) = start_both(checkpoint.path(), || graph(&outside, 2000, &out));
    tick();
    let mut own = [0; 2];
    for (index, key) in (0..2).flat_map(|index| (0..40).map(move |key| (index, key))) {
        assert_eq!(both[index].state(enrich::Versions).get(key).unwrap(), Some(0));
        match both[index].state(enrich::Seen).get(key) {
            Ok(Some(1)) => own[index] += 1,
            Err(ReadError::Elsewhere { process }) => {
                assert_eq!(both[process].state(enrich::Seen).get(key).unwrap(), Some(1))
            }
            other => panic!("{other:?}"),
        }
    }
    assert!(own[0] + own[1] == 40 && own.iter().all(|&keys| keys > 5), "{own:?}");
    tick();
    both.into_iter().for_each(|running| _ = running.stop().unwrap_err());

    let again = testing::output();
    testing::context().checkpoint(checkpoint.path()).run_until_caught_up(graph(&outside, 0, &again)).unwrap();
    let [mut first, mut replayed] = [out.take(), again.take()];
    first.sort_unstable();
    replayed.sort_unstable();
    assert!(first.iter().map(|(_, (version, _))| *version).eq([Some(0), Some(1)].repeat(40)));
    assert_eq!((replayed, outside.loads.load(SeqCst), outside.calls.load(SeqCst)), (first, 2, 80));
}
