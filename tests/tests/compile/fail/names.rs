use streaming_core::prelude::*;

stream! {
    #[batch(1s)]
    fn streams(lines: DStream<&str>, limit: usize, out: Sink<usize>) {
        let words: DStream<&str> = line.flat_map(|line| line.split(' '));
        let early: DStream<usize> = late.map(|length| length + 1);
        let late: DStream<usize> = words.map(str::len);
        let late: DStream<u64> = late.count();
        let doubled = early.map(|length| length * 2);
        doubled.print();
        doubled.write_to(ot);
        limit.print();
        late.print();
    }

    #[batch(1s)]
    fn operators(pairs: DStream<(&str, u64)>) {
        pairs.reduceByKey(|a, b| a + b).print();
        pairs.distinct().print();
        pairs.frobnicate().print();
        pairs.count.print();
    }

    #[batch(1s)]
    fn arguments(pairs: DStream<(&str, u64)>) {
        pairs.map().print();
        pairs.filter(true).print();
        pairs.repartition(0).print();
        pairs.union(|pair| pair).print();
        pairs.map::<u64>(|pair| pair.1).print();
        pairs.timeout(1s).print();
        pairs.count().dead_letters().print();
        let seen: DStream<u64> = pairs.map_with_state(|_, _, _| 1);
        seen.state_snapshots().print();
    }
}

fn main() {
    let (out, _) = memory::sink::<usize>();
    let _ = StreamingContext::new().start(streams(memory::source([["a"]]).text(), 1, out));
    let _ = (streams::Words, streams::Late, arguments::Seen);
}
