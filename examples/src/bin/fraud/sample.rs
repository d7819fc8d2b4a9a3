//! Stand-ins for the shop and for the scoring service.

use hyper::StatusCode;
use streaming_core::Time;

use crate::http::Reply;
use crate::rules::{Event, Kind};

/// Three hours in the lives of five users. User 1 is still shopping at their end.
pub fn events() -> Vec<Event> {
    const START: u64 = 1_767_258_000;
    let mut random = fastrand::Rng::with_seed(7);
    let event = |second, user, kind, order, cents| Event {
        time: Time::from_millis((START + second) * 1000),
        user,
        kind,
        order,
        cents,
    };
    let mut events = vec![
        event(10_200, 1, Kind::Order, 41, 2500),
        event(10_500, 1, Kind::Order, 42, 990),
        event(10_800, 1, Kind::Payment, 41, 2500),
    ];
    for order in 1..=40 {
        let (second, user, cents) = (order * 250 - random.u64(..200), random.u64(1..=5), random.u64(500..90_000));
        events.push(event(second, user, Kind::Order, order, cents));
        if random.u8(..6) == 0 {
            events.push(event(second + 20, user, Kind::Payment, 0, 1));
        }
        if random.u8(..10) > 0 {
            events.push(event(second + 50, user, Kind::Payment, order, cents));
        }
    }
    events.sort_by_key(|event| event.time);
    events
}

/// `GET /score/USER/CENTS` gives a risk from 0 to 100.
pub async fn score(path: String) -> Reply {
    match path.rsplit('/').next().and_then(|cents| cents.parse::<u64>().ok()) {
        Some(cents) => (StatusCode::OK, (cents / 1000).min(100).to_string()),
        None => (StatusCode::NOT_FOUND, "try /score/USER/CENTS".into()),
    }
}
