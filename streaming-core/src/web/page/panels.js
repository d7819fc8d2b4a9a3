// What each element of the page holds, by its id. A panel is given the status and its own width.

const everyProcess = (status) => [status, ...status.peers].sort((a, b) => a.process - b.process);
const inAll = (status, value) => sum(everyProcess(status), value);
const variant = (value) => (typeof value === "string" ? value : Object.keys(value)[0]);
const shareOf = (process, work) => process.steps.find((step) => step.work === work)?.share ?? 0;
const title = (text) => html("h2", {}, text);
const ofProcess = (status, process) => (status.peers.length ? ` · process ${process.process}` : "");
const batchTime = (status, time) => clock(time, status.interval % 1 !== 0);
const range = ({ start, end, unit }) => `${unit === "bytes" ? "bytes " : ""}${exact(start)}–${exact(end - 1)}`;
const unfolded = new Set();

function lagOf(processes) {
  const lags = processes.flatMap((process) => process.streams.flatMap((stream) => stream.lag));
  const total = (unit) => amount(sum(lags, (lag) => (lag.unit === unit ? lag.behind : 0)), unit);
  return [...new Set(lags.map((lag) => lag.unit))].map(total).join(" + ");
}

function trend(status, width, heading, note, options) {
  const last = status.samples.at(-1);
  const figure = html("p", { class: "figure" }, last ? options.spell(options.value(last)) : "–", html("small", {}, note));
  return [title(heading), figure, chart(status, width, options)];
}

// The streams of the step that the verdict blames.
function slowStreams({ slow_step: slow }) {
  return slow ? [...slow.streams, ...(slow.work.connector === undefined ? [] : [slow.work.connector])] : [];
}

function spansOf(status, { time, spans, more_spans: more }) {
  const line = ([, span]) => [code(span.partition), " ", range(span)];
  if (spans.length <= 1) return spans.map(line);
  const rest = [...spans.slice(1).map(line), more > 0 && `and ${exact(more)} more`].map((text) => html("div", {}, text));
  const summary = html("summary", {}, line(spans[0]), toned("faint", ` and ${exact(spans.length - 1 + more)} more`));
  const details = html("details", { open: unfolded.has(time) && "" }, summary, rest);
  details.ontoggle = () => (details.open ? unfolded.add(time) : unfolded.delete(time));
  return details;
}

const panels = {
  heading: (status) => [
    html("h1", {}, status.job || "Streaming job"),
    status.job && toned("faint", `a batch every ${duration(status.interval)} · started ${since(status.started, status.now)} ago${ofProcess(status, status)}`),
  ],

  rate: (status, width) => trend(status, width, "Input rate", "records/s", { value: (sample) => sample.rate, spell: count, least: 10 }),

  processing: (status, width) => trend(status, width, "Processing time", `of the ${duration(status.interval)} interval (dashed)`,
    { value: (sample) => sample.processing, spell: duration, limit: status.interval, least: 0.001 }),

  delay: (status, width) => trend(status, width, "Scheduling delay", "from tick to start",
    { value: (sample) => sample.delay, spell: duration, least: Math.max(0.01, status.interval / 10) }),

  totals(status) {
    const total = (name, tone) => {
      const value = inAll(status, (process) => process.totals[name]);
      return toned(value > 0 && tone, count(value));
    };
    return facts([
      ["Records in", total("records")],
      ["Batches", count(status.totals.batches)],
      ["Lag", lagOf(everyProcess(status)) || "–"],
      ["Bad records", total("bad_records", "warn")],
      ["Late records", total("late_records", "warn")],
      ["Left out", total("skipped")],
    ]);
  },

  processes: (status) => status.peers.length > 0 && [
    title("Processes"),
    table([["Process", "short"], ["Records/s", "number"], ["Records in", "number"], ["Lag", "number"], ["State", "number"], ["Sent", "number"], ["Working", "number"], ["Waiting for others", "number"], ["Last heard", "number"]],
      everyProcess(status).map((process) => [
        String(process.process), count(process.rate), count(process.totals.records), lagOf([process]) || "–",
        bytes(sum(process.streams, (stream) => stream.bytes)), bytes(process.totals.bytes_sent),
        percent(1 - shareOf(process, "idle") - shareOf(process, "peers")), percent(shareOf(process, "peers")),
        process === status ? "this one" : `${since(process.now, status.now)} ago`,
      ])),
  ],

  graph(status, width) {
    const whole = (stream, at) => {
      const total = (name) => [name, inAll(status, (process) => process.streams[at][name])];
      return { ...stream, ...Object.fromEntries(["records", "keys", "bytes"].map(total)) };
    };
    return status.streams.length > 0 && [title("Pipeline"), html("div", { class: "scroll" }, graph(status.streams.map(whole), slowStreams(status), width))];
  },

  steps(status) {
    const largest = status.steps.filter((step) => step.share > 0).sort((a, b) => b.share - a.share);
    const kind = (step) => (step.work === "idle" ? "idle" : step.label === status.slow_step?.label ? "slow" : "");
    const row = (step) => html("div", { class: `step ${kind(step)}` },
      html("span", {}, sentence(step.label[0].toUpperCase() + step.label.slice(1))), html("span", {}, percent(step.share)), bar(step.share));
    const shown = largest.filter((step, at) => at < 3 || (at < 8 && step.share >= 0.01));
    return shown.length > 0 && [title(`Where the time goes${ofProcess(status, status)}`), shown.map(row)];
  },

  sources(status) {
    const rows = everyProcess(status).flatMap((process) => process.streams.flatMap((stream, at) => {
      const latest = new Map(process.batches.flatMap((batch) => batch.spans).filter(([input]) => input === at).map(([, span]) => [span.partition, span]));
      return stream.lag.map(({ partition, behind, unit }) => [
        code(stream.name), [code(partition), toned("faint", ofProcess(status, process))],
        latest.has(partition) ? range(latest.get(partition)) : "", toned(behind === 0 && "faint", amount(behind, unit)),
      ]);
    }));
    return rows.length > 0 && [title("Source partitions"), table([["Input", "short"], ["Partition"], ["Last read", "number wide"], ["Lag", "number"]], rows)];
  },

  watermarks: (status) => status.watermarks.length > 0 && [
    title("Event time"),
    table([["Stream", "short"], ["Watermark"], ["Held by", "loose"]], status.watermarks.map(({ step, time, held_by }) => [
      code(step),
      time === null ? "none yet" : [date(time), " ", time < status.now && toned("faint short", `${since(time, status.now)} ago`)],
      sentence(held_by),
    ])),
  ],

  checkpoints({ job, checkpoints, last_checkpoint: last, settings, now }) {
    const none = settings.some(([name]) => name === "checkpoint interval") ? "None yet in this run." : "This job keeps none.";
    return job !== "" && [
      title("Checkpoints"),
      last ? facts([["Latest", `${since(last.at, now)} ago`], ["State", bytes(last.bytes)], ["Written in", duration(last.seconds)], ["In this run", count(checkpoints)]])
        : html("p", { class: "faint" }, none),
    ];
  },

  bad(status) {
    const latest = everyProcess(status).flatMap((process) => process.bad_records).sort((a, b) => b.time - a.time).slice(0, 10);
    return latest.length > 0 && [
      title("Dead letters and skipped records"),
      table([["Batch", "short"], ["Records", "number wide"], ["The first came from", "loose"], ["What was wrong", "loose"]],
        latest.map(({ time, among, origin, error }) => [batchTime(status, time), exact(among), sentence(origin), sentence(error)])),
    ];
  },

  batches(status) {
    const output = ([at, records]) => {
      const { name, has_sink } = status.streams[at];
      return html("span", { class: "output" }, code(name), has_sink && ` ${counted(records, "record")}`);
    };
    const late = (seconds) => toned(seconds > status.interval && "warn", duration(seconds));
    return status.batches.length > 0 && [
      title(`Recent batches${ofProcess(status, status)}`),
      table([["Batch"], ["Records", "number"], ["Delay", "number"], ["Processing", "number"], ["Ranges"], ["Outputs"]],
        status.batches.toReversed().map((batch) => [
          batchTime(status, batch.time), exact(batch.records), late(batch.delay), late(batch.processing),
          batch.idle_before > 0 ? toned("faint", `no input in ${exact(batch.idle_before + 1)} batches`) : spansOf(status, batch),
          batch.outputs.map(output),
        ])),
    ];
  },

  settings: (status) => status.settings.map(([name, value]) => `${name}: ${value}`).join(" · "),
};

