//! A checkpoint of these steps after a change of their types.

use streaming_core::prelude::*;

use crate::support::*;

macro_rules! job {
    ($name:ident, $state:ty, $value:ty, $row:ty) => {
        stream! {
            #[batch(1s)]
            fn $name(events: DStream<Seen<'_>>, out: Sink<String>) {
                let pairs: DStream<(&str, Seen<'_>)> = keyed(events);
                let values: DStream<(&str, $value)> = pairs.map_values(|_| <$value>::from(7_u8));
                let counts: DStream<String> = values.process_with_timers::<&str, $value, $state>(|key, value, state| {
                    let count = *state.or_default() + <$state>::from(1_u8);
                    state.update(count);
                    state.emit(format!("{key}: {value:?} is number {count}"));
                });
                let rows: Table<&str, $row> = pairs.map_values(|_| Some(<$row>::from(9_u8))).to_table();
                let joined: DStream<(&str, ($value, ()))> = values.join_within(pairs.map_values(|_| ()), 1min);
                let found = joined.map(|(_, (value, ()))| ("a", value)).lookup(rows);
                counts.union(found.map(|(_, found)| format!("{found:?}"))).write_to(out);
            }
        }
    };
}

job!(before, u8, u16, u32);
job!(after, i16, i32, i64);

#[test]
fn a_changed_type_is_refused_until_it_is_migrated() {
    let checkpoint = tempfile::tempdir().unwrap();
    let context = || context().checkpoint(checkpoint.path());
    let batches = [vec![event("a", 1000, ""), event("b", 5000, "")], vec![event("b", 9000, "")]];
    let seen = memory::sink::<String>().1;
    context().run_until_caught_up(before(memory::source(&batches[..1]).borrowed(), seen.sink())).unwrap();
    assert_eq!(sorted(seen.records()), ["(7, Some(9))", "(7, Some(9))", "a: Some(7) is number 1"]);

    for (migrations, step) in ["counts", "counts", "rows", "joined", ""].into_iter().enumerate() {
        let mut context = context();
        for migration in 0..migrations {
            context = match migration {
                0 => context.migrate_state("counts", |count: u8| i16::from(count) + 10),
                1 => context.migrate_state("counts", |value: u16| -i32::from(value)),
                2 => context.migrate_state("rows", |row: u32| -i64::from(row)),
                _ => context.migrate_state("joined", |value: u16| i32::from(value) * 2),
            };
        }
        let ended = context.run_until_caught_up(after(memory::source(&batches).borrowed(), seen.sink()));
        match ended {
            Err(error) => assert!(error.to_string().contains(&format!("migrate_state({step:?}")), "{error}"),
            Ok(()) => assert_eq!(step, ""),
        }
    }
    let expected = ["(14, Some(-9))", "(7, Some(-9))", "(7, Some(-9))", "b: Some(-7) is number 1"];
    assert_eq!(sorted(seen.records().split_off(3)), expected);
}
