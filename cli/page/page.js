"use strict";
// Whatever comes from the model reaches the page as text nodes, never as markup.

const { title, facts, layers } = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);

const BOX = { width: 170, height: 36 };
const CELL = { width: 200, height: 58 };
const MARGIN = { left: 50, top: 12 };
const PALETTE = ["#9ecbf5", "#ffd08a", "#a5dfa5", "#d9b8f0", "#f4b6d2", "#a3e0dc"];
const NONE = "#dddddd";
const BAD = "#ff7b72";

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(find("#graph").namespaceURI, tag), attributes, children);
const largest = (measure) => layers.reduce((most, layer) => Math.max(most, measure(layer) ?? 0), 0);

// Colours

const backends = [...new Set(layers.map((layer) => layer.backend))];
const backendColour = (name) => (name ? PALETTE[backends.indexOf(name) % PALETTE.length] : BAD);
const heat = (share) => `hsl(${50 - 30 * share} 100% ${94 - 32 * share}%)`;

function heatColouring(key, describe) {
  const most = largest((layer) => layer[key]);
  return {
    colour: (layer) => (layer[key] ? heat(Math.sqrt(layer[key] / most)) : NONE),
    legend: [["none", NONE], [describe(most / 4), heat(0.5)], [describe(most), heat(1)]],
  };
}

const has = (key) => layers.some((layer) => layer[key] !== undefined);
const colourings = {
  backend: {
    colour: (layer) => backendColour(layer.backend),
    legend: backends.map((name) => [name ?? "no backend", backendColour(name)]),
  },
  multiplies: heatColouring("multiplies", (count) => Math.round(count).toLocaleString("en")),
  ...(has("time") && { time: heatColouring("time", (time) => `${time.toFixed(3)} ms`) }),
  ...(has("own") && {
    error: {
      colour: (layer) => (layer.passed === false ? BAD : layer.passed ? heat(layer.own / layer.tolerance || 0) : NONE),
      legend: [["fused", NONE], ["exact", heat(0)], ["at the tolerance", heat(1)], ["beyond it", BAD]],
    },
  }),
};

function paint() {
  const { colour, legend } = colourings[find("#colouring").value];
  for (const layer of layers) {
    for (const shape of [layer.box.querySelector("rect"), layer.sliver]) shape.setAttribute("fill", colour(layer));
  }
  find("#legend").replaceChildren(...legend.map(([text, fill]) => html("span", { style: `background: ${fill}` }, text)));
}

// The graph

const corner = ({ place: [row, column] }) => [MARGIN.left + column * CELL.width, MARGIN.top + row * CELL.height];
const ending = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

function edge(source, layer) {
  const [[left1, top1], [left2, y2]] = [corner(source), corner(layer)];
  const [x1, y1, x2] = [left1 + BOX.width / 2, top1 + BOX.height, left2 + BOX.width / 2];
  const rows = layer.place[0] - source.place[0];
  if (rows === 1) return `M${x1},${y1} C${x1},${y2} ${x2},${y1} ${x2},${y2}`;
  // An edge that skips rows runs down the gap beside its source's column.
  const gap = left1 - Math.min(6 + 2 * rows, source.place[1] ? 26 : MARGIN.left - 4);
  return `M${x1},${y1} q0,8 -12,8 H${gap + 8} q-8,0 -8,8 V${y2 - 16} q0,8 8,8 H${x2} V${y2}`;
}

function drawGraph() {
  const edges = layers.flatMap((layer) => layer.inputs.map((source) => edge(layers[source], layer)));
  find("#graph").append(svg("path", { d: edges.join(" ") }));
  find("#strip").setAttribute("viewBox", `0 0 ${layers.length} 1`);
  for (const layer of layers) {
    const tip = [layer.name, ...layer.outputs, layer.backend ?? "no backend", ...layer.reasons].join("\n");
    layer.box = svg(
      "g",
      { transform: `translate(${corner(layer)})` },
      svg("title", {}, tip),
      svg("rect", { ...BOX, rx: 5 }),
      svg("text", { x: BOX.width / 2, y: 15 }, ending(layer.type, 26)),
      svg("text", { x: BOX.width / 2, y: 29 }, ending(layer.name.split(";")[0], 28)),
    );
    layer.sliver = svg("rect", { x: layer.number - 1, width: 1, height: 1 }, svg("title", {}, tip));
    find("#graph").append(layer.box);
    find("#strip").append(layer.sliver);
  }
}

function zoom() {
  const width = largest((layer) => corner(layer)[0]) + CELL.width;
  const height = largest((layer) => corner(layer)[1]) + CELL.height;
  const factor = find("#zoom").value;
  filled(find("#graph"), { viewBox: `0 0 ${width} ${height}`, width: width * factor, height: height * factor }, []);
}

// The table

const errorColumn = (heading, key) => ({
  heading,
  style: "number",
  value: (layer) => (layer[key] === null ? Infinity : layer[key]),
  show: (error, layer) => (layer.unit === "relative" ? error.toExponential(1) : `${error} ${layer.unit}`),
});
const badge = (name, layer) => html("span", { class: "backend", style: `background: ${backendColour(layer.backend)}` }, name);

// The cell shows the end of the layer's own name. TfLite's converter appends the names of all that it has fused.
function nameParts(name) {
  const end = name.includes(";") ? name.indexOf(";") : name.length;
  return html("div", { title: name }, html("bdi", {}, name.slice(0, end), html("span", { class: "fused" }, name.slice(end))));
}

const columns = [
  { heading: "#", style: "number", value: (layer) => layer.number },
  { heading: "Name", style: "name", value: (layer) => layer.name, show: nameParts },
  { heading: "Layer", value: (layer) => layer.type },
  { heading: "Backend", value: (layer) => layer.backend ?? "none", show: badge },
  { heading: "ms", style: "number", value: (layer) => layer.time, show: (time) => time.toFixed(3) },
  errorColumn("Own error", "own"),
  errorColumn("Accumulated", "accumulated"),
  { heading: "Reasons", style: "prose", value: (layer) => layer.reasons.join("\n") || undefined },
  { heading: "Multiplies", style: "number", value: (layer) => layer.multiplies, show: (n) => n.toLocaleString("en") },
  { heading: "Output", value: (layer) => layer.outputs.join(" ") },
  { heading: "Source operators", value: (layer) => layer.operators.join(", ") },
];

function cell({ style = "", value, show = String }, layer) {
  return html("td", { class: style }, value(layer) === undefined ? "" : show(value(layer), layer));
}

function drawTable() {
  const shown = columns.filter((column) => layers.some((layer) => column.value(layer) !== undefined));
  for (const column of shown) {
    const heading = html("th", { class: column.style ?? "" }, html("button", {}, column.heading));
    heading.addEventListener("click", () => sortBy(column, heading));
    find("thead tr").append(heading);
  }
  for (const layer of layers) {
    layer.row = html("tr", { class: layer.passed === false ? "failed" : "" }, ...shown.map((c) => cell(c, layer)));
    find("tbody").append(layer.row);
  }
  [...find("thead tr").children].find((heading) => heading.textContent === "ms")?.click();
}

// Numbers start with the largest and texts with the first. Layers without a value stay at the end.
function sortBy({ style, value }, heading) {
  const before = heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : style === "number";
  find("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const order = style === "number" ? (a, b) => a - b || 0 : new Intl.Collator("en", { numeric: true }).compare;
  const known = layers.filter((layer) => value(layer) !== undefined);
  known.sort((a, b) => order(value(a), value(b)) * (descending ? -1 : 1));
  for (const layer of [...known, ...layers.filter((layer) => value(layer) === undefined)]) find("tbody").append(layer.row);
}

function filter() {
  const wanted = find("#filter").value.toLowerCase();
  for (const layer of layers) {
    const isOut = !layer.row.textContent.toLowerCase().includes(wanted);
    for (const view of views(layer)) view.classList.toggle("filtered", isOut);
  }
}

// A click on any view of a layer brings its other views into sight.

const views = (layer) => [layer.box, layer.row, layer.sliver];

function choose(layer, clicked) {
  for (const view of document.querySelectorAll(".chosen")) view.classList.remove("chosen");
  for (const view of [layer.box, layer.row]) {
    view.classList.add("chosen");
    if (view !== clicked) view.scrollIntoView({ block: "center", inline: "nearest" });
  }
}

document.title = find("h1").textContent = title;
for (const [heading, text] of facts) find("#facts").append(html("dt", {}, heading), html("dd", {}, text));
layers.forEach((layer, index) => (layer.number = index + 1));
find("#colouring").append(...Object.keys(colourings).map((name) => html("option", {}, name)));
drawGraph();
drawTable();
zoom();
paint();
for (const layer of layers) for (const view of views(layer)) view.addEventListener("click", () => choose(layer, view));
find("#colouring").addEventListener("change", paint);
find("#zoom").addEventListener("input", zoom);
find("#filter").addEventListener("input", filter);
