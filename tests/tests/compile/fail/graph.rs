use streaming_core::prelude::*;

stream! {
    #[batch(1s)]
    fn no_output(lines: DStream<&str>) {
        let lengths: DStream<usize> = lines.map(str::len);
    }

    #[batch(1s)]
    fn dead_ends(lines: DStream<&str>, spare: DStream<&str>, out: Sink<&str>) {
        let lengths: DStream<usize> = lines.map(str::len);
        lines.filter(|line| line.is_empty());
        lines.print();
    }

    #[batch(0s)]
    fn zero(numbers: DStream<u64>) {
        let none: DStream<u64> = numbers.window(0s);
        let bare: DStream<u64> = numbers.window(30);
        none.union(bare).print();
    }

    #[batch(2s)]
    fn slides(numbers: DStream<u64>) {
        let odd: DStream<u64> = numbers.window(5s, 3s);
        let slow: DStream<u64> = numbers.window(8s, 4s);
        numbers.union(slow).print();
        odd.print();
    }

    #[batch(1s)]
    fn unnamed_state(numbers: DStream<u64>) {
        numbers.window(2s).print();
        let recent = numbers.count_by_window(2s);
        recent.print();
    }

    #[batch(1s)]
    fn mistakes_of_both_kinds(lines: DStream<&str>, mut total: usize) {
        let words: DStream<&str> = lines.flatMap(|line| line.split(' '));
        let lengths: DStream<usize> = words.map(|word| word.trim());
        lengths.inspect(|length| total += length).print();
    }

    fn no_interval(lines: DStream<&str>) {
        lines.print();
    }

    #[batch(1s)]
    fn generic<T>(records: DStream<T>) {
        records.print();
    }
}

fn main() {
    let lines = || memory::source([["a"]]).text();
    let _ = (no_output(lines()).plan(), no_output::Lengths);
    let _ = dead_ends(lines(), lines(), memory::sink::<String>().0);
    let _ = StreamingContext::new().start(no_interval(lines()));
    let _ = (StreamingContext::new().start(generic(lines())), generic::Records);
}
