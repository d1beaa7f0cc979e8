// The explorer's controls. Python has computed every statistic: see explorer/sweeps.py.

class Explorer {
  constructor(sweeps) {
    this.sweeps = sweeps;
    this.root = byId("explorer");
    this.root.hidden = false;
    this.charts = { curve: new CurveChart(byId("curve")), map: new Chart(byId("map")) };
    this.queue = Promise.resolve();
    for (const name of ["condition", "objective", "learner"]) this.control(name).onchange = () => this.update(() => this.open());
    for (const name of ["across", "up", "others"]) this.control(name).onchange = () => this.update(() => this.orient());
    byId("to-chosen").onclick = () => this.pick(this.data.settings[0]);
    byId("save-curves").onclick = () => this.save();
    addEventListener("popstate", () => location.search !== this.search && this.restore());
  }

  control(name) { return this.root.querySelector(`select[name=${name}]`); }

  /** Changes take turns, since unpacking and drawing take a while. Each ends by drawing. */
  update(change, remember = () => this.remember()) {
    this.root.ariaBusy = "true";
    const turn = this.queue = this.queue.then(change).then(() => this.draw()).then(remember).catch(reportError).then(() => {
      if (this.queue === turn) this.root.ariaBusy = "false";
    });
    return turn;
  }

  /** Puts what is shown into the address, as a step that Back undoes. */
  remember() {
    const address = new URLSearchParams();
    for (const select of this.root.querySelectorAll("select[name]")) {
      const shown = select.selectedOptions[0];
      if (!select.closest("[hidden]")) address.set(select.name, shown.textContent);
    }
    this.data.axes.forEach((axis, n) => address.set(`at.${axis.title}`, axis.values[this.picked[n]]));
    if (`?${address}` === location.search) return;
    try { history.pushState(null, "", `?${address}#explore`); } catch { /* A mail program's preview has no address. */ }
    this.search = location.search;
  }

  /** Shows what the address names. For what it does not name, or the page does not have, the default stands. */
  restore() {
    const address = new URLSearchParams(this.search = location.search);
    return this.update(async () => {
      this.sweep = undefined;
      await this.open(address);
      const places = this.data.axes.map((axis) => axis.values.indexOf(address.get(`at.${axis.title}`)));
      this.adopt({ at: places });
      for (const select of ["across", "up", "others"].map((name) => this.control(name))) {
        const place = [...select.options].findIndex((option) => option.textContent === address.get(select.name));
        if (place >= 0 || select.name === "others") select.selectedIndex = Math.max(place, 0);
      }
      if (this.data.axes.length > 1) this.orient();
    }, () => {});
  }

  /** Opens the sweep that the address or else the first three controls name. Each offers what those before it allow. */
  async open(address) {
    let among = this.sweeps;
    for (const name of ["condition", "objective", "learner"]) {
      const select = this.control(name), offered = [...new Set(among.map((sweep) => sweep[name]))];
      const wanted = address ? address.get(name) : select.value, value = offered.includes(wanted) ? wanted : offered[0];
      select.replaceChildren(...offered.map((text) => new Option(text, text, false, text === value)));
      select.parentElement.hidden = value === "";
      this.winner = among[0];
      among = among.filter((sweep) => sweep[name] === value);
    }
    const old = this.sweep, kept = old?.learner === among[0].learner && this.setting?.number !== old.chosen?.number;
    const earlier = kept && described(this.data, this.picked);
    this.sweep = among[0];
    const data = this.data = await unpackJson(`sweep-${this.sweeps.indexOf(this.sweep)}`);
    // A setting that was picked stays picked under another objective or condition.
    const first = (kept && data.settings.find((setting) => described(data, setting.at) === earlier)) || data.settings[0];
    this.picked = data.axes.map(() => 0);
    this.adopt(first);

    byId("parameters").replaceChildren(...data.axes.map((axis, n) => {
      const select = element("select", {}, ...axis.values.map((text) => new Option(text)));
      select.onchange = () => { const value = select.selectedIndex; this.update(() => this.change(n, value)); };
      return element("label", {}, axis.title, select);
    }));
    const widest = [...data.axes.keys()].sort((a, b) => (first.at[a] < 0) - (first.at[b] < 0) || data.axes[b].values.length - data.axes[a].values.length);
    const tied = (n) => data.axes[n].group === data.axes[widest[0]].group && !data.axes[n].sampled;
    const pair = [widest[0], widest.slice(1).find((n) => !tied(n)) ?? widest[1]];
    ["across", "up"].forEach((name, side) => {
      this.control(name).replaceChildren(...data.axes.map((axis, n) => new Option(axis.title, n, false, n === pair[side])));
      this.control(name).parentElement.hidden = data.axes.length < 2;
    });
    this.pair = [pair[0], pair[1] ?? -1];
    this.control("others").parentElement.hidden = data.axes.length < 3;
    byId("map-panel").hidden = byId("to-chosen").hidden = !data.axes.length;
    byId("left-out").textContent = data.notes.join(" ");
  }

  /** Whether a setting has the picked values, but for the axes that `free` admits. */
  matches(setting, free = () => false) {
    return setting.at.every((place, n) => place < 0 || place === this.picked[n] || free(n));
  }

  /** A parameter that does not apply to the setting keeps its value, for when it does again. */
  adopt(setting) { this.picked = this.picked.map((place, n) => (setting.at[n] < 0 ? place : setting.at[n])); }

  pick(setting) { return this.update(() => this.adopt(setting)); }

  /** Parameters that were zipped or sampled together change together. */
  change(axis, value) {
    const { axes, settings } = this.data, joint = (n) => axes[n].group === axes[axis].group;
    const having = settings.filter((setting) => setting.at[axis] === value);
    const model = having.find((setting) => this.matches(setting, joint)) ?? having[0];
    this.picked = this.picked.map((place, n) => (n === axis ? value : joint(n) && model?.at[n] >= 0 ? model.at[n] : place));
  }

  /** Putting a parameter on the other's side of the map swaps the two. */
  orient() {
    let pair = [this.control("across"), this.control("up")].map((select) => select.selectedIndex);
    if (pair[0] === pair[1]) pair = this.pair.toReversed();
    [this.control("across").selectedIndex, this.control("up").selectedIndex] = this.pair = pair;
  }

  async draw() {
    const { data, sweep, winner } = this;
    const setting = this.setting = data.settings.find((one) => this.matches(one));
    byId("parameters").querySelectorAll("select").forEach((select, axis) => {
      const joint = (n) => data.axes[n].group === data.axes[axis].group;
      const held = new Set(data.settings.filter((one) => this.matches(one, joint)).map((one) => one.at[axis]));
      [...select.options].forEach((option, place) => option.classList.toggle("absent", !held.has(place)));
      select.disabled = setting?.at[axis] < 0;
      select.selectedIndex = select.disabled ? -1 : this.picked[axis];
    });
    byId("verdict").replaceChildren(...this.verdict());

    const lines = [], values = (one) => Object.entries(one.parameters).map((pair) => `, ${pair.join(" ")}`).join("");
    const isChosen = setting && setting.number === sweep.chosen?.number;
    if (setting) {
      const name = `this setting's ${sweep.statistic}${setting.reported ? "" : " of selection runs"}`;
      lines.push({ setting, name, short: "This setting", color: "#0072B2", band: true, chosen: isChosen });
    }
    if (sweep.chosen && !isChosen && sweep !== winner) {
      lines.push({ setting: sweep.chosen, name: `chosen: ${sweep.learner}${values(sweep)}`, short: "Chosen", color: "#D55E00", chosen: true });
    }
    if (this.hasWinner && !(isChosen && sweep === winner)) {
      lines.push({ setting: winner.chosen, name: `winner: ${winner.learner}${values(winner)}`, short: "Winner", color: "#000000", chosen: true });
    }
    const runs = setting ? singleRuns(setting) : [];
    this.tabulate(runs);
    byId("save-curves").disabled = !setting;
    await drawCurves(this.charts.curve, sweep, lines, runs);
    if (!data.axes.length) return;
    const onMap = (n) => this.pair.some((side) => data.axes[side]?.group === data.axes[n].group);
    const held = this.control("others").selectedIndex === 1;
    const settings = held ? data.settings.filter((one) => this.matches(one, onMap)) : data.settings;
    await drawMap(this.charts.map, sweep, data, settings, this.pair, setting?.at ?? this.picked, (one) => this.pick(one));
  }

  get hasWinner() { return Number.isFinite(this.winner.chosen?.score); }

  /** The picked setting in words. */
  verdict() {
    const { data, sweep, setting, winner } = this, at = setting?.at ?? this.picked;
    const name = element("b", {}, [sweep.learner, described(data, at)].filter(Boolean).join(", "));
    if (!setting) {
      const distance = (one) => one.at.reduce((sum, place, n) => sum + (place < 0 ? 0 : Math.abs(place - at[n])), 0);
      const closest = data.settings.reduce((best, one) => (distance(one) < distance(best) ? one : best));
      const reasons = [data.raced && "the race did not run it", data.trimmed && "it was left out to keep the page small"].filter(Boolean);
      const button = element("button", { onclick: () => this.pick(closest) }, "Show the nearest setting");
      return [element("p", {}, name, ` is not on this page: ${reasons.join(", or ") || "the sweep has no such setting"}. `, button)];
    }
    const isChosen = setting.number === sweep.chosen?.number, wins = this.hasWinner && sweep === winner;
    const role = !isChosen ? "" : wins ? ", the winner" : data.axes.length ? ", the chosen setting" : "";
    const sentences = [`Score ${setting.text}${sweep.sign < 0 ? ", where lower is better" : ""}: ${setting.basis}${divergences(setting)}.`];
    if (data.axes.length && setting.rank) sentences.push(`On the selection runs it ranks ${whole(setting.rank)} of ${whole(data.ranked)}${data.raced ? " that the race ranked" : ""}.`);
    if (this.hasWinner && !(isChosen && wins)) sentences.push(`The winner scores ${winner.chosen.text}.`);
    if (!setting.runs.length) sentences.push("Its single runs were left out to keep the page small.");
    return [element("p", {}, name, ` (setting ${setting.number}${role})${sweep.condition && ` under ${sweep.condition}`}`), element("p", {}, sentences.join(" "))];
  }

  tabulate(runs) {
    const heads = ["Run", "Kind", "Score", "Diverged at step"];
    const row = ({ number, kind, score, divergedAt }) => [number, kind, amount(score), divergedAt < 0 ? "–" : whole(divergedAt)].map((text, n) => {
      const cell = element("td", {}, text);
      cell.dataset.label = heads[n];
      return cell;
    });
    const rows = [heads.map((text) => element("th", {}, text)), ...runs.map(row)];
    byId("single-runs").hidden = !runs.length;
    byId("single-runs").lastElementChild.replaceChildren(element("tbody", {}, ...rows.map((cells) => element("tr", {}, ...cells))));
  }

  save() {
    const { sweep, setting } = this;
    // As in tables.py, text that a spreadsheet would run as a formula gets a leading apostrophe.
    const cell = (value) => (typeof value === "string" ? `"${value.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`
      : Number.isNaN(value) || value === undefined ? "" : String(value).replace("Infinity", "inf"));
    const condition = sweep.condition ? [sweep.condition] : [];
    const shared = [...condition, sweep.learner, sweep.objective, setting.number, described(this.data, setting.at)];
    const rows = [[...condition.map(() => "condition"), "learner", "objective", "setting", "parameters", "kind", "run", "step", "value", "low", "high"]];
    setting.steps.forEach((step, n) => rows.push([...shared, sweep.statistic, NaN, step, ...[0, 1, 2].map((line) => setting.curve[line]?.[n])]));
    for (const run of singleRuns(setting)) run.steps.forEach((step, n) => rows.push([...shared, run.kind, run.number, step, run.curve[n], NaN, NaN]));
    const text = rows.map((row) => `${row.map(cell).join(",")}\n`).join("");
    const parts = [...condition, sweep.learner, sweep.objective].map((part) => part.replace(/[^\p{L}\p{N}.=+-]+/gu, "_"));
    const stem = [...parts.join("-")].slice(-150).join("");
    element("a", { download: `${stem}-setting-${setting.number}.csv`, href: URL.createObjectURL(new Blob([text], { type: "text/csv" })) }).click();
  }
}

(async () => {
  const [library, sweeps] = await Promise.all([unpack("bokeh"), unpackJson("sweeps")]);
  document.head.append(element("script", { textContent: library }));
  Bokeh.logger.set_level("warn");
  const explorer = new Explorer(sweeps);
  await explorer.restore();
  watchLearningCurves(sweeps);
})();
