//! Sorts a group's rows by their times and their keys' positions, both of which tend to lie close together.

use std::convert::identity;

use crate::rdd::values_by_key::ValuesByKey;

/// Sorts by key, and each key's rows by time. Equal rows keep their order.
pub(super) fn by_key_and_time<T>(mut rows: Vec<T>, place: impl Fn(&T) -> (usize, u64)) -> Vec<T> {
    if rows.is_sorted_by_key(&place) {
        return rows;
    }
    rows = by_number(rows, |row| place(row).1);
    by_number(rows, |row| place(row).0 as u64)
}

/// Counts the rows of each number if the numbers are dense, which spares the comparisons.
fn by_number<T>(mut rows: Vec<T>, number: impl Fn(&T) -> u64) -> Vec<T> {
    let (least, most) = rows.iter().map(&number).fold((u64::MAX, 0), |(least, most), it| (least.min(it), most.max(it)));
    if least >= most {
        return rows;
    }
    if most - least > 8 * rows.len() as u64 {
        rows.sort_by_key(number);
        return rows;
    }
    ValuesByKey::sorting(rows, (most - least) as usize + 1, |row| (number(row) - least) as usize, identity).values
}

#[cfg(test)]
mod tests {
    #[test]
    fn dense_and_sparse_rows_come_out_as_from_a_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for (keys, times) in [(1, 1), (1, 9), (9, 1), (9, 50), (9, u64::MAX), (100_000, 50)] {
            let mut rows: Vec<_> = (0..300).map(|row| (random.usize(..keys), random.u64(..times), row)).collect();
            let sorted = super::by_key_and_time(rows.clone(), |&(key, time, _)| (key, time));
            rows.sort_unstable();
            assert_eq!(sorted, rows);
        }
    }
}
