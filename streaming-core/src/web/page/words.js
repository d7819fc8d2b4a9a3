// Figures in words, and elements made of them. Text only ever becomes a text node.

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const significant = (value) => String(Number(value.toPrecision(3)));
const exact = (value) => value.toLocaleString("en-US");

function scaled(value, base, units) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log(value * 1.0005) / Math.log(base))));
  return `${significant(value / base ** power)} ${units[power]}`.trim();
}

const count = (value) => scaled(value, 1000, ["", "k", "M", "G", "T"]);
const bytes = (value) => scaled(value, 1000, ["B", "kB", "MB", "GB", "TB"]);
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const amount = (value, unit) => (unit === "bytes" ? bytes(value) : counted(value, "record"));
const percent = (share) => (share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`);

function duration(seconds) {
  if (seconds <= 0) return "0";
  if (seconds < 120) return scaled(Math.round(seconds * 1e6), 1000, ["µs", "ms", "s"]);
  const [size, unit] = [[86400, "days"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size);
  return `${Math.floor(seconds / size)} ${unit}`;
}

const since = (time, now) => duration(Math.max(1, Math.round((now - time) / 1000)));
const clock = (time, exactly) => new Date(time).toLocaleTimeString("en-GB", exactly ? { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 } : {});
const date = (time) => (isNaN(new Date(time)) ? "the end of time" : `${new Date(time).toLocaleDateString("sv")} ${clock(time)}`);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => [children].flat(Infinity).filter((child) => child !== false && child != null);
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const code = (text) => html("code", {}, text);
const toned = (tone, ...children) => html("span", { class: tone }, children);

// A sentence whose names stand in backticks.
const sentence = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? code(part) : part));

const bar = (share) => svg("svg", { class: "bar", "aria-hidden": true }, svg("rect", { width: `${(share * 100).toFixed(1)}%`, height: "100%" }));
const facts = (pairs) => html("dl", { class: "facts" }, pairs.filter(Boolean).map(([term, value]) => html("div", {}, html("dt", {}, term), html("dd", {}, value))));

// A column is its heading and its class.
function table(columns, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell, at) => html(tag, { class: columns[at][1] }, cell)));
  const head = row("th", columns.map(([heading]) => heading));
  return html("div", { class: "scroll" }, html("table", {}, head, rows.map((cells) => row("td", cells))));
}

