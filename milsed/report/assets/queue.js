// The list of events, with its filters and its order.
const unscoredLast = (a, b) => (a.score == null) - (b.score == null);
const ORDERS = {
  "": () => 0,
  highest: (a, b) => unscoredLast(a, b) || b.score - a.score,
  lowest: (a, b) => unscoredLast(a, b) || a.score - b.score,
  label: (a, b) => a.label.localeCompare(b.label),
  time: byPlace,
  longest: (a, b) => b.to - b.from - (a.to - a.from),
};
const isOpen = (item) => !item.isMiss && !verdicts.of(item);

const queue = {
  form: find("#filters"),
  key: `milsed filters ${data.key}`,
  shown: [],

  open() {
    const { label, show, order, least } = this.form.elements;
    const scores = items.map((item) => item.score).filter((score) => score != null);
    const drop = (select, ...values) => values.forEach((value) => select.querySelector(`[value=${value}]`).remove());
    for (const name of new Set(items.map((item) => item.label).sort())) label.add(new Option(name, name));
    if (!items.some((item) => item.standing)) drop(show, "false", "missed");
    if (!scores.length) drop(order, "highest", "lowest");
    find("#least").hidden = new Set(scores).size < 2;
    least.min = Math.floor(100 * Math.min(...scores, 1)) / 100;
    least.max = Math.ceil(Math.max(...scores, 1));
    least.value = least.min;
    items.forEach((item) => this.makeRow(item));
    this.remember(() => {
      for (const [name, value] of JSON.parse(sessionStorage.getItem(this.key)) ?? []) {
        this.form.elements[name].value = value;
      }
    });
    for (const select of [label, show, order]) select.selectedIndex = Math.max(0, select.selectedIndex);
    this.form.oninput = () => {
      this.remember(() => sessionStorage.setItem(this.key, JSON.stringify([...new FormData(this.form)])));
      this.filter();
    };
    this.filter();
  },

  remember(work) {
    try {
      work();
    } catch {
      // Without storage, the filters start afresh.
    }
  },

  makeRow(item) {
    const row = (item.row = Object.assign(document.createElement("div"), { className: "row", id: `row-${item.index}` }));
    row.setAttribute("role", "option");
    showClass(add(row, "span"), item.label);
    add(row, "span", "", item.confidence);
    add(row, "span", "note", `${item.isTimed ? `${clock(item.from, 1)} · ` : ""}${item.name}`).title = item.name;
    add(row, "span");
    row.onclick = () => this.go(item);
  },

  showVerdicts() {
    for (const item of items) {
      const verdict = verdicts.of(item) ?? null;
      if (item.drawn === verdict) continue;
      const standing = item.standing === "matched" ? "" : (STANDINGS[item.standing] ?? "");
      const className = verdict ? `badge ${kindOf(verdict)}` : standing && "badge standing";
      Object.assign(item.row.lastChild, { className, textContent: verdict ? inWords(verdict) : standing });
      item.drawn = verdict;
    }
  },

  // It runs only when a filter changes, so that a verdict never moves the list.
  filter() {
    const { label, show, order, least } = Object.fromEntries(new FormData(this.form));
    const kinds = (item) => ["", isOpen(item) && "open", kindOf(verdicts.of(item)), item.isMiss ? "missed" : item.standing];
    const fits = (item) =>
      (!label || item.label === label) && kinds(item).includes(show) && (item.score ?? Infinity) >= +least;
    this.shown = items.filter(fits).sort(ORDERS[order]);
    find("#least output").value = figure(+least);
    find("#rows").replaceChildren(...this.shown.map((item) => item.row));
    this.go(this.shown.find(isOpen) ?? this.shown[0], false);
  },

  go(item, plays = find("#autoplay").checked) {
    const rows = find("#rows"), at = this.shown.indexOf(item);
    viewer.item?.row.removeAttribute("aria-selected");
    if (at >= 0) {
      item.row.setAttribute("aria-selected", true);
      rows.setAttribute("aria-activedescendant", item.row.id);
      // scrollIntoView would move the whole page too.
      const height = rows.scrollHeight / this.shown.length, top = at * height;
      rows.scrollTop = Math.min(Math.max(rows.scrollTop, top + 3 * height - rows.clientHeight), top - height);
    }
    find("#position").textContent = at < 0 ? "not in the list" : `${count(at + 1)} of ${count(this.shown.length)}`;
    viewer.show(item, plays);
  },

  step(by) {
    const item = this.shown[this.shown.indexOf(viewer.item) + by];
    if (item) this.go(item);
  },

  // The next without a verdict. In a list that has none, as when checking them, simply the next.
  following(wasOpen) {
    const later = this.shown.slice(this.shown.indexOf(viewer.item) + 1);
    return wasOpen ? (later.find(isOpen) ?? this.shown.find(isOpen)) : later.find((item) => !item.isMiss);
  },
};
