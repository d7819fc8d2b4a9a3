// One figure of the samples over time, `width` pixels wide, with a dashed line at `limit` if there is one.

function chart(status, width, { value, spell, limit, least }) {
  const { samples, now } = status;
  const [top, bottom, left] = [8, 84, 46];
  const most = roundUp(Math.max(least, (limit ?? 0) * 1.2, ...samples.map(value)));
  const span = Math.max(30_000, now - (samples[0]?.at ?? now));
  const x = (time) => (width - 2 - ((now - time) / span) * (width - 2 - left)).toFixed(1);
  const y = (figure) => (bottom - (figure / most) * (bottom - top)).toFixed(1);
  const level = (figure, kind) => svg("line", { class: kind, x1: left, x2: width, y1: y(figure), y2: y(figure) });
  const label = (across, down, anchor, text) => svg("text", { x: across, y: down, "text-anchor": anchor }, text);

  const curve = samples.map((sample) => `${x(sample.at)},${y(value(sample))}`).join(" L");
  const hover = (sample, at) => {
    const from = x(samples[at - 1]?.at ?? sample.at);
    const box = { class: "hover", x: from, y: top, width: Math.max(0, x(sample.at) - from), height: bottom - top };
    return svg("rect", box, svg("title", {}, `${clock(sample.at)}: ${spell(value(sample))}`));
  };
  return svg("svg", { class: "chart", width, height: bottom + 18, "aria-hidden": true },
    [0, most].map((figure) => [level(figure, "rule"), label(left - 6, Number(y(figure)) + 4, "end", spell(figure))]),
    samples.length > 0 && [
      svg("path", { class: "area", d: `M${x(samples[0].at)},${bottom} L${curve} V${bottom} Z` }),
      svg("path", { class: "curve", d: `M${curve} h0` }),
    ],
    limit !== undefined && level(limit, "limit"),
    label(left, bottom + 16, "start", `${duration(Math.round(span / 1000))} ago`),
    label(width, bottom + 16, "end", "now"),
    samples.map(hover));
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 1.5, 2, 3, 5, 7.5, 10].find((step) => step * unit >= value * 0.9999);
}

