// What the page's charts share. Bokeh draws them. Users' text is only ever set as plain text.
"use strict";

const byId = (id) => document.getElementById(id);

/** Undoes `packed` in explorer/packing.py. */
async function unpack(id) {
  const text = atob(byId(id).textContent), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

const NOT_FINITE = new Set(["NaN", "Infinity", "-Infinity"]);

/** Undoes `packed_json`, and `numbers` under the keys that hold them. */
async function unpackJson(id) {
  const restored = (value, numeric) => {
    if (typeof value !== "object" || value === null) return numeric && NOT_FINITE.has(value) ? Number(value) : value;
    for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
      if (typeof value[key] !== "number") value[key] = restored(value[key], numeric || /^(curve|score)s?$/.test(key));
    }
    return value;
  };
  return restored(JSON.parse(await unpack(id)), false);
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const whole = (count) => count.toLocaleString("en-US");

/** A value as the tables have it. */
function amount(value) {
  const size = Math.abs(value);
  if (Number.isNaN(value)) return "–";
  let text = size ? value.toPrecision(4) : "0";
  if (size >= 100) text = value.toLocaleString("en-US", { minimumFractionDigits: 1, maximumFractionDigits: 1 });
  if (size >= 1e12) text = value.toExponential(3).replace("Infinity", "∞");
  return text.replaceAll("-", "−");
}

/**
 * The scale for some values, where `sign` is 1 if higher is better. It is logarithmic for costs that span
 * orders of magnitude, and stops short of values that have blown up to over `far` times the `usual` ones.
 */
function scaleFor(values, usual, sign, far = 1000) {
  const extent = (some) => some.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
  const finite = values.filter((value) => Math.abs(value) < 1e100);
  const reach = extent(usual.map(Math.abs).filter((size) => size < 1e100))[1];
  const kept = reach > 0 ? finite.filter((value) => Math.abs(value) <= far * reach) : finite;
  const [low, high] = kept.length ? extent(kept) : [0, 1];
  const [best, worst] = sign > 0 ? [high, low] : [low, high];
  const log = sign * best < 0 && worst / best >= 20;
  // A log scale is drawn on the values' sizes.
  const place = (value) => (!Number.isFinite(value) ? NaN : log ? Math.abs(value) : value);
  return { low, high, best, worst, log, place, cut: kept.length < values.filter(Number.isFinite).length };
}

/** A place on the page for one chart at a time, with its legend and its tooltip. */
class Chart {
  constructor(parent) {
    this.plot = element("div", { className: "plot" });
    this.tooltip = element("div", { className: "tooltip", hidden: true });
    this.legend = element("div", { className: "legend" });
    this.frame = element("div", { className: "chart" }, this.plot, this.tooltip);
    this.frame.addEventListener("pointerleave", (event) => { this.tooltip.hidden ||= event.pointerType === "mouse"; });
    addEventListener("pointerdown", (event) => { this.tooltip.hidden ||= !this.frame.contains(event.target); });
    parent.prepend(this.frame, this.legend);
  }

  figure(options, across, up) {
    const figure = Bokeh.Plotting.figure({ sizing_mode: "stretch_both", tools: [], toolbar_location: null, ...options });
    // As a plain string, a label between dollar signs would be read as TeX.
    const PlainText = Bokeh.Models.get("PlainText");
    for (const [axis, text] of [[figure.xaxis, across], [figure.yaxis, up]]) {
      Object.assign(axis, {
        axis_label: new PlainText({ text }), axis_label_text_font_style: "normal",
        axis_label_text_font_size: "13px", major_label_text_font_size: "12px", minor_tick_line_color: null,
      });
    }
    return figure;
  }

  /** `read(x, y)` gives the tooltip's lines at a point, and `tapped(x, y)` hears of clicks. */
  async show(figure, legend, read, tapped = () => {}) {
    const point = ({ x, y, sx, sy }) => {
      const lines = read(x, y), { style } = this.tooltip, width = this.frame.clientWidth;
      this.tooltip.hidden = !lines.length;
      this.tooltip.replaceChildren(...lines.map((line) => element("div", {}, line)));
      const [wide, tall] = [this.tooltip.offsetWidth, this.tooltip.offsetHeight];
      style.left = `${Math.max(Math.min(sx + 14, width - wide), 0)}px`;
      style.top = `${sy > tall + 14 ? sy - tall - 14 : sy + 14}px`;
    };
    figure.on_event("mousemove", point);
    figure.on_event("tap", (event) => { point(event); tapped(event.x, event.y); });
    this.tooltip.hidden = true; // its values are those of the last figure
    this.view?.model.document.clear();
    this.plot.replaceChildren();
    this.view = await Bokeh.Plotting.show(figure, this.plot);
    this.legend.replaceChildren(...legend);
  }
}

/** Labels an axis's ticks by a function. */
function ticksBy(label) {
  const formatter = new Bokeh.BasicTickFormatter();
  formatter.doFormat = (ticks) => ticks.map(label);
  return formatter;
}
