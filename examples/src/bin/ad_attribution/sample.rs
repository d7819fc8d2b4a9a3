//! Five impressions a second for three campaigns, some of which are clicked, a few too late to count.

use std::io::{self, Write};

use serde_json::json;

use crate::{Campaigns, Counts};

/// Midnight on the first of January 2025.
const START: u64 = 1_735_689_600_000;
const MINUTE: u64 = 60_000;

pub fn campaigns() -> Campaigns {
    Ok((1..).zip(["boots", "coffee", "trains"].map(String::from)).collect())
}

/// A batch of impressions and one of clicks for each minute. Records arrive up to 20 seconds after their time.
pub fn minutes(minutes: u64) -> [Vec<Vec<String>>; 2] {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut impressions, mut clicks) = (Vec::new(), Vec::new());
    for shown in (0..minutes * MINUTE).step_by(200) {
        let (id, campaign) = (format!("{:016x}", random.u64(..)), random.u64(1..=3));
        if random.u64(..20) < campaign {
            let clicked = shown + random.u64(..12 * MINUTE);
            clicks.push((clicked + random.u64(..20_000), json!({"impression": id, "time": START + clicked})));
        }
        impressions
            .push((shown + random.u64(..20_000), json!({"id": id, "campaign": campaign, "time": START + shown})));
    }
    [impressions, clicks].map(|mut records| {
        records.sort_by_key(|&(arrival, _)| arrival);
        let mut batches = vec![Vec::new(); minutes as usize + 13];
        records.iter().for_each(|(arrival, record)| batches[(arrival / MINUTE) as usize].push(record.to_string()));
        batches
    })
}

pub fn print(Counts { minute, name, clicks, unclicked, .. }: Counts) -> io::Result<()> {
    let (minute, name) = ((minute.as_millis() - START) / MINUTE, name.unwrap_or_default());
    writeln!(io::stdout(), "{:02}:{:02} {name:6} {clicks:3} clicks {unclicked:3} unclicked", minute / 60, minute % 60)
}
