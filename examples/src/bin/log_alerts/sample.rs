//! Twenty minutes of a shop's log. For a while its checkout fails, and now and then a line is cut short.

use chrono::DateTime;
use streaming_core::Time;

use crate::access_log::TIME;

/// Noon on the first of March, 2026.
const START: i64 = 1_772_366_400;
const SECONDS: i64 = 20 * 60;
pub const END: Time = Time::from_millis((START + SECONDS) as u64 * 1000);

const ENDPOINTS: [&str; 12] = [
    "/",
    "/search",
    "/product",
    "/cart",
    "/checkout",
    "/login",
    "/orders",
    "/reviews",
    "/account",
    "/help",
    "/jobs",
    "/about",
];

pub fn lines() -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let line = |number: i64| {
        let (second, client) = (number / 50, random.u16(..2000));
        let endpoint = ENDPOINTS[random.usize(..ENDPOINTS.len()).min(random.usize(..ENDPOINTS.len()))];
        let is_failing = endpoint == "/checkout" && (300..590).contains(&second) && random.f64() < 0.06;
        let (status, took) = if is_failing { (502, 3.0) } else { (200, 0.01 + random.f64().powi(8) * 0.4) };
        // A line is written when its request ends, so times are a little out of order.
        let at = DateTime::from_timestamp(START + second - took as i64, 0).unwrap_or_default().format(TIME);
        let (high, low) = (client / 256, client % 256);
        let line =
            format!(r#"10.0.{high}.{low} - - [{at}] "GET {endpoint} HTTP/1.1" {status} 512 "-" "curl" {took:.3}"#);
        if number % 25_000 == 24_999 { line[..30].to_owned() } else { line }
    };
    (0..SECONDS * 50).map(line).collect()
}
