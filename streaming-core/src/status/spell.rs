//! Figures in words.

/// Such as `950`, `12.3 k` or `4.5 M`.
pub(super) fn count(count: f64) -> String {
    match [(1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|&(size, _)| count >= size) {
        Some((size, prefix)) => format!("{:.1} {prefix}", count / size),
        None => format!("{count:.0}"),
    }
}

/// Such as `8 s`, `2 min 5 s` or `3 h 20 min`.
pub(super) fn seconds(seconds: f64) -> String {
    match seconds.ceil().max(1.0) as u64 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

/// Such as `a, b and c`.
pub(super) fn list(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
