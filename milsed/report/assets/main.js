// What each key and button does.
const KEYS = {
  y: "right", 1: "right", n: "wrong", 2: "wrong", c: "another", 3: "another", u: "unsure", 4: "unsure",
  z: "undo", s: "save", " ": "play", e: "play-event", w: "play-whole",
  arrowleft: "previous", k: "previous", arrowright: "next", j: "next",
};
const LIST_KEYS = { arrowup: "previous", arrowdown: "next" };
const MOST_TABLE_BYTES = 20e6;

function judge(correct, corrected) {
  const item = viewer.item;
  if (!viewer.excerpt) return;
  const wasOpen = isOpen(item), row = verdictOn(item, correct, corrected);
  verdicts.give([row], item);
  const next = queue.following(wasOpen);
  tell(`Last: ${item.label} ${inWords(row)}${next ? "" : ". That ends the list; save your verdicts."}`);
  if (next) queue.go(next);
}

function undo() {
  const step = verdicts.undo();
  if (!step) return;
  tell(step.item ? "The last verdict is undone." : "The loading is undone.");
  if (step.item) queue.go(step.item);
}

function save() {
  const href = URL.createObjectURL(new Blob([tableText(verdicts.all.values())], { type: "text/csv;charset=utf-8" }));
  Object.assign(document.createElement("a"), { href, download: "verdicts.csv" }).click();
  verdicts.isSaved = true;
  tell(`${counted(verdicts.all.size, "verdict")} went to your downloads, as verdicts.csv.`);
}

async function load(file) {
  let rows;
  try {
    if (file.size > MOST_TABLE_BYTES) throw new BadTable(`it is larger than ${MOST_TABLE_BYTES / 1e6} MB`);
    rows = tableRows(new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer()));
  } catch (error) {
    return tell(`Nothing was loaded from ${file.name}: ${error instanceof BadTable ? error.message : "it is not UTF-8 text"}.`);
  }
  const here = new Map(summary.detections.map((item) => [item.id, item]));
  const elsewhere = rows.filter((row) => !here.has(identity(row))).length;
  const changed = rows.filter((row) => inWords(verdicts.all.get(identity(row)) ?? row) !== inWords(row)).length;
  verdicts.give(rows.map((row) => verdictOn(here.get(identity(row)) ?? row, row.correct, row.corrected)));
  queue.filter();
  const notes = [
    `Loaded ${counted(rows.length, "verdict")} from ${file.name}.`,
    elsewhere && `Not on this page, but saved with the rest: ${count(elsewhere)}.`,
    changed && `Changed: ${count(changed)}. Undo brings yours back.`,
  ];
  tell(notes.filter(Boolean).join(" "));
}

const ACTIONS = {
  right: () => judge("yes"),
  wrong: () => judge("no"),
  unsure: () => judge("unsure"),
  another: () => viewer.excerpt && chooser.ask((label) => judge("no", label)),
  undo,
  save,
  load: () => find("#file").click(),
  play: () => (player.playing ? player.stop() : viewer.play(LEAD)),
  "play-event": () => viewer.play(0),
  "play-whole": () => viewer.play(1),
  previous: () => queue.step(-1),
  next: () => queue.step(1),
};

function onKey(press) {
  const { target } = press, key = press.key.toLowerCase();
  const isUndo = key === "z" && !press.altKey && !press.shiftKey;
  if (find("#chooser").open || ((press.ctrlKey || press.metaKey || press.altKey) && !isUndo)) return;
  if (key === " " && target.matches("button, input[type=checkbox]")) return;
  if (key.startsWith("arrow") && target.matches("[type=range], .scrolls")) return;
  const action = KEYS[key] ?? (target.matches("#rows") && LIST_KEYS[key]);
  if (!action || !items.length) return;
  press.preventDefault();
  // A key that is held down must not judge what nobody has heard.
  if (!press.repeat || ["previous", "next"].includes(action)) find(`#${action}`).click();
}

function showVerdicts() {
  for (const part of [queue, summary]) part.showVerdicts();
  viewer.showVerdict();
  find("#undo").disabled = !verdicts.steps.length;
  find("#save").disabled = !verdicts.all.size;
}

for (const [id, action] of Object.entries(ACTIONS)) find(`#${id}`).onclick = action;
addEventListener("keydown", onKey);
// After a click, Space must play, and not press that button again.
addEventListener("click", (click) => click.detail && click.target.closest("button, #autoplay") && find("#viewer").focus({ preventScroll: true }), true);
find("#spectrogram").onclick = (click) => {
  const { left, width } = find("#picture").getBoundingClientRect();
  viewer.playFrom((click.clientX - left) / width);
};
find("#file").onchange = async ({ target }) => {
  await load(target.files[0]);
  target.value = "";
};
find("#review").hidden = find("#keeping").hidden = !items.length;
verdicts.onchange = showVerdicts;
verdicts.open();
summary.open();
queue.open();
showVerdicts();
