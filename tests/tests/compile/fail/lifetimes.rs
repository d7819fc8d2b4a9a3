use streaming_core::prelude::*;

#[derive(Debug)]
struct Click<'a>(&'a str);

stream! {
    #[batch(1s)]
    fn hidden(clicks: DStream<Click>) {
        clicks.print();
    }
}

fn main() {}
