//! Real processes that are killed, frozen, cut off and rescaled. `CRASH_ROUNDS` and `CRASH_SEED` give the long form.

mod feed;
mod job;
mod network;
#[path = "../../recovery/target.rs"]
mod target;

use std::thread::sleep;
use std::time::Duration;

use rand::prelude::*;
use streaming_tests::kafka::brokers;

use self::feed::Feed;
use self::job::{Job, MOST_PROCESSES, OUTAGE};
use self::network::Network;
use self::target::job::Row;
use self::target::{STEPS, Target, setting};

fn kills(job: &mut Job, random: &mut StdRng) {
    for index in 0..job.processes.len() {
        sleep(Duration::from_micros(random.random_range(0..120_000)));
        job.replace(index, &[]);
        job.goes_on();
    }
}

/// Each process may come to the step as it recovers, or later, or not at all.
fn kills_at_each_step(job: &mut Job, random: &mut StdRng) {
    for step in STEPS {
        let index = random.random_range(0..job.processes.len());
        job.replace(index, &["--at", step, "--after", &random.random_range(0..4).to_string()]);
        let is_reached = job.processes[index].says("trapped", OUTAGE * 2);
        println!("  reached: {is_reached}");
        job.replace(index, &[]);
        if random.random() || STEPS.ends_with(&[step]) {
            job.goes_on();
        }
    }
}

fn splits(job: &mut Job, random: &mut StdRng) {
    let host = random.random_range(0..3);
    for is_whole_host in [true, false] {
        let split = |network: &Network, is_cut| match is_whole_host {
            true => network.cut_off(host, is_cut),
            false => network.separate([(host + 1) % 3, (host + 2) % 3], is_cut),
        };
        let Some(network) = &job.network else { return };
        println!("splitting the network");
        split(network, true);
        sleep(OUTAGE);
        job.processes.iter().for_each(|process| process.lines.try_iter().for_each(drop));
        sleep(OUTAGE / 8);
        assert!(job.processes.iter().all(|process| process.lines.is_empty()), "the split did not stop the job");
        split(network, false);
        job.goes_on();
    }
}

/// Gives whether the kill left a batch in one output that some writers had committed and others had not.
fn rescales_after_a_kill(job: &mut Job, count: usize, random: &mut StdRng) -> bool {
    job.kill_between_commits(random.random_range(0..job.processes.len()));
    let before = job.target.rows();
    job.start(count);
    let (after, time) = (job.target.rows(), before.iter().map(|row| row.0).max());
    [["input", "total"], ["tumbling", "sliding"]].iter().any(|kinds| {
        let count = |rows: &[Row]| rows.iter().filter(|row| Some(row.0) == time && kinds.contains(&&*row.1)).count();
        (1..count(&after)).contains(&count(&before))
    })
}

fn survives(mut job: Job) {
    let (rounds, mut random) = (setting("CRASH_ROUNDS", 1), StdRng::seed_from_u64(setting("CRASH_SEED", 0)));
    let mut half_committed = 0;
    job.start(3);
    for round in 0..rounds {
        kills(&mut job, &mut random);
        if round > 0 {
            kills_at_each_step(&mut job, &mut random);
        }
        job.freeze_and_thaw(random.random_range(0..3));
        splits(&mut job, &mut random);
        for count in [2, 4, 1, 3] {
            job.stop_all();
            job.start(count);
        }
        for count in [2, 4, 1, 3] {
            half_committed += usize::from(rescales_after_a_kill(&mut job, count, &mut random));
        }
    }
    // Files show a batch only once they are finished.
    if !matches!(job.target, Target::Files(_)) {
        let mut more = [2, 3].into_iter().cycle().take(20);
        assert!(half_committed > 0 || more.any(|count| rescales_after_a_kill(&mut job, count, &mut random)));
        println!("{half_committed} of {} kills left a batch half committed", rounds * 4);
    }
    job.judge();
}

#[test]
#[ignore = "needs Kafka, and root to make network namespaces"]
fn from_kafka_to_kafka_across_a_network() {
    let network = Network::new(MOST_PROCESSES, brokers().parse().unwrap());
    survives(Job::new(Target::kafka(), Some(Feed::kafka()), Some(network)));
}

#[test]
fn from_a_directory_to_files() {
    let input = tempfile::tempdir().unwrap();
    survives(Job::new(Target::files(), Some(Feed::files(input.path())), None));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn from_a_rate_to_postgres() {
    survives(Job::new(Target::postgres(), None, None));
}
