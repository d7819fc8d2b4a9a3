//! Records that do not decode or map: failing on them, skipping them, and keeping them as dead letters.

use serde::Deserialize;
use streaming_core::memory::{Decoded, Given, Values};
use streaming_core::prelude::*;
use streaming_core::{Result, decode};

use crate::support::{context, run, seconds};

#[derive(Clone, Deserialize)]
struct Order<'a> {
    amount: &'a str,
}

stream!(
    #[batch(1s)]
    fn strict(orders: DStream<Order<'_>>, out: Sink<u32>) {
        let amounts: DStream<u32> = orders.try_map(|order| order.amount.parse::<u32>());
        amounts.write_to(out);
    }

    #[batch(1s)]
    fn skipping(orders: DStream<Order<'_>>, out: Sink<u32>) {
        let amounts: DStream<u32> =
            orders.skip_bad_records().try_map(|order| order.amount.parse::<u32>()).skip_bad_records();
        amounts.foreach_rdd(|rdd| assert_eq!(rdd.count(), rdd.count()));
        amounts.write_to(out);
    }

    #[batch(1s)]
    fn keeping(orders: DStream<Order<'_>>, out: Sink<u8>, letters: Sink<DeadLetter>) {
        let amounts: DStream<(&str, u32)> =
            orders.map(|order| order.amount).try_map(|amount| Ok((amount, amount.parse()?)));
        let small: DStream<u8> = amounts.try_map(|(_, amount)| u8::try_from(amount));
        small.write_to(out);
        orders.dead_letters().union(amounts.dead_letters()).union(small.dead_letters()).write_to(letters);
    }
);

const GOOD: &str = r#"{"amount": "7"}"#;
const LARGE: &str = r#"{"amount": "300"}"#;
const WORDY: &str = r#"{"amount": "many"}"#;
const TORN: &str = r#"{"amount": "#;

/// A good batch, and then `second` in two partitions.
fn orders(second: &[&'static str]) -> Values<Given<Vec<&'static str>, &'static str>, Decoded<decode::Json>> {
    memory::source([vec![GOOD], second.to_vec()]).partitions(2).json()
}

fn bad_records_per_batch(graph: impl Graph) -> Result<Vec<u64>> {
    let mut bad = Vec::new();
    context(2).on_batch_completed(|batch| bad.push(batch.bad_records)).run_until_caught_up(graph)?;
    Ok(bad)
}

#[test]
fn by_default_the_first_bad_record_ends_the_run_and_its_batch_is_not_written() {
    for (batch, stream, cause) in [
        ([GOOD, TORN, WORDY, TORN], "orders", "value 2 of the batch: EOF"),
        ([GOOD, WORDY, TORN, GOOD], "amounts", "invalid digit"),
    ] {
        let (out, seen) = memory::sink::<u32>();
        let error = run(2, strict(orders(&batch), out)).unwrap_err();
        assert_eq!((error.stream(), error.time().map(seconds)), (Some(stream), Some(2)));
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(seen.records(), [7]);
    }
}

#[test]
fn skipped_records_are_counted_once_however_many_actions_run() {
    let (out, seen) = memory::sink::<u32>();
    let bad = bad_records_per_batch(skipping(orders(&[TORN, LARGE, WORDY, GOOD, TORN]), out)).unwrap();
    assert_eq!((seen.records(), bad), (vec![7, 300, 7], vec![0, 3]));
}

#[test]
fn dead_letters_hold_the_record_its_origin_and_the_error() {
    let ((out, seen), (letters, dead)) = (memory::sink::<u8>(), memory::sink::<DeadLetter>());
    let bad = bad_records_per_batch(keeping(orders(&[LARGE, GOOD, TORN, WORDY]), out, letters)).unwrap();
    assert_eq!((seen.records(), bad), (vec![7, 7], vec![0, 3]));

    let expected = [
        (TORN, "value 3 of the batch: EOF"),
        ("many", "`amounts`, batch at 2000 ms, partition 1, record 1: invalid digit"),
        (r#"["300",300]"#, "`small`, batch at 2000 ms, partition 0, record 1: "),
    ];
    assert_eq!(dead.records().len(), expected.len());
    for (letter, (record, start)) in dead.records().iter().zip(expected) {
        assert_eq!(String::from_utf8_lossy(&letter.bytes), record);
        assert!(letter.to_string().starts_with(start), "{letter}");
    }
}

#[test]
fn a_value_that_does_not_fit_is_named_and_spoils_none_after_it() {
    stream! {
        #[batch(1s)]
        fn fitting(pairs: DStream<(u8, &str)>, out: Sink<(u8, &str)>, letters: Sink<DeadLetter>) {
            pairs.write_to(out);
            pairs.dead_letters().write_to(letters);
        }
    }
    let value = |at: u32| (if at == 700 { at } else { at % 200 }, at.to_string());
    let ((out, seen), (letters, dead)) = (memory::sink::<(u32, String)>(), memory::sink::<DeadLetter>());
    run(2, fitting(memory::source([Vec::from_iter((0..1000).map(value))]).borrowed(), out, letters)).unwrap();
    assert_eq!(seen.take(), Vec::from_iter((0..1000).filter(|&at| at != 700).map(value)));
    assert_eq!(Vec::from_iter(dead.take().into_iter().map(|letter| letter.origin)), ["value 701 of the batch"]);
}
