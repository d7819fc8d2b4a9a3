//! Long pipelines build and run under the compiler's default limits. The script `times` measures longer ones.

use streaming_core::prelude::*;

use crate::written;

stream! {
    fn next(numbers: DStream<u64>) -> DStream<u64> {
        numbers.map(|number| number + 1)
    }
}

/// A pipeline with a chain, a fragment and a diamond for each three names, each of which adds 1.
macro_rules! long {
    ($($parent:ident $called:ident $joined:ident)*; $first:ident $last:ident) => {
        stream! {
            #[batch(1s)]
            fn long(lines: DStream<&str>, out: Sink<u64>) {
                let $first: DStream<u64> = lines.map(|_| 0)$(.map(|$parent| $parent + 1).filter(|_| true))*;
                $(
                    let $called: DStream<u64> = next($parent);
                    let $joined: DStream<u64> = $called.filter(|_| false).union($called.map(|number| number + 1));
                )*
                $last.write_to(out);
            }
        }
    };
}

long!(a a1 b b b1 c c c1 d d d1 e e e1 f f f1 g g g1 h h h1 i i i1 j j j1 k k k1 l l l1 m m m1 n n n1 o o o1 p; a p);

#[test]
fn fifteen_fragments_and_diamonds_after_a_chain_of_thirty() {
    assert_eq!(written!(u64, [["a"]], |lines, out| long(lines, out)).unwrap(), [45]);
}
