// Charts and the table of labels, shared by the evaluation report and the live dashboard.
// Every string becomes a text node, never markup, so a label may contain anything.
"use strict";

const SVG = "http://www.w3.org/2000/svg";

const formats = {
  count: (value) => value.toLocaleString("en"),
  compact: (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }),
  share: (value) => value.toFixed(3),
};

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// For searching: "É", "é", "e" and a full-width "e" are alike, and so are "ß" and "SS".
function folded(text) {
  return text.normalize("NFKD").toLowerCase().toUpperCase().replace(/[\u0300-\u036f]/g, "");
}

// Keeps right-to-left text from reordering the words around it, where there can be no element.
const inIsolation = (text) => `\u2068${text}\u2069`;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function painted(node, color = "blue") {
  node.style.color = `var(--${color})`;
  return node;
}

// Maps values to pixels between `from` and `to`, and picks about `count` round ticks.
function scale(axis, values, from, to, count) {
  const least = values.reduce((a, b) => Math.min(a, b), values[0] ?? 1);
  const most = values.reduce((a, b) => Math.max(a, b), values[0] ?? 1);
  const warp = axis.log ? Math.log10 : (value) => value;
  const low = warp(axis.min ?? least);
  const high = warp(axis.max ?? most) > low ? warp(axis.max ?? most) : low + 1;
  const unit = 10 ** Math.floor(Math.log10((high - low) / count));
  const round = unit * [1, 2, 5, 10].find((factor) => unit * factor * count >= (high - low) * 0.999);
  const step = axis.log || axis.whole ? Math.max(round, 1) : round;
  const ticks = [];
  for (let tick = Math.ceil(low / step); tick * step <= high + step / 1000; tick++) {
    ticks.push(axis.log ? 10 ** (tick * step) : tick * step);
  }
  return { ticks, at: (value) => from + ((warp(value) - low) / (high - low)) * (to - from) };
}

// The places in a list that hold a value, in unbroken runs.
function runs(values) {
  const found = [[]];
  values.forEach((value, index) => (value === null ? found.push([]) : found.at(-1).push(index)));
  return found.filter((run) => run.length);
}

// new Chart(container, {title, x, y, height}).update(series, marks); call update again for new data.
//   an axis:  {title, min, max, log, whole, tick(value), format(value)}, all optional
//   a series: {x: [], y: [], name, color, dashed, line = true, dots, radii: [], low: [], high: [], notes: []}.
//             A colour is a name from style.css. A null in y is a gap, and low and high bound a band.
//   a mark:   {x, name, color}, drawn as a vertical line
// A pointer, a finger or the arrow keys pick a point. That shows its note, or else the value of every named series.
class Chart {
  constructor(container, { title = "", x = {}, y = {}, height = 260 } = {}) {
    Object.assign(this, { x, y, height, series: [], marks: [], picked: null });
    this.legend = element("div", { className: "legend" });
    this.svg = shape("svg", { role: "img", tabindex: 0, "aria-label": `${title}. The arrow keys read its values.` });
    this.focus = shape("g", {});
    this.tooltip = element("div", { className: "tooltip", hidden: true, ariaLive: "polite" });
    container.classList.add("chart");
    container.replaceChildren(this.legend, this.svg, this.tooltip);
    this.svg.addEventListener("pointerdown", (event) => this.point(event));
    this.svg.addEventListener("pointermove", (event) => this.point(event));
    this.svg.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.pick(null));
    this.svg.addEventListener("keydown", (event) => this.press(event));
    this.svg.addEventListener("focus", () => this.pick(this.picked ?? this.stops().at(-1)));
    this.svg.addEventListener("blur", () => this.pick(null));
    new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(container);
  }

  update(series, marks = []) {
    Object.assign(this, { series, marks });
    const keys = series.filter(({ name }) => name).map(({ name, color, dashed }) => {
      const line = painted(element("i", { className: dashed ? "dashed" : "" }), color);
      return element("span", {}, line, element("bdi", {}, name));
    });
    this.legend.replaceChildren(...keys);
    this.draw();
    return this;
  }

  draw() {
    const width = (this.width = Math.max(this.svg.getBoundingClientRect().width, 200));
    this.svg.setAttribute("viewBox", `0 0 ${width} ${this.height}`); // so that it shrinks to fit a printed page
    const [left, right, top, bottom] = [this.y.title ? 58 : 42, width - 16, 10, this.height - (this.x.title ? 42 : 24)];
    const heights = this.series.flatMap(({ y, low = [], high = [] }) => [y, low, high].flat()).filter((y) => y !== null);
    const across = (this.across = scale(this.x, this.series.flatMap(({ x }) => x), left, right, width / 80));
    const up = (this.up = scale(this.y, heights, bottom, top, 5));
    const label = (text, x, y, anchor, more = {}) => shape("text", { x, y, "text-anchor": anchor, ...more }, text);
    const tickText = (axis, value) => (axis.tick ?? formats.compact)(value);
    const marks = this.marks.filter(({ x }) => across.at(x) >= left && across.at(x) <= right);
    this.svg.replaceChildren(
      ...up.ticks.map((y) => shape("line", { class: "grid", x1: left, x2: right, y1: up.at(y), y2: up.at(y) })),
      ...up.ticks.map((y) => label(tickText(this.y, y), left - 8, up.at(y) + 4, "end")),
      ...across.ticks.map((x) => label(tickText(this.x, x), across.at(x), bottom + 18, "middle")),
      label(this.x.title ?? "", (left + right) / 2, this.height - 4, "middle"),
      label(this.y.title ?? "", -(top + bottom) / 2, 12, "middle", { transform: "rotate(-90)" }),
      ...marks.flatMap(({ x, name = "", color = "red" }, index) => {
        const [at, line] = [across.at(x), bottom - 6 - 14 * (index % 3)];
        return [
          painted(shape("path", { class: "curve dashed", d: `M${at},${top}V${bottom}` }), color),
          at < width / 2 ? label(name, at + 4, line, "start") : label(name, at - 4, line, "end"),
        ];
      }),
      ...this.series.map((series) => this.plot(series)).reverse(),
      this.focus,
    );
    if (this.picked) this.pick(this.nearest(across.at(this.picked.x), up.at(this.picked.y)));
  }

  plot({ x, y, low, high, radii, color, dashed, line = true, dots }) {
    const points = (run, values) => run.map((index) => [this.across.at(x[index]), this.up.at(values[index])]);
    const group = painted(shape("g", {}), color);
    for (const run of low ? runs(low) : []) {
      const outline = [...points(run, low), ...points(run, high).reverse()];
      group.append(shape("polygon", { class: "band", points: outline.join(" ") }));
    }
    for (const run of runs(y)) {
      const curve = points(run, y);
      if (line) group.append(shape("polyline", { class: dashed ? "curve dashed" : "curve", points: curve.join(" ") }));
      if (!(dots ?? run.length === 1)) continue;
      curve.forEach(([cx, cy], place) => {
        group.append(shape("circle", { class: "dot", cx, cy, r: radii?.[run[place]] ?? (x.length > 100 ? 2.5 : 4) }));
      });
    }
    return group;
  }

  // The points that can be picked, from left to right.
  stops() {
    const stops = this.series.filter(({ name, notes }) => name || notes).flatMap((series) => {
      return runs(series.y).flat().map((index) => ({ series, index, x: series.x[index], y: series.y[index] }));
    });
    return stops.sort((a, b) => a.x - b.x || a.y - b.y);
  }

  nearest(x, y) {
    const distance = (stop) => Math.hypot(this.across.at(stop.x) - x, stop.series.notes ? this.up.at(stop.y) - y : 0);
    const stops = this.stops();
    return stops.reduce((best, stop) => (distance(stop) < distance(best) ? stop : best), stops[0]);
  }

  point(event) {
    const box = this.svg.getBoundingClientRect();
    this.pick(this.nearest(event.clientX - box.left, event.clientY - box.top));
  }

  press(event) {
    const stops = this.stops().filter((stop, place, all) => stop.series.notes || stop.x !== all[place - 1]?.x);
    const isPicked = ({ series, index, x }) => x === this.picked?.x && (!series.notes || index === this.picked.index);
    const [at, last, page] = [stops.findIndex(isPicked), stops.length - 1, Math.ceil(stops.length / 10)];
    const moves = { ArrowLeft: at - 1, ArrowRight: at + 1, PageUp: at - page, PageDown: at + page, Home: 0, End: last };
    if (event.key === "Escape") this.pick(null);
    if (!(event.key in moves)) return;
    event.preventDefault();
    this.pick(stops[Math.max(0, Math.min(moves[event.key], last))]);
  }

  pick(stop) {
    this.picked = stop;
    this.tooltip.hidden = !stop;
    if (!stop) return this.focus.replaceChildren();
    const note = stop.series.notes?.[stop.index];
    const inOrder = (a, b) => this.series.indexOf(a.series) - this.series.indexOf(b.series);
    const shown = note ? [stop] : this.stops().filter(({ x }) => x === stop.x).sort(inOrder);
    const [showX, showY] = [this.x.format ?? formats.count, this.y.format ?? formats.share];
    const values = shown.map(({ series: { name, low, high }, index, y }) => {
      const band = (low?.[index] ?? null) === null ? "" : ` (${showY(low[index])} to ${showY(high[index])})`;
      return `${name}: ${showY(y)}${band}`;
    });
    const text = note ?? [showX(stop.x), ...values].join("\n");
    if (this.tooltip.textContent !== text) this.tooltip.textContent = text;
    const x = this.across.at(stop.x);
    const onLeft = x < this.width / 2;
    Object.assign(this.tooltip.style, { left: onLeft ? `${x + 12}px` : "", right: onLeft ? "" : `${this.width - x + 12}px` });
    this.focus.replaceChildren(...shown.map(({ series, x, y }) => {
      return painted(shape("circle", { class: "focus", cx: this.across.at(x), cy: this.up.at(y), r: 4 }), series.color);
    }));
  }
}

// new LabelTable(container).update(rows), where rows are `Accuracy.per_label()`. Sorting and filtering survive updates.
class LabelTable {
  static columns = [
    { key: "label", title: "Label", className: "text", format: (label) => element("bdi", {}, label) },
    { key: "support", title: "Support", className: "number", format: formats.count },
    { key: "predicted", title: "Predicted", className: "number", format: formats.count },
    { key: "precision", title: "Precision", className: "number", format: formats.share },
    { key: "recall", title: "Recall", className: "number", format: formats.share },
    { key: "f1", title: "F1", className: "number", format: formats.share },
  ];

  constructor(container, { limit = 100, columns = LabelTable.columns } = {}) {
    Object.assign(this, { limit, columns, pages: 1, rows: [], key: "support", descending: true });
    const oninput = () => this.drawFromTop();
    this.filter = element("input", { type: "search", placeholder: "Find a label", ariaLabel: "Find a label", oninput });
    this.least = element("input", { type: "number", min: 0, placeholder: "0", oninput });
    this.count = element("span", { className: "note" });
    this.more = element("button", { className: "more", onclick: () => this.showMore() }, "Show more");
    this.body = element("tbody");
    this.heads = columns.map(({ key, title, className }) => {
      return element("th", { className }, element("button", { onclick: () => this.sortBy(key) }, title));
    });
    const head = element("thead", {}, element("tr", {}, ...this.heads, element("td", { className: "bar" })));
    const table = element("table", { className: "labels" }, head, this.body);
    const least = element("label", { className: "note" }, "Support at least ", this.least);
    this.box = element("div", { className: "tall", tabIndex: 0, role: "region", ariaLabel: "Labels" }, table, this.more);
    container.replaceChildren(element("div", { className: "toolbar" }, this.filter, least, this.count), this.box);
  }

  update(rows) {
    this.rows = rows;
    this.draw();
    return this;
  }

  sortBy(key) {
    this.descending = key === this.key ? !this.descending : key !== "label";
    this.key = key;
    this.drawFromTop();
  }

  showMore() {
    this.pages *= 2;
    this.draw();
  }

  drawFromTop() {
    this.pages = 1;
    this.draw();
    this.box.scrollTop = 0;
  }

  draw() {
    const { key, descending } = this;
    const [wanted, least] = [folded(this.filter.value.trim()), Number(this.least.value)];
    const compare = key === "label" ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    const matches = this.rows.filter(({ label, support }) => support >= least && (!wanted || folded(label).includes(wanted)));
    matches.sort((a, b) => compare(a[key], b[key]) * (descending ? -1 : 1) || b.support - a.support);
    const shown = matches.slice(0, this.limit * this.pages);
    this.columns.forEach((column, index) => {
      this.heads[index].ariaSort = column.key !== key ? null : descending ? "descending" : "ascending";
    });
    const among = matches.length < this.rows.length ? ` that match, among ${formats.count(this.rows.length)}` : "";
    this.count.textContent = `Showing ${formats.count(shown.length)} of ${formats.count(matches.length)}${among}`;
    this.more.hidden = shown.length === matches.length;
    this.body.replaceChildren(...shown.map((row) => {
      const bar = element("div");
      bar.style.width = `${100 * row.f1}%`;
      const cells = this.columns.map(({ key, className, format }) => element("td", { className }, format(row[key])));
      return element("tr", {}, ...cells, element("td", { className: "bar" }, bar));
    }));
  }
}
