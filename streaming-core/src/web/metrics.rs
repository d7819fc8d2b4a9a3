//! One process's status in Prometheus's text format.

use std::fmt::Write as _;

use crate::Time;
use crate::status::{Phase, Role, Standing, Status, Stream, Unit, Work};

pub(super) fn of(status: &Status) -> String {
    let mut metrics = Metrics::default();
    metrics.of_run(status);
    metrics.of_batches(status);
    metrics.of_streams(status);
    metrics.of_steps(status);
    metrics.of_checkpoints(status);
    metrics.text
}

#[derive(Default)]
struct Metrics {
    text: String,
    /// The metric that values are added to.
    name: &'static str,
}

impl Metrics {
    fn of_run(&mut self, status: &Status) {
        let process = status.process.to_string();
        let labels = [("pipeline", &*status.job), ("process", &process), ("version", env!("CARGO_PKG_VERSION"))];
        self.metric("info", "The pipeline, and this process's index in its cluster.").labelled(&labels, 1.0);
        self.metric("start_time_seconds", "When the run started.").value(seconds(status.started));
        let phases = [
            ("starting", status.phase == Phase::Starting),
            ("recovering", status.phase == Phase::Recovering),
            ("running", status.phase == Phase::Running),
            ("peer_lost", matches!(status.phase, Phase::PeerLost(_))),
            ("stopped", status.phase == Phase::Stopped),
            ("failed", matches!(status.phase, Phase::Failed(_))),
        ];
        self.metric("phase", "1 for the phase that the run is in.");
        phases.into_iter().for_each(|(phase, is_it)| self.labelled(&[("phase", phase)], is_it));
        let keeps_up = status.phase == Phase::Running && status.standing == Standing::KeepingUp;
        self.metric("keeping_up", "1 if the job runs, and keeps up with its input.").value(keeps_up);
        self.metric("cluster_sent_bytes_total", "What was sent to other processes.").count(status.totals.bytes_sent);
    }

    fn of_batches(&mut self, status: &Status) {
        let (totals, last) = (&status.totals, status.batches.back());
        self.metric("batch_interval_seconds", "The time between two ticks.").value(status.interval);
        self.metric("batches_total", "Completed batches.").count(totals.batches);
        self.metric("processing_seconds_total", "The time that batches took.").value(totals.processing);
        self.metric("last_batch_processing_seconds", "The time that the last batch took.")
            .value(last.map_or(0.0, |batch| batch.processing));
        self.metric("last_batch_delay_seconds", "How long after its tick the last batch started.")
            .value(last.map_or(0.0, |batch| batch.delay));
        self.metric("last_batch_timestamp_seconds", "The last batch's time.")
            .value(last.map_or(0.0, |batch| seconds(batch.time)));
        self.metric("input_records_total", "Records that all inputs gave.").count(totals.records);
        self.metric("skipped_records_total", "Records that sources left out by design.").count(totals.skipped);
        self.metric("bad_records_total", "Records that did not decode or map.").count(totals.bad_records);
        self.metric("late_records_total", "Records that came behind the watermark.").count(totals.late_records);
    }

    fn of_streams(&mut self, Status { streams, watermarks, .. }: &Status) {
        let with_role = |role| streams.iter().filter(move |stream| stream.role == role);
        self.metric("stream_records_total", "Records that an input or a named stream gave.")
            .by_stream(streams.iter().filter(|stream| stream.counts_records && !stream.has_sink), |stream| {
                stream.records
            });
        self.metric("sink_records_total", "Records that an output wrote to its sink.")
            .by_stream(streams.iter().filter(|stream| stream.has_sink), |stream| stream.records);
        self.metric("state_keys", "The keys, or else records, in a stream's state.")
            .by_stream(with_role(Role::State), |stream| stream.keys);
        self.metric("state_bytes", "About how much memory a stream's state takes.")
            .by_stream(with_role(Role::State), |stream| stream.bytes);
        self.metric("source_up", "0 while an input's source cannot be reached.")
            .by_stream(with_role(Role::Input), |stream| u64::from(stream.outage.is_none()));
        for (name, unit) in [("source_lag_records", Unit::Records), ("source_lag_bytes", Unit::Bytes)] {
            self.metric(name, "What has arrived in a source's partition and is in no batch yet.");
            for stream in streams {
                for lag in stream.lag.iter().filter(|lag| lag.unit == unit) {
                    self.labelled(&[("stream", &stream.name), ("partition", &lag.partition)], lag.behind as f64);
                }
            }
        }
        self.metric("watermark_timestamp_seconds", "How far event time has come, or 0.");
        for watermark in watermarks {
            self.labelled(&[("stream", &watermark.step)], watermark.time.map_or(0.0, seconds));
        }
    }

    fn of_steps(&mut self, Status { streams, steps, .. }: &Status) {
        self.metric("step_seconds_total", "The driver's time by step. A stage goes by the stream that ends it.");
        for step in steps {
            let (work, stream) = match step.work {
                Work::Idle => ("idle", ""),
                Work::Peers => ("peers", ""),
                Work::Log => ("log", ""),
                Work::Checkpoint => ("checkpoint", ""),
                Work::Other => ("other", ""),
                Work::Stage(at) => ("stage", &*streams[at].name),
                Work::Connector(at) => (if streams[at].has_sink { "sink" } else { "source" }, &*streams[at].name),
            };
            self.labelled(&[("step", work), ("stream", stream)], step.seconds);
        }
    }

    fn of_checkpoints(&mut self, status: &Status) {
        let last = status.last_checkpoint.as_ref();
        self.metric("checkpoints_total", "Checkpoints that were written.").count(status.checkpoints);
        self.metric("last_checkpoint_timestamp_seconds", "When the last checkpoint was written, or 0.")
            .value(last.map_or(0.0, |last| seconds(last.at)));
        self.metric("last_checkpoint_duration_seconds", "How long the last checkpoint took to write.")
            .value(last.map_or(0.0, |last| last.seconds));
        self.metric("last_checkpoint_bytes", "The size of the state in the last checkpoint.")
            .count(last.map_or(0, |last| last.bytes));
    }

    fn metric(&mut self, name: &'static str, help: &str) -> &mut Self {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        _ = writeln!(self.text, "# HELP streaming_{name} {help}\n# TYPE streaming_{name} {kind}");
        self.name = name;
        self
    }

    fn value(&mut self, value: impl Into<f64>) {
        _ = writeln!(self.text, "streaming_{} {}", self.name, value.into());
    }

    fn count(&mut self, count: u64) {
        self.value(count as f64);
    }

    fn labelled(&mut self, labels: &[(&str, &str)], value: impl Into<f64>) {
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        let labels: Vec<_> = labels.iter().map(|(label, text)| format!("{label}=\"{}\"", escaped(text))).collect();
        _ = writeln!(self.text, "streaming_{}{{{}}} {}", self.name, labels.join(","), value.into());
    }

    fn by_stream<'a>(&mut self, streams: impl Iterator<Item = &'a Stream>, count: impl Fn(&Stream) -> u64) {
        streams.for_each(|stream| self.labelled(&[("stream", &stream.name)], count(stream) as f64));
    }
}

fn seconds(time: Time) -> f64 {
    time.as_millis() as f64 / 1000.0
}
