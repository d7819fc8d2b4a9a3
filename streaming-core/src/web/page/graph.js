// The streams from top to bottom. An edge that skips a row gets a place in it, so that it crosses no box.

const [LANE, ACROSS, DOWN, LINE] = [8, 16, 26, 17];
const MOST_LETTERS = 36;

function graph(streams, slow, room) {
  const rows = [];
  const place = (row, node) => ((rows[row] ??= []).push(Object.assign(node, { row })), node);
  const nodes = [];
  for (const stream of streams) {
    const row = Math.max(-1, ...stream.parents.map((parent) => nodes[parent].row)) + 1;
    const lead = (from) => (from.row === row - 1 ? from : lead(from.lane ??= place(from.row + 1, { width: LANE, from: [from] })));
    const from = stream.parents.map((parent) => lead(nodes[parent]));
    const lines = linesOf(stream);
    nodes.push(place(row, { width: boxWidth(lines), from, stream, lines, isSlow: slow.includes(nodes.length) }));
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

// Each line's class and text.
function linesOf({ name, role, operators, timing, counts_records, records, keys, bytes: size }) {
  const cut = (text) => (text.length > MOST_LETTERS ? `${text.slice(0, MOST_LETTERS - 1)}…` : text);
  return [
    ["name", name],
    ["", operators.replaceAll("| ", "").replaceAll(" ", " · ")],
    ["", timing.startsWith("last") && timing],
    ["records", counts_records && counted(records, "record")],
    ["size", role === "state" && `state: ${counted(keys, "key")}${size > 0 ? `, ${bytes(size)}` : ""}`],
  ].filter(([, text]) => text).map(([kind, text]) => [kind, cut(text)]);
}

// Figures have room whatever they are, so that boxes keep still.
function boxWidth(lines) {
  const needed = ([kind, text]) => ({ name: 8 * text.length, records: 120, size: 176 })[kind] ?? 6.8 * text.length;
  return 20 + Math.max(...lines.map(needed));
}

function edges({ from, x, top, bottom, stream }) {
  const middle = top - DOWN / 2;
  const end = stream ? "" : `V${bottom}`;
  return from.map((parent) => svg("path", { d: `M${parent.x},${parent.bottom} C${parent.x},${middle} ${x},${middle} ${x},${top} ${end}` }));
}

function box({ x, width, top, bottom, stream, lines, isSlow }) {
  const first = (top + bottom - LINE * lines.length) / 2 + 12.5;
  return svg("g", { class: `${stream.role}${isSlow ? " slow" : ""}` },
    svg("title", {}, [stream.name, stream.operators, stream.timing].join("\n")),
    svg("rect", { x: x - width / 2, y: top, width, height: bottom - top, rx: 8 }),
    lines.map(([kind, text], at) => svg("text", { class: kind, x, y: first + at * LINE }, text)));
}

