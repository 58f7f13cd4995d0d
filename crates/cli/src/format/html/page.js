"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
for (const kernel of data.kernels) [kernel.name, kernel.whole] = data.names[kernel.name];
const NUMBERS = [...data.figures, "occupancy"];
const COLUMNS = ["name", "module", "target", ...NUMBERS, "rules"];
const TITLES = { name: "kernel", rules: "findings" };
const LEVELS = ["clean", "warn", "deny"];

// Strings among the children become text nodes, so no name is ever read as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS(byId("chart").namespaceURI, tag), attributes, children);

// Only a page of a list is laid out at a time, however long the list is.
function showPaged(id, items, pageSize, render) {
  const [list, more] = [byId(id), byId(`${id}-more`)];
  more.onclick = () => {
    const shown = list.childElementCount;
    list.append(...items.slice(shown, shown + pageSize).map(render));
    more.hidden = list.childElementCount >= items.length;
    byId(`${id}-count`).textContent = more.hidden ? items.length : `${list.childElementCount} of ${items.length}`;
  };
  list.replaceChildren();
  more.onclick();
}

function cell(kernel, column) {
  if (column === "name") return html("td", { title: kernel.whole }, kernel.name);
  if (column === "rules") return html("td", { class: kernel.level ?? "" }, kernel.rules);
  if (column === "occupancy" && kernel.assumes) {
    const [size, source, limiter] = kernel.assumes;
    const title = `block size from: ${source}; limited by: ${limiter}`;
    return html("td", { class: "number", title }, `${kernel.occupancy}% @ ${size}${source === "best-case" ? "*" : ""}`);
  }
  return html("td", { class: NUMBERS.includes(column) ? "number" : "" }, kernel[column] ?? "–");
}

const row = (kernel) => html("tr", {}, ...COLUMNS.map((column) => cell(kernel, column)));

function card(finding) {
  const lines = finding.excerpt.map(([number, text]) =>
    html(number === finding.line ? "mark" : "span", {}, `${String(number).padStart(5)}  ${text}`));
  return html("article", {},
    html("p", {}, html("b", { class: finding.level }, `${finding.level} ${finding.rules} `), finding.message),
    html("p", { class: "place" }, finding.place ?? ""),
    lines.length ? html("pre", {}, ...lines) : "",
    finding.related ? html("p", { class: "place" }, finding.related) : "",
    html("p", { class: "help" }, finding.help ?? ""));
}

// Kernels at one point are one dot, in the colour of the worst.
function dots(kernels) {
  const found = new Map();
  for (const kernel of kernels) {
    if (kernel.registers === null || kernel.occupancy === null) continue;
    const key = `${kernel.registers} ${kernel.occupancy}`;
    if (!found.has(key)) found.set(key, { kernel, count: 0, rank: 0 });
    const [dot, rank] = [found.get(key), LEVELS.indexOf(kernel.level ?? "clean")];
    dot.count += 1;
    if (rank > dot.rank) Object.assign(dot, { kernel, rank });
  }
  return [...found.values()].sort((a, b) => a.rank - b.rank);
}

function drawChart(kernels) {
  const all = dots(kernels);
  const most = all.reduce((most, dot) => Math.max(most, Math.ceil(dot.kernel.registers / 64) * 64), 64);
  const x = (registers) => 46 + (registers / most) * 416;
  const y = (percent) => 262 - percent * 2.46;
  const chart = byId("chart");
  chart.replaceChildren(svg("text", { x: x(most / 2), y: 296 }, "registers per thread"));
  for (const step of [0, 0.25, 0.5, 0.75, 1]) {
    const [registers, percent] = [most * step, 100 * step];
    chart.append(
      svg("line", { x1: x(0), x2: x(most), y1: y(percent), y2: y(percent) }),
      svg("line", { x1: x(registers), x2: x(registers), y1: y(0), y2: y(100) }),
      svg("text", { x: 22, y: y(percent) + 4 }, `${percent}%`),
      svg("text", { x: x(registers), y: 279 }, registers));
  }
  for (const { kernel, count, rank } of all) {
    const others = count > 1 ? ` and ${count - 1} more` : "";
    const title = svg("title", {}, `${kernel.name}${others}: ${kernel.registers} registers, ${kernel.occupancy}%`);
    const r = Math.min(3.5 + Math.log2(count), 10);
    chart.append(svg("circle", { cx: x(kernel.registers), cy: y(kernel.occupancy), r, class: LEVELS[rank] }, title));
  }
  if (!all.length) chart.append(svg("text", { x: x(most / 2), y: y(60) }, "No kernel here has both figures."));
}

function matching(items) {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter((word) => word);
  if (!words.length) return items;
  return items.filter((item) => {
    item.text ??= [item.name, item.whole, item.also, item.module, item.target, item.rules, item.level].join(" ").toLowerCase();
    return words.every((word) => item.text.includes(word));
  });
}

function show() {
  const kernels = matching(data.kernels);
  showPaged("kernels", kernels, 200, row);
  showPaged("findings", matching(data.findings), 50, card);
  drawChart(kernels);
}

// The first click puts the worst first. Unknown figures come last either way.
function sortBy(column, heading) {
  const was = heading.getAttribute("aria-sort");
  const isWorseHigher = column === "rules" || (NUMBERS.includes(column) && column !== "occupancy");
  const descends = was ? was === "ascending" : isWorseHigher;
  for (const other of byId("columns").children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
  const key = (kernel) => (column === "rules" ? LEVELS.indexOf(kernel.level) : kernel[column]);
  const compare = (a, b) => (a === null) - (b === null) || ((a > b) - (a < b)) * (descends ? -1 : 1);
  data.kernels.sort((a, b) => compare(key(a), key(b)));
  showPaged("kernels", matching(data.kernels), 200, row);
}

for (const column of COLUMNS) {
  const heading = html("th", { class: NUMBERS.includes(column) ? "number" : "" }, html("button", {}, TITLES[column] ?? column));
  heading.onclick = () => sortBy(column, heading);
  byId("columns").append(heading);
}
document.title = byId("title").textContent = `Kernels of ${data.title ?? "this build"}`;
byId("summary").textContent = [data.summary, ...data.compilers].join(" · ");
byId("notices").append(...data.notices.map((notice) => html("li", {}, notice)));
byId("search").oninput = show;
show();
