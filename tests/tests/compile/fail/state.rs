use streaming_core::prelude::*;

#[derive(Clone, Debug)]
struct Session(u64);

stream! {
    #[batch(1s)]
    fn unstorable_state(clicks: DStream<(&str, u64)>) {
        let sessions: DStream<(&str, Session)> = clicks.update_state_by_key(|_, _| Some(Session(1)));
        sessions.print();
    }

    #[batch(1s)]
    fn unstorable_records(clicks: DStream<u64>) {
        let recent: DStream<Session> = clicks.map(Session).window(2s);
        recent.print();
    }

    #[batch(1s)]
    fn borrowed_state(visits: DStream<(u64, &str)>) {
        let pages: DStream<(u64, &str)> = visits.update_state_by_key(|pages, _| pages.last().copied());
        pages.print();
    }

    #[batch(1s)]
    fn other_key(clicks: DStream<(&str, u64)>) {
        let seen: DStream<u64> = clicks.map_with_state::<String, u64>(|_, _, _| 1);
        seen.print();
    }

    #[batch(1s)]
    fn unstorable_in_other_steps(clicks: DStream<(&str, Session)>) {
        let seen: DStream<u64> = clicks.map_with_state::<&str, Session>(|_, _, _| 1);
        let last: DStream<(&str, Session)> = clicks.reduce_by_key_and_window(|_, last| last, 2s);
        seen.print();
        last.print();
    }
}

fn main() {}
