// The table of verdicts as text. Cells are escaped as milsed/labels/writing.py escapes them.
const COLUMNS = ["filename", "onset", "offset", "event_label", "confidence", "correct", "corrected_label"];
const ANSWERS = new Map([
  ...["yes", "y", "true", "1"].map((word) => [word, "yes"]),
  ...["no", "n", "false", "0"].map((word) => [word, "no"]),
  ...["unsure", "?"].map((word) => [word, "unsure"]),
]);
const FORMULA = /^'*[=+\-@]/;

class BadTable extends Error {}

function tableText(rows) {
  const guarded = (text) => (FORMULA.test(text) ? `'${text}` : text);
  const tag = (label) => guarded(label.replaceAll(";", "\\;"));
  const quoted = (cell) => (/[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = [...rows].sort(byPlace).map((row) => [
    guarded(row.name), row.onset, row.offset, tag(row.label), row.confidence, row.correct, tag(row.corrected),
  ]);
  return [COLUMNS, ...lines].map((cells) => `${cells.map(quoted).join(",")}\n`).join("");
}

function byPlace(a, b) {
  return a.name === b.name ? a.onset - b.onset || a.offset - b.offset : a.name < b.name ? -1 : 1;
}

function tableRows(text) {
  const [header = [], ...lines] = splitCells(text);
  const places = COLUMNS.map((column) => header.findIndex((cell) => cell.toLowerCase() === column));
  const lacking = COLUMNS.find((column, at) => places[at] < 0 && !["confidence", "corrected_label"].includes(column));
  if (lacking) throw new BadTable(`it has no column “${lacking}”`);
  const unguarded = (cell) => (cell.startsWith("'") && FORMULA.test(cell) ? cell.slice(1) : cell);
  const tag = (cell) => unguarded(cell).replaceAll("\\;", ";");
  return lines.flatMap((cells, at) => {
    const [name, onset, offset, label, confidence, answer, corrected] = places.map((place) => cells[place] ?? "");
    if (!answer) return [];
    const refuse = (reason) => {
      throw new BadTable(`in row ${at + 2}, ${reason}`);
    };
    const number = (cell) => {
      const pointed = cell.replace(",", ".");
      return pointed && Number.isFinite(+pointed) ? pointed : refuse(`“${cell}” is not a number`);
    };
    if (!name || !label) refuse("the file name or the class is missing");
    const correct = ANSWERS.get(answer.toLowerCase()) ?? refuse(`“${answer}” is not yes, no or unsure`);
    if (corrected && correct !== "no") refuse("a corrected class needs the verdict no");
    const event = { name: unguarded(name), onset: number(onset), offset: number(offset), label: tag(label) };
    return [verdictOn({ ...event, confidence: confidence && number(confidence) }, correct, tag(corrected))];
  });
}

// A spreadsheet may have saved it with semicolons or tabs.
function splitCells(text) {
  const delimiter = text.match(/[,;\t]/)?.[0] ?? ",";
  const cell = new RegExp(`(?:"([^"]*(?:""[^"]*)*)"|([^${delimiter}\\r\\n]*))(${delimiter}|\\r\\n?|\\n|$)`, "gy");
  const lines = [[]];
  for (const [, quoted, bare, ending] of text.matchAll(cell)) {
    lines.at(-1).push((quoted?.replaceAll('""', '"') ?? bare).trim());
    if (ending !== delimiter) lines.push([]);
  }
  return lines;
}
