use streaming_core::prelude::*;

stream! {
    #[batch(1s)]
    fn constants(numbers: DStream<u64>) {
        let min = 5;
        let length = std::time::Duration::from_secs(2);
        let large: DStream<u64> = numbers.filter(|number| *number > min).window(length);
        large.print();
    }

    #[batch(1s)]
    fn generic<T>(numbers: DStream<T>) {
        numbers.print();
    }
}

// The caller gets no warning of its own.
fn main() {
    let context = StreamingContext::new();
    let graph = generic(memory::source([["1"]]).text());
    context.run_until_caught_up(graph).unwrap();
}
