// Asks which class an event really is.
const MOST_CHOICES = 50;

const chooser = {
  choices: [],
  at: 0,

  ask(answer) {
    const typed = find("#typed");
    this.answer = answer;
    typed.value = "";
    typed.oninput = () => this.list();
    typed.onkeydown = (press) => {
      const by = { ArrowDown: 1, ArrowUp: -1 }[press.key];
      if (press.isComposing || !(by || press.key === "Enter")) return;
      press.preventDefault();
      if (by) this.mark(this.at + by);
      else this.choose(this.choices[this.at]);
    };
    find("#cancel").onclick = () => find("#chooser").close();
    find("#chooser").showModal();
    this.list();
  },

  // The model's runners-up come first, then the classes that the reviewer has named.
  list() {
    const typed = find("#typed").value.trim().split(/\s+/).join(" "), key = classKey(typed);
    const rivals = new Map(viewer.excerpt?.rivals), own = classKey(viewer.item.label);
    const named = [...verdicts.all.values()].map((row) => row.corrected).filter(Boolean).reverse();
    const known = [...new Set([...rivals.keys(), ...named, ...classes.keys()])].filter((label) => classKey(label) !== own);
    const fit = (label) => (classKey(label) === key ? 0 : classKey(label).startsWith(key) ? 1 : 2);
    const fitting = known.filter((label) => classKey(label).includes(key)).sort((a, b) => fit(a) - fit(b));
    const isNew = typed && key !== own && !fitting.some((label) => !fit(label));
    this.choices = [...fitting.slice(0, MOST_CHOICES), ...(isNew ? [typed] : [])];
    find("#choices").replaceChildren();
    this.choices.forEach((label, at) => {
      const choice = Object.assign(add(find("#choices"), "div"), { id: `choice-${at}`, onclick: () => this.choose(label) });
      choice.setAttribute("role", "option");
      add(choice, "span", "", label);
      add(choice, "span", "note", isNew && label === typed ? "new class" : figure(rivals.get(label)));
    });
    this.mark(0);
  },

  mark(at) {
    const choices = [...find("#choices").children];
    this.at = (at + choices.length) % choices.length;
    choices.forEach((choice, place) => choice.setAttribute("aria-selected", place === this.at));
    choices[this.at]?.scrollIntoView({ block: "nearest" });
    find("#typed").setAttribute("aria-activedescendant", choices[this.at]?.id ?? "");
  },

  choose(label) {
    if (!label) return;
    find("#chooser").close();
    this.answer(label);
  },
};
