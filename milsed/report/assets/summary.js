// The figures below the review, and the count of verdicts above it.
const LEVEL_NAMES = { tagging: "Tag F1", segment: "Segment F1", event: "Event F1", overlap: "Overlap F1" };

const summary = {
  detections: items.filter((item) => !item.isMiss),
  cells: new Map(), // of each class's right, wrong and unsure

  open() {
    find("#coverage").textContent = data.coverage.join(" ");
    const headline = [["Recordings", count(data.recordings)], ["Events", count(data.events)]];
    for (const [level, f1] of Object.entries(data.levels)) headline.push([LEVEL_NAMES[level], figure(f1)]);
    if (data.errorRate != null) headline.push(["Error rate", figure(data.errorRate)]);
    for (const [name, value] of headline) {
      const entry = add(find("#headline"), "div");
      add(entry, "dt", "", name);
      add(entry, "dd", "", value);
    }
    this.listClasses();
    find("#confusions").hidden = !data.confusions.length;
    this.addLine(find("#confusions table"), "th", ["True", "Detected", "Recordings"]);
    for (const cells of data.confusions) this.addLine(find("#confusions table"), "td", cells);
    find("#history").hidden = !data.history;
    if (data.history) find("#history img").src = data.history;
  },

  addLine(table, tag, texts) {
    const line = add(table, "tr");
    return texts.map((text) => add(line, tag, "", text));
  },

  listClasses() {
    const table = find("#classes"), held = new Map();
    for (const { label } of this.detections) held.set(label, (held.get(label) ?? 0) + 1);
    const levels = Object.keys(data.levels).map((level) => LEVEL_NAMES[level]);
    this.addLine(table, "th", ["Class", "Events", "Recordings", "Time", ...levels, "On this page", "Right", "Wrong", "Unsure"]);
    for (const { label, events, recordings, seconds, f1 } of data.classes) {
      const figures = [count(events), count(recordings), duration(seconds), ...f1.map(figure), count(held.get(label) ?? 0)];
      const cells = this.addLine(table, "td", ["", ...figures, "", "", ""]);
      showClass(cells[0], label);
      if (held.has(label)) this.cells.set(label, cells.slice(-3));
    }
  },

  showVerdicts() {
    const tallies = new Map([...this.cells.keys()].map((label) => [label, { yes: 0, no: 0, unsure: 0 }]));
    const judged = this.detections.filter((item) => verdicts.of(item));
    for (const item of judged) tallies.get(item.label)[verdicts.of(item).correct]++;
    for (const [label, cells] of this.cells) {
      Object.values(tallies.get(label)).map(count).forEach((text, at) => {
        if (cells[at].textContent !== text) cells[at].textContent = text;
      });
    }
    const elsewhere = verdicts.all.size - judged.length;
    Object.assign(find("#progress"), { max: this.detections.length || 1, value: judged.length });
    find("#tally").textContent =
      `${count(judged.length)} of ${count(this.detections.length)} judged` +
      (elsewhere > 0 ? `, and ${count(elsewhere)} from other pages` : "");
  },
};
