use std::time::Duration;

use streaming_core::prelude::*;

stream! {
    fn every_ten(numbers: DStream<u64>) -> DStream<u64> {
        numbers.window(30s, 10s)
    }

    fn last(numbers: DStream<u64>, length: Duration) -> DStream<u64> {
        numbers.window(length)
    }

    fn nested(numbers: DStream<u64>) -> DStream<u64> {
        last(numbers, 5s)
    }

    #[batch(3s)]
    fn slides_into_fragments(numbers: DStream<u64>) {
        let slow: DStream<u64> = every_ten(numbers);
        let recent: DStream<u64> = nested(numbers);
        slow.union(recent).print();
    }

    #[batch(1s)]
    fn slides_out_of_fragments(numbers: DStream<u64>) {
        let slow: DStream<u64> = every_ten(numbers);
        let recent: DStream<u64> = slow.window(15s);
        let elsewhere: DStream<(&str, u64)> = streaming_elsewhere::totals(numbers.map(|number| ("a", number)), 1500ms);
        numbers.union(slow).print();
        recent.print();
        elsewhere.print();
    }

    fn misspelled(numbers: DStream<u64>) -> DStream<u64> {
        numbers.mapp(|number| number + 1)
    }

    fn with_a_sink(numbers: DStream<u64>, out: Sink<u64>) -> DStream<u64> {
        numbers
    }

    #[batch(1s)]
    fn calls_broken_fragments(numbers: DStream<u64>) {
        let first: DStream<u64> = misspelled(numbers);
        let second: DStream<u64> = with_a_sink(first, ());
        second.print();
    }

    #[batch(1s)]
    fn calls_wrongly(lines: DStream<&str>, numbers: DStream<u64>) {
        let of_text: DStream<u64> = every_ten(lines);
        let too_few: DStream<u64> = last(numbers);
        let as_text: DStream<String> = every_ten(numbers);
        of_text.print();
        too_few.print();
        as_text.print();
    }
}

fn main() {}
