// The streams from top to bottom. An edge that skips a row gets a place in it, so that it crosses no box.

const [BOX, LANE, ACROSS, DOWN, LINE] = [250, 8, 16, 26, 17];

function graph(streams, slow, room) {
  const rows = [];
  const place = (row, node) => ((rows[row] ??= []).push(Object.assign(node, { row })), node);
  const nodes = [];
  for (const stream of streams) {
    const row = Math.max(-1, ...stream.parents.map((parent) => nodes[parent].row)) + 1;
    const lead = (from) => (from.row === row - 1 ? from : lead(from.lane ??= place(from.row + 1, { width: LANE, from: [from] })));
    const from = stream.parents.map((parent) => lead(nodes[parent]));
    nodes.push(place(row, { width: BOX, from, stream, lines: linesOf(stream), isSlow: slow.includes(nodes.length) }));
  }

  const widthOf = (row) => sum(row, (node) => node.width + ACROSS) - ACROSS;
  const width = Math.max(...rows.map(widthOf)) + 4;
  let top = 2;
  for (const row of rows) {
    const pull = (node) => sum(node.from, (parent) => parent.x) / (node.from.length || 1);
    const height = 14 + LINE * Math.max(...row.map((node) => node.lines?.length ?? 0));
    let left = (width - widthOf(row)) / 2;
    for (const node of row.sort((a, b) => pull(a) - pull(b))) {
      Object.assign(node, { x: left + node.width / 2, top, bottom: top + height });
      left += node.width + ACROSS;
    }
    top += height + DOWN;
  }

  const height = top - DOWN + 2;
  const scale = Math.max(0.7, Math.min(1, room / width));
  const size = { width: Math.floor(width * scale), height: height * scale, viewBox: `0 0 ${width} ${height}` };
  return svg("svg", { class: "graph", ...size }, rows.flat().map(edges), nodes.map(box));
}

function linesOf({ name, role, operators, timing, has_sink, records, keys, bytes: size }) {
  return [
    ["name", name],
    ["", timing.startsWith("last") ? [operators, timing] : operators],
    (role !== "output" || has_sink) && ["records", counted(records, "record")],
    role === "state" && ["size", `state: ${counted(keys, "key")}, ${bytes(size)}`],
  ].filter(Boolean).flatMap(([kind, texts]) => [texts].flat().filter(Boolean).map((text) => [kind, text]));
}

function edges({ from, x, top, bottom, stream }) {
  const middle = top - DOWN / 2;
  const end = stream ? "" : `V${bottom}`;
  return from.map((parent) => svg("path", { d: `M${parent.x},${parent.bottom} C${parent.x},${middle} ${x},${middle} ${x},${top} ${end}` }));
}

function box({ x, top, bottom, stream, lines, isSlow }) {
  const first = (top + bottom - LINE * lines.length) / 2 + 12.5;
  const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
  return svg("g", { class: `${stream.role}${isSlow ? " slow" : ""}` },
    svg("title", {}, [stream.name, stream.operators, stream.timing].join("\n")),
    svg("rect", { x: x - BOX / 2, y: top, width: BOX, height: bottom - top, rx: 8 }),
    lines.map(([kind, text], at) => svg("text", { class: kind, x, y: first + at * LINE }, cut(text, kind === "name" ? 30 : 38))));
}

