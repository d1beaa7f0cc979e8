// The heat map of scores over two parameters.

const NO_SCORE = "#d0d0d0";

/**
 * `settings` come best first, and a cell shows the first that lies in it. The framed cell shows the one at
 * the places `picked`, and is blank if the page has none. `across` and `up` number the axes; `up` is -1 if
 * there is only one. `pick(setting)` hears of a click.
 */
function drawMap(chart, sweep, data, settings, [across, up], picked, pick) {
  const axes = [data.axes[across], data.axes[up] ?? { title: "", values: [""] }];
  const place = (at) => [at[across], up < 0 ? 0 : at[up]];
  const cells = new Map();
  for (const setting of settings) {
    const [x, y] = place(setting.at);
    if (x < 0 || y < 0) continue;
    if (!cells.has(`${x} ${y}`)) cells.set(`${x} ${y}`, { x, y, setting, best: setting, diverged: 0, ran: 0 });
    const cell = cells.get(`${x} ${y}`);
    cell.diverged += setting.all_runs[0];
    cell.ran += setting.all_runs[1];
  }
  const [x, y] = place(picked), framed = cells.get(`${x} ${y}`);
  if (framed) framed.setting = settings.find((setting) => setting.at === picked);
  const every = [...cells.values()], shown = every.filter((cell) => cell.setting), scores = shown.map((cell) => cell.setting.score);
  const usual = sweep.chosen ? [sweep.chosen.score, sweep.chosen.curve[0][0]] : [];
  const scale = scaleFor(scores, usual, sweep.sign, sweep.sign < 0 ? 3 : 1000);
  const palette = Bokeh.Palettes.Viridis256.map(
    (colour) => (typeof colour === "string" ? colour : `#${(colour >>> 8).toString(16).padStart(6, "0")}`));
  const warp = (value) => (scale.log ? Math.log(Math.abs(value)) : value);
  const [worst, best] = [scale.worst, scale.best].map(warp);
  const colour = ({ setting: { score } }) => {
    const share = best === worst ? Number(score === scale.best) : (warp(score) - worst) / (best - worst);
    return Number.isFinite(score) ? palette[Math.round(255 * Math.min(Math.max(share, 0), 1))] : NO_SCORE;
  };

  const [x_range, y_range] = axes.map((axis) => {
    const margin = 0.5 + (axis.sampled ? axis.values.length / 40 : 0);
    return new Bokeh.Range1d({ start: -margin, end: axis.values.length - 1 + margin });
  });
  const figure = chart.figure({ x_range, y_range, min_border_right: 12 }, axes[0].title, axes[1].title);
  figure.xgrid.visible = figure.ygrid.visible = false;
  [figure.xaxis, figure.yaxis].forEach((axis, n) => {
    const labels = axes[n].values.map(shortened);
    const room = n ? 16 : (chart.frame.clientWidth - 80) / (14 + 7 * Math.max(...labels.map((text) => text.length)));
    axis.ticker = new Bokeh.FixedTicker({ ticks: [...labels.keys()].filter((at) => at % Math.ceil(labels.length / room) === 0) });
    axis.formatter = ticksBy((at) => labels[at]);
  });
  const points = (some) => ({ x: some.map((cell) => cell.x), y: some.map((cell) => cell.y) });
  const sampled = axes.some((axis) => axis.sampled), worstFirst = shown.toReversed();
  const filled = { ...points(worstFirst), fill_color: worstFirst.map(colour), line_color: "white" };
  if (sampled) figure.scatter({ ...filled, size: 12 });
  else figure.rect({ ...filled, width: 1, height: 1, line_alpha: 0.3 });

  const cross = { marker: "x", line_color: "#e0002a", line_width: 2 };
  const marks = [
    ["● has reporting runs", { marker: "circle", size: 5 }, ({ setting }) => data.raced && setting?.reported],
    [`✕ some of the cell's runs diverged, in any setting${data.trimmed ? " on this page" : ""}`, { ...cross, size: 7 },
      ({ diverged, ran }) => diverged > 0 && diverged < ran],
    ["large ✕ all of the cell's runs diverged", { ...cross, size: 15 }, ({ diverged, ran }) => diverged === ran],
    ["★ chosen", { marker: "star", size: 16 }, ({ setting }) => setting && setting.number === sweep.chosen?.number],
  ].filter(([, look, has]) => {
    const own = every.filter(has);
    return own.length && figure.scatter({ ...points(own), fill_color: "black", line_color: "white", ...look });
  });
  const frame = { x: [x], y: [y], fill_color: null, line_color: "#ff5a00", line_width: 3 };
  if (x >= 0 && y >= 0 && sampled) figure.scatter({ ...frame, marker: "square", size: 20 });
  else if (x >= 0 && y >= 0) figure.rect({ ...frame, width: 1, height: 1 });

  const ramp = element("div", { className: "ramp" });
  ramp.style.background = `linear-gradient(to right, ${palette.filter((_, n) => n % 15 === 0)})`;
  const ends = element("div", { className: "ramp-ticks" }, ...[
    amount(scale.worst) + (scale.cut ? " or worse" : ""), `${sweep.statistic} ${sweep.score_name}${scale.log ? ", log scale" : ""}`, amount(scale.best),
  ].map((text) => element("span", {}, text)));
  const words = [...marks.map(([text]) => text), `orange frame: the picked setting${framed?.setting ? "" : ", which has no score here"}`];
  if (!scores.every(Number.isFinite)) words.push("grey: no finite score, or withheld");
  if (sampled) words.push("samples are spaced by their order");
  else if (cells.size < axes[0].values.length * axes[1].values.length) words.push("blank: not run, left out, or no such setting");
  const legend = [...(scores.some(Number.isFinite) ? [ramp, ends] : []), ...words.map((text) => element("span", {}, text))];

  const cellAt = (x, y) => {
    if (!sampled) return cells.get(`${Math.round(x) || 0} ${Math.round(y) || 0}`);
    const gap = (cell) => Math.hypot((cell.x - x) / axes[0].values.length, (cell.y - y) / axes[1].values.length);
    const cell = every.reduce((best, one) => (gap(one) < gap(best) ? one : best), every[0]);
    return cell && gap(cell) < 0.1 ? cell : undefined;
  };
  const read = (x, y) => {
    const { setting, diverged, ran } = cellAt(x, y) ?? {};
    const inCell = diverged ? [`${whole(diverged)} of all ${whole(ran)} runs in this cell diverged`] : [];
    return setting ? [described(data, setting.at), `Score ${setting.text}`, `${setting.basis}${divergences(setting)}`, ...inCell] : inCell;
  };
  return chart.show(figure, legend, read, (x, y) => cellAt(x, y) && pick(cellAt(x, y).best));
}

function shortened(text) {
  if (text.length > 10 && Number.isFinite(Number(text))) return String(Number(Number(text).toPrecision(4)));
  return text.length > 18 ? `${text.slice(0, 8)}…${text.slice(-9)}` : text;
}

const described = (data, at) =>
  data.axes.flatMap((axis, n) => (at[n] < 0 ? [] : `${axis.title} ${axis.values[at[n]]}`)).join(", ");

const divergences = ({ diverged: [count, runs], reported }) =>
  (count ? `; ${count} of ${runs} ${reported ? "reporting" : "selection"} runs diverged` : "");
