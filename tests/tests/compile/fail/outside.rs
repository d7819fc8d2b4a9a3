use streaming_core::Running;
use streaming_core::prelude::*;

#[derive(Clone)]
struct Reply;

stream! {
    #[batch(1s)]
    fn unnamed(numbers: DStream<u32>) {
        numbers.map_async(async |number| Ok(number)).print();
        numbers.map(|number| number).retries(3).print();
    }

    #[batch(1s)]
    fn unlogged(numbers: DStream<u32>) {
        let replies: DStream<Reply> = numbers.map_async(async |_| Ok(Reply));
        replies.count().print();
    }

    #[batch(1s)]
    fn tables(pairs: DStream<(u32, u32)>) {
        let stream: DStream<(u32, u32)> = refreshed(1min, || Ok([(1, 2)]));
        let never: Table<u32, u32> = refreshed(|| Ok([(1, 2)]));
        let borrowing: Table<u32, &str> = refreshed(1min, || Ok([(1, "one")]));
        pairs.union(stream).lookup(never).lookup(borrowing).print();
    }

    #[batch(1s)]
    fn misloaded(pairs: DStream<(u32, u32)>) {
        let table: Table<u32, u32> = refreshed(1min, || Ok([(1_u64, 2)]));
        pairs.lookup(table).print();
    }

    #[batch(1s)]
    fn counting(pairs: DStream<(u32, u32)>) {
        let counts: DStream<(u32, usize)> = pairs.update_state_by_key(|new, _| Some(new.len()));
        counts.print();
    }
}

fn read(running: &Running) {
    running.state(counting::Pairs);
    _ = running.state(counting::Counts).get("one");
}

fn main() {
    _ = read;
}
