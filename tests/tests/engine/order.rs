//! Results do not depend on the number of threads.

use rand::prelude::*;
use streaming_core::prelude::*;

use crate::support::{assert_same, run};
use crate::workload::Shape;

stream!(
    #[batch(1s)]
    fn float_sums(pairs: DStream<(&str, u32)>, out: Sink<(&str, u64)>) {
        // Of such different sizes that any other order of adding them rounds differently.
        let floats: DStream<(&str, f64)> = pairs.map_values(|value| 1.03_f64.powi(value as i32));
        let windowed: DStream<(&str, f64)> = floats.reduce_by_key_and_window(|a, b| a + b, 2s);
        let updated: DStream<(&str, f64)> =
            floats.update_state_by_key(|values, sum| values.iter().copied().chain(sum).reduce(|a, b| a + b));
        let mapped: DStream<(&str, f64)> = floats
            .map_with_state::<&str, f64>(|key, value, sum| {
                *sum.or_default() += value.unwrap_or(0.1);
                (key, *sum.or_default())
            })
            .timeout(1s);
        floats
            .reduce_by_key(|a, b| a + b)
            .union(windowed)
            .union(updated)
            .union(mapped)
            .union(floats.join(windowed).map_values(|(a, b)| a - b))
            .union(floats.values().reduce(|a, b| a + b).map(|sum| ("all", sum)))
            .union(floats.reduce_by_key(|a, b| a + b).values().reduce(|a, b| a + b).map(|sum| ("keys", sum)))
            .union(mapped.state_snapshots().values().reduce(|a, b| a + b).map(|sum| ("state", sum)))
            .map_values(f64::to_bits)
            .write_to(out);
    }
);

#[test]
fn records_their_order_and_float_sums_are_the_same_on_any_number_of_threads() {
    let random = &mut StdRng::seed_from_u64(1);
    let batches = [Shape::LongTail, Shape::Few, Shape::Churn].map(|shape| shape.batch(0, random));
    let results = |threads| {
        let (out, seen) = memory::sink::<(String, u64)>();
        run(threads, float_sums(memory::source(&batches).borrowed(), out)).unwrap();
        seen.records()
    };
    let alone = results(1);
    assert!(alone.len() > 100_000);
    assert_same(results(2), alone.clone());
    assert_same(results(7), alone);
}
