// The verdicts: kept in the browser, one entry each, so that two tabs lose none of each other's.
const verdicts = {
  prefix: `milsed ${data.key} `,
  all: new Map(), // by identity; each is a row of the table
  steps: [],
  isKept: true,
  isSaved: true,
  onchange: () => {},

  open() {
    this.inStorage(() => {
      for (const key of Object.keys(localStorage)) this.adopt(key, localStorage.getItem(key));
      localStorage.setItem("milsed", ""); // a full store reads well, and fails only here
      localStorage.removeItem("milsed");
    });
    addEventListener("storage", ({ key, newValue }) => key && this.adopt(key, newValue) && this.onchange());
    addEventListener("beforeunload", (leaving) => this.isKept || this.isSaved || leaving.preventDefault());
  },

  inStorage(work) {
    try {
      work();
    } catch {
      this.isKept = false;
      find("#no-storage").hidden = false;
    }
  },

  adopt(key, text) {
    if (!key.startsWith(this.prefix)) return false;
    this.hold(key.slice(this.prefix.length), JSON.parse(text));
    return true;
  },

  hold(id, row) {
    if (row) this.all.set(id, row);
    else this.all.delete(id);
  },

  of(item) {
    return item.isMiss ? undefined : this.all.get(item.id);
  },

  // As one step for undo, which returns to `item`.
  give(rows, item) {
    const changes = new Map(rows.map((row) => [identity(row), row]));
    this.steps.push({ item, before: [...changes.keys()].map((id) => [id, this.all.get(id)]) });
    this.apply(changes);
  },

  undo() {
    const step = this.steps.pop();
    if (step) this.apply(step.before);
    return step;
  },

  apply(changes) {
    for (const [id, row] of changes) {
      const key = this.prefix + id;
      this.hold(id, row);
      this.inStorage(() => (row ? localStorage.setItem(key, JSON.stringify(row)) : localStorage.removeItem(key)));
    }
    this.isSaved = false;
    this.onchange();
  },
};

function verdictOn({ name, onset, offset, label, confidence }, correct, corrected = "") {
  return { name, onset, offset, label, confidence, correct, corrected };
}

const kindOf = (row) => (row?.corrected ? "other" : row?.correct);

function inWords(row) {
  return row.corrected ? `→ ${row.corrected}` : { yes: "✓ right", no: "✗ wrong", unsure: "? unsure" }[row.correct];
}
