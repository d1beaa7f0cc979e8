// Charts of learning curves. explorer/settings.py describes the settings that they draw.

const DASHES = { "-": "solid", "--": "dashed", "-.": "dashdot", ":": "dotted" };
const SELECTION = { color: "#8a8a8a", dash: "dashed" };

function key(text, { color, dash = "solid", width = 3 }) {
  const swatch = element("span", { className: "swatch" });
  swatch.style.borderTop = `${width}px ${dash.replace("dashdot", "dashed")} ${color}`;
  return element("span", {}, swatch, text);
}

/** A setting's runs, each with its `number`, `kind`, `steps`, `curve`, `score` and `divergedAt`. */
const singleRuns = (setting) =>
  setting.runs.flatMap((group) => group.curves.map((curve, n) => ({
    number: group.first + n, kind: group.reporting ? "reporting" : "selection", steps: group.steps, curve,
    score: group.scores[n], divergedAt: group.diverged_at[n],
  }))).sort((a, b) => a.number - b.number);

const nearest = (steps, x) => steps.reduce((best, step, n) => (Math.abs(step - x) < Math.abs(steps[best] - x) ? n : best), 0);

/** Bokeh spaces ticks evenly by value below two decades, which leaves none among the best values. */
function logTicks(low, high) {
  if (high < 5 * low) return new Bokeh.BasicTicker({ desired_num_ticks: 5 }).get_ticks_no_defaults(low, high, NaN, 5).major;
  const first = Math.floor(Math.log10(low)), decades = Math.ceil(Math.log10(high)) - first, stride = Math.ceil(decades / 8);
  const powers = Array.from({ length: decades / stride + 1 }, (_, n) => first + n * stride);
  return powers.flatMap((power) => (decades > 3 ? [1] : [1, 2, 5]).map((lead) => Number(`${lead}e${power}`)));
}

/** A chart with a slider that magnifies its y axis about the best value, where curves near the winner merge. */
class CurveChart extends Chart {
  constructor(parent) {
    super(parent);
    this.slider = element("input", { type: "range", min: 0, max: 8, step: 0.25, value: 0, oninput: () => this.zoom() });
    this.frame.after(element("label", { className: "zoom" }, "Zoom in on the best values", this.slider));
  }

  /** `ends` are those of the whole axis, and `best` is the value that keeps its place. */
  zoomable(ends, best, log) {
    const [warp, unwarp] = log ? [Math.log, Math.exp] : [Number, Number];
    this.ends = () => ends.map((end) => unwarp(warp(best) + (warp(end) - warp(best)) / 2 ** this.slider.value));
    [this.range, this.ticker] = [new Bokeh.Range1d(), new Bokeh.FixedTicker()];
    this.log = log;
    this.zoom();
    return this.range;
  }

  zoom() {
    const [start, end] = this.ends();
    this.range.setv({ start, end });
    if (this.log) this.ticker.ticks = logTicks(Math.min(start, end), Math.max(start, end));
    this.tooltip.hidden = true;
  }
}

/**
 * Draws `lines`, each a `setting` with its `name`, `color`, `dash` and whether it has a `band`,
 * over the single `runs` of the first.
 */
function drawCurves(chart, sweep, lines, runs = []) {
  const references = sweep.references, usual = references.map((one) => one.mean);
  const centres = lines.flatMap((line) => line.setting.curve[0]);
  for (const line of lines) usual.push(...line.setting.curve[0].slice(0, line.chosen ? undefined : 1));
  const values = [...centres, ...usual, ...runs.flatMap((run) => run.curve)];
  const bands = lines.flatMap((line) => (line.band && lines.length < 4 ? line.setting.curve.slice(1).flat() : []));
  const [narrow, wide] = [values, values.concat(bands)].map((some) => scaleFor(some, usual, sweep.sign));
  const scale = narrow.log || wide.log ? narrow : wide;
  const [low, high] = [scale.low, scale.high].map(scale.place);
  const margin = scale.log ? (high / low) ** 0.04 : 0.04 * (high - low || Math.abs(high) || 1);
  const [start, end] = scale.log ? [low / margin, high * margin] : [low - margin, high + margin];
  // Far enough outside the axis to look steep, and near enough to be drawn.
  const [floor, ceiling] = scale.log ? [1e-200, 1e200] : [start - 1e4 * margin, end + 1e4 * margin];
  const place = (value) => Math.min(Math.max(scale.place(scale.log && sweep.sign * value >= 0 ? -sweep.sign * 1e-200 : value), floor), ceiling);
  const placed = (curve) => curve.map((value) => (Number.isFinite(value) ? place(value) : NaN));
  const last = Math.max(1, ...lines.map((line) => line.setting.steps.at(-1)));
  const best = scaleFor(centres, usual, sweep.sign).best;
  const y_range = chart.zoomable([start, end], centres.includes(best) ? place(best) : start, scale.log);

  const figure = chart.figure({
    x_range: new Bokeh.Range1d({ start: 0, end: last * 1.01 }), y_range,
    y_axis_type: scale.log ? "log" : "linear", min_border_right: 24,
  }, "step", sweep.quantity + (scale.log ? " (log scale)" : ""));
  const tick = (value) => (Math.abs(value) >= 1e7 || (value && Math.abs(value) < 1e-4) ? value.toExponential(1)
    : value.toLocaleString("en-US", { maximumSignificantDigits: 8 })).replaceAll("-", "−");
  figure.xaxis.formatter = ticksBy(tick);
  figure.xaxis.ticker = new Bokeh.BasicTicker({ desired_num_ticks: 4, min_interval: 1 });
  if (scale.log) figure.yaxis.ticker = figure.ygrid.ticker = chart.ticker;
  figure.yaxis.formatter = ticksBy((value) => tick(scale.log ? -sweep.sign * value : value || 0));

  const legend = lines.map((line) => key(line.name, line));
  for (const { setting: { steps, curve: [centre, below, above] }, color } of lines.filter((line) => line.band && line.setting.curve[1])) {
    // An infinite end of an interval runs off the chart.
    const edge = (ends) => ends.map((value, n) => (!Number.isFinite(centre[n]) ? NaN : Math.abs(value) === Infinity ? place(Math.sign(value) * 1e100) : place(value)));
    figure.varea({ x: steps, y1: edge(below), y2: edge(above), fill_color: color, fill_alpha: 0.15 });
  }
  for (const [kind, look] of [["selection", SELECTION], ["reporting", { color: lines[0]?.color }]]) {
    const own = runs.filter((run) => run.kind === kind);
    if (!own.length) continue;
    figure.multi_line({
      xs: own.map((run) => run.steps), ys: own.map((run) => placed(run.curve)),
      line_color: look.color, line_dash: look.dash ?? "solid", line_alpha: 0.55, line_width: 0.8,
    });
    legend.push(key(`${kind} runs (${own.length})`, { ...look, width: 1 }));
  }
  for (const { name, mean } of references) {
    const look = { color: "#555", dash: name.includes("random") ? "dotted" : "dashed", width: 2 };
    figure.line({ x: [0, last], y: placed([mean, mean]), line_color: look.color, line_dash: look.dash, line_width: 1.3 });
    legend.push(key(`${name}: ${amount(mean)}`, look));
  }
  for (const { setting, color, dash } of lines.toReversed()) {
    figure.line({ x: setting.steps, y: placed(setting.curve[0]), line_color: color, line_dash: dash ?? "solid", line_width: 2.4 });
  }
  const diverged = runs.filter((run) => run.divergedAt >= 0);
  if (diverged.length) {
    const heights = diverged.map((run) => placed(run.curve).findLast(Number.isFinite) ?? low);
    const inside = (y) => Math.min(Math.max(y, Math.min(low, high)), Math.max(low, high));
    figure.scatter({ x: diverged.map((run) => run.divergedAt), y: heights.map(inside), marker: "x", size: 11, line_color: "#b00020", line_width: 2 });
    const counts = ["reporting", "selection"].map((kind) => [diverged.filter((run) => run.kind === kind).length, kind]);
    const words = counts.filter(([count]) => count).map(([count, kind]) => `${count} ${kind} run${count > 1 ? "s" : ""}`);
    legend.push(element("span", { className: "warning" }, `✕ where a run diverged (${words.join(", ")})`));
  }
  const banded = lines.filter((line) => line.band && line.setting.curve[1]?.some(Number.isFinite));
  const notes = [...new Set(banded.map((line) => line.setting.basis))].map((basis) => `Shaded: ${basis}.`);
  if (scale.cut) notes.push("Values that have blown up run off the chart.");
  legend.push(element("span", { className: "aside" }, notes.join(" ")));

  const read = (x, y) => {
    if (!lines.length || x < -0.01 * last || x > 1.02 * last) return [];
    const step = lines[0].setting.steps[nearest(lines[0].setting.steps, x)];
    const at = ({ steps }) => [nearest(steps, step), steps[nearest(steps, step)]];
    const told = (name, from, text) => `${name}${at(from)[1] === step ? "" : ` (step ${whole(at(from)[1])})`}: ${text}`;
    const found = lines.slice(0, 12).map(({ setting, short, name }) => {
      const [centre, below = NaN, above] = setting.curve.map((line) => line[at(setting)[0]]);
      return told(short ?? name, setting, amount(centre) + (Number.isNaN(below) ? "" : ` (${amount(below)} to ${amount(above)})`));
    });
    const gap = (run) => {
      const height = placed(run.curve)[at(run)[0]];
      return Number.isNaN(height) ? Infinity : Math.abs(scale.log ? Math.log(height / y) : height - y);
    };
    const run = runs.reduce((best, one) => (gap(one) < gap(best) ? one : best), runs[0]);
    const fate = run?.divergedAt >= 0 ? `; diverged at step ${whole(run.divergedAt)}` : "";
    if (run) found.push(told(`Run ${run.number} (${run.kind})`, run, amount(run.curve[at(run)[0]]) + fate));
    return [`Step ${whole(step)}`, ...found];
  };
  return chart.show(figure, legend, read);
}

/** As each image of learning curves nears the screen, a chart that fits it and gives values takes its place. */
function watchLearningCurves(sweeps) {
  const observer = new IntersectionObserver(async (entries) => {
    for (const { target: figure } of entries.filter((entry) => entry.isIntersecting)) {
      observer.unobserve(figure);
      const own = sweeps.filter((sweep) => sweep.objective === figure.dataset.curves && sweep.chosen);
      if (!own.length) continue;
      const lines = own.map(({ chosen, legend, learner, color, dashes }) => (
        { setting: chosen, name: legend, short: learner, color, dash: DASHES[dashes], band: true, chosen: true }));
      figure.classList.add("charted");
      await drawCurves(new CurveChart(figure), own[0], lines);
    }
  }, { rootMargin: "100%" });
  document.querySelectorAll("figure[data-curves]").forEach((figure) => observer.observe(figure));
}
