use streaming_core::prelude::*;

stream! {
    #[batch(1s)]
    fn after_a_stream(lines: DStream<&str>) {
        let words: DStream<&str> = lines.
        let lengths: DStream<usize> = words.map(str::len);
        lengths.
    }

    #[batch(1s)]
    fn in_a_closure(lines: DStream<&str>) {
        let trimmed: DStream<&str> = lines.map(|line| line.);
        trimmed.print();
    }

    #[batch(1s)]
    fn no_semicolon(lines: DStream<&str>) {
        let lengths: DStream<usize> = lines.map(str::len)
        lengths.print();
    }

    #[batch(1s)]
    fn no_value(lines: DStream<&str>) {
        let lengths: DStream<usize> = lines + ;
        lengths.print();
    }
}

fn main() {
    let lines = || memory::source([["a"]]).text();
    let _ = (after_a_stream(lines()), in_a_closure(lines()), no_semicolon(lines()), no_value(lines()));
    let _ = (after_a_stream::Words, in_a_closure::Trimmed, no_semicolon::Lengths, no_value::Lengths);
}
