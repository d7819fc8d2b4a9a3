use std::rc::Rc;

use streaming_core::prelude::*;

stream! {
    #[batch(1s)]
    fn keys(numbers: DStream<u64>, prices: DStream<(f64, u64)>, names: DStream<(&str, u64)>) {
        numbers.reduce_by_key(|a, b| a + b).print();
        prices.reduce_by_key(|a, b| a + b).print();
        names.join(numbers.map(|number| (number, 1))).print();
    }

    #[batch(1s)]
    fn declared(lines: DStream<&str>, out: Sink<u64>) {
        let lengths: DStream<usize> = lines.map(|line| line.trim());
        let words: DStream<String> = lines.flat_map(|line| line.split(' '));
        lengths.print();
        words.write_to(out);
    }

    #[batch(1s)]
    fn effects(lines: DStream<&str>) {
        lines.foreach_rdd(|rdd| rdd.count());
    }

    #[batch(1s)]
    fn not_shared(lines: DStream<&str>) {
        let counted: DStream<Rc<str>> = lines.map(Rc::from);
        counted.print();
        counted.count().print();
    }

    #[batch(1s)]
    fn copies(lines: DStream<&str>, out: Sink<&str>) {
        lines.write_to(out);
    }
}

fn main() {
    let _ = copies(memory::source([["a"]]).text(), memory::for_each(|_: u64| ()));
}
