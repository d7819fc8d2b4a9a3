use streaming_core::prelude::*;

stream! {
    fn per_minute(times: DStream<u64>) -> DStream<(Window, u64)> {
        times.count_in(tumbling(1min))
    }

    fn totalled(times: DStream<u64>) -> DStream<u64> {
        times.reduce(|a, b| a + b)
    }

    #[batch(1s)]
    fn untimed(times: DStream<u64>) {
        let counts: DStream<(Window, u64)> = times.count_in(tumbling(1min));
        counts.print();
        let in_fragment: DStream<(Window, u64)> = per_minute(times);
        in_fragment.print();
    }

    #[batch(1s)]
    fn dropped(times: DStream<u64>) {
        let timed: DStream<u64> = times.event_time(|&time| time, 5s);
        let totals: DStream<u64> = totalled(timed);
        let counts: DStream<(Window, u64)> = totals.count_in(sessions(1min));
        counts.print();
        let early: DStream<(Window, u64)> = timed.count_in(tumbling(1min)).early_results();
        let chained: DStream<(Window, u64)> = early.count_in(tumbling(1h));
        chained.print();
        let mixed: DStream<u64> = times.repartition(2).event_time(|&time| time, 5s);
        mixed.print();
    }

    #[batch(1s)]
    fn misspelled(lines: DStream<&str>) {
        let timed: DStream<&str> = lines.event_time(|line| line.len() as u64, 5s);
        let counts: DStream<(Window, u64)> = timed.count_in(1min);
        counts.print();
        lines.late_records().print();
    }

    #[batch(1s)]
    fn windowless(times: DStream<u64>) {
        let timed: DStream<u64> = times.event_time(|&time| time, 5s);
        let counts: DStream<(u64, u64)> = timed.count_by_value_in(tumbling(1min));
        counts.print();
    }
}

fn main() {}
