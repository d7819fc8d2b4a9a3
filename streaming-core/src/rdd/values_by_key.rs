//! Sorts by counting, for keys that are small numbers, such as positions in a table.

/// The values of many keys in one list, each key's together and in order, so that no key needs a list of its own.
pub(crate) struct ValuesByKey<V> {
    pub values: Vec<V>,
    /// Where each key's values end.
    ends: Vec<usize>,
}

impl<V> ValuesByKey<V> {
    /// For values that come after their keys, which are below `keys`.
    pub fn new(rows: Vec<(usize, V)>, keys: usize) -> Self {
        Self::sorting(rows, keys, |row| row.0, |row| row.1)
    }

    /// The same for any rows.
    pub fn sorting<T>(rows: Vec<T>, keys: usize, key: impl Fn(&T) -> usize, value: impl Fn(T) -> V) -> Self {
        let mut ends = vec![0; keys];
        rows.iter().for_each(|row| ends[key(row)] += 1);
        ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut sorted: Vec<Option<V>> = std::iter::repeat_with(|| None).take(rows.len()).collect();
        for row in rows {
            let next = &mut ends[key(&row)];
            sorted[*next] = Some(value(row));
            *next += 1;
        }
        let values = sorted.into_iter().map(|value| value.expect("each place has been counted for one row")).collect();
        Self { values, ends }
    }

    #[inline]
    pub fn of(&self, key: usize) -> &[V] {
        &self.values[key.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[key]]
    }
}
