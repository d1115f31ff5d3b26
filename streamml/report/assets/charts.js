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

// new Chart(container, {title, x, y, height}).update(series, marks); call update again for new data.
//   an axis:  {title, min, max, log, whole, tick(value), format(value)}, all optional
//   a series: {x: [], y: [], name, color, dashed, line = true, dots, notes: []}; a colour is a name from style.css.
//             Pointing shows the nearest point's note, or else the value of every named series there.
//   a mark:   {x, name}, drawn as a vertical line
class Chart {
  constructor(container, { title = "", x = {}, y = {}, height = 260 } = {}) {
    Object.assign(this, { x, y, height, series: [], marks: [] });
    this.legend = element("div", { className: "legend" });
    this.svg = shape("svg", { height, role: "img", "aria-label": title });
    this.focus = shape("g", {});
    this.tooltip = element("div", { className: "tooltip", hidden: true });
    container.classList.add("chart");
    container.replaceChildren(this.legend, this.svg, this.tooltip);
    this.svg.addEventListener("pointermove", (event) => this.point(event));
    this.svg.addEventListener("pointerleave", () => this.unpoint());
    new ResizeObserver(() => this.draw()).observe(container);
  }

  update(series, marks = []) {
    Object.assign(this, { series, marks });
    const keys = series.filter(({ name }) => name).map(({ name, color, dashed }) => {
      return element("span", {}, painted(element("i", { className: dashed ? "dashed" : "" }), color), name);
    });
    this.legend.replaceChildren(...keys);
    this.draw();
    return this;
  }

  draw() {
    const width = Math.max(this.svg.getBoundingClientRect().width, 200);
    const [left, right, top, bottom] = [this.y.title ? 58 : 42, width - 16, 10, this.height - (this.x.title ? 42 : 24)];
    const across = (this.across = scale(this.x, this.series.flatMap(({ x }) => x), left, right, width / 80));
    const up = (this.up = scale(this.y, this.series.flatMap(({ y }) => y), bottom, top, 5));
    const label = (text, x, y, anchor, more = {}) => shape("text", { x, y, "text-anchor": anchor, ...more }, text);
    const tickText = (axis, value) => (axis.tick ?? formats.compact)(value);
    const marks = this.marks.filter(({ x }) => across.at(x) >= left && across.at(x) <= right);
    this.svg.replaceChildren(
      ...up.ticks.map((y) => shape("line", { class: "grid", x1: left, x2: right, y1: up.at(y), y2: up.at(y) })),
      ...up.ticks.map((y) => label(tickText(this.y, y), left - 8, up.at(y) + 4, "end")),
      ...across.ticks.map((x) => label(tickText(this.x, x), across.at(x), bottom + 18, "middle")),
      label(this.x.title ?? "", (left + right) / 2, this.height - 4, "middle"),
      label(this.y.title ?? "", -(top + bottom) / 2, 12, "middle", { transform: "rotate(-90)" }),
      ...marks.flatMap(({ x, name = "" }) => [
        painted(shape("path", { class: "curve dashed", d: `M${across.at(x)},${top}V${bottom}` }), "red"),
        label(name, across.at(x) - 4, bottom - 6, "end"),
      ]),
      ...this.series.map((series) => this.plot(series)).reverse(),
      this.focus,
    );
  }

  plot({ x, y, color, dashed, line = true, dots = x.length === 1 }) {
    const points = x.map((value, index) => [this.across.at(value), this.up.at(y[index])]);
    const group = painted(shape("g", {}), color);
    if (line) group.append(shape("polyline", { class: dashed ? "curve dashed" : "curve", points: points.join(" ") }));
    const r = points.length > 100 ? 2.5 : 4;
    if (dots) for (const [cx, cy] of points) group.append(shape("circle", { class: "dot", cx, cy, r }));
    return group;
  }

  point(event) {
    const box = this.svg.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    const found = this.series.filter((series) => series.x.length && (series.name || series.notes)).map((series) => {
      const distances = series.x.map((value, index) => {
        return Math.hypot(this.across.at(value) - x, series.notes ? this.up.at(series.y[index]) - y : 0);
      });
      const index = distances.reduce((best, distance, index) => (distance < distances[best] ? index : best), 0);
      return { series, x: series.x[index], y: series.y[index], note: series.notes?.[index] };
    });
    if (!found.length) return;
    const [showX, showY] = [this.x.format ?? formats.count, this.y.format ?? formats.share];
    const values = found.map(({ series, y }) => `${series.name}: ${showY(y)}`);
    this.tooltip.textContent = found[0].note ?? [showX(found[0].x), ...values].join("\n");
    const onLeft = x < box.width / 2;
    Object.assign(this.tooltip.style, { left: onLeft ? `${x + 16}px` : "", right: onLeft ? "" : `${box.width - x + 16}px` });
    this.tooltip.hidden = false;
    this.focus.replaceChildren(...found.map(({ series, x, y }) => {
      return painted(shape("circle", { class: "focus", cx: this.across.at(x), cy: this.up.at(y), r: 4 }), series.color);
    }));
  }

  unpoint() {
    this.tooltip.hidden = true;
    this.focus.replaceChildren();
  }
}

// new LabelTable(container).update(rows), where rows are `Accuracy.per_label()`. Sorting and filtering survive updates.
class LabelTable {
  static columns = [
    { key: "label", title: "Label", className: "text", format: String },
    { key: "support", title: "Support", className: "number", format: formats.count },
    { key: "predicted", title: "Predicted", className: "number", format: formats.count },
    { key: "precision", title: "Precision", className: "number", format: formats.share },
    { key: "recall", title: "Recall", className: "number", format: formats.share },
    { key: "f1", title: "F1", className: "number", format: formats.share },
  ];

  constructor(container, { limit = 1000 } = {}) {
    Object.assign(this, { limit, rows: [], key: "support", descending: true });
    this.filter = element("input", { type: "search", placeholder: "Find a label", ariaLabel: "Find a label" });
    this.filter.addEventListener("input", () => this.draw());
    this.count = element("span", { className: "note" });
    this.body = element("tbody");
    this.heads = LabelTable.columns.map(({ key, title, className }) => {
      return element("th", { className }, element("button", { onclick: () => this.sortBy(key) }, title));
    });
    const head = element("thead", {}, element("tr", {}, ...this.heads, element("th")));
    container.replaceChildren(
      element("div", { className: "toolbar" }, this.filter, this.count),
      element("div", { className: "tall" }, element("table", {}, head, this.body)),
    );
  }

  update(rows) {
    this.rows = rows;
    this.draw();
    return this;
  }

  sortBy(key) {
    this.descending = key === this.key ? !this.descending : key !== "label";
    this.key = key;
    this.draw();
  }

  draw() {
    const { key, descending } = this;
    const wanted = this.filter.value.trim().toLowerCase();
    const compare = key === "label" ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    const matches = this.rows.filter(({ label }) => label.toLowerCase().includes(wanted));
    const shown = matches.sort((a, b) => compare(a[key], b[key]) * (descending ? -1 : 1)).slice(0, this.limit);
    LabelTable.columns.forEach((column, index) => {
      this.heads[index].ariaSort = column.key !== key ? null : descending ? "descending" : "ascending";
    });
    this.count.textContent = `Showing ${formats.count(shown.length)} of ${formats.count(this.rows.length)}`;
    this.body.replaceChildren(...shown.map((row) => {
      const bar = element("div");
      bar.style.width = `${100 * row.f1}%`;
      const cells = LabelTable.columns.map(({ key, className, format }) => element("td", { className }, format(row[key])));
      return element("tr", {}, ...cells, element("td", { className: "bar" }, bar));
    }));
  }
}
